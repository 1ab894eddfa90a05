"""Pipelines, meta-estimators and several targets."""

import numpy as np
import optuna
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.cluster import DBSCAN
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import IsolationForest, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from tables import numeric_table, tune
from xgboost import XGBClassifier

import optuna_zoo as oz

X, y = numeric_table(columns=8)
_, amounts = numeric_table("regression", columns=8)


def explore(model, X, y, n_trials=12, **options):
    """Random trials in this process, none of which may fail."""
    objective = oz.Objective(model, X, y, cv=2, n_jobs=1, **options)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=n_trials)
    assert [trial.user_attrs.get("failure") for trial in study.trials] == [None] * n_trials
    return objective, study, [objective.params_of(trial) for trial in study.trials]


def names(space):
    return {name for name, _ in space.walk()}


def test_every_known_step_is_searched_and_the_result_is_a_plain_pipeline():
    model = make_pipeline(StandardScaler(), PCA(), SVC(C=2.0))
    search = tune(model, X, y, n_trials=8, cv=3)
    assert {"pca__n_components", "svc__kernel"} <= set(search.best_params_)
    assert "svc__C" not in search.best_params_
    assert search.best_model_[-1].C == 2.0
    assert model[1].n_components is None
    plain = make_pipeline(StandardScaler(), PCA(), SVC(C=2.0)).set_params(**search.best_params_)
    assert cross_val_score(plain, X, y, cv=search.splits_).mean() == pytest.approx(search.best_score_)


def test_ranges_follow_what_reaches_a_step():
    table = pd.DataFrame(X).add_prefix("x").assign(town=list("abcd") * 50)
    columns = make_column_transformer(
        (make_pipeline(StandardScaler(), PCA()), ["x0", "x1", "x2"]), (OneHotEncoder(), ["town"])
    )
    objective, _, _ = explore(make_pipeline(columns, LogisticRegression()), table, y)
    assert objective.space["columntransformer__pipeline__pca__n_components"].high <= 3

    def widest(*steps):
        space = oz.get_space(make_pipeline(*steps, SVC()), X, y, space={"svc__kernel": "rbf"})
        return dict(space.walk())["svc__gamma"].high

    assert widest(FunctionTransformer(lambda X: 10 * X)) == pytest.approx(widest() / 100)
    logged = TransformedTargetRegressor(SVR(), func=np.log, inverse_func=np.exp)
    assert oz.get_space(logged, X, np.exp(amounts))["regressor__epsilon"].high == pytest.approx(amounts.std())


def test_a_step_can_be_a_choice_with_its_own_parameters():
    model = Pipeline([("reduce", "passthrough"), ("second", PCA()), ("clf", SVC())])
    space = {
        "reduce": ["passthrough", PCA(whiten=True), SelectKBest()],
        "clf": [SVC(), KNeighborsClassifier()],
    }
    objective, study, drawn = explore(model, X, y, n_trials=30, space=space)
    for params in drawn:
        assert ("reduce__n_components" in params) == isinstance(params["reduce"], PCA)
        assert ("reduce__k" in params) == isinstance(params["reduce"], SelectKBest)
        assert ("clf__C" in params) != ("clf__n_neighbors" in params)
        assert "reduce__whiten" not in params
    assert len({repr((p["reduce"], p["clf"])) for p in drawn}) == 6
    assert space["reduce"][1].n_components is None
    assert isinstance(objective.refit(study.best_trial).model_, Pipeline)


def test_a_branch_may_leave_out_the_steps_name():
    model = Pipeline([("reduce", PCA()), ("clf", GaussianNB())])
    choice = oz.Choice({"passthrough": oz.Space(), SelectKBest(): oz.Space(k=[2, 3])})
    _, _, drawn = explore(model, X, y, space={"reduce": choice})
    assert {params.get("reduce__k") for params in drawn} == {None, 2, 3}


def test_a_parts_own_rules_hold_inside():
    _, _, drawn = explore(OneVsRestClassifier(LinearSVC(loss="hinge")), X, y + (X[:, 3] > 1))
    assert {params["estimator__penalty"] for params in drawn} == {"l2"}
    model = make_pipeline(LGBMRegressor(min_data_in_leaf=7))
    objective, _, _ = explore(model, X, amounts, n_trials=2)
    assert "lgbmregressor__num_leaves" in objective.space
    assert not {"lgbmregressor__min_child_samples", "lgbmregressor__min_data_in_leaf"} & names(
        objective.space
    )


def test_voting_and_cleaning_are_tuned_through():
    voting = VotingClassifier([("svm", SVC()), ("knn", KNeighborsClassifier()), ("bayes", GaussianNB())])
    assert {"svm__C", "knn__n_neighbors"} <= names(explore(voting, X, y, n_trials=3)[0].space)
    cleaning = oz.estimators.WithoutOutliers(IsolationForest(n_estimators=10), Ridge())
    assert {"detector__contamination", "estimator__alpha"} <= names(explore(cleaning, X, amounts, 3)[0].space)


@pytest.mark.parametrize("model", ["ridge", Lasso(), "knn", "decision_tree", MultiOutputRegressor(SVR())])
def test_several_amounts(model):
    targets = pd.DataFrame({"a": amounts, "b": X[:, 4] - X[:, 5]})
    objective, study, _ = explore(model, X, targets, n_trials=6)
    fitted = objective.refit(study.best_trial)
    assert fitted.predict(X).shape == (200, 2)
    scores = cross_val_score(fitted, X, targets, cv=objective.splits, scoring="neg_root_mean_squared_error")
    assert scores.mean() == pytest.approx(study.best_value)


def test_coefficients_for_several_amounts_are_in_the_users_units():
    search = tune("ridge", X * 10, np.column_stack([X[:, 0] * 1e12, X[:, 1] * 1e12]), n_trials=8)
    assert search.coef_.to_numpy()[:, :2] == pytest.approx(np.eye(2) * 1e11, abs=2e9)
    assert "Constant" in str(search)


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes")])
def test_several_labels(labels):
    targets = np.where(X[:, :2] > 0, *labels)
    search = tune("decision_tree", X, targets)
    assert search.best_score_ > 0.9
    assert search.score(X, targets) == (search.predict(X) == targets).all(axis=1).mean()


def test_a_model_for_one_target_says_how_to_take_several():
    with pytest.raises(ValueError, match="MultiOutputRegressor"):
        tune("svm", X, X[:, :2])


def test_ranges_follow_the_users_space_for_earlier_steps():
    words = pd.DataFrame({"word": np.where(y, "a", "b"), "other": list("uvwx") * 50})
    model = Pipeline([("code", "passthrough"), ("svd", TruncatedSVD()), ("clf", "passthrough")])
    space = {"code": [OneHotEncoder(), OneHotEncoder(drop="if_binary")], "clf": [LogisticRegression(), SVC()]}
    objective, _, _ = explore(model, words, y, n_trials=4, space=space)
    assert "svd__n_components" in objective.space
    assert objective.problem.task.scoring.name == "neg_log_loss"
    wide = make_pipeline(PolynomialFeatures(), SelectKBest(), GaussianNB())
    assert oz.get_space(wide, X, y, space={"polynomialfeatures__degree": 3})["selectkbest__k"].high == 165
    with pytest.raises(ValueError, match="Did you mean 'clf__C'"):
        oz.get_space(model, words, y, space=space | {"clf__c": [1, 2]})


def test_a_remainder_gets_the_columns_that_are_left():
    table = pd.DataFrame(X[:, :3]).add_prefix("x").assign(town=list("abcd") * 50)
    columns = make_column_transformer((OneHotEncoder(), ["town"]), remainder=PCA())
    space = oz.get_space(make_pipeline(columns, GaussianNB()), table, y)
    assert space["columntransformer__remainder__n_components"].high == 3


def test_a_stack_with_its_default_last_model_takes_weights():
    stack = StackingClassifier([("a", LogisticRegression()), ("b", SVC())], cv=2)
    assert explore(stack, X, y, n_trials=2, sample_weight=1.0 + y)[1].best_value > np.log(0.5)


def test_xgboost_in_a_pipeline_takes_text_labels():
    labels = np.where(y, "yes", "no")
    objective, study, _ = explore(make_pipeline(XGBClassifier(n_estimators=5)), X, labels, n_trials=1)
    assert set(objective.refit(study.best_trial).predict(X)) == {"yes", "no"}


def test_a_cleaning_detector_samples_and_its_estimator_keeps_every_row():
    big, target = numeric_table("regression", rows=6000)
    big[:3] += 50
    objective = oz.Objective(oz.estimators.WithoutOutliers(DBSCAN(eps=3.0), Ridge()), big, target)
    assert objective.problem.task.plan.train_rows == 4800
    fitted = objective.build({}).fit(big, target)
    assert len(fitted.detector_.labels_) == 4000
    assert np.flatnonzero(fitted.dropped_).tolist() == [0, 1, 2]
