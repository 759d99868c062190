"""The report as a workbook and as a Word document."""

import io
from datetime import datetime

import docx
import openpyxl
import pytest

from harness import UsageError

LEASES = {
    f"{name}.txt": f"Lease of {name}.\n\nThe lease was signed on {day} May 2014.\n\n"
    "The rent is USD 1,250.50.\n\nThe term is two years.\n\nCats are welcome.\n"
    for day, name in enumerate(["ash", "birch", "cedar"], 13)
}
ASKED = ["What is the rent? [money]", "How long is the term? [duration]", "Are cats welcome?"]


@pytest.fixture
def planned(research):
    return research("When was the lease signed? [date]", LEASES | {"z.pdf": "junk"}, ask=ASKED)


@pytest.fixture
def run(planned):
    planned.start().wait()
    return planned


def workbook(run):
    return openpyxl.load_workbook(io.BytesIO(run.export("xlsx")))


def rows(sheet):
    """The rows that a sheet's filter covers, by their number, each a dict of cells by head."""
    head, *body = sheet[sheet.auto_filter.ref]
    return {row[0].row: dict(zip((c.value for c in head), row, strict=True)) for row in body}


def evidence(book, cell):
    """What a click on a cell of the table leads to."""
    name, _, row = cell.hyperlink.location.partition("!A")
    return {head: cell.value for head, cell in rows(book[name.strip("'")])[int(row)].items()}


def test_the_table_has_real_values_under_a_frozen_header(run, project):
    sheet = workbook(run)["Table"]
    number, first = next(iter(rows(sheet).items()))
    assert sheet["A1"].value == "4 questions about 4 sources"
    assert sheet.freeze_panes == f"C{number}"
    assert [cell.value for cell in first.values()][:11] == [
        "S01",
        "ash.txt",
        datetime(2014, 5, 13),
        "line 3",
        1250.5,
        "USD",
        "line 5",
        "2 years",
        730,
        "line 7",
        "“Cats are welcome.” (matched)",
    ]
    assert first["Source"].hyperlink.target == f"FILE://{project.resolve()}/docs/ash.txt"


def test_each_value_leads_to_its_quote_and_to_who_gave_it(run):
    run.by = "Ada"
    run.set("birch.txt", "Q1", ["June 2015"], note="by the side letter")
    run.confirm("cedar.txt", "Q1")
    book = workbook(run)
    table = list(rows(book["Table"]).values())[:3]
    cells = [row["Q1. When was the lease signed?"] for row in table]
    found, given, confirmed = (evidence(book, row["Q1 quote"]) for row in table)
    assert (found["Source"], found["Locator"]) == ("ash.txt", "line 3")
    assert found["Quote"] == "The lease was signed on 13 May 2014."
    assert (found["Given by"], found["Reviewed"]) == ("offline search", "no")
    assert given["Given by"] == "person"
    assert given["Note"] == "by the side letter; quote chosen by the offline search"
    assert (cells[1].value, cells[1].number_format) == (datetime(2015, 6, 1), "yyyy-mm")
    assert confirmed["Reviewed"].startswith("confirmed by Ada on ")
    assert [row["Reviewed"].value for row in table] == [None, "Q1", "Q1"]


def test_coverage_says_what_became_of_every_source(run):
    run.by = "Ada"
    run.exclude("birch.txt", "a draft")
    book = workbook(run)
    covered = [(r["Outcome"].value, r["Why"].value) for r in rows(book["Coverage"]).values()]
    assert covered[:3] == [("read", None), ("excluded", "a draft (by Ada)"), ("read", None)]
    assert covered[3][0] == "failed" and "PDF" in covered[3][1]
    assert [row["Step"].value for row in rows(book["Table"]).values()] == ["S01", "S03", "S04"]
    assert "2 read, 1 excluded, 1 failed" in book["Table"]["A2"].value


def test_a_partial_run_says_so_at_the_top_of_every_sheet(planned):
    book = workbook(planned)
    assert all(sheet["A2"].value.startswith("Partial: ") for sheet in book)
    assert {row["Outcome"].value for row in rows(book["Coverage"]).values()} == {"not reached"}


def test_each_citation_of_the_word_document_leads_to_its_quote_in_the_appendix(run):
    document = docx.Document(io.BytesIO(run.export("docx")))
    body = document.element.body
    cited = set(body.xpath("//w:hyperlink/@w:anchor"))
    assert len(cited) == 12 and cited == set(body.xpath("//w:bookmarkStart/@w:name"))
    assert document.paragraphs[0].text == "4 questions about 4 sources"
    texts = [paragraph.text for paragraph in document.paragraphs]
    quote = texts.index("“The lease was signed on 13 May 2014.”")
    assert texts.index("Appendix: the quotes") < quote and "References" not in texts
    assert texts[quote + 1].startswith("ash.txt, line 3 [F")


@pytest.mark.parametrize(
    ("saved_as", "link"),
    [
        ("table.xlsx", r"docs\a%20%231.txt"),
        ("docs/table.xlsx", "a%20%231.txt"),
        ("out/new/table.xlsx", r"..\..\docs\a%20%231.txt"),
        ("/elsewhere/table.xlsx", "FILE://{project}/docs/a%20%231.txt"),
    ],
)
def test_a_link_to_a_source_starts_where_the_workbook_is_saved(research, project, saved_as, link):
    run = research("Why?", {"a #1.txt": "Because."})
    book = openpyxl.load_workbook(io.BytesIO(run.export("xlsx", saved_as=saved_as)))
    [row] = rows(book["Table"]).values()
    assert row["Source"].hyperlink.target == link.format(project=project.resolve())


def test_export_gives_any_format_and_report_only_text(run):
    assert run.export("csv", table=True) == run.report("csv", table=True).encode()
    with pytest.raises(UsageError, match="xlsx is not text"):
        run.report("xlsx")
