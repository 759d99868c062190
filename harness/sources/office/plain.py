"""A file's own text, read without the library, to find and put back what the library lost."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from harness.sources.layout.draft import Draft
from harness.sources.layout.words import words
from harness.sources.office.package import Element, name_of

_PARAGRAPHS = ("p", "h")
# What holds text that is not shown: a second copy for old programs, a tracked change, and the like.
_UNSHOWN = {"Fallback", "del", "moveFrom", "tracked-changes", "covered-table-cell", "rPh"}
# What parts two words, and has no text of its paragraph. An equation is read as LaTeX.
_BREAKS = {"br", "cr", "tab", "ptab", "s", "line-break", "oMath", "note", "frame", *_PARAGRAPHS}
_BREAKS |= {"footnoteReference", "endnoteReference", "drawing", "pict", "custom-shape", "g"}
# A cue or a mark of ours, or a control character as a workbook escapes it.
_NO_TEXT = re.compile("\ufdd0\\d+\ufdd1|[\ufdd2\ufdd3]|_x00[01][0-9A-Fa-f]_")


def paragraphs(root: Iterable[Element]) -> Iterator[str]:
    """The text of each paragraph that is shown within an element."""
    for child in root:
        if name_of(child) in _PARAGRAPHS:
            yield own_text(child)
        if name_of(child) not in _UNSHOWN and not _is_covered(child):
            yield from paragraphs(child)


def own_text(element: Element) -> str:
    """The text of a paragraph or a cell. OpenDocument has it anywhere, and Office only in `t`."""
    is_text = name_of(element) == "t" or "opendocument" in str(element.tag)
    pieces = [element.text if is_text else ""]
    for child in element:
        if name_of(child) in _BREAKS:
            pieces.append(" ")
        elif name_of(child) not in _UNSHOWN:
            pieces.append(own_text(child))
        pieces.append(child.tail if is_text else "")
    return _NO_TEXT.sub(" ", "".join(filter(None, pieces)))


def restore(draft: Draft, place: str, noun: str, plain: Sequence[str], stored: str) -> None:
    """Add under `place`, and count, each of the `plain` texts whose words `stored` lacks.

    Only those texts lose their layout, since the rest of a slide or a contract has need of its own.
    """
    missing = words("\n".join(plain)) - words(stored)
    if not missing:
        return
    draft.place, stored = place, _spaced(stored)
    for text, times in Counter(plain).items():
        if missing & words(text) and stored.count(_spaced(text)) < times:
            draft.add(text)
            draft.lose_layout(noun)


def _spaced(text: str) -> str:
    """The words alone, each between spaces of its own, so that only whole ones are counted."""
    return " " + "  ".join(re.findall(r"[^\W_]+", text)) + " "


def _is_covered(element: Element) -> bool:
    """Whether this is a cell that lies under a merged one."""
    if name_of(element) != "tc":
        return False
    merge = element.find("{*}tcPr/{*}vMerge")
    is_continued = merge is not None and "restart" not in merge.values()
    return is_continued or any(element.get(way) in ("1", "true") for way in ("hMerge", "vMerge"))
