"""Turning the printed lines of pages back into paragraphs."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from harness.core.documents import BY_OCR, Document
from harness.sources.layout.draft import Draft, clean
from harness.sources.plain import text_of

_PUNCTUATION = ".,;:!?()[]\"'“”‘’"
_ONE_TO_NINE = "one|two|three|four|five|six|seven|eight|nine"
# English compounds that are known by one of their halves.
_COMPOUND = re.compile(
    rf"(?:twen|thir|for|fif|six|seven|eigh|nine)ty-(?:{_ONE_TO_NINE}|first|second|third|\w+th)"
    rf"|(?:{_ONE_TO_NINE}|twelve|twenty|thirty|sixty|ninety)-(?!teen|ty|ties|tieth|self|fold)\w+"
    r"|(?:self|non|well|half|third|cross|full|part|long|short|high|low)"
    r"-(?!ers?\b|est\b|ly\b|ing|ed\b|ness|en|ish|ies|ial|ner|age|light|way|fall|sense)\w{3,}"
    r"|e-\w+"
    r"|\w{3,}-(?:based|owned|related|free|term|party|year|month|week|hour|known|specific|up|off)"
)
# Words that also begin longer words, so that "with-" and "out" show nothing by being words.
_PREFIXES = re.compile(r"with|t?here|where|some|any|every|over|under|out|for|the|not|can|per")


class Hyphens:
    """Judges by how the document spells the word elsewhere, and else by the word's halves."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts

    def only_splits(self, before: str, after: str) -> bool:
        """Whether the line `before` ends in a hyphen that is no part of the word."""
        if not before.endswith(("-", "‐")) or not before[-2:-1].isalpha() or not after[0].isalpha():
            return False
        if before[-2].islower() != after[0].islower() and before[-3:-1] != before[-3:-1].title():
            return False  # "anti-Nazi", "EU-wide"
        head = before[:-1].rpartition(" ")[2].strip(_PUNCTUATION).lower()
        tail = after.partition(" ")[0].strip(_PUNCTUATION).lower()
        if f"{head}-{tail}" in self._words:
            return False
        if head + tail in self._words:
            return True
        if _COMPOUND.fullmatch(f"{head}-{tail}"):
            return False
        if "-" in head + tail:  # Typesetters break "state-of-the-art" only at its own hyphens.
            return False
        are_words = all(len(half) > 2 and half in self._words for half in (head, tail))
        return not are_words or bool(_PREFIXES.fullmatch(head))

    @cached_property
    def _words(self) -> set[str]:
        """The words that stand whole on a line."""
        pieces = set(" ".join(self._texts).lower().replace("-\n", "\0").split())
        return {piece.strip(_PUNCTUATION) for piece in pieces}


_BREAK = "\n\n"
_MARGIN_LINES = 3
_NUMBER = re.compile(r"\d+")
_PAGE_NUMBER = re.compile(r"\W*(?:\w+ )?0(?: ?(?:/|\w+) ?0)?\W*")
_STOP = re.compile(r"[.!?:;。！？：；][\"'”’)）」]*$")
_BULLET = re.compile(r"[☒☐•●○◦▪■□‣➢►✓\ue000-\uf8ff]")
_ITEM = re.compile(r"(?:\(?\w{1,4}\)|\d+(?:\.\d+)*\.|\d+(?:\.\d+)+|[a-zA-Z]\.|[-–*])(?: |$)")
_ROW_OF_FIGURES = re.compile(r"(?: \W?\d[\d.,]*%?){2}$")
_LEAD_IN = (",", "; and", "; or", ", and", ", or")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_SOFT_HYPHEN = re.compile("\xad(?=\r?\n)")


class Page(NamedTuple):
    """`text` has the printed lines. `notes`, such as footnotes, wait for a paragraph to end.

    `running` are the lines of `text` whose places show them to be a header or a footer.
    """

    text: str
    notes: Sequence[str] = ()
    is_scan: bool = False
    is_by_ocr: bool = False
    has_lost_layout: bool = False
    running: Sequence[str] = ()


class _Line(NamedTuple):
    """`width` is the length of a full line on its page. `margin` marks headers and footers."""

    text: str
    page: int
    width: int
    margin: bool


def read_output(data: bytes) -> Document:
    """What a user's converter printed. Form feeds, as from pdftotext or tesseract, end pages."""
    text = text_of(data)
    return (
        reflow(text.rstrip("\n").removesuffix("\f").split("\f")) if "\f" in text else Document(text)
    )


def reflow(pages: Sequence[str]) -> Document:
    draft = Draft()
    add_pages(draft, [Page(text) for text in pages])
    empty = sum(not clean(text).strip() for text in pages)
    verb = "has" if empty == 1 else "have"
    return draft.finish(f"{empty:,} of {len(pages):,} pages {verb} no text" if empty else "")


def add_pages(draft: Draft, pages: Sequence[Page]) -> None:
    """Add the pages' text as paragraphs, which may run from one page to the next."""
    texts = [clean(_SOFT_HYPHEN.sub("-", page.text)).strip() for page in pages]
    hyphens = Hyphens(texts)
    notes = [[_unwrapped(note, hyphens) for note in page.notes] for page in pages]
    printed = [list(map(_tidy, text.splitlines())) for text in texts]
    lines = _in_reading_order(_lines(printed, notes, [page.running for page in pages]))
    scans = deque(number for number, page in enumerate(pages, 1) if page.is_scan)
    joint = _BREAK
    for line, following in pairwise([*lines, _Line("", 0, 0, False)]):
        while scans and scans[0] < line.page:
            draft.add_scan(scans.popleft())
        text, next_joint = line.text, _joint(line, following)
        if not next_joint and hyphens.only_splits(text, following.text):
            text = text[:-1]
        start, is_by_ocr = draft.length, pages[line.page - 1].is_by_ocr
        draft.place = f"page {line.page}, {BY_OCR}" if is_by_ocr else f"page {line.page}"
        draft.append(text, joint)
        if is_by_ocr:
            draft.note_ocr(start, line.page)
        joint = next_joint
    for number in scans:
        draft.add_scan(number)


def _unwrapped(note: str, hyphens: Hyphens) -> str:
    text = ""
    for line in filter(None, map(_tidy, clean(note).splitlines())):
        if hyphens.only_splits(text, line):
            text = text[:-1]
        elif text and not text.endswith("-"):
            text += " "
        text += line
    return text


def _tidy(line: str) -> str:
    return " ".join(line.split()) if "  " in line or not line.isprintable() else line.strip()


def _lines(
    pages: Sequence[Sequence[str]], notes: Sequence[Sequence[str]], running: Sequence[Sequence[str]]
) -> Iterator[_Line]:
    """A line in the margin is a page number, or one near a page's edge that other pages repeat."""
    edges = [_edges(page) for page in pages]
    seen = Counter(shape for edge in edges for shape in set(edge.values()))
    often = min(3, max(2, len(pages) - 1))
    runs_over = False
    for number, (page, edge) in enumerate(zip(pages, edges, strict=True), 1):
        width = _width(page)
        repeated = {i for i, s in edge.items() if seen[s] >= often or _PAGE_NUMBER.fullmatch(s)}
        known = {_letters(clean(text)) for text in running[number - 1]}
        placed = {i for i in edge if _letters(page[i]) in known}
        body = [i for i, text in enumerate(page) if text and i not in repeated | placed]
        first, last = (body[0], body[-1]) if body else (0, len(page))
        # Forms and letters repeat their opening words too, but a header never starts a sentence.
        if first and page[first][0].islower() and not runs_over and min(edge) not in placed:
            first = 0
        runs_over = bool(body) and not _STOP.search(page[last][-4:])
        for index, text in enumerate(page):
            yield _Line(text, number, width, not first <= index <= last)
        for note in filter(None, notes[number - 1]):
            yield _Line(note, number, width, True)


def _letters(line: str) -> str:
    return "".join(filter(str.isalnum, line))


def _width(page: Sequence[str]) -> int:
    """The length of a full line. One that stands alone, as a table's row does, tells nothing."""
    paragraphs = [list(lines) for is_filled, lines in groupby(page, bool) if is_filled]
    lengths = sorted(len(line) for lines in paragraphs if len(lines) > 1 for line in lines)
    return lengths[len(lengths) * 4 // 5] if lengths else 0


def _edges(page: Sequence[str]) -> dict[int, str]:
    """The first and last lines by index, with their numbers levelled."""
    filled = [index for index, text in enumerate(page) if text]
    return {i: _NUMBER.sub("0", page[i]) for i in filled[:_MARGIN_LINES] + filled[-_MARGIN_LINES:]}


def _in_reading_order(lines: Iterator[_Line]) -> list[_Line]:
    """Headers and footers that interrupt a paragraph wait until it has ended."""
    ordered: list[_Line] = []
    waiting: list[_Line] = []
    for line in lines:
        if line.margin:
            waiting.append(line)
            continue
        if waiting and (not ordered or _joint(ordered[-1], line) == _BREAK):
            ordered += waiting
            waiting = []
        ordered.append(line)
    return ordered + waiting


def _joint(line: _Line, following: _Line) -> str:
    """What belongs between two lines: nothing, a space, or the end of a paragraph."""
    before, after = line.text, following.text
    if not before or not after or following.page - line.page not in (0, 1):
        return _BREAK
    if line.margin or following.margin:
        return _BREAK
    if before[-1] in "-‐" and before[-2:-1].isalnum() and after[0].isalnum():
        return " " if after.startswith(("and ", "or ")) else ""
    stopped = not before[-1].isalnum() and _STOP.search(before[-4:]) is not None
    if (stopped or before.endswith(_LEAD_IN)) and _ITEM.match(after):
        return _BREAK
    if after[0].islower():
        return " "
    if _ROW_OF_FIGURES.search(before) and _ROW_OF_FIGURES.search(after):
        return _BREAK  # a table that is set too close to be seen as one
    if _BULLET.match(after) or (stopped and line.page != following.page):
        return _BREAK
    unspaced = _UNSPACED.match(before[-1]) or _UNSPACED.match(after)
    # A line that left room for the next word was ended on purpose. Letters differ in width, so
    # it takes more room to be sure of that where no sentence ends.
    needed = len(before) + (1 if unspaced else 1 + len(after.partition(" ")[0]))
    full = max(line.width, 15 if unspaced else 40) * (0.9 if stopped else 0.65)
    if needed < full and before[-1] not in ",，、" and not _ITEM.fullmatch(before):
        return _BREAK
    return "" if unspaced else " "
