"""Plain scikit-learn estimators that work without tuning."""

from optuna_zoo.estimators.prepared import PreparedModel

__all__ = ["PreparedModel"]
