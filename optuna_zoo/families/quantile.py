"""Linear quantile regression."""

from sklearn.linear_model import QuantileRegressor

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import Family
from optuna_zoo.families._losses import QUANTILES, quantile_of
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Float, Space


class QuantileRegression(Family):
    """The score's quantile is the model's; without one, it is the median."""

    name = "quantile"
    estimators = {"regression": QuantileRegressor}
    preparation = Preparation(scale_target=True)  # The solver's tolerances are absolute.
    max_rows = 5000  # A fit is a linear programme with two variables a row.
    fit_growth = 2.0
    cheap_work = 2e4

    def space(self, data: DataProfile) -> Space:
        # The loss has a slope of at most 1, so a penalty of half a column's spread zeroes every weight.
        top = 0.5 * (data.spread / data.n_columns) ** 0.5
        return Space(alpha=Float(1e-5 * top, top, log=True))

    def first_trials(self, data: DataProfile) -> list[Params]:
        return [{"alpha": share * data.n_rows**-0.5} for share in (0.03, 0.3)]

    def loss_params(self, loss: Loss, model: Estimator, given: ReadOnlyParams) -> Params:
        return {"quantile": quantile_of(loss)} if loss.name in QUANTILES and "quantile" not in given else {}

    def losses_of(self, model: Estimator, given: ReadOnlyParams) -> list[Loss]:
        quantile = given.get("quantile", 0.5)
        return [Loss("pinball", quantile)] if isinstance(quantile, float) else []
