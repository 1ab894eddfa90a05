"""The cut on a two-class model's answers."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.base import clone
from sklearn.metrics import f1_score, get_scorer, make_scorer
from tables import tune

from optuna_zoo.scoring.answers import Answers
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.scoring.scorer import Scoring


def churn(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    chance = expit(1.2 * X.a.to_numpy() - 3)
    return X, np.where(rng.random(rows) < chance, "churn", "stay").astype(object), chance


X, y, CHANCE = churn(1500)
NEW_X, NEW_Y, NEW_CHANCE = churn(20_000, seed=1)


def cost(truth, predicted):
    return 9 * np.mean((truth == "churn") & (predicted == "stay")) + np.mean(
        (truth == "stay") & (predicted == "churn")
    )


def cut_for(scoring):
    return Scoring(scoring, "classification", np.unique(y), positive="churn").best_cut(Answers(y, y, None, X))


@pytest.mark.parametrize(
    "scoring",
    [
        *("f1", "f1_macro", "f1_weighted", "jaccard", "balanced_accuracy", "matthews_corrcoef"),
        make_scorer(metrics.fbeta_score, beta=2),
        make_scorer(metrics.cohen_kappa_score),
        make_scorer(cost, greater_is_better=False),
    ],
    ids=str,
)
def test_the_cut_scores_as_well_as_the_best_of_a_grid(scoring):
    cut, rows = (
        cut_for(scoring),
        Answers(CHANCE, y, np.arange(1500) % 2 + 1.0 if isinstance(scoring, str) else None),
    )
    best = max(cut.judge(cut.labelled(rows, value)) for value in np.linspace(0.02, 0.6, 20))
    assert cut.judge(cut.labelled(rows, cut.best([rows]))) > best - 0.015


def test_costs_give_the_cut_of_decision_theory():
    rows = Answers(NEW_CHANCE, NEW_Y, None)
    assert cut_for(make_scorer(cost, greater_is_better=False)).best([rows]) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("folds", [1, 5])
def test_cross_fitted_noise_scores_as_noise(folds):
    cut, rng, hits = cut_for("balanced_accuracy"), np.random.default_rng(0), []
    labels = np.tile(np.array(["churn", "stay"], dtype=object), 25 // folds)
    for _ in range(200):
        parts = cut.cross_fitted([Answers(rng.random(len(labels)), labels, None) for _ in range(folds)])
        hits += [np.mean(part.output == part.y) for part in parts]
    assert np.mean(hits) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "scoring",
    [
        *("accuracy", "f1_micro", "recall", "precision", "roc_auc", "neg_log_loss"),
        make_scorer(lambda truth, predicted: np.mean(truth != predicted), greater_is_better=False),
        lambda estimator, X, y: estimator.score(X, y),
        lambda estimator, X, y: estimator.predict_proba(X).max(),
    ],
)
def test_these_scores_leave_the_cut_alone(scoring):
    assert cut_for(scoring) is None


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("logistic", {}),
        ("logistic", {"cv": 0.3}),
        ("linear_svm", {}),
        ("lightgbm", {}),
        (["logistic", "lightgbm"], {"ensemble": True, "n_trials": 6}),
    ],
    ids=str,
)
def test_f1_is_near_its_best_in_every_form_of_the_model(model, options):
    search = tune(model, X, y, scoring="f1", **options)
    f1 = partial(f1_score, NEW_Y, pos_label="churn")
    ideal = max(f1(np.where(value <= NEW_CHANCE, "churn", "stay")) for value in (0.12, 0.16, 0.2))
    predicted = search.predict(NEW_X)
    assert search.score(NEW_X, NEW_Y) == f1(predicted) > ideal - 0.06
    assert search.best_score_ == pytest.approx(ideal, abs=0.1)
    if hasattr(search, "predict_proba"):
        leaning = search.predict_proba(NEW_X)[:, 0]
        assert leaning.mean() == pytest.approx(NEW_CHANCE.mean(), abs=0.02)
    else:
        leaning = -search.decision_function(NEW_X)
    assert ((leaning >= search.threshold_) == (predicted == "churn")).all()

    scope = {"X": X, "y": y}
    exec(search.to_code(), scope)
    for twin in (scope["model"], clone(search.best_estimator_).fit(X, y), pickle.loads(pickle.dumps(search))):
        assert twin.threshold_ == pytest.approx(search.threshold_)
        assert (twin.predict(NEW_X) == predicted).mean() > 0.97


def test_a_cost_may_read_the_rows():
    def gain(estimator, X, y):
        return np.mean((estimator.predict(X) == "churn") * np.where(y == "churn", 9 + 0 * X.b, -1))

    assert tune("logistic", X, y, scoring=gain).threshold_ == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("threshold", [0.2, None])
def test_a_fixed_cut_holds_in_the_trials(threshold):
    search = tune("logistic", X, y, scoring="f1", threshold=threshold)
    scores = []
    for train, valid in search.splits_:
        chance = clone(search.best_estimator_).fit(X.iloc[train], y[train]).predict_proba(X.iloc[valid])[:, 0]
        scores.append(f1_score(y[valid] == "churn", chance >= (threshold or 0.5)))
    assert search.best_score_ == pytest.approx(np.mean(scores))
    assert search.threshold_ == (threshold or 0.5)


@pytest.mark.parametrize(
    ("labels", "options", "positive"),
    [
        (y, {}, "churn"),
        (y, {"pos_label": "stay"}, "stay"),
        (y, {"scoring": make_scorer(f1_score, pos_label="stay")}, "stay"),
        ((y == "stay").astype(int), {}, 1),
        (np.where(y == "stay", 1, 2), {}, 2),
        (np.where(y == "stay", 1.5, 0.5), {"task": "classification"}, 0.5),
    ],
)
def test_the_positive_class(labels, options, positive):
    search = tune("logistic", X, labels, **{"scoring": "f1", "n_trials": 1} | options)
    chosen = search.predict(X) == positive
    assert search.score(X, labels) == pytest.approx(f1_score(labels == positive, chosen))
    assert (
        chosen == (search.predict_proba(X)[:, list(search.classes_).index(positive)] >= search.threshold_)
    ).all()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (y, {"pos_label": "left"}, "none of the classes"),
        (y, {"pos_label": "churn", "scoring": make_scorer(f1_score, pos_label="stay")}, "disagree"),
        (y, {"threshold": 30}, "between 0 and 1"),
        (y, {"threshold": "best"}, "'auto'"),
        (np.arange(1500) % 3, {"threshold": 0.3}, "two classes"),
    ],
)
def test_a_cut_that_cannot_hold_is_an_error(labels, options, message):
    with pytest.raises(ValueError, match=message):
        tune("logistic", X, labels, **options)


def test_a_scorer_is_known_by_its_function_and_not_its_name():
    def mean_poisson_deviance(truth, predicted):
        return np.mean(truth == predicted)

    own = Scoring(make_scorer(mean_poisson_deviance), "classification", np.unique(y))
    assert not own.is_stock and own.loss is None
    for scorer, loss in [
        (get_scorer("neg_mean_absolute_error"), Loss("absolute")),
        (
            make_scorer(partial(metrics.mean_pinball_loss, alpha=0.8), greater_is_better=False),
            Loss("pinball", 0.8),
        ),
        (make_scorer(metrics.d2_tweedie_score, power=1), Loss("poisson")),
        (make_scorer(metrics.d2_tweedie_score, power=1.5), Loss("tweedie", 1.5)),
    ]:
        assert Scoring(scorer, "regression", None).loss == loss
