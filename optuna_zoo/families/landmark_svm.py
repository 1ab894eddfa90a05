"""RBF similarity to landmarks, then a linear SVM."""

from optuna_zoo._types import Params
from optuna_zoo.estimators.kernels.landmark_svm import LandmarkSVC, LandmarkSVR
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Float, Int, Space


class LandmarkSVM(Family):
    name = "landmark_svm"
    estimators = {"classification": LandmarkSVC, "regression": LandmarkSVR}
    target_units = ("epsilon",)
    fit_growth = 1.0
    cheap_work = 1.5e4

    def space(self, data: DataProfile) -> Space:
        gamma, most = 1 / data.spread, data.rows_over(1, 2, 1500)
        tube = {} if data.classification else {"epsilon": Float(1e-3 * data.y_scale, data.y_scale, log=True)}
        return Space(
            C=Float(1e-2 / data.row_weight, 1e3 / data.row_weight, log=True),
            gamma=Float(gamma / 100, gamma * 30, log=True),
            n_landmarks=Int(min(100, most // 2), most, log=True),
            **tube,
            **data.class_weight(),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        settings = [(10, 0.3, 300), (10, 3, 300), (10, 1, 800)]
        return [
            {"C": c / data.row_weight, "gamma": width / data.spread, "n_landmarks": count, "epsilon": 0.0}
            for c, width, count in settings
        ]

    def default_position(self, data: DataProfile) -> Params:
        return {"gamma": 1 / data.spread}
