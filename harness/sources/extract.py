"""What a reader gets out of a file: its text, and the parts inside it that are still to be read."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.documents import Document, Scan, Unreadable
from harness.core.text import count, one_line

_MOST_GAPS_NAMED = 5


@dataclass(frozen=True, slots=True)
class Part:
    """A file within a file: an attachment, a member, a picture, or a PDF page that is a scan.

    Its text belongs at `offset` in the outer text, and `place` goes before its own locators.
    `noun` says what it is if it cannot be read. A scan has a `page`, from 1, and no `data`.
    """

    offset: int
    place: str
    noun: str
    name: str = ""
    data: bytes = b""
    media_type: str = ""
    page: int = 0


@dataclass(frozen=True, slots=True)
class Extract(Document):
    """A document that lacks the text of its `parts`, which are in the order of their offsets."""

    parts: tuple[Part, ...] = ()


def assemble(extract: Extract, read: Sequence[Document | Unreadable]) -> Document:
    """Put each part's text in its place, and name in the gaps those that could not be read."""
    pieces: list[str] = []
    marks: list[tuple[int, str]] = []
    scanned: list[Scan] = []
    length = taken = 0
    outer = _marks(extract)

    def add(text: str, own: Sequence[tuple[int, str]]) -> None:
        nonlocal length
        if text.strip():
            marks.extend((length + offset, locator) for offset, locator in own)
            pieces.append(text + "\n\n")
            length += len(pieces[-1])

    def add_outer(end: int) -> None:
        nonlocal taken
        if end > taken:
            within = [(offset - taken, name) for offset, name in outer if taken < offset < end]
            shift = length - taken
            scanned.extend(
                Scan(max(scan.start, taken) + shift, min(scan.end, end) + shift, scan.page)
                for scan in extract.scanned
                if scan.start < end and taken < scan.end
            )
            add(extract.text[taken:end], [(0, extract.locate(taken)), *within])
            taken = end

    for part, result in zip(extract.parts, read, strict=True):
        add_outer(part.offset)
        if isinstance(result, Document):
            if result.text.strip():
                scanned += (
                    Scan(length + start, length + end, part.page)
                    for start, end, _ in result.scanned
                )
            own = _marks(result)
            add(
                result.text, [(at, ", ".join(filter(None, (part.place, name)))) for at, name in own]
            )
    add_outer(len(extract.text))
    text = "".join(pieces).removesuffix("\n\n")
    return Document(text, tuple(marks), gaps=_gaps(extract, read), scanned=tuple(scanned))


def _marks(document: Document) -> Sequence[tuple[int, str]]:
    """A document's marks. One that has none is named by its lines."""
    if document.marks:
        return document.marks
    starts = [0, *(found.end() for found in re.finditer("\n", document.text))]
    return [(start, f"line {number}") for number, start in enumerate(starts, 1)]


def _gaps(extract: Extract, read: Sequence[Document | Unreadable]) -> str:
    """Say what was not read. Parts that failed for one reason are counted together."""
    failed: dict[tuple[str, str], Part] = {}
    times: Counter[tuple[str, str]] = Counter()
    gaps = [extract.gaps] if extract.gaps else []
    inner = []
    for part, result in zip(extract.parts, read, strict=True):
        if isinstance(result, Unreadable):
            failed.setdefault((part.noun, str(result)), part)
            times[part.noun, str(result)] += 1
        elif result.gaps:
            inner.append(f"{part.place}: {result.gaps}")
    for (noun, reason), first in failed.items():
        where = first.place if times[noun, reason] == 1 else f"the first at {first.place}"
        gaps.append(f"{count(times[noun, reason], noun)} not read ({one_line(where)}): {reason}")
    gaps += inner
    if len(gaps) > _MOST_GAPS_NAMED:
        gaps[_MOST_GAPS_NAMED:] = [f"and {len(gaps) - _MOST_GAPS_NAMED:,} more"]
    return "; ".join(gaps)
