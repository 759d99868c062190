"""Showing a span of a source as a quote, and finding a claimed quote in its source."""

import re
import unicodedata
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from harness.research.evidence.terms import UNSPACED, words

FEWEST_WORDS = 3
FEWEST_BYTES = 12  # in UTF-8: twelve letters, or four Chinese characters

_WIDE = f"[{UNSPACED}\u3000-\u303f\uff00-\uffef]"
_WIDE_WRAP = re.compile(f"(?<={_WIDE})[ \t]*\n\\s*(?={_WIDE})")
_QUOTED_WRAP = re.compile(r"\n[ \t]*(?:>[ \t]?)+")
_SOFT_HYPHEN = re.compile("[\u00ad\ufffe](?:[ \t]*\n\\s*)?")
_HYPHEN_WRAP = re.compile(r"\b(\w+)([-\u2010])[ \t]*\n\s*(?=(\w+))")
_LINE_END_HYPHEN = re.compile(r"(?<=[^\W\d])[-\u2010](?=[ \t\r]*\n\s*[^\W\d])|[\u00ad\ufffe]")
_OPTIONAL = "\ufffe"  # stands for a hyphen that may be only the typesetter's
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
    if len(claimed_words) < FEWEST_WORDS or len("".join(claimed_words).encode()) < FEWEST_BYTES:
        return None
    wanted = "".join(_letters(claimed)).strip(_OPTIONAL)
    letters = _letters(text)
    ends = array("q", accumulate(map(len, letters)))
    for first, last in _occurrences(wanted, "".join(letters)):
        start, end = bisect_right(ends, first), bisect_left(ends, last) + 1
        if not _INSIDE_WORD.match(text, start) and not _INSIDE_WORD.match(text, end):
            return start, end
    return None


def _occurrences(wanted: str, text: str) -> Iterator[tuple[int, int]]:
    """A pattern is slow to make, and needed only where some hyphen is optional."""
    at = -1
    if _OPTIONAL in wanted or _OPTIONAL in text:
        hyphens = {"-": f"[-{_OPTIONAL}]", _OPTIONAL: "-?"}
        pattern = re.compile(f"{_OPTIONAL}?".join(hyphens.get(c) or re.escape(c) for c in wanted))
        while found := pattern.search(text, at + 1):
            at = found.start()
            yield found.span()
    else:
        while (at := text.find(wanted, at + 1)) >= 0:
            yield at, at + len(wanted)


def _letters(text: str) -> list[str]:
    """What each character of the text is compared as."""
    text = _QUOTED_WRAP.sub(lambda marks: "\n".ljust(len(marks[0])), text)
    return list(map(_compared_as, _LINE_END_HYPHEN.sub(_OPTIONAL, text)))


@lru_cache(maxsize=1 << 14)
def _compared_as(character: str) -> str:
    # A raised or lowered digit is meaning and not typography: 10² is not 102.
    if not unicodedata.decomposition(character).startswith(("<super>", "<sub>")):
        character = unicodedata.normalize("NFKD", character)
    return "".join(_TYPOGRAPHY.get(c, c) for c in character.casefold() if not c.isspace())
