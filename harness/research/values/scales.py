"""Scales and currencies that stand apart from their figures: "(£m)", "in thousands of dollars"."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from harness.core.questions import ValueType
from harness.research.values import money, numbers
from harness.research.values.text import Mention

_SIGN = r"(?:[A-Z]{0,2}[$€£¥₹]|\b(?-i:[A-Z]{3}|RM))"
_WORD = r"thousands?|[mb]illions?|lakhs?|crores?|Tsd|Mio|Mrd|Millionen|milliers|millones"
_ZEROS = r"(?:['’]|(?<![A-Z] ))000(?:['’]?s)?"
_NOTE = re.compile(
    rf"(?:(?:\b(?:in|en) |\()(?:{_SIGN} ?)?(?P<word>{_WORD})\b\.?"
    rf"(?: (?:of |de |d['’])?(?:{_SIGN}|(?:U\.?S\.? )?(?:dollar|euro|pound|yen|yuan|rupee)s?))?"
    r"(?! of\b)"
    rf"|{_SIGN} ?(?P<short>{_WORD}|k|mm?|mn|bn?|{_ZEROS})(?![\w.,]?\w)"
    rf"|\((?:in )?(?P<zeros>{_ZEROS})\)"
    rf"|(?:\bin |\()(?P<mark>{numbers.THOUSAND_MARK})(?:[A-Z]{{3}}|€)(?! ?\d)"
    r"|(?:单位[:：] ?(?:人民币)?|[（(])(?P<chinese>千|万|百万|亿)(?:美?元)?(?![^\s)）]))",
    re.IGNORECASE,
)
_OPENS_NOTE = re.compile(r"(?:[(\[]|[Ii]n |[a-z],? |^|\n)$")
_AFTER_BRACKET = re.compile(r"(?<=\)) (thousand|[mb]illion)\b")
_ANNOUNCES = re.compile(r"(?:[(\[]|[Ii]n )$")
_LABEL = re.compile(r"(?:^|[\n;])([^\n;:：]{1,100})[:：][^\w\n]*$")
_IN_COLUMNS = re.compile(r"(?:\||\t|  |\d\)? )[^\w\n]*$")
_ENDS_ROW = re.compile(r"\)? *(?:\n|$|[$€£(]*\d)")
_BRACKETED = re.compile(r"\((?:in )?([^()]{1,12})\)")
_TABLE_ENDS = re.compile(r"\n#|[a-z]{2}\.\s")
_NOT_SCALED = re.compile(r"\bper\b|\bEPS\b|%|每", re.IGNORECASE)
REACH = 4000  # characters below a note


def applied(type: ValueType, mention: Mention, text: str) -> Mention:
    """The figure in the scale of its label or its table. If that may not apply, it is unclear."""
    has_own = numbers.scale_of(text[mention.start : mention.end])
    if has_own or "percentage" in mention.traits:
        return mention
    if after := _AFTER_BRACKET.match(text, mention.end):
        return replace(_scaled(type, mention, after[1], ""), end=after.end())
    label = label_of(mention, text)
    if own := next(_notes_in(label), None):
        return _scaled(type, mention, *_meaning(own, text))
    if type == "money" and mention.traits and (code := money.named(unit_of(label), text)):
        value = money.written(money.parts(mention.value)[0], code)
        mention = replace(mention, value=value, traits=())

    notes = _notes(text)
    above = bisect_right(notes, mention.start, key=lambda note: note.end())
    if not above or mention.start - notes[above - 1].end() > REACH:
        return mention
    note = notes[above - 1]
    scaled = _scaled(type, mention, *_meaning(note, text))
    row = text[text.rfind("\n", 0, mention.start) + 1 : mention.start][-200:]
    is_cell = label or _IN_COLUMNS.search(row) or _ENDS_ROW.match(text, mention.end)
    is_in_table = is_cell and not _TABLE_ENDS.search(text, note.end() + 2, mention.start)
    # By itself, "$B" may be a heading or a slip of the scanner.
    is_plain = not _is_letters(note) or _ANNOUNCES.search(text, note.start() - 3, note.start())
    if type == "money" and is_plain and is_in_table and not _NOT_SCALED.search(row):
        return scaled if label else replace(scaled, traits=mention.traits)
    return replace(mention, other_reading=scaled.value, unclear=True)


def is_noted(words: str) -> bool:
    """Whether the words have a note of a scale, such as "in thousands"."""
    return any(_notes_in(words))


def label_of(mention: Mention, text: str) -> str:
    """The words that name a value in a form or a table's row."""
    found = _LABEL.search(text[max(0, mention.start - 110) : mention.start])
    return found[1] if found else ""


def unit_of(label: str) -> str:
    """What a label has in brackets, such as the kg of "Weight (kg)"."""
    found = _BRACKETED.search(label)
    return found[1] if found and not _NOTE.search(label) else ""


@lru_cache(maxsize=4)
def _notes(text: str) -> list[re.Match[str]]:
    """The notes of a scale that speak for more than one cell."""
    return [
        note
        for note in _notes_in(text)
        if not re.match(r"\)?[:：] *\W{0,3}\d", text[note.end() : note.end() + 12])
    ]


def _notes_in(text: str) -> Iterator[re.Match[str]]:
    """A short scale needs a currency, and no figure before it: "(EUR m)", but not "12 EUR B"."""
    for note in _NOTE.finditer(text):
        short = note["short"] or ""
        if short and not money.named(note[0].removesuffix(short), text):
            continue
        if not _is_letters(note) or _OPENS_NOTE.search(
            text, max(0, note.start() - 4), note.start()
        ):
            yield note


def _is_letters(note: re.Match[str]) -> bool:
    return bool(re.fullmatch("[A-Za-z]{1,2}", note["short"] or ""))


def _meaning(note: re.Match[str], text: str) -> tuple[str, str]:
    """The word for a note's scale, and the currency that it names, if any."""
    scale = note["word"] or note["short"] or note["zeros"] or note["chinese"] or note["mark"]
    code = money.named(note[0].replace(scale, " "), text)
    return "thousand" if note["mark"] or "000" in scale else scale, code


def _scaled(type: ValueType, mention: Mention, scale: str, noted_code: str) -> Mention:
    if mention.other_reading:
        other = replace(mention, value=mention.other_reading, other_reading="")
        mention = replace(mention, other_reading=_scaled(type, other, scale, noted_code).value)
    amount, code = money.parts(mention.value)
    amount = numbers.scaled(amount, scale)
    if type != "money":
        return replace(mention, value=numbers.plain(amount))
    if noted_code and mention.traits:
        code = noted_code
    return replace(mention, value=money.written(amount, code), traits=())
