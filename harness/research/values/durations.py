"""Lengths of time: "two (2) years", "a 30-day trial", "the third anniversary", "三年半"."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import cache

from text_to_num import alpha2digit  # type: ignore[import-untyped]

from harness.research.values import numbers
from harness.research.values.text import LANGUAGES, Mention, without_overlaps

SECONDS = {
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": 86400,
    "business day": 86400,
    "week": 7 * 86400,
    "month": 365 * 86400 // 12,
    "year": 365 * 86400,
}
_SHORT = {"sec": "second", "min": "minute", "h": "hour", "hr": "hour", "wk": "week", "yr": "year"}
_CHINESE = {
    "年": "year", "周年": "year", "月": "month", "周": "week", "星期": "week", "天": "day",
    "日": "day", "自然日": "day", "工作日": "business day", "小时": "hour", "分钟": "minute",
    "秒": "second",
}  # fmt: skip

_UNIT = re.compile(
    r"(?:\s*\([a-z -]{3,30}\)|\))?[-\s]{0,4}(?:(?:calendar|consecutive|full|additional|more)\s+)?"
    r"(?P<business>(?:business|working)[-\s]+)?(?P<unit>[^\W\d_]+)",
    re.IGNORECASE,
)
_CHINESE_UNIT = re.compile(
    r"(?:[（(]\w{1,3}[)）]|[)）])? ?(?P<counter>[个個])?(?P<half>半)?"
    rf"(?P<unit>{'|'.join(sorted(_CHINESE, key=len, reverse=True))})(?P<half_after>半)?(?![代级度])"
)
_WORD_BEFORE = re.compile(r"\b([\w-]+)(?:\s+\(\w+\))?\s+$")
_HALF = re.compile(r"half an? (year|month|day|hour)\b|半个?(年|月|天|小时)", re.IGNORECASE)
_AND_A_HALF = re.compile(r"\s+and\s+a\s+half\b", re.IGNORECASE)
_LASTING = re.compile(
    r"(?:\b(?:last(?:s|ed)|(?:will|shall) (?:last|end)|continue[sd]?|remains?|expires?|valid|takes"
    r"|took|runs|ran)\b|持续|为期|历时)[^.。]*$"
)
_DEADLINE = re.compile(r"\b(?:within|than|least|every)\s+(?:the\s+)?$")
_JOINED = re.compile(r",?\s*(?:and\s+|零|又)?")


def mentions(text: str, source: str) -> list[Mention]:
    found = _counted_in_words(text)
    for start, end, amount in numbers.scan(text, source):
        if mention := _with_unit(text, start, end, amount):
            found.append(mention)
    for half in _HALF.finditer(text):
        unit = _CHINESE[half[2]] if half[2] else half[1].lower()
        found.append(Mention(*half.span(), _written(Decimal("0.5"), unit)))
    whole = [_with_half(text, mention) for mention in without_overlaps(found)]
    return [_with_role(text, mention) for mention in _joined(text, without_overlaps(whole))]


def seconds(value: str) -> Decimal | None:
    """The length of a duration that is in its normal form."""
    amount, _, unit = value.partition(" ")
    unit = unit.removesuffix("s")
    if unit in SECONDS and re.fullmatch(r"\d+(?:\.\d+)?", amount):
        return Decimal(amount) * SECONDS[unit]
    return None


def _with_unit(text: str, start: int, end: int, amount: Decimal) -> Mention | None:
    if amount < 0:
        return None
    if found := _CHINESE_UNIT.match(text, end):
        unit = _CHINESE[found["unit"]]
        is_date = (
            (unit == "year" and amount > 200)
            or (unit == "month" and not found["counter"])
            or (found["unit"] == "日" and text[start - 1 : start] == "月")
        )
        if is_date:
            return None
        if found["half"] or found["half_after"]:
            amount += Decimal("0.5")
        return Mention(start, found.end(), _written(amount, unit))
    found = _UNIT.match(text, end)
    if not found or found["unit"].lower() not in _units():
        return None
    unit, _ = _units()[found["unit"].lower()]
    if unit == "year" and 1900 < amount < 2100:
        return None
    if found["unit"] == "day" and re.match(r" of [A-Z]", text[found.end() : found.end() + 5]):
        return None
    if found["business"] and unit == "day":
        unit = "business day"
    is_age = re.match(r"[-\s]+(?:old|of age|ago)\b", text[found.end() : found.end() + 12])
    return Mention(start, found.end(), _written(amount, unit), ("age",) if is_age else ())


def _counted_in_words(text: str) -> list[Mention]:
    """Durations whose number is an ordinal, "a", or a word of another language."""
    found = []
    present = set(re.findall(r"\w{3,}", text.lower())) & {"anniversary", *_units()}
    if not present:
        return []
    for word in re.finditer(rf"\b(?:{'|'.join(present)})\b", text, re.IGNORECASE | re.ASCII):
        before = _WORD_BEFORE.search(text, max(0, word.start() - 24), word.start())
        if not before:
            continue
        count = before[1].lower()
        if word[0].lower() == "anniversary":
            unit = "year"
            ordinal = re.fullmatch(r"(\d+)(?:st|nd|rd|th)", alpha2digit(count, "en", threshold=0))
            amount = Decimal(ordinal[1]) if ordinal else None
        else:
            unit, language = _units()[word[0].lower()]
            if language == "ru":  # text2num has no Russian
                continue
            if language != "en":
                amount = numbers.from_words(count, language)
            else:
                amount = Decimal(1) if count in ("a", "an") and unit != "second" else None
        if amount:
            traits = ("seldom a quantity",) if count in ("a", "an") else ()
            found.append(Mention(before.start(), word.end(), _written(amount, unit), traits))
    return found


def _with_half(text: str, mention: Mention) -> Mention:
    """Take in a half that follows the unit: "two years and a half"."""
    half = _AND_A_HALF.match(text, mention.end)
    if not half:
        return mention
    amount = Decimal(mention.value.split()[0]) + Decimal("0.5")
    return Mention(mention.start, half.end(), _written(amount, _unit_of(mention.value)))


def _joined(text: str, found: list[Mention]) -> list[Mention]:
    """Make one duration of two such as "1 year and 6 months", in the smaller unit."""
    joined: list[Mention] = []
    for mention in found:
        if joined and _JOINED.fullmatch(text, joined[-1].end, mention.start):
            larger, smaller = (_unit_of(part.value) for part in (joined[-1], mention))
            if (larger, smaller) in (("year", "month"), ("week", "day"), ("hour", "minute")):
                total = sum(seconds(part.value) or Decimal(0) for part in (joined[-1], mention))
                value = _written(Decimal(total) / SECONDS[smaller], smaller)
                joined[-1] = Mention(joined[-1].start, mention.end, value)
                continue
        joined.append(mention)
    return joined


def _with_role(text: str, mention: Mention) -> Mention:
    """Mark whether the words before a duration say that something lasts so long, or is due."""
    if _DEADLINE.search(text, max(0, mention.start - 20), mention.start):
        return replace(mention, traits=(*mention.traits, "deadline"))
    if _LASTING.search(text, max(0, mention.start - 100), mention.start):
        return replace(mention, traits=(*mention.traits, "lasting"))
    return mention


def _unit_of(value: str) -> str:
    return value.partition(" ")[2].removesuffix("s")


def _written(amount: Decimal, unit: str) -> str:
    if unit == "year" and amount % 1 == Decimal("0.5"):
        amount, unit = amount * 12, "month"
    return f"{numbers.plain(amount)} {unit}" + ("" if amount == 1 else "s")


@cache
def _units() -> dict[str, tuple[str, str]]:
    """Each word for a unit of time, with the unit and the word's language."""
    from babel.units import format_unit

    units = {}
    for language in reversed(LANGUAGES):
        for unit in SECONDS.keys() - {"business day"}:
            for count in (1, 2, 5):
                word = format_unit(count, f"duration-{unit}", locale=language).split()[-1].lower()
                units[word] = unit, language
                if language == "de" and word.endswith("e"):  # the dative: "nach drei Jahren"
                    units[word + "n"] = unit, language
    for short, unit in _SHORT.items():
        units[short] = units[short + "s"] = unit, "en"
    return units
