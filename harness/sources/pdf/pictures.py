"""The pictures on a PDF's pages of text. A small one may be a pasted note, so OCR reads it."""

import io

import pypdfium2  # type: ignore[import-untyped]
from PIL import Image

from harness.sources.layout.draft import Draft
from harness.sources.pdf.drawing import Drawing
from harness.sources.pdf.tables import Box

_ICON_SHARE, _FIGURE_SHARE = 0.01, 0.1  # of the page
_SCALE = 300 / 72
_MOST_READ = 20  # in one file
_WIDEST = 3000  # pixels


class Pictures:
    """Collects them page by page. A figure is only counted: a paper has many, and OCR is slow."""

    def __init__(self) -> None:
        # Each with its first page, by a small copy, so that a letterhead is drawn in full once.
        self._read: dict[bytes, tuple[int, Image.Image]] = {}
        self._unread = 0

    def look_at(self, page: pypdfium2.PdfPage, number: int, drawing: Drawing) -> None:
        for box in drawing.pictures:
            share = drawing.share(box)
            if share < _ICON_SHARE:
                continue
            if share > _FIGURE_SHARE or len(self._read) >= _MOST_READ:
                self._unread += 1
            elif (small := _as_shown(page, box, 1)) and small.tobytes() not in self._read:
                self._read[small.tobytes()] = number, _as_shown(page, box, _SCALE) or small

    def add_to(self, draft: Draft) -> None:
        for number, picture in self._read.values():
            draft.place = f"page {number}"
            picture.save(file := io.BytesIO(), "PNG", compress_level=1)
            draft.add_part("picture", "", file.getvalue())
        draft.pass_over("picture", self._unread)


def _as_shown(page: pypdfium2.PdfPage, box: Box, scale: float) -> Image.Image | None:
    """That part of the page as it is shown, so that what is cropped or blacked out stays unseen."""
    left, bottom, right, top = page.get_bbox()
    margins = [box.left - left, box.bottom - bottom, right - box.right, top - box.top]
    turns = page.get_rotation() // 90
    crop = [max(margin, 0) for margin in margins[turns:] + margins[:turns]]
    scale = min(scale, _WIDEST / max(box.right - box.left, box.top - box.bottom))
    try:
        shown: Image.Image = page.render(scale, crop=crop, grayscale=True).to_pil()
    except ValueError:  # It lies off the page.
        return None
    return shown
