"""Cox's linear model of the hazard."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.linear.cox import CoxRegression
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Space


class Cox(Family):
    name = "cox"
    estimators = {"survival": CoxRegression}
    cheap_work, fit_growth = 1e6, 1.0

    def space(self, data: DataProfile) -> Space:
        curvature = _curvature(data)
        return Space(alpha=Float(1e-4 * curvature, 10 * curvature, log=True))

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [{"alpha": share * _curvature(data)} for share in (0.1, 0.02, 0.5)]


def _curvature(data: DataProfile) -> float:
    """About the likelihood's second derivative for one column. A penalty of this size halves its effect."""
    events = data.n_rows * data.row_weight * float(data.prepared.y["event"].mean())
    return events * data.spread / data.n_columns
