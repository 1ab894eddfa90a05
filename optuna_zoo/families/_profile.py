"""What a family may know when it sets its ranges."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from optuna_zoo._types import Estimator, Matrix, ReadOnlyParams
from optuna_zoo.data.folds import Prepared, cells
from optuna_zoo.data.table import as_table
from optuna_zoo.data.target import TaskName
from optuna_zoo.families._losses import DEVIANCES, power_of
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Choice


@dataclass(frozen=True, repr=False)
class DataProfile:
    """The problem as the model will meet it, after preparation. A family's `space` is given one.

    Attributes:
        model: The user's estimator.
        given: What the user fixed, as values, or asked to search, as nodes.
        arguments: What `given` holds for the model itself, with the user's arguments for its `fit`.
        n_rows: The distinct training rows of the smallest fold.
        class_sizes: For each fold, the training rows of each class in it. Empty for regression.
        independent: Rows have no groups, order or repeats, so a model may validate on a random part.
        reweigh: The classes are uneven and the score may gain from weighting them.
        streamed: The rows stay on disk, and the model trains with `partial_fit`.
        labelled: Trials are scored against labels. For anomalies, they may not be.
        by_agreement: With no labels and no `scoring`, they are scored against the default `Consensus`.
        scalable: A detector's space may hold "scaler".
        nested: The model is a part of a pipeline or another meta-estimator.
        path: The prefix of the model's parameters, if it is the last step of a pipeline, and "" if it
            stands alone. A trainer can reach it only in those places; elsewhere this is None.
        own_space: The user's space replaces the family's.
        spelling: The user's own spelling of a parameter, where it is an alias.
        width_varies: A searched step before it may change the number of columns.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.neighbors import NearestCentroid
        >>> class Centroids(oz.Family):
        ...     name = "centroids"
        ...     estimators = {"classification": NearestCentroid}
        ...     def space(self, data: oz.DataProfile):
        ...         return oz.Space(shrink_threshold=oz.Float(0.01, data.n_columns / data.n_classes))
        >>> oz.register(Centroids())
        >>> oz.get_space("centroids", *load_iris(return_X_y=True))["shrink_threshold"]
        Float(0.01, 1.333)
    """

    task: TaskName
    model: Estimator
    given: ReadOnlyParams
    arguments: ReadOnlyParams
    n_rows: int
    class_sizes: list[np.ndarray]
    independent: bool
    reweigh: bool
    streamed: bool
    prepare: Callable[[], Prepared]
    own_space: bool
    spelling: Mapping[str, str]
    path: str | None = ""
    labelled: bool = True
    scalable: bool = False
    nested: bool = False
    width_varies: bool = False
    by_agreement: bool = False

    def spelled(self, name: str) -> str:
        """A parameter of `model` under the name that the whole search knows it by."""
        return self.spelling.get(f"{self.path}{name}", f"{self.path}{name}")

    @cached_property
    def parts(self) -> dict[Hashable, list]:
        """For a composite family to keep the profiles of its parts."""
        return {}

    @cached_property
    def prepared(self) -> Prepared:
        """The rows of the search, or a sample of 50,000: `X`, `y` and `weights`."""
        return self.prepare()

    @property
    def classification(self) -> bool:
        return self.task == "classification"

    @property
    def n_classes(self) -> int:
        return max(map(len, self.class_sizes), default=0)

    @cached_property
    def table(self) -> pd.DataFrame | sparse.spmatrix:
        return as_table(self.prepared.X)

    @property
    def n_columns(self) -> int:
        return int(self.table.shape[1])

    @property
    def width(self) -> float:
        """The values in a row, and at least 20 for the cost of the row itself."""
        return max(20, cells(self.prepared.X) / len(self.prepared.y))

    @property
    def work_a_row(self) -> float:
        """The `width`, and more with many classes."""
        return self.width * max(1, self.n_classes / 4)

    @cached_property
    def categorical(self) -> list[Hashable]:
        """The columns that reach the model as categories."""
        dtypes = {} if sparse.issparse(self.table) else self.table.dtypes
        return [name for name, dtype in dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]

    @cached_property
    def matrix(self) -> Matrix:
        """The rows as numbers, for families that take nothing else."""
        try:
            return self.table if sparse.issparse(self.table) else self.table.to_numpy(dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"This model takes only numbers ({error}). Use preprocess=True.") from None

    @cached_property
    def spread(self) -> float:
        """The mean squared distance from a row to the centre."""
        X = self.matrix
        variances = mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else np.nanvar(X, axis=0)
        return float(variances.sum()) or 1.0

    @cached_property
    def y_scale(self) -> float:
        """The target's standard deviation; 1 for classes."""
        return 1.0 if self.task != "regression" else float(np.std(self.prepared.y)) or 1.0

    def curvature(self, loss: Loss) -> float:
        """About a row's second derivative of a deviance under a log link, and 1 for any other loss."""
        if loss.name not in DEVIANCES:
            return 1.0
        mean = abs(float(np.average(self.prepared.y, weights=self.prepared.weights))) or 1.0
        return float(mean ** (2 - power_of(loss)))

    @property
    def weighted(self) -> bool:
        return self.prepared.weights is not None

    @property
    def row_weight(self) -> float:
        """The mean sample weight, which is the unit of any penalty set against a summed loss."""
        weights = self.prepared.weights
        return 1.0 if weights is None else float(weights.mean())

    def rows_over(self, parts: int, least: int, most: int) -> int:
        """A share of the rows, within bounds: the upper end for a leaf size or a neighbour count."""
        return int(np.clip(self.n_rows // parts, least, most))

    def class_weight(self) -> dict[str, Choice]:
        """The `class_weight` entry of a space, where it can help."""
        return {"class_weight": Choice([None, "balanced"])} if self.reweigh else {}

    def can_validate_inside(self, fraction: float) -> bool:
        """Whether a model may stop early on a random `fraction` of its training rows."""
        return self.independent and self.n_rows * fraction >= max(20, 2 * self.n_classes)
