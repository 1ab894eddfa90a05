"""What the learners share: their inputs, the mean of their members, and the guard against new kinds."""

from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from optuna_zoo._types import Table, Vector
from optuna_zoo.data.dataset import as_vector
from optuna_zoo.data.gaps import ANOMALY, UNKNOWN, AnomalyCoder, anomalies_first
from optuna_zoo.estimators.common.parameters import number, one_of, parameters
from optuna_zoo.estimators.common.weights import checked_weights
from optuna_zoo.estimators.detectors.base import Detector, sample_rows, total_variance
from optuna_zoo.estimators.detectors.consensus import Consensus
from optuna_zoo.estimators.detectors.neighbours import index_of, neighbours
from optuna_zoo.estimators.detectors.sketch import sketch
from optuna_zoo.estimators.detectors.standout import standout_cut
from optuna_zoo.estimators.learners.members import Member

_NEIGHBOUR_ROWS = 3000  # Of each side.
_NORMAL_NEIGHBOURS, _ANOMALY_NEIGHBOURS = 5, 2
_LEAST_DISTANCE = 0.01  # Keeps the ratio of distances finite between copies.
_LEAST_DEVIATION = 0.5  # A rare category's column is not blown up to the size of a number's.
_COLUMNS_A_SCORE = 16  # In wider rows the detectors' scores are scaled up, or the columns would drown them.
_TRUSTED_LABELS = 5  # With this many known anomalies, the detectors count as much as one member.
_GUARD_SHARE = 0.002  # Of the training rows, those that the guard lifts where none stands apart.
# The guard begins to lift rows at this quantile of the detectors' scores; later if all rows have a label.
_GUARD_START, _LABELLED_GUARD_START = 0.02, 0.005
_LEAST_GUARD_WIDTH = 0.1  # In standard scores.
_CHUNK_ROWS = 5000
_OFFSET_ROWS = 2000  # Scoring a row costs about as much as learning from it.


class _Evidence(NamedTuple):
    """What the members of a learner are told about some rows.

    Attributes:
        columns: The rows, with long tails drawn in.
        detectors: A column of standard scores for each detector, higher for more normal rows.
        nearness: The log ratio of the distances to normal rows and to known anomalies.
    """

    columns: np.ndarray
    detectors: np.ndarray
    nearness: np.ndarray

    @property
    def consensus(self) -> np.ndarray:
        return self.detectors[:, :-1].mean(axis=1)


@parameters
class Learner(Detector):
    """Averages the standard scores of its members, of `nearness` to known anomalies, and of `Consensus`.

    Members know only the kinds of anomaly that have a label. So a guard lifts any row that stands out for
    `Consensus` to the level of the known anomalies. With no known anomaly, it is `Consensus` alone.
    """

    stacked: bool = one_of(True, False)
    unknown_weight: float = number(0.5, "(0, 1]")
    contamination: float = number(0.1, "(0, 0.5]")

    @abstractmethod
    def _members(self, rng: np.random.RandomState) -> list[tuple[Member, float]]:
        """Unfitted members, with their weights beside that of `nearness`, which is 1."""

    def fit(self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None) -> Self:
        """`y` holds 1 for a known anomaly, 0 for a row known to be normal, and NaN where it is unknown."""
        self.fit_scores_only(X, y, sample_weight)
        X, rng = self._checked(X)
        self.offset_ = self._offset(sample_rows(X, _OFFSET_ROWS, rng), rng)
        return self

    def fit_scores_only(
        self, X: Table, y: "Vector | None" = None, sample_weight: "Vector | None" = None
    ) -> Self:
        X, rng = self._checked(X)
        labels = np.full(X.shape[0], None) if y is None else as_vector(y, "y", X, allow_gaps=True)
        codes = AnomalyCoder().fit_transform(labels)
        weights = checked_weights(sample_weight, len(codes))
        rows = anomalies_first(rng.permutation(np.flatnonzero(weights)), codes, self.max_samples)
        X, codes, weights = X[rows], codes[rows], weights[rows]
        anomalous = codes == ANOMALY
        if (~anomalous).sum() < 2:
            raise ValueError(
                "y marks nearly every row as an anomaly, so there is no normal row to learn from."
            )
        self._fit(self._fit_centre(X[~anomalous]), rng)
        self.members_: list[Member] = []
        if anomalous.any():
            weights = weights / weights[anomalous].mean() * np.where(codes == UNKNOWN, self.unknown_weight, 1)
            self._fit_members(self._dense(X) - self.centre_, codes, weights, rng)
        self.offset_ = -np.inf
        return self

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        # Comparing very wide rows would take most of the time, so distances are between their sketches.
        self.consensus_ = Consensus(random_state=rng).fit_scores_only(sketch(X))
        self.unit_ = (total_variance(X) / X.shape[1]) ** 0.5
        self.deviations_ = np.maximum(np.arcsinh(X / self.unit_).std(axis=0), _LEAST_DEVIATION)
        self.normal_index_ = self._index(X, rng)

    def _fit_members(
        self, X: np.ndarray, codes: np.ndarray, weights: np.ndarray, rng: np.random.RandomState
    ) -> None:
        anomalous = codes == ANOMALY
        self.anomaly_index_ = self._index(X[anomalous], rng)
        chunks = [self._evidence(X[part]) for part in gen_batches(len(X), _CHUNK_ROWS)]
        evidence = _Evidence(*map(np.concatenate, zip(*chunks, strict=True)))
        self.detector_scale_ = _mean_and_deviation(evidence.detectors)
        members, own_shares = zip(*self._members(rng), strict=True)
        inputs = self._inputs(evidence)
        self.members_ = [member.fit(inputs, anomalous, weights) for member in members]
        shares = np.array([*own_shares, 1.0, _TRUSTED_LABELS / max(anomalous.sum(), _TRUSTED_LABELS / 2)])
        self.shares_ = shares / shares.sum()
        opinions = self._opinions(evidence)
        self.opinion_scale_ = _mean_and_deviation(opinions[~anomalous])
        self.level_ = max(float(np.median(self._mean(opinions[anomalous]))), 1.0)
        self._fit_guard(evidence.consensus[~anomalous], may_hide_anomalies=UNKNOWN in codes)

    def _fit_guard(self, consensus: np.ndarray, *, may_hide_anomalies: bool) -> None:
        cut, start = consensus.min(), _LABELLED_GUARD_START
        if may_hide_anomalies:
            cut = np.arcsinh(standout_cut(np.sinh(consensus), share=_GUARD_SHARE))
            start = _GUARD_START
        within = consensus[consensus >= cut]
        self.guard_start_ = float(np.quantile(within, start))
        self.guard_width_ = max(self.guard_start_ - float(cut), _LEAST_GUARD_WIDTH)

    def _columns(self, X: np.ndarray) -> np.ndarray:
        return np.arcsinh(X / self.unit_) / self.deviations_

    def _index(self, X: np.ndarray, rng: np.random.RandomState) -> NearestNeighbors:
        return index_of(sketch(self._columns(sample_rows(X, _NEIGHBOUR_ROWS, rng))))

    def _evidence(self, X: np.ndarray) -> _Evidence:
        columns = self._columns(X)
        short = sketch(columns)
        to_normal, to_anomaly = (
            np.log(neighbours(index, short, k)[0].mean(axis=1) + _LEAST_DISTANCE)
            for index, k in (
                (self.normal_index_, _NORMAL_NEIGHBOURS),
                (self.anomaly_index_, _ANOMALY_NEIGHBOURS),
            )
        )
        detectors = np.column_stack([self.consensus_.member_scores(sketch(X)), -to_normal])
        return _Evidence(columns, detectors, to_normal - to_anomaly)

    def _inputs(self, evidence: _Evidence) -> np.ndarray:
        if not self.stacked:
            return evidence.columns
        mean, deviation = self.detector_scale_
        size = max(1.0, evidence.columns.shape[1] / _COLUMNS_A_SCORE) ** 0.5
        return np.hstack([evidence.columns, size * (evidence.detectors - mean) / deviation])

    def _opinions(self, evidence: _Evidence) -> np.ndarray:
        inputs = self._inputs(evidence)
        learned = [member.anomaly_score(inputs) for member in self.members_]
        return np.column_stack([*learned, evidence.nearness, -evidence.consensus])

    def _mean(self, opinions: np.ndarray) -> np.ndarray:
        mean, deviation = self.opinion_scale_
        return (opinions - mean) / deviation @ self.shares_

    def _score(self, X: np.ndarray) -> np.ndarray:
        if not self.members_:
            return self.consensus_.score_samples(sketch(X))
        evidence = self._evidence(X)
        learned = self._mean(self._opinions(evidence))
        lift = (self.guard_start_ - evidence.consensus) / self.guard_width_
        guarded = np.where(lift > 1, self.level_ + np.log(np.maximum(lift, 1)), self.level_ * lift)
        return -np.where(lift > 0, np.maximum(learned, guarded), learned)


def _mean_and_deviation(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    deviation = values.std(axis=0)
    return values.mean(axis=0), np.where(deviation > 1e-9, deviation, 1.0)
