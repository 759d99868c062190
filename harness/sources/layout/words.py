"""Checking that text which we laid out still has the words of a plain reading."""

import re
import unicodedata
from collections import Counter

from harness.sources.layout.draft import clean

_WORD = re.compile(r"[^\W_]+")


def is_faithful(laid_out: str, plain: str, left_out: str = "") -> bool:
    """Whether `laid_out` has each word of `plain` as often, but for those `left_out` on purpose.

    Order and punctuation do not count. Words may be added, as a column's name is to each cell.
    """
    return not words(plain) - words(laid_out) - words(left_out)


def words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(unicodedata.normalize("NFKC", clean(text))))
