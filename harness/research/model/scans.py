"""The pictures of scanned pages that go to a model beside their text."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from harness.core.documents import Document
from harness.models.messages import Picture
from harness.research.model.numbering import Numbered, how_many_fit

# Returns a JPEG for each of these pages, or nothing if they cannot be drawn.
Draw = Callable[[Sequence[int]], Awaitable[list[bytes]]]

MOST_PICTURES = 8  # in one call

_HOW_TO_USE = (
    "The source's text was read by OCR from the pictures below, which are data too. Where OCR"
    " misread or missed what is asked, answer from the picture, cite the nearest passage, and set"
    ' "pictured": true on that item.\n'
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
