"""First trials that were learned on many tables. `benchmarks/portfolio.py` writes them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from optuna_zoo._types import Params, ReadOnlyParams

# Settings in the order to try them, by the fewest training rows that they are for.
Portfolio = Mapping[int, Sequence[ReadOnlyParams]]

PATH = Path(__file__).with_name("portfolios.json")
_STORED = json.loads(PATH.read_text(encoding="utf-8"))


def learned(family: str) -> Portfolio:
    return {int(rows): settings for rows, settings in _STORED.get(family, {}).items()}


def times(setting: ReadOnlyParams, **units: float) -> Params:
    """`setting`, with the parameters that have a unit multiplied by it."""
    return {name: value * units[name] if name in units else value for name, value in setting.items()}
