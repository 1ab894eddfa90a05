"""Feed-forward networks for tables."""

from typing import TYPE_CHECKING

from optuna_zoo.estimators.common.parameters import number, one_of, parameters, whole
from optuna_zoo.estimators.neural._network import Classifier, Network, Regressor

if TYPE_CHECKING:
    from torch import Tensor, nn


@parameters
class NeuralNet(Network):
    """A multi-layer perceptron. `Network` describes the parameters of training.

    Args:
        n_layers: The hidden layers, from 1 to 4. `width_1` to `width_4` are their sizes.
        activation: "relu", "leaky_relu", "sigmoid" or "tanh".
        dropout: The share of hidden units that each step leaves out.
        batch_norm: Normalise each hidden layer by the batch.
        init_scale: A factor on PyTorch's initial weights.
        bins: Above 1, each numeric column is also coded as this many ramps between its quantiles, so that
            the network can follow steps and bends in it as a tree does.
    """

    n_layers: int = whole(2, most=4)
    width_1: int = whole(128)
    width_2: int = whole(128)
    width_3: int = whole(128)
    width_4: int = whole(128)
    activation: str = one_of("relu", "leaky_relu", "sigmoid", "tanh")
    dropout: float = number(0.05, "[0, 1)")
    batch_norm: bool = one_of(False, True)
    init_scale: float = number(1.0)
    bins: int = whole(1)

    def _build(self, X: "Tensor") -> "nn.Module":
        from optuna_zoo.estimators.neural._layers import PiecewiseLinear, perceptron

        widths = (self.width_1, self.width_2, self.width_3, self.width_4)[: self.n_layers]
        codes = PiecewiseLinear(X, int(self.bins)) if self.bins > 1 else None
        n_inputs = codes.n_outputs if codes else X.shape[1]
        network = perceptron(
            n_inputs, widths, self._n_outputs, self.dropout, self.activation, self.batch_norm
        )
        for weights in network.parameters():
            if weights.ndim > 1:
                weights.detach().mul_(self.init_scale)
        return network.insert(0, codes) if codes else network


@parameters
class NeuralNetClassifier(NeuralNet, Classifier):
    """A multi-layer perceptron for classes. See `NeuralNet` and `Network` for its parameters.

    Examples:
        >>> from optuna_zoo.estimators import NeuralNetClassifier
        >>> X = [[0.0], [0.1], [5.0], [5.1]]
        >>> model = NeuralNetClassifier(epochs=1, random_state=0).fit(X, ["low", "low", "high", "high"])
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """


@parameters
class NeuralNetRegressor(NeuralNet, Regressor):
    """A multi-layer perceptron for amounts. See `NeuralNet` and `Network` for its parameters.

    Examples:
        >>> from optuna_zoo.estimators import NeuralNetRegressor
        >>> X = [[0.0], [1.0], [2.0], [3.0]]
        >>> y = [10.0, 12.0, 14.0, 16.0]
        >>> NeuralNetRegressor(epochs=2, random_state=0).fit(X, y).score(X, y) > 0.9
        True
    """
