"""A fitted `TablePreparer` in a graph: each encoder's block, scaled, joined and put in order."""

from collections.abc import Callable
from itertools import combinations
from types import SimpleNamespace
from typing import Any

import numpy as np

from optuna_zoo.data.encoders import joint
from optuna_zoo.data.encoders.arithmetic import Arithmetic, Products
from optuna_zoo.data.encoders.calendar import DateDifferences, DateParts
from optuna_zoo.data.encoders.categories import NativeCategory, OneHot, Rarity
from optuna_zoo.data.encoders.joint import LinearScores
from optuna_zoo.data.encoders.means import Lookup, PairMeans, TargetMeans
from optuna_zoo.data.encoders.neighbours import NeighbourMeans
from optuna_zoo.data.encoders.numbers import Numbers, Scaler
from optuna_zoo.data.encoders.text import TextScores, TfIdf
from optuna_zoo.data.encoders.values import ValueMeans
from optuna_zoo.data.encoders.words import WordCount, Words
from optuna_zoo.data.features import Step, TablePreparer
from optuna_zoo.model.export import CannotExport, dates, words
from optuna_zoo.model.export.graph import Value, joined, nearest
from optuna_zoo.model.export.inputs import Inputs, Rows

_OPERATORS = {"-": "Sub", "+": "Add", "*": "Mul", "/": "Div"}


def prepared(inputs: Inputs, preparer: TablePreparer) -> tuple[Value, Rows]:
    """Return the estimator's input, in which a native category is its code, or -1 if it is unknown."""
    if preparer.schema_.sparse:
        raise CannotExport("a model of a sparse matrix", "Fit it on X.toarray().")
    if hasattr(preparer, "raw"):
        raise CannotExport("CatBoost's own text_features", 'Leave them out, and search with export="onnx".')
    rows = Rows(inputs, preparer.schema_, preparer.vocabularies_)
    # The steps that read one category each are written together, so a wide table needs few nodes.
    groups: dict[object, list[Step]] = {}
    places: dict[Step, np.ndarray] = {}
    width = 0
    for step in preparer.steps_:
        places[step] = width + np.arange(len(step.last.features))
        width += len(places[step])
        if len(places[step]):
            groups.setdefault(_BY_CATEGORY.get(type(step.encoder), step), []).append(step)
    blocks = [
        write(rows, [step.encoder for step in steps]) if callable(write) else _block(rows, steps[0])
        for write, steps in groups.items()
    ]
    order = np.argsort(np.concatenate([places[step] for steps in groups.values() for step in steps]))
    order = order if preparer.order_ is None else order[preparer.order_]
    matrix = joined(blocks)
    return matrix if (order == np.arange(width)).all() else matrix.columns(order), rows


def _block(rows: Rows, step: Step) -> Value:
    encoder = step.encoder
    if (write := _ENCODERS.get(type(encoder))) is None:
        raise _unwritable(rows, encoder.features[0].place)
    block = write(rows, encoder)
    if step.scaler is None:
        return block
    for i, feature in enumerate(encoder.features):
        if feature.own and i in step.scaler.knots:
            rows.note(feature.place, step.scaler.knots[i][0])
        elif feature.own:
            rows.note(feature.place, step.scaler.offset[i] + step.scaler.scale[i] * np.linspace(-2, 2, 21))
    return _scaled(block, step.scaler)


def _unwritable(rows: Rows, place: int) -> CannotExport:
    column = rows.schema.columns[place]
    if column.sentence_model:
        what = f"the sentence model {column.sentence_model!r} of column {column.name!r}"
        return CannotExport(what, 'Read the column as "text", and search with export="onnx".')
    return CannotExport(
        f"column {column.name!r}, whose text is read as runs of characters",
        'Search again with export="onnx", which reads it as words.',
    )


def _scaled(block: Value, scaler: Scaler) -> Value:
    width, scaling, usual = len(scaler.limits), scaler.scaling, abs(block) <= scaler.limits
    gaps = ~(abs(block) < np.inf) if scaling.keeps_extremes else ~usual
    if scaling.keeps_extremes:
        block = block.where(usual, block.like(scaler.edges).where(block > 0, -scaler.edges))
    block = _ranked(block.mask(gaps, scaler.medians if scaling.imputes else np.nan), scaler)
    if scaler.offset.any() or (scaler.scale != 1).any():
        block = (block - scaler.offset[:width]) / scaler.scale[:width]
    return joined([block, gaps.columns(scaler.flagged).astype(np.float64)]) if len(scaler.flagged) else block


def _ranked(block: Value, scaler: Scaler) -> Value:
    """Interpolate between the knots, as a sum of ramps."""
    if not scaler.knots:
        return block
    ranked, width = list(scaler.knots), len(scaler.limits)
    shape = len(ranked), max(len(values) for values, _ in scaler.knots.values())
    starts, widths, rises = np.zeros(shape), np.ones(shape), np.zeros(shape)
    for i, (values, scores) in enumerate(scaler.knots.values()):
        used = i, slice(len(values) - 1)
        starts[used], widths[used], rises[used] = values[:-1], np.diff(values), np.diff(scores)
    ramps = ((block.columns(np.array(ranked)[:, None]) - starts) / widths).maximum(0).minimum(1)
    ranks = (ramps * rises).sum(2, keepdims=False) + [scores[0] for _, scores in scaler.knots.values()]
    order = np.arange(width)
    order[ranked] = width + np.arange(len(ranked))
    return joined([block, ranks]).columns(order)


def _from_tables(rows: Rows, places: list[int], tables: list[np.ndarray]) -> Value:
    """Return a column for each table, which has an entry for each category and then for unseen and gap."""
    starts = np.cumsum([0, *map(len, tables[:-1])])
    return (rows.codes(places) + (starts + 2)).pick(np.concatenate([np.roll(each, 2) for each in tables]))


def _tabulated(rows: Rows, encoders: list[Any]) -> Value:
    """Ask each encoder itself what it gives for every code."""
    places, tables = [], []
    for encoder in encoders:
        codes = np.arange(len(rows.vocabularies[encoder.place]) + 2)
        block = encoder.transform(SimpleNamespace(codes={encoder.place: codes})).astype(np.float64)
        places += [encoder.place] * block.shape[1]
        tables += list(block.T)
    return _from_tables(rows, places, tables)


def _one_hot(rows: Rows, encoders: list[OneHot]) -> Value:
    slots = _from_tables(rows, [each.place for each in encoders], [each.slots for each in encoders])
    owners = np.repeat(np.arange(len(encoders)), [len(each.shown) for each in encoders])
    return slots.columns(owners).equals(np.concatenate([each.shown for each in encoders])).astype(np.float64)


def _date_parts(rows: Rows, encoder: DateParts) -> Value:
    parts = dates.parts(rows.times(encoder.place))
    return joined([parts[name] for name in rows.schema.columns[encoder.place].parts])


def _date_differences(rows: Rows, encoder: DateDifferences) -> Value:
    return joined([rows.times(b) - rows.times(a) for a, b in combinations(encoder.places, 2)]) / dates.DAY


def _arithmetic(rows: Rows, encoder: Arithmetic) -> Value:
    blocks, order = [], []
    for sign, operator in _OPERATORS.items():
        if chosen := [i for i, term in enumerate(encoder.terms) if term[1] == sign]:
            first, _, second = zip(*(encoder.terms[i] for i in chosen), strict=True)
            blocks.append(rows.numbers.graph.op(operator, *map(rows.measurements, (first, second))))
            order += chosen
    block = joined(blocks).columns(np.argsort(order))
    return block.where(abs(block) < np.inf, np.nan).clip(*encoder.bounds.T)


def _means(wanted: Value, keys: list[np.ndarray], lookups: list[Lookup]) -> Value:
    """Return the means of each of `wanted`, or 0, from the lookups laid end to end."""
    means = np.concatenate([*(each.means for each in lookups), np.zeros_like(lookups[0].means[:1])])
    places = wanted.look_up(np.concatenate(keys), np.arange(len(means) - 1, dtype=np.int64), len(means) - 1)
    return places.pick(means).reshape(0, len(lookups) * means.shape[1])


def _pair_means(rows: Rows, encoder: PairMeans) -> Value:
    (first, _), (second, sizes) = (rows.slots(places) for places in zip(*encoder.lookups, strict=True))
    lookups = list(encoder.lookups.values())
    wanted = (first * sizes + second) * len(lookups) + np.arange(len(lookups))
    return _means(wanted, [each.keys * len(lookups) + i for i, each in enumerate(lookups)], lookups)


def _value_means(rows: Rows, encoder: ValueMeans) -> Value:
    blocks, lowest = [], np.finfo(np.float64).min
    for place, lookup in encoder.lookups.items():
        rows.note(place, lookup.keys[lookup.keys > lowest])
        is_date = rows.schema.columns[place].kind == "date"
        values = (rows.times(place) / dates.DAY).floor() if is_date else rows.measurements([place])
        blocks.append(_means(values.mask(values.isnan(), lowest), [lookup.keys], [lookup]))
    return joined(blocks)


def _neighbour_means(rows: Rows, encoder: NeighbourMeans) -> Value:
    if not encoder.is_exact:
        raise CannotExport("the approximate neighbours of a model from an earlier release", "Fit it again.")
    scaled = _scaled(rows.measurements(encoder.used), encoder.scaler).columns(np.arange(len(encoder.used)))
    k = encoder.n_neighbours
    distances, places = nearest(scaled * encoder.weights, encoder.tree.data, k)
    reach = distances + distances.columns([k - 1]) * 0.1 + 1e-9
    weights = (1 / (reach * reach)).shares()
    means = (weights.reshape(0, k, 1) * places.pick(encoder.values)).sum(keepdims=False)
    return joined([means, (weights * distances).sum()]).astype(np.float32).astype(np.float64)


def _linear_scores(rows: Rows, encoder: LinearScores) -> Value:
    by_numbers, by_flags, *by_ngrams = (each.astype(np.float64) for each in encoder.model.weights)
    parts = []
    if encoder.numbers:
        numbers = _scaled(rows.measurements(encoder.numbers), encoder.scaler)
        bounded = numbers.maximum(-joint.FARTHEST).minimum(joint.FARTHEST)
        parts.append(bounded @ (joint.NUMBER_WEIGHT * by_numbers))
    if encoder.categories:
        slots, sizes = rows.slots(encoder.categories)
        picked = (slots + (np.cumsum(sizes) - sizes)).pick(joint.CATEGORY_WEIGHT * by_flags)
        parts.append(picked.sum(keepdims=False))
    parts += [_text_margins(rows, *each) for each in zip(encoder.ngrams, by_ngrams, strict=True)]
    return sum(parts[1:], parts[0]) + encoder.model.intercept


def _text_scores(rows: Rows, encoder: TextScores) -> Value:
    return _text_margins(rows, encoder.ngrams, encoder.model.weights[0]) + encoder.model.intercept


def _text_margins(rows: Rows, ngrams: TfIdf, weights: np.ndarray) -> Value:
    if not isinstance(ngrams, Words):
        raise _unwritable(rows, ngrams.place)
    return words.margins(rows, ngrams, weights)


_BY_CATEGORY: dict[type, Callable[[Rows, list[Any]], Value]] = {
    NativeCategory: _tabulated,
    Rarity: _tabulated,
    TargetMeans: _tabulated,
    OneHot: _one_hot,
}
_ENCODERS: dict[type, Callable[[Rows, Any], Value]] = {
    Numbers: lambda rows, _: rows.numbers,
    DateParts: _date_parts,
    DateDifferences: _date_differences,
    Arithmetic: _arithmetic,
    Products: _arithmetic,
    PairMeans: _pair_means,
    ValueMeans: _value_means,
    NeighbourMeans: _neighbour_means,
    LinearScores: _linear_scores,
    TextScores: _text_scores,
    WordCount: words.count,
}
