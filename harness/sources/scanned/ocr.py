"""Reading pictures and scanned PDF pages with the `tesseract` program."""

import re
import shutil
import subprocess
import sys

from harness.core.documents import BY_OCR, Document, Scan, Unreadable
from harness.sources.layout.draft import Draft
from harness.sources.layout.pages import Page, add_pages, reflow

INSTALL = "brew install tesseract" if sys.platform == "darwin" else "apt install tesseract-ocr"
_DOUBTFUL = "OCR could not make out some words"
_PICTURE = re.compile(
    rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP"
    rb"|\0\0\0\x0cjP  ",
    re.DOTALL,
)


def is_picture(data: bytes) -> bool:
    return bool(_PICTURE.match(data))


def is_installed() -> bool:
    return shutil.which("tesseract") is not None


def require() -> None:
    """Raise `Unreadable`, with the command to install it, if there is no tesseract."""
    if not is_installed():
        raise Unreadable(f"it has no text layer, and OCR needs tesseract (`{INSTALL}`)")


def languages() -> list[str]:
    """The languages that the installed tesseract has."""
    listed = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True)
    return [name for name in listed.stdout.splitlines()[1:] if name != "osd"]


def read_picture(data: bytes, language: str) -> Document:
    """The text in a picture, which may be none. A TIFF file may have several pages."""
    from harness.sources.scanned import scans

    readings = [scans.recognise(page, language) for page in scans.pages_of(data)]
    draft = Draft()
    add_pages(draft, [Page(reading.text(), is_by_ocr=True) for reading in readings])
    document = draft.finish()
    doubtful = sum(reading.is_doubtful for reading in readings)
    marks, gaps = document.marks, f"{_DOUBTFUL} on {doubtful:,} of {len(readings):,} pages"
    if len(readings) == 1:
        marks, gaps = ((0, BY_OCR),), _DOUBTFUL
    return Document(document.text, marks, gaps=gaps if doubtful else "", scanned=document.scanned)


def read_page(pdf: bytes, page: int, language: str) -> Document:
    """The text on one page of a PDF, counted from 1, as it looks."""
    from harness.sources.scanned import scans

    reading = scans.recognise(scans.render_page(pdf, page), language)
    gaps = _DOUBTFUL if reading.is_doubtful else ""
    text = reflow([reading.text()]).text
    return Document(text, ((0, BY_OCR),), gaps=gaps, scanned=(Scan(0, len(text), page),))
