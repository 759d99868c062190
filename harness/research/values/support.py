"""Looking for the numbers, dates and names of a model's words in the passages that it cites."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from text_to_num import alpha2digit  # type: ignore[import-untyped]

from harness.core.questions import ValueType
from harness.research.values import attached, durations, naming, numbers, scales
from harness.research.values.quantities import Quantity, quantities, tidied
from harness.research.values.text import Mention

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
_FIGURES = {"money": (), "number": ("bare number",), "percentage": ("percentage",)}  # their traits
_AFTER_FIGURE = re.compile(r"[\d%] $")
_WRAP = re.compile(r"\s+(?=[a-z%]|(?i:thousand|[mb]illion|percent))|(?<=[$€£])\s+")
_MOST_PLACES = 8  # of a passage that its source repeats
_BELOW = 40  # characters after a passage that may still be attached to its last figure


@dataclass(frozen=True, slots=True)
class _Reading:
    """How a passage's figures are read for one claim.

    A claim that says "a loss" or "in thousands" itself may give its figure without that.
    """

    type: ValueType
    asked: str = ""
    has_said_sign: bool = False
    has_said_scale: bool = False


def unsupported(
    words: str,
    passages: Sequence[str],
    *,
    source: str = "",
    asked: str = "",
    beside: str = "",
    is_money: bool = False,
    wants_name: bool = False,
    around: Mapping[str, str] | None = None,
) -> list[str]:
    """List the numbers, dates and names in `words` that the passages lack, as they are written.

    The whole `source` settles how its dates and amounts read, and which sections it has. A name
    in the question that was `asked` needs no passage. A figure must keep its sign and its scale,
    though the sign may be in the words `beside` it. With `is_money`, a bare number is an amount.
    For passages of several sources, `around` has the text about each, which may give its scale.
    With `wants_name`, a word that opens a sentence may be a name like any other.
    """
    said, cited = tidied(words), [tidied(passage) for passage in passages]
    source = source or "\n".join(cited)
    has_said_sign = attached.says_minus(f"{said};{beside};{asked}")
    has_said_scale = scales.is_noted(f"{said}\n{asked}")
    placed = [(passage, (around or {}).get(passage, source)) for passage in passages]
    stated: dict[_Reading, list[Quantity]] = {}
    claims = quantities(said, source)
    meanings = list(_as_meant(claims, said, 0, _Reading("money")))
    lacking, rest = [], said
    for claimed in claims:
        written, before = said[claimed.start : claimed.end], said[: claimed.start]
        is_in_name = _CODE.search(before) or _CAPITAL.match(said, claimed.end)
        if claimed.kind == "number" and (is_in_name or _is_idiom(written)):
            continue  # COVID-19 and 3M are names, and are looked for whole.
        rest = rest[: claimed.start] + "#" * len(written) + rest[claimed.end :]
        if _numbers_a_section(claimed, said) and _has_section(source, written):
            continue
        is_bracketed = before.endswith("(") and said.startswith(")", claimed.end)
        type: ValueType = "money" if is_money or claimed.kind == "money" else "number"
        reading = _Reading(type, asked, has_said_sign or is_bracketed, has_said_scale)
        if reading not in stated:
            stated[reading] = [q for each, text in placed for q in _stated(each, text, reading)]
        meant = [claimed, *(each for each in meanings if each.start == claimed.start)]
        if not any(_states(each, claim) for each in stated[reading] for claim in meant):
            lacking.append(written)
    lacking += naming.lacking(rest, "\n".join([*cited, asked]), source, wants_name)
    return list(dict.fromkeys(lacking))


def reach(start: int, end: int) -> tuple[int, int]:
    """The span of a source that can give a sign or a scale to the figures in this span."""
    return max(0, start - scales.REACH), end + _BELOW


def _is_idiom(written: str) -> bool:
    """Whether a numeral is more often just a word, as in "one party" and 第三方."""
    return written.lower() == "one" or (len(written) == 1 and written in numbers.CHINESE_DIGITS)


def _has_section(source: str, number: str) -> bool:
    return bool(re.search(rf"(?<![\d.]){re.escape(number)}(?!\d)", source))


def _stated(quote: str, source: str, reading: _Reading) -> Iterator[Quantity]:
    """Yield a passage's values, in each way that they can fairly be read."""
    for _, found in _spellings(tidied(quote), source):
        yield from (each for each in found if each.kind not in _FIGURES)
    for above, passage, below in _places(quote, source):
        for text, found in _spellings(passage, source):
            yield from _as_meant(found, above + text + below, len(above), reading)
    for pattern, value in _IMPLIED.items():
        if re.search(pattern, quote, re.IGNORECASE):
            yield from quantities(value, "")


def _spellings(passage: str, source: str) -> Iterator[tuple[str, list[Quantity]]]:
    """Yield a passage as it is and as it may have been meant, each time with its values."""
    for text in {
        passage,
        _ORDINAL.sub(lambda word: alpha2digit(word[0], "en", threshold=0), passage),
        _JOINED_BY_OCR.sub(" ", _SPLIT_BY_OCR.sub("", passage)),
        _SPACED.sub(lambda run: re.sub("[ ,]", "; ", run[0]), passage),  # a table's row, a list
    }:
        found = quantities(text, source)
        yield text, [each for each in found if not _numbers_a_section(each, text)]


def _places(quote: str, source: str) -> set[tuple[str, str, str]]:
    """Find a quote in its source: what is above it, itself in rows and columns, what is below."""
    pattern = r"\s+".join(map(re.escape, quote.split()))
    places = {
        (
            tidied(source[max(0, found.start() - scales.REACH) : found.start()]),
            tidied(_WRAP.sub(" ", found[0])),
            tidied(source[found.end() : found.end() + _BELOW]),
        )
        for found in islice(re.finditer(pattern, source), _MOST_PLACES)
    }
    return places or {("", tidied(quote), "")}


def _as_meant(
    found: list[Quantity], text: str, offset: int, reading: _Reading
) -> Iterator[Quantity]:
    """Yield each figure with the signs and scales that `text` may give it, `offset` further on."""
    figures = [each for each in found if each.kind in _FIGURES]
    mentions = [
        Mention(offset + each.start, offset + each.end, each.value, _FIGURES[each.kind])
        for each in figures
    ]
    asked = "" if reading.has_said_sign else reading.asked
    as_money = attached.amounts("money", mentions, text, asked)
    as_asked = attached.amounts(reading.type, mentions, text, asked)
    for figure, mention, money, other in zip(figures, mentions, as_money, as_asked, strict=True):
        amounts = money if figure.kind == "money" else other
        if reading.has_said_scale and figure.amount is not None:
            amounts |= {figure.amount.copy_sign(each) for each in amounts}
        is_after_figure = _AFTER_FIGURE.search(text, max(0, mention.start - 2), mention.start)
        if reading.has_said_sign or (is_after_figure and text[mention.start] == "-"):  # "10 -20"
            amounts |= {abs(each) for each in amounts}
        for amount in amounts:
            yield replace(figure, value=f"{numbers.plain(amount)} {figure.unit}".strip())


def _numbers_a_section(quantity: Quantity, text: str) -> bool:
    """Whether it is the 5 of "Section 5" or "5. Term", which does not state "5 years"."""
    if quantity.kind not in ("number", "reference"):
        return False
    is_heading = quantity.start == 0 and _NUMBERING.match(text)
    return bool(is_heading or _SECTION.search(text, max(0, quantity.start - 16), quantity.start))


def _states(stated: Quantity, claimed: Quantity) -> bool:
    """Whether two values agree."""
    if stated.kind == "date":
        return _date_states(stated, claimed)
    if claimed.amount is None or stated.amount is None:
        return (stated.kind, stated.value) == (claimed.kind, claimed.value)
    if stated.kind == claimed.kind == "duration":
        return durations.seconds(stated.value) == durations.seconds(claimed.value)
    return stated.is_like(claimed) and claimed.amount == stated.amount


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
