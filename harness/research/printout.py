"""A research report as a Word document, with a reference for each citation."""

from harness.reporting import html, word
from harness.reporting.blocks import Quote
from harness.research import layout
from harness.research.report import Report


def render(report: Report) -> bytes:
    blocks = layout.blocks(report, to_hand_over=True)
    cited = set(html.cited(block for block in blocks if not isinstance(block, Quote)))
    references = [
        Quote(id, finding.quote, report.place(finding))
        for id, finding in report.quotes.items()
        if id in cited
    ]
    return word.render(layout.title(report), blocks, references)
