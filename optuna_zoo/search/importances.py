"""Permutation importance: the score that is lost on unseen rows when one column is shuffled."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Estimator, Params, Table, Target
from optuna_zoo.data.dataset import Dataset, cut_params
from optuna_zoo.data.mixing import Layout
from optuna_zoo.data.table import as_table, is_frame, locate_columns, n_rows, random_rows, take
from optuna_zoo.model.explaining.members import is_blend, used_places
from optuna_zoo.model.fold_average import FoldAverage
from optuna_zoo.model.replay import Replay
from optuna_zoo.model.scores import scored_rows

if TYPE_CHECKING:
    from optuna_zoo.search.estimator import ZooSearchCV

_SCORED_ROWS = 5000
_SHUFFLED_ROWS = 3000  # With far fewer unseen rows, a column is shuffled several times.
_MOST_SHUFFLES = 3
_BLOCKS = 8  # The error comes from leaving out each of these parts of the rows in turn.
_FEWEST_ROWS = 10  # A smaller fold takes its shuffled values from the other folds too.


@dataclass(frozen=True)
class _Unseen:
    """A fitted model, and the positions of rows that it has not seen."""

    model: Estimator
    rows: np.ndarray


def column_importances(search: "ZooSearchCV", X: Table, y: Target, params: Params) -> pd.DataFrame:
    model, data = search._fitted(), _rows_of(search, X, y, params)
    parts = list(_unseen_parts(search, data))
    rows = np.concatenate([part.rows for part in parts])
    folds = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
    kept = np.sort(random_rows(rows, _SCORED_ROWS))
    rows, folds = rows[kept], folds[kept]
    layout = Layout.of(data.X)
    table = layout.table(take(data.X, rows))
    scores = _Scores(search, data, [part.model for part in parts], rows, folds)

    def score(table: Table) -> np.ndarray:
        return scores(layout.restored(table))

    rng = np.random.default_rng(0)
    n_shuffles = np.clip(_SHUFFLED_ROWS // len(rows), 1, _MOST_SHUFFLES)
    shuffles = [_shuffle(folds, scores.weights, rng) for _ in range(n_shuffles)]
    losses = np.zeros((table.shape[1], len(scores.subsets)))
    with no_warnings():
        unshuffled = score(table)
        if np.isnan(unshuffled[0]):
            raise ValueError(f"{search._findings.scoring.name} is undefined on the unseen rows.")
        filled = np.flatnonzero(table.getnnz(axis=0)).tolist() if sparse.issparse(table) else None
        for place in used_places(model, table.shape[1]) if filled is None else filled:
            losses[place] = np.mean(
                [unshuffled - score(_shuffled(table, place, s)) for s in shuffles], axis=0
            )
    without_a_block = pd.DataFrame(losses[:, 1:])
    errors = without_a_block.std(axis=1, ddof=0) * np.sqrt(max(losses.shape[1] - 2, 0))  # The jackknife.
    frame = pd.DataFrame(
        {"importance": losses[:, 0], "error": errors.to_numpy()},
        index=pd.Index(layout.names or range(table.shape[1]), tupleize_cols=False),
    ).sort_values("importance", ascending=False, kind="stable")
    is_test = search.test_rows_ is not None and bool(np.isin(rows, search.test_rows_).all())
    frame.attrs.update(score=search._findings.scoring.name, rows=len(rows), on="test" if is_test else "folds")
    return frame


def _rows_of(search: "ZooSearchCV", X: Table, y: Target, params: Params) -> Dataset:
    """The search's rows, with the weights, groups, copies and times that it had."""
    findings = search._findings
    if findings.is_proxy or findings.task == "reduction" or y is None:
        raise ValueError("column_importances needs labels: pass y, for a search that had them.")
    if findings.inner is None:
        raise ValueError("An earlier version ran this search, and kept too little of its rows. Fit it again.")
    if "**fit_params" in findings.fit_arguments and not params:
        raise ValueError("The search passed further arguments to the model's fit. Pass them here too.")
    data = Dataset.read(X, y)
    if n_rows(data.X) != findings.n_rows:
        raise ValueError(
            f"The search had {findings.n_rows:,} rows, and X has {n_rows(data.X):,}. "
            "Pass the same X and y as to tune."
        )
    if (names := getattr(search, "feature_names_in_", None)) is not None and is_frame(data.X):
        table = as_table(data.X)  # It may have its columns in another order, or still hold the target.
        if list(table.columns) != list(names):
            places = locate_columns(table, list(names), len(names), range(len(names)), table.shape[1])
            data = replace(data, X=table.iloc[:, places])
    requested = findings.scoring.requests.values()
    if findings.task == "ranking" and "groups" in requested:
        params = params | {"groups": findings.inner.queries}
    return replace(
        data,
        weights=findings.weights,
        weight_unit=findings.single.weight_unit,
        inner=findings.inner,
        fit_params={name: value for name, value in params.items() if name not in requested},
        score_params={name: value for name, value in params.items() if name in requested},
    )


def _unseen_parts(search: "ZooSearchCV", data: Dataset) -> Iterator[_Unseen]:
    model, test = search.best_estimator_, search.test_rows_
    if test is not None and not np.isin(test, search.final_rows_).any():
        yield _Unseen(model, test)
        return
    members = model.estimators_ if is_blend(model) else []
    n_folds = min([len(search.splits_), *(len(m.estimators_) for m in members if isinstance(m, FoldAverage))])
    validated = np.zeros(n_rows(data.X), dtype=bool)
    for fold, (train, valid) in enumerate(search.splits_[:n_folds]):
        if not validated[valid].all():  # A repeated cross-validation ends after its first round.
            validated[valid] = True
            with no_warnings():
                fitted = _fold_model(model, fold, data, train)
            yield _Unseen(fitted, valid)


def _fold_model(model: Estimator, fold: int, data: Dataset, train: np.ndarray) -> Estimator:
    """`model` as it is when fitted on one fold's training rows. A blend holds most of these already."""
    if isinstance(model, FoldAverage):
        return model.estimators_[fold]
    if is_blend(model):
        twin = copy.copy(model)
        twin.estimators_ = [_fold_model(each, fold, data, train) for each in model.estimators_]
        return twin
    fitted = clone(model).fit_rows(data.part(train))
    if model.target.has_classes:
        fitted.classes_ = model.classes_  # A fold's training rows may lack a class.
    return fitted


class _Scores:
    """Scores a table of the unseen `rows`: first all of them, then all but each block."""

    def __init__(
        self,
        search: "ZooSearchCV",
        data: Dataset,
        models: list[Estimator],
        rows: np.ndarray,
        folds: np.ndarray,
    ) -> None:
        self.scoring, self.models, self.folds = search._findings.scoring, models, folds
        self.y, self.weights, self.params = data.y[rows], take(data.weights, rows), data.score_params_of(rows)
        blocks = data.inner.part(rows).partition(len(rows), _BLOCKS)
        self.subsets = [np.arange(len(rows)), *(others for others, _ in blocks)]
        self.target, metric = models[0].target, self.scoring.metric
        self.method = None
        if metric is not None and (self.target.has_classes or self.target.task == "regression"):
            self.method = next(method for method in metric.methods if hasattr(models[0], method))

    def __call__(self, X: Table) -> np.ndarray:
        by_fold = [(self.models[fold], np.flatnonzero(self.folds == fold)) for fold in np.unique(self.folds)]
        if self.method is None:  # The scorer may need the model itself, so each fold is scored alone.
            return np.array([self._mean_of_folds(by_fold, X, subset) for subset in self.subsets])
        answers = np.concatenate([getattr(model, self.method)(take(X, rows)) for model, rows in by_fold])
        classes, scores = getattr(self.models[0], "classes_", None), []
        for subset in self.subsets:  # A metric reads only the answers, so the rows' positions stand for X.
            y, weights = self.y[subset], take(self.weights, subset)
            known, y, weights = scored_rows(self.target, subset, y, weights)
            scores.append(
                self._score(Replay({self.method: answers[known]}, classes), known, y, weights, known)
            )
        return np.array(scores)

    def _mean_of_folds(
        self, by_fold: list[tuple[Estimator, np.ndarray]], X: Table, subset: np.ndarray
    ) -> float:
        scores = []
        for model, own in by_fold:
            if len(rows := np.intersect1d(own, subset)):
                asked = scored_rows(self.target, take(X, rows), self.y[rows], take(self.weights, rows))
                scores.append(self._score(model, *asked, rows))
        return float(np.nanmean(scores))

    def _score(
        self, model: Estimator, X: Table, y: np.ndarray, weights: np.ndarray | None, rows: np.ndarray
    ) -> float:
        try:
            return self.scoring.score_new_rows(
                model, X, y, weights, cut_params(self.params, rows, len(self.y))
            )
        except ValueError:
            if len(rows) == len(self.y):
                raise
            return np.nan  # A part of the rows may lack a class.


def _shuffle(folds: np.ndarray, weights: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """For each row, return one of its fold to take a value from. Each gives as often as its weight says."""
    if len(folds) < _FEWEST_ROWS * len(np.unique(folds)):
        folds = np.zeros_like(folds)
    donors = np.empty(len(folds), dtype=np.intp)
    for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
        ends = np.cumsum(np.ones(len(rows)) if weights is None else weights[rows])
        points = (rng.permutation(len(rows)) + rng.random()) / len(rows) * ends[-1]
        donors[rows] = rows[np.searchsorted(ends, points)]
    return donors


def _shuffled(table: Any, place: int, order: np.ndarray) -> Table:
    if sparse.issparse(table):
        return sparse.hstack(
            [table[:, :place], table[:, [place]][order], table[:, place + 1 :]], format="csr"
        )
    changed = table.reset_index(drop=True)
    changed.isetitem(place, table.iloc[order, place].reset_index(drop=True))
    return changed
