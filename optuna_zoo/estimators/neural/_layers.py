"""The built-in networks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from optuna_zoo.estimators.neural._inputs import Ragged

ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}
_QUANTILE_ROWS = 5000
_NARROWEST = 1e-4  # In standard deviations. A narrower range is rounding noise.


def perceptron(
    n_inputs: int,
    widths: Sequence[int],
    n_outputs: int,
    dropout: float,
    activation: str = "relu",
    batch_norm: bool = False,
) -> nn.Sequential:
    network = nn.Sequential()
    for width in map(int, widths):
        network.append(nn.Linear(n_inputs, width))
        if batch_norm:
            network.append(nn.BatchNorm1d(width))
        network.append(ACTIVATIONS[activation]())
        if dropout:
            network.append(Dropout(dropout))
        n_inputs = width
    return network.append(nn.Linear(n_inputs, n_outputs))


class PiecewiseLinear(nn.Module):
    """Adds to each column that varies a code for each of up to `bins` ranges between its quantiles.

    A code is constant below and above its range, and rises along it (Gorishniy et al., 2022).
    """

    columns: Tensor
    slopes: Tensor
    offsets: Tensor

    def __init__(self, X: Tensor, bins: int) -> None:
        super().__init__()
        sample = X[torch.randperm(len(X))[:_QUANTILE_ROWS]].cpu()
        edges = sample.quantile(torch.linspace(0, 1, bins + 1), dim=0, interpolation="nearest").T
        widths = edges.diff(dim=1)
        used = widths > _NARROWEST
        used &= used.sum(dim=1, keepdim=True) > 1  # One code would only repeat its column.
        self.register_buffer("columns", used.nonzero()[:, 0])
        self.register_buffer("slopes", 1 / widths[used])
        self.register_buffer("offsets", -edges[:, :-1][used] / widths[used] - 0.5)
        self.n_outputs = X.shape[1] + len(self.columns)

    def forward(self, x: Tensor) -> Tensor:
        codes = torch.addcmul(self.offsets, x.index_select(1, self.columns), self.slopes)
        return torch.cat([x, codes.clamp(-0.5, 0.5)], dim=1)


class Pixels(nn.Module):
    """Flattens images with the channels last, as they lie in memory."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class Dropout(nn.Dropout):
    """Draws its mask several times as fast as `nn.Dropout` does on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.p:
            return x
        return x * torch.rand_like(x).ge_(self.p).div_(1 - self.p)


def convolutional(shape: tuple[int, ...], channels: int, n_outputs: int, dropout: float) -> nn.Sequential:
    """Strided convolutions down to at most 4 by 4 pixels, then one linear layer."""
    depth, height, width = shape
    network = nn.Sequential()
    level = 0
    while level < 2 or max(height, width) > 4:
        kernel = 5 if level == 0 else 3
        stride = 1 if level == 0 and max(height, width) < 16 else 2
        wider = int(channels) * 2 ** min(level, 2)
        network.append(nn.Conv2d(depth, wider, kernel, stride, kernel // 2, bias=False))
        network.extend([nn.BatchNorm2d(wider), nn.ReLU(inplace=True)])
        depth, height, width, level = wider, -(-height // stride), -(-width // stride), level + 1
    network.extend([Pixels(), Dropout(dropout), nn.Linear(depth * height * width, n_outputs)])
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Recurrent(nn.Module):
    """Recurrent layers, and a linear layer on the last one's final state and its mean over time.

    Each direction is a module of its own, on padded rows: PyTorch's packed rows are slow on a CPU.
    """

    def __init__(
        self,
        cell: type[nn.RNN] | type[nn.LSTM],
        n_inputs: int,
        size: int,
        n_layers: int,
        directions: int,
        dropout: float,
        n_outputs: int,
    ) -> None:
        super().__init__()
        self.directions = directions
        inputs = [n_inputs, *[size * directions] * (n_layers - 1)]
        self.cells = nn.ModuleList(cell(n, size) for n in inputs for _ in range(directions))
        self.dropout = Dropout(dropout)
        self.head = nn.Linear(2 * size * directions, n_outputs)
        for name, values in self.cells.named_parameters():
            if "weight_ih" in name:
                nn.init.uniform_(values, -(bound := values.shape[1] ** -0.5), bound)
            elif "bias_ih" in name and cell is nn.LSTM:
                nn.init.ones_(values[size : 2 * size])  # The forget gate starts open.

    def forward(self, rows: Ragged) -> Tensor:
        x, lengths = rows.padded(), rows.lengths
        steps, each = torch.arange(len(x), device=x.device)[:, None], torch.arange(len(rows), device=x.device)
        real = steps < lengths
        mirror = torch.where(real, lengths - 1 - steps, steps)[..., None]

        def mirrored(values: Tensor) -> Tensor:
            return values.gather(0, mirror.expand_as(values))

        states: list[Tensor] = []
        for first in range(0, len(self.cells), self.directions):
            if states:
                x = self.dropout(torch.cat([states[0], *map(mirrored, states[1:])], dim=2))
            states = [
                self.cells[first + back](mirrored(x) if back else x)[0] for back in range(self.directions)
            ]
        last = torch.cat(states, dim=2)
        mean = (last * real[..., None]).sum(dim=0) / lengths[:, None]
        return self.head(torch.cat([last[lengths - 1, each], mean], dim=1))
