"""The text in which values are sought, a value's place in it, and the passage around that."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from harness.research.offline.terms import terms

HAN = "\u3400-\u9fff"
# Word boundaries that also hold beside Chinese, which has no spaces.
WORD_START = "(?<![0-9A-Za-zÀ-ӿ])"
WORD_END = "(?![0-9A-Za-zÀ-ӿ])"
# The languages whose months and units of time are known, besides Chinese.
LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt", "ru")

_LONGEST = 400  # characters in a passage
_SHORT_LINE = 60

_STRUCK = re.compile(r"(?<!~)~~(?!~)(?:[^\n]|\n(?!\n))+?~~")
_EMPHASIS = re.compile(r"\*|</?[ubi]>|___*")
_WIDE = re.compile("[０-９Ａ-Ｚａ-ｚ．／－％＄￥￡\u00a0\u2009\u202f\u3000]")
_DECOMPOSED = re.compile(".[\u0300-\u036f\u3099\u309a]+")
_CLAUSE_END = re.compile(r"[.?!]\s+(?=[A-Z])|[;。；]|\n(?![a-z]|(?<=[a-z]\n)[$€£\d])")
_PASSAGE_END = re.compile(
    r"(?<=[a-z0-9)”\"])(?<!\b[A-Z][a-z])(?<!\b[A-Z][a-z]{2})(?<!Corp)[.?!][”\")]?\s+(?=[^a-z\s(])"
    r"|[。！？]\s*|\n\s*\n|\|\n|~~|(?P<line>\n(?![a-z]))"
)


@dataclass(frozen=True, slots=True)
class Mention:
    """A place in a text that holds a value, with the value in its normal form.

    `traits` say how it is written, such as "partial" for a date with no day. `other_reading` is
    what it may mean instead, where the text does not settle that. `caveat` is what the bare value
    would mislead without: "up to", "kg", "per month". It is `unclear` if something is attached to
    it that may change it and was not understood, as in "30 days after" a date.
    """

    start: int
    end: int
    value: str
    traits: tuple[str, ...] = ()
    other_reading: str = ""
    caveat: str = ""
    unclear: bool = False


def readable(text: str) -> str:
    """Blank out struck text and emphasis marks, and narrow wide digits. Offsets do not change."""
    if "~~" in text:
        text = _STRUCK.sub(_blank, text)
    text = _EMPHASIS.sub(_blank, text)
    return _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)


def composed(text: str) -> tuple[str, list[int]]:
    """Join each accent to its letter. Also list the new offsets at which a character was saved."""
    saved: list[int] = []

    def compose(found: re.Match[str]) -> str:
        letter = unicodedata.normalize("NFC", found[0])
        saved.extend([found.start() - len(saved)] * (len(found[0]) - len(letter)))
        return letter

    return _DECOMPOSED.sub(compose, text), saved


def clause_before(text: str, at: int, reach: int = 90) -> str:
    """The words that lead up to an offset, within its sentence, cell or line of a form."""
    return _CLAUSE_END.split(text[max(0, at - reach) : at])[-1]


def fold(text: str) -> str:
    """The text without case, accents or repeated spaces."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = "".join(char for char in decomposed if not unicodedata.combining(char))
    return " ".join(text.casefold().split())


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """The stem of a word, or "" for a function word such as "the"."""
    return next(iter(terms(word)), "")


def has_chinese(text: str) -> bool:
    return not text.isascii() and bool(re.search(f"[{HAN}]", text))


def without_overlaps(mentions: list[Mention]) -> list[Mention]:
    """The mentions in order. Of two that overlap, the earlier is kept, and then the longer."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
    return kept


def passage_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The sentence or line that holds a span. A value alone on its line takes its label along."""
    earliest = max(0, start - _LONGEST)
    breaks = [found.end() for found in _passage_ends(text, earliest, start + 1)]
    starts = [earliest, *(at for at in breaks if at <= start)]
    first = starts[-1]
    last = min(len(text), end + _LONGEST)
    for found in _passage_ends(text, first, last):
        if found.end() > end:
            last = found.start() if found[0] == "~~" else found.end()
            break
    is_alone = not (text[first:start] + text[end:last]).strip(" \n*.")
    above = [at for at in starts if text[at:first].strip()]
    if is_alone and above and first - above[-1] < _SHORT_LINE:
        first = above[-1]
    first, last = _shortened(text, first, last, start, end)
    passage = text[first:last]
    first += len(passage) - len(passage.lstrip())
    return first, first + len(passage.strip())


def _shortened(text: str, first: int, last: int, start: int, end: int) -> tuple[int, int]:
    """Cut a long passage at spaces, keeping more of what leads up to the span than follows it."""
    room = max(0, _LONGEST - (end - start))
    cut = start - max(room * 2 // 3, room - (last - end))
    if cut > first:
        first = max(cut, text.find(" ", cut, start))
    cut = max(end, first + _LONGEST)
    if cut < last:
        space = text.rfind(" ", end, cut)
        last = space if space >= 0 else cut
    return first, last


def _passage_ends(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """The ends of sentences, paragraphs and short lines. A long line may only be wrapped."""
    for found in _PASSAGE_END.finditer(text, start, end):
        at = found.start()
        if not found["line"] or at < _SHORT_LINE or "\n" in text[at - _SHORT_LINE : at]:
            yield found


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])
