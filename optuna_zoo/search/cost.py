"""How a fit's time grows with its rows."""

import math
from dataclasses import dataclass

from scipy.optimize import brentq


@dataclass(frozen=True)
class Cost:
    """Seconds: `flat`, plus `growing` at `rows` rows and rising with their `power`, plus `a_row` each.

    A model that samples at most `most` rows grows no further.
    """

    rows: float
    growing: float
    power: float
    flat: float = 0.0
    a_row: float = 0.0
    most: float = math.inf

    def seconds(self, rows: float) -> float:
        return float(
            self.flat
            + self.growing * (min(rows, self.most) / min(self.rows, self.most)) ** self.power
            + self.a_row * rows
        )

    def rows_in(self, seconds: float, least: int, most: int) -> int:
        if self.seconds(most) <= seconds or least >= most:
            return most
        if self.seconds(least) >= seconds:
            return least
        return int(brentq(lambda rows: self.seconds(rows) - seconds, least, most, xtol=0.5))
