"""The paired bootstrap, against t intervals and SciPy's bootstrap."""

import numpy as np
import pytest
from scipy import stats

from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.model.replay import Replay
from optuna_zoo.scoring.paired import paired_bootstrap, row_score
from optuna_zoo.scoring.scorer import Scoring


def mean_of(values):
    return lambda rows: values[rows].mean()


def assert_like_t_interval(found, values):
    wanted = stats.ttest_1samp(values, 0).confidence_interval()
    np.testing.assert_allclose(found[1:], wanted, atol=0.07 * np.ptp(wanted))


@pytest.mark.parametrize("rows", [12, 500, 40_000])
def test_a_difference_of_means_gets_the_paired_t_interval(rows):
    shared, a, b = np.random.default_rng(0).normal(size=(3, rows))
    found = paired_bootstrap(mean_of(50 * shared + a), mean_of(50 * shared + b), rows)
    assert found.value == pytest.approx(np.mean(a - b))
    assert_like_t_interval(found, a - b)


@pytest.mark.parametrize("tie", ["groups", "order"])
def test_rows_that_belong_together_are_drawn_together(tie):
    rng = np.random.default_rng(0)
    levels, day = rng.normal(size=30), rng.permutation(900)
    ties = InnerSplitter(groups=day // 30) if tie == "groups" else InnerSplitter(order=day)
    assert_like_t_interval(paired_bootstrap(mean_of(levels[day // 30]), None, 900, ties), levels)


def test_one_group_tells_nothing():
    found = paired_bootstrap(mean_of(np.arange(9.0)), None, 9, InnerSplitter(np.zeros(9, int)), draws=10)
    assert found == (4, -np.inf, np.inf)


def test_stored_answers_are_scored_with_their_weights():
    rng = np.random.default_rng(0)
    y, errors, weights = rng.normal(size=300), rng.normal(size=300), rng.exponential(size=300)
    scoring = Scoring("neg_root_mean_squared_error", "regression", None)
    found = paired_bootstrap(
        row_score(scoring, Replay({"predict": y + errors}, None), y, y, weights), None, 300
    )

    def score(errors, weights):
        return -np.sqrt(np.average(errors**2, weights=weights))

    wanted = stats.bootstrap((errors, weights), score, paired=True, method="percentile", random_state=0)
    assert found.value == pytest.approx(score(errors, weights))
    np.testing.assert_allclose(found[1:], wanted.confidence_interval, atol=0.03)
