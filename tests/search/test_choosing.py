"""Lists of models, "auto", blends and trade-offs."""

import pickle
from collections import Counter

import numpy as np
import optuna
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table()
_, amounts = numeric_table("regression")


def test_each_model_scores_as_it_would_alone():
    table, labels = messy_table()
    models = ["svm", "lightgbm", LogisticRegression(class_weight="balanced")]
    search = tune(models, table, labels, n_trials=9, cv=2)
    board = search.leaderboard_.set_index("family")
    assert search.study_.metric_names == ["neg_log_loss"]
    for model, label in zip(models, ["svm", "lightgbm", "logistic"], strict=True):
        alone = tune(model, table, labels, n_trials=1, cv=search.splits_, scoring="neg_log_loss")
        assert board.default_score[label] == pytest.approx(alone.best_score_)
    assert board.trials.sum() == 9
    assert (board.index[0], board.tuned_score.iloc[0]) == (search.best_family_, search.best_score_)
    assert search.best_params_.items() <= search.best_model_.get_params().items()
    again = cross_val_score(
        clone(search.best_estimator_), table, labels, cv=search.splits_, scoring="neg_log_loss"
    )
    assert again.mean() == pytest.approx(search.best_score_)


def test_trials_go_to_the_promising_model_and_repeat():
    wave = np.sin(3 * X[:, 0])
    first, second = (tune(["ridge", "decision_tree"], X, wave, n_trials=30, cv=2) for _ in range(2))
    trials = Counter(trial.params["family"] for trial in first.study_.trials)
    assert trials["decision_tree"] > 2 * trials["ridge"] > 0
    assert [t.params for t in first.study_.trials] == [t.params for t in second.study_.trials]
    assert len({repr(t.params) for t in first.study_.trials}) == 30


def test_spaces_go_to_their_models():
    space = {"C": 0.5, "svm #2": {"degree": [2, 3]}}
    search = tune([SVC(kernel="linear"), SVC(kernel="poly"), "logistic"], X, y, space=space, n_trials=8, cv=2)
    params = search.cv_results_["params"]
    assert {p["C"] for p in params} == {0.5}
    assert {p["degree"] for p in params if p["family"] == "svm #2"} <= {2, 3}
    with pytest.raises(ValueError, match="neither one of the models"):
        tune(["svm", "logistic"], X, y, space={"depth": 3})
    with pytest.raises(ValueError, match="Ridge is for regression, but SVC is for classification"):
        tune([SVC(), Ridge()], X, y)


def test_a_list_works_with_any_sampler_and_in_the_users_own_study():
    search = tune(["ridge", "knn"], X, amounts, n_trials=8, sampler=optuna.samplers.TPESampler(seed=0))
    assert search.leaderboard_.default_score.notna().all()
    objective, study = oz.Objective(["ridge", "knn"], X, amounts), optuna.create_study(direction="maximize")
    study.optimize(objective, n_trials=4)
    assert list(objective.space) == ["family"]
    scores = cross_val_score(
        objective.refit(study.best_trial),
        X,
        amounts,
        cv=objective.splits,
        scoring="neg_root_mean_squared_error",
    )
    assert scores.mean() == pytest.approx(study.best_value)


def test_a_slow_model_trains_on_a_sample_and_validates_on_the_same_rows():
    big, target = numeric_table("regression", rows=6000)
    objective = oz.Objective(["ridge", "svm"], big, target)
    splits = map(objective.evaluator.cache.splits, objective.fidelities.values())
    for (all_rows, valid), (sample, same) in zip(*splits, strict=True):
        assert (len(all_rows), len(sample)) == (4800, 4000)
        assert set(sample) < set(all_rows)
        assert same.tolist() == valid.tolist()


def test_auto_leaves_out_what_cannot_suit_the_data():
    def families(X, y, **options):
        return {option.value for option in oz.get_space("auto", X, y, **options)["family"].options}

    everything = families(X, y)
    assert everything - families(*numeric_table(rows=21_000)) == {"svm", "knn"}
    assert everything - families(X, y, sample_weight=1 + y) == {"knn"} | (
        set() if has_fit_parameter(MLPClassifier, "sample_weight") else {"mlp"}
    )
    assert "lightgbm" in families(sparse.csr_matrix(X), y)


def test_auto_finds_that_a_linear_model_wins_and_ends_on_time():
    search = tune("auto", X, X @ np.arange(5.0) + np.sin(99 * X[:, 0]) / 10, timeout=4, n_trials=None)
    assert search.best_family_ == "ridge"
    assert {"lightgbm", "ridge"} <= set(search.leaderboard_.family)


def test_a_resumed_list_goes_on_and_can_blend():
    options = {"storage": "study.log", "cv": 2}
    tune(["ridge", "decision_tree"], X, amounts, n_trials=6, **options)
    search = tune(["ridge", "decision_tree"], X, amounts, n_trials=8, ensemble=True, **options)
    assert len(search.study_.trials) == 8
    assert sum(bool(trial.user_attrs.get("untuned")) for trial in search.study_.trials) == 2
    assert len(search.best_estimator_.estimators_) > 1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_blend_is_the_weighted_mean_and_beats_its_best_member(task):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(3500, 5))
    target = table.sum(axis=1) + 4 * (table[:, 0] * table[:, 1] > 0) + rng.normal(size=3500)
    classes = task == "classification"
    target = np.where(target > 2, "high", "low") if classes else target
    models = ["logistic" if classes else "ridge", "decision_tree", "knn"]
    search = tune(models, table[:500], target[:500], n_trials=12, cv=3, ensemble=True)
    blend = pickle.loads(pickle.dumps(search)).best_estimator_
    method, loss = ("predict_proba", log_loss) if classes else ("predict", root_mean_squared_error)
    answers = [getattr(member, method)(table[500:]) for member in blend.estimators_]
    mean = np.average(answers, 0, blend.weights)
    if classes:
        power, floor = blend.sharpening
        mean = normalize((mean + floor) ** power, "l1")
    assert getattr(search, method)(table[500:]) == pytest.approx(mean)
    assert loss(target[500:], getattr(search, method)(table[500:])) < loss(target[500:], answers[0])
    assert search.best_model_ is search.best_estimator_.estimators_[0].model_


def test_a_blend_with_time_to_spare_has_more_folds_and_a_resumed_study_keeps_them():
    options = {"storage": "study.log", "cv": None, "preprocess": "plain"}
    first = tune("decision_tree", X, amounts, n_trials=4, timeout=100, ensemble=True, **options)
    assert sorted(np.concatenate([valid for _, valid in first.splits_])) == list(range(len(X)))
    member = first.best_estimator_.estimators_[0]
    assert first.n_splits_ == len(member.estimators_) == 8
    assert clone(member).fit(X, amounts).predict(X) == pytest.approx(member.predict(X))
    later = tune("decision_tree", X, amounts, n_trials=6, **options)
    assert len(later.study_.trials) == 6
    scoring = "neg_root_mean_squared_error"
    scores = cross_val_score(clone(later.best_estimator_), X, amounts, cv=first.splits_, scoring=scoring)
    assert (later.n_splits_, later.best_score_) == (8, pytest.approx(scores.mean()))


@pytest.mark.parametrize("options", [{"cv": 3, "ensemble": True}, {"cv": None}])
def test_given_folds_and_those_of_one_model_stay_whatever_the_time(options):
    assert tune("decision_tree", X, amounts, n_trials=3, timeout=100, **options).n_splits_ == (
        options["cv"] or 5
    )


def test_a_blend_has_no_more_folds_than_groups():
    groups = np.arange(len(X)) % 4
    search = tune("decision_tree", X, amounts, groups=groups, n_trials=3, timeout=100, ensemble=True)
    assert sorted(tuple(set(groups[valid])) for _, valid in search.splits_) == [(0,), (1,), (2,), (3,)]


def test_margin_models_blend_by_accuracy():
    search = tune(["linear_svm", "svm", "knn"], X, y, scoring="accuracy", n_trials=9, cv=2, ensemble=True)
    assert search.score(*numeric_table(seed=1)) > 0.85


def test_the_front_is_undominated_and_any_row_refits():
    goals = ["neg_mean_absolute_error", "model_size"]
    search = tune(DecisionTreeRegressor(), X, amounts, scoring=goals, n_trials=20, cv=2)
    front, values = search.pareto_front_, np.array([trial.values for trial in search.study_.trials])
    beaten = [
        ((values[:, 0] >= a) & (values[:, 1] <= b) & (values != [a, b]).any(axis=1)).any() for a, b in values
    ]
    assert sorted(front.index) == np.flatnonzero(~np.array(beaten)).tolist()
    assert len(front) > 2
    assert search.best_score_ == values[:, 0].max() == front[goals[0]].iloc[0]
    row = pickle.loads(pickle.dumps(search)).pareto_front_.iloc[-1]
    scores = cross_val_score(row.estimator, X, amounts, cv=search.splits_, scoring=goals[0])
    assert scores.mean() == pytest.approx(row[goals[0]])
    assert row.estimator.fit(X, amounts).model_.get_n_leaves() < search.best_model_.get_n_leaves()


def test_several_scores_and_a_cost_in_first_place():
    goals = ["predict_time", "accuracy", "neg_log_loss", "fit_time"]
    search = tune(["logistic", "svm"], X, y, scoring=goals, n_trials=5, cv=2)
    assert [d.name for d in search.study_.directions] == ["MINIMIZE", "MAXIMIZE", "MAXIMIZE", "MINIMIZE"]
    assert search.best_score_ == min(trial.values[0] for trial in search.study_.trials) > 0
    row = search.pareto_front_.iloc[0]
    for goal in goals[1:3]:
        assert cross_val_score(row.estimator, X, y, cv=search.splits_, scoring=goal).mean() == pytest.approx(
            row[goal]
        )
    assert "pareto_front_" in str(search)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": ["fit_time"]}, "no score"),
        ({"scoring": ["accuracy", "fit_time"], "ensemble": True}, "one score"),
    ],
)
def test_goals_that_cannot_work_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tune("logistic", X, y, **options)


def test_a_score_that_asks_about_other_rows_is_not_bypassed_by_a_blend():
    class Shifted(oz.Objective):
        def score(self, estimator, X, y):
            return super().score(estimator, X + 0.5, y)

    search = tune(Shifted(["ridge", "knn"], X, amounts, cv=2), ensemble=True)
    assert search.best_estimator_.model_ is search.best_model_
    assert "Nothing was blended" in str(search)


@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.parametrize("scoring", ["roc_auc", "f1"])
def test_the_winner_among_several_has_probabilities_even_if_it_gives_margins(scoring, ensemble):
    (X, y), (new_X, new_y) = numeric_table(rows=300), numeric_table(rows=1000, seed=1)
    search = tune(["svm", "linear_svm"], X, y, scoring=scoring, ensemble=ensemble, n_trials=6, cv=3)
    chances, margins = search.predict_proba(new_X)[:, 1], search.decision_function(new_X)
    assert np.all(np.diff(chances[np.argsort(margins)]) > -1e-12)
    assert np.mean((chances - new_y) ** 2) < 0.1
    assert (search.predict(new_X) == (chances >= search.threshold_)).all()
    assert search.predict(new_X).mean() == pytest.approx(0.5, abs=0.1)
    assert clone(search.best_estimator_).fit(X, y).predict_proba(new_X)[:, 1] == pytest.approx(
        chances, abs=1e-6
    )
