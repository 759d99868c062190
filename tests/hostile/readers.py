"""Readers for all that a run writes. Each fails on anything live, raw or forged."""

import csv
import io
import json
import re
import zipfile
from contextlib import closing

import bibtexparser
import docx
import lxml.html
import openpyxl
from click.testing import CliRunner
from markdown_it import MarkdownIt

from cockpit.cli.root import cockpit
from harness.core.text import decode
from harness.journal import queue
from harness.journal.database import connect
from harness.steering import planfile

MARK = "zq"  # In every text, to show that it has arrived.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
FORGED = re.compile(r"^(# |- |@misc\{|TY  - )?FORGED", re.MULTILINE)
MARKDOWN = MarkdownIt("commonmark", {"html": True}).enable("table")


def no_controls(text):
    assert not (found := CONTROL.search(text)), text[max(found.start() - 200, 0) : found.end()]


def read_text(text):
    no_controls(text)
    assert not (found := FORGED.search(text)), text[max(found.start() - 300, 0) : found.end()]


def read_json(text):
    no_controls(text)
    for line in text.splitlines():
        json.loads(line)


def read_markdown(text):
    no_controls(text)
    definitions = {}
    for block in MARKDOWN.parse(text, definitions):
        assert block.type != "html_block" or block.content.startswith("<!-- Edit and save")
        assert block.type != "fence" or block.info in ("text", "diff"), block.info
        assert block.type != "heading_open" or block.level == 0
        for span in block.children or ():
            assert span.type not in ("html_inline", "link_open", "image"), block.content
            no_controls(span.content)
        if block.type == "inline":
            read_text(block.content)
    assert not definitions.get("references")


def read_html(text):
    no_controls(text)
    page = lxml.html.fromstring(text)
    assert not page.xpath("//img | //b | //comment() | //@src")
    assert len(page.xpath("//script")) == 1
    assert all(address.startswith("#part-") for address in page.xpath("//@href"))


def read_csv(text):
    rows = list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), strict=True))
    assert len({len(row) for row in rows}) == 1
    for cell in (cell for row in rows for cell in row):
        no_controls(cell)
        assert not re.match(r"\s*[-=+@]", cell), cell


def read_bibtex(text):
    read_text(text)
    parsed = bibtexparser.parse_string(text)
    assert len(parsed.blocks) == len(parsed.entries) == len(re.findall("^}$", text, re.MULTILINE))


def read_ris(text):
    read_text(text := text.replace("\r\n", "\n"))
    assert re.fullmatch(r"(TY  - \w+\n((?!TY|ER)\w\w  - .*\n)+ER  - \n\n?)+", text)


def read_xlsx(data):
    cells = [c for sheet in openpyxl.load_workbook(io.BytesIO(data)) for row in sheet for c in row]
    for cell in cells:
        assert cell.data_type != "f", cell.value
        assert not cell.hyperlink or not (cell.hyperlink.target or "").startswith(("x:", "xx:"))
        no_controls(str(cell.value))
    return " ".join(str(cell.value) for cell in cells)


def read_docx(data):
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        assert not any(b'"External"' in package.read(name) for name in package.namelist())
    document = docx.Document(io.BytesIO(data))
    no_controls(text := " ".join([document.core_properties.title, *document.element.itertext()]))
    return text


READERS = {"md": read_markdown, "html": read_html, "csv": read_csv}
READERS |= {"bib": read_bibtex, "ris": read_ris}


def command(*arguments):
    """Run a command both ways, check what it prints, and return the text."""
    arguments = [str(argument) for argument in arguments]
    read_json(CliRunner().invoke(cockpit, [*arguments, "--json"], catch_exceptions=False).stdout)
    return once(*arguments)


def once(*arguments):
    result = CliRunner().invoke(cockpit, arguments, catch_exceptions=False, color=True)
    assert result.exit_code == 0, result.output
    text = re.sub(r"\x1b\[\d+m", "", result.output_bytes.decode())  # Colours are the command's own.
    read_text(text)
    return text


def read_everything(run, *formats):
    for path in [run.folder.plan, run.folder.report, *run.folder.notes.iterdir()]:
        read_markdown(path.read_text())
    for format in ("md", "html", "csv", *formats):
        READERS[format](text := run.export(format).decode())
        assert MARK in text
    assert MARK in read_xlsx(run.export("xlsx"))
    assert MARK in read_docx(run.export("docx"))
    for arguments in (["status", "--steps"], ["log"], ["audit"], ["list"]):
        assert MARK in command(*arguments)
    command("report")
    command("verify")
    command("requests")
    with closing(connect(run.folder.database)) as db:
        assert planfile.edits(decode(run.folder.plan.read_bytes()), queue.revisions(db)) == []
