"""Finding the words that PDFium misspells, and asking pdf-inspector for them.

PDFium does not know glyph names such as `f_i`, and reverses some right-to-left ligatures.
pdf-inspector is too slow to read every file, and puts false spaces into some.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property

UNKNOWN = "\ufffd"  # a letter that its font gives no meaning
_WORD = re.compile(rf"[\w{UNKNOWN}]+")
_SHORTEST_WORD = 3
_MOST_GUESSED = 3  # letters of one word. Each triples the ways in which a known word can fit.
_UNMAPPED = re.compile(f"[\ue000-\uf8ff{UNKNOWN}]")
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())

KnownWords = Callable[[], Counter[str]]  # gives pdf-inspector's words for one page


class Spellings:
    """The words of a file by page. They are read when a page first asks for them."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def on_page(self, number: int) -> Counter[str]:
        return self._words[number]

    @cached_property
    def _words(self) -> dict[int, Counter[str]]:
        import pdf_inspector

        words = defaultdict[int, Counter[str]](Counter)
        try:
            items = pdf_inspector.extract_text_with_positions_bytes(self._data)
        except ValueError:  # PDFium mends more kinds of damage.
            return words
        for item in items:
            words[item.page].update(_WORD.findall(item.text))
        return words


def spelled_out(text: str, known_words: KnownWords) -> tuple[dict[int, str], int]:
    """What `UNKNOWN` letters stand for, by index, and how many words are left unread.

    A known word must be the only one that fits, among those that PDFium has not read itself.
    """
    words = list(_WORD.finditer(text)) if UNKNOWN in text else []
    own = Counter(word[0] for word in words)
    spelled: dict[int, str] = {}
    unread = 0
    for word in (word for word in words if UNKNOWN in word[0]):
        indexes = [index for index in range(*word.span()) if text[index] == UNKNOWN]
        if len(indexes) == len(word[0]):  # a bullet or a large bracket, unless it is long
            spelled.update(dict.fromkeys(indexes, ""))
        elif len(indexes) <= _MOST_GUESSED:
            shape = re.compile(r"(\w{1,3})".join(word[0].split(UNKNOWN)))
            known = known_words()
            fits = [
                fit for fit in map(shape.fullmatch, known) if fit and known[fit[0]] > own[fit[0]]
            ]
            if len(fits) == 1:
                spelled.update(zip(indexes, fits[0].groups(), strict=True))
                continue
        unread += len(word[0]) >= _SHORTEST_WORD
    return spelled, unread


def is_garbled(text: str) -> bool:
    """Whether a font lacks the map from its shapes to letters, or has a wrong one."""
    if len(_UNMAPPED.findall(text)) > max(3, len(text) / 4):
        return True
    latin = text.encode("ascii", "ignore").translate(None, _NOT_LETTERS).lower()
    if len(latin) < max(40, len(text) / 2):
        return False
    return sum(map(latin.count, b"aeiouy")) < 0.22 * len(latin)  # Languages have about 0.4.
