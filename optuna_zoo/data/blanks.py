"""Notices a column that arrives at prediction with nothing that the model can use."""

import warnings

import numpy as np

from optuna_zoo._text import count, some
from optuna_zoo.data.reading import Cells

_FEWEST_ROWS = 3  # A record or two may lack anything.
_BY_CHANCE = 1e-4


def blank_rates(cells: Cells) -> dict[int, float]:
    """For each column's place, the share of new rows that should be missing or unseen."""
    blanks = _blanks(cells)
    for place, known in cells.vocabularies.items():
        if cells.schema.columns[place].kind == "category" and not cells.schema.columns[place].both:
            blanks[place] += int(np.sum(known.counts == 1))  # Good and Turing's estimate of the unseen.
    return {place: (n_rows + 1) / (len(cells) + 1) for place, n_rows in blanks.items()}


def warn_of_blanks(cells: Cells, rates: dict[int, float]) -> None:
    n_rows = len(cells)
    if n_rows < _FEWEST_ROWS:
        return
    blank = [place for place, n in _blanks(cells).items() if n == n_rows]
    if lost := [place for place in sorted(blank) if min(rates.get(place, 0), 1) ** n_rows < _BY_CHANCE]:
        names = some(cells.schema.columns[place].name for place in lost)
        warnings.warn(
            f"In all {count(n_rows, 'row')}, the values of {names} are missing or unlike any at fit. "
            "Check how X was read.",
            UserWarning,
            stacklevel=2,
        )


def _blanks(cells: Cells) -> dict[int, int]:
    """How many rows of each column are missing or unseen."""
    numeric = cells.schema.of_kind("number")
    usable = np.abs(cells.numbers) < [column.limit for column in numeric]
    gaps = [0] * len(numeric) if usable.all() else (len(cells) - usable.sum(axis=0)).tolist()
    blanks = {column.place: n_rows for column, n_rows in zip(numeric, gaps, strict=True)}
    blanks |= {place: int(np.isnat(times).sum()) for place, times in cells.times.items()}
    blanks |= {c.place: int(np.sum(cells.codes[c.place] < 0)) for c in cells.schema.categories}
    return blanks | {c.place: int(cells.strings[c.place].gaps.sum()) for c in cells.schema.texts}
