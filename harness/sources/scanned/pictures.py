"""A scanned page as a picture that is small enough to send to a model."""

import io
from itertools import islice

from harness.sources.scanned.ocr import is_picture

# Providers shrink a larger picture, or charge more for it.
LONGEST_SIDE, MOST_PIXELS = 1568, 1_150_000


def page_as_jpeg(data: bytes, page: int) -> bytes:
    """One page, counted from 1, of a PDF or a picture file, as OCR saw it and with no metadata."""
    from harness.sources.scanned import scans

    if is_picture(data):
        picture = next(islice(scans.pages_of(data), page - 1, None))
    else:
        picture = scans.render_page(data, page)
    width, height = picture.size
    scale = min(LONGEST_SIDE / max(width, height), (MOST_PIXELS / (width * height)) ** 0.5, 1)
    picture = picture.resize((max(int(width * scale), 1), max(int(height * scale), 1)))
    picture.info.clear()  # Pillow would pass a comment on.
    picture.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()
