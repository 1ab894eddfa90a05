"""Finds rows that are copies of each other, as oversampling or a repeated join leaves them.

Equal rows also arise by nature, in a table of few and coarse columns. Those are separate observations, and
a model must learn from one about the other. So equal rows count as copies only if chance does not explain
them, the table is not a short list of cases, and their labels agree.
"""

import pickle
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optuna_zoo._types import Table
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.frames import to_pandas
from optuna_zoo.data.table import is_frame, n_rows

_ID_SHARE = 0.95  # A column of whole numbers, text or dates with this share of distinct values names rows.
_OVER_CHANCE = 20  # Columns are correlated, so rows are equal more often than their values suggest.
_AGREEMENT = 0.8  # Of the labels of equal rows, from 0 for chance to 1 for always.
_FEW_TWINS = 5  # Up to this, tying rows costs a model little, so less agreement is enough.
_LEAST_SHARE = 0.03  # Fewer copies than this, among all rows and in each class, hardly move a score.
_LEAST_COPIES = 5  # In a class, where a share of a small one means little.
_MANY_VALUES = 50  # With more, a column of fractions or sentences is no list of levels.
_SENTENCE = 20  # Characters.
_WIDEST_SPARSE = 200  # A wider sparse table is compared by one random sum of its columns.


def find_copies(X: Table, y: np.ndarray | None) -> np.ndarray | None:
    """For each row, the position of the first row that it equals. None if copies are too few to matter."""
    rows = n_rows(X)
    labels = np.zeros(rows, dtype=int) if y is None else _label_codes(y)
    equal, skipped_ids = _equal_rows(X, skip_ids=True)
    found = [_copies_among(equal, X, labels, skipped_ids)]
    if skipped_ids:
        found.append(_copies_among(_equal_rows(X, skip_ids=False)[0], X, labels, set()))
    first = _joined(*found)
    repeats = np.bincount(labels, first != np.arange(rows))
    in_a_class = (
        labels.max() < _MANY_VALUES
        and (repeats >= np.maximum(_LEAST_SHARE * np.bincount(labels), _LEAST_COPIES)).any()
    )
    return first if in_a_class or repeats.sum() >= _LEAST_SHARE * rows else None


def ties(groups: np.ndarray | None, copies: np.ndarray | None) -> np.ndarray | None:
    """Codes for the rows that stay together. Groups that share a copy become one, if enough are left."""
    if groups is None or copies is None:
        return copies if groups is None else groups
    both = _joined(groups, copies)
    return both if np.bincount(both).max() <= len(both) / 5 else groups


def _joined(*groupings: np.ndarray) -> np.ndarray:
    """For each row, the first row that it is tied to through any of the `groupings`."""
    rows = np.arange(len(groupings[0]))
    ends = np.concatenate([_firsts(codes) for codes in groupings])
    links = sparse.coo_matrix((np.ones(len(ends)), (np.tile(rows, len(groupings)), ends)), (len(rows),) * 2)
    return _firsts(connected_components(links, directed=False)[1])


def _firsts(codes: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first[inverse]


def _equal_rows(X: Table, skip_ids: bool) -> tuple[np.ndarray, set[int]]:
    """The first row that equals each row, and the places of the columns that were left out as ids."""
    first = np.arange(n_rows(X))
    rows = first.copy()  # Those that still equal some other row; most tables have none after one column.
    key = np.zeros(len(rows), dtype=int)
    ids = set()
    for place, column in enumerate(_columns(X)):
        if skip_ids and _is_id(column):
            ids.add(place)
            continue
        key = _paired(key, _codes(column.iloc[rows]))
        shared = np.bincount(key)[key] > 1
        rows, key = rows[shared], key[shared]
        if not len(rows):
            break
    first[rows] = rows[_firsts(key)]
    return first, ids


def _copies_among(first: np.ndarray, X: Table, labels: np.ndarray, ids: set[int]) -> np.ndarray:
    """`first`, less the ties between rows that are equal by nature."""
    alone = np.arange(len(first))
    distinct = np.flatnonzero(first == alone)
    if len(distinct) == len(first):
        return alone
    log_chance = np.zeros(len(first))
    has_fine_column = False
    for place, column in enumerate(_columns(X)):
        if place not in ids:
            values = column.iloc[distinct]
            codes = _codes(values)
            fine = codes.max() >= _MANY_VALUES and _is_measured(values)
            has_fine_column |= fine
            # A measurement could have taken many more values than those seen.
            log_chance[distinct] += np.log(np.bincount(codes)[codes] / len(codes)) * (2 if fine else 1)
    repeats = len(first) / len(distinct)
    if len(distinct) <= max(3 * repeats, 0 if has_fine_column else repeats**2):
        return alone
    twins = np.bincount(first)[first] - 1
    unlikely = twins > _OVER_CHANCE * len(first) * np.exp(log_chance[first])
    in_class = np.bincount(labels)[labels]
    usual_size = in_class / np.bincount(labels[distinct], minlength=labels.max() + 1)[labels].clip(1)
    unlikely &= (
        twins < _OVER_CHANCE * usual_size
    )  # One row that towers over the rest is a blank or a default.
    with_label = _firsts(_paired(first, labels))
    agreeing = np.bincount(with_label)[with_label] - 1
    copies = alone
    if unlikely.any():
        chance = in_class[unlikely].mean() / len(labels)
        needed = _AGREEMENT if np.median(twins[unlikely]) > _FEW_TWINS else _AGREEMENT / 2
        if np.mean(agreeing[unlikely] / twins[unlikely]) >= min(chance + needed * (1 - chance), 1):
            copies = np.where(unlikely, first, alone)
    # Rows that repeat by nature may have been copied as well. Amounts that vary among them give that away.
    if labels.max() >= _MANY_VALUES and _ID_SHARE * (with_label == alone).sum() > len(distinct):
        copied = agreeing > _OVER_CHANCE * twins * in_class / len(labels)
        copies = _joined(copies, np.where(copied, with_label, alone))
    return copies


def _columns(X: Table) -> Iterator[pd.Series]:
    if sparse.issparse(X) and X.shape[1] <= _WIDEST_SPARSE:
        matrix = sparse.csc_matrix(X)
        return (pd.Series(matrix[:, [place]].toarray().ravel()) for place in range(X.shape[1]))
    if sparse.issparse(X) or isinstance(X := lazily(X), Rows):
        factors = np.random.default_rng(0).random(X.shape[1])
        if isinstance(X, Rows):
            sums = np.concatenate([np.nansum(chunk * factors, axis=1) for chunk in X.chunks()])
        else:
            sums = sparse.csr_matrix(X).sorted_indices() @ factors
        return iter([pd.Series(sums)])
    if is_frame(X):
        frame = to_pandas(X)
    elif isinstance(X, list):
        frame = pd.DataFrame(X) if isinstance(X[0], dict | list | tuple) else pd.Series(X).to_frame()
    else:
        array = np.asarray(X)
        frame = pd.DataFrame(array if array.dtype.names else array.reshape(len(array), -1), copy=False)
    return (column.infer_objects() for _, column in frame.items())


def _codes(column: pd.Series) -> np.ndarray:
    try:
        return pd.factorize(column, use_na_sentinel=False)[0]
    except (TypeError, NotImplementedError):  # Cells that hold lists or arrays.
        return pd.factorize(column.map(pickle.dumps))[0]


def _label_codes(y: np.ndarray) -> np.ndarray:
    codes = np.zeros(len(y), dtype=int)
    for column in y.reshape(len(y), -1).T:
        codes = _paired(codes, _codes(pd.Series(column)))
    return codes


def _paired(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """One code for each pair of codes."""
    return pd.factorize(left * (right.max() + 1) + right)[0]


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column != column.round()).where(column.notna(), False).any())


def _is_id(column: pd.Series) -> bool:
    def nearly_distinct(values: pd.Series) -> bool:
        return _codes(values).max() + 1 >= _ID_SHARE * len(values)

    head = column.iloc[:1000]  # Which settles it for most columns.
    return not _has_fractions(head) and nearly_distinct(head) and nearly_distinct(column)


def _is_measured(column: pd.Series) -> bool:
    """Whether the values are fractions, sentences or sequences, which are seldom equal by chance."""
    head = column.iloc[:1000]
    if head.dtype.kind == "O":
        return bool(np.mean([len(str(value)) for value in head]) > _SENTENCE)
    return _has_fractions(head)
