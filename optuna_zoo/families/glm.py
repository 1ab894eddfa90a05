"""Poisson, gamma and Tweedie regression."""

import numpy as np
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.families._base import Family
from optuna_zoo.families._losses import DEVIANCES, power_of, tweedie
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Fixed, Float, Space


class GLM(Family):
    """The score's deviance sets the power. Without one, the name means Poisson regression where it can."""

    name = "glm"
    estimators = {"regression": (TweedieRegressor, PoissonRegressor, GammaRegressor)}
    target_units = ("power", "link", "tol")
    cheap_work = 3e5

    def space(self, data: DataProfile) -> Space:
        # The penalty is set against the mean deviance, whose curvature goes with this.
        (loss,) = self.losses_of(data.model, data.given) or [Loss("poisson")]
        unit = data.curvature(loss) * data.spread / data.n_columns
        return Space(alpha=Float(1e-6 * unit, 10 * unit, log=True), max_iter=Fixed(500))

    def first_trials(self, data: DataProfile) -> list[Params]:
        (loss,) = self.losses_of(data.model, data.given) or [Loss("poisson")]
        return [{"alpha": rows * data.curvature(loss) / data.n_rows} for rows in (10, 300)]

    def usual_loss(self, y: np.ndarray) -> Loss | None:
        return Loss("poisson") if y.min() >= 0 else None

    def loss_params(self, loss: Loss, model: Estimator, given: ReadOnlyParams) -> Params:
        is_open = isinstance(model, TweedieRegressor) and "power" not in given
        return {"power": power_of(loss)} if is_open and loss.name in DEVIANCES else {}

    def losses_of(self, model: Estimator, given: ReadOnlyParams) -> list[Loss]:
        if not isinstance(model, TweedieRegressor):
            return [Loss("poisson" if isinstance(model, PoissonRegressor) else "gamma")]
        power = given.get("power", 0)
        return [tweedie(power)] if isinstance(power, int | float) else []
