"""An autoencoder on scikit-learn's perceptron."""

import math

import numpy as np
from sklearn.neural_network import MLPRegressor

from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, whole
from optuna_zoo.estimators.detectors.base import Detector, total_variance

_BATCHES = 12


@parameters
class AutoencoderDetector(Detector):
    """Scores a row by minus the mean squared error with which a network rebuilds it.

    Errors and `noise` are in units of the columns' root mean variance.

    Args:
        hidden_units: The size of the layers on both sides of the code.
        code_share: The size of the code, as a share of the columns or of `hidden_units`, whichever is less.
        activation: "tanh" or "relu"; "identity" learns the principal components.
        noise: The standard deviation of Gaussian noise added to the inputs in training.
        alpha: The L2 penalty.
        learning_rate_init: Adam's step size.
        epochs: Passes over the rows, each in about 12 batches.
        contamination: The share of the training rows that is flagged.
        max_samples: The most rows to learn from; None for all.

    Attributes:
        network_: The fitted `MLPRegressor`.

    Examples:
        >>> import numpy as np
        >>> from optuna_zoo.estimators import AutoencoderDetector
        >>> X = np.random.default_rng(0).normal(size=(200, 1)) * [1, 2]  # Rows on a line.
        >>> AutoencoderDetector(random_state=0).fit(X).predict([[0.5, 1], [0.5, -1]]).tolist()
        [1, -1]
    """

    hidden_units: int = whole(32)
    code_share: float = number(0.5, "(0, 1]")
    activation: str = one_of("tanh", "relu", "identity")
    noise: float = number(0.0, "[0, inf)")
    alpha: float = number(1e-4, "[0, inf)")
    learning_rate_init: float = number(5e-3)
    epochs: int = whole(30)
    contamination: float = number(0.1, "(0, 0.5]")
    max_samples: int | None = optional(whole(5000, least=2))

    def _fit(self, X: np.ndarray, rng: np.random.RandomState) -> None:
        self.scale_ = (total_variance(X) / X.shape[1]) ** 0.5
        X = (X / self.scale_).astype(np.float32)
        code = max(1, round(self.code_share * min(X.shape[1], self.hidden_units)))
        self.network_ = MLPRegressor(
            hidden_layer_sizes=(self.hidden_units, code, self.hidden_units),
            activation=self.activation,
            alpha=self.alpha,
            batch_size=math.ceil(len(X) / _BATCHES),
            learning_rate_init=self.learning_rate_init,
            random_state=rng,
        )
        noises = np.random.default_rng(rng.randint(2**31 - 1))
        for _ in range(self.epochs):
            noisy = X + float(self.noise) * noises.standard_normal(X.shape, np.float32) if self.noise else X
            self.network_.partial_fit(noisy, X if X.shape[1] > 1 else X[:, 0])

    def _values_a_row(self) -> int:
        return self.hidden_units

    def _score(self, X: np.ndarray) -> np.ndarray:
        X = X / self.scale_
        return -np.square(X - self.network_.predict(X).reshape(X.shape)).mean(axis=1)
