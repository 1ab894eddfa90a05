"""Lists of the settings under which a shortcut is known to give the right model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from optuna_zoo._types import ReadOnlyParams
from optuna_zoo.space import Float
from optuna_zoo.space.edit import possible_values

Check = Callable[[Any], bool]


@dataclass(frozen=True)
class KnownSettings:
    """Parameters of a model or of its `fit`, by the family's spelling. Whatever is not listed is unsafe.

    Attributes:
        names: Those that are safe with any value, with spaces between them.
        checks: Those that are safe only with some values.
    """

    names: str
    checks: Mapping[str, Check] = field(default_factory=dict)

    def cover(self, settings: ReadOnlyParams) -> bool:
        """Whether each setting is safe. One that is searched must be safe with all its options."""
        names = set(self.names.split())
        return all(
            value is None or (name in self.checks and self.checks[name](value))
            for name, given in settings.items()
            if name not in names
            for value in possible_values(given)
        )


def one_of(options: str) -> Check:
    """Passes these words, in any case."""
    return lambda value: isinstance(value, str) and value.lower() in options.lower().split()


def between(low: float, high: float) -> Check:
    """Passes a number or a range that lies strictly inside these bounds."""

    def check(value: Any) -> bool:
        ends = (value.low, value.high) if isinstance(value, Float) else (value,)
        return all(isinstance(end, int | float) and low < end < high for end in ends)

    return check
