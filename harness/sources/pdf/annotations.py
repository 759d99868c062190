"""What is laid over a PDF page: form fields, text boxes, comments, strikes, bars and files."""

from collections.abc import Callable, Sequence
from ctypes import POINTER, cast, create_string_buffer
from typing import Any, NamedTuple

import pypdfium2  # type: ignore[import-untyped]
from pypdfium2 import raw

from harness.sources.layout.looks import BLACKED_OUT, checkbox
from harness.sources.pdf.covers import Covers
from harness.sources.pdf.drawing import Drawing
from harness.sources.pdf.lines import TextRun
from harness.sources.pdf.tables import Box

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_CLEAR = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


class _Field(NamedTuple):
    name: str
    value: str
    box: Box


class Annotations:
    """The annotations that a page shows. `notes` are paragraphs of their own.

    `turn` makes the page's text level, and is applied to the places of strikes and fields.
    """

    def __init__(
        self, page: pypdfium2.PdfPage, drawing: Drawing, turn: pypdfium2.PdfMatrix
    ) -> None:
        self._turn = turn
        self.strikes: list[Box] = []
        self.files: list[pypdfium2.PdfAttachment] = []
        self._fields: list[_Field] = []
        self._notes: list[tuple[str, list[Box]]] = []
        self._areas: list[Box] = []
        for index in range(raw.FPDFPage_GetAnnotCount(page)):
            annotation = raw.FPDFPage_GetAnnot(page, index)
            if not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
                self._collect(annotation, page)
            raw.FPDFPage_CloseAnnot(annotation)
        self.covers = Covers(page, drawing, self._areas)
        # The comment on a bar can be a copy of the text under it.
        self.notes = [
            note for note, areas in self._notes if not any(map(self.covers.blacks_out, areas))
        ]

    def filled_in(self, printed: Sequence[TextRun]) -> tuple[list[TextRun], list[str]]:
        """A run for each field beside its printed label, and a named note for one that has none."""
        runs, notes = [], []
        for name, value, box in self._fields:
            value = BLACKED_OUT if self.covers.blacks_out(box) else value
            box = self._turned(box)
            if label := _label(box, printed, may_follow=value in (checkbox(True), checkbox(False))):
                runs.append(TextRun(f" {value} ", box.left, box.right, label.y, label.size))
            else:
                notes.append(f"{name.replace('_', ' ').removesuffix(':')}: {value}")
        return runs, notes

    def _turned(self, box: Box) -> Box:
        return Box(*self._turn.on_rect(*box))

    def _collect(self, annotation: Any, page: pypdfium2.PdfPage) -> None:
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET:
            form = page.formenv
            if form and (value := _value(form, annotation)):
                name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
                name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
                self._fields.append(_Field(name, value, _box(annotation)))
        elif kind == raw.FPDF_ANNOT_STRIKEOUT:
            self.strikes += (_line_through(self._turned(area)) for area in _areas(annotation))
        elif kind == raw.FPDF_ANNOT_FILEATTACHMENT:
            if file := raw.FPDFAnnot_GetFileAttachment(annotation):
                self.files.append(pypdfium2.PdfAttachment(file, page.pdf))
        elif kind not in _CLEAR:
            areas = _areas(annotation)
            if kind != raw.FPDF_ANNOT_TEXT:  # A sticky note's icon is not meant to hide anything.
                self._areas += areas
            text = " ".join(_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents").split())
            if text:
                note = text if kind == raw.FPDF_ANNOT_FREETEXT else f"Comment: {text}"
                self._notes.append((note, areas))


def paint_redactions(page: pypdfium2.PdfPage) -> None:
    """Draw a bar, in memory, over each area that is only marked to be blacked out."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_REDACT:
            for left, bottom, right, top in _areas(annotation):
                bar = raw.FPDFPageObj_CreateNewRect(left, bottom, right - left, top - bottom)
                raw.FPDFPageObj_SetFillColor(bar, 0, 0, 0, 255)
                raw.FPDFPath_SetDrawMode(bar, raw.FPDF_FILLMODE_WINDING, False)
                raw.FPDFPage_InsertObject(page, bar)
        raw.FPDFPage_CloseAnnot(annotation)


def _label(box: Box, runs: Sequence[TextRun], may_follow: bool) -> TextRun | None:
    """The nearest text on a field's own line."""
    beside = [
        run
        for run in runs
        if box.bottom - run.size / 2 < run.y < box.top and (may_follow or run.left < box.left)
    ]
    return min(beside, key=lambda run: abs(run.left - box.left), default=None)


def _value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in _TICKED:
        return checkbox(bool(raw.FPDFAnnot_IsChecked(form, widget)))
    if kind in _CHOSEN:
        labels = [
            _string(raw.FPDFAnnot_GetOptionLabel, form, widget, index)
            for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
            if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
        ]
        if labels:
            return ", ".join(labels)
    return " ".join(_string(raw.FPDFAnnot_GetFormFieldValue, form, widget).split())


def _box(annotation: Any) -> Box:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    bottom, top = sorted((rect.bottom, rect.top))
    return Box(rect.left, bottom, rect.right, top)


def _areas(annotation: Any) -> list[Box]:
    """A box for each piece of text that an annotation marks, or else its own box."""
    quad = raw.FS_QUADPOINTSF()
    areas = []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        across, up = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        areas.append(Box(min(across), min(up), max(across), max(up)))
    return areas or [_box(annotation)]


def _line_through(box: Box) -> Box:
    _, y = box.middle
    return Box(box.left, y - 1, box.right, y + 1)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """Call a PDFium function that first tells the size of a string, then writes it."""
    size = getter(*arguments, None, 0)
    buffer = create_string_buffer(size)
    getter(*arguments, cast(buffer, POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
