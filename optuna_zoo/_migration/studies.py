"""Studies of earlier formats. A search scores the best trial again, and goes on if that agrees."""

from collections.abc import Mapping
from typing import Any

# Stored studies of "auto" are named after its families without these.
LATER_ENTRANTS = ("discriminant", "laplace_kernel")
# Earlier formats left the preparation out of these, so their values do not compare with new ones.
REDEFINED_COSTS = ("model_size", "predict_time")


def comparable(record: Mapping[str, Any], todays: Mapping[str, str]) -> dict[str, str]:
    """The stored digests, but for those that format 1 took in another way: they may hold the user's code."""
    stored = dict(record["fingerprint"])
    if record["format"] > 1:
        return stored
    return stored | {part: todays[part] for part in ("model", "scoring")}
