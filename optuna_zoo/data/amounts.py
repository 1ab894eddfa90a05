"""Numbers as people type them: `$1,200.50`, `12.5%`, `1.200,50 €`, `(300)`, `36 months`."""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

_TRUTHS = {"true": 1.0, "false": 0.0}
_SIGNS = "$€£¥₹₩₽₺₪₫฿₴₦₱"
_CURRENCY = rf"[A-Z]{{0,2}}[{_SIGNS}]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|MXN|Rs\.?"
_MINUS = r"\-\N{MINUS SIGN}\N{EN DASH}"
_AMOUNT = re.compile(
    rf"[<>≤≥~]?=?\s*(?P<lead>[(+{_MINUS}]?)\s*(?P<before>{_CURRENCY})?\s*(?P<sign>[(+{_MINUS}]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*\d)?)"
    r"(?P<power>[eE][-+]?\d+)?(?P<trail>-?)"
    rf"\)?\s*(?P<after>{_CURRENCY}|[%‰]|(?:°|[^\W\d_])[^\W\d_]{{0,11}}[23]?(?:/[^\W\d_]+)?\.?)?\)?"
)
# Groups of three digits, or India's groups of two before the last three.
_GROUPS = r"[1-9]\d{{0,2}}(?:{0}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
_SPACERS = r"'\N{RIGHT SINGLE QUOTATION MARK}\s"
_DIGITS = {
    ".": re.compile(rf"(?P<whole>\d*|{_GROUPS.format(f'[,{_SPACERS}]')})(?:\.(?P<fraction>\d+))?"),
    ",": re.compile(rf"(?P<whole>\d*|{_GROUPS.format(f'[.{_SPACERS}]')})(?:,(?P<fraction>\d+))?"),
}
_NOT_DIGIT = re.compile(r"\D")
_FEWEST_DOTTED = 10  # Fewer numbers may all have three decimals by chance.


@dataclass(frozen=True)
class AmountFormat:
    """How a column writes its numbers.

    Attributes:
        decimal: The decimal mark.
        units: The currencies or units beside the numbers. None admits any.
    """

    decimal: str = "."
    units: tuple[str, ...] | None = None

    def parse(self, texts: Sequence[str]) -> np.ndarray:
        """NaN where the text is no such number."""
        return np.array([self._parse(text) for text in texts], dtype=np.float64)

    def _parse(self, text: str) -> float:
        if self.decimal == "." or "." not in text:
            number = plain_number(text)
            if not math.isnan(number):
                return number
        amount = _AMOUNT.fullmatch(text)
        digits = amount and _DIGITS[self.decimal].fullmatch(amount["digits"])
        if not amount or not digits or (self.units and _unit(amount) not in ("", *self.units)):
            return math.nan
        whole = _NOT_DIGIT.sub("", digits["whole"])
        number = float(f"{whole}.{digits['fraction'] or 0}{amount['power'] or ''}")
        negative = (amount["lead"] + amount["sign"] + amount["trail"]).strip("+")
        return -number if negative else number


def plain_number(text: str) -> float:
    """NaN unless the text is a number as programs write it, or a truth value."""
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return _TRUTHS.get(text.lower(), math.nan)


def _unit(amount: re.Match[str]) -> str:
    unit = (amount["before"] or "") + (amount["after"] or "")
    return unit.removesuffix("s") if len(unit) > 3 else unit  # "1 year" and "2 years".


def find_format(texts: Sequence[str], name: Hashable, preferred: str | None = None) -> AmountFormat:
    """The format that reads most of these distinct texts.

    `preferred` is the decimal mark to take where both fit; without it, that is an error.
    """
    amounts = [amount for amount in map(_AMOUNT.fullmatch, texts) if amount]
    units = _units([_unit(amount) for amount in amounts])
    point = AmountFormat(".", units)
    comma = AmountFormat(",", units)
    by_point = point.parse(texts)
    by_comma = comma.parse(texts)
    only_point = np.isnan(by_comma) & ~np.isnan(by_point)
    only_comma = np.isnan(by_point) & ~np.isnan(by_comma)
    if only_point.any() or only_comma.any():
        return comma if only_comma.sum() > only_point.sum() else point
    unclear = [text for text, a, b in zip(texts, by_point, by_comma, strict=True) if abs(a - b) > 0]
    if not unclear:
        return point
    if preferred:
        return AmountFormat(preferred, units)
    n_short = len(amounts) - len(unclear)
    some_short = n_short > 2  # "950" beside "1,200": nobody writes decimals so.
    if "," in unclear[0]:
        if n_short and len(unclear) >= _FEWEST_DOTTED:
            return point
        if some_short or any(re.fullmatch(_CURRENCY, unit) for unit in units if "€" not in unit):
            return point
    elif not some_short or len(unclear) < _FEWEST_DOTTED:
        if not any("€" in unit for unit in units):
            return point
    elif any(units):
        return comma
    raise ValueError(
        f"Column {name!r} fits two readings: {unclear[0]!r} may be {point.parse(unclear[:1])[0]:g} or "
        f"{comma.parse(unclear[:1])[0]:g}. Pass columns={{{name!r}: 'number'}} for the first, "
        f"or columns={{{name!r}: 'decimal comma'}} for the second."
    )


def _units(found: list[str]) -> tuple[str, ...]:
    """Currencies may be mixed. Of other units only a prevailing one counts: "12A" and "12B" are codes."""
    units, counts = np.unique(found, return_counts=True)
    return tuple(
        str(unit)
        for unit, n in zip(units, counts, strict=True)
        if unit in ("", "%") or re.fullmatch(_CURRENCY, unit) or n > len(found) / 2
    ) or ("",)
