"""A value's normal form, how it compares with others, and whether a text holds it."""

import re
import unicodedata
from bisect import bisect_left
from dataclasses import replace
from datetime import date
from decimal import Decimal

from harness.core.memo import Memo
from harness.core.questions import ValueType
from harness.research.values import attached, dates, durations, money, names, numbers, places
from harness.research.values.text import (
    WORD_END,
    WORD_START,
    Mention,
    composed,
    fold,
    readable,
)

_READERS = {
    "date": dates.mentions,
    "duration": durations.mentions,
    "number": numbers.mentions,
    "money": money.mentions,
    "place": places.mentions,
    "name": names.mentions,
    "names": names.mentions,
}
_QUANTITIES = ("date", "duration", "number", "money")
_AMOUNT = re.compile(r"(-?\d+(?:\.\d+)?)(?: ([A-Z]{3}))?")
# The words that may stand before a value, and those that may not follow it.
_QUALIFIER = re.compile(
    r"(?:(?:at (?:least|most)|up to|about|around|approx(?:imately|\.)?|roughly|within|every|on|the"
    r"|as of|effective|capped at|(?:not? )?(?:more|less|fewer) than|over|under|an?|of|total"
    r"|m(?:in|ax)(?:imum|\.)?|n ?=|[~≈<>≤≥]|约|大约|至少|最多|不超过|不少于|每[年月日天])\s*){0,4}",
    re.IGNORECASE,
)
_CHANGES_AMOUNT = re.compile(
    r"[,\s]*(?:(?:plus|minus|less|times|x|or|and|to|[kmb])\b|[-–+×*/:]\s*\W?\d|\d|[至到或加])",
    re.IGNORECASE,
)
_CHANGES_DATE = re.compile(r"(?![,;(，（。]|unless\b|$|T?\d\d?:\d\d)|, (?:or|plus)\b")
_LONGEST_QUANTITY = 200  # characters
_BYTES_A_MENTION = 400

# A source's mentions, for the next question of the same type.
_kept: Memo[tuple[ValueType, str], list[Mention]] = Memo(10_000_000)


def mentions(type: ValueType, text: str, source: str) -> list[Mention]:
    """The values of a type in readable `text`, which is all or part of `source`."""
    if type not in _READERS:
        return []
    if unicodedata.is_normalized("NFC", text):
        return _READERS[type](text, source)
    whole, saved = composed(text)
    return [
        replace(
            each,
            start=each.start + bisect_left(saved, each.start),
            end=each.end + bisect_left(saved, each.end),
        )
        for each in _READERS[type](whole, composed(source)[0])
    ]


def read(type: ValueType, text: str, asked: str = "", order: str = "") -> list[Mention]:
    """The values of a type in a source's readable `text`, each with what is attached to it.

    The question that is `asked` picks the end of a range. `order` is that of its fellows' dates.
    """
    if (found := _kept.get((type, text))) is None:
        found = mentions(type, text, text)
        _kept.keep((type, text), found, 2 * len(text) + _BYTES_A_MENTION * (len(found) + 1))
    if type == "date":
        found = [dates.in_order(mention, text, order) for mention in found]
    return attached.understood(type, found, text, asked)


def parted(type: ValueType, text: str, source: str = "") -> tuple[str, str]:
    """Split words into a value in its normal form, and what else they say: "$5", "per month".

    Where the other words may change the value ("two years after 1996-01-01", "half of $5"),
    there is no value, and all the words are kept. Their `source` settles which dollar `$` is,
    and how `03/04/2020` reads.
    """
    said = " ".join(text.split())
    if type not in _QUANTITIES:
        return normalise(type, said) or "", ""
    readable_text = readable(said)
    found = mentions(type, readable_text, readable_text)
    if not found:
        return "", said
    start, end = found[0].start, found[0].end
    for repeated in found[1:]:  # "thirty days (30 days)"
        if repeated.value == found[0].value and said[end : repeated.start].strip() == "(":
            end = repeated.end + 1
    value = _as_in_source(type, said[start:end], source)
    before, after = said[:start].strip(), said[end:].strip().removesuffix(".")
    is_doubtful = found[0].traits and type != "number" and re.match(r"[\w%/-]", after)
    changes = _CHANGES_DATE if type == "date" else _CHANGES_AMOUNT
    if not value or is_doubtful or not _QUALIFIER.fullmatch(before) or changes.match(after):
        return "", said
    return value, f"{before} {after.lstrip(',;，； ')}".strip(" 。")


def normalise(type: ValueType, text: str) -> str | None:
    """A value in its normal form, or None if the text is not one plain value of that type."""
    typed = " ".join(text.split())
    if type not in _QUANTITIES:
        place = places.look_up(typed) if type == "place" else None
        return place.name if place else typed or None
    if len(typed) > _LONGEST_QUANTITY:
        return None
    typed = readable(typed)
    if type == "date":
        typed = re.sub(r"[T ]\d\d?:\d\d[\d:.+Z-]*$", "", typed)
    found = mentions(type, typed, typed)
    if len({mention.value for mention in found}) != 1 or found[0].other_reading:
        return None
    rest = typed[: found[0].start] + " " + typed[found[-1].end :]
    is_doubtful = found[0].traits and type != "number" and re.search(r"\w", rest)
    if type == "date" and durations.mentions(rest, rest):
        return None  # "two years after 1996-01-01"
    if is_doubtful or re.search(r"\d", rest) or (type == "number" and rest.strip() in ("k", "M")):
        return None
    return found[0].value


def comparable(type: ValueType, value: str) -> date | Decimal | str | None:
    """What to sort and filter by: a date, a count of days, a number, an amount or folded text."""
    if type not in _QUANTITIES:
        return fold(value)
    measured = _measure(type, value)
    return _measure(type, normalise(type, value) or "") if measured is None else measured


def currency(value: str) -> str:
    """The ISO 4217 code of an amount in its normal form, or "" if it has none."""
    found = _AMOUNT.fullmatch(value)
    return found[2] or "" if found else ""


def key(type: ValueType, value: str) -> str:
    """What equal values share, such as `1 year` and `12 months`."""
    if type == "duration":
        length = durations.seconds(value)
        return value if length is None else numbers.plain(length)
    if type in _QUANTITIES:
        return value
    place = places.look_up(value) if type == "place" else None
    return names.key(place.english if place else value)


def bears_out(type: ValueType, value: str, quote: str, document_text: str) -> bool:
    """Whether a quote holds the value, however it is written there."""
    quote, source = readable(quote), readable(document_text)
    if _spans(type, value, quote, source):
        return True
    places_read = _spans_as_read(type, value, source)
    return any(
        quote in source[max(0, end - len(quote)) : start + len(quote)] for start, end in places_read
    )


def _as_in_source(type: ValueType, written: str, source: str) -> str | None:
    """The normal form of one value, where its source settles what it leaves open."""
    value = normalise(type, written)
    for there in mentions(type, readable(written), source)[:1] if source else ():
        if type == "date" and not there.other_reading:
            return there.value
        if type == "money" and value and currency(value):
            return value.replace(currency(value), currency(there.value))
    return value


def _measure(type: ValueType, value: str) -> date | Decimal | None:
    if type == "date":
        return dates.first_day(value)
    if type == "duration":
        length = durations.seconds(value)
        return None if length is None else length / durations.SECONDS["day"]
    found = _AMOUNT.fullmatch(value)
    return Decimal(found[1]) if found else None


def _spans(type: ValueType, value: str, text: str, source: str) -> list[tuple[int, int]]:
    normal = normalise(type, value)
    if normal is None:
        return []
    found = mentions(type, text, source)
    spans = [(each.start, each.end) for each in found if _holds(type, each, normal)]
    if type in _QUANTITIES or (type == "place" and places.look_up(normal)):
        return spans
    letters = re.findall(r"[^\W_]", normal.replace("&", "and"))
    spelled = r"[\W_]{0,4}".join(letters).replace(r"a[\W_]{0,4}n[\W_]{0,4}d", "(?:and|&)")
    if letters:
        start = WORD_START if letters[0].isascii() else ""
        end = WORD_END if letters[-1].isascii() else ""
        spans += [each.span() for each in re.finditer(start + spelled + end, text, re.IGNORECASE)]
    return spans


def _spans_as_read(type: ValueType, value: str, source: str) -> list[tuple[int, int]]:
    """Where a source means the value by a figure and what is attached to it."""
    normal = normalise(type, value)
    if normal is None or type not in _QUANTITIES:
        return []
    return [
        (each.start, each.end)
        for each in read(type, source)
        if _holds(type, each, normal) or each.other_reading == normal
    ]


def _holds(type: ValueType, mention: Mention, value: str) -> bool:
    if type == "date":
        return mention.value.startswith(value) or mention.other_reading == value
    if type == "money" and not (currency(value) and currency(mention.value)):
        return _measure(type, value) == _measure(type, mention.value)
    return key(type, mention.value) == key(type, value)
