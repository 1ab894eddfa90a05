"""What a competent user would run instead: a library's default model, a hand-written study, or FLAML."""

import time
from collections.abc import Callable
from typing import Any

import catboost
import lightgbm
import numpy as np
import optuna
import pandas as pd
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR


def clean(X: pd.DataFrame) -> pd.DataFrame:
    """Plain names, floats, and categories with a level for gaps."""
    columns = [
        c.astype(float) if pd.api.types.is_numeric_dtype(c) else pd.Categorical(pd.factorize(c)[0] + 1)
        for _, c in X.items()
    ]
    return pd.DataFrame({f"x{i}": column for i, column in enumerate(columns)}, index=X.index)


def loss(model: Any, X: Any, y: Any, classes: bool) -> float:
    if not classes:
        return float(root_mean_squared_error(y, model.predict(X)))
    probabilities = model.predict_proba(X).astype(float)
    return float(log_loss(y, probabilities / probabilities.sum(axis=1, keepdims=True), labels=model.classes_))


def build(family: str, classes: bool, X: pd.DataFrame, seed: int, **params: Any) -> Any:
    if family == "lightgbm":
        kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
        return kind(n_jobs=1, verbose=-1, random_state=seed, subsample_freq=1, **params)
    if family == "xgboost":
        kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
        return kind(n_jobs=1, enable_categorical=True, random_state=seed, **params)
    if family == "catboost":
        kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
        quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
        return kind(cat_features=list(X.select_dtypes("category")), random_seed=seed, **quiet, **params)
    if family == "random_forest":
        model = (RandomForestClassifier if classes else RandomForestRegressor)(random_state=seed, **params)
    elif family == "logistic":
        model = LogisticRegression(**params)
    elif classes:
        model = CalibratedClassifierCV(SVC(**params), cv=3, ensemble=False)
    else:
        model = TransformedTargetRegressor(SVR(**params), transformer=StandardScaler())
    encoder = OneHotEncoder(handle_unknown="ignore", max_categories=32, sparse_output=False)
    prepare = make_column_transformer(
        (encoder, make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    return make_pipeline(prepare, model)


# For each family: a sensible first trial, and each parameter's range. Ranges over a factor of 10 are in logs.
_RATE = (0.1, 0.01, 0.3)
SPACES: dict[str, dict[str, tuple[Any, Any, Any]]] = {
    "lightgbm": {
        "learning_rate": _RATE,
        "num_leaves": (31, 4, 256),
        "min_child_samples": (20, 2, 100),
        "reg_lambda": (1.0, 1e-3, 100.0),
        "subsample": (0.8, 0.5, 1.0),
        "colsample_bytree": (0.8, 0.3, 1.0),
    },
    "xgboost": {
        "learning_rate": _RATE,
        "max_depth": (6, 2, 10),
        "min_child_weight": (1.0, 0.1, 50.0),
        "reg_lambda": (1.0, 1e-3, 100.0),
        "subsample": (0.8, 0.5, 1.0),
        "colsample_bytree": (0.8, 0.3, 1.0),
    },
    "catboost": {
        "learning_rate": _RATE,
        "depth": (6, 3, 8),
        "l2_leaf_reg": (3.0, 0.5, 30.0),
        "random_strength": (1.0, 0.1, 10.0),
    },
    "random_forest": {
        "max_features": (0.33, 0.1, 1.0),
        "min_samples_leaf": (2, 1, 30),
        "max_samples": (1.0, 0.5, 1.0),
    },
    "svm": {"C": (1.0, 1e-2, 1e3), "gamma": (0.03, 1e-4, 10.0)},
}
_ROUNDS = {"lightgbm": "n_estimators", "xgboost": "n_estimators", "catboost": "iterations"}


def _fit_stopping(family: str, model: Any, train: tuple[Any, Any], valid: tuple[Any, Any]) -> int:
    """Returns the best count of rounds."""
    if family == "lightgbm":
        stop = [lightgbm.early_stopping(50, verbose=False)]
        return model.fit(*train, eval_X=valid[:1], eval_y=valid[1:], callbacks=stop).best_iteration_
    if family == "xgboost":
        model.set_params(early_stopping_rounds=50).fit(*train, eval_set=[valid], verbose=False)
        return model.best_iteration + 1
    return model.fit(*train, eval_set=valid, early_stopping_rounds=50).get_best_iteration() + 1


def by_hand(family: str, X: pd.DataFrame, y: np.ndarray, classes: bool, seconds: float, seed: int) -> Any:
    """Default TPE over 5 folds. The search gets all of the time, and the final fit comes on top."""
    end, rounds = time.monotonic() + seconds, _ROUNDS.get(family)
    splits = list((StratifiedKFold if classes else KFold)(5, shuffle=True, random_state=seed).split(X, y))
    space = SPACES[family] | ({"epsilon": (0.1, 1e-2, 1.0)} if family == "svm" and not classes else {})

    def objective(trial: optuna.Trial) -> float:
        params = {}
        for name, (_, low, high) in space.items():
            suggest: Callable[..., Any] = trial.suggest_int if isinstance(low, int) else trial.suggest_float
            params[name] = suggest(name, low, high, log=high > 10 * low)
        losses, counts = [], []
        for a, b in splits:
            if trial.number and time.monotonic() > end:
                raise optuna.TrialPruned
            model = build(family, classes, X, seed, **params, **({rounds: 2000} if rounds else {}))
            if rounds:
                counts.append(_fit_stopping(family, model, (X.iloc[a], y[a]), (X.iloc[b], y[b])))
            else:
                model.fit(X.iloc[a], y[a])
            losses.append(loss(model, X.iloc[b], y[b], classes))
        trial.set_user_attr("final", {rounds: round(1.1 * np.mean(counts))} if rounds else {})
        return float(np.mean(losses))

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial({name: first for name, (first, _, _) in space.items()})
    study.optimize(objective, timeout=seconds)
    best = study.best_trial
    model = build(family, classes, X, seed, **best.params, **best.user_attrs["final"]).fit(X, y)
    model.trials_ = len(study.trials)
    return model


def flaml(
    X: pd.DataFrame,
    y: np.ndarray,
    classes: bool,
    seconds: float,
    seed: int,
    every_learner: bool = False,
    n_jobs: int = 1,
) -> Any:
    from flaml import AutoML

    model = AutoML()
    problem = (
        {"task": "classification", "metric": "log_loss"}
        if classes
        else {"task": "regression", "metric": "rmse"}
    )
    # With every learner, starting_points="data" raises a KeyError.
    settings: dict[str, Any] = {} if every_learner else {"estimator_list": ["lgbm"]}
    if not every_learner and len(X) < 100_000:  # On more rows, that first trial alone runs for minutes.
        settings["starting_points"] = "data"
    model.fit(X, y, time_budget=seconds, seed=seed, n_jobs=n_jobs, verbose=0, **problem, **settings)
    return model
