"""Whether the models get the sample weights, and in which unit."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from optuna_zoo._types import Estimator
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.estimators.common.protocol import last_step, parts_of, weight_argument
from optuna_zoo.estimators.common.requests import WEIGHTS, requested_weights, stated_requests
from optuna_zoo.families import ModelSpec, family_of
from optuna_zoo.scoring.goals import scores_in
from optuna_zoo.tasks.options import Options

# Parameters that are set against a sum of weights, or that hold a model which may have such.
_IN_WEIGHTS = {
    *("alpha", "C", "eta0", "estimator", "l2_regularization", "l2_leaf_reg", "cat_l2", "cat_smooth"),
    *("reg_lambda", "reg_alpha", "min_child_weight", "min_split_gain", "gamma"),
}
# Where such a name means a quantile, or a kernel's width.
_OTHER_MEANINGS = {"alpha": ("lightgbm", "gradient_boosting"), "gamma": ("svm", "landmark_svm")}


def with_weights_routed(data: Dataset, specs: Iterable[ModelSpec], options: Options) -> Dataset:
    """Only the scorers get the weights if each model declines them, or cannot take what a scorer requests."""
    if (weights := data.weights) is None:
        return data
    scorers = [*scores_in(options.scoring), *(options.reported or {}).values()]
    is_requested = any(stated_requests(scorer, "score").get(WEIGHTS) is True for scorer in scorers)

    def goes_without(model: Estimator) -> bool:
        if any(WEIGHTS in stated_requests(part, "fit") for part in parts_of(model)):
            return not requested_weights(model, weights)
        return is_requested and weight_argument(model) is None

    if not all(goes_without(spec.model) for spec in specs):
        return data
    return replace(data, weights=None, score_params={**data.score_params, WEIGHTS: weights})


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
