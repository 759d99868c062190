"""The words around a value, each with how closely it is tied to that value."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from harness.research.evidence.terms import terms
from harness.research.values.text import HAN, Mention, stem

_REACH = 220  # characters to either side
_HEADING_REACH = 600
_HALF_AT = 8  # the distance in words at which closeness is halved
# What is left of a word's closeness beyond each kind of break.
_PAST_SENTENCE = 0.35
_PAST_VALUE = 0.5
_PAST_PAUSE = {";": 0.6, "，": 0.6, ",": 0.95}

_TOKEN = re.compile(
    r"(?P<stop>(?<=[a-z)”\"\d])(?<!\b[A-Z][a-z])(?<!Inc|Ltd)[.?!](?=\s+[^a-z\s(]|\s*$)|[。；！？]"
    r"|\n\s*\n|\|\n|\n(?=[^a-z\n][^\n]{0,58}(?:\n|$)|[^\n:：]{1,30}[:：]))"
    rf"|(?=(?P<pair>[{HAN}]{{2}})).|[^\W_{HAN}]+|[{HAN}(“\":：,，;]"
)
_LABEL = re.compile(
    r"(?:^|[\n|;.。，；]|\s{3})\s*+([^\n|;.。，；:：]{2,40}?)\s*(?:[:：|][\s|]*|\n\s*| +)$"
)
_LINE_END = re.compile(r"[ .]*(?:\n|$)")
_NEXT_LABEL = re.compile(r"[^\n.。(]{0,30}[:：]")
_HEADING = re.compile(
    r"(?:\n\n[# ]*|\d[.)]? +)((?:[A-Z][A-Za-z-]{2,}(?:[;,]? (?:of |and )?)?){1,4}) *(?:[.:]\s|\n)"
)
_TABLE_RULE = re.compile(r"^(\|.*)\n\|[-:| ]+$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Surroundings:
    """Words are stems. `before` and `after` hold the nearest first, with their closeness."""

    before: list[tuple[str, float]]
    after: list[tuple[str, float]]
    label: frozenset[str]
    heading: frozenset[str]
    is_alone: bool  # on a line of its own


def context_of(text: str, mention: Mention, previous_end: int, next_start: int) -> Surroundings:
    """The context of a mention, given where its neighbours of the same type end and start."""
    earliest = max(0, mention.start - _REACH)
    label = _label(text, mention.start, previous_end)
    tokens = list(_TOKEN.finditer(text, earliest, mention.start))
    starts_line = text[earliest : mention.start].rstrip(" ").endswith("\n")
    is_alone = (starts_line or (not earliest and not tokens)) and _LINE_END.match(text, mention.end)
    if (label or is_alone) and tokens and tokens[-1]["stop"]:
        tokens.pop()  # its label may stand on the line above
    before = _closeness(reversed(tokens), range(previous_end, mention.start))
    if heading := _column_heading(text, mention.start):
        label |= content_words(heading)
        before = [(word, 1.0) for word in sorted(label)] + before
    after = []
    if not _NEXT_LABEL.match(text, mention.end):
        following = _TOKEN.finditer(text, mention.end, mention.end + _REACH // 2)
        after = _closeness(following, range(mention.end, next_start), past_sentence=0.1)
    return Surroundings(before, after, label, _heading(text, mention.start), bool(is_alone))


def content_words(text: str) -> frozenset[str]:
    """The stems and Chinese pairs of a text, without function words and numbers."""
    return frozenset(term for term in terms(text) if len(term) > 1 and not term.isdigit())


def _closeness(
    tokens: Iterable[re.Match[str]], own: range, past_sentence: float = _PAST_SENTENCE
) -> list[tuple[str, float]]:
    words: list[tuple[str, float]] = []
    share = 1.0
    for token in tokens:
        if token["stop"]:
            share *= past_sentence
            if share < 0.1:
                break
            continue
        share *= _PAST_PAUSE.get(token[0], 1.0)
        closeness = share * _HALF_AT / (_HALF_AT + len(words))
        if token.start() not in own:
            closeness *= _PAST_VALUE
        words.append((token["pair"] or _stem(token[0]), closeness))
    return words


def _label(text: str, start: int, previous_end: int) -> frozenset[str]:
    """The few words that name a value in a form, as in "Due date: 3 May"."""
    lead = text[max(previous_end, start - 60) : start]
    if start - 60 > previous_end:
        lead = "x" * 41 + lead  # the cut is not the start of a label
    found = _LABEL.search(lead)
    if not found or len(found[1].split()) > 4:
        return frozenset()
    gap = lead[found.end(1) :]
    is_marked = re.search(r"[:：|]", gap)
    if "\n" in gap and not is_marked:
        return frozenset()
    ends_line = re.match(r"[^\n]{0,24}(?:\n|$)", text[start : start + 26])
    return content_words(found[1]) if is_marked or ends_line else frozenset()


def _heading(text: str, start: int) -> frozenset[str]:
    """The words of the nearest heading above, on a line of its own or leading into a paragraph."""
    headings = _HEADING.findall(text, max(0, start - _HEADING_REACH), start)
    return content_words(headings[-1]) if headings else frozenset()


def _column_heading(text: str, start: int) -> str:
    """The heading over a cell of a Markdown table."""
    line = text.rfind("\n", 0, start) + 1
    if not text.startswith("|", line):
        return ""
    table = max(text.rfind("\n\n", 0, line), 0)
    header = _TABLE_RULE.search(text, table, line)
    headings = header[1].split("|") if header else []
    column = text.count("|", line, start)
    return headings[column] if column < len(headings) else ""


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    if word.isdigit():
        return "0"
    return stem(word) or word.lower()
