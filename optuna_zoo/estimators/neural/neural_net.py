"""Feed-forward networks for tables."""

import torch
from torch import nn

from optuna_zoo.estimators.neural._layers import ACTIVATIONS, perceptron
from optuna_zoo.estimators.neural._network import Classifier, Network, Regressor
from optuna_zoo.estimators.neural._parameters import one_of, parameters, positive, share, whole


@parameters
class NeuralNet(Network):
    """A multi-layer perceptron. `Network` describes the parameters of training.

    Args:
        n_layers: The hidden layers, from 1 to 4. `width_1` to `width_4` are their sizes.
        activation: "relu", "leaky_relu", "sigmoid" or "tanh".
        dropout: The share of hidden units that each step leaves out.
        batch_norm: Normalise each hidden layer by the batch.
        init_scale: A factor on PyTorch's initial weights.
    """

    n_layers: int = whole(2, most=4)
    width_1: int = whole(128)
    width_2: int = whole(128)
    width_3: int = whole(128)
    width_4: int = whole(128)
    activation: str = one_of(*ACTIVATIONS)
    dropout: float = share(0.05)
    batch_norm: bool = one_of(False, True)
    init_scale: float = positive(1.0)

    def _build(self) -> nn.Module:
        widths = (self.width_1, self.width_2, self.width_3, self.width_4)[: self.n_layers]
        network = perceptron(
            self.inputs_.shape[0], widths, self._n_outputs, self.dropout, self.activation, self.batch_norm
        )
        with torch.no_grad():
            for layer in network:
                if isinstance(layer, nn.Linear):
                    layer.weight.mul_(self.init_scale)
        return network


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
