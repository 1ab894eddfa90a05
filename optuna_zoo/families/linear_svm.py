"""Linear support vector machines, by liblinear."""

from sklearn.svm import LinearSVC, LinearSVR

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import Family
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Space


def _unit(data: DataProfile) -> float:
    return data.n_columns / data.spread / data.row_weight


class LinearSVM(Family):
    name = "linear_svm"
    estimators = {"classification": LinearSVC, "regression": LinearSVR}
    preparation = Preparation(scale_target=True)  # liblinear penalises the intercept too.
    target_units = ("epsilon",)
    cheap_work, fit_growth = 1e5, 1.5  # With more rows, liblinear also takes more steps.

    def space(self, data: DataProfile) -> Space:
        unit = _unit(data)
        if data.classification:
            return Space(
                C=Float(1e-4 * unit, 1e2 * unit, log=True),
                penalty=Choice(
                    {
                        "l2": Space(loss=Choice(["squared_hinge", "hinge"])),
                        "l1": Space(loss=Fixed("squared_hinge")),
                    }
                ),
                **data.class_weight(),
            )
        y = data.y_scale
        return Space(
            # The squared loss wants a C free of the target's unit, the absolute loss one in that unit.
            C=Float(1e-4 * unit * min(y, 1), 1e2 * unit * max(y, 1), log=True),
            loss=Choice(["epsilon_insensitive", "squared_epsilon_insensitive"]),
            epsilon=Float(1e-3 * y, y, log=True),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        """A squared loss and a small C, which liblinear solves in a few steps."""
        if data.classification:
            return [{"C": 0.1 * _unit(data), "penalty": "l2", "loss": "squared_hinge"}]
        return [
            {"C": 0.1 * _unit(data), "loss": "squared_epsilon_insensitive", "epsilon": 1e-3 * data.y_scale}
        ]

    def allows(self, params: ReadOnlyParams) -> bool:
        needs_dual = params.get("loss") in ("hinge", "epsilon_insensitive") or params.get("dual") is True
        needs_primal = params.get("penalty") == "l1" or params.get("dual") is False
        return not (needs_dual and needs_primal)
