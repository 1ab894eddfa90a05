"""Checks for the authors of families. They need no test runner."""

from optuna_zoo.testing.checks import check_family

__all__ = ["check_family"]
