"""Checking that text which we laid out still has the words of a plain reading."""

import re
import unicodedata
from collections import Counter

# Figures part from letters, as readings differ on "17 th" and "km 2".
_WORD = re.compile(r"[^\W\d_]+|\d+")
# Accents, which a PDF may draw apart from their letters, and the marks in "x^n" and "T_(max)".
_MARKS = re.compile(r"[\u0300-\u036f\u02c6\u02c7]|[_^](?<!__)\(?(?!_)")


def is_faithful(laid_out: str, plain: str, left_out: str = "", added: str | None = None) -> bool:
    """Whether `laid_out` has each word of `plain` as often, but for those `left_out` on purpose.

    Order and punctuation do not count. A word may be repeated, as a column's name is, or joined
    from pieces, but not split. Where `added` is given, no word may come from anywhere else.
    """
    if _differ_in_no_word(laid_out.split(), plain.split()):
        return True
    ours, theirs = words(laid_out), words(plain)
    missing = theirs - ours - words(left_out)
    pieces = _letters(missing)
    joined = Counter(
        {
            word: times
            for word, times in (ours - theirs).items()
            if any(piece in word for piece in missing)
            and (word not in theirs or Counter(word) <= pieces)
        }
    )
    if added is not None and ours.keys() - theirs.keys() - joined.keys() - words(added).keys():
        return False
    spelled = " ".join(joined)
    return all(piece in spelled for piece in missing) and pieces <= _letters(joined)


def _differ_in_no_word(ours: list[str], theirs: list[str]) -> bool:
    """The quick test, which most pages pass. It looks into only the pieces that differ."""
    if ours == theirs:
        return True
    own, other = Counter(ours), Counter(theirs)
    differing = {piece for piece, _ in own.items() ^ other.items()}
    in_ours, in_theirs = (
        words(" ".join(filter(differing.__contains__, pieces))) for pieces in (ours, theirs)
    )
    return in_ours == in_theirs


def words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(_MARKS.sub("", unicodedata.normalize("NFKD", text))))


def _letters(counted: Counter[str]) -> Counter[str]:
    return Counter("".join(counted.elements()))
