"""Linear models by stochastic gradient descent."""

from sklearn.linear_model import SGDClassifier, SGDRegressor

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._base import Family, for_each
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Float, Space


class SGD(Family):
    name = "sgd"
    estimators = {"classification": SGDClassifier, "regression": SGDRegressor}
    preparation = Preparation(scale_target=True)
    target_units = ("epsilon",)
    cheap_work, streams = 1e5, True
    needs = {
        "l1_ratio": {"penalty": "elasticnet"},
        **for_each("eta0 power_t", {"learning_rate": "invscaling"}),
        "epsilon": {"loss": "huber"},
    }

    def space(self, data: DataProfile) -> Space:
        # A step beyond one over a row's squared length diverges.
        step = 1 / data.spread / data.row_weight
        eta0 = Float(1e-3 * step, step, log=True)
        rates = {"invscaling": Space(eta0=eta0, power_t=Float(0.1, 0.5)), "adaptive": Space(eta0=eta0)}
        if data.streamed:
            del rates["adaptive"]  # It adapts between passes, which `partial_fit` does not see.
        if data.classification:
            loss = Choice(["hinge", "log_loss", "modified_huber"])
            rates = {"optimal": Space(), **rates}
        else:
            margin = Space(epsilon=Float(1e-2 * data.y_scale, 2 * data.y_scale, log=True))
            loss = Choice({"squared_error": Space(), "huber": margin, "epsilon_insensitive": margin})
        return Space(
            loss=loss,
            alpha=Float(1e-7 * data.row_weight, data.row_weight, log=True),
            penalty=Choice({"l2": Space(), "l1": Space(), "elasticnet": Space(l1_ratio=Float(0.05, 0.95))}),
            learning_rate=Choice(rates),
            average=Choice([False, True]),
            **data.class_weight(),
        )

    def first_trials(self, data: DataProfile) -> list[Params]:
        step = 0.1 / data.spread / data.row_weight
        return [
            {
                "learning_rate": "invscaling" if data.streamed else "adaptive",
                "eta0": step,
                "alpha": 1e-3 * data.row_weight,
            }
        ]

    def assign(self, model: Estimator, params: ReadOnlyParams) -> Estimator:
        model.set_params(**params)
        unset = model.eta0 == 0 and model.learning_rate != "optimal"  # The default of older classifiers.
        return model.set_params(eta0=0.01) if unset else model

    def allows(self, params: ReadOnlyParams) -> bool:
        return not (params.get("alpha") == 0 and params.get("learning_rate") == "optimal")
