"""NDCG, MAP, the concordance and Cox's model, against references."""

from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import ndcg_score

from optuna_zoo.data.survival import as_outcomes
from optuna_zoo.estimators.linear.cox import CoxRegression
from optuna_zoo.model.concordance import concordance
from optuna_zoo.model.query_scores import query_score


@pytest.mark.parametrize("k", [1, 3, 50])
@pytest.mark.parametrize("decimals", [0, 6])
def test_ndcg_is_scikit_learns_on_the_queries_that_count(k, decimals):
    rng = np.random.default_rng(k)
    queries, scores = rng.integers(0, 70, 300), rng.normal(size=300).round(decimals)
    y, weights = rng.choice([0, 0, 0, 1, 2.5], 300), rng.uniform(0.1, 2, 300)
    queries[0], y[0] = 70, 1
    every = [queries == query for query in set(queries)]
    kept = [rows for rows in every if rows.sum() > 1 and y[rows].any()]
    assert len(kept) < len(every) - 5
    each = [ndcg_score([y[rows]], [scores[rows]], k=k) for rows in kept]
    assert query_score(y, scores, f"ndcg@{k}", queries.astype(str)) == pytest.approx(np.mean(each))
    weighted = np.average(each, weights=[weights[rows].mean() for rows in kept])
    assert query_score(y, scores, f"ndcg@{k}", queries, weights) == pytest.approx(weighted)


@pytest.mark.parametrize("k", [1, 3, 9])
def test_map_is_the_mean_over_every_order_of_the_ties(k):
    def precision(hits):
        return sum(hits[: i + 1].mean() for i in np.flatnonzero(hits[:k])) / min(k, hits.sum())

    rng = np.random.default_rng(k)
    y, scores = np.c_[rng.choice([0, 0, 2], (8, 4)), np.ones(8)], rng.integers(0, 3, (8, 5))
    each = [
        precision(grades[list(order)] > 0) / np.prod([len(list(permutations(range(n)))) for n in ties])
        for grades, own, ties in zip(y, scores, map(np.bincount, scores), strict=True)
        for order in permutations(range(5))
        if (np.diff(own[list(order)]) <= 0).all()
    ]
    assert query_score(y.T.ravel(), scores.T.ravel(), f"map@{k}", [*range(8)] * 5) == pytest.approx(
        sum(each) / 8
    )


@pytest.mark.parametrize("decimals", [0, 1, 8])
def test_the_concordance_counts_every_pair(decimals):
    rng = np.random.default_rng(decimals)
    time, event = rng.exponential(3, 300).round(decimals), rng.random(300) < 0.6
    risk, weights = (rng.normal(size=300) - time / 3).round(decimals), rng.uniform(0, 2, 300)
    is_pair = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    credit = (np.sign(risk[:, None] - risk) + 1) / 2
    assert concordance(np.c_[time, event], risk) == pytest.approx(credit[is_pair].mean())
    weighted = np.average(credit, weights=is_pair * np.outer(weights, weights))
    assert concordance(np.c_[time, event], risk, weights) == pytest.approx(weighted)
    assert concordance(np.c_[time, event], np.zeros(300)) == 0.5


def test_the_concordance_takes_more_rows_than_their_pairs_could_be_listed_for():
    time = np.random.default_rng(0).permutation(100_000)
    assert concordance(np.c_[time, np.ones(len(time))], -time) == 1


def test_every_form_of_a_survival_target_reads_alike():
    expected = [(True, 3.0), (False, 5.0)]
    assert as_outcomes([[3, 1], [5, 0]]).tolist() == as_outcomes([[1, 3], [0, 5]]).tolist() == expected
    assert as_outcomes(np.array(expected, dtype=[("dead", bool), ("days", float)])).tolist() == expected
    assert as_outcomes([3, -5], signed=True).tolist() == expected


def test_cox_regression_maximises_the_partial_likelihood():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(80, 2)), rng.uniform(0.5, 2, 80)
    time, event = rng.exponential(5 * np.exp(-X[:, 0])).round(), rng.random(80) < 0.7

    def loss(coef):
        at_risk = (time >= time[:, None]) @ (weights * np.exp(X @ coef))
        return (weights * event) @ (np.log(at_risk) - X @ coef) + 3 * coef @ coef / 2

    fitted = CoxRegression(3.0).fit(X, np.c_[time, event], weights)
    assert fitted.coef_ == pytest.approx(minimize(loss, [0, 0]).x, abs=1e-3)
