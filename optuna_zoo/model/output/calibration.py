"""Makes a classifier's probabilities as sure as its out-of-fold answers warrant."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from optuna_zoo._types import Estimator
from optuna_zoo.data.target import label_codes
from optuna_zoo.model.output.base import OutOfFold, OutputStep

_FEWEST_ROWS = 1000
_FEWEST_BLENDED_ROWS = 200  # A mean of models is nearly always too shy, so it needs no proof of a gain.
_MOST_CELLS = 100_000  # Enough to fit two numbers, in under 0.1 s.
_LEAST_GAIN = 0.005  # The share of the log loss that calibration must remove.
_LEAST_ERRORS = 2.0  # The gain must exceed this many standard errors. On noise, it stays under one.
_TINY = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Calibration(OutputStep):
    """Temperature scaling: each probability becomes `(p + floor) ** power`, scaled to a sum of 1.

    Args:
        improves: Calibrate a blend's probabilities, and one model's where that clearly lowers the log loss
            or where they are shares of votes.
        completes: Give probabilities to a model that has only margins.
    """

    power: float = 1.0
    floor: float = 0.0
    improves: bool = True
    completes: bool = False

    def apply(self, answers: np.ndarray) -> np.ndarray:
        raised = (answers + self.floor) ** self.power
        return raised / raised.sum(axis=1, keepdims=True)

    def fit(self, model: Estimator, oof: OutOfFold) -> "Calibration | None":
        needed = (
            self.completes and hasattr(model, "decision_function") and not hasattr(model, "predict_proba")
        )
        fewest = _FEWEST_BLENDED_ROWS if oof.blended else _FEWEST_ROWS
        if not needed and not (self.improves and sum(len(rows) for rows, _ in oof.folds) >= fewest):
            return None
        if not oof.folds:
            return self
        assert oof.classes is not None
        shares, y, weights = oof.joined()
        rows = np.random.default_rng(0).permutation(len(y))[: _MOST_CELLS // shares.shape[1]]
        shares, codes, weights = shares[rows].astype(float), label_codes(y[rows], oof.classes), weights[rows]

        def losses(step: Calibration) -> np.ndarray:
            right = step.apply(shares)[np.arange(len(codes)), codes]
            return -weights / weights.mean() * np.log(right.clip(_TINY))

        start, bounds = np.log([1.0, 1e-3]), np.log([(0.25, 4.0), (1e-6, 0.1)])
        best = minimize(
            lambda logs: losses(Calibration(*np.exp(logs))).mean(), start, bounds=bounds, tol=1e-6
        )
        power, floor = (float(f"{value:.3g}") for value in np.exp(best.x))
        fitted = Calibration(power, floor)
        if needed or oof.blended or _are_votes(shares):
            return fitted
        before = losses(Calibration())
        gains = before - losses(fitted)
        least = max(_LEAST_GAIN * before.mean(), _LEAST_ERRORS * gains.std() / np.sqrt(len(gains)))
        return fitted if gains.mean() > least else None

    def add_to(self, model: Estimator) -> None:
        if model.threshold is not None and not hasattr(model, "predict_proba"):
            # The cut moves from the margin to the new probability, so that no label changes.
            share = model.share_at(model.threshold)
            model.threshold = float(self.apply(np.array([[1 - share, share]]))[0, 1])
        model.sharpening = self.power, self.floor

    def note(self, model: Estimator, oof: OutOfFold) -> str:
        return (
            "The final fit differs from the trial: its probabilities are calibrated on the out-of-fold "
            f"answers, by a power of {self.power:g}."
        )


def _are_votes(shares: np.ndarray) -> bool:
    """Whether the shares hold a zero or take few values, as those of forests and neighbours do.

    Such a model can give the true class no chance. That is too rare to prove a gain, yet it costs much.
    """
    return not shares.all() or 2 * len(np.unique(shares)) < len(shares)
