"""Recurrent networks that give one answer for each sequence."""

from typing import ClassVar

from sklearn.utils import Tags
from torch import Tensor, nn

from optuna_zoo._types import Table
from optuna_zoo.estimators.common.parameters import number, one_of, optional, parameters, whole
from optuna_zoo.estimators.neural._inputs import Sequences
from optuna_zoo.estimators.neural._layers import Recurrent
from optuna_zoo.estimators.neural._network import Classifier, Network, Regressor


@parameters
class RecurrentNet(Network):
    """Takes (rows, steps), (rows, steps, channels) or a list of sequences of any lengths.

    `Network` describes the parameters of training.

    Args:
        hidden_size: The units of a layer, in each direction.
        n_layers: The recurrent layers.
        dropout: Between layers, so it does nothing with one.
        bidirectional: Also read each sequence from its end.
    """

    _cell: ClassVar[type[nn.RNN] | type[nn.LSTM]]

    hidden_size: int = whole(32)
    n_layers: int = whole(1)
    dropout: float = number(0.1, "[0, 1)")
    bidirectional: bool = one_of(False, True)
    epochs: int = whole(25)
    batch_size: int = whole(32, least=2)
    max_grad_norm: float | None = optional(number(1.0))

    def _inputs(self, X: Table) -> Sequences:
        return Sequences()

    def _build(self, X: Tensor) -> nn.Module:
        size, directions = int(self.hidden_size), 2 if self.bidirectional else 1
        return Recurrent(
            self._cell, self.inputs_.shape[0], size, self.n_layers, directions, self.dropout, self._n_outputs
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        if tags.regressor_tags:
            tags.regressor_tags.poor_score = True  # scikit-learn's check of the score is on a table.
        return tags


@parameters
class RNNClassifier(RecurrentNet, Classifier):
    """A plain recurrent network for classes. See `RecurrentNet` and `Network` for its parameters.

    Examples:
        >>> from optuna_zoo.estimators import RNNClassifier
        >>> X = [[1, 2, 3], [2, 3, 4, 5], [3, 2, 1], [5, 4, 2, 1]]
        >>> model = RNNClassifier(epochs=1, random_state=0).fit(X, ["up", "up", "down", "down"])
        >>> model.predict([[1, 2, 3, 4]]).tolist()
        ['up']
    """

    _cell = nn.RNN


@parameters
class RNNRegressor(RecurrentNet, Regressor):
    """A plain recurrent network for amounts. See `RecurrentNet` and `Network` for its parameters.

    Examples:
        >>> from optuna_zoo.estimators import RNNRegressor
        >>> X = [[1, 2], [2, 3, 4], [4, 5], [5, 6, 7]]
        >>> y = [3.0, 5.0, 6.0, 8.0]
        >>> RNNRegressor(epochs=2, random_state=0).fit(X, y).score(X, y) > 0.9
        True
    """

    _cell = nn.RNN


@parameters
class LSTMClassifier(RecurrentNet, Classifier):
    """A long short-term memory network for classes. See `RecurrentNet` and `Network` for its parameters.

    Examples:
        >>> from optuna_zoo.estimators import LSTMClassifier
        >>> X = [[1, 2, 3], [2, 3, 4, 5], [3, 2, 1], [5, 4, 2, 1]]
        >>> model = LSTMClassifier(epochs=1, random_state=0).fit(X, ["up", "up", "down", "down"])
        >>> model.predict([[1, 2, 3, 4]]).tolist()
        ['up']
    """

    _cell = nn.LSTM


@parameters
class LSTMRegressor(RecurrentNet, Regressor):
    """A long short-term memory network for amounts. See `RecurrentNet` and `Network` for its parameters.

    Examples:
        >>> from optuna_zoo.estimators import LSTMRegressor
        >>> X = [[1, 2], [2, 3, 4], [4, 5], [5, 6, 7]]
        >>> y = [3.0, 5.0, 6.0, 8.0]
        >>> LSTMRegressor(epochs=2, random_state=0).fit(X, y).score(X, y) > 0.9
        True
    """

    _cell = nn.LSTM
