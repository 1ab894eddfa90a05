"""Support vector data description."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.svdd import SVDD
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import LOOPED_COLUMNS, cleans, first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Int, Space


class Sphere(Family):
    name = "svdd"
    estimators = {"anomaly": SVDD}
    max_rows, fit_growth, cheap_work = 3000, 2.0, 3e5

    def space(self, data: DataProfile) -> Space:
        gamma, reach = 1 / data.spread, (data.spread * data.n_columns) ** -0.5
        kernels = {
            "rbf": Space(gamma=Float(gamma / 30, gamma * 20, log=True)),
            "linear": Space(),
            # coef0 already spans the polynomial's gamma.
            "poly": Space(degree=Int(2, 4), coef0=Float(0.0, 2.0), gamma=Fixed(gamma)),
        }
        if data.n_columns <= LOOPED_COLUMNS:
            kernels["laplacian"] = Space(gamma=Float(reach / 10, reach * 10, log=True))
        nu = flagged_share(data, "nu") or {"nu": Float(0.01, 0.9, log=True)}
        return Space(**nu, kernel=Choice(kernels), **scaler(data))

    def first_trials(self, data: DataProfile) -> list[Params]:
        narrow, wide = {"gamma": 5 / data.spread, "nu": 0.2}, {"gamma": 1 / data.spread, "nu": 0.5}
        laplacian = [{"kernel": "laplacian", "nu": 0.5}] if data.n_columns <= LOOPED_COLUMNS else []
        return first(
            data,
            labelled=[narrow, *({**narrow, "scaler": name} for name in ("minmax", "whitened"))],
            unlabelled=[*laplacian, wide],
        )

    def default_position(self, data: DataProfile) -> Params:
        return {"gamma": 1 / data.spread}

    def settings(self, data: DataProfile) -> Params:
        # Training rows are then scored as new ones are. In cleaning, `nu` stays the share dropped.
        return {"leave_one_out": not cleans(data)}
