"""What all networks have in common as estimators.

PyTorch takes a second or more to load, so that waits for the first fit: "auto" may have no time for one.
"""

import math
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from optuna_zoo._text import some
from optuna_zoo._types import RandomState, Table, Vector
from optuna_zoo.data.dataset import as_vector, inner_splitter
from optuna_zoo.data.order import Gap
from optuna_zoo.data.table import indexable
from optuna_zoo.data.target import TargetScaler, check_classes, distinct_labels, label_codes
from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, ruled, whole

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

    from optuna_zoo.estimators.neural._inputs import Tables
    from optuna_zoo.estimators.neural._method import Method


@parameters
class Network(BaseEstimator):
    """A network that trains on a schedule, which it shortens to end in time.

    Args:
        epochs: The planned passes over the rows. An epoch has at least 20 steps.
        batch_size: The rows of a step.
        learning_rate: The peak, after a short warm-up. It then falls to zero along a cosine.
        optimizer: "adam", with `beta_1` and `beta_2`; "sgd", with `momentum` and `nesterov`; or "rmsprop",
            with `smoothing`.
        l2_penalty: Half of this times the sum of squared weights is added to the mean loss.
        max_grad_norm: A longer gradient is cut to this length.
        early_stopping: Hold out a tenth of the labelled rows, from 20 to 5,000, and keep the weights that
            suit them best. Under 80 labelled rows, none are held out.
        patience: Stop after this many epochs without a gain on them.
        device: Where to train. The fitted network is kept on the CPU, and predicts there.
        n_threads: PyTorch's threads while this estimator works. None leaves them as they are.

    Attributes:
        network_: The fitted module. It takes standardised input.
        n_steps_: The steps done.
        cut_short_: Whether time ended the fit before its plan or early stopping did.
        planned_seconds_: About how long the fit would take with no limit.
    """

    splits_inside: ClassVar[bool] = True  # So a search passes `groups`, `time` and `gap` to `fit`.

    epochs: int = whole(40)
    batch_size: int = whole(128, least=2)
    learning_rate: float = number(1e-2)
    optimizer: str = one_of("adam", "sgd", "rmsprop")
    beta_1: float = number(0.9, "[0, 1)")
    beta_2: float = number(0.99, "[0, 1)")
    momentum: float = number(0.9, "[0, 1)")
    nesterov: bool = one_of(True, False)
    smoothing: float = number(0.99, "[0, 1)")
    l2_penalty: float = number(1e-4, "[0, inf)")
    max_grad_norm: float | None = optional(number(None))
    early_stopping: bool = one_of(True, False)
    patience: int = whole(10)
    device: "str | torch.device" = "cpu"
    n_threads: int | None = optional(whole(None))
    random_state: RandomState = None

    def fit(
        self,
        X: Table,
        y: Vector,
        sample_weight: Vector | None = None,
        *,
        groups: Vector | None = None,
        time: Vector | None = None,
        gap: Gap | None = None,
        seconds: float = math.inf,
        report: Callable[[int], bool] | None = None,
    ) -> Self:
        """Train a new network, for at most about `seconds`.

        `report(checkpoint)` is called after each fifth of the fit but the last, with 0 to 3. It may ask this
        estimator for predictions, and stops the fit by returning True. The rows held out for early stopping
        are whole `groups`, or the latest in `time`, a `gap` after the training rows.
        """
        from optuna_zoo.estimators.neural._fit import fit

        fit(self, X, y, sample_weight, inner_splitter(indexable(X), groups, time, gap=gap), seconds, report)
        return self

    def resume(
        self, X: Table, y: Vector, sample_weight: Vector | None = None, *, seconds: float = math.inf
    ) -> Self:
        """Train the fitted network a little more, on rows that may be new. Classes and scaling stay.

        It takes a third of the steps that led to the network, at a lower rate. If the labelled rows then
        have a higher loss than before, the network stays as it was.
        """
        from optuna_zoo.estimators.neural._fit import resume

        resume(self, X, y, sample_weight, seconds)
        return self

    def _inputs(self, X: Table) -> "Tables":
        from optuna_zoo.estimators.neural._inputs import Tables

        return Tables()

    def _build(self, X: "Tensor") -> "nn.Module":
        raise NotImplementedError

    def _method(self) -> type["Method"]:
        from optuna_zoo.estimators.neural._method import Supervised

        return Supervised

    def _targets(
        self, X: Table, y: Vector, weights: np.ndarray, reset: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The targets as the loss takes them, which rows have one, and the weights of the rows."""
        raise NotImplementedError

    @property
    def _exact(self) -> bool:
        return self.inputs_.exact

    def _outputs(self, X: Table) -> np.ndarray:
        from optuna_zoo.estimators.neural._fit import answers

        return answers(self, X)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@parameters
class Classifier(ClassifierMixin, Network):
    """A network with one output a class. `class_weight` is None, "balanced" or a dict by label."""

    class_weight: str | dict[Hashable, float] | None = optional(
        ruled(None, "'balanced' or a dict", lambda v: isinstance(v, dict) or v == "balanced")
    )

    @property
    def _n_outputs(self) -> int:
        return len(self.classes_)

    def _labels(self, X: Table, y: Vector) -> tuple[np.ndarray, np.ndarray]:
        """The known labels, and which rows have one."""
        labels = as_vector(y, "y", X)
        return labels, np.ones(len(labels), dtype=bool)

    def _targets(
        self, X: Table, y: Vector, weights: np.ndarray, reset: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        labels, known = self._labels(X, y)
        if reset:
            check_classes(labels)
            self.classes_ = distinct_labels(labels)
        codes = np.zeros(len(known), dtype=np.int64)
        codes[known] = label_codes(labels, self.classes_)
        if (codes < 0).any():
            raise ValueError(
                f"y holds {some(distinct_labels(labels[codes[known] < 0]).tolist())}, which the network "
                "was not fitted on. Use fit to train one with the new classes."
            )
        by_class = self._class_weights(np.bincount(codes[known], weights[known], len(self.classes_)))
        return codes, known, weights * np.where(known, by_class[codes], 1.0)

    def _class_weights(self, totals: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            return 1 / np.where(totals > 0, totals, 1.0)
        given = self.class_weight if isinstance(self.class_weight, dict) else {}
        classes = self.classes_.tolist()
        weights = np.array([given.get(label, 1.0) for label in classes], dtype=float)
        # A fold may lack a class, so a spare key is taken for a slip only where a class has none.
        if (set(given) - set(classes) and set(classes) - set(given)) or not weights.min() >= 0:
            raise ValueError(f"class_weight must map the classes, {some(classes)}, to weights of at least 0.")
        return weights

    def predict_proba(self, X: Table) -> np.ndarray:
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: Table) -> np.ndarray:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]


class Regressor(RegressorMixin, Network):
    """A network with one output, trained on the standardised target."""

    _n_outputs: ClassVar[int] = 1

    def _targets(
        self, X: Table, y: Vector, weights: np.ndarray, reset: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        amounts = as_vector(y, "y", X)
        if amounts.dtype.kind not in "biuf":
            raise ValueError(
                f"{type(self).__name__} needs numbers, but y holds {some(amounts[:2].tolist())}. "
                "Use a classifier, or convert y to numbers."
            )
        if reset:
            self.target_ = TargetScaler("always")
            self.target_.fit_transform(amounts[weights > 0])
        scaled = self.target_.transform(amounts.astype(np.float64)).astype(np.float32)
        return scaled, np.ones(len(amounts), dtype=bool), weights

    def predict(self, X: Table) -> np.ndarray:
        scaled = self._outputs(X)[:, 0]
        return self.target_.inverse_transform(scaled)
