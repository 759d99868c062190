import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, ImageDraw, ImageFont

from harness import Run, Settings, UsageError
from harness.api.validation import check_settings
from harness.core.documents import Document, Unreadable
from harness.core.folder import cache_folder
from harness.sources import cache, ocr
from harness.sources.convert import Converter
from harness.sources.extract import assemble
from harness.sources.layout.draft import Draft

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
    assert document.gaps == ""


@needs_tesseract
@pytest.mark.parametrize("format", ["PNG", "PDF"])
async def test_a_picture_of_nothing_says_so(convert, format):
    with pytest.raises(Unreadable, match="OCR found no text"):
        await convert(f"blank.{format}", scan(format, " "))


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
