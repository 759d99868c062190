"""Mending the order in which PDFium gives the letters and words of Arabic and Hebrew lines."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from harness.sources.pdf.pieces import Piece

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_ALEF_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")

_Word = list[Piece]


def in_logical_order(pieces: Sequence[Piece], known: Container[str]) -> Iterator[Piece]:
    """The pieces in the order in which they are read. `known` are a second reader's words."""
    for (way, _), group in groupby(_words(pieces), lambda word: (_way(word), round(word[0].y))):
        words = list(group)
        # PDFium orders all the words of a line one way, also a phrase that runs the other.
        ordered = sorted(words, key=lambda word: way * word[0].left)
        for word, place in zip(ordered, words, strict=True):
            *start, last = _with_ligatures_in_order(word, known)
            yield from start
            yield last._replace(text=last.text.rstrip() + place[-1].space)


def _words(pieces: Sequence[Piece]) -> Iterator[_Word]:
    word: _Word = []
    for piece in pieces:
        word.append(piece)
        if piece.space or piece is pieces[-1]:
            yield word
            word = []


def _way(word: _Word) -> int:
    """1 for a word that runs to the right, -1 to the left, and 0 for figures and signs."""
    text = "".join(piece.text for piece in word)
    return -1 if RIGHT_TO_LEFT.search(text) else int(any(map(str.isalpha, text)))


def _with_ligatures_in_order(word: _Word, known: Container[str]) -> Iterator[Piece]:
    """Undo PDFium's reversal of the letters that share one shape.

    It depends on the font, so the `known` words decide. No shape has an alef before a lam.
    """
    is_known = "".join(shape.text.rstrip()[::-1] for shape in word) in known
    for shape in word:
        letters = shape.text.rstrip()
        if RIGHT_TO_LEFT.match(letters) and (is_known or _ALEF_LAM.fullmatch(letters)):
            shape = shape._replace(text=letters[::-1] + shape.space)
        yield shape
