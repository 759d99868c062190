"""PDF files. pdf-inspector finds the text and its places, and PDFium all that is around it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

import pdf_inspector
import pypdfium2  # type: ignore[import-untyped]

from harness.core.documents import Document, Unreadable
from harness.sources.formats import LOCKED
from harness.sources.layout.draft import Draft
from harness.sources.layout.pages import Page, add_pages
from harness.sources.pdf.annotations import Annotations
from harness.sources.pdf.drawing import Drawing
from harness.sources.pdf.layout import lay_out
from harness.sources.pdf.letters import Letters
from harness.sources.pdf.lines import TextRun

_LOCKS = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
_SCAN_SHARE, _LARGE_PICTURE_SHARE, _SPECK_SHARE = 0.5, 0.1, 0.002  # of the page
_LONGEST_STAMP = 300  # characters
_OUTLINE_SEGMENTS = 100  # A page with no text and fewer has only borders.
_NOT_LETTERS = re.compile(r"[\W_]+")
_NOT_LATIN = bytes(code for code in range(128) if not chr(code).isalpha())
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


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
        items, turned = _text_items(data)
        files = [pdf.get_attachment(index) for index in range(pdf.count_attachments())]
        pages = []
        for number in range(1, len(pdf) + 1):
            try:
                with closing(pdf[number - 1]) as page:
                    drawing, annotations = Drawing(page), Annotations(page)
                    letters = Letters(page, drawing)
                    files += annotations.files
                    pages.append(
                        _page(items[number], number in turned, drawing, letters, annotations)
                    )
                    _count_pictures(draft, drawing, pages[-1])
            except pypdfium2.PdfiumError:
                pages.append(Page(""))
                draft.pass_over("damaged page")
        add_pages(draft, pages)
        _attach(draft, files)
    extract = draft.finish()
    if not (extract.text or extract.parts or extract.gaps):
        raise Unreadable("it has no text layer")
    return extract


def _text_items(data: bytes) -> tuple[dict[int, list[pdf_inspector.TextItem]], set[int]]:
    """The pieces of text on each page, and the pages on which the text runs sideways."""
    items = defaultdict(list)
    try:
        found = pdf_inspector.extract_text_with_positions_and_rotations_bytes(data)
    except ValueError:  # PDFium mends more kinds of damage, and its text will do.
        return defaultdict(list), set()
    for item in found.items:
        if item.item_type == "text":
            items[item.page].append(item)
    return items, {rotation.page for rotation in found.page_rotations}


def _page(
    items: Sequence[pdf_inspector.TextItem],
    is_turned: bool,
    drawing: Drawing,
    letters: Letters,
    annotations: Annotations,
) -> Page:
    found = " ".join(item.text for item in items)
    covered = sum(map(drawing.share, drawing.pictures))
    is_picture = covered > _SCAN_SHARE
    stored = _stored_text(found, letters, is_picture)
    if _is_garbled(stored or found):
        return Page("", is_scan=True)

    runs = [] if stored else [_run(item, drawing) for item in items if _is_level(item)]
    if not is_turned:
        runs = letters.as_seen(runs, annotations.strikes)
    annotations.fill_in(runs)
    text, footnotes = lay_out(runs, [] if is_turned else drawing.rules)
    slanted = "" if stored else " ".join(item.text for item in items if not _is_level(item))
    notes = [*footnotes, slanted, *annotations.notes]

    if not (stored or found).strip():
        is_scan = covered > _SPECK_SHARE or drawing.segments > _OUTLINE_SEGMENTS
    elif is_picture and len(stored) > 2 * len(found):
        return Page(stored, notes, is_ocr_layer=True)
    else:
        is_scan = is_picture and len(stored or found) < _LONGEST_STAMP
    if is_scan:
        return Page("", [stored or text, *notes], is_scan=True)
    return Page(stored or text, notes)


def _stored_text(found: str, letters: Letters, is_picture: bool) -> str:
    """PDFium's text, where what pdf-inspector `found` lacks letters or runs from the right."""
    stored = letters.stored
    if _RIGHT_TO_LEFT.search(found):
        return stored
    if _length(stored) <= _length(found):  # the quick test, which most pages pass
        return ""
    count = _count_letters(found)
    if _count_letters(stored) > count and not is_picture:
        stored = letters.shown()  # Over a picture, invisible text is from an earlier OCR.
    return stored if _count_letters(stored) > count else ""


def _is_level(item: pdf_inspector.TextItem) -> bool:
    return min(item.rotation, 360 - item.rotation) < 5


def _run(item: pdf_inspector.TextItem, drawing: Drawing) -> TextRun:
    left, y = item.x + drawing.box.left, item.y + drawing.box.bottom
    return TextRun(item.text, left, left + item.width, y, max(item.font_size, 1))


def _length(text: str) -> int:
    return len("".join(text.split()))


def _count_letters(text: str) -> int:
    return len(_NOT_LETTERS.sub("", text))


def _is_garbled(text: str) -> bool:
    """Whether a font lacks the map from its shapes to letters, or has a wrong one."""
    if len(_UNMAPPED.findall(text)) > max(3, len(text) / 4):
        return True
    latin = text.encode("ascii", "ignore").translate(None, _NOT_LATIN).lower()
    if len(latin) < max(40, len(text) / 2):
        return False
    return sum(map(latin.count, b"aeiouy")) < 0.22 * len(latin)  # Languages have about 0.4.


def _count_pictures(draft: Draft, drawing: Drawing, page: Page) -> None:
    if not page.is_scan and not page.is_ocr_layer:
        for picture in drawing.pictures:
            if drawing.share(picture) > _LARGE_PICTURE_SHARE:
                draft.pass_over("picture")


def _attach(draft: Draft, files: Sequence[pypdfium2.PdfAttachment]) -> None:
    draft.place = ""
    for file in files:
        try:
            draft.add_part("attachment", file.get_name(), bytes(file.get_data()))
        except pypdfium2.PdfiumError:
            draft.pass_over("attachment")
