"""PDF files. pdf-inspector finds the text and its places, and PDFium all that is around it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import pdf_inspector
import pypdfium2  # type: ignore[import-untyped]
from pdf_inspector import TextItem

from harness.core.documents import Document, Unreadable
from harness.sources.formats import LOCKED
from harness.sources.layout.draft import Draft
from harness.sources.layout.pages import Page, add_pages
from harness.sources.layout.words import is_faithful
from harness.sources.pdf.annotations import Annotations
from harness.sources.pdf.checkboxes import count_checkboxes, with_checkboxes
from harness.sources.pdf.drawing import SCAN_SHARE, Drawing
from harness.sources.pdf.layout import lay_out, printed_lines
from harness.sources.pdf.letters import RIGHT_TO_LEFT, Letters
from harness.sources.pdf.lines import TextRun, overprinted
from harness.sources.pdf.margins import running_lines
from harness.sources.pdf.pictures import Pictures

_LOCKS = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
_SPECK_SHARE = 0.002  # of the page
_LONGEST_STAMP = 300  # characters
_OUTLINE_SEGMENTS = 100  # A page with no text and fewer has only borders.
_NOT_LETTERS = re.compile(r"[\W_]+")
_NOT_LATIN = bytes(code for code in range(128) if not chr(code).isalpha())
# A word with a capital or a bracket in its middle: "BdLId", "]e}0}".
_JUMBLED = re.compile(r"(?:[a-z][A-Z]|[a-zA-Z][{}|]|[]{}|!][a-zA-Z])\S*")
_MOST_JUMBLED = 0.08  # of the words
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")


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
        pictures = Pictures()
        for number in range(1, len(pdf) + 1):
            try:
                with closing(pdf[number - 1]) as page:
                    letters = Letters(page, _text(items[number]))
                    files += letters.annotations.files
                    pages.append(_page(items[number], number in turned, letters))
                    if pages[-1].has_lost_layout:
                        draft.lose_layout("page")
                    if pages[-1].has_lost_layout or RIGHT_TO_LEFT.search(pages[-1].text):
                        for _ in range(count_checkboxes(letters)):
                            draft.pass_over("checkbox mark")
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


def _text_items(data: bytes) -> tuple[dict[int, list[TextItem]], set[int]]:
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


def _page(items: Sequence[TextItem], is_turned: bool, letters: Letters) -> Page:
    drawing, covers = letters.drawing, letters.annotations.covers
    if letters.is_covered:  # pdf-inspector reads under a bar, so none of its text is used.
        items, is_turned = [], False
    found = letters.shown() if letters.is_covered else _text(items)
    covered = sum(map(drawing.share, drawing.pictures))
    is_picture = covered > SCAN_SHARE
    # Over a picture, text that only PDFium finds is from an earlier OCR.
    has_layer = is_picture and _count_letters(letters.stored) > _count_letters(found)
    is_plain = has_layer or RIGHT_TO_LEFT.search(found)
    stored = letters.shown(invisible_too=is_picture) if is_plain else ""
    is_stale = is_picture and letters.has_stale_ocr
    if is_stale or _is_garbled(stored or (found if found.strip() else letters.stored)):
        return _left_to_ocr(letters.annotations)
    if is_plain:
        page = _plain_page(stored, letters.annotations)
    else:
        page = _checked_page(items, is_turned, letters)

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


def _checked_page(items: Sequence[TextItem], is_turned: bool, letters: Letters) -> Page:
    """The page as it is laid out, or PDFium's plain reading if that would lose or change a word."""
    drawing, annotations = letters.drawing, letters.annotations
    runs = [_respaced(_run(item, drawing), letters.stored) for item in items if _is_level(item)]
    if letters.is_covered and letters.is_level():
        runs = letters.runs()
    ticks = ""
    if not is_turned:
        runs, ticks = with_checkboxes(letters.as_seen(runs), drawing)
    fields, unlabelled = annotations.filled_in(runs)
    lines = printed_lines([*runs, *fields])
    running = running_lines(lines)
    text, notes = lay_out(lines, [] if is_turned else drawing.rules, letters.stored)
    slanted = _slanted([item for item in items if not _is_level(item)])
    notes.append(slanted)

    ours = "\n".join([text, *notes])
    added: str | None = " ".join([slanted, *(field.text for field in fields)])
    if _UNMAPPED.search(letters.stored):
        added = None  # Words in a font that only pdf-inspector can read are not invented.
    # The stored text has what is left out on purpose too, but is far quicker to get.
    if not is_faithful(ours, letters.stored, added=added):
        shown = letters.shown()
        left_out = overprinted(runs) + ticks
        if not is_faithful(ours, shown, left_out, added) and not _is_garbled(shown):
            return _plain_page(shown, annotations)._replace(has_lost_layout=True, running=running)
    return Page(text, [*notes, *annotations.notes, *unlabelled], running=running)


def _respaced(run: TextRun, stored: str) -> TextRun:
    """pdf-inspector closes up "T E R M S", which is right, but also "4 0" and "A B"."""
    text = run.text.strip()
    if " " in text or (text.isalpha() and len(text) > 3):
        return run
    spaced = " ".join(text)
    if spaced == text or spaced not in stored:
        return run
    words = set(stored.split())
    is_within_words = text.isalpha() and not set(text) <= words  # the "r d" of "or data"
    return run if text in words or is_within_words else replace(run, text=spaced)


def _plain_page(text: str, annotations: Annotations) -> Page:
    _, fields = annotations.filled_in([])
    return Page(text, [*annotations.notes, *fields])


def _left_to_ocr(annotations: Annotations) -> Page:
    """A page whose own text is of no use. Its comments and fields are kept."""
    return _plain_page("", annotations)._replace(is_scan=True)


def _slanted(items: Sequence[TextItem]) -> str:
    """The text of stamps and watermarks, which can be drawn letter by letter."""
    text = "".join(item.text if len(item.text) == 1 else f" {item.text} " for item in items)
    return text.strip()


def _text(items: Sequence[TextItem]) -> str:
    return " ".join(item.text for item in items)


def _is_level(item: TextItem) -> bool:
    return min(item.rotation, 360 - item.rotation) < 5


def _run(item: TextItem, drawing: Drawing) -> TextRun:
    left, y = item.x + drawing.box.left, item.y + drawing.box.bottom
    return TextRun(item.text, left, left + item.width, y, max(item.font_size, 1))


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
