"""A cheap ensemble of detectors that suits most tables, with no labels to choose by."""

import numpy as np

from optuna_zoo._types import Params
from optuna_zoo.estimators.common.normality import centre_and_spread
from optuna_zoo.estimators.common.parameters import number, optional, parameters, positional, whole
from optuna_zoo.estimators.detectors.base import Detector, total_variance, two_valued
from optuna_zoo.estimators.detectors.gaussian import GaussianDetector
from optuna_zoo.estimators.detectors.knn_distance import KNNDistanceDetector
from optuna_zoo.estimators.detectors.scalers import MostlyZeroLog, Rescaler

_GAUSSIAN_SUPPORT = 0.8
_FLAG_SIZE = 0.3  # Of a two-valued column, beside a number's whole range. At 1, categories drown the numbers.


@parameters
class Consensus(Detector):
    """Scores a row by the mean standard score of three detectors that withstand anomalies among their rows.

    Two are distances to the nearest central rows: one with the columns brought to one range, and one with
    their long tails drawn in. The third is a robust Gaussian, which sees broken correlations. An amount
    that is often zero, such as rain, is read on a log scale.
    `benchmarks/detector_prior.py` compares this with other ensembles. A search without labels measures its
    trials against it.

    Args:
        n_neighbors: How many neighbours count.
        support_fraction: The share of the rows that are central, as in `KNNDistanceDetector`.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to learn from; None for all.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import Consensus
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> Consensus(random_state=0).fit(X).predict([[0, 0, 0], [0, 9, 0]]).tolist()
        [1, -1]
    """

    n_neighbors: int = positional(whole(5))
    support_fraction: float = number(0.7, "[0.5, 1]")
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(1000, least=2))

    def _views(self, X: np.ndarray) -> list[np.ndarray]:
        """The rows as each member sees them."""
        X = self.logs_.transform(X)
        return [
            self.minmax_.transform(X) * self.sizes_,
            np.arcsinh(self.robust_.transform(X) / self.unit_),
            X,
        ]

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        self.logs_ = MostlyZeroLog(X)
        logged = self.logs_.transform(X)
        self.minmax_ = Rescaler("minmax").fit(logged)
        self.sizes_ = np.where(two_valued(X), _FLAG_SIZE, 1.0)
        self.robust_ = Rescaler("robust").fit(logged)
        self.unit_ = (total_variance(X) / X.shape[1]) ** 0.5
        near: Params = {"method": "mean", "support_fraction": self.support_fraction, "max_samples": None}
        members: list[Detector] = [
            KNNDistanceDetector(self.n_neighbors, **near, random_state=rng),
            KNNDistanceDetector(self.n_neighbors, **near, random_state=rng),
            GaussianDetector(support_fraction=_GAUSSIAN_SUPPORT, random_state=rng),
        ]
        views = self._views(X)
        self.members_ = [member.fit_scores_only(view) for member, view in zip(members, views, strict=True)]
        self.centres_, self.spreads_ = np.transpose([centre_and_spread(own) for own in self._raw(views).T])

    def _raw(self, views: list[np.ndarray]) -> np.ndarray:
        return np.column_stack([m.score_samples(view) for m, view in zip(self.members_, views, strict=True)])

    def member_scores(self, X: np.ndarray) -> np.ndarray:
        """A column of standard scores for each member, for dense rows."""
        return self._standard(X - self.centre_)

    def _standard(self, X: np.ndarray) -> np.ndarray:
        return np.arcsinh((self._raw(self._views(X)) - self.centres_) / self.spreads_)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return np.sinh(self._standard(X).mean(axis=1))  # So that a far row's score does not level off.
