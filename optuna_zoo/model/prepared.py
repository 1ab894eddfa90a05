"""One model as a chain: read, encode, estimator, output steps.

The code that fits is imported inside the methods that fit, so a process that only predicts never loads it.
"""

import functools
import time
from collections.abc import Callable, Hashable
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from optuna_zoo._types import Estimator, Preparer, Table, TargetCoder, Vector
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.pairwise import Pairwise
from optuna_zoo.data.target import as_amounts, distinct_labels, label_codes, positive_class
from optuna_zoo.estimators.common.parameters import parameters
from optuna_zoo.model.base import Deployed, check_fitted, with_task
from optuna_zoo.model.few_rows import FEW_ROWS, has_shortcut, shortcut_answers
from optuna_zoo.model.output.links import shares_of, through_link
from optuna_zoo.model.predict_params import asks_for_raw_output, spread_in_units
from optuna_zoo.model.weights import coefficients, importances

if TYPE_CHECKING:
    from optuna_zoo.data.dataset import Rowset
    from optuna_zoo.data.folds import Prepared
    from optuna_zoo.data.order import Gap

Fit = Callable[[Estimator, "Prepared"], None]
_CACHED_METHODS = ("predict", "predict_proba", "score_samples")


@parameters
class PreparedModel(Deployed):
    """Raw rows in, the user's own labels or units out. The output steps' parameters are those of `Deployed`.

    Args:
        model: The estimator.
        features: Turns the user's table into the model's input.
        target: Codes the labels, or scales the target. It also tells the model its task.
        calibrate: Turn the model's margins into probabilities, by Platt scaling on inner folds.
        min_class_rows: Rows of a class with fewer than this are repeated, for models that split classes.
        chunked: Train with `partial_fit` on a large memory-mapped array, rather than load it.
        weight_unit: The model gets `sample_weight` divided by this.

    Attributes:
        model_: The fitted `model`. Its parameters and fitted attributes can be read from this estimator too.
        threshold_: The cut that `predict` uses, if there are two classes.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_breast_cancer
        >>> X, y = load_breast_cancer(return_X_y=True)
        >>> model = oz.tune("logistic", X, y, n_trials=2, n_jobs=1, verbose=0, random_state=0).best_estimator_
        >>> usual = model.predict(X)
        >>> eager = model.set_params(threshold=0.1).predict(X)  # Another cut needs no new fit.
        >>> bool(eager.sum() > usual.sum())
        True
    """

    model: Estimator = field(kw_only=False)
    features: Preparer
    target: TargetCoder
    calibrate: bool = False
    min_class_rows: int = 1
    chunked: bool = False
    weight_unit: float = 1.0

    def fit(
        self,
        X: Table,
        y: "Vector | Table | None" = None,
        sample_weight: "Vector | None" = None,
        groups: "Vector | None" = None,
        time: "Vector | str | None" = None,
        gap: "Gap | None" = None,
        **fit_params: Any,
    ) -> Self:
        """The columns' kinds are inferred again. Splits inside the fit respect `groups`, `time` and `gap`.

        `fit_params` go to the model.
        """
        from optuna_zoo.data.refitting import read_anew
        from optuna_zoo.model.training_rows import remember_rows

        data = read_anew(self.features, X, y, sample_weight, groups, time, gap, **fit_params)
        self.__dict__.pop("interval_", None)  # It was calibrated for the earlier fit.
        self.fit_rows(replace(data, weight_unit=self.weight_unit).rowset)
        remember_rows(self, data)
        return self

    def fit_rows(self, rowset: "Rowset", fit: Fit | None = None) -> Self:
        """Fit the preparation, then the estimator. `fit(model, prepared_rows)` replaces the latter's own."""
        from optuna_zoo.data.dataset import as_target
        from optuna_zoo.data.folds import Prepared

        X, gaps = lazily(rowset.X) if self.chunked else rowset.X, self.target.allows_gaps
        y = self._checked(as_target(rowset.y, X, allow_gaps=gaps))
        train = Prepared.fit(self.features, self.target, replace(rowset, X=X, y=y))
        self.fit_prepared(train, fit, copy=not isinstance(train.features, TablePreparer))
        if self.target.has_classes and not gaps:
            self.classes_ = distinct_labels(y)  # This includes a class whose rows all have weight zero.
        if self.target.has_classes and len(self.classes_) == 2:
            self._usual_positive = positive_class(y[np.isin(y, self.classes_)] if gaps else y)
        return self

    def fit_prepared(self, train: "Prepared", fit: Fit | None = None, *, copy: bool = True) -> Self:
        """Fit on rows that are already prepared. `copy` guards them from a model that writes into them."""
        from optuna_zoo.model.fitting.estimator import fit_estimator

        self.features_: Any = train.features
        self.target_ = train.target
        if self.target.has_classes:
            self.classes_ = self.target_.classes_
        fit_estimator(self, train, fit, copy)
        return self

    def resume(self, X: Table, y: np.ndarray, weights: np.ndarray | None, until: float) -> bool:
        """Train a fitted network further, until that `time.monotonic()`. Return whether it changed."""
        X, y, steps = (
            self.features_.transform(X),
            self.target_.transform(self._checked(y)),
            self.model_.n_steps_,
        )
        return self.model_.resume(X, y, weights, seconds=max(until - time.monotonic(), 0.05)).n_steps_ > steps

    def _checked(self, y: np.ndarray) -> np.ndarray:
        return as_amounts(y) if self.target.task == "regression" else y

    def _offers(self, method: str) -> bool:
        return hasattr(self.model, method) or (method == "predict_proba" and self.calibrate)

    def _ask(self, method: str, X: Table, **params: Any) -> Any:
        """Return the estimator's output for raw rows. Every prediction goes through this method."""
        check_fitted(self)
        predicts = method in ("predict", "predict_proba") and not asks_for_raw_output(params)
        model, features = self.predictor_ if predicts else self.model_, self.features_
        link = vars(self).get("link_") if predicts else None
        own = getattr(model, method) if link is None else functools.partial(through_link, link, model, method)
        ask = functools.partial(own, **params)
        if isinstance(rows := lazily(X) if self.chunked else X, Rows):
            return np.concatenate([ask(features.transform(chunk)) for chunk in rows.chunks()])
        reads_tables = isinstance(features, TablePreparer) and not features.schema_.sparse
        if params or not (reads_tables and predicts and link is None and has_shortcut(model)):
            return ask(features.transform(X))
        blocks = features.blocks(X)
        if 0 < len(blocks[0]) <= FEW_ROWS:
            return shortcut_answers(model, method, features.matrix(blocks))
        return ask(features.joined(blocks))

    def _answers(self, X: Table, **params: Any) -> np.ndarray:
        if not self.target.has_classes:
            return self._predicted(X, **params)
        if self._offers("predict_proba"):
            shares = self._ask("predict_proba", X, **params)
            if shares.dtype != np.float64:
                shares = shares / shares.sum(axis=1, keepdims=True, dtype=np.float64)
            return self._for_every_class(shares, 0.0)
        if self._offers("decision_function"):
            return shares_of(self.decision_function(X, **params))
        return (self._predicted(X, **params)[:, None] == self.classes_).astype(np.float64)

    def _predicted(self, X: Table, **params: Any) -> np.ndarray:
        output = self._ask("predict", X, **params)
        return self.target_.inverse_transform(output)

    def _with_spread(self, X: Table, **params: Any) -> tuple[np.ndarray, np.ndarray]:
        (mean, spread), inverse = self._ask("predict", X, **params), self.target_.inverse_transform
        return inverse(mean), spread_in_units(inverse, mean, spread)

    def margin_at(self, share: float) -> float:
        return float(logit(np.clip(share, 0, 1)) / 2)

    def share_at(self, margin: float) -> float:
        return float(expit(2 * margin))

    def _for_every_class(self, columns: np.ndarray, fill: float) -> np.ndarray:
        """Add columns for classes in `classes_` that were not in the training rows, as in a fold."""
        if len(self.target_.classes_) == len(self.classes_):
            return columns
        wide = np.full((len(columns), len(self.classes_)), fill)
        wide[:, label_codes(self.target_.classes_, self.classes_)] = columns
        return wide

    @available_if(lambda self: self._offers("decision_function"))
    def decision_function(self, X: Table, **params: Any) -> np.ndarray:
        check_fitted(self)
        if not self.target.has_classes or len(self.target_.classes_) == len(self.classes_) > 1:
            return self._ask("decision_function", X, **params)
        margins = self._ask(
            "decision_function" if len(self.target_.classes_) > 1 else "predict_proba", X, **params
        )
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        wide = self._for_every_class(margins, margins.min() - 1)
        return wide[:, 1] - wide[:, 0] if len(self.classes_) == 2 else wide

    @available_if(lambda self: self._offers("score_samples"))
    def score_samples(self, X: Table) -> np.ndarray:
        return self._ask("score_samples", X)

    @available_if(lambda self: self._offers("transform"))
    def transform(self, X: Table) -> Table:
        return self._ask("transform", X)

    @available_if(lambda self: self._offers("inverse_transform") and isinstance(self.features, AsGiven))
    def inverse_transform(self, X: Table) -> Table:
        """Available only with no preparation, since a preparation cannot be undone."""
        check_fitted(self)
        return self.model_.inverse_transform(X)

    def prepare(self, X: Table) -> Table:
        """What `model_` takes for the rows `X`: a frame with readable names, unless it is sparse."""
        check_fitted(self)
        return self._preparer.readable(X)

    @property
    def _preparer(self) -> Any:
        """The fitted `features`. While a fold is scored, `features_` wraps them with its validation rows."""
        return getattr(self.features_, "features", self.features_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns of the table that it was fitted on, if all had strings as names."""
        features = self._preparer
        names = features.schema_.names if isinstance(features, TablePreparer) else features.names_
        if not names or not all(isinstance(name, str) for name in names):
            raise AttributeError("The model was not fitted on columns with strings as names.")
        return np.array(names, dtype=object)

    @property
    def n_features_in_(self) -> int:
        if isinstance(features := self._preparer, TablePreparer):
            return features.schema_.width
        if isinstance(features, Pairwise):
            return features.width_
        return len(features.names_) if features.names_ else self.model_.n_features_in_

    @property
    def pos_label_(self) -> Hashable:
        label = vars(self).get("_usual_positive") if self.pos_label is None else self.pos_label
        return positive_class(self.classes_) if label is None else label

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """Coefficients by the user's column names and in their units; a row for each class if several."""
        return coefficients(self.model_, self._preparer, self.target_)[0]

    @property
    def intercept_(self) -> float | pd.Series:
        intercept = coefficients(self.model_, self._preparer, self.target_)[1]
        return intercept if self.target.has_classes else self._through_steps(intercept)

    @property
    def feature_importances_(self) -> pd.Series:
        """The model's importances, a booster's by gain, summed for each of the user's columns."""
        return importances(self.model_, self._preparer)

    def __getattr__(self, name: str) -> Any:
        passed_on = not name.startswith("_") and not hasattr(type(self), name) and "model_" in vars(self)
        if passed_on and (name.endswith("_") or name in ("named_steps", *self.model_.get_params(deep=False))):
            return getattr(self.model_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the validation rows and the cached answers that a model holds while a fold is scored."""
        state = {name: value for name, value in super().__getstate__().items() if name not in _CACHED_METHODS}
        return state | {"features_": self._preparer} if "features_" in state else state

    def __sklearn_clone__(self) -> Self:
        from optuna_zoo.estimators.common.protocol import fresh_with_parts

        return fresh_with_parts(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.features, Pairwise)
        return with_task(tags, self.target.task)
