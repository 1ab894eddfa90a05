"""Harrell's concordance index, in n log n time."""

import numpy as np

from optuna_zoo._types import Target, Vector
from optuna_zoo.data.survival import as_outcomes


def concordance(y: Target, risk: Vector, sample_weight: "Vector | None" = None) -> float:
    """Of the pairs in which one row is known to have outlasted the other, the share where its risk is lower.

    Equal risks count as a half. A row that is censored at the time of an event has outlasted it, and two
    events at one time are no pair. A pair's weight is the product of its rows' weights.
    """
    outcomes, risk = as_outcomes(np.asarray(y), signed=True), np.ravel(risk)
    if np.isnan(risk).any():
        return np.nan
    weights = np.ones(len(risk)) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    # A row has outlasted the events of all later turns.
    turn = 2 * np.unique(-outcomes["time"], return_inverse=True)[1] + outcomes["event"]
    as_event, by_turn = weights * outcomes["event"], np.bincount(turn, weights)
    pairs = as_event @ (np.cumsum(by_turn) - by_turn)[turn]
    if not pairs > 0:
        raise ValueError("The concordance is undefined here: no row is known to have outlasted an event.")
    ranks = np.unique(risk, return_inverse=True)[1]
    right, wrong = (_rising_pairs(turn, each, weights, as_event) for each in (ranks, ranks.max() - ranks))
    return float(0.5 + (right - wrong) / (2 * pairs))


def _rising_pairs(turn: np.ndarray, ranks: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The sum of `first[i] * second[j]` over the pairs in which row i has a lower turn and a lower rank.

    Each pair is counted at the highest bit in which its ranks differ. Partitioning the rows by each bit keeps
    those that agree on all higher bits together and in turn, so a bit takes one pass.
    """
    rows, total = np.lexsort((-ranks, turn)), 0.0
    for bit in reversed(range(int(ranks.max()).bit_length())):
        higher_bits, is_set = ranks[rows] >> (bit + 1), (ranks[rows] >> bit) % 2 == 1
        opens_run = np.diff(higher_bits, prepend=-1) != 0
        lower = first[rows] * ~is_set
        before = np.cumsum(lower) - lower
        total += (second[rows] * is_set) @ (before - before[opens_run][np.cumsum(opens_run) - 1])
        rows = np.concatenate([rows[~is_set], rows[is_set]])
    return total
