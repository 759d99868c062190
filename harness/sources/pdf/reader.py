"""PDF files. Each page is laid out from its own text, or left to OCR."""

import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import pypdfium2  # type: ignore[import-untyped]

from harness.core.documents import Document, Unreadable
from harness.sources.formats import LOCKED
from harness.sources.layout.draft import Draft
from harness.sources.layout.pages import Page, add_pages
from harness.sources.layout.words import is_faithful
from harness.sources.pdf.annotations import Annotations
from harness.sources.pdf.checkboxes import count_checkboxes, with_checkboxes
from harness.sources.pdf.drawing import SCAN_SHARE
from harness.sources.pdf.layout import lay_out, printed_lines
from harness.sources.pdf.letters import Letters
from harness.sources.pdf.lines import overprinted
from harness.sources.pdf.margins import running_lines
from harness.sources.pdf.pictures import Pictures
from harness.sources.pdf.right_to_left import RIGHT_TO_LEFT
from harness.sources.pdf.spelling import Spellings

_LOCKS = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
_SPECK_SHARE = 0.002  # of the page
_LONGEST_STAMP = 300  # characters
_OUTLINE_SEGMENTS = 100  # A page with no text and fewer has only borders.
# A word with a capital or a bracket in its middle: "BdLId", "]e}0}".
_JUMBLED = re.compile(r"(?:[a-z][A-Z]|[a-zA-Z][{}|]|[]{}|!][a-zA-Z])\S*")
_MOST_JUMBLED = 0.08  # of the words


def read_pdf(data: bytes) -> Document:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        raise Unreadable(LOCKED if error.err_code in _LOCKS else "it is damaged") from None
    draft = Draft()
    with pdf:
        if pdf.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:
            draft.pass_over("XFA form")
        pdf.init_forms()
        files = [pdf.get_attachment(index) for index in range(pdf.count_attachments())]
        pages = []
        pictures, spellings = Pictures(), Spellings(data)
        for number in range(1, len(pdf) + 1):
            try:
                with closing(pdf[number - 1]) as page:
                    letters = Letters(page, partial(spellings.on_page, number))
                    files += letters.annotations.files
                    pages.append(_page(letters))
                    _count_gaps(draft, pages[-1], letters)
                    if not pages[-1].is_scan and not pages[-1].is_by_ocr:
                        pictures.look_at(page, number, letters.drawing)
            except pypdfium2.PdfiumError:
                pages.append(Page(""))
                draft.pass_over("damaged page")
        add_pages(draft, pages)
        pictures.add_to(draft)
        _attach(draft, files)
    extract = draft.finish()
    if not (extract.text or extract.parts or extract.gaps):
        raise Unreadable("it has no text layer")
    return extract


def first_page_text(pdf: pypdfium2.PdfDocument) -> str:
    """The first page's plain text, without what is under a bar."""
    with closing(pdf[0]) as page:
        return Letters(page).stored


def _page(letters: Letters) -> Page:
    drawing, covers = letters.drawing, letters.annotations.covers
    found = "".join(piece.text for piece in letters.pieces if piece.is_inked)
    covered = sum(map(drawing.share, drawing.pictures))
    is_picture = covered > SCAN_SHARE
    # Over a picture, invisible text is from an earlier OCR.
    has_layer = is_picture and not all(piece.is_inked for piece in letters.pieces)
    is_plain = has_layer or RIGHT_TO_LEFT.search(found)
    stored = letters.shown(invisible_too=is_picture) if is_plain else ""
    is_stale = is_picture and letters.has_stale_ocr
    if is_stale or letters.is_garbled:
        return _left_to_ocr(letters.annotations)
    page = _plain_page(stored, letters.annotations) if is_plain else _checked_page(letters)

    is_layer = has_layer and len(stored) > 2 * len(found)
    if is_layer or (is_picture and covers.scan_hides_text()):
        if _is_misread(page.text):
            return _left_to_ocr(letters.annotations)
        return page._replace(is_by_ocr=True)
    if (page.text or found).strip():
        is_scan = is_picture and len(stored or found) < _LONGEST_STAMP
    else:
        is_scan = covered > _SPECK_SHARE or drawing.segments > _OUTLINE_SEGMENTS
    return Page("", [page.text, *page.notes], is_scan=True) if is_scan else page


def _checked_page(letters: Letters) -> Page:
    """The page as it is laid out, or the plain reading if that would lose or change a word."""
    annotations = letters.annotations
    runs, ticks = with_checkboxes(letters.runs, letters.turned)
    fields, unlabelled = annotations.filled_in(runs)
    lines = printed_lines([*runs, *fields])
    running = running_lines(lines)
    text, notes = lay_out(lines, letters.turned.rules, letters.stored)
    notes.append(letters.slanted())

    ours, added = "\n".join([text, *notes]), " ".join(field.text for field in fields)
    # The stored text has what is left out on purpose too, but is quicker to get.
    if not is_faithful(ours, letters.stored, added=added):
        shown = letters.shown()
        if not is_faithful(ours, shown, overprinted(runs) + ticks, added):
            return _plain_page(shown, annotations)._replace(has_lost_layout=True, running=running)
    return Page(text, [*notes, *annotations.notes, *unlabelled], running=running)


def _count_gaps(draft: Draft, page: Page, letters: Letters) -> None:
    is_right_to_left = RIGHT_TO_LEFT.search(page.text)  # Such a page is always read plainly.
    if (
        page.has_lost_layout
        or (is_right_to_left and _has_columns(letters))
        or (letters.runs_two_ways and not page.is_scan)
    ):
        draft.lose_layout("page")
    if page.has_lost_layout or is_right_to_left:
        draft.pass_over("checkbox mark", count_checkboxes(letters))
    if not page.is_scan:
        draft.pass_over("word", letters.unread_words)


def _has_columns(letters: Letters) -> bool:
    return sum(len(line) > 1 for line in printed_lines(letters.runs)) > 1


def _plain_page(text: str, annotations: Annotations) -> Page:
    _, fields = annotations.filled_in([])
    return Page(text, [*annotations.notes, *fields])


def _left_to_ocr(annotations: Annotations) -> Page:
    """A page whose own text is of no use. Its comments and fields are kept."""
    return _plain_page("", annotations)._replace(is_scan=True)


def _is_misread(text: str) -> bool:
    """Whether an earlier OCR has made a jumble of the words, as it does of a page turned over."""
    return len(_JUMBLED.findall(text)) > _MOST_JUMBLED * len(text.split())


def _attach(draft: Draft, files: Sequence[pypdfium2.PdfAttachment]) -> None:
    draft.place = ""
    for file in files:
        try:
            draft.add_part("attachment", file.get_name(), bytes(file.get_data()))
        except pypdfium2.PdfiumError:
            draft.pass_over("attachment")
