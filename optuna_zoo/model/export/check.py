"""Runs a file against its model. A model keeps no training rows, so rows are made from what it learned."""

import math
from collections.abc import Hashable

import numpy as np
import onnxruntime
import pandas as pd

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Estimator, Table
from optuna_zoo.data.column import Column
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.model.export.chain import chains, labels
from optuna_zoo.model.export.inputs import Inputs

ROWS = 500
_MOST_WRONG = 1  # A generated column may fall on the other side of a threshold by its last bit.
_TOLERANCE = 1e-3  # Of the answers' spread.
_ROUNDING = 1e-5  # Of an answer, for the far-out ones that fill values give.
_TIE = 1e-7
_ODD_ROWS = 0.3  # The share of the rows that have gaps, unseen categories or fill values.
_LIMIT_OVER_LARGEST = 1e6  # A column's limit is about this many times its largest value.
_FAR_DAY = 2_900_000  # A placeholder, in the year 9909.
_YEARS = (10_957, 21_915)  # From 2000 to 2030, in days.


class Probes:
    """Rows of every kind that the model tells apart.

    Attributes:
        feed: As the file takes them.
        expected: What the model gives for them, by the name of the file's output.
    """

    def __init__(self, inputs: Inputs, model: Estimator) -> None:
        takes_gaps = all(isinstance(each.features_, TablePreparer) for each in chains(model))
        rng = np.random.default_rng(0)
        # Some of the odd rows have one odd cell, and some have little else.
        odds = np.where(rng.random(ROWS) < _ODD_ROWS, rng.random(ROWS) ** 2, 0) * takes_gaps
        self.feed, cells = {}, {}
        for name, column in inputs.columns.items():
            make = {"number": _numbers, "date": _seconds}.get(column.kind, _strings)
            usual, odd = make(column, inputs.examples[name], rng)
            values = self.feed[str(name)] = np.where(rng.random(ROWS) < odds, rng.choice(odd, ROWS), usual)
            cells[column.place] = _as_dates(values, column) if column.kind == "date" else values
        table = _as_at_fit(pd.DataFrame(cells), list(inputs.columns), model)
        with no_warnings():
            self.expected = {"prediction": model.predict(table)}
            if model.target.has_classes:
                places = pd.Index(model.classes_).get_indexer(self.expected["prediction"])
                self.expected["prediction"] = labels(model.classes_)[places]
                if hasattr(model, "predict_proba"):
                    self.expected["probabilities"] = model.predict_proba(table)
        self._has_classes = model.target.has_classes

    def disagreement(self, file: bytes) -> str | None:
        """Return how the file's answers differ from the model's, or None if they agree."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        try:
            session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
            found = session.run(list(self.expected), self.feed)
        except Exception as error:  # Its errors have no other class in common.
            return f"ONNX Runtime cannot run it ({error})"
        for (name, expected), answers in zip(self.expected.items(), found, strict=True):
            if answers.shape != expected.shape:
                return f"the output {name!r} has the shape {answers.shape}, not {expected.shape}"
            if self._has_classes and name == "prediction":
                agree = (answers == expected) | self._are_ties()
            else:
                spread = np.ptp(np.nanquantile(expected[np.isfinite(expected)], [0.16, 0.84])) / 2
                agree = np.isclose(answers, expected, _ROUNDING, _TOLERANCE * spread + 1e-12, equal_nan=True)
            if len(wrong := np.flatnonzero(~agree.reshape(ROWS, -1).all(axis=1))) > _MOST_WRONG:
                example = f"{answers[wrong[0]]} for {expected[wrong[0]]}"
                return f"the output {name!r} differs on {len(wrong)} of {ROWS} made-up rows, as in {example}"
        return None

    def _are_ties(self) -> np.ndarray | bool:
        """Whether the two likeliest classes differ only by rounding, as in a small forest."""
        shares = self.expected.get("probabilities")
        return shares is not None and np.ptp(np.sort(shares)[:, -2:], axis=1) < _TIE


def _as_at_fit(used: pd.DataFrame, names: list[Hashable], model: Estimator) -> Table:
    """Return the used columns, which are labelled by their places, in the form that the model takes."""
    features = next(chains(model)).features_
    if not isinstance(features, TablePreparer):
        return used.to_numpy() if features.names_ is None else used.set_axis(names, axis=1)
    if features.schema_.names is None:
        return used.reindex(columns=range(features.schema_.width))
    return used.set_axis(pd.Index(names, tupleize_cols=False), axis=1)


def _numbers(column: Column, examples: list, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    largest = column.edge or column.limit / _LIMIT_OVER_LARGEST
    largest = largest if math.isfinite(largest) else 10.0
    known = np.array(examples or [0.0], np.float64)
    is_usual = np.abs(known) < min(column.limit, 1e30)
    picked = rng.choice(np.append(known[is_usual], 0.0), ROWS)
    spread = largest * rng.random(ROWS) ** 3
    usual = np.choose(rng.integers(5, size=ROWS), [picked, picked, picked.round(), spread, spread.round()])
    fills = [column.limit * 1.5, -column.limit * 1.5, np.inf, *known[~is_usual][:5]]
    return usual, np.array([np.nan] * 2 * len(fills) + fills)


def _seconds(column: Column, examples: list, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    low, high = column.span or (-math.inf, math.inf)
    known = np.array(examples or [np.mean(_YEARS)], np.float64)
    middle = (low + high) / 2 if math.isfinite(low + high) else np.mean(_YEARS)
    days = [rng.choice(known, ROWS), rng.uniform(*_YEARS, ROWS), rng.normal(middle, 300, ROWS)]
    usual = (np.choose(rng.integers(3, size=ROWS), days) * 86_400).round()
    # A column with offsets reads its cells as text, in which pandas 2 knows no such year.
    return usual, np.array([np.nan, np.nan if column.date_format.offsets else _FAR_DAY * 86_400.0])


def _strings(column: Column, examples: list, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    usual = rng.permutation(np.resize(rng.permutation(np.array(examples or [""], object)), ROWS))
    return usual, np.array(["", "", "not seen at fit", f" {usual[0]} "], object)


def _as_dates(seconds: np.ndarray, column: Column) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    zone = column.date_format.zone
    return times if zone is None else times.tz_localize("UTC").tz_convert(zone)
