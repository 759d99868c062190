"""Looking for the numbers, dates and names of a model's words in the passages that it cites."""

import re
from collections.abc import Iterator, Sequence

from text_to_num import alpha2digit  # type: ignore[import-untyped]

from harness.research.values import durations, naming, numbers
from harness.research.values.quantities import Quantity, quantities, tidied

# Words that state a value without a number.
_IMPLIED = {
    r"annual|annum|yearly|anniversary|\b(?:a|per|each|calendar) year|每年": "1 year",
    r"semi-?annual|half-year": "6 months",
    r"quarter|季度": "3 months",
    r"monthly|\b(?:a|per|each|calendar) month|每月": "1 month",
    r"weekly|\b(?:a|per|each) week|每周": "1 week",
    r"daily|\b(?:a|per|each) day|每[天日]": "1 day",
    r"\b(?:twice|double|both)\b": "2",
    r"\bhalf\b|一半": "50%",
}
_SECTION = re.compile(
    r"(?:\b(?:sections?|clauses?|articles?|paragraphs?|tables?|figures?)|§)\s*$", re.IGNORECASE
)
_SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:\.\d+)?|(?<![\d.,])\d+(?:,\d\d?)+(?![\d.])")
# Spaces that OCR adds, as in "9. 00" and "1s t", or loses, as in "as of1 August".
_SPLIT_BY_OCR = re.compile(
    r"(?<=\d) (?=[.,] ?\d\d\b)|(?<=\d[.]) (?=\d\d\b)|(?<=\d[snrt]) (?=[tdh]\b)"
)
_JOINED_BY_OCR = re.compile(r"(?<=[a-z]{2})(?=\d)")
_ORDINAL = re.compile(r"\b(?:[a-z]+ty[- ])?(?:first|second|third|[a-z]{3,8}th)\b", re.IGNORECASE)
_NUMBERING = re.compile(r"\d\d?(?:\.|\.\d\.?)\s+[A-Z]")
_CAPITAL = re.compile("[A-Z]")
_CODE = re.compile(r"\b[A-Z][A-Za-z0-9-]{0,24}-$")


def unsupported(
    words: str, passages: Sequence[str], *, source: str = "", asked: str = ""
) -> list[str]:
    """List the numbers, dates and names in `words` that the passages lack, as they are written.

    The whole `source` settles how its dates and amounts read, and which sections it has. A name
    in the question that was `asked` needs no passage.
    """
    said, cited = tidied(words), [tidied(passage) for passage in passages]
    source = source or "\n".join(cited)
    stated = [quantity for passage in cited for quantity in _stated(passage, source)]
    lacking, rest = [], said
    for claimed in quantities(said, source):
        written, before = said[claimed.start : claimed.end], said[: claimed.start]
        is_in_name = _CODE.search(before) or _CAPITAL.match(said, claimed.end)
        if claimed.kind == "number" and (is_in_name or _is_idiom(written)):
            continue  # COVID-19 and 3M are names, and are looked for whole.
        rest = rest[: claimed.start] + "#" * len(written) + rest[claimed.end :]
        if _numbers_a_section(claimed, said) and _has_section(source, written):
            continue
        if not any(_states(each, claimed) for each in stated):
            lacking.append(written)
    lacking += naming.lacking(rest, "\n".join([*cited, asked]), source)
    return list(dict.fromkeys(lacking))


def _is_idiom(written: str) -> bool:
    """Whether a numeral is more often just a word, as in "one party" and 第三方."""
    return written.lower() == "one" or (len(written) == 1 and written in numbers.CHINESE_DIGITS)


def _has_section(source: str, number: str) -> bool:
    return bool(re.search(rf"(?<![\d.]){re.escape(number)}(?!\d)", source))


def _stated(passage: str, source: str) -> Iterator[Quantity]:
    """Yield a passage's values, in each way that they can fairly be read."""
    readings = {
        passage,
        _ORDINAL.sub(lambda word: alpha2digit(word[0], "en", threshold=0), passage),
        _JOINED_BY_OCR.sub(" ", _SPLIT_BY_OCR.sub("", passage)),
        _SPACED.sub(lambda run: re.sub("[ ,]", "; ", run[0]), passage),  # a table's row, a list
    }
    for reading in readings:
        for each in quantities(reading, source):
            if not _numbers_a_section(each, reading):
                yield each
    for pattern, value in _IMPLIED.items():
        if re.search(pattern, passage, re.IGNORECASE):
            yield from quantities(value, "")


def _numbers_a_section(quantity: Quantity, text: str) -> bool:
    """Whether it is the 5 of "Section 5" or "5. Term", which does not state "5 years"."""
    if quantity.kind not in ("number", "reference"):
        return False
    is_heading = quantity.start == 0 and _NUMBERING.match(text)
    return bool(is_heading or _SECTION.search(text, max(0, quantity.start - 16), quantity.start))


def _states(stated: Quantity, claimed: Quantity) -> bool:
    """Whether two values agree. A fall of 5 may be written as -5."""
    if stated.kind == "date":
        return _date_states(stated, claimed)
    if claimed.amount is None or stated.amount is None:
        return (stated.kind, stated.value) == (claimed.kind, claimed.value)
    if stated.kind == claimed.kind == "duration":
        return durations.seconds(stated.value) == durations.seconds(claimed.value)
    return stated.is_like(claimed) and claimed.amount in (stated.amount, abs(stated.amount))


def _date_states(stated: Quantity, claimed: Quantity) -> bool:
    """Whether a date is the claimed one, or has the claimed year, month or day of the year."""
    readings = [reading for reading in (stated.value, stated.other_reading) if reading]
    if claimed.kind == "number":
        return len(claimed.value) == 4 and stated.value.startswith(claimed.value)
    if claimed.kind != "date":
        return False
    if claimed.value.startswith("--"):
        return any(reading.endswith(claimed.value[1:]) for reading in readings)
    return any(reading.startswith(claimed.value) for reading in readings)
