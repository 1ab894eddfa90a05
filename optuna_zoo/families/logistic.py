"""Logistic regression."""

from sklearn.linear_model import LogisticRegression

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.estimators.linear.logistic import penalty_of
from optuna_zoo.families._base import Family
from optuna_zoo.families._portfolio import learned
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Space

# Before scikit-learn 1.8, l1_ratio does nothing under the default penalty.
_MIXES = {"penalty": "elasticnet"} if LogisticRegression().get_params().get("penalty") == "l2" else {}


def strength(data: DataProfile, c: float) -> dict[str, float]:
    """`c` in the data's unit, under the name that the user or else the model has for it."""
    c *= data.n_columns / data.spread / data.row_weight
    return {"C": c} if "C" in data.given else penalty_of(data.model, c)


class Logistic(Family):
    name = "logistic"
    portfolio = learned("logistic")
    estimators = {"classification": LogisticRegression}
    cheap_work = 3e5
    needs = {"l1_ratio": {"solver": "saga", **_MIXES}}

    def space(self, data: DataProfile) -> Space:
        (name,) = strength(data, 1.0)
        # The older `penalty` parameter overrules l1_ratio.
        mixed = data.given.get("penalty", "elasticnet") == "elasticnet"
        lbfgs = Space(max_iter=Fixed(1000), **({"l1_ratio": Fixed(0.0)} if mixed and not _MIXES else {}))
        saga = Space(max_iter=Fixed(200), **({"l1_ratio": Float(0.05, 1.0), **_MIXES} if mixed else {}))
        return Space(
            **{name: Float(*sorted(strength(data, c)[name] for c in (1e-4, 1e4)), log=True)},
            solver=Choice({"lbfgs": lbfgs, "saga": saga}),
            **data.class_weight(),
        )

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        return {name: value for name, value in setting.items() if name != "C"} | strength(data, setting["C"])

    def assign(self, model: Estimator, params: ReadOnlyParams) -> Estimator:
        model.set_params(**params)
        unset = getattr(model, "penalty", None) == "elasticnet" and model.l1_ratio is None
        return model.set_params(l1_ratio=0.0) if unset else model

    def allows(self, params: ReadOnlyParams) -> bool:
        has_l1 = params.get("l1_ratio") not in (0, None) or params.get("penalty") in ("l1", "elasticnet")
        return not has_l1 or params.get("solver", "saga") in ("saga", "liblinear")
