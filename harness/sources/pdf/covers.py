"""Finding the letters that a PDF page hides under a bar, a picture or an annotation.

Places only tell which text may be hidden, since a shape can be clear, clipped or hollow. So a page
with such text is rendered, and the pixels decide.
"""

from collections.abc import Sequence
from functools import cached_property
from statistics import median_high
from typing import Any

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from harness.sources.layout.looks import BLACKED_OUT
from harness.sources.pdf.drawing import Drawing, Text
from harness.sources.pdf.tables import Box

_SCALE, _MOST_PIXELS = 2, 8_000_000
_BLACK, _WHITE, _NOISE = 56, 240, 4  # shades of grey, from 0 to 255
_EDGE = 2.5  # points of a patch that may be its outline


class Covers:
    """`suspects` is the text that may be hidden, by the addresses of its objects."""

    def __init__(
        self, page: pypdfium2.PdfPage, drawing: Drawing, annotations: Sequence[Box]
    ) -> None:
        self._page = page
        self._drawing = drawing
        self._annotations = annotations
        self.suspects = drawing.overlapped_text(annotations)

    def shown_for(self, text: Text, cell: Box, ink: Box) -> str | None:
        """What is seen in place of a letter of `text`: a bar, nothing, or `None` for the letter.

        `cell` is the letter's share of its line, and `ink` the box around its strokes.
        """
        if not text.is_light and self._is_black(cell):
            return BLACKED_OUT
        for patch in text.patches:
            if patch.holds(*cell.middle) and (greys := self._blank_around(cell, patch)):
                return _mark(greys)
        if text.patches and self._annotation_hides_scan(cell):
            return _mark(self._seen.greys(cell))
        if text.is_painted_over:
            seen, bare = self._seen.greys(ink), self._bare.greys(ink)
            if seen and all(abs(a - b) <= _NOISE for a, b in zip(seen, bare, strict=True)):
                return _mark(self._seen.greys(cell) or seen)
        return None

    def scan_hides_text(self) -> bool:
        """Whether most text lies unseen under a scan, where some programs put OCR's."""
        handles = [text.handle for text in self.suspects.values() if text.is_ocr]
        if len(handles) <= self._drawing.text_count / 2:
            return False
        whole = self._drawing.box
        return self._seen.greys(whole) == self._without(handles).greys(whole)

    def is_erased(self, text: Text, cell: Box) -> bool:
        """Whether OCR found a letter here, where its scan now shows nothing."""
        return text.is_ocr and bool(self._blank_around(cell, self._drawing.box))

    def blacks_out(self, box: Box) -> bool:
        """Whether an annotation blacks out this area."""
        is_under = any(cover.holds(*box.middle) for cover in self._annotations)
        return is_under and self._is_black(box)

    def _annotation_hides_scan(self, cell: Box) -> bool:
        """Whether no picture shows through an annotation here, whatever label it bears."""
        overlaps = (_within(cell, box) for box in self._annotations if box.holds(*cell.middle))
        return any(self._seen.greys(area) == self._unpictured.greys(area) for area in overlaps)

    def _is_black(self, box: Box) -> bool:
        """Only the middle counts, as the tops and tails of letters can stand out of a bar."""
        across, up = (box.right - box.left) / 6, (box.top - box.bottom) / 3
        middle = Box(box.left + across, box.bottom + up, box.right - across, box.top - up)
        return max(self._seen.greys(middle), default=255) < _BLACK

    def _blank_around(self, cell: Box, patch: Box) -> bytes:
        """The pixels of a patch at a letter and to one side of it, if they show nothing.

        OCR places a letter only roughly, so its own cell may be blank under a highlight too.
        """
        reach = cell.top - cell.bottom
        bottom, top = max(cell.bottom, patch.bottom + _EDGE), min(cell.top, patch.top - _EDGE)
        for left, right in ((cell.left - reach, cell.right), (cell.left, cell.right + reach)):
            area = Box(max(left, patch.left + _EDGE), bottom, min(right, patch.right - _EDGE), top)
            greys = self._unlabelled.greys(area) if area.left < area.right and bottom < top else b""
            if greys and max(greys) - min(greys) <= _NOISE:
                return greys
        return b""

    @cached_property
    def _seen(self) -> "_Rendering":
        return _Rendering(self._page)

    @cached_property
    def _bare(self) -> "_Rendering":
        """The page without the text that is painted over."""
        handles = [text.handle for text in self.suspects.values() if text.is_painted_over]
        return self._without(handles)

    @cached_property
    def _unlabelled(self) -> "_Rendering":
        """A scan and its patches, without the text that is typed on them."""
        return self._without(self._drawing.texts_over_scan())

    @cached_property
    def _unpictured(self) -> "_Rendering":
        return self._without(self._drawing.picture_handles)

    def _without(self, handles: Sequence[Any]) -> "_Rendering":
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, False)
        rendering = _Rendering(self._page)
        for handle in handles:
            raw.FPDFPageObj_SetIsActive(handle, True)
        return rendering


def _within(cell: Box, cover: Box) -> Box:
    """The part of a letter's cell that a cover holds, clear of the cover's edge."""
    left, bottom = max(cell.left, cover.left + 1), max(cell.bottom, cover.bottom + 1)
    return Box(left, bottom, min(cell.right, cover.right - 1), min(cell.top, cover.top - 1))


def _mark(greys: bytes) -> str:
    return "" if median_high(greys) > _WHITE else BLACKED_OUT


class _Rendering:
    def __init__(self, page: pypdfium2.PdfPage) -> None:
        width, height = page.get_size()
        scale = min(_SCALE, (_MOST_PIXELS / (width * height)) ** 0.5)
        self._bitmap = page.render(scale, grayscale=True, may_draw_forms=False)
        self._pixels = bytes(self._bitmap.buffer)
        self._to_pixel = self._bitmap.get_posconv(page).to_bitmap

    def greys(self, box: Box) -> bytes:
        """The pixels in a box of the page."""
        bitmap = self._bitmap
        corners = self._to_pixel(box.left, box.bottom), self._to_pixel(box.right, box.top)
        (left, right), (top, bottom) = map(sorted, zip(*corners, strict=True))
        left, right = max(left, 0), min(max(right, left + 1), bitmap.width)
        rows = range(max(top, 0), min(max(bottom, top + 1), bitmap.height)) if left < right else ()
        return b"".join(
            self._pixels[row * bitmap.stride + left : row * bitmap.stride + right] for row in rows
        )
