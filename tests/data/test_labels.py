"""Labels in several spellings, amounts as text, and the unit of the weights."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import numeric_table, tune

X, y = numeric_table()
AMOUNTS = numeric_table("regression")[1].round(2)
WORDS = np.array(["no", "yes"], dtype=object)[y]
ODD = np.arange(200) % 3 == 0


@pytest.mark.parametrize(
    "labels",
    [
        np.where(ODD, WORDS + " ", WORDS),
        np.where(ODD, " " + WORDS, WORDS).astype(str),
        [bool(label) if odd else int(label) for label, odd in zip(y, ODD, strict=True)],
        [str(label) if odd else int(label) for label, odd in zip(y, ODD, strict=True)],
    ],
)
def test_one_label_in_several_spellings_is_one_class(labels):
    clean, search = tune("logistic", X, y), tune("logistic", X, labels)
    assert search.classes_.tolist() in ([0, 1], ["no", "yes"])
    assert search.best_score_ == pytest.approx(clean.best_score_)
    assert search.score(X, labels) == clean.score(X, y)


def test_labels_that_all_have_space_come_back_as_given():
    assert tune("logistic", X, " " + WORDS).classes_.tolist() == [" no", " yes"]


@pytest.mark.parametrize("scoring", [None, "f1", "neg_log_loss", "roc_auc"])
def test_new_labels_of_another_type_score_the_same(scoring):
    for fitted, given in ((y, y == 1), (y == 1, y.astype(float)), (y, y.astype(str)), (WORDS, WORDS + " ")):
        search = tune("logistic", X, fitted, scoring=scoring, n_trials=1)
        assert search.score(X, given) == search.score(X, fitted)


@pytest.mark.parametrize(
    "stored",
    [AMOUNTS.astype(str), [Decimal(str(amount)) for amount in AMOUNTS], [f"${a:,.2f}" for a in AMOUNTS]],
)
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_amounts_stored_as_text_are_numbers(stored, scoring):
    clean, search = (tune("ridge", X, target, scoring=scoring) for target in (AMOUNTS, stored))
    assert search.predict(X) == pytest.approx(clean.predict(X))
    assert search.score(X, stored) == pytest.approx(clean.score(X, AMOUNTS))


def test_a_word_among_amounts_is_named_and_codes_stay_labels():
    with pytest.raises(ValueError, match="'unknown'"):
        tune("ridge", X, np.where(ODD, "unknown", AMOUNTS.astype(str)))
    assert tune("ridge", X, np.array(["01", "2"])[y]).classes_.tolist() == ["01", "2"]


@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "hist_gradient_boosting", "logistic"])
def test_the_unit_of_the_weights_changes_nothing(family):
    weights = np.random.default_rng(0).choice([0.5, 1.0, 2.0], 200)
    plain, tiny = (tune(family, X, y, sample_weight=weights * unit, n_trials=2, cv=2) for unit in (1, 1e-6))
    assert tiny.predict_proba(X) == pytest.approx(plain.predict_proba(X), abs=1e-4)
    again = clone(tiny.best_estimator_).fit(X, y, sample_weight=weights * 1e-6)
    assert again.predict_proba(X) == pytest.approx(plain.predict_proba(X), abs=1e-4)


def test_a_penalty_that_the_user_set_keeps_its_meaning():
    weights = np.full(200, 1e-3)
    search = tune("ridge", X, AMOUNTS, sample_weight=weights, space={"alpha": [0.5]})
    plain = make_pipeline(StandardScaler(), Ridge(0.5)).fit(X, AMOUNTS, ridge__sample_weight=weights)
    assert search.predict(X) == pytest.approx(plain.predict(X))


def own_kappa(y_true, y_pred, labels=None):
    return cohen_kappa_score(
        *([labels.index(v) for v in side] for side in (y_true, y_pred)), weights="linear"
    )


@pytest.mark.parametrize("metric", [make_scorer(cohen_kappa_score, weights="linear"), make_scorer(own_kappa)])
@pytest.mark.parametrize("categories", [["low", "mid", "high", "top"], [0.5, 2.5, 1.5, 0.25]])
def test_a_metric_gets_the_order_of_an_ordered_categorical(metric, categories):
    ranks = pd.qcut(AMOUNTS + np.random.default_rng(0).normal(scale=2, size=200), 4, labels=False)
    labels = pd.Series(pd.Categorical.from_codes(ranks, categories, ordered=True))
    scoring = {"main": metric, "other": metric}
    search = tune("logistic", X, labels, scoring=scoring, refit="main", test_size=0.3, n_trials=1)

    def by_ranks(rows, predicted):
        return cohen_kappa_score(ranks[rows], list(map(categories.index, predicted)), weights="linear")

    rows = search.test_rows_
    expected = pytest.approx(by_ranks(rows, search.predict(X[rows])))
    assert search.classes_.tolist() == sorted(categories)
    assert search.test_scores_ == {"main": expected, "other": expected}
    assert pickle.loads(pickle.dumps(search)).score(X[rows], labels.iloc[rows]) == expected
    folds = [
        by_ranks(v, search.classes_[search.oof_predictions_[v].argmax(axis=1)]) for _, v in search.splits_
    ]
    assert search.best_score_ == pytest.approx(np.mean(folds))
    assert search.cv_results_["mean_test_other"][0] == pytest.approx(np.mean(folds))
