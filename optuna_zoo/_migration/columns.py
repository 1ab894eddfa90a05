"""Format 1 kept a whole preparation in the attributes of one `TablePreparer`."""

import numpy as np
import pandas as pd

from optuna_zoo._migration import State, upgrades
from optuna_zoo.data.encoders.base import Encoder
from optuna_zoo.data.encoders.calendar import DateParts
from optuna_zoo.data.encoders.categories import NativeCategory, OneHot, Rarity
from optuna_zoo.data.encoders.means import TargetMeans
from optuna_zoo.data.encoders.numbers import Numbers, Scaler, Scaling, SparseScaler
from optuna_zoo.data.features import Step
from optuna_zoo.data.schema import Feature
from optuna_zoo.data.spellings import Vocabulary

_GONE = ("median_", "gappy_", "levels_", "has_unknown_", "long_", "rarities_", "encoder_")
# Each step, and where its columns were in the output.
Placed = list[tuple[Step, list[int]]]


@upgrades("TablePreparer")
def _table_preparer(state: State) -> None:
    state.setdefault("choices", None)
    if "schema_" not in state:
        return
    schema = state["schema_"]
    preparation = state["preparation"]
    scaling = Scaling(imputes=preparation.encoding == "one_hot", scales=preparation.scale)
    if schema.sparse:
        state["sparse_scaler_"] = SparseScaler(scaling, schema.width)
        state["sparse_scaler_"].scale = state["scale_"]
        return
    lists = [state.get("long_", {}).get(i, levels) for i, levels in enumerate(state["levels_"])]
    state["vocabularies_"] = {
        column.place: Vocabulary(names, np.zeros(len(names), int), n_gaps=0, exact=True)
        for column, names in zip(schema.categories, lists, strict=True)
    }
    placed = _amounts(state, scaling)
    if scaling.imputes:
        placed += _summaries(state) + _one_hot(state)
        positions = [position for _, own in placed for position in own]
    else:
        placed += _native(state)
        positions = [column.place for column in schema.of_kind("number")]
        positions += [column.place for column in schema.of_kind("date") for _ in column.parts]
        positions += [column.place for column in schema.categories]
    state["steps_"] = [step for step, _ in placed]
    state["order_"] = np.argsort(positions, kind="stable").tolist()
    state["blank_rates_"] = dict.fromkeys(range(schema.width), 0.5)  # They were not kept.
    for name in _GONE:
        state.pop(name, None)


def _n_amounts(state: State) -> int:
    schema = state["schema_"]
    return len(schema.of_kind("number")) + sum(len(column.parts) for column in schema.of_kind("date"))


def _first_one_hot(state: State) -> int:
    return len(state["features_"]) - sum(map(len, state["levels_"])) - sum(state["has_unknown_"])


def _amounts(state: State, scaling: Scaling) -> Placed:
    """Numbers and the parts of dates came first, and their flags last before the one-hot columns."""
    schema = state["schema_"]
    encoders: list[tuple[Encoder, int]] = [(Numbers(), len(schema.of_kind("number")))]
    encoders += [(DateParts(column.place), len(column.parts)) for column in schema.of_kind("date")]
    placed = []
    first = 0
    for encoder, width in encoders:
        own = list(range(first, first + width))
        scaler = Scaler(scaling, np.full(width, np.inf))
        if scaling.imputes:
            gappy = state["gappy_"]
            flags = np.flatnonzero(np.isin(gappy, own))
            scaler.medians = state["median_"][own]
            scaler.flagged = gappy[flags] - first
            own += (_first_one_hot(state) - len(gappy) + flags).tolist()
        scaler.offset = state["offset_"][own]
        scaler.scale = state["scale_"][own]
        placed.append((Step(encoder, scaler), own))
        first += width
    return placed


def _summaries(state: State) -> Placed:
    """The target means or rarities of the long lists followed the amounts."""
    placed = []
    first = _n_amounts(state)
    for n, (i, levels) in enumerate(state["long_"].items()):
        place = state["schema_"].categories[i].place
        encoder: Rarity | TargetMeans
        if state["rarities_"]:
            encoder = Rarity(place)
            encoder.table = state["rarities_"][n][[*range(len(levels)), -1, -2], None]
        else:
            fitted = state["encoder_"]
            centre = np.atleast_1d(fitted.target_mean_)
            encoder = TargetMeans(place)
            encoder.table = np.tile(centre, (len(levels) + 2, 1))
            means = fitted.encodings_[n * len(centre) : (n + 1) * len(centre)]
            encoder.table[fitted.categories_[n]] = np.column_stack(means)
            encoder.table[-2] = encoder.table[-1]  # Unseen and missing were one category.
        own = list(range(first, first + encoder.table.shape[1]))
        encoder.offset = state["offset_"][own]
        encoder.scale = state["scale_"][own]
        placed.append((Step(encoder), own))
        first += len(own)
    return placed


def _one_hot(state: State) -> Placed:
    placed = []
    first = _first_one_hot(state)
    columns = zip(state["schema_"].categories, state["levels_"], state["has_unknown_"], strict=True)
    for column, levels, has_unknown in columns:
        known = state["vocabularies_"][column.place]
        encoder = OneHot(column.place)
        encoder.keep(column.name, known, pd.Index(known.names, dtype=object).get_indexer(levels), has_unknown)
        placed.append((Step(encoder), list(range(first, first + len(encoder.features)))))
        first += len(encoder.features)
    return placed


def _native(state: State) -> Placed:
    preparation = state["preparation"]
    placed: Placed = []
    for column in state["schema_"].categories:
        known = state["vocabularies_"][column.place]
        encoder = NativeCategory(
            column.place, preparation.max_levels, preparation.encoding == "native_filled"
        )
        encoder.keep(known, np.arange(len(known)))
        encoder.features = [Feature(column.name, column.place, own=True)]
        placed.append((Step(encoder), []))
    return placed
