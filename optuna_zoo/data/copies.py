"""Finds rows that are copies of each other, as oversampling or a repeated join leaves them.

Equal rows also arise by nature, in a table of few and coarse columns. Those are separate observations, and
a model must learn from one about the other. So equal rows count as copies only if chance does not explain
them, the table is not a short list of cases, and their labels agree. Each class is judged on its own, since
oversampling copies only one.
"""

import pickle
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optuna_zoo._types import Table
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.frames import to_pandas
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.table import as_table, is_frame, locate_columns, n_rows

Columns = Callable[[], Iterator[pd.Series]]

_ID_SHARE = 0.95  # A column of whole numbers, text or dates with this share of distinct values names rows.
_OVER_CHANCE = 20  # Columns are correlated, so rows are equal more often than their values suggest.
_AGREEMENT = 0.8  # Of the labels of equal rows, from 0 for chance to 1 for always.
_NEARLY_ALWAYS = 0.98
_LEAST_EXCESS = 0.25  # Equal rows for each row of a class, beyond chance, that show it to be oversampled.
_UNEVEN = 1.5  # Rows that repeat by nature have favourites, so a row's twins far outnumber the mean repeats.
_FEWEST_MULTIPLES = 20  # So many counts have no common divisor by chance.
_FEW_TWINS = 5  # Up to this, tying rows costs a model little, so less agreement is enough.
_LEAST_SHARE = 0.03  # Fewer copies than this, among all rows and in each class, hardly move a score.
_LEAST_COPIES = 5  # In a class, where a share of a small one means little.
_MANY_VALUES = 50  # With more, a column of fractions or sentences is no list of levels.
_SENTENCE = 20  # Characters.
_WIDEST_SPARSE = 200  # A wider sparse table is compared by one random sum of its columns.


def find_copies(X: Table, y: np.ndarray | None, schema: Schema | None = None) -> np.ndarray | None:
    """For each row, the position of the first row that it equals. None if copies are too few to matter.

    With a `schema`, rows are compared as the model reads them.
    """
    rows = n_rows(X)
    columns = (
        partial(_raw_columns, X)
        if schema is None or schema.sparse or sparse.issparse(X)
        else partial(_read_columns, X, schema)
    )
    labels = np.zeros(rows, dtype=int) if y is None else _label_codes(y)
    equal, skipped_ids = _equal_rows(columns, rows, skip_ids=True)
    found = [_copies_among(equal, columns, labels, skipped_ids)]
    if skipped_ids:
        found.append(_copies_among(_equal_rows(columns, rows, skip_ids=False)[0], columns, labels, set()))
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


def _equal_rows(columns: Columns, size: int, skip_ids: bool) -> tuple[np.ndarray, set[int]]:
    """The first row that equals each row, and the places of the columns that were left out as ids."""
    first = np.arange(size)
    rows = first.copy()  # Those that still equal some other row; most tables have none after one column.
    key = np.zeros(len(rows), dtype=int)
    ids = set()
    for place, column in enumerate(columns()):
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


def _copies_among(first: np.ndarray, columns: Columns, labels: np.ndarray, ids: set[int]) -> np.ndarray:
    """`first`, less the ties between rows that are equal by nature."""
    alone = np.arange(len(first))
    distinct = np.flatnonzero(first == alone)
    if len(distinct) == len(first):
        return alone
    sizes = np.bincount(first)[first]
    (among_distinct, among_all), has_fine_column = _chances(columns, ids, distinct, sizes[distinct])
    repeats = len(first) / len(distinct)
    if len(distinct) <= max(3 * repeats, 0 if has_fine_column else repeats**2):
        return alone
    place = np.searchsorted(distinct, first)
    with_label = _firsts(_paired(first, labels))
    twins, agreeing = sizes - 1, np.bincount(with_label)[with_label] - 1
    in_class = np.bincount(labels)[labels]
    share = in_class / len(labels)
    usual_size = in_class / np.bincount(labels[with_label == alone])[labels]
    unlikely = twins > _OVER_CHANCE * len(first) * among_distinct[place]
    unlikely &= (
        twins < _OVER_CHANCE * usual_size
    )  # One row that towers over the rest is a blank or a default.
    expected = len(first) * among_all[place]
    has_classes = labels.max() < _MANY_VALUES

    def agree(rows: np.ndarray) -> bool:
        return bool(rows.any()) and np.mean(agreeing[rows] / twins[rows]) >= _needed_agreement(
            twins[rows], share[rows].mean()
        )

    copies = np.where(unlikely & agree(unlikely), first, alone)
    for label in range(labels.max() + 1 if has_classes else 0):
        own = labels == label
        is_oversampled = _is_oversampled(twins[own], agreeing[own], expected[own], own.mean())
        copied = own if is_oversampled else own & unlikely & agree(own & unlikely)
        copies = _joined(copies, np.where(copied, with_label, alone)) if copied.any() else copies
    # Rows that repeat by nature may have been copied as well. Amounts that vary among them give that away.
    if not has_classes and _ID_SHARE * (with_label == alone).sum() > len(distinct):
        copies = _joined(copies, np.where(agreeing > _OVER_CHANCE * twins * share, with_label, alone))
    return copies


def _chances(columns: Columns, ids: set[int], rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, bool]:
    """The chance of each of the distinct `rows` if the columns were independent, and whether any is fine.

    It is given by the values' shares among the distinct rows, and by their shares among all rows.
    """
    logs = np.zeros((2, len(rows)))
    has_fine_column = False
    for place, column in enumerate(columns()):
        if place not in ids:
            values = column.iloc[rows]
            codes = _codes(values)
            fine = codes.max() >= _MANY_VALUES and _is_measured(values)
            has_fine_column |= fine
            shares = np.bincount(codes) / len(codes), np.bincount(codes, sizes) / sizes.sum()
            # A measurement could have taken many more values than those seen.
            logs += np.log(shares)[:, codes] * (2 if fine else 1)
    return np.exp(logs), has_fine_column


def _is_oversampled(twins: np.ndarray, agreeing: np.ndarray, expected: np.ndarray, share: float) -> bool:
    """Whether the rows of one class repeat evenly, and more often than chance has them repeat.

    Each array has a value for each row of the class: the rows that equal it, those of them that are of its
    class, and the number that chance gives. `share` is that of the class among all rows.
    """
    n_distinct = np.sum(1 / (agreeing + 1))
    if n_distinct >= _FEWEST_MULTIPLES and np.gcd.reduce(agreeing + 1) > 1:
        return True
    excess = twins.mean() - expected.mean()
    if excess < max(expected.mean(), _LEAST_EXCESS) or n_distinct < _LEAST_COPIES:
        return False
    is_even = agreeing.mean() < _UNEVEN * len(twins) / n_distinct
    agreement = (agreeing.mean() - share * expected.mean()) / excess
    return bool(is_even and agreement >= min(share + _AGREEMENT * (1 - share), _NEARLY_ALWAYS))


def _needed_agreement(twins: np.ndarray, by_chance: float) -> float:
    needed = _AGREEMENT if np.median(twins) > _FEW_TWINS else _AGREEMENT / 2
    return min(by_chance + needed * (1 - by_chance), 1)


def _read_columns(X: Table, schema: Schema) -> Iterator[pd.Series]:
    """The columns that the model gets, as it reads them."""
    table, used = as_table(X), schema.of_kind("number", "date", "category", "text")
    places = locate_columns(X, schema.names, schema.width, [c.place for c in used], table.shape[1])
    for column, place in zip(used, places, strict=True):
        values = table.iloc[:, place]
        if column.kind in ("number", "date"):
            read, levels = column.read(values, partial(schema.parse_once, keep=True))
            yield pd.Series(read, copy=False)
        else:
            levels = column.strings(values)
        if levels is not None:
            merged, names = pd.factorize(np.array(levels.names, dtype=object))
            yield pd.Series(pd.Categorical.from_codes(merged[levels.codes], names, validate=False))


def _raw_columns(X: Table) -> Iterator[pd.Series]:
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
        filled = values.dropna()
        return len(filled) > len(values) / 2 and _codes(filled).max() + 1 >= _ID_SHARE * len(filled)

    head = column.iloc[:1000]  # Which settles it for most columns.
    return not _has_fractions(head) and nearly_distinct(head) and nearly_distinct(column)


def _is_measured(column: pd.Series) -> bool:
    """Whether the values are fractions, sentences or sequences, which are seldom equal by chance."""
    head = column.iloc[:1000]
    if head.dtype.kind == "O":
        return bool(np.mean([len(str(value)) for value in head]) > _SENTENCE)
    return _has_fractions(head)
