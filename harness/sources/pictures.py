"""A scanned page as a picture that is small enough to send to a model."""

import io
from typing import TYPE_CHECKING

from harness.core.documents import Unreadable
from harness.sources.ocr import is_picture

if TYPE_CHECKING:
    from PIL.Image import Image

# Providers shrink a larger picture, or charge more for it.
LONGEST_SIDE, MOST_PIXELS = 1568, 1_150_000


def page_as_jpeg(data: bytes, page: int) -> bytes:
    """One page, counted from 1, of a PDF or a picture file. None of its metadata is kept."""
    from PIL import Image

    try:
        picture = _frame(data, page) if is_picture(data) else _rendered(data, page)
        scale = min(_scale(*picture.size), 1)
        size = max(int(picture.width * scale), 1), max(int(picture.height * scale), 1)
        picture = picture.convert("RGBA").resize(size, Image.Resampling.LANCZOS)
    except (OSError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise Unreadable(f"page {page} could not be drawn: {error}") from None
    paper = Image.new("RGB", size, "white")
    paper.paste(picture, mask=picture)
    paper.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def _frame(data: bytes, page: int) -> "Image":
    from PIL import Image, ImageOps

    picture = Image.open(io.BytesIO(data))
    picture.seek(page - 1)
    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I;16"):  # Converting it would make all but the blackest white.
        return upright.convert("I").point(lambda value: value / 256)
    return upright


def _rendered(pdf: bytes, page: int) -> "Image":
    import pypdfium2  # type: ignore[import-untyped]

    with pypdfium2.PdfDocument(pdf) as opened:
        opened.init_forms()
        bitmap = opened[page - 1].render(_scale(*opened[page - 1].get_size()))
        picture: Image = bitmap.to_pil().copy()
    return picture


def _scale(width: float, height: float) -> float:
    return float(min(LONGEST_SIDE / max(width, height), (MOST_PIXELS / (width * height)) ** 0.5))
