"""MixMatch, by Berthelot and others."""

import torch
from torch import Tensor
from torch.nn import functional as F

from optuna_zoo.estimators.common.parameters import number, parameters
from optuna_zoo.estimators.neural._semi_supervised import Consistency, SemiSupervised, distance


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    return (probabilities.log() / temperature).softmax(dim=1)


def mixup(x: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Blend each row and its target with a random other. The row keeps the larger share."""
    drawn = torch.distributions.Beta(alpha, alpha, validate_args=False).sample((len(x),)).to(x)
    shares, partners = drawn.minimum(1 - drawn), torch.randperm(len(x))
    return x.lerp(x[partners], shares.view(-1, *[1] * (x.ndim - 1))), targets.lerp(
        targets[partners], shares[:, None]
    )


class Guesses(Consistency):
    def losses(self, labelled: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        n, x = len(labelled), self.view(torch.cat([labelled, others, others]))
        with torch.no_grad():
            mean = self.student(x[n:]).softmax(dim=1).unflatten(0, (2, -1)).mean(dim=0)
        guesses = sharpen(mean, self.model.temperature)
        labels = F.one_hot(self.rows.y[labelled], guesses.shape[1]).to(guesses)
        x, targets = mixup(x, torch.cat([labels, guesses, guesses]), float(self.model.mixup_alpha))
        scores = self.student(x)
        on_labels = F.cross_entropy(scores[:n], targets[:n], reduction="none") * self.rows.weights[labelled]
        return on_labels.mean(), distance(scores[n:].softmax(dim=1), targets[n:]).mean()


@parameters
class MixMatch(SemiSupervised):
    """Guesses labels from two perturbed passes, sharpens them, and trains on blends of rows.

    See also `SemiSupervised`.

    Args:
        temperature: Guessed probabilities are raised to the power of one over this.
        mixup_alpha: Both parameters of the beta distribution of a blend's shares. Higher blends more.

    Examples:
        >>> from optuna_zoo.estimators import MixMatch
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> y = ["low", None, None, "high", None, None]
        >>> model = MixMatch(temperature=0.4, epochs=1, random_state=0).fit(X, y)
        >>> model.predict([[0.3], [4.9]]).tolist()
        ['low', 'high']
    """

    _consistency = Guesses

    temperature: float = number(0.5)
    mixup_alpha: float = number(0.75)
