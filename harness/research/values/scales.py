"""Scales and currencies that stand apart from their figures: "(£m)", "in thousands of dollars"."""

import re
from bisect import bisect_right
from dataclasses import replace
from functools import lru_cache

from harness.core.questions import ValueType
from harness.research.values import money, numbers
from harness.research.values.text import Mention

_SIGN = r"(?:[A-Z]{0,2}[$€£¥₹]|\b(?-i:[A-Z]{3}|RM))"
_WORD = r"thousands?|[mb]illions?|lakhs?|crores?|Tsd|Mio|Mrd|Millionen|milliers|millones"
_ZEROS = r"['’]?000(?:['’]?s)?"
_NOTE = re.compile(
    rf"(?:(?:\b(?:in|en) |\()(?:{_SIGN} ?)?(?P<word>{_WORD})\b\.?"
    rf"(?: (?:of |de |d['’])?(?:{_SIGN}|(?:U\.?S\.? )?(?:dollar|euro|pound|yen|yuan|rupee)s?))?"
    r"(?! of\b)"
    rf"|{_SIGN} ?(?P<short>{_WORD}|k|mm?|mn|bn?|{_ZEROS})(?![\w.,]?\w)"
    rf"|\((?:in )?(?P<zeros>{_ZEROS})\)"
    r"|(?:单位[:：] ?(?:人民币)?|[（(])(?P<chinese>千|万|百万|亿)(?:美?元)?(?![^\s)）]))",
    re.IGNORECASE,
)
_LABEL = re.compile(r"(?:^|[\n;])([^\n;:：]{1,100})[:：][^\w\n]*$")
_IN_COLUMNS = re.compile(r"(?:\||\t|  |\d\)? )[^\w\n]*$")
_ENDS_ROW = re.compile(r"\)? *(?:\n|$|[$€£(]*\d)")
_BRACKETED = re.compile(r"\((?:in )?([^()]{1,12})\)")
_TABLE_ENDS = re.compile(r"\n#|[a-z]{2}\.\s")
_NOT_SCALED = re.compile(r"\bper\b|\bEPS\b|%|每", re.IGNORECASE)
_REACH = 4000  # characters below a note


def applied(type: ValueType, mention: Mention, text: str) -> Mention:
    """The figure in the scale of its label or its table. If that may not apply, it is unclear."""
    has_own = numbers.scale_of(text[mention.start : mention.end])
    if has_own or "percentage" in mention.traits:
        return mention
    label = label_of(mention, text)
    if own := _NOTE.search(label):
        return _scaled(type, mention, own, text)
    if type == "money" and mention.traits and (code := money.named(unit_of(label), text)):
        value = money.written(money.parts(mention.value)[0], code)
        mention = replace(mention, value=value, traits=())

    notes = _notes(text)
    above = bisect_right(notes, mention.start, key=lambda note: note.end())
    if not above or mention.start - notes[above - 1].end() > _REACH:
        return mention
    note = notes[above - 1]
    scaled = _scaled(type, mention, note, text)
    row = text[text.rfind("\n", 0, mention.start) + 1 : mention.start][-200:]
    is_cell = label or _IN_COLUMNS.search(row) or _ENDS_ROW.match(text, mention.end)
    is_in_table = is_cell and not _TABLE_ENDS.search(text, note.end() + 2, mention.start)
    if type == "money" and is_in_table and not _NOT_SCALED.search(row):
        return replace(scaled, traits=mention.traits)
    return replace(mention, other_reading=scaled.value, unclear=True)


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
        for note in _NOTE.finditer(text)
        if not re.match(r"\)?[:：] *\W{0,3}\d", text[note.end() : note.end() + 12])
    ]


def _scaled(type: ValueType, mention: Mention, note: re.Match[str], text: str) -> Mention:
    scale = note["word"] or note["short"] or note["zeros"] or note["chinese"]
    amount, code = money.parts(mention.value)
    amount = numbers.scaled(amount, "thousand" if "000" in scale else scale)
    if type != "money":
        return replace(mention, value=numbers.plain(amount))
    if mention.traits:
        code = money.named(note[0].replace(scale, " "), text) or code
    return replace(mention, value=money.written(amount, code), traits=())
