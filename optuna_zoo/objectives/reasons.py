"""An exception as text that is safe to store: libraries quote the user's cells and rows in their messages."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from optuna_zoo._types import Table, Vector
from optuna_zoo.data.frames import to_pandas
from optuna_zoo.data.table import is_frame

_NUMBER = r"(?:[-+]?\d[\d.]*(?:e[-+]?\d+)?|nan|\.\.\.)"
_ARRAY = re.compile(rf"\[[\[\s]*{_NUMBER}(?:[\s,\[\]]+{_NUMBER}){{2,}}[\s\]]*\]?")
_QUOTED = re.compile(r"""(?<!\w)(['"])((?:(?!\1).)+)\1""")


def reason_for(error: BaseException, X: Table, y: np.ndarray) -> str:
    text = _ARRAY.sub("[…]", f"{type(error).__name__}: {error}".strip()[:2000])
    if quoted := [match[2] for match in _QUOTED.finditer(text)]:
        cells = {cell for column in [*_text_columns(X), np.ravel(y)] for cell in _among(column, quoted)}
        text = _QUOTED.sub(lambda match: "'…'" if match[2] in cells else match[0], text)
    return text[:500]


def _text_columns(X: Table) -> list[Hashable]:
    if is_frame(X):
        frame = to_pandas(X)
        return [column for _, column in frame.select_dtypes(exclude=["number", "bool"]).items()]
    if isinstance(X, list | pd.Series) or (isinstance(X, np.ndarray) and X.dtype.kind in "OU"):
        return [np.array(X, dtype=object).ravel()]
    return []


def _among(column: Vector, texts: list[str]) -> set[str]:
    column = pd.Series(column).astype(str)
    return set(column[column.isin(texts)])
