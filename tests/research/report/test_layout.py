"""What a report leads with, and where its quotes are."""

import io
import re

import docx
import lxml.html
import pytest
from markdown_it import MarkdownIt

from harness import Run

LEASES = {
    f"{name}.txt": f"The lease was signed on {day} May 2014.\n\nCats are welcome in room {day}.\n"
    for day, name in enumerate(["ash", "birch"], 13)
}
SIGNED, CATS = "When was the lease signed? [date]", "Are cats welcome?"


def outline(run, format):
    """The report's title, main headings, tables and quotes in order, with repeats as one."""
    if format == "docx":
        styles = {"Title": "h1", "Heading 1": "h2", "Quote": "blockquote"}
        parts = [
            (styles.get(part.style.name), part.text) if hasattr(part, "text") else ("table", "")
            for part in docx.Document(io.BytesIO(run.export(format))).iter_inner_content()
        ]
    else:
        text = run.report(format)
        page = MarkdownIt().enable("table").render(text) if format == "md" else text
        elements = lxml.html.fromstring(page).iter("h1", "h2", "table", "blockquote")
        parts = [(element.tag, element.text) for element in elements]
    return list(dict.fromkeys(text if tag in ("h1", "h2") else tag for tag, text in parts if tag))


@pytest.mark.parametrize("format", ["md", "html", "docx"])
def test_a_table_comes_first_and_its_quotes_last(research, format):
    run = research(SIGNED, LEASES, ask=[CATS])
    run.start().wait()
    assert outline(run, format) == [
        "2 questions about 2 sources",
        "Sources",
        "table",
        "Q1. When was the lease signed?",
        "Q2. Are cats welcome?",
        "Appendix: the quotes",
        "blockquote",
    ]


@pytest.mark.parametrize("format", ["md", "html", "docx"])
def test_one_plain_question_has_its_quotes_first(research, format):
    run = research(CATS, LEASES)
    run.start().wait()
    assert outline(run, format) == [CATS, "Findings", "blockquote", "Sources", "table"]


def test_the_appendix_has_every_quote_that_the_table_cites(research):
    leases = {f"{n}.txt": "The lease was signed on 13 May 2014.\n" for n in range(40)}
    run = research(SIGNED, leases)
    run.start().wait()
    body, appendix = (re.findall(r"\[F\d+\]", part) for part in run.report().split("## Appendix"))
    assert len(appendix) == 40 and set(body) == set(appendix)
    assert run.verify() == []


@pytest.mark.parametrize(
    ("title", "shown"), [("Leases", "Leases"), ("", "Signed and Cats in 1 source")]
)
def test_a_report_is_headed_by_its_title_or_else_its_columns(project, title, shown):
    (project / "ash.txt").write_text(LEASES["ash.txt"])
    (project / "columns.toml").write_text(
        f'[[column]]\nname = "Signed"\nquestion = "{SIGNED}"\n'
        f'[[column]]\nname = "Cats"\nquestion = "{CATS}"\n'
    )
    with Run.research(sources=["ash.txt"], columns="columns.toml", title=title) as run:
        assert {outline(run, format)[0] for format in ("md", "html", "docx")} == {shown}
