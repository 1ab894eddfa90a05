"""A `TrialSpec` in, a `TrialResult` out."""

from optuna_zoo.evaluation.evaluator import Evaluator
from optuna_zoo.evaluation.trial import Config, Deadline, Fidelity, Keep, Seconds, TrialResult, TrialSpec

__all__ = ["Config", "Deadline", "Evaluator", "Fidelity", "Keep", "Seconds", "TrialResult", "TrialSpec"]
