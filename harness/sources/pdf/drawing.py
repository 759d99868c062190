"""What a PDF page draws besides its words: pictures, rules, and what hides or strikes text."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from ctypes import addressof, c_float, c_int, c_uint
from functools import cache, partial
from itertools import dropwhile
from operator import attrgetter
from typing import Any, NamedTuple

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from harness.sources.pdf.lines import TextRun
from harness.sources.pdf.tables import Box

_THICKEST_RULE, _LONGEST_DASH = 3, 24  # points
CHECKBOX = (6, 20)  # the least and the greatest side, in points
_ALIKE = 56  # Shades of grey, from 0 to 255, that differ by less may not be told apart.
UNTURNED = pypdfium2.PdfMatrix()
SCAN_SHARE = 0.5  # Pictures that cover more of a page may be a scan of it.
_PATCH_SHARE = 0.1  # A picture that covers less may be pasted over a part of a scan.


class Text(NamedTuple):
    """A text object. It `is_painted_over` by a later shape, or lies on one of its own shade.

    Only text that `is_ocr` has `patches`: the areas that are painted over its scan.
    """

    handle: Any
    is_light: bool
    is_painted_over: bool
    is_ocr: bool = False
    patches: Sequence[Box] = ()


class _Paint(NamedTuple):
    """An area that is painted after `texts_before` text objects. A picture has no one `grey`."""

    box: Box
    texts_before: int
    grey: int | None


class Drawing:
    """`rules` run across, and `borders` down.

    `fadings` are where text begins or ceases to be invisible or white.
    `frames` have the size and shape of a checkbox, and `marks` are the other small shapes.
    """

    def __init__(self, page: pypdfium2.PdfPage, turn: pypdfium2.PdfMatrix = UNTURNED) -> None:
        self.box = Box(*turn.on_rect(*page.get_bbox()))
        self.pictures: list[Box] = []
        self.picture_handles: list[Any] = []
        self.rules: list[Box] = []
        self.borders: list[Box] = []
        self.fadings: list[tuple[float, float]] = []
        self.frames: list[Box] = []
        self.marks: list[Box] = []
        self.segments = 0  # of all paths; letters drawn as outlines have many
        self._shades: list[Box] = []
        self._white_text: dict[int, Box] = {}
        self._texts: list[tuple[Any, pypdfium2.PdfMatrix, int]] = []  # with their greys
        self._paints: list[_Paint] = []
        count = raw.FPDFPage_CountObjects(page)
        objects = map(partial(raw.FPDFPage_GetObject, page.raw), range(count))
        self._collect(objects, turn)

    @property
    def text_count(self) -> int:
        return len(self._texts)

    def share(self, box: Box) -> float:
        """How much of the page a box covers."""
        return _area(box) / _area(self.box)

    def strikes(self, runs: Sequence[TextRun]) -> list[Box]:
        return [rule for rule in self.rules if _strikes(rule, runs)]

    def dashes(self, runs: Sequence[TextRun]) -> list[Box]:
        """The rules that have the length and height of a dash, and are no part of "=" or "+"."""
        short = [rule for rule in self.rules if rule.right - rule.left < _LONGEST_DASH]
        strokes = [*short, *self.borders, *self.marks]
        return [
            rule
            for rule in short
            if any(_is_like_dash(rule, run) for run in runs)
            and not any(_is_part_of_sign(rule, stroke) for stroke in strokes)
        ]

    def white_on_white(self) -> set[int]:
        """The addresses of the white text objects that have nothing behind them."""
        return {key for key, box in self._white_text.items() if not self._has_background(box)}

    def overlapped_text(self, annotations: Sequence[Box]) -> dict[int, Text]:
        """The text objects that something may hide, by their addresses."""
        paints = self._paints + [_Paint(box, len(self._texts), 0) for box in annotations]
        is_scan = sum(map(self.share, self.pictures)) > SCAN_SHARE
        found = {}
        for index, near in self._near_text(paints, is_scan):
            item, _, grey = self._texts[index]
            is_inked = raw.FPDFTextObj_GetTextRenderMode(item) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
            is_light = is_inked and grey > 127
            above = [paint for paint in near if index < paint.texts_before]
            hiding = [
                paint.box
                for paint in near
                if paint.grey is not None
                and (index < paint.texts_before or abs(paint.grey - grey) < _ALIKE)
            ]
            # The text that OCR found is invisible or lies under its scan, and is still wanted.
            if not is_inked or any(map(self._is_scan, above)):
                patches = self._patches(near) + hiding
                found[addressof(item.contents)] = Text(item, is_light, False, True, patches)
                continue
            is_painted_over = bool(hiding or (above and not is_scan))
            may_be_black = any(paint.grey is None or paint.grey < 128 for paint in near)
            if is_painted_over or (may_be_black and not is_light):
                found[addressof(item.contents)] = Text(item, is_light, is_painted_over)
        return found

    def _near_text(self, paints: list[_Paint], is_scan: bool) -> Iterator[tuple[int, list[_Paint]]]:
        """The index of each text object that some paints may hide, with those paints."""

        @cache
        def suspect_under(grey: int) -> list[_Paint]:
            """A light shape under dark text, the usual case, needs no closer look."""
            return [p for p in paints if p.grey is None or p.grey < 128 or p.grey < grey + _ALIKE]

        last_covered = max((paint.texts_before for paint in paints), default=0)
        greys = {grey for _, _, grey in self._texts}
        end = len(self._texts) if any(map(suspect_under, greys)) else last_covered
        for index, (item, matrix, grey) in enumerate(self._texts[:end]):
            first_above = bisect(paints, index, key=attrgetter("texts_before"))
            suspect = paints if is_scan else suspect_under(grey) + paints[first_above:]
            if suspect and (near := _overlapping(suspect, _bounds(item, matrix))):
                yield index, near

    def _is_scan(self, paint: _Paint) -> bool:
        return paint.grey is None and self.share(paint.box) > SCAN_SHARE

    def _patches(self, paints: Sequence[_Paint]) -> list[Box]:
        """The shapes and small pictures that are painted after a picture."""
        later = list(dropwhile(lambda paint: paint.grey is not None, paints))[1:]
        return [p.box for p in later if p.grey is not None or self.share(p.box) < _PATCH_SHARE]

    def texts_over_scan(self) -> list[Any]:
        """The text objects that are drawn after any picture that fills the page."""
        first = max((p.texts_before for p in self._paints if self._is_scan(p)), default=0)
        return [item for item, _, _ in self._texts[first:]]

    def _has_background(self, box: Box) -> bool:
        return any(behind.holds(*box.middle) for behind in self._shades + self.pictures)

    def _collect(self, objects: Iterator[Any], matrix: pypdfium2.PdfMatrix) -> None:
        # The raw interface, because a page can hold an object for each letter.
        red, green, blue, alpha = c_uint(), c_uint(), c_uint(), c_uint()
        own, look = raw.FS_MATRIX(), (0, False)
        for item in objects:
            kind = raw.FPDFPageObj_GetType(item)
            has_fill = raw.FPDFPageObj_GetFillColor(item, red, green, blue, alpha)
            grey = (30 * red.value + 59 * green.value + 11 * blue.value) // 100
            is_pale = grey > 250 and min(red.value, green.value, blue.value) > 250
            is_white = bool(has_fill) and (is_pale or not alpha)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                mode = raw.FPDFTextObj_GetTextRenderMode(item)
                if (mode, is_white) != look:
                    raw.FPDFPageObj_GetMatrix(item, own)
                    self.fadings.append(matrix.on_point(own.e, own.f))
                look = mode, is_white
                self._texts.append((item, matrix, grey))
                if is_white and mode == raw.FPDF_TEXTRENDERMODE_FILL:
                    self._white_text[addressof(item.contents)] = _bounds(item, matrix)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self.pictures.append(_bounds(item, matrix))
                self.picture_handles.append(item)
                self._paints.append(_Paint(self.pictures[-1], len(self._texts), None))
            elif kind == raw.FPDF_PAGEOBJ_FORM:
                raw.FPDFPageObj_GetMatrix(item, own)
                inner = range(raw.FPDFFormObj_CountObjects(item))
                self._collect(
                    (raw.FPDFFormObj_GetObject(item, index) for index in inner),
                    pypdfium2.PdfMatrix.from_raw(own).multiply(matrix),
                )
            else:
                self._add_shape(item, _bounds(item, matrix), grey, is_white)

    def _add_shape(self, item: Any, box: Box, grey: int, is_white: bool) -> None:
        width, height = box.right - box.left, box.top - box.bottom
        segments = raw.FPDFPath_CountSegments(item)
        self.segments += segments
        if not width and not height:  # Browsers leave many empty paths.
            return
        if height < min(_THICKEST_RULE, width / 1.5):
            self.rules.append(box)
            return
        if width < _THICKEST_RULE and height > 8:
            self.borders.append(box)
            return
        if not is_white:
            self._shades.append(box)
        fill, stroke, pen = c_int(1), c_int(), c_float()  # A gradient has no mode, and is filled.
        raw.FPDFPath_GetDrawMode(item, fill, stroke)
        raw.FPDFPageObj_GetStrokeWidth(item, pen)
        if fill:
            self._paints.append(_Paint(box, len(self._texts), grey))
        elif stroke and (pen.value > _THICKEST_RULE or segments == 2):  # as with a marker pen
            self._paints.append(_Paint(box, len(self._texts), 0))
        if max(width, height) < 2 * CHECKBOX[1]:
            is_square = CHECKBOX[0] < width < CHECKBOX[1] and abs(width - height) < width / 5
            is_hollow = stroke and (not fill or grey > 200)
            if is_square and is_hollow and _is_closed(item, segments):
                self.frames.append(box)
            elif stroke or not is_white:
                self.marks.append(box)


def _is_closed(path: Any, segments: int) -> bool:
    """Whether a path ends where it began, as a frame does and a tick or a cross does not."""
    ends = []
    for index in (0, segments - 1):
        x, y = c_float(), c_float()
        raw.FPDFPathSegment_GetPoint(raw.FPDFPath_GetPathSegment(path, index), x, y)
        ends.append((round(x.value, 1), round(y.value, 1)))
    return segments > 4 and ends[0] == ends[1]


def _overlapping(paints: Sequence[_Paint], box: Box) -> list[_Paint]:
    """The paints that reach more than a point into a box."""
    left, bottom, right, top = box.left + 1, box.bottom + 1, box.right - 1, box.top - 1
    return [
        p
        for p in paints
        if p.box.bottom < top and p.box.top > bottom and p.box.left < right and p.box.right > left
    ]


def _bounds(item: Any, matrix: pypdfium2.PdfMatrix) -> Box:
    left, bottom, right, top = c_float(), c_float(), c_float(), c_float()
    raw.FPDFPageObj_GetBounds(item, left, bottom, right, top)
    box = Box(left.value, bottom.value, right.value, top.value)
    return box if matrix is UNTURNED else Box(*matrix.on_rect(*box))


def _area(box: Box) -> float:
    return (box.right - box.left) * (box.top - box.bottom)


def _is_like_dash(rule: Box, run: TextRun) -> bool:
    return (
        0.15 < (rule.middle[1] - run.y) / run.size < 0.5
        and 0.25 < (rule.right - rule.left) / run.size < 1.2
        and run.left - run.size < rule.right < run.right
    )


def _is_part_of_sign(rule: Box, stroke: Box) -> bool:
    """Whether another stroke crosses a rule, or lies just over or under it."""
    (x, y), (other_x, other_y) = rule.middle, stroke.middle
    is_same = abs(stroke.top - rule.top) < 1 and abs(stroke.bottom - rule.bottom) < 1
    return not is_same and abs(x - other_x) < 1 and abs(y - other_y) < (rule.right - rule.left) / 2


def _strikes(rule: Box, runs: Sequence[TextRun]) -> bool:
    """Whether a rule strikes text out. A border or a line to sign on goes on past the text."""
    y = (rule.bottom + rule.top) / 2
    crossed = [run for run in runs if 0.15 < (y - run.y) / run.size < 0.5 and rule.crosses(run)]
    return any(run.left - run.size < rule.left for run in crossed) and any(
        run.right + run.size > rule.right for run in crossed
    )
