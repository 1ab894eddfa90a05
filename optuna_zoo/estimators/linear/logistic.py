"""Logistic regression under either name of its penalty."""

from sklearn.linear_model import LogisticRegression

from optuna_zoo._types import Estimator


def penalty_of(model: Estimator, C: float) -> dict[str, float]:
    """`C`, or its inverse `alpha`, which replaces it from scikit-learn 1.10."""
    return {"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C}


def logistic_regression(C: float, max_iter: int = 100) -> LogisticRegression:
    model = LogisticRegression(max_iter=max_iter)
    return model.set_params(**penalty_of(model, C))
