"""Every date, amount, length of time and number in a text, each read as one whole value."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from harness.research.values import dates, durations, money, numbers
from harness.research.values.text import has_chinese, readable

Kind = Literal["date", "duration", "money", "percentage", "number", "reference"]

_PERCENT = re.compile(r"\)?\s?(?:%|per ?cent\b)", re.IGNORECASE)
_REFERENCE = re.compile(r"(?<![\d.])\d+(?:\.\d+){2,}")
_RAISED_POINT = re.compile(r"(?<=\d)·(?=\d)(?!10[\^⁻⁰¹²³⁴-⁹])")
_NO_ZERO = re.compile(r"(?<![^\s=<>($])\.(?=\d)")


@dataclass(frozen=True, slots=True)
class Quantity:
    """A value in its normal form, with its place in a text. A `reference` is such as 12.3.1."""

    kind: Kind
    value: str
    start: int = 0
    end: int = 0
    other_reading: str = ""

    @property
    def amount(self) -> Decimal | None:
        """Its number, without a unit. A date or a reference has none."""
        return None if self.kind in ("date", "reference") else Decimal(self.value.split()[0])

    @property
    def unit(self) -> str:
        """Its currency, its unit of time in the singular, or ''."""
        return self.value.partition(" ")[2].removesuffix("s")

    def is_like(self, other: "Quantity") -> bool:
        """Whether the two have one unit. A bare number may be of any."""
        is_bare = "number" in (self.kind, other.kind)
        return is_bare or (self.kind, self.unit) == (other.kind, other.unit)


def tidied(text: str) -> str:
    """Return the text as `quantities` reads it, with `3·57` as `3.57` and `.05` as `0.05`."""
    return _NO_ZERO.sub("0.", _RAISED_POINT.sub(".", readable(text)))


def quantities(text: str, source: str) -> list[Quantity]:
    """Return the values in tidied `text`, in order. The digits of a date are no numbers."""
    found: list[Quantity] = []
    taken = bytearray(len(text))

    def add(kind: Kind, value: str, start: int, end: int, other_reading: str = "") -> None:
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            found.append(Quantity(kind, value, start, end, other_reading))

    for each in dates.mentions(text, source):
        if "year only" not in each.traits:
            add("date", each.value, each.start, each.end, each.other_reading)
    for each in dates.without_year(text):
        add("date", each.value, each.start, each.end)
    for each in money.mentions(text, source):
        if not each.traits:
            add("money", each.value, each.start, each.end)
    for each in durations.mentions(text, source):
        if "seldom a quantity" not in each.traits:
            add("duration", each.value, each.start, each.end)
    for start, end, number in numbers.scan(text, source):
        if percent := _PERCENT.match(text, end):
            add("percentage", numbers.plain(number), start, percent.end())
        elif has_chinese(text) and text.endswith("百分之", 0, start):
            add("percentage", numbers.plain(number), start - 3, end)
        else:
            add("number", numbers.plain(number), start, end)
    for reference in _REFERENCE.finditer(text):
        add("reference", reference[0], *reference.span())
    return sorted(found, key=lambda quantity: quantity.start)
