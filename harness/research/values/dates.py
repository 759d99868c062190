"""Dates, in full (`2014-05-20`) or in part (`2014-05`, `2014`)."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cache, lru_cache

from text_to_num import alpha2digit  # type: ignore[import-untyped]

from harness.research.values import money, numbers
from harness.research.values.text import (
    LANGUAGES,
    WORD_END,
    WORD_START,
    Mention,
    fold,
    without_overlaps,
)

_YEAR = re.compile(
    rf"(?<![\d$€£#.])(?:1[0-9]|2[01])\d\d(?![.,]?\d){WORD_END}|(?<=\.)(?:19|20)\d\d\b"
)
_ORDINAL = r"(?:(?:twenty|thirty)[- ])?[a-z]{3,9}(?:st|nd|rd|th)|fifth|sixth|ninth|tenth"
_DAY = rf"(?P<day>\d\d?(?:\s?(?:st|nd|rd|th|er|º))?|{_ORDINAL})"
_MONTH = r"(?P<month>[^\W\d_]{3,10})\.?"
_GAP = r"[\s,/-]{0,6}"
# What may stand before a year, the fullest form first.
_BEFORE_YEAR = [
    re.compile(rf"{WORD_START}{form}{_GAP}(?:(?:of|del?)\s+)?$", re.IGNORECASE)
    for form in (
        rf"{_DAY}\.?{_GAP}(?:day\s+)?(?:(?:of|de)\s+)?{_MONTH}",
        rf"{_MONTH}{_GAP}(?:the\s+)?{_DAY}(?!\d)",
        rf"{_MONTH} \d\d?(?:st|nd|rd|th)?(?: ?[-–] ?| to )(?P<last>{_DAY})",  # "June 9-23"
        _MONTH,
    )
]
_SHORT_YEAR = re.compile(r"\b(\d\d?)([- ])([A-Za-z]{3})\2(\d\d)\b(?![:,.]\d)")
_NUMERIC = re.compile(
    r"(?<![\d/.-])(?P<first>\d{4}|\d\d?)(?P<mark>[/.-]) ?(?P<second>\d\d?)(?P=mark) ?"
    r"(?P<third>\d{4}|\d\d?)(?!\d|[/.]\d)"
)
_YEAR_AND_MONTH = re.compile(r"\b((?:19|20)\d\d)-(0[1-9]|1[0-2])\b(?!-)")
# The year before each era's first.
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "民国": 1911, "民國": 1911}
_CHINESE = re.compile(
    rf"(?:({'|'.join(_ERAS)})\s*(\d{{1,3}}|[元一二三四五六七八九十百]{{1,5}})"
    r"|(\d{4}|[〇○零一二三四五六七八九]{4}))\s*年"
    r"(?:\s*(\d\d?|[一二三四五六七八九十]{1,2})\s*月(?:\s*(\d\d?|[一二三四五六七八九十]{1,3})\s*[日号])?)?"
)
_WITHOUT_YEAR = [
    re.compile(rf"(?=({WORD_START}(?<!\d[.,]){form}{WORD_END}(?![.,]\d)))", re.IGNORECASE)
    for form in (rf"{_DAY}\s+(?:day\s+)?(?:of\s+)?{_MONTH}", rf"{_MONTH}\s+(?:the\s+)?{_DAY}")
]
_FEWEST_FELLOWS = 2
_AGREEING = 0.9
_AMERICAN = re.compile(r"USD|United States|, [A-Z]{2} \d{5}\b")
_STATED_ORDER = re.compile(r"\b(dd[/.-]mm|mm[/.-]dd)[/.-]yy", re.IGNORECASE)


def mentions(text: str, source: str) -> list[Mention]:
    """The dates in `text`. Its `source` settles whether `03/04/2020` has its day first."""
    found = [_ending_in(year, text) for year in _YEAR.finditer(text)]
    found += [_numeric(numeric, source) for numeric in _NUMERIC.finditer(text)]
    for short in _SHORT_YEAR.finditer(text):
        if month := _months().get(fold(short[3])):
            found.append(_mention(short.span(), _full_year(short[4]), month, int(short[1])))
    for partial in _YEAR_AND_MONTH.finditer(text):
        found.append(_mention(partial.span(), int(partial[1]), int(partial[2])))
    if "年" in text:
        for chinese in _CHINESE.finditer(text):
            era, *written = chinese.groups()
            parts = [_chinese_number(part.replace("元", "1")) for part in written if part]
            parts[0] += _ERAS.get(era, 0)
            found.append(_mention(chinese.span(), *parts))
    return without_overlaps([mention for mention in found if mention])


def without_year(text: str) -> list[Mention]:
    """The days of the year in `text`, such as "March 1", in the form `--03-01`."""
    found = []
    for form in _WITHOUT_YEAR:
        for each in form.finditer(text):
            if not each["month"][0].isupper() or not is_month(each["month"]):
                continue
            day = re.match(r"\d+", alpha2digit(each["day"].lower(), "en", threshold=0))
            if day and 1 <= int(day[0]) <= 31:
                value = f"--{_months()[fold(each['month'])]:02}-{int(day[0]):02}"
                found.append(Mention(*each.span(1), value))
    return found


def shared_order(sources: Iterable[str]) -> str:
    """Which comes first, "day" or "month", in nearly all the sources that prove it. Else ""."""
    proved = Counter(_order(source)[0] for source in sources if _NUMERIC.search(source))
    del proved[""]
    for order, count in proved.items():
        if count >= max(_FEWEST_FELLOWS, _AGREEING * proved.total()):
            return order
    return ""


def in_order(mention: Mention, source: str, order: str) -> Mention:
    """Settle a date that has two readings by its fellows' `order`, unless its source leans away."""
    if not order or not mention.other_reading:
        return mention
    likely = _order(source)[1]
    if (likely, order) == ("month", "day"):  # "day" is likely merely for want of any sign.
        return mention
    value = mention.value if likely == order else mention.other_reading
    return replace(mention, value=value, other_reading="")


def is_month(word: str) -> bool:
    return fold(word) in _months()


def first_day(value: str) -> date | None:
    """The day on which a date in its normal form begins."""
    if re.fullmatch(r"\d{4}(?:-\d\d){0,2}", value):
        with suppress(ValueError):
            return date.fromisoformat(f"{value}-01-01"[:10])
    return None


def _ending_in(year: re.Match[str], text: str) -> Mention | None:
    for form in _BEFORE_YEAR:
        found = form.search(text, max(0, year.start() - 48), year.start())
        if not found or not (month := _months().get(fold(found["month"]))):
            continue
        span = found.start("last" if "last" in form.groupindex else 0), year.end()
        if "day" not in form.groupindex:
            return _mention(span, int(year[0]), month)
        if day := re.match(r"\d+", alpha2digit(found["day"].lower(), "en", threshold=0)):
            return _mention(span, int(year[0]), month, int(day[0]))
    return _mention(year.span(), int(year[0]))


def _numeric(found: re.Match[str], source: str) -> Mention | None:
    first, second, third = (int(found[part]) for part in ("first", "second", "third"))
    if len(found["first"]) == 4:
        return _mention(found.span(), first, second, third)
    is_section_number = found["mark"] == "." and len(found[0]) < len("01.02.03")
    if len(found["third"]) == 1 or (len(found["third"]) == 2 and is_section_number):
        return None
    year = _full_year(found["third"])
    day_first = _mention(found.span(), year, second, first)
    month_first = _mention(found.span(), year, first, second)
    if not day_first or not month_first or first == second:
        return day_first or month_first
    settled, likely = _order(source)
    if settled == "day" or (not settled and found["mark"] == "."):
        return day_first
    if settled == "month":
        return month_first
    taken, other = (month_first, day_first) if likely == "month" else (day_first, month_first)
    return Mention(*found.span(), taken.value, other_reading=other.value)


@lru_cache(maxsize=4)
def _order(source: str) -> tuple[str, str]:
    """Which comes first in a source's dates, "day" or "month": as proved, and as likely."""
    proved = set()
    for stated in _STATED_ORDER.findall(source):
        proved.add("day" if stated.lower().startswith("d") else "month")
    for found in _NUMERIC.finditer(source):
        first, second = int(found["first"]), int(found["second"])
        if found["mark"] != "." and len(found["third"]) > 1:
            if second <= 12 < first <= 31:
                proved.add("day")
            elif first <= 12 < second <= 31:
                proved.add("month")
    written = [_ending_in(year, source) for year in _YEAR.finditer(source)]
    spelled = [mention for mention in written if mention and not mention.traits]
    # The same date may also be spelled out.
    known = {mention.value for mention in spelled}
    for found in _NUMERIC.finditer(source):
        year, first, second = _full_year(found["third"]), int(found["first"]), int(found["second"])
        if first != second and f"{year}-{second:02}-{first:02}" in known:
            proved.add("day")
        if first != second and f"{year}-{first:02}-{second:02}" in known:
            proved.add("month")
    if spelled:
        month_first = sum(source[mention.start].isalpha() for mention in spelled) * 2 > len(spelled)
    else:
        month_first = bool(_AMERICAN.search(source)) or _counts_in_dollars(source)
    return (proved.pop() if len(proved) == 1 else ""), ("month" if month_first else "day")


def _counts_in_dollars(source: str) -> bool:
    """One "$" among amounts in another currency says nothing of where a source is from."""
    return "$" in source and money.usual_currency(source) == "USD"


def _mention(
    span: tuple[int, int], year: int, month: int | None = None, day: int | None = None
) -> Mention | None:
    try:
        value = date(year, 1 if month is None else month, 1 if day is None else day).isoformat()
    except ValueError:
        return None
    if month is None:
        return Mention(*span, value[:4], ("year only",))
    if day is None:
        return Mention(*span, value[:7], ("no day",))
    return Mention(*span, value)


def _full_year(written: str) -> int:
    year = int(written)
    if len(written) == 4:
        return year
    return year + (2000 if year < 69 else 1900)  # the rule of POSIX


def _chinese_number(written: str) -> int:
    return int(written if written.isdigit() else numbers.from_chinese(written) or 0)


@cache
def _months() -> dict[str, int]:
    from babel.dates import get_month_names

    months = {"sept": 9}
    for language in reversed(LANGUAGES):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                names = get_month_names(width, context, language)
                months |= {fold(name).rstrip("."): month for month, name in names.items()}
    # Short forms from other languages that are English words.
    return {name: month for name, month in months.items() if name not in ("set", "out", "ago")}
