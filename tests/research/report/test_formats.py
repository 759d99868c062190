"""The report as Markdown, HTML and CSV."""

import csv
import io

import lxml.html
import pytest
from markdown_it import MarkdownIt

from harness import UsageError

HOSTILE = [
    "The pump failed <script>alert(1)</script> <img src=x onerror=alert(1)> &amp; all.",
    "The pump failed ![x](http://example.invalid/x.png) | [F7] ` *[a](javascript:b)* twice.",
    '=HYPERLINK("http://example.invalid","the pump failed")',
    "The pump failed \x1b[2J \u202e” *line 1* [F1] | done | on\x85Friday \\",
    "The pump failed " + "<_*_&lt; " * 40 + "again.",
]


def rows(sheet):
    assert sheet.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(sheet[1:], newline="")))


def test_hostile_text_stays_text_in_every_format(research, findings):
    names = ["<b>a<i>.txt", "b | [F9](c).txt", "=c.txt", "d\n> e.txt", " 1. *f*_.txt"]
    run = research("Why did the pump <u>fail</u>? #", dict(zip(names, HOSTILE, strict=True)))
    run.steer("mind the <video src=x> | ![pump](y)")
    assert run.start().wait().status == "candidate_ready"
    assert run.verify() == []
    assert len({row["source"] for row in findings(run)}) == len(HOSTILE)

    rendered = MarkdownIt("commonmark").enable("table").render(run.report())
    for page in (rendered, run.report("html")):
        root = lxml.html.fromstring(page)
        assert root.xpath("//img | //b | //i | //u | //video | //*[@src]") == []
        assert root.xpath("//a[not(starts-with(@href, '#'))]") == []
        assert not any("alert" in script.text for script in root.iter("script"))
        shown = [quote.text_content() for quote in root.iter("blockquote")]
        assert all(any(text in quote for quote in shown) for text in HOSTILE[:3])
        assert {len(row) for row in root.xpath("(//table)[last()]//tr")} == {4}
        assert "\x1b" not in page and "\u202e" not in page
    for table in (False, True):
        cells = [cell for row in rows(run.report("csv", table=table)) for cell in row.values()]
        assert f"'{HOSTILE[2]}" in [cell.removesuffix(" (matched)") for cell in cells]
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_every_citation_opens_its_quote_in_context(research):
    filler = "Nothing of note took place on this day. " * 40
    text = f"{filler}\n\nIt was raining. The pump failed\nat dawn. Nobody was hurt.\n\n{filler}"
    run = research("When did the pump fail?", {"log.md": text})
    run.start().wait()
    page = lxml.html.fromstring(run.report("html"))

    assert set(page.xpath("//@popovertarget")) == set(page.xpath("//*[@popover]/@id"))
    [context] = page.get_element_by_id("F1").xpath("p")
    assert context.text.startswith("…") and context.text.endswith("It was raining. ")
    assert context[0].text == "The pump failed\nat dawn."
    assert context[0].tail.startswith(" Nobody was hurt.") and context[0].tail.endswith("…")


def test_the_sheet_of_findings_matches_the_file(research, findings):
    run = research("水泵为什么损坏？", {"记录.md": "今天天气很好。水泵因为密封圈老化而损坏。"})
    run.start().wait()
    listed = [(row["source"], row["quote"]) for row in rows(run.report("csv"))]
    assert listed == [(row["source"], row["quote"]) for row in findings(run)]
    assert listed[0] == ("docs/记录.md", "水泵因为密封圈老化而损坏。")


def test_a_format_that_research_lacks_is_refused(research):
    with pytest.raises(UsageError, match="has no patch report"):
        research("Why?", {"a.md": "Because."}).report("patch")


def test_a_context_of_short_lines_stays_short(research):
    lines = "- item\n" * 60
    run = research("When did the pump fail?", {"a.md": f"{lines}\nThe pump failed.\n\n{lines}"})
    run.start().wait()
    before, quote, after = run.context(run.findings()[0])
    assert quote == "The pump failed."
    assert (before, after) == ("…\n" + "- item\n" * 6 + "\n", "\n\n" + "- item\n" * 6 + "…")
