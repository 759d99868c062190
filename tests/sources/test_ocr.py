import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from harness import Run, Settings, UsageError
from harness.api.starting.validation import check_settings
from harness.core.documents import Document, Unreadable
from harness.core.folder import cache_folder
from harness.sources import cache
from harness.sources.convert import Converter
from harness.sources.extract import assemble
from harness.sources.layout.draft import Draft
from harness.sources.scanned import ocr, scans
from tests.sources import pdfs

needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="no tesseract for OCR")
PAGES = ["The gate opens on 20 May 2014.", "The ferry leaves at noon.", "Dogs must stay on deck."]


def scan(format, *lines):
    """A file with a page for each line, which holds only a picture of it."""
    pages = [Image.new("L", (900, 160), "white") for _ in lines]
    for page, line in zip(pages, lines, strict=True):
        ImageDraw.Draw(page).text((40, 50), line, font=ImageFont.load_default(40), fill="black")
    several = {"save_all": True, "append_images": pages[1:]} if pages[1:] else {}
    pages[0].save(file := io.BytesIO(), format, resolution=200, **several)
    return file.getvalue()


def printed(pieces, size=(1200, 420)):
    """A picture with each (x, y, text) on it."""
    page = Image.new("L", size, "white")
    for x, y, words in pieces:
        ImageDraw.Draw(page).text((x, y), words, font=ImageFont.load_default(32), fill="black")
    return page


def saved(picture, format="PNG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


FARES = [("Route", "Seats", "Fare"), ("North quay", "40", "12.50"), ("Old mill", "25", "8.75")]
FARE_ROWS = ["Route: North quay; Seats: 40; Fare: 12.50", "Route: Old mill; Seats: 25; Fare: 8.75"]


def fares():
    cells = [(x, y, cell) for y, row in enumerate(FARES) for x, cell in enumerate(row)]
    return printed((80 + 400 * x, 100 + 70 * y, cell) for x, y, cell in cells)


def pasted_note():
    """A PDF page's command to draw a picture of two lines, 300 by 70 points, at (60, 100)."""
    note = printed([(20, 20, PAGES[1]), (20, 80, PAGES[2])], (600, 140))
    grey = "/ColorSpace /DeviceGray /BitsPerComponent 8 /Filter /ASCIIHexDecode"
    return (
        f"q 300 0 0 70 60 100 cm BI /Width 600 /Height 140 {grey} ID {note.tobytes().hex()}> EI Q\n"
    )


@pytest.fixture
def no_tesseract(monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)


@needs_tesseract
@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "BMP", "WEBP"])
async def test_a_picture_is_read_whatever_its_name(convert, format):
    document = await convert("sign", scan(format, PAGES[1]))
    assert (document.text, document.locate(0)) == (PAGES[1], "by OCR")


@needs_tesseract
@pytest.mark.parametrize("format", ["TIFF", "PDF"])
async def test_each_page_of_a_scan_is_named(convert, format):
    document = await convert(f"scan.{format}", scan(format, *PAGES))
    places = [document.locate(document.text.index(line)) for line in PAGES]
    assert places == [f"page {number}, by OCR" for number in (1, 2, 3)]
    assert [document.scanned_page(document.text.index(line)) for line in PAGES] == [1, 2, 3]
    assert document.gaps == ""


@needs_tesseract
@pytest.mark.parametrize("format", ["PNG", "PDF"])
async def test_a_picture_of_nothing_says_so(convert, format):
    with pytest.raises(Unreadable, match="OCR found no text"):
        await convert(f"blank.{format}", scan(format, " "))


@needs_tesseract
@pytest.mark.parametrize("angle", [0, 2, 90, 180, 270])
async def test_a_table_keeps_its_rows_however_the_page_is_turned(convert, angle):
    page = fares().rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    document = await convert("fares.png", saved(page))
    assert (document.text.split("\n\n")[1:], document.gaps) == (FARE_ROWS, "")


@needs_tesseract
async def test_a_ruled_table_keeps_its_rows(convert):
    page = fares()
    for x in range(60, 1100, 380):
        for y in range(85, 290, 70):
            ImageDraw.Draw(page).rectangle((x, y, x + 380, y + 70), outline="black", width=2)
    assert (await convert("fares.png", saved(page))).text.split("\n\n")[1:] == FARE_ROWS


@needs_tesseract
def test_a_column_that_tesseract_passes_over_is_read(monkeypatch):
    tesseract = scans._tesseract

    def without_last_column(picture, language, mode):
        if mode == scans._FIND_BLOCKS:
            picture = picture.crop((0, 0, 800, picture.height))
        return tesseract(picture, language, mode)

    monkeypatch.setattr(scans, "_tesseract", without_last_column)
    assert ocr.read_picture(saved(fares()), "eng").text.split("\n\n")[1:] == FARE_ROWS


@needs_tesseract
async def test_columns_of_prose_are_read_one_after_the_other(convert):
    left = [
        "The ferry leaves the north quay",
        "at noon on each day of the week",
        "and returns before it gets dark.",
    ]
    right = [
        "Dogs must stay on the open deck",
        "and must be kept on a short lead",
        "for the whole of the crossing.",
    ]
    pieces = [(40, 60 + 44 * row, line) for row, line in enumerate(left * 2)]
    pieces += [(640, 60 + 44 * row, line) for row, line in enumerate(right * 2)]
    document = await convert("notice.png", saved(printed(pieces)))
    assert document.text.split() == " ".join(left * 2 + right * 2).split()


@needs_tesseract
@pytest.mark.parametrize("format", ["PNG", "PDF"])
async def test_a_page_that_is_hard_to_make_out_is_read_in_part(convert, format):
    lines = [(40, 60 + 50 * row, line) for row, line in enumerate(PAGES)]
    page = printed(lines, (640, 260)).filter(ImageFilter.GaussianBlur(3.4))
    document = await convert(f"faint.{format}", saved(page, format, resolution=300))
    assert document.gaps.endswith("OCR could not make out some words")


@needs_tesseract
async def test_black_print_on_nothing_is_read(convert):
    page = Image.new("RGBA", (700, 120))
    page.putalpha(printed([(40, 40, PAGES[1])], page.size).point(lambda shade: 255 - shade))
    assert (await convert("sign.png", saved(page))).text == PAGES[1]


@needs_tesseract
async def test_a_picture_that_is_cut_short_is_damaged(convert):
    with pytest.raises(Unreadable, match="it is damaged"):
        await convert("fares.png", saved(fares())[:2000])


@needs_tesseract
async def test_a_small_picture_on_pages_of_text_is_read_once_as_it_is_shown(convert):
    page = pasted_note() + "60 100 300 35 re f\n" + pdfs.text(60, 700, PAGES[0])
    document = await convert("letter.pdf", pdfs.drawn(page, page))
    assert document.text.count(PAGES[1]) == 1
    assert document.locate(document.text.index(PAGES[1])) == "page 1, picture, by OCR"
    assert document.scanned_pages == set()
    assert "Dogs" not in document.text


@needs_tesseract
@pytest.mark.parametrize("own_text", ["", pdfs.text(60, 700, PAGES[0])])
async def test_ocr_does_not_read_what_is_marked_for_redaction(convert, own_text):
    page = pdfs.Page(pasted_note() + own_text, ("/Subtype /Redact /Rect [60 100 360 135]",))
    document = await convert("letter.pdf", pdfs.drawn(page))
    assert PAGES[1] in document.text and "Dogs" not in document.text


@needs_tesseract
async def test_the_pages_read_before_an_interruption_are_not_read_again(tmp_path, monkeypatch):
    read, read_page, data = [], ocr.read_page, scan("PDF", *PAGES)
    monkeypatch.setattr(ocr, "read_page", lambda *args: read.append(args[1]) or read_page(*args))
    monkeypatch.setattr("harness.sources.convert._PARTS_AT_ONCE", 1)

    def interrupt(done, total):
        if (done, total) == (2, 3):
            raise InterruptedError

    with ThreadPoolExecutor(1) as executor:
        convert = Converter({}, tmp_path, executor).convert
        with pytest.raises(InterruptedError):
            await convert("scan.pdf", data, progress=interrupt)
        assert PAGES[2] in (await convert("scan.pdf", data)).text
    assert read == [1, 2, 3]


@needs_tesseract
def test_a_value_from_a_scan_is_marked_in_the_table_and_the_report(project, cockpit):
    (project / "notice.png").write_bytes(scan("PNG", PAGES[0]))
    with Run.research("When does the gate open? [date]", ["notice.png"], ask="Dogs?") as run:
        run.start().wait()
        [row] = run.table().rows
        assert (row.cells[0].values, row.cells[0].by_ocr) == (("2014-05-20",), True)
        assert "*(by OCR)*" in run.report()
    assert "2014-05-20 (by OCR)" in cockpit("table").stdout


@needs_tesseract
def test_a_language_that_is_not_installed_is_refused_with_those_that_are(project):
    with pytest.raises(UsageError, match=r"no language 'xx'; it has .*eng"):
        check_settings(Settings(ocr_language="eng+xx"), project)


@pytest.mark.parametrize("format", ["PNG", "PDF"])
async def test_without_tesseract_a_scan_fails_with_the_install_command(
    convert, no_tesseract, format
):
    with pytest.raises(Unreadable, match="install tesseract"):
        await convert(f"scan.{format}", scan(format, PAGES[0]))


def test_a_parts_text_stands_in_its_place_and_an_unread_one_is_named():
    draft = Draft()
    draft.add("Before.")
    draft.add_part("attachment", "a.txt", b"")
    draft.add_part("attachment", "b.bin", b"")
    draft.add("After.")
    draft.pass_over("embedded object")
    document = assemble(draft.finish(), [Document("One.\nTwo."), Unreadable("it is damaged")])
    assert document.text.split() == ["Before.", "One.", "Two.", "After."]
    places = [document.locate(document.text.index(word)) for word in ("Before", "Two", "After")]
    assert places == ["paragraph 1", 'attachment "a.txt", line 2', "paragraph 2"]
    assert document.gaps == (
        '1 embedded object not read; 1 attachment not read (attachment "b.bin"): it is damaged'
    )


def test_the_cache_keeps_the_entries_that_were_used_last(monkeypatch):
    for age, text in enumerate(["used", "newer", "older"]):
        entry, _ = cache.look_up(text.encode(), "test")
        cache.store(entry, Document(text))
        os.utime(entry, (0, [1, 3, 2][age]))
    cache.look_up(b"used", "test")
    monkeypatch.setattr(
        cache, "MAX_BYTES", sum(e.stat().st_size for e in cache_folder().iterdir()) - 1
    )
    cache.trim()
    kept = [text for text in (b"used", b"newer", b"older") if cache.look_up(text, "test")[1]]
    assert kept == [b"used", b"newer"]


def test_a_new_reader_does_not_use_the_old_ones_text(monkeypatch):
    cache.store(cache.look_up(b"bytes", "test")[0], Document("old"))
    monkeypatch.setattr(cache, "READER_VERSION", cache.READER_VERSION + 1)
    assert cache.look_up(b"bytes", "test")[1] is None
