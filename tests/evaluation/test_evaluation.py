"""A trial's folds, scores and kept answers, held against plain scikit-learn."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, cross_validate
from tables import numeric_table

import optuna_zoo as oz
from optuna_zoo.evaluation import Config, Fidelity, Keep, TrialResult, TrialSpec, fold_cache, fold_store
from optuna_zoo.evaluation.answers import AnswerScorer
from optuna_zoo.evaluation.fold_store import FoldStore, Standing
from optuna_zoo.evaluation.refit import Refit

X, y = numeric_table("regression")
MAE, FOLDS, CONFIG = "neg_mean_absolute_error", KFold(4), Config("ridge", {"alpha": 30.0})


def evaluator(**options):
    defaults = {"cv": FOLDS, "scoring": MAE, "preprocess": False, "n_jobs": 1}
    return oz.Objective(Ridge(), X, y, **defaults | options).evaluator


def test_a_trial_gives_the_scores_of_cross_validate():
    own = evaluator(scoring={"mae": MAE, "r2": "r2"}, refit="mae", return_train_score=True)
    result = own.evaluate(TrialSpec(CONFIG))
    plain = cross_validate(Ridge(30), X, y, cv=FOLDS, scoring=[MAE, "r2"], return_train_score=True)
    assert result.fold_scores == pytest.approx(plain[f"test_{MAE}"])
    assert result.values == pytest.approx([plain[f"test_{MAE}"].mean()])
    assert result.reported["r2"] == pytest.approx(plain["test_r2"])
    assert result.train_scores["mae"] == pytest.approx(plain[f"train_{MAE}"])
    assert (result.oof_predictions, result.fold_models) == ([], [])


def test_kept_answers_and_models_are_those_of_the_folds():
    config = Config("ridge", {"alpha": 30.0, "solver": "svd"})  # The fast path fits no model to keep.
    result = evaluator().evaluate(TrialSpec(config, keep=Keep.PREDICTIONS | Keep.MODELS))
    plain = cross_val_predict(Ridge(30), X, y, cv=FOLDS)
    assert np.concatenate(result.oof_predictions) == pytest.approx(plain)
    assert pickle.loads(pickle.dumps(result.fold_models[3])).predict(X[150:]) == pytest.approx(plain[150:])


def test_a_lower_fidelity_has_the_same_rows_in_every_process():
    here, fidelity = evaluator(), Fidelity(rows=40, folds=2)
    splits = here.cache.splits(fidelity)
    np.testing.assert_equal(splits, pickle.loads(pickle.dumps(here)).cache.splits(fidelity))
    assert [(len(train), len(valid)) for train, valid in splits] == [(40, 50)] * 2
    plain = cross_validate(Ridge(30), X, y, cv=splits, scoring=MAE)["test_score"]
    assert here.evaluate(TrialSpec(CONFIG, fidelity)).fold_scores == pytest.approx(plain)


def test_the_pruner_sees_the_running_mean_and_ends_the_trial():
    seen = []
    result = evaluator().evaluate(
        TrialSpec(CONFIG), report=lambda _, mean: seen.append(mean) or len(seen) == 2
    )
    plain = cross_validate(Ridge(30), X, y, cv=FOLDS, scoring=MAE)["test_score"]
    assert seen == pytest.approx([plain[0], plain[:2].mean()])
    assert result.values == () and result.fold_scores == pytest.approx(plain[:2])


def test_a_score_that_is_not_finite_fails_the_trial():
    with pytest.raises(ValueError, match="score of a fold is nan"):
        evaluator(scoring=lambda estimator, X, y: np.nan).evaluate(TrialSpec(CONFIG))


def test_a_full_cache_drops_the_fold_that_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(fold_cache, "_CACHE_BYTES", 2.5 * 8 * 5 * (150 + 2 * 50))  # Room for two folds.
    own = evaluator()
    folds = own.cache.folds(own.problem.lead, {}, Fidelity())
    first, *_ = map(folds.get, (0, 1, 0, 2))
    assert [own.cache.holds(folds, number) for number in range(3)] == [True, False, True]
    assert folds.get(0) is first


def test_stored_answers_are_scored_with_the_folds_weights():
    weights = np.linspace(0.5, 2, len(y))
    own = evaluator(sample_weight=weights)
    splits = own.cache.splits(Fidelity())
    score = AnswerScorer(own.problem.task, own.score, splits)([X[valid, 0] for _, valid in splits])
    losses = [mean_absolute_error(y[v], X[v, 0], sample_weight=weights[v]) for _, v in splits]
    assert score == pytest.approx(-np.mean(losses))


def test_the_scorer_is_checked_on_every_class_of_a_long_sorted_table():
    rows = np.random.default_rng(0).normal(size=(12_000, 2))
    labels = np.repeat(["no", "yes"], [11_990, 10])
    assert oz.Objective("logistic", rows, labels, scoring="roc_auc").problem.task.scoring.mode == "plain"
    with pytest.raises(ValueError, match="f1_macro"):
        oz.Objective("logistic", rows, np.repeat(["a", "b", "c"], [6000, 5990, 10]), scoring="f1")


def test_a_score_that_one_fold_cannot_give_is_pooled():
    rows, labels = X[:20], np.arange(20) % 2
    model = LogisticRegression()
    own = oz.Objective(model, rows, labels, cv=LeaveOneOut(), scoring="roc_auc", preprocess=False).evaluator
    result = own.evaluate(TrialSpec(Config("logistic", {}), keep=Keep.PREDICTIONS))
    expected = pytest.approx(roc_auc_score(labels, np.concatenate(result.oof_predictions)[:, 1]))
    assert (result.fold_scores, result.values[0]) == ([], expected)
    scorer = AnswerScorer(own.problem.task, own.score, own.cache.splits(Fidelity()))
    assert scorer(result.oof_predictions) == expected


def test_the_refit_leaves_the_test_rows_out_unless_it_is_told_otherwise():
    own = evaluator(test_size=0.25, final_rows="all")
    train, test = own.problem.task.plan.rows, own.problem.task.plan.test_rows
    fitted, plain = Refit()(own, TrialSpec(CONFIG)), Ridge(30).fit(X[train], y[train])
    assert fitted.train_score == pytest.approx(-mean_absolute_error(y[train], plain.predict(X[train])))
    expected = pytest.approx(-mean_absolute_error(y[test], plain.predict(X[test])))
    assert own.test_scores(fitted.estimator) == {MAE: expected}
    whole = Refit(for_the_test=False)(own, TrialSpec(CONFIG))
    assert whole.estimator.predict(X) == pytest.approx(Ridge(30).fit(X, y).predict(X))


def test_the_store_keeps_each_familys_best_and_the_models_that_fit(monkeypatch):
    monkeypatch.setattr(fold_store, "MODEL_BYTES", 25)
    store, result = FoldStore(3), TrialResult(oof_predictions=[y], fold_models=[Ridge()], model_bytes=10)
    for number, (family, merit) in enumerate([("a", 9), ("a", 8), ("a", 7), ("b", 1)]):
        store.add(number, Standing(family, (merit,)), result)
    assert list(store.answers()) == [0, 3, 1]
    assert list(map(store.has_models, range(4))) == [True, False, False, True]
