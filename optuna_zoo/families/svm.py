"""Kernel support vector machines."""

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import euclidean_distances, pairwise_kernels
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

from optuna_zoo._types import Estimator, Params, ReadOnlyParams
from optuna_zoo.data.folds import Fold
from optuna_zoo.families._base import Family, for_each
from optuna_zoo.families._portfolio import learned, times
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.space import Choice, Fixed, Float, Int, Space
from optuna_zoo.space.tree import Node
from optuna_zoo.training import Trainer
from optuna_zoo.training.shared_work import SharedWorkTrainer, Shortcut

_KERNEL_ROWS = 4000  # 128 MB for one kernel matrix.


class SVM(Family):
    name = "svm"
    portfolio = learned("svm")
    estimators = {"classification": (SVC, NuSVC), "regression": (SVR, NuSVR)}
    max_rows, fit_growth = 4000, 2.0
    target_units = ("C", "epsilon", "tol")
    cheap_work = 2.5e4
    needs = for_each("degree coef0", {"kernel": "poly"})

    def space(self, data: DataProfile) -> Space:
        gamma, y = 1 / data.spread, data.y_scale
        nodes: dict[str, Node] = {"C": Float(1e-2 * y / data.row_weight, 1e3 * y / data.row_weight, log=True)}
        if isinstance(data.model, NuSVC):
            # Above twice the smaller class's share of any pair, the problem has no solution.
            feasible = min(2 * sizes.min() / (sizes.min() + sizes.max()) for sizes in data.class_sizes)
            nodes = {"nu": Float(0.02 * feasible, 0.9 * feasible)}
        elif isinstance(data.model, NuSVR):
            nodes["nu"] = Float(0.05, 1.0)
        elif not data.classification:
            nodes["epsilon"] = Float(1e-3 * y, y, log=True)
        if not data.classification:
            nodes["tol"] = Fixed(1e-3 * y)  # The solver's tolerance is in the target's unit.
        if isinstance(data.model, SVC):
            nodes |= data.class_weight()
        return Space(
            **nodes,
            kernel=Choice(
                {
                    "rbf": Space(gamma=Float(gamma / 300, gamma * 100, log=True)),
                    "linear": Space(),
                    # C and coef0 already span the polynomial's gamma.
                    "poly": Space(degree=Int(2, 5), coef0=Float(0.0, 2.0), gamma=Fixed(gamma)),
                    "sigmoid": Space(gamma=Float(gamma / 300, gamma, log=True), coef0=Float(-1.0, 1.0)),
                }
            ),
        )

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        return times(setting, C=data.y_scale / data.row_weight, gamma=1 / data.spread, epsilon=data.y_scale)

    def trainer(self, data: DataProfile) -> Trainer:
        return SharedWorkTrainer(self.owns, self.shortcut)

    def shortcut(self, model: Estimator, fold: Fold) -> Shortcut | None:
        """One matrix product gives the kernel far sooner than libsvm's loops, unless rows are short."""
        X, valid = fold.train.X, fold.features.prepared
        if (
            not isinstance(X, np.ndarray)
            or len(X) < 300
            or max(len(X), len(valid)) > _KERNEL_ROWS
            or X.shape[1] < 16
        ):
            return None
        rare = (
            hasattr(fold.train.target, "classes_")
            and np.unique(fold.train.y, return_counts=True)[1].min() < 3
        )
        if (
            rare
            or model.kernel not in ("rbf", "linear", "poly", "sigmoid")
            or (isinstance(model.gamma, str) and model.kernel != "linear")
        ):
            return None
        if model.kernel == "rbf":
            distances = fold.shared.get(SVM) or [
                euclidean_distances(rows, X, squared=True) for rows in (X, valid)
            ]
            if sum(each.nbytes for each in distances) <= fold.room:
                fold.shared[SVM] = distances
            kernels = [np.exp(scaled := -model.gamma * each, out=scaled) for each in distances]
        else:
            options = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
            kernels = [
                pairwise_kernels(rows, X, model.kernel, filter_params=True, **options) for rows in (X, valid)
            ]
        saved = 5e-10 * len(X) ** 2 * X.shape[1]
        return Shortcut(clone(model).set_params(kernel="precomputed"), kernels[0], kernels[1], saved)

    def default_position(self, data: DataProfile) -> Params:
        return {"gamma": 1 / data.spread}

    def settings(self, data: DataProfile) -> Params:
        return {"max_iter": max(100_000, 30 * data.n_rows)}  # libsvm may otherwise never return.
