"""The one-class support vector machine."""

from sklearn.svm import OneClassSVM

from optuna_zoo._types import Params
from optuna_zoo.families._base import Family
from optuna_zoo.families._detector import first, flagged_share, scaler
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Int, Space


class OneClass(Family):
    name = "one_class_svm"
    estimators: dict[str, type] = {"anomaly": OneClassSVM}
    max_rows, fit_growth, cheap_work = 2000, 2.0, 3e5

    def space(self, data: DataProfile) -> Space:
        nu = flagged_share(data, "nu") or {"nu": Float(0.01, 0.9, log=True)}
        return Space(**nu, kernel=Choice(self.kernels(data, 1 / data.spread)), **scaler(data))

    def kernels(self, data: DataProfile, gamma: float) -> dict[str, Space]:
        return {
            "rbf": Space(gamma=Float(gamma / 30, gamma * 50, log=True)),
            "linear": Space(),
            # coef0 already spans the polynomial's gamma.
            "poly": Space(degree=Int(2, 4), coef0=Float(0.0, 2.0), gamma=Fixed(gamma)),
            "sigmoid": Space(gamma=Float(gamma / 30, gamma, log=True), coef0=Float(-1.0, 1.0)),
        }

    def first_trials(self, data: DataProfile) -> list[Params]:
        narrow, wide = {"gamma": 5 / data.spread, "nu": 0.2}, {"gamma": 1 / data.spread, "nu": 0.5}
        labelled: list[Params] = [narrow, *({**narrow, "scaler": name} for name in ("minmax", "whitened"))]
        return first(data, labelled=labelled, unlabelled=self.without_labels(data, wide))

    def without_labels(self, data: DataProfile, wide: Params) -> list[Params]:
        return [{**wide, "scaler": name} for name in ("minmax", "whitened")]

    def default_position(self, data: DataProfile) -> Params:
        return {"gamma": 1 / data.spread}

    def settings(self, data: DataProfile) -> Params:
        return {"max_iter": max(100_000, 30 * data.n_rows)}  # libsvm may otherwise never return.
