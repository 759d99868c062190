"""The text in a picture: tesseract finds its words, which are then laid out as a PDF's are."""

import io
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import pypdfium2  # type: ignore[import-untyped]
from lxml import etree
from PIL import Image, ImageDraw, ImageFilter, ImageOps, ImageSequence

from harness.core.documents import Unreadable
from harness.core.text import one_line
from harness.sources.pdf.annotations import paint_redactions
from harness.sources.pdf.layout import lay_out, printed_lines
from harness.sources.pdf.lines import TextRun
from harness.sources.pdf.tables import Box

_FIND_BLOCKS, _ONE_BLOCK = "3", "6"  # tesseract's page segmentation modes
# Its confidence, from 0 to 100:
_CLEAR, _LEGIBLE, _PLAUSIBLE = 90, 80, 60
_WIDEST_SPACE = 1.5  # in units of the print's size. A wider gap parts two cells.
_TILTS = [quarters / 4 for quarters in range(-20, 21)]  # degrees
_SHORTEST_RULE = 80  # pixels
_DPI = 300
_MOST_PIXELS = 30_000_000
_LOGO_WORDS = 8  # at most
_PARTED_AMOUNT = re.compile(r"^(\D{0,4}\d+[.,]) (\d\d)$")  # a cell such as "62. 80"
_ENDS_IN_AMOUNT = re.compile(r"^[^a-z\n].*\d[.,]\d\d$(?!\n[a-z])", re.MULTILINE)


class _Word(NamedTuple):
    text: str
    confidence: float
    left: float
    top: float
    right: float
    bottom: float


class _Line(NamedTuple):
    """Lengths are in pixels, from the upper left corner."""

    words: list[_Word]
    baseline: float
    size: float


@dataclass(frozen=True, slots=True)
class Reading:
    """One attempt to read a picture."""

    lines: list[_Line]

    @property
    def words(self) -> list[_Word]:
        return [word for line in self.lines for word in line.words]

    @property
    def confidence(self) -> float:
        """The mean over its letters."""
        total = sum(len(word.text) * word.confidence for word in self.words)
        return total / max(sum(len(word.text) for word in self.words), 1)

    @property
    def worth(self) -> float:
        """Each letter counts for it or against it, so neither dropping nor inventing words pays."""
        return sum(len(word.text) * (word.confidence - 40) for word in self.words)

    @property
    def is_doubtful(self) -> bool:
        """Whether words may be wrong or missing. One or two odd words are a logo or a speck."""
        return len(self.words) > 2 and self.confidence < _LEGIBLE

    def text(self) -> str:
        """The printed lines in reading order, with each row of a table set apart."""
        if not self.lines:
            return ""
        size = median(line.size for line in self.lines)
        runs = [run for line in self.lines for run in _runs(line, size)]
        # A misread cell looks like the rest of the one above it, so each line is ruled off.
        rules = [Box(run.left, run.y - 1, run.right, run.y - 1) for run in runs]
        text, footnotes = lay_out(printed_lines(runs), rules)
        return "\n\n".join([_ENDS_IN_AMOUNT.sub(r"\n\g<0>\n", text), *footnotes])


def pages_of(data: bytes) -> Iterator[Image.Image]:
    """The pages of a picture file, in grey. Only a TIFF file has more than one."""
    try:
        with Image.open(io.BytesIO(data)) as file:
            for page in ImageSequence.Iterator(file) if file.format == "TIFF" else [file]:
                yield _grey(ImageOps.exif_transpose(page))
    except Image.DecompressionBombError:
        raise Unreadable("it has too many pixels") from None
    except (OSError, SyntaxError, ValueError):
        raise Unreadable("it is damaged") from None


def render_page(pdf: bytes, page: int) -> Image.Image:
    """A page of a PDF, counted from 1, in grey and with its redactions painted."""
    with pypdfium2.PdfDocument(pdf) as opened:
        opened.init_forms()
        shown = opened[page - 1]
        paint_redactions(shown)
        width, height = shown.get_size()
        scale = min(_DPI / 72, (_MOST_PIXELS / (width * height)) ** 0.5)
        return _grey(shown.render(scale, grayscale=True).to_pil())


def _grey(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I;16"):  # Pillow would clip its shades, not scale them.
        picture = picture.convert("I").point(lambda shade: shade / 256)
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return picture.convert("L")


def recognise(picture: Image.Image, language: str) -> Reading:
    """Read a grey picture whichever way up it is."""
    reading = _read_upright(picture, language)
    if reading.words and reading.confidence < _PLAUSIBLE:  # Turned print reads as a jumble.
        for angle in (180, 90, 270):
            turned = picture.rotate(angle, expand=True)
            trial = _tesseract(turned, language, _ONE_BLOCK)
            if trial.confidence >= _PLAUSIBLE and trial.worth > reading.worth:
                return _read_upright(turned, language)
    return reading


def _read_upright(picture: Image.Image, language: str) -> Reading:
    """Read by blocks, which suits columns and ruled tables. Poor print gets a second attempt."""
    picture = _straightened(picture)
    blocks = _tesseract(picture, language, _FIND_BLOCKS)
    if blocks.confidence < _CLEAR:
        whole = _tesseract(picture, language, _ONE_BLOCK)
        if whole.worth > blocks.worth:
            return whole
        if len(whole.words) <= len(blocks.words) <= _LOGO_WORDS:  # Nothing was passed over.
            return blocks
    return Reading(blocks.lines + _passed_over(picture, blocks, language))


def _passed_over(picture: Image.Image, read: Reading, language: str) -> list[_Line]:
    """The lines that a reading lacks. Tesseract can take a column of figures for a drawing."""
    rest = picture.copy()
    paper = _paper(picture)
    rest.paste(paper, mask=_rules(picture))
    draw = ImageDraw.Draw(rest)
    for word in read.words:
        draw.rectangle((word.left - 2, word.top - 2, word.right + 2, word.bottom + 2), paper)
    lines = []
    for line in _tesseract(rest, language, _ONE_BLOCK).lines:
        words = [word for word in line.words if word.confidence >= _PLAUSIBLE]
        if words := [word for word in words if any(map(str.isalnum, word.text))]:
            lines.append(line._replace(words=words))
    return lines


def _paper(picture: Image.Image) -> int:
    """The commonest shade."""
    shades = picture.histogram()
    return shades.index(max(shades))


def _rules(picture: Image.Image) -> Image.Image:
    """A mask of the long strokes, across and down, that frame the cells of a table."""
    darkest_paper = 0.75 * _paper(picture)
    ink = picture.point(lambda shade: 255 * (shade < darkest_paper))
    mask = Image.new("L", picture.size)
    reach = _SHORTEST_RULE // 2
    for across, down in ((reach, 0), (0, reach)):
        middles = ink.filter(ImageFilter.BoxBlur((across, down))).point(lambda v: 255 * (v > 250))
        whole = middles.filter(ImageFilter.BoxBlur((across + 2, down + 2)))
        mask.paste(255, mask=whole.point(lambda v: 255 * (v > 0)))
    return mask


def _straightened(picture: Image.Image) -> Image.Image:
    """The picture without its tilt. Lines are level where rows of pixels differ most."""
    small = picture.reduce(max(picture.size) // 800 + 1)
    edges = small.filter(ImageFilter.FIND_EDGES)
    ImageDraw.Draw(edges).rectangle((0, 0, edges.width - 1, edges.height - 1), outline=0)

    def contrast(tilt: float) -> int:
        rows = edges.rotate(tilt).resize((1, edges.height), Image.Resampling.BOX).tobytes()
        return sum((upper - lower) ** 2 for upper, lower in pairwise(rows))

    tilt = max(sorted(_TILTS, key=abs), key=contrast)
    if abs(tilt) < 0.5:  # not worth the blur
        return picture
    return picture.rotate(tilt, Image.Resampling.BICUBIC, expand=True, fillcolor=_paper(picture))


def _runs(line: _Line, usual_size: float) -> list[TextRun]:
    """A line's cells."""
    # Sizes are estimates, and the layout would take a small difference for a raised figure.
    size = line.size if line.size > 1.5 * usual_size else usual_size
    runs: list[TextRun] = []
    for word in line.words:
        if runs and word.text == ":":  # Forms set their colons in a column of their own.
            runs[-1].text += ":"
        elif runs and word.left - runs[-1].right < _WIDEST_SPACE * size:
            runs[-1].text += f" {word.text}"
            runs[-1].right = word.right
        else:
            runs.append(TextRun(word.text, word.left, word.right, -line.baseline, size))
    for run in runs:
        run.text = _PARTED_AMOUNT.sub(r"\1\2", run.text)
    return runs


def _tesseract(picture: Image.Image, language: str, mode: str) -> Reading:
    picture.save(file := io.BytesIO(), "PPM")
    # The pool has a worker for each core, so tesseract's own threads would only compete.
    done = subprocess.run(
        ["tesseract", "stdin", "stdout", "-l", language, "--psm", mode, "hocr"],
        input=file.getvalue(),
        capture_output=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Unreadable(f"tesseract failed: {one_line(cause, 160) or f'code {done.returncode}'}")
    return Reading(list(_lines(done.stdout)))


def _lines(hocr: bytes) -> Iterator[_Line]:
    for line in etree.HTML(hocr).iterfind(".//p/span"):
        own = _properties(line)
        left, top, right, bottom = own["bbox"]
        # A sideways line may be read well, but it has no place until the page is turned.
        is_sideways = bottom - top > 2 * (right - left) and len(_text(line)) > 1
        words = []
        for word in line:
            found = _properties(word)
            if text := _text(word):
                words.append(_Word(text, 0 if is_sideways else found["x_wconf"][0], *found["bbox"]))
        if words:
            slope, offset = own.get("baseline", (0, 0))
            baseline = bottom + offset + slope * (right - left) / 2
            yield _Line(words, baseline, max(own["x_size"][0], 1))


def _text(element: etree._Element) -> str:
    return str(element.xpath("normalize-space()"))


def _properties(element: etree._Element) -> dict[str, list[float]]:
    """An hOCR element's title, such as "bbox 10 20 90 45; x_wconf 96", by name."""
    fields = (field.split() for field in element.get("title", "").split(";"))
    return {name: list(map(float, numbers)) for name, *numbers in fields}
