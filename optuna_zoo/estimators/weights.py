"""A fitted model's coefficients and importances, in the terms of the user's table."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.folds import Remembering


def _index(names: Any) -> pd.Index:
    return pd.Index(list(names), tupleize_cols=False)


def coefficients(model: Any, features: Any, target: Any) -> tuple[pd.Series | pd.DataFrame, Any]:
    """Coefficients and intercept with scaling undone. A column that was left out has 0."""
    features = features.features if isinstance(features, Remembering) else features
    coef = np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_)
    intercept = np.broadcast_to(getattr(model, "intercept_", 0.0), len(coef))
    names: Sequence[Hashable]
    if isinstance(features, TablePreparer):
        coef = coef / features.scale_
        intercept = intercept - coef @ features.offset_
        columns: list[Any] = [*features.features_, *features.schema_.of_kind("id", "constant")]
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


def importances(model: Any, features: Any) -> pd.Series:
    features = features.features if isinstance(features, Remembering) else features
    names: Sequence[Hashable]
    values: np.ndarray = np.asarray(model.feature_importances_, dtype=np.float64)
    if isinstance(features, TablePreparer):
        names = features.schema_.labels
        values = np.bincount([feature.place for feature in features.features_], values, len(names))
    else:
        names = features.names_ or range(len(values))
    return pd.Series(values, index=_index(names), name="importance")
