"""A document's passages: cutting them, quoting them, and telling which say the same."""

import math
import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from harness.core.documents import Document
from harness.research.offline.terms import FUNCTION_WORDS, UNSPACED, words

LONGEST = 600  # columns, in which a Chinese character counts for about three


class PassageKind(Enum):
    SENTENCE = auto()
    HEADING = auto()
    RECORD = auto()  # a table row, or a line of code or of a log: its neighbours do not explain it


class Passage(NamedTuple):
    start: int
    end: int
    kind: PassageKind


_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_LIST_MARKERS = re.compile(r"(?:(?:>|#{1,6}\s|[-*+]\s|[•◦▪●‣])\s*)*")
_ITEM = re.compile(
    r"[-*+]\s|[•◦▪●‣]|#{1,6}\s|\d{1,3}(?:\.\d+)*[.)]\s|\d+(?:\.\d+)+\s+[A-Z]"
    r"|\(?(?:[a-zA-Z]|[ivx]{2,4})\)\s|\(\d{1,2}\)\s+[A-Z]|[（(]?[一二三四五六七八九十\d]+[、）]"
)
_RECORD = re.compile(
    r"\||\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d"
    r"|\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b"
    r"|[\w.\[\]\"']+ ?[-+:]?= ?\S|[\w.]+\(\S|\"[^\"\n]+\": |//|\d+\.\d+\.\d+\.\d+ "
    r"|(?:def|class|import) [\w.]+(?:[(:]|$)|from [\w.]+ import "
)
_NO_TITLE = re.compile(r"^[-*+•]\s|[.,;:!。，；：！]$|[:：=]")
_LOWER_WORD = re.compile(r"\s[a-z]{5}")
_RULE = re.compile(r"[-=_*|:+~ ]{3,}")
_NOTES = r"(?:\[\w[\w ,–-]{0,20}\])*"
_STOP = re.compile(rf"[.?!।؟][\"'”’)\]*_]*{_NOTES}\s+(?=[^a-z\s])|[。！？][”’」』）]*{_NOTES}\s*")
_ABBREVIATION = re.compile(
    r"(?<![\w'’/-])(?:[A-Z]|[À-ÞΑ-ΩА-Я]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Jr|Sr|Inc|Ltd|Co|Corp|Nos?"
    r"|[Ff]igs?|Eq|[Rr]efs?|Sec|Art|[Vv]ol|pp?|al|vs|cf|ca|approx|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)$"
)
_NUMBERING = re.compile(r"[\dIVX.]+|[a-z]")
_SMALL_NUMBER = re.compile(r"\b[^\W\d]{2,3} \d\d?$")
_PAUSES = [re.compile(pause) for pause in (r"[;:]\s+|[；：]", r",\s+|[，、]", r"\s+")]
_UNSPACED = re.compile(f"[{UNSPACED}]")


def passages(document: Document) -> Iterator[Passage]:
    """The passages in order. They never overlap, and none is longer than `LONGEST`."""
    text = document.text
    for start, end, kind in _blocks(text, document.body):
        if kind is not PassageKind.RECORD and (markers := _LIST_MARKERS.match(text, start, end)):
            start = markers.end()
        for first, last in (
            _sentences(text, start, end) if kind is PassageKind.SENTENCE else [(start, end)]
        ):
            for piece in _bounded(text, first, last):
                yield Passage(*piece, kind)


def _blocks(text: str, body: int) -> Iterator[tuple[int, int, PassageKind]]:
    """Lines, joined where a hard wrap parted them."""
    start = None
    fenced = False
    before = ""
    for this, following in pairwise(chain(_LINE.finditer(text, body), [None])):
        assert this
        line = this[0]
        adjacent = following and text.count("\n", this.end(), following.start()) == 1
        after = following[0] if following and adjacent else ""
        if line.startswith(("```", "~~~")):
            fenced = not fenced
        elif _RULE.fullmatch(line):
            pass
        elif fenced or (start is None and _is_record(line)):
            yield *this.span(), PassageKind.RECORD
        elif start is None and _is_heading(line, after):
            yield *this.span(), PassageKind.HEADING
        else:
            start = this.start() if start is None else start
            if after and _is_wrapped(before, line, after):
                before = line
                continue
            is_title = following and not before and _is_title(line, following[0], start == body)
            yield start, this.end(), PassageKind.HEADING if is_title else PassageKind.SENTENCE
        start, before = None, ""


def _is_record(line: str) -> bool:
    return line.endswith(("{", "}")) or bool(_RECORD.match(line))


def _is_heading(line: str, after: str) -> bool:
    underlined = after.startswith(("===", "---")) and not after.strip("=-")
    return underlined or line.lstrip("#").startswith(" ")


def _is_title(line: str, following: str, is_first: bool) -> bool:
    """Whether a line with no mark looks like a heading: in capitals, and with prose under it."""
    if len(line) > (200 if is_first else 80) or _NO_TITLE.search(line):
        return False
    has_prose = is_first or len(following) > 60 or following.endswith(".")
    return has_prose and line != line.lower() and not _LOWER_WORD.search(line)


def _is_wrapped(before: str, line: str, after: str) -> bool:
    """Whether `line` ended only because it was full."""
    if _ITEM.match(after) or _is_record(after) or _RULE.fullmatch(after):
        return False
    if after.startswith(("```", "~~~")):
        return False
    if line.endswith((",", "，", "-")):
        return True
    width = max(map(_columns, (before, line, after)))
    if after[0].islower():
        return width >= 20
    return 40 <= width <= 200 and _columns(line) + len(after.split(None, 1)[0]) >= 0.7 * width


def _columns(text: str) -> int:
    return len(text) if text.isascii() else len(text) + 2 * len(_UNSPACED.findall(text))


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for stop in _STOP.finditer(text, start, end):
        at = stop.start()
        if text[at] == "." and (
            _ABBREVIATION.search(text, max(start, at - 8), at)
            or _NUMBERING.fullmatch(text, start, at)
            or text[stop.end() : stop.end() + 1].islower()
            or _is_ordinal(text, at, stop.end())
        ):
            continue
        yield start, at + len(stop[0].rstrip())
        start = stop.end()
    if start < end:
        yield start, end


def _is_ordinal(text: str, stop: int, after: int) -> bool:
    """Whether a full stop makes an ordinal, as in "am 3. Mai". English has no such ordinals."""
    if not _SMALL_NUMBER.search(text, max(0, stop - 7), stop):
        return False
    return FUNCTION_WORDS.isdisjoint(words(text[after : after + 60])[:3])


def _bounded(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The span whole, or cut at its strongest pauses where it is too long."""
    while end - start > LONGEST // 3:
        window = text[start : min(end, start + LONGEST)]
        room = LONGEST * len(window) // _columns(window)
        if end - start <= room:
            break
        cut = start + room
        for pause in _PAUSES:
            if found := list(pause.finditer(text, start + room // 3, start + room)):
                cut = found[-1].end()
                break
        yield start, start + len(text[start:cut].rstrip())
        start = cut
        while text[start].isspace():
            start += 1
    if start < end:
        yield start, end


FEWEST_QUOTED_WORDS = 3
FEWEST_QUOTED_BYTES = 12  # in UTF-8: twelve letters, or four Chinese characters

_WIDE = f"[{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_WIDE_WRAP = re.compile(f"(?<={_WIDE})[ \t]*\n\\s*(?={_WIDE})")
_QUOTED_WRAP = re.compile(r"\n[ \t]*(?:>[ \t]?)+")
_SOFT_HYPHEN = re.compile("[\u00ad\ufffe](?:[ \t]*\n\\s*)?")
_HYPHEN_WRAP = re.compile(r"\b(\w+)([-\u2010])[ \t]*\n\s*(?=(\w+))")
_LINE_END_HYPHEN = re.compile(r"(?<=[^\W\d])[-\u2010](?=[ \t\r]*\n\s*[^\W\d])|[\u00ad\ufffe]")
_OPTIONAL_HYPHEN = "\ufffe"  # stands for a hyphen that may be only the typesetter's
_INSIDE_WORD = re.compile(
    f"(?<=[^\\W_{UNSPACED}])(?=[^\\W_{UNSPACED}])|(?<=\\d[.,])(?=\\d)|(?<=\\d)(?=[.,]\\d)"
)
_TYPOGRAPHY = {
    **dict.fromkeys('"‘’‚‛“”„‟«»‹›「」『』′ʼ', "'"),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\u200b\u2060\ufeff", ""),
    "。": ".",
    "、": ",",
}


def quote(text: str, start: int, end: int) -> str:
    """The span on one line, with hard wraps undone and otherwise in the source's own wording."""

    def mend(found: re.Match[str]) -> str:
        head, hyphen, tail = found.groups()
        nearby = text[max(0, start - 20_000) : end + 20_000]
        is_one_word = head[-1].islower() and tail[0].islower()
        return head if is_one_word and f"{head}{hyphen}{tail}" not in nearby else head + hyphen

    span = _SOFT_HYPHEN.sub("", text[start:end])
    if "\n" in span:
        span = _WIDE_WRAP.sub("", _HYPHEN_WRAP.sub(mend, _QUOTED_WRAP.sub("\n", span)))
    return " ".join(span.split())


def find_quote(text: str, claimed: str) -> tuple[int, int] | None:
    """Where `claimed` first stands in `text`, but for white space, case and typography.

    It may not begin or end inside a word or a number: "safe to use" is not in "unsafe to use".
    """
    claimed_words = words(claimed)
    size = len("".join(claimed_words).encode())
    if len(claimed_words) < FEWEST_QUOTED_WORDS or size < FEWEST_QUOTED_BYTES:
        return None
    wanted = "".join(_letters(claimed)).strip(_OPTIONAL_HYPHEN)
    letters, ends = _searchable(text)
    for first, last in _occurrences(wanted, letters):
        start, end = bisect_right(ends, first), bisect_left(ends, last) + 1
        if not _INSIDE_WORD.match(text, start) and not _INSIDE_WORD.match(text, end):
            return start, end
    return None


def _searchable(text: str) -> tuple[str, Sequence[int]]:
    """The text as it is compared, and where in that each of its own characters ends."""
    letters = _letters(text)
    return "".join(letters), array("q", accumulate(map(len, letters)))


def _occurrences(wanted: str, text: str) -> Iterator[tuple[int, int]]:
    """A pattern is slow to make, and needed only where some hyphen is optional."""
    at = -1
    if _OPTIONAL_HYPHEN in wanted or _OPTIONAL_HYPHEN in text:
        hyphens = {"-": f"[-{_OPTIONAL_HYPHEN}]", _OPTIONAL_HYPHEN: "-?"}
        letters = (hyphens.get(c) or re.escape(c) for c in wanted)
        pattern = re.compile(f"{_OPTIONAL_HYPHEN}?".join(letters))
        while found := pattern.search(text, at + 1):
            at = found.start()
            yield found.span()
    else:
        while (at := text.find(wanted, at + 1)) >= 0:
            yield at, at + len(wanted)


def _letters(text: str) -> list[str]:
    """What each character of the text is compared as."""
    text = _QUOTED_WRAP.sub(lambda marks: "\n".ljust(len(marks[0])), text)
    return list(map(_compared_as, _LINE_END_HYPHEN.sub(_OPTIONAL_HYPHEN, text)))


@lru_cache(maxsize=1 << 14)
def _compared_as(character: str) -> str:
    # A raised or lowered digit is meaning and not typography: 10² is not 102.
    if not unicodedata.decomposition(character).startswith(("<super>", "<sub>")):
        character = unicodedata.normalize("NFKD", character)
    return "".join(_TYPOGRAPHY.get(c, c) for c in character.casefold() if not c.isspace())


DUPLICATE_SHARE = 0.7  # the share of their word pairs that two duplicates have in common
_QUOTES_PER_PAIR = 16  # earlier quotes kept for each word pair, which bounds the work for one quote

_LETTERS = re.compile(r"[^\W\d_]+")
_DECISIVE = re.compile(
    r"(?:(?<!\w)[-−])?\d+(?:[.,:]\d+)*|n['’]t\b|[不没沒无無未非否勿零一二两三四五六七八九十百千万亿]"
    r"|\b(?:not?|never|none|nor|neither|nothing|nobody|cannot|without|zero|one|two|three|four|five"
    r"|six|seven|eight|nine|ten|eleven|twelve|(?:twen|thir|for|four|fif|six|seven|eigh|nine)"
    r"(?:teen|ty)|hundred|thousand|million|billion|half|once|twice|first|second|third)\b"
)


def first_duplicates(quotes: Sequence[str]) -> list[int]:
    """For each quote, the index of the first one that it nearly duplicates, or its own.

    Quotes that differ in a number, a name or a negation are never duplicates.
    """
    first: dict[str, int] = {}
    for index, text in enumerate(quotes):
        first.setdefault(text, index)
    decisive = {text: _decisive(text) for text in first}
    sharing = Counter(decisive.values())
    shingles = {first[t]: _shingles(t, own) for t, own in decisive.items() if sharing[own] > 1}
    frequency = Counter(chain.from_iterable(shingles.values()))
    holders: defaultdict[int, deque[int]] = defaultdict(lambda: deque(maxlen=_QUOTES_PER_PAIR))
    leader = {index: index for index in first.values()}
    for index, own in shingles.items():
        # Two sets that are alike must share one of their rarest few members.
        enough = len(own) - math.ceil(DUPLICATE_SHARE * len(own)) + 1
        rarest = sorted(own, key=frequency.__getitem__)[:enough]
        shared = [shingle for shingle in rarest if frequency[shingle] > 1]
        others = sorted({other for shingle in shared for other in holders[shingle]})
        members = set(own)
        leader[index] = next((o for o in others if _are_alike(members, shingles[o])), index)
        if leader[index] == index:
            for shingle in shared:
                holders[shingle].append(index)
    return [leader[first[text]] for text in quotes]


def _decisive(text: str) -> str:
    """The quote's numbers, names and negations."""
    return " ".join(_DECISIVE.findall(text.casefold()) + _names(text))


def _shingles(text: str, decisive: str) -> list[int]:
    """The quote's word pairs, each tied to all that is decisive in it."""
    return sorted({hash((decisive, pair)) for pair in pairwise(["", *words(text), ""])})


def _names(text: str) -> list[str]:
    if text.isupper():
        return []
    capitalised = (word.casefold() for word in _LETTERS.findall(text) if word[0].isupper())
    return sorted(set(capitalised) - FUNCTION_WORDS)


def _are_alike(these: set[int], those: list[int]) -> bool:
    common = len(these.intersection(those))
    return common >= DUPLICATE_SHARE * (len(these) + len(those) - common)
