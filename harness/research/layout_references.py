"""Citations in a report's text, and its bibliography."""

from collections.abc import Iterator, Sequence

from harness.core.work import ABSTRACT_ONLY
from harness.journal.evidence import Finding
from harness.reporting import references
from harness.reporting.blocks import Block, Bullets, Cite, Faint, Heading, Line, Span, Strong
from harness.reporting.references import Reference
from harness.research.report import Report


def citations(report: Report, findings: Sequence[Finding]) -> list[Span]:
    """What follows a statement: " (Lee 2020 [F1] [F4]; a.txt [F2])".

    It is " [F1] [F4] [F2]" in a report that knows no source's author.
    """
    if not report.labels:
        return [span for finding in findings for span in (" ", Cite(report.ids[finding.key]))]
    by_source: dict[str, list[Span]] = {}
    for finding in findings:
        by_source.setdefault(report.cited_as(finding), []).extend(
            (" ", Cite(report.ids[finding.key]))
        )
    spans = [span for name, cites in by_source.items() for span in ("; ", name, *cites)]
    return [" (", *spans[1:], ")"]


def bibliography(report: Report) -> Iterator[Block]:
    """List the cited works, unless nothing is known of any but its name, which the table has."""
    cited = report.references.values()
    if any(reference.label or reference.work.title or reference.work.doi for reference in cited):
        yield Heading("Bibliography")
        yield Bullets([_entry(report, reference) for reference in cited])


def _entry(report: Report, reference: Reference) -> Line:
    head, rest = references.entry(reference)
    source = [reference.step]
    if reference.adds_name and reference.name not in f"{head} {rest}":
        source.append(reference.name)
    if gaps := report.gaps.get(reference.step):
        source.append(ABSTRACT_ONLY if gaps.startswith(ABSTRACT_ONLY) else "read in part")
    return Strong(head), f". {rest} " if rest else " ", Faint(f"({', '.join(source)})")
