"""The objectives that a user gave a booster, and the offsets that their link allows."""

from collections.abc import Mapping

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Table
from optuna_zoo.data.table import n_rows
from optuna_zoo.estimators.common.protocol import last_step, library_of, parts_of
from optuna_zoo.estimators.common.requests import stated_requests
from optuna_zoo.families import ModelSpec
from optuna_zoo.model.output.links import link_of, objective_of
from optuna_zoo.scoring.offsets import Offsets
from optuna_zoo.space import Space
from optuna_zoo.space.edit import possible_values

_OFFSETS = {"lightgbm": "init_score", "xgboost": "base_margin", "catboost": "baseline"}
_BEND_THE_LINK = ("sigmoid", "reg_sqrt", "class_names")


def read_offsets(specs: list[ModelSpec], X: Table) -> Offsets | None:
    """The offsets among the boosters' fit parameters. It is an error if they cannot be scored."""
    found = [(spec, key) for spec in specs if spec.fit_params for key in offset_keys(spec)]
    if not found:
        return None
    spec, key = found[0]
    values = np.asarray(spec.fit_params[key], dtype=np.float64)
    if values.shape[:1] != (n_rows(X),):
        raise ValueError(f"{key} must have a row for each row of X, but its shape is {values.shape}.")
    link, *others = {link for each in specs for link in _links(each)}
    if link is None or others:
        raise ValueError(
            f"{key} cannot be added to the predictions that are scored. That needs a booster, alone or as a "
            "pipeline's last step, whose objectives all have the same plain, log or logit link. For counts "
            "with an exposure, predict the rate and pass the exposure as sample_weight."
        )
    return Offsets(values[:, 0] if values.shape[1:] == (1,) else values, link)


def offset_keys(spec: ModelSpec) -> list[str]:
    """The fit parameters that reach some booster as its offsets, under any routed name."""
    names = set()
    for part in parts_of(spec.model):
        if library := library_of(part):
            names |= {_OFFSETS[library], stated_requests(part, "fit").get(_OFFSETS[library])}
    return [key for key, v in spec.fit_params.items() if key.rpartition("__")[2] in names and v is not None]


def _links(spec: ModelSpec) -> set:
    booster = last_step(spec.model)
    if not library_of(booster) or any(name.rpartition("__")[2] in _BEND_THE_LINK for name in spec.given):
        return {None}
    return {
        link_of(each, is_classifier(booster)) for each in given_objectives(spec) or [objective_of(booster)]
    }


def given_objectives(spec: ModelSpec) -> list[object]:
    """Each objective that the user set or asked to search."""
    return objectives_in(spec.given)


def objectives_in(space: object) -> list[object]:
    """Each objective that some parameters name. They may be a `space` in any of its forms."""
    if isinstance(space, list | tuple):
        return [value for each in space for value in objectives_in(each)]
    found: list[object] = []
    entries = (
        space.walk() if isinstance(space, Space) else space.items() if isinstance(space, Mapping) else ()
    )
    for name, entry in entries:
        if str(name).rpartition("__")[2] in ("objective", "loss_function"):
            found += entry if isinstance(entry, list | tuple) else possible_values(entry)
        elif isinstance(entry, Mapping):
            found += objectives_in(entry)
    return found
