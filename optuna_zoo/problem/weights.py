"""The unit in which models get the sample weights."""

from collections.abc import Iterable

import numpy as np

from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.families import family_of
from optuna_zoo.problem.spec import ModelSpec

# Parameters that are set against a sum of weights, or that hold a model which may have such.
_IN_WEIGHTS = {
    *("alpha", "C", "eta0", "estimator", "l2_regularization", "l2_leaf_reg", "cat_l2", "cat_smooth"),
    *("reg_lambda", "reg_alpha", "min_child_weight", "min_split_gain", "gamma"),
}
# Where such a name means a quantile, or a kernel's width.
_OTHER_MEANINGS = {"alpha": ("lightgbm", "gradient_boosting"), "gamma": ("svm", "landmark_svm")}


def weight_unit(weights: np.ndarray | None, specs: Iterable[ModelSpec]) -> float:
    """The power of ten nearest to the mean weight, since defaults assume weights of about 1.

    It is 1 if any other would change what the user's own settings mean.
    """
    if weights is None or any(map(_depends_on_unit, specs)):
        return 1.0
    return float(10.0 ** np.round(np.log10(weights[weights > 0].mean())))


def _depends_on_unit(spec: ModelSpec) -> bool:
    family = family_of(type(last_step(spec.model)))
    if family is None:
        return True
    names = (name.rpartition("__")[2] for name in spec.given)
    names = (family.aliases.get(name, name) for name in names)
    return any(name in _IN_WEIGHTS and family.name not in _OTHER_MEANINGS.get(name, ()) for name in names)
