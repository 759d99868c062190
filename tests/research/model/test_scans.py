"""A model gets a scanned page's picture beside its text."""

import io
import re
import sqlite3
from contextlib import closing

import pypdfium2
import pytest
from PIL import Image
from pypdfium2 import raw

from harness import Settings, Status
from harness.sources.scanned.pictures import LONGEST_SIDE, MOST_PIXELS, page_as_jpeg
from tests.models.fixtures import Research
from tests.models.server import Fail, answers, item, researcher
from tests.models.stand_in.pictures import pictures_in
from tests.sources.test_ocr import needs_tesseract, scan

pytestmark = needs_tesseract
TOTAL = "The total is 45 dollars."
PAGES = [f"The ferry leaves from pier {number}." for number in range(11, 16)]
PROTOCOLS = ["openai-chat:gpt-4o", "openai-responses:gpt-5.1", "anthropic:claude-sonnet-4-6"]


@pytest.fixture
def scanned(project, server):
    made = []

    def plan(files=None, question="What is the total? [money]", **settings):
        files = files or {"receipt.png": scan("PNG", TOTAL)}
        for name, data in files.items():
            (project / name).write_bytes(data)
        settings = {"model": PROTOCOLS[0], "base_url": server.url, "order": "given"} | settings
        made.append(Research.research(question, list(files), settings=Settings(**settings)))
        return made[-1]

    yield plan
    for run in made:
        run.close()


def sent(server):
    return [len(pictures_in(seen)) for seen in server.readings]


def cell(run):
    return run.table().rows[0].cells[0]


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_value_that_only_the_picture_shows_is_unsure(scanned, server, name):
    server.script.append(answers(Q1=[item("46 USD", 1)]))
    run = scanned(model=name)
    assert run.finish().status == Status.CANDIDATE_READY
    assert (sent(server), server.refusals, run.verify()) == ([1], [], [])
    assert server.readings[0].source == TOTAL
    assert cell(run).state == "unsure"
    assert "in the scan's picture" in cell(run).doubt
    with closing(sqlite3.connect(run.folder.database)) as db:
        [effects] = db.execute("SELECT effects FROM audit WHERE tool = 'model'").fetchone()
    admitted = max(map(int, re.findall(r"\d+", effects.replace(",", ""))))
    assert admitted > server.readings[0].tokens + 1700 > server.usage[0].input


@pytest.mark.parametrize(
    ("question", "said", "state"),
    [
        ("Total? [money]", item("45 USD", 1), "found"),
        ("Is it signed? [yes|no]", item("yes", 1, pictured=True), "unsure"),
        ("Is it signed? [yes|no]", item("no", pictured=True), "unsure"),
    ],
)
def test_only_the_text_makes_a_value_found(scanned, server, question, said, state):
    server.script.append(answers(Q1=[said]))
    run = scanned(question=question)
    run.finish()
    assert (cell(run).state, "picture" in cell(run).doubt) == (state, state == "unsure")


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        (PROTOCOLS[0], Fail(500, "image input is not supported")),
        (PROTOCOLS[0], Fail(413, "too large")),
        (PROTOCOLS[1], Fail(400, "content must be a string")),
        (PROTOCOLS[2], Fail(400, "this model does not take image input")),
    ],
)
def test_a_server_that_refuses_pictures_is_asked_without(scanned, server, name, refusal):
    def respond(seen):
        if pictures_in(seen):
            return refusal
        return answers(Q1=[item("46 USD", 1, pictured=True)]) if seen.source else researcher(seen)

    server.respond = respond
    files = {"a.png": scan("PNG", TOTAL), "b.png": scan("PNG", PAGES[0])}
    run = scanned(files, model=name, jobs=1)
    assert run.finish().status == Status.CANDIDATE_READY
    assert sent(server) in ([1, 0, 0], [1, 1, 0, 0])  # It may first be asked without the schema.
    assert (cell(run).state, "picture" in cell(run).doubt) == ("unsure", False)
    assert run.notices.count("asking again without the pictures") == 1


@pytest.mark.parametrize("format", ["PDF", "TIFF"])
def test_each_page_goes_with_its_own_text_in_calls_that_need_no_approval(scanned, server, format):
    run = scanned({f"log.{format}": scan(format, *PAGES)}, cost_threshold=6000, model=PROTOCOLS[2])
    assert run.finish().status == Status.CANDIDATE_READY
    assert sent(server) == [len(seen.passages) for seen in server.readings] == [2, 2, 1]
    assert len({p.tobytes() for seen in server.readings for p in pictures_in(seen)}) == 5
    assert max(usage.input for usage in server.usage) < 6000


@pytest.mark.parametrize(
    ("settings", "pictures"),
    [({"budget": "100k"}, 5), ({"budget": "12k"}, 0), ({"context": 2048}, 0)],
)
def test_pictures_give_way_to_the_budget_and_the_window(scanned, server, settings, pictures):
    run = scanned({"log.pdf": scan("PDF", *PAGES)}, **settings)
    assert run.finish().status == Status.CANDIDATE_READY
    assert sent(server) == [pictures]


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_late_question_gets_the_picture_that_was_read(scanned, server, project, is_changed):
    run = scanned()
    run.finish()
    if is_changed:
        (project / "receipt.png").write_bytes(scan("PNG", PAGES[0]))
    run.steer("ask Who paid?")
    run.finish()
    assert sent(server) == [1, 0 if is_changed else 1]


@pytest.mark.parametrize(
    ("mode", "colour", "shade"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 32768, 128)]
)
def test_a_large_picture_is_shrunk_and_keeps_its_looks(mode, colour, shade):
    Image.new(mode, (1500, 2000), colour).save(file := io.BytesIO(), "PNG")
    picture = Image.open(io.BytesIO(page_as_jpeg(file.getvalue(), 1)))
    assert picture.height <= LONGEST_SIDE
    assert 0.99 * MOST_PIXELS < picture.width * picture.height <= MOST_PIXELS
    assert picture.getpixel((9, 9)) == shade


def test_what_is_marked_for_redaction_is_black():
    with pypdfium2.PdfDocument.new() as pdf:
        page = pdf.new_page(200, 100)
        mark = raw.FPDFPage_CreateAnnot(page, raw.FPDF_ANNOT_SQUARE)
        raw.FPDFAnnot_SetRect(mark, raw.FS_RECTF(10, 90, 60, 60))
        raw.FPDFPage_CloseAnnot(mark)
        pdf.save(file := io.BytesIO())
    data = file.getvalue().replace(b"/Square", b"/Redact")  # PDFium cannot make one.
    picture = Image.open(io.BytesIO(page_as_jpeg(data, 1))).resize((200, 100))
    assert (picture.getpixel((35, 25)), picture.getpixel((35, 75))) == (0, 255)
