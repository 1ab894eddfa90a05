"""Whether a list or tuple in the user's space holds options, or is one value."""

import re

import numpy as np

from optuna_zoo._types import Estimator
from optuna_zoo.estimators.common.protocol import is_estimator
from optuna_zoo.space import Choice, Space
from optuna_zoo.space.edit import possible_values, with_nodes
from optuna_zoo.space.tree import BareList, BareTuple, Node

# Parameters that take a sequence, or a sequence of them, although their default is none.
_FLAT = re.compile(
    "hidden_layer_sizes|monotonic_cst|monotone_constraints?|mc|cat(egorical)?_(features?|column)|class_weights"
    "|feature_(weights|types|contrib?|penalty)|(ignored|text|embedding)_features|(simple|combinations)_ctr"
    "|cegb_penalty_feature_.*|max_bin_by_feature|.*_penalties|per_float_feature_quantization|per_feature_ctr"
    "|callbacks|priors|class_prior|class_names|custom_(metric|loss)|quantile_alpha|stop_words|vocabulary"
)
_NESTED = re.compile("interaction_(cst|constraints)")


def with_sequences_read(entries: Space, model: Estimator) -> Space:
    """A tuple counts as a list, unless it is its parameter's value. A list that could be one is refused."""
    current = model.get_params()
    for step, node in entries.walk():
        for option in filter(is_estimator, possible_values(node)):
            own = option.get_params()
            current = own | {f"{step}__{name}": value for name, value in own.items()} | current

    def read(name: str, node: Node) -> Node:
        if not isinstance(node, BareList | BareTuple):
            return node
        values = possible_values(node) if isinstance(node, BareList) else list(node.value)
        own = name.rpartition("__")[2]
        takes = 2 if _NESTED.fullmatch(own) else max(_depth(current.get(name)), bool(_FLAT.fullmatch(own)))
        are_options = _depth(values) > takes or any(v is None or isinstance(v, dict) for v in values)
        if isinstance(node, BareTuple):
            return Choice(values) if values and are_options else node
        if not are_options:
            raise ValueError(
                f"{name!r} takes a sequence, so a bare list is ambiguous. Write oz.Fixed({values}) to "
                f"pass the list itself, or oz.Choice({values}) to try each item."
            )
        return node

    return with_nodes(entries, read)


def _depth(value: object) -> int:
    """How many levels of sequences `value` has."""
    if isinstance(value, np.ndarray):
        return value.ndim
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list | tuple) else 0
