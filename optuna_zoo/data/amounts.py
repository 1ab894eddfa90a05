"""Numbers as people type them: `$1,200.50`, `12.5%`, `1.200,50 €`, `(300)`, `15.7K`, `36 months`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_zoo._migration import Stored
from optuna_zoo.data.cells import LONGEST_VALUE, parsed_cells

_TRUTHS = {"true": 1.0, "false": 0.0}
_SIGNS = "$€£¥₹₩₽₺₪₫฿₴₦₱"
_CURRENCY = rf"[A-Z]{{0,2}}[{_SIGNS}]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|MXN|Rs\.?"
_MINUS = r"\-\N{MINUS SIGN}\N{EN DASH}"
_AMOUNT = re.compile(
    rf"(?P<bound>[<>≤≥~]?=?)\s*+(?P<lead>[(+{_MINUS}]?)\s*+(?P<currency>{_CURRENCY})?\s*+"
    rf"(?P<words>\D*?)(?P<sign>[(+{_MINUS}]?)"
    r"(?P<digits>(?:(?<![^\W\d])[.,])?\d(?:[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*\d)?)"
    r"(?P<power>[eE][-+]?\d{1,3}(?!\d))?(?P<after>.*)",
    re.DOTALL,
)
_MINUS_BEHIND = re.compile(rf"-\s*(?:{_CURRENCY})?")
# Groups of three digits, or India's groups of two before the last three.
_GROUPS = r"[1-9]\d{{0,2}}(?:{0}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
_SPACERS = r"'\N{RIGHT SINGLE QUOTATION MARK}\s"
_DIGITS = {
    ".": re.compile(rf"(?P<whole>\d*|{_GROUPS.format(f'[,{_SPACERS}]')})(?:\.(?P<fraction>\d+))?"),
    ",": re.compile(rf"(?P<whole>\d*|{_GROUPS.format(f'[.{_SPACERS}]')})(?:,(?P<fraction>\d+))?"),
}
SIZES = {
    **dict.fromkeys(("k", "K", "thousand", "Thousand"), 3),
    **dict.fromkeys(("m", "M", "mn", "MM", "million", "Million"), 6),
    **dict.fromkeys(("b", "B", "bn", "billion", "Billion"), 9),
    **dict.fromkeys(("T", "tn", "trillion", "Trillion"), 12),
}
_ALSO_UNITS = {"m", "MM", "b", "B", "T", "tn"}  # One of these alone may be metres, bytes or tonnes.
_SUFFIX = re.compile(r"\s?([^\W\d_]{1,8})(?![^\W_])")
# A bound, a plus and up to two words, such as "< year", "+" or "sq m2".
_UNIT = re.compile(r"[<>≤≥~=+ ]*+(?:[^\d\s#]{1,14}(?:(?<=[a-z])[23])? ?){0,2}")
_PADDED = re.compile(r"(?<![\d.,])0\d|[.,]0*[1-9]\d*0(?![\d.,])")
_FEWEST_DOTTED = 10  # Fewer numbers may all have three decimals by chance.


@dataclass(frozen=True)
class AmountFormat(Stored):
    """How a column writes its numbers.

    Attributes:
        decimal: The decimal mark. None if no cell was text, so that nothing shows what a comma would mean.
        multipliers: The suffixes that scale a number, as in `15.7K`.
        padded: Cells that differ from another only by their zeros, as `1.10` does from `1.1`.
    """

    decimal: str | None = None
    multipliers: tuple[str, ...] = ()
    padded: frozenset[str] = frozenset()

    def parse(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's first number and what is left over. Text with no number is left over whole."""
        parsed = [self._parse(text) for text in texts]
        if self.padded:
            parsed = [
                (number, re.sub(r"\d", "0", text) if text in self.padded else leftover)
                for text, (number, leftover) in zip(texts, parsed, strict=True)
            ]
        return np.array(parsed, dtype=parsed_cells(np.float64))

    @property
    def rival(self) -> "AmountFormat":
        """The same format with the other decimal mark."""
        return replace(self, decimal="." if self.decimal == "," else ",")

    def _parse(self, text: str) -> tuple[float, str]:
        if len(text) > LONGEST_VALUE:
            return math.nan, text
        if self.decimal != "," or "." not in text:
            number = _plain_number(text)
            if not math.isnan(number):
                return number, ""
        amount = _AMOUNT.fullmatch(text)
        digits = amount and self.decimal and _DIGITS[self.decimal].fullmatch(amount["digits"])
        if not amount or not digits:
            return math.nan, text
        after, signs = amount["after"], amount["lead"] + amount["sign"]
        if "(" in signs:
            after = after.replace(")", "", 1)
        if _MINUS_BEHIND.fullmatch(after):
            after, signs = after[1:], "-"
        power = int(amount["power"][1:]) if amount["power"] else 0
        if self.multipliers and (suffix := _SUFFIX.match(after)) and suffix[1] in self.multipliers:
            power, after = power + SIZES[suffix[1]], after[suffix.end() :]
        whole = re.sub(r"\D", "", digits["whole"])
        number = float(f"{whole}.{digits['fraction'] or 0}e{power}")
        unit = (amount["currency"] or "") + (amount["words"] and amount["words"] + "#") + after.strip()
        unit = unit.removesuffix("s") if len(unit) > 3 else unit  # "1 year" and "2 years" have one unit.
        return -number if signs.strip("+") else number, f"{amount['bound']} {unit}".strip()


def _plain_number(text: str) -> float:
    """NaN unless the text is a number as programs write it, or a truth value."""
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return _TRUTHS.get(text.lower(), math.nan)


def are_amounts(parsed: np.ndarray) -> np.ndarray:
    """Which of the parsed cells are a number with at most a unit, rather than a range or a phrase."""
    units = set(filter(is_unit, set(parsed["leftover"])))
    return ~np.isnan(parsed["value"]) & np.array([text in units for text in parsed["leftover"]], dtype=bool)


def is_unit(leftover: str) -> bool:
    return _UNIT.fullmatch(leftover[:LONGEST_VALUE]) is not None


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def find_format(texts: Sequence[str], name: Hashable, decimal: str | None = None) -> AmountFormat:
    """The format that reads most of these distinct texts.

    `decimal` is the mark to take where both fit; without it, that is an error.
    """
    typed = [text for text in texts if len(text) <= LONGEST_VALUE and math.isnan(_plain_number(text))]
    point = AmountFormat(".", _multipliers(typed, every_cell=len(typed) == len(texts)))
    by_point, by_comma = point.parse(texts), point.rival.parse(texts)
    if _decimal_mark(texts, by_point, by_comma, name, decimal) == ",":
        return replace(point.rival, padded=_padded(texts, by_comma))
    return replace(point, padded=_padded(texts, by_point))


def _multipliers(texts: list[str], every_cell: bool) -> tuple[str, ...]:
    """The suffixes that are sizes here. In `1A` and `1B`, `5 m`, or a column of only `300 K`, none is."""
    amounts = [amount for amount in map(_AMOUNT.fullmatch, texts) if amount]
    suffixes = [suffix for amount in amounts if (suffix := _SUFFIX.match(amount["after"]))]
    counts = Counter(suffix[1] for suffix in suffixes)
    sizes = counts.keys() & SIZES.keys()
    letters = sum(n for suffix, n in counts.items() if len(suffix) == 1 and suffix not in sizes)
    is_money = any(amount["currency"] for amount in amounts)
    is_spaced_letter = all(re.fullmatch(r"\s.", suffix[0]) for suffix in suffixes)
    has_billions = any(amount["after"] == "B" and "." in amount["digits"] for amount in amounts)
    is_plain = bool(sizes - _ALSO_UNITS) and not (every_cell and is_spaced_letter)
    is_clear = len({SIZES[size] for size in sizes}) > 1 or (sizes and is_money) or is_plain or has_billions
    return tuple(SIZES) if is_clear and letters <= len(suffixes) / 10 else ()


def _padded(texts: Sequence[str], parsed: np.ndarray) -> frozenset[str]:
    spellings = defaultdict(list)
    for i in np.flatnonzero(np.isin(parsed["value"], _repeated(parsed["value"]))).tolist():
        spellings[parsed[i].item()].append(texts[i])
    differing = (
        alike for alike in spellings.values() if len({re.sub(r"\D", "", text) for text in alike}) > 1
    )
    return frozenset(text for alike in differing for text in alike if _PADDED.search(text))


def _repeated(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def _decimal_mark(
    texts: Sequence[str], by_point: np.ndarray, by_comma: np.ndarray, name: Hashable, preferred: str | None
) -> str:
    points, commas = by_point["value"], by_comma["value"]
    only_point = np.flatnonzero(np.isnan(commas) & ~np.isnan(points))
    only_comma = np.flatnonzero(np.isnan(points) & ~np.isnan(commas))
    if not preferred and min(len(only_point), len(only_comma)) > max(_FEWEST_DOTTED, len(texts) / 10):
        raise ValueError(
            f"Column {name!r} mixes two decimal marks: {texts[only_point[0]]!r} and "
            f"{texts[only_comma[0]]!r}. Convert it to numbers, or pass columns={{{name!r}: 'category'}}."
        )
    if len(only_point) or len(only_comma):
        return "," if len(only_comma) > len(only_point) else "."
    finite = np.flatnonzero(np.isfinite(points))
    unclear = finite[points[finite] != commas[finite]]
    if not len(unclear) or preferred:
        return preferred or "."
    first, units = unclear[0], set(by_point["leftover"][finite])
    n_short = len(finite) - len(unclear)
    some_short = n_short > 2  # Nobody writes decimals as "950" beside "1,200".
    if "," in texts[first]:
        if some_short or (n_short and len(unclear) >= _FEWEST_DOTTED):
            return "."
        if any(is_currency(unit) for unit in units if "€" not in unit):
            return "."
    elif not some_short or len(unclear) < _FEWEST_DOTTED:
        if not any("€" in unit for unit in units):
            return "."
    elif any(units):
        return ","
    raise ValueError(
        f"Column {name!r} fits two readings: {texts[first]!r} may be {points[first]:g} or "
        f"{commas[first]:g}. Pass columns={{{name!r}: 'number'}} for the first, "
        f"or columns={{{name!r}: 'decimal comma'}} for the second."
    )
