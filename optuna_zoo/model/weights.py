"""A fitted model's coefficients and importances, in the terms of the user's table."""

import copy
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from optuna_zoo._types import Estimator, Preparer, TargetCoder
from optuna_zoo.data.column import LEFT_OUT, Column
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.schema import Feature


def _index(names: Iterable[Hashable]) -> pd.Index:
    return pd.Index(list(names), tupleize_cols=False)


def coefficients(
    model: Estimator, features: Preparer, target: TargetCoder
) -> tuple[pd.Series | pd.DataFrame, float | pd.Series]:
    """Coefficients and intercept with scaling undone. A column that was left out has 0."""
    model, inputs = _last_step(model, features)
    coef = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    intercept = np.broadcast_to(getattr(model, "intercept_", 0.0), len(coef))
    names: Sequence[Hashable]
    if inputs is not None:
        names = inputs or range(coef.shape[1])
    elif isinstance(features, TablePreparer):
        coef = coef / features.scale_
        intercept = intercept - coef @ features.offset_
        columns: list[Feature | Column] = [*features.features_, *features.schema_.of_kind(*LEFT_OUT)]
        order = np.argsort([column.place for column in columns], kind="stable")
        coef = np.pad(coef, [(0, 0), (0, len(columns) - coef.shape[1])])[:, order]
        names = [columns[i].name for i in order]
    else:
        names = features.names_ or range(coef.shape[1])
    if hasattr(target, "scale_"):
        coef, intercept = (coef.T * target.scale_).T, intercept * target.scale_ + target.offset_
    if len(coef) == 1:
        return pd.Series(coef[0], index=_index(names), name="coefficient"), float(intercept[0])
    one_against_one = hasattr(model, "dual_coef_")
    classes = getattr(target, "classes_", np.arange(len(coef)))  # Or the targets.
    rows = _index(combinations(classes.tolist(), 2) if one_against_one else classes)
    return pd.DataFrame(coef, index=rows, columns=_index(names)), pd.Series(intercept, index=rows)


def importances(model: Estimator, features: Preparer) -> pd.Series:
    names: Sequence[Hashable]
    model, inputs = _last_step(model, features)
    values = _by_gain(model)
    if inputs is not None:
        names = inputs or range(len(values))
    elif isinstance(features, TablePreparer):
        names = features.schema_.labels
        values = _credited(values, features.features_, len(names))
    else:
        names = features.names_ or range(len(values))
    return pd.Series(values, index=_index(names), name="importance")


def _by_gain(model: Estimator) -> np.ndarray:
    """A model's importances. For LightGBM and XGBoost, each input's share of the total gain.

    Their defaults are the count of splits and a split's mean gain, and neither says what an input explains.
    """
    asked = getattr(model, "importance_type", None)
    if hasattr(type(model), "booster_") and asked == "split":  # LightGBM
        kind = "gain"
    elif hasattr(type(model), "get_booster") and asked is None and model.booster != "gblinear":  # XGBoost
        kind = "total_gain"
    else:
        return np.asarray(model.feature_importances_, dtype=np.float64)
    twin = copy.copy(model)
    twin.importance_type = kind
    gains = np.asarray(twin.feature_importances_, dtype=np.float64)
    return gains / (gains.sum() or 1.0)


def _last_step(model: Estimator, features: Preparer) -> tuple[Estimator, list[str] | None]:
    """A pipeline's last step and the names of its inputs, which are empty if a step cannot tell them."""
    if not isinstance(model, Pipeline):
        return model, None
    if len(model) == 1:
        return model[-1], None
    given = None
    if isinstance(features, TablePreparer) and features.preparation.encoding == "one_hot":
        given = [str(feature.name) for feature in features.features_]
    try:
        return model[-1], list(model[:-1].get_feature_names_out(given))
    except AttributeError:
        return model[-1], []


def _credited(values: np.ndarray, features: list[Feature], width: int) -> np.ndarray:
    """The sum for each of the user's columns. A generated column's value is shared among its sources."""
    totals = np.zeros(width)
    for value, feature in zip(values, features, strict=True):
        totals[list(feature.places)] += value * np.array(feature.shares or 1 / len(feature.places))
    return totals
