"""Each booster's own parameters, objectives and `fit` arguments, against the bare library."""

import inspect

import lightgbm
import numpy as np
import optuna
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostError, CatBoostRegressor, Pool
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import get_scorer, log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import tune
from xgboost import XGBClassifier, XGBRegressor

import optuna_zoo as oz
from optuna_zoo.estimators.common.protocol import fresh
from optuna_zoo.families import family_of

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(240, 3)), columns=list("abc"))
AMOUNTS = np.exp(0.6 * X.a + 0.2 * rng.normal(size=240)).to_numpy()
TWO, THREE = (AMOUNTS > 1).astype(int), np.digitize(AMOUNTS, [0.8, 1.3])
MAE = "neg_mean_absolute_error"
SMALL = {
    "lightgbm": {"num_leaves": 4, "min_child_samples": 5, "reg_alpha": 0.0, "reg_lambda": 0.1},
    "xgboost": {"max_depth": 2, "min_child_weight": 0.1, "reg_alpha": 0.0, "reg_lambda": 0.1},
    "catboost": {"depth": 2, "border_count": 16, "rsm": 1.0, "l2_leaf_reg": 1.0, "random_strength": 0.1},
}


def each(names, value):
    return dict.fromkeys(names.split(), value)


# A value off the default for each parameter. A dict holds what the parameter needs beside it.
VALUES = {
    LGBMRegressor: {
        **each("n_estimators max_bin min_data_per_group max_cat_threshold subsample_for_bin", 60),
        **each("num_leaves max_depth min_child_samples max_cat_to_onehot min_data_in_bin", 6),
        **each("random_state bagging_seed feature_fraction_seed extra_seed data_random_seed", 7),
        **each("subsample colsample_bytree feature_fraction_bynode max_delta_step alpha fair_c", 0.8),
        **each("min_child_weight min_split_gain reg_alpha reg_lambda cat_smooth cat_l2 path_smooth", 0.01),
        **each("learning_rate top_rate other_rate poisson_max_delta_step monotone_penalty", 0.3),
        **each("extra_trees feature_pre_filter zero_as_missing first_metric_only deterministic", True),
        **each("force_col_wise force_row_wise linear_tree reg_sqrt", True),
        **each("use_missing boost_from_average", False),
        **each("n_jobs subsample_freq num_class", 1),
        "early_stopping_round": 5,
        "verbosity": -1,
        "linear_lambda": {"linear_lambda": 0.1, "linear_tree": True},
        "boosting_type": "dart",
        **{name: {name: 0.3, "boosting_type": "dart"} for name in ("drop_rate", "skip_drop")},
        "max_drop": {"max_drop": 3, "boosting_type": "dart"},
        "data_sample_strategy": "goss",
        "monotone_constraints": [1, 0, 0],
        "monotone_constraints_method": "intermediate",
        "interaction_constraints": [[0], [1, 2]],
        "feature_contri": [1, 0.5, 0.5],
        "max_bin_by_feature": [30, 9, 9],
        "metric": "auc",
        "device_type": "cpu",
        "importance_type": "gain",
    },
    LGBMClassifier: {
        **each("pos_bagging_fraction neg_bagging_fraction scale_pos_weight sigmoid", 0.8),
        "class_weight": "balanced",
        "is_unbalance": True,
    },
    XGBRegressor: {
        **each("n_estimators max_bin max_cat_threshold", 60),
        **each("max_depth max_leaves max_cat_to_onehot random_state early_stopping_rounds", 6),
        **each("subsample colsample_bytree colsample_bylevel colsample_bynode base_score", 0.8),
        **each("min_child_weight reg_lambda reg_alpha gamma", 0.01),
        **each("learning_rate max_delta_step", 0.3),
        **each("enable_categorical validate_parameters disable_default_eval_metric", True),
        **each("n_jobs verbosity", 1),
        "num_parallel_tree": 2,
        "missing": -1.0,
        "grow_policy": "lossguide",
        "tree_method": "exact",
        "booster": "gblinear",
        **{name: {name: 0.1, "booster": "dart", "n_estimators": 15} for name in ("rate_drop", "skip_drop")},
        "one_drop": {"one_drop": 1, "booster": "dart", "n_estimators": 15},
        "huber_slope": {"huber_slope": 2.0, "objective": "reg:pseudohubererror"},
        "quantile_alpha": {"quantile_alpha": 0.6, "objective": "reg:quantileerror"},
        "tweedie_variance_power": {"tweedie_variance_power": 1.0, "objective": "reg:tweedie"},
        "feature_types": ["q"] * 3,
        "feature_weights": [3, 1, 1],
        "monotone_constraints": (1, 0, 0),
        "interaction_constraints": "[[0], [1, 2]]",
        "eval_metric": "mape",
        "device": "cpu",
        "importance_type": "cover",
    },
    XGBClassifier: {"scale_pos_weight": 1.5, "num_class": {"num_class": 3, "objective": "multi:softprob"}},
    CatBoostRegressor: {
        **each("iterations border_count metric_period", 40),
        **each("depth min_data_in_leaf one_hot_max_size max_ctr_complexity ctr_target_border_count", 3),
        **each("random_seed early_stopping_rounds od_wait leaf_estimation_iterations", 2),
        **each("learning_rate l2_leaf_reg random_strength subsample rsm mvs_reg bagging_temperature", 0.7),
        **each("has_time use_best_model allow_const_label", True),
        **each("boost_from_average allow_writing_files", False),
        "thread_count": 1,
        "od_pval": 0.01,
        "od_type": "Iter",
        "max_leaves": {"max_leaves": 4, "grow_policy": "Lossguide"},
        "model_shrink_rate": {"model_shrink_rate": 0.01, "iterations": 30},
        "monotone_constraints": {"monotone_constraints": [1, 0, 0], "iterations": 30},
        "bootstrap_type": "No",
        "grow_policy": "Depthwise",
        "boosting_type": "Ordered",
        "feature_border_type": "Median",
        "nan_mode": "Max",
        "ignored_features": [2],
        "feature_weights": [1, 0.5, 0.5],
        "leaf_estimation_method": "Newton",
        "score_function": "L2",
        "eval_metric": "R2",
        "used_ram_limit": "1gb",
        "logging_level": "Silent",
        "train_dir": "logs",
        "task_type": "CPU",
    },
    CatBoostClassifier: {
        "class_weights": [1, 1.5],
        "auto_class_weights": "Balanced",
        "scale_pos_weight": 1.5,
    },
}
# These need columns of their own kind or a GPU, or only say what is printed.
ELSEWHERE = "categorical_feature cat_features text_features embedding_features devices verbose silent"
OBJECTIVES = {
    LGBMRegressor: "regression l1 huber fair poisson Quantile mape gamma tweedie",
    LGBMClassifier: "binary cross_entropy multiclass multiclassova",
    XGBRegressor: "reg:squaredlogerror reg:pseudohubererror reg:absoluteerror count:poisson reg:gamma "
    "reg:tweedie",
    XGBClassifier: "reg:logistic binary:logitraw binary:hinge rank:pairwise multi:softprob multi:softmax",
    CatBoostRegressor: "RMSE MAE MAPE Quantile Expectile:alpha=0.6 Huber:delta=1 LogCosh Lq:q=2 Poisson "
    "Tweedie:variance_power=1.5",
    CatBoostClassifier: "Logloss CrossEntropy MultiClass MultiClassOneVsAll",
}


def one_trial(model, y, scoring, **options):
    """The objective, a drawn trial, and the bare estimator that the trial stands for."""
    family = family_of(type(model))
    given = {family.aliases.get(name, name) for name in family.moved(model)}
    small = SMALL[family.name] | {"learning_rate": 0.3, "grow_policy": "depthwise", "colsample_bytree": 1.0}
    small |= {"colsample_bynode": 1.0, "subsample": 1.0, "extra_trees": False}
    options = {"cv": 2, "n_jobs": 1, "random_state": 0, "preprocess": False, "scoring": scoring} | options
    searched = dict(oz.Objective(model, X, y, **options).problem.space.walk())
    small = {
        k: v for k, v in small.items() if k in searched and k not in {*given, "grow_policy", "subsample"}
    }
    if family.rounds in searched:
        small[family.rounds] = 30
    objective = oz.Objective(model, X, y, space=small, **options)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=1)
    bare = objective.estimator_of(study.trials[0]).model
    return objective, study.trials[0], bare.set_params(**{family.threads: 1})


def check_against_the_library(model, y, **fit_params):
    """The trial scores as the library's own fit with its parameters does, and has learned something."""
    scoring = MAE if not is_classifier(model) else "accuracy"
    objective, trial, bare = one_trial(model, y, scoring, fit_params=fit_params)
    score = get_scorer(scoring)
    fits = ((fresh(bare).fit(X.iloc[a], y[a], **fit_params), b) for a, b in objective.splits)
    assert trial.user_attrs["fold_scores"] == pytest.approx([score(m, X.iloc[b], y[b]) for m, b in fits])
    assert trial.value > (0.65 if is_classifier(model) else -0.9 * np.abs(y - np.median(y)).mean())


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in VALUES for name in VALUES[kind]], ids=lambda v: str(v)[-25:]
)
def test_a_parameter_means_what_it_does_in_the_library(kind, name):
    value = VALUES[kind][name]
    model = kind(**value if isinstance(value, dict) else {name: value})
    labels = THREE if name == "num_class" else TWO
    check_against_the_library(model, labels if is_classifier(model) else AMOUNTS)


@pytest.mark.parametrize("kinds", [list(VALUES)[i : i + 2] for i in (0, 2, 4)])
def test_any_other_parameter_or_fit_argument_switches_the_shortcuts_off(kinds):
    family = family_of(kinds[0])
    names = {name for kind in kinds for name in family.parameter_names(kind())}
    names |= {name for kind in kinds for name in inspect.signature(kind.fit).parameters}
    walked = {*VALUES[kinds[0]], *VALUES[kinds[1]], *ELSEWHERE.split(), "feature_name"}
    for name in {family.aliases.get(name, name) for name in names} - walked:
        assert not family.safe_in_our_loop.cover({name: 1}), name
        assert not family.safe_for_any_loss.cover({name: 1}), name


@pytest.mark.parametrize(("kind", "objective"), [(k, o) for k in OBJECTIVES for o in OBJECTIVES[k].split()])
def test_an_objective_means_what_it_does_in_the_library(kind, objective):
    model = kind(
        objective=objective, **{"alpha": 0.5} if (kind, objective) == (LGBMRegressor, "Quantile") else {}
    )
    labels = THREE if "multi" in objective.lower() else TWO
    if objective in ("binary:logitraw", "rank:pairwise"):  # The bare model cuts these margins at 0.5.
        assert one_trial(model, labels, "roc_auc")[1].value > 0.85
    else:
        check_against_the_library(model, labels if is_classifier(model) else AMOUNTS)


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (LGBMClassifier, lambda: {"eval_metric": "auc"}),
        (LGBMClassifier, lambda: {"feature_name": list("abc")}),
        (
            LGBMClassifier,
            lambda: {"eval_set": [(X[:90], TWO[:90])], "callbacks": [lightgbm.early_stopping(2)]},
        ),
        (LGBMRegressor, lambda: {"init_model": LGBMRegressor(n_estimators=3, verbose=-1).fit(X, AMOUNTS)}),
        (XGBRegressor, lambda: {"xgb_model": XGBRegressor(n_estimators=3).fit(X, AMOUNTS).get_booster()}),
        (XGBRegressor, lambda: {"eval_set": [(X[:90], AMOUNTS[:90])], "verbose": False}),
        (CatBoostRegressor, lambda: {"eval_set": (X[:90], AMOUNTS[:90]), "early_stopping_rounds": 2}),
        (CatBoostRegressor, lambda: {"metric_period": 9}),
    ],
)
def test_a_fit_argument_means_what_it_does_in_the_library(kind, arguments):
    model = (
        kind(subsample=1) if kind is XGBRegressor else kind()
    )  # Continued, it does not repeat its samples.
    check_against_the_library(model, TWO if is_classifier(model) else AMOUNTS, **arguments())


def margins(bare, name, rows, y, offsets, held):
    """The library's own margins for the rows `held`, with their offsets."""
    model = fresh(bare).fit(X.iloc[rows], y[rows], **{name: offsets[rows]})
    if name == "base_margin":
        return model.predict(X.iloc[held], base_margin=offsets[held], output_margin=True)
    raw = {"raw_score": True} if name == "init_score" else {"prediction_type": "RawFormulaVal"}
    return model.predict(X.iloc[held], **raw) + offsets[held]


EXPOSURE = rng.uniform(10, 200, 240)
COUNTS = rng.poisson(EXPOSURE * 0.05 * np.exp(0.7 * X.a))
COUNTERS = [
    (LGBMRegressor(objective="poisson"), "init_score"),
    (XGBRegressor(objective="count:poisson"), "base_margin"),
    (CatBoostRegressor(objective="Poisson"), "baseline"),
]


@pytest.mark.parametrize(("model", "name"), COUNTERS)
def test_an_exposure_reaches_the_folds_and_the_test_rows(model, name):
    offsets, scoring = np.log(EXPOSURE), "neg_mean_poisson_deviance"
    objective, trial, bare = one_trial(model, COUNTS, scoring, fit_params={name: offsets}, test_size=0.2)

    def score(rows, held):
        return -mean_poisson_deviance(COUNTS[held], np.exp(margins(bare, name, rows, COUNTS, offsets, held)))

    assert trial.user_attrs["fold_scores"] == pytest.approx([score(*s) for s in objective.splits], rel=1e-4)
    plan, fitted = objective.problem.task.plan, objective.refit(trial)
    assert objective.test_score(fitted) == pytest.approx(score(plan.rows, plan.test_rows), rel=1e-4)
    expected = np.exp(margins(bare, name, plan.rows, COUNTS, offsets, np.arange(240)))
    assert fitted.predict(X) * EXPOSURE == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("y", "scoring"), [(TWO, "roc_auc"), (THREE, "neg_log_loss")])
@pytest.mark.parametrize(
    ("kind", "name"),
    [(LGBMClassifier, "init_score"), (XGBClassifier, "base_margin"), (CatBoostClassifier, "baseline")],
)
def test_a_classifiers_offsets_are_scored(kind, name, y, scoring):
    offsets = np.random.default_rng(1).normal(size=240 if y is TWO else (240, 3))
    objective, trial, bare = one_trial(kind(), y, scoring, fit_params={name: offsets})
    folds = [(y[b], margins(bare, name, a, y, offsets, b)) for a, b in objective.splits]
    expected = [roc_auc_score(t, m) if y is TWO else -log_loss(t, softmax(m, axis=1)) for t, m in folds]
    assert trial.user_attrs["fold_scores"] == pytest.approx(expected, rel=1e-4)


def test_an_offset_in_a_pipeline_keeps_the_targets_unit():
    offsets = rng.normal(size=240) / 100
    model, y = make_pipeline(StandardScaler(), LGBMRegressor()), offsets + X.a.to_numpy() / 1000
    search = tune(model, X, y, fit_params={"lgbmregressor__init_score": offsets}, scoring="r2", n_trials=1)
    assert search.best_score_ > 0.99


@pytest.mark.parametrize(
    "model", [TransformedTargetRegressor(LGBMRegressor()), LGBMRegressor(objective="cross_entropy_lambda")]
)
def test_an_offset_that_cannot_be_scored_is_refused(model):
    with pytest.raises(ValueError, match=r"init_score.*sample_weight"):
        tune(model, X, AMOUNTS, fit_params={"init_score": AMOUNTS})


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(early_stopping_round=3, n_estimators=300),
        XGBClassifier(early_stopping_rounds=3, n_estimators=300),
        CatBoostClassifier(early_stopping_rounds=3, n_estimators=300, learning_rate=0.5, depth=2),
    ],
)
def test_an_eval_set_is_prepared_like_the_rows(model):
    table, labels = X.assign(town=["Oslo", "Rome"] * 120, same=1), np.where(TWO, "yes", "no")
    held = table[180:][table.columns[::-1]], np.append(labels[180:-1], "never seen")
    search = tune(model, table[:180], labels[:180], fit_params={"eval_set": [held]}, n_trials=2, cv=2)
    assert not any(search.cv_results_["failure"])
    fitted = search.best_model_
    assert 0 < (fitted.best_iteration if isinstance(fitted, XGBClassifier) else fitted.best_iteration_) < 200
    assert search.score(table[180:], labels[180:]) > 0.8


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_an_eval_set_may_have_labels_that_scikit_learn_refuses():
    labels = np.where(TWO, 1.0, 0.5)
    stopping = {
        "eval_set": [(X[180:], labels[180:])],
        "callbacks": [lightgbm.early_stopping(3, False, False)],
    }
    search = tune(LGBMClassifier(), X[:180], labels[:180], fit_params=stopping, n_trials=1, cv=2)
    assert search.best_score_ > -0.45


def test_a_pool_cannot_be_prepared():
    with pytest.raises(TypeError, match="pairs"):
        tune("catboost", X, TWO, fit_params={"eval_set": Pool(X, TWO)})


def test_the_users_rounds_stay_a_cap_outside_our_loop():
    model = LGBMRegressor(reg_sqrt=True, n_estimators=20, early_stopping_round=5)
    assert oz.get_space(model, X, AMOUNTS)["n_estimators"] == oz.Int(10, 20, log=True)
    assert not any(tune(model, X, AMOUNTS, cv=2, n_trials=2).cv_results_["failure"])


@pytest.mark.parametrize("names", [["b", "c", "a"], ["c", "unused", "a", "b"]])
def test_catboosts_classes_may_come_in_any_order(names):
    labels, weights = np.array(list("abc"))[THREE], [9 if name == "c" else 1 for name in names]
    model = CatBoostClassifier(class_names=names, class_weights=weights, iterations=20)
    search = tune(model, X, labels, n_trials=1, cv=2, scoring="accuracy")
    assert (search.classes_[search.predict_proba(X).argmax(axis=1)] == search.predict(X)).all()
    assert np.mean(search.predict(X) == labels) > 0.6
    assert search.predict_proba(X)[:, 2].mean() > 1.2 * np.mean(labels == "c")


def test_catboosts_gamma_loss_takes_any_unit():
    options = {"scoring": "neg_mean_gamma_deviance", "space": {"iterations": 20}, "n_trials": 1, "cv": 2}
    small, large = (tune("catboost", X, AMOUNTS * unit, **options).best_score_ for unit in (1, 2e5))
    assert large == pytest.approx(small, rel=1e-3)


@pytest.mark.parametrize("y", [AMOUNTS, TWO, THREE])
def test_catboost_accepts_its_space_for_a_gpu(y):
    """It checks the parameters before it looks for a GPU."""
    kind = CatBoostRegressor if y is AMOUNTS else CatBoostClassifier
    space = oz.get_space(kind(task_type="GPU"), X, y)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(12):
        params = space.suggest(study.ask()) | {"iterations": 1, "verbose": 0, "allow_writing_files": False}
        try:
            kind(task_type="GPU", **params).fit(X, y)
        except CatBoostError as error:
            assert "options" not in str(error)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        ("lightgbm", "neg_mean_poisson_deviance"),
        ("ridge", "neg_mean_poisson_deviance"),
        (LGBMRegressor(objective="poisson"), "r2"),
        (CatBoostRegressor(iterations=5), "r2"),
    ],
)
def test_a_fold_that_no_trial_could_pass_is_left_out(model, scoring):
    y = np.where(np.arange(240) > 150, COUNTS, 0)
    search = tune(model, X, y, time=np.arange(240), cv=3, scoring=scoring, n_trials=2)
    assert not any(search.cv_results_["failure"])
    assert "constant y" in " ".join(str(search).split())
