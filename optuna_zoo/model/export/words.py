"""The encoders of `data/encoders/words.py` in a graph.

The words of all rows lie in one vector, beside a vector of their rows, so a batch needs no padding.
"""

import numpy as np

from optuna_zoo.data.encoders.text import LENGTH
from optuna_zoo.data.encoders.words import SEPARATORS, WordCount, Words
from optuna_zoo.model.export.graph import Value, joined
from optuna_zoo.model.export.inputs import Rows


def count(rows: Rows, encoder: WordCount) -> Value:
    strings = rows.given[encoder.place]
    _, owners = _split(strings)
    return (_totals(strings, owners, owners * 0, np.ones((1, 1))) + 1).log()


def margins(rows: Rows, known: Words, weights: np.ndarray) -> Value:
    """Return what `known.transform(cells).times(weights)` does."""
    strings, size = rows.given[known.place], len(known.columns) + 1  # The last place is for all unknown ones.
    forms = list(known.ids) or [""]
    rng = np.random.default_rng(0)
    rows.note(known.place, [str(rng.choice([" ", ", "])).join(rng.choice(forms, n)) for n in range(1, 30)])

    words, owners = _split(strings)
    ids = words.look_up(forms, np.array(list(known.ids.values()) or [0], np.int64), 0)
    together = owners.rows(1, None).equals(owners.rows(0, -1))
    pairs = (ids.rows(0, -1) * known.stride + ids.rows(1, None) + known.stride).where(together, 0)
    terms = joined([ids, pairs], axis=0).look_up(
        [0, *known.terms[known.columns]], np.roll(np.arange(size, dtype=np.int64), 1), size - 1
    )
    owners = joined([owners, owners.rows(1, None)], axis=0)
    distinct = strings.graph.op("Unique", owners * size + terms)
    owners = distinct / size
    table = np.column_stack([known.rarities**2, known.rarities[:, None] * weights])
    totals = _totals(strings, owners, distinct - owners * size, np.pad(table, ((0, 1), (0, 0))))
    return totals.columns(np.arange(1, table.shape[1])) * LENGTH / totals.columns([0]).maximum(1).sqrt()


def _split(strings: Value) -> tuple[Value, Value]:
    """Return the words of all strings and their rows. One further row has a word, so neither is empty."""
    graph = strings.graph
    words = joined([strings, strings.like(["x"])], axis=0)
    size = graph.op("Size", words, dtype=np.int64)
    owners = graph.op("Range", size.like(0), size, size.like(1))
    for separator in SEPARATORS:
        pieces = graph.ops("StringSplit", [words], [object, np.int64], delimiter=separator)[0]
        is_word = ~pieces.equals("")
        owners = graph.op("Expand", owners.reshape(-1, 1), graph.op("Shape", pieces, dtype=np.int64))
        words, owners = (graph.op("Compress", each, is_word.reshape(-1)) for each in (pieces, owners))
    return words, owners


def _totals(strings: Value, owners: Value, places: Value, table: np.ndarray) -> Value:
    """Return for each string the sum of the rows of `table` that it owns."""
    graph = strings.graph
    shape = joined([graph.op("Shape", strings, dtype=np.int64) + 1, owners.like([table.shape[1]])], axis=0)
    zeros = graph.op("Expand", graph.constant(0.0), shape)
    picked = places.pick(table.astype(np.float64))
    rows = graph.op("Expand", owners.reshape(-1, 1), graph.op("Shape", picked, dtype=np.int64))
    return graph.op("ScatterElements", zeros, rows, picked, reduction="add").rows(0, -1)
