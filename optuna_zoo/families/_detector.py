"""What the anomaly detectors' families share."""

from collections.abc import Sequence

from optuna_zoo._types import Estimator, Params
from optuna_zoo.estimators.detectors.scalers import SCALERS
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float

# Euclidean distances come from one matrix product. The others take a loop, too slow on longer rows.
LOOPED_COLUMNS = 100


class MatrixDetector(Family):
    """Ours takes one matrix product. The scikit-learn class that the family also serves is far slower."""

    cheap_work = 2e6

    def is_cheap(self, model: Estimator, work: float) -> bool:
        ours = self.estimator_class("anomaly")
        return work <= self.cheap_work / (1 if isinstance(model, ours) else 20)


class LearnerFamily(Family):
    """A detector that learns from known anomalies, and so must be validated on others."""

    fit_growth, cheap_work = 1.1, 4e5

    @property
    def libraries(self) -> list[str]:
        return ["lightgbm"]


def cleans(data: DataProfile) -> bool:
    """Whether the detector picks the rows that another model learns from."""
    return data.task != "anomaly"


def scaler(data: DataProfile, names: Sequence[str] = SCALERS) -> Params:
    return {"scaler": Choice(names)} if data.scalable else {}


def flagged_share(data: DataProfile, name: str = "contamination") -> Params:
    """A threshold leaves the order of the scores alone, so it is searched only for cleaning."""
    return {name: Float(0.002, 0.25, log=True)} if cleans(data) else {}


def first(data: DataProfile, *, labelled: list[Params], unlabelled: list[Params]) -> list[Params]:
    """The first trials, as `benchmarks/detector_prior.py` ranks them. Cleaning drops few rows, then more."""
    if cleans(data):
        return [{**unlabelled[0], "contamination": share, "nu": share} for share in (0.02, 0.002, 0.06)]
    return labelled if data.labelled else unlabelled
