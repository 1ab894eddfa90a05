"""Support vector data description."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.detectors.svdd import SVDD
from optuna_zoo.families._detector import LOOPED_COLUMNS, cleans
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.families.one_class_svm import OneClass
from optuna_zoo.space import Float, Space


class Sphere(OneClass):
    name = "svdd"
    estimators = {"anomaly": SVDD}
    max_rows = 3000

    def kernels(self, data: DataProfile, gamma: float) -> dict[str, Space]:
        kernels = super().kernels(data, gamma) | {"rbf": Space(gamma=Float(gamma / 30, gamma * 20, log=True))}
        del kernels["sigmoid"]
        if data.n_columns <= LOOPED_COLUMNS:
            reach = (data.spread * data.n_columns) ** -0.5
            kernels["laplacian"] = Space(gamma=Float(reach / 10, reach * 10, log=True))
        return kernels

    def without_labels(self, data: DataProfile, wide: Params) -> list[Params]:
        return [{"kernel": "laplacian", "nu": 0.5}, wide] if data.n_columns <= LOOPED_COLUMNS else [wide]

    def settings(self, data: DataProfile) -> Params:
        # Training rows are then scored as new ones are. In cleaning, `nu` stays the share dropped.
        return {"leave_one_out": not cleans(data)}
