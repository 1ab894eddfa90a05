"""Search spaces as trees."""

from optuna_zoo.space.leaves import Fixed, Float, Int
from optuna_zoo.space.tree import Choice, Space

__all__ = ["Choice", "Fixed", "Float", "Int", "Space"]
