"""Transformers that are searched as steps of a pipeline, and cannot be tuned alone."""

from sklearn.decomposition import TruncatedSVD
from sklearn.feature_selection import SelectKBest, SelectPercentile

from optuna_zoo._types import Params
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Int, Space


class Step(Family):
    """`kept` is the parameter that says how many columns the step keeps."""

    def __init__(self, cls: type, kept: str) -> None:
        self.name, self.estimators, self._kept = cls.__name__, {"reduction": cls}, kept

    def space(self, data: DataProfile) -> Space:
        if self._kept == "percentile":
            return Space(percentile=Int(min(100, -(-100 // data.n_columns) + 1), 100, log=True))
        if self._kept == "k":
            return Space(k=Int(1, data.n_columns, log=data.n_columns > 50))
        # Too many components are an error, and beyond a few hundred only slow.
        most = min(data.n_columns // (1 + data.width_varies) - 1, data.n_rows - 1, 300)
        return Space(n_components=Int(1, max(most, 1), log=most > 50))

    def first_trials(self, data: DataProfile) -> list[Params]:
        most = 100 if self._kept == "percentile" else data.n_columns
        return [{self._kept: most // parts} for parts in (2, 1, 5)]


_STEPS = {
    cls: Step(cls, kept)
    for cls, kept in [(SelectKBest, "k"), (SelectPercentile, "percentile"), (TruncatedSVD, "n_components")]
}


def step_of(cls: type) -> Step | None:
    return next((_STEPS[base] for base in cls.__mro__ if base in _STEPS), None)
