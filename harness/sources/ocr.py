"""Reading pictures and scanned PDF pages with the `tesseract` program."""

import os
import re
import shutil
import subprocess
import sys

from harness.core.documents import BY_OCR, Document, Unreadable
from harness.core.text import one_line
from harness.sources.layout.pages import reflow

INSTALL = "brew install tesseract" if sys.platform == "darwin" else "apt install tesseract-ocr"
_DPI = 300
_MOST_PIXELS = 30_000_000
# tesseract takes input that it does not know as a picture for a list of files to open.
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
    pages = _recognise(data, language).removesuffix("\f").split("\f")
    document = reflow(pages)
    if len(pages) == 1:
        return _scanned(document.text, ((0, BY_OCR),))
    return _scanned(document.text, tuple((at, f"{page}, {BY_OCR}") for at, page in document.marks))


def read_page(pdf: bytes, page: int, language: str) -> Document:
    """The text on one page of a PDF, counted from 1, as it looks."""
    import pypdfium2  # type: ignore[import-untyped]

    with pypdfium2.PdfDocument(pdf) as opened:
        opened.init_forms()
        width, height = opened[page - 1].get_size()
        scale = min(_DPI / 72, (_MOST_PIXELS / (width * height)) ** 0.5)
        bitmap = opened[page - 1].render(scale, grayscale=True)
        pixels = bytes(bitmap.buffer)
        rows = (pixels[at : at + bitmap.width] for at in range(0, len(pixels), bitmap.stride))
        picture = b"P5 %d %d 255\n" % (bitmap.width, bitmap.height) + b"".join(rows)
    text = _recognise(picture, language, "--dpi", str(max(round(scale * 72), 70)))
    return _scanned(reflow([text]).text, ((0, BY_OCR),))


def _scanned(text: str, marks: tuple[tuple[int, str], ...]) -> Document:
    return Document(text, marks, scanned=((0, len(text)),))


def _recognise(picture: bytes, language: str, *options: str) -> str:
    # The pool has a worker for each core, so tesseract's own threads would only compete.
    done = subprocess.run(
        ["tesseract", "stdin", "stdout", "-l", language, "--psm", "1", *options],
        input=picture,
        capture_output=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Unreadable(f"tesseract failed: {one_line(cause, 160) or f'code {done.returncode}'}")
    return done.stdout.decode(errors="replace")
