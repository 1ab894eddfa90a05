"""Cox's proportional hazards model, with an L2 penalty."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from optuna_zoo._types import Table, Target, Vector
from optuna_zoo.data.survival import as_outcomes, check_events
from optuna_zoo.estimators.common.parameters import check_parameters, number, parameters, positional
from optuna_zoo.estimators.common.weights import checked_weights


@parameters
class CoxRegression(BaseEstimator):
    """A linear model of the log hazard. `y` has two columns: the time, and whether the event was seen.

    Args:
        alpha: The fit maximises Breslow's partial log likelihood, less `alpha / 2` times the sum of the
            squared coefficients.

    Attributes:
        coef_: The log of each column's hazard ratio.

    Examples:
        >>> from optuna_zoo.estimators import CoxRegression
        >>> X, y = [[3.0], [2.0], [1.0], [0.0]], [[1, True], [2, True], [5, False], [4, True]]
        >>> bool(CoxRegression().fit(X, y).coef_[0] > 0)
        True
    """

    alpha: float = positional(number(1.0, "[0, inf)"))

    def fit(self, X: Table, y: Target, sample_weight: Vector | None = None) -> Self:
        check_parameters(self)
        X, outcomes = (
            validate_data(self, X, accept_sparse="csr", dtype=np.float64),
            as_outcomes(np.asarray(y)),
        )
        check_consistent_length(X, outcomes)
        weights = checked_weights(sample_weight, len(outcomes))
        X, outcomes, weights = X[weights > 0], outcomes[weights > 0], weights[weights > 0]
        check_events(outcomes)
        order = np.argsort(outcomes["time"], kind="stable")
        X, time, events = X[order], outcomes["time"][order], (weights * outcomes["event"])[order]
        log_weights = np.log(weights[order])
        log_events = np.where(events > 0, log_weights, -np.inf)
        first, last = np.searchsorted(time, time), np.searchsorted(time, time, side="right") - 1

        def loss(coef: np.ndarray) -> tuple[float, np.ndarray]:
            risk = X @ coef
            log_at_risk = np.logaddexp.accumulate((risk + log_weights)[::-1])[::-1][first]
            log_hazard = np.logaddexp.accumulate(log_events - log_at_risk)[last]
            expected = np.exp(risk + log_weights + log_hazard)
            value = events @ (log_at_risk - risk) + self.alpha * coef @ coef / 2
            return value / events.sum(), (X.T @ (expected - events) + self.alpha * coef) / events.sum()

        self.coef_ = minimize(loss, np.zeros(X.shape[1]), jac=True, method="L-BFGS-B").x
        return self

    def predict(self, X: Table) -> np.ndarray:
        """The log of each row's hazard ratio."""
        check_is_fitted(self, "coef_")
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False) @ self.coef_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags
