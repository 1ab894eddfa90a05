"""All that scheduling knows about a model and its rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.evaluation import Fidelity
from optuna_zoo.families import Entrant

Rescale = Callable[[ReadOnlyParams, float, float], tuple[Params, float]]


def unchanged(params: ReadOnlyParams, times: float, further: float) -> tuple[Params, float]:
    return {}, 1.0


@dataclass(frozen=True)
class Workload:
    """The size of the work, and how a model copes with a deadline.

    Attributes:
        rows: Those of the final fit. `train_rows`, `validation_rows` and `folds` are the whole plan's.
        learned_rows: The model learns from a sample of at most this many.
        width: The values in a row.
        classes: How many there are; 0 for other tasks.
        growth: A fit's time grows with this power of the rows.
        refit_fits: The final fit costs this many fits.
        keeps_folds: No fold may be dropped. `own_splits`: they are the user's, and are sampled only in need.
        can_stop: A fit ends by its deadline.
        stops_early: A fit chooses its rounds.
        adapts: A fit takes any time that it is given.
        is_known: The model is one of a family's own, whose cost can be foreseen.
        entrant: What "auto" knows of it. `settings` counts those of its space.
        opening_trials: Among several models, it gets these before any is favoured.
        rescale: As `Trainer.rescaled`.
    """

    label: str
    rows: int
    train_rows: int
    validation_rows: int
    folds: int
    test_rows: int = 0
    learned_rows: float = math.inf
    width: float = 20.0
    classes: int = 0
    growth: float = 1.0
    refit_fits: float = 1.0
    keeps_folds: bool = False
    own_splits: bool = False
    can_stop: bool = False
    stops_early: bool = False
    adapts: bool = False
    is_known: bool = True
    entrant: Entrant | None = None
    settings: float = math.inf
    opening_trials: int = 0
    rescale: Rescale = unchanged

    def rows_at(self, fidelity: Fidelity) -> tuple[float, float]:
        """A fold's training and validation rows."""
        train = min(self.train_rows, fidelity.rows, fidelity.validation_rows)
        return train, min(self.validation_rows, fidelity.validation_rows)
