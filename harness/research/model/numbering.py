"""A source as a model sees it: numbered passages for it to cite, and pictures of scanned pages."""

import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from harness.core.documents import Document
from harness.core.questions import Question
from harness.journal.research.evidence import Finding
from harness.journal.steps import Step
from harness.models.messages import Picture, tokens
from harness.research.offline.apparatus import asks_about_references, is_within, references
from harness.research.offline.passages import passages, quote

GAP = "[…]"

# Returns a JPEG for each of these pages, or nothing if they cannot be drawn.
Draw = Callable[[Sequence[int]], Awaitable[list[bytes]]]

MOST_PICTURES = 8  # in one call

_HOW_TO_USE = (
    "The source's text was read by OCR from the pictures below, which are data too. Where OCR"
    " misread or missed what is asked, answer from the picture, cite the nearest passage, and set"
    ' "pictured": true on that item.\n'
)


@dataclass(frozen=True, slots=True)
class Numbered:
    """One passage: its number in the source, its span there, and its words on one line."""

    number: int
    start: int
    end: int
    words: str

    @property
    def line(self) -> str:
        return f"[{self.number}] {self.words}"


def numbered(
    document: Document, within: Sequence[tuple[int, int]] = (), with_references: bool = False
) -> list[Numbered]:
    """Number a document's passages from 1. Given spans, return only the passages `within` them."""
    left_out = () if with_references else references(document)
    return [
        Numbered(number, start, end, quote(document.text, start, end))
        for number, (start, end, _) in enumerate(passages(document), 1)
        if not within or any(first <= start < last for first, last in within)
        if not is_within(left_out, start, end)
    ]


def as_text(shown: Iterable[Numbered]) -> str:
    """Put each passage on a line, with a mark wherever some are left out between two."""
    lines: list[str] = []
    before = 0
    for passage in shown:
        if lines and passage.number != before + 1:
            lines.append(GAP)
        lines.append(passage.line)
        before = passage.number
    return "\n".join(lines)


def how_many_fit(shown: Sequence[Numbered], room: int) -> int:
    """Count the passages, from the first on, that fit whole in `room` tokens."""
    for count, passage in enumerate(shown):
        room -= tokens(f"{passage.line}\n")
        if room < 0:
            return count
    return len(shown)


@dataclass(frozen=True, slots=True)
class Source:
    """A stored document, the step that reads it, and the passages of it that are to be read."""

    step: Step
    document: Document
    hash: str
    passages: Sequence[Numbered]
    is_skimmed: bool

    @classmethod
    def of(
        cls,
        step: Step,
        document: Document,
        hash: str,
        excerpt: Sequence[tuple[int, int]] = (),
        questions: Sequence[Question] = (),
    ) -> Self:
        """A paper's references are left out, unless a question is about them or they are all."""
        shown = numbered(document, excerpt, asks_about_references(questions))
        shown = shown or numbered(document, excerpt, with_references=True)
        return cls(step, document, hash, shown, bool(excerpt))

    @property
    def key(self) -> str:
        """Name the text and its numbering, so that a stored reply never cites other passages."""
        spans = [(each.number, each.start, each.end) for each in self.passages]
        return f"{self.hash}~{hashlib.sha256(repr(spans).encode()).hexdigest()[:16]}"

    @property
    def name(self) -> str:
        """What the model is told that it reads."""
        return f"excerpts of {self.step.source}" if self.is_skimmed else self.step.source

    def locate(self, index: int) -> str:
        return self.document.locate(self.passages[index].start)

    def finding(self, question: str, passage: Numbered, score: float) -> Finding:
        return Finding(
            question=question,
            step=self.step.id,
            source=self.step.source,
            quote=passage.words,
            locator=self.document.locate(passage.start),
            score=score,
            claim="",
            document=self.hash,
            start=passage.start,
            end=passage.end,
            by="model",
        )


@dataclass(frozen=True, slots=True)
class Scans:
    """A document's scanned pages, at a cost of `tokens` each."""

    document: Document
    draw: Draw
    tokens: int

    def pages(self, shown: Sequence[Numbered]) -> dict[int, list[Numbered]]:
        """Those of the passages that are on a scanned page, by page."""
        pages = defaultdict[int, list[Numbered]](list)
        for passage in shown:
            if page := self.document.scanned_page(passage.start):
                pages[page].append(passage)
        return pages

    def how_many_fit(self, shown: Sequence[Numbered], room: int) -> int:
        """Count the passages that fit in `room` tokens with their pages' pictures.

        It is 0 if the first page's text does not fit whole beside its picture.
        """
        fitting = 0
        for count, on_page in enumerate(self.pages(shown).values(), 1):
            before = how_many_fit(shown, room - (count - 1) * self.tokens)
            fitting = min(before, shown.index(on_page[0]))
            with_it = how_many_fit(shown, room - count * self.tokens)
            if count > MOST_PICTURES or with_it <= shown.index(on_page[-1]):
                return fitting
            fitting = with_it
        return fitting

    async def pictures(self, shown: Sequence[Numbered]) -> tuple[Picture, ...]:
        """A picture of each scanned page that these passages are on."""
        pages = self.pages(shown)
        drawn = await self.draw(list(pages)) if pages else []
        pictures: list[Picture] = []
        for on_page, jpeg in zip(pages.values(), drawn, strict=False):
            caption = f"The page with passages {on_page[0].number} to {on_page[-1].number}:"
            pictures.append(Picture(("" if pictures else _HOW_TO_USE) + caption, jpeg, self.tokens))
        return tuple(pictures)
