"""Seeds."""

import copy
from numbers import Integral

import numpy as np

from optuna_zoo._types import RandomState


def as_seed(random_state: RandomState) -> int | None:
    """A plain seed. A generator is copied, so it gives the same seed each time."""
    if random_state is None:
        return None
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(copy.deepcopy(random_state).bytes(4)) >> 1
    if not (isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32):
        raise ValueError(f"random_state must be a whole number from 0 to 2**32 - 1, not {random_state!r}.")
    return int(random_state)
