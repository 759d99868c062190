"""A research report in reading order: coverage, the evidence for each question, then the record."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from harness.core.documents import ABSTRACT_ONLY
from harness.core.questions import Question
from harness.core.states import StepState
from harness.core.text import count, some
from harness.journal.evidence import Finding, Reading
from harness.journal.written import Statement, Written
from harness.reporting import coverage, references, spend, steering
from harness.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Cite,
    Faint,
    Heading,
    Line,
    Paragraph,
    Quote,
    Span,
    Strong,
    Table,
)
from harness.reporting.references import Reference
from harness.research.followup import layout as followup_layout
from harness.research.literature import flow
from harness.research.offline.passages import first_duplicates
from harness.research.report import table
from harness.research.report.data import Report
from harness.research.table.cells import Cell, CellState, Row
from harness.research.table.findings import overruled

VERSION = 3  # Raise it on any change of wording: `verify` compares the whole text.
QUOTES = 30  # shown in full, shared among the questions
FEWEST_QUOTES = 8  # for each of many questions
COMPARED = 5000  # of the best different wordings, in looking for near-duplicates


def title(report: Report) -> str:
    plan = report.evidence.plan
    others = len(plan.questions) - 1
    goal = Question(0, plan.goal).wording
    return f"{goal} (and {count(others, 'more question')})" if others else goal


def blocks(report: Report, *, standalone: bool = False) -> list[Block]:
    """The whole report. A `standalone` one points to none of the run's other files.

    It also has the table before the quotes, if the table is all the answer that there is.
    """
    plan, steps = report.evidence.plan, [row.step for row in report.grid.rows]
    names = {step.id: report.name(step.source) for step in steps}
    readings = report.evidence.readings
    sources = list(table.sources(report))
    table_first = standalone and len(plan.questions) > 1 and not report.written
    return [
        Heading(title(report) if standalone else Question(0, plan.goal).wording, 1),
        *_opening(report),
        *spend.section(report.spent, report.projected),
        *([Paragraph(Faint(method(readings)))] if readings else []),
        *_overview(report),
        *(sources if table_first else []),
        *(block for q in plan.questions for block in _section(report, q, standalone)),
        *followup_layout.section(report.followups, report.place),
        *report.searches,
        *flow.selection_blocks(report.selection),
        *flow.provenance_blocks(report.provenance, names),
        *_bibliography(report),
        *coverage.exceptions(steps, names),
        *table.corrections(report),
        *_also_worth_knowing(report),
        *steering.instructions(report.instructions),
        *report.guidance,
        *([] if table_first else sources),
    ]


def _opening(report: Report) -> list[Block]:
    rows = report.grid.rows
    return coverage.opening(
        report.ending,
        [row.step for row in rows],
        "source",
        report.outstanding,
        with_gaps=sum(_has_gaps(report, row) for row in rows),
        skimmed=sum(row.skimmed for row in rows),
        abstracts=sum(row.abstract_only for row in rows),
    )


def _has_gaps(report: Report, row: Row) -> bool:
    """Whether a step is done, and yet a later attempt failed or part of its source went unread."""
    has_gaps = row.step.reason or (row.step.id in report.gaps and not row.abstract_only)
    return row.step.state == StepState.DONE and bool(has_gaps) and not row.exclusion


def method(readings: Sequence[Reading]) -> str:
    """Say who read the sources, going by the record of each reading."""
    if not (models := sorted({model for reading in readings for model in reading.models})):
        return "Extracted without a language model: quotes were chosen by the words they hold."
    others = "" if all(r.models for r in readings) else ", and in part without a language model"
    return (
        f"Read by {' and '.join(models)}{others}. Each quote was checked against its source;"
        " answers and readings are the model's own."
    )


def _overview(report: Report) -> list[Block]:
    rows = [(q.id, q.wording, report.grid.tally(q)) for q in report.grid.questions]
    return [Table(("No.", "Question", "Sources"), rows)] if len(rows) > 1 else []


def _section(report: Report, question: Question, standalone: bool) -> Iterator[Block]:
    plan, findings = report.evidence.plan, report.evidence.on(question)
    written = report.written.get(question.id, Written())
    is_alone = len(plan.questions) == 1 and question.text == plan.goal
    name = "Answer" if written.statements else "Findings"
    yield Heading(
        name
        if is_alone
        else f"{question.id}. {question.wording if question.named_type else question.text}"
    )
    yield from _written_answer(report, question, written, findings)
    findings_heading = Heading("Findings", 2 if is_alone else 3)
    if written.has_sections:  # The counts would seem to be part of the last one.
        yield findings_heading
    is_read_by_model = any(reading.models for reading in report.evidence.readings)
    if written.statements and not is_read_by_model:
        yield Paragraph(Faint("A model wrote this answer from the quotes. It read no source."))
    is_corrected = bool(overruled(report.evidence.corrections, question))
    is_due = report.evidence.takes_written_answer(question) and question.id not in report.written
    if is_read_by_model and is_corrected and is_due:
        remedy = "" if standalone else " `resume` with a model writes one."
        yield Paragraph(Faint(f"No written answer takes in the latest corrections.{remedy}"))
    yield counts(report, question)
    if question.id in report.foreign:
        yield Banner(
            "The question is in another language than the sources. That needs a model (--model);"
            " without one, ask in the sources' language."
        )
    if not findings:
        yield Paragraph(_nothing_found(report, question))
        return
    if not any(finding.sure for finding in findings):
        yield Paragraph((Strong("No clear match."), " These passages come closest."))
    if written.statements and not written.has_sections:
        yield findings_heading
    cited = {findings[position] for position in written.cites}
    shown = _worth_quoting(findings)
    best = _group_duplicates(shown)[: max(QUOTES // len(plan.questions), FEWEST_QUOTES)]
    leaders = {group[0] for group in best}
    yield from (_quote(report, group) for group in best)
    references = [f for f in findings if f in cited and f not in leaders]
    yield from (_quote(report, [finding]) for finding in references)
    if rest := len(findings) - len(cited.union(*best)):
        hidden = f"Not shown: {rest:,}" if standalone else f"findings.jsonl has {rest:,}"
        yield Paragraph(Faint(f"{hidden} more, which ranked lower."))


def counts(report: Report, question: Question) -> Paragraph:
    return Paragraph(f"Sources: {report.grid.tally(question)}.")


def _written_answer(
    report: Report, question: Question, written: Written, findings: Sequence[Finding]
) -> Iterator[Block]:
    """Lay out an answer. `findings` are the question's, in the order that it cites them by."""

    def line(statement: Statement) -> Line:
        if not statement.cites:
            return statement.text, " ", Faint("(no valid citation)")
        return statement.text, *_citations(report, [findings[place] for place in statement.cites])

    def subheading(text: str) -> Block:
        return Heading(text, 3) if written.has_sections else Paragraph(Strong(text))

    if written.failure:
        yield Banner(f"There is no written answer: {written.failure}")
    for section, statements in groupby(written.statements, lambda statement: statement.section):
        if section:
            yield subheading(section)
        yield from (Paragraph(line(statement)) for statement in statements)
    if written.disagreements:
        yield subheading("Where the sources disagree")
        yield Bullets([line(statement) for statement in written.disagreements])
    if written.uncovered:
        unseen = _unseen(report, question, written)
        yield subheading("Not found in what was read" if unseen else "What no source covers")
        yield Bullets(written.uncovered)
        doubt = f" It may be in what the model did not see: {', '.join(unseen)}." if unseen else ""
        yield Paragraph(Faint(f"The model judged this from the quotes alone.{doubt}"))


def _unseen(report: Report, question: Question, written: Written) -> list[str]:
    """List what the answer was written without, which may hold what it calls missing."""
    column = report.grid.column(question)
    sources = Counter(filter(None, map(_shortfall, column)))
    sources["excluded"] = len(report.grid.rows) - len(column)
    unseen = [f"{count(number, 'source')} {how}" for how, number in sources.items() if number]
    if dropped := written.left_out + sum(len(round.left_out) for round in written.rounds):
        unseen.append(f"{count(dropped, 'finding')} left out of its notes")
    return unseen


def _shortfall(cell: Cell) -> str:
    """Say how the reading for a cell fell short of a model's reading of the whole source."""
    if cell.state == CellState.NOT_READ:
        return "not read"
    if cell.abstract_only:
        return "read in abstract only"
    if cell.skimmed:
        return "skimmed"
    if cell.gaps:
        return "read in part"
    if cell.state == CellState.UNSUPPORTED:
        return "with no valid quote"
    return "searched only by words" if cell.by == "offline" else ""


def _citations(report: Report, findings: Sequence[Finding]) -> list[Span]:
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


def _worth_quoting(findings: Sequence[Finding]) -> list[Finding]:
    """The sure findings, and the unsure ones that rank among as many of the best."""
    places = max(sum(finding.sure for finding in findings), FEWEST_QUOTES)
    return [finding for place, finding in enumerate(findings) if finding.sure or place < places]


def _nothing_found(report: Report, question: Question) -> Line:
    """Say why a question has no quote, claiming no more than the reading can show."""
    read = [cell for cell in report.grid.column(question) if cell.state != CellState.NOT_READ]
    if not read:
        return Strong("No source was read"), " for this question."
    if any(cell.values for cell in read):
        return Strong("No quote"), " supports the values in the table."
    where = " in the sources that were read."
    if partial := sum(bool(cell.gaps) for cell in read):
        where += f" Of those, {partial:,} could be read only in part."
    if skimmed := sum(cell.skimmed for cell in read):
        where += f" Of those, {skimmed:,} were only skimmed, and may say it elsewhere."
    if any(cell.only_searched for cell in read):
        return Strong("No matching passage"), f"{where} They may still say it in other words."
    return Strong("No evidence found"), where


def _group_duplicates(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group near-duplicate findings, with the best of each group first."""
    wordings = list(dict.fromkeys(finding.quote for finding in findings))[:COMPARED]
    leaders = dict(zip(wordings, first_duplicates(wordings), strict=True))
    groups: dict[int, list[Finding]] = {}
    for finding in findings:
        if finding.quote in leaders:
            groups.setdefault(leaders[finding.quote], []).append(finding)
    return list(groups.values())


def _quote(report: Report, group: Sequence[Finding]) -> Quote:
    best = group[0]
    remarks: list[Line] = [(Faint("The model's reading:"), f" {best.claim}")] if best.claim else []
    if not best.sure:
        remarks.append(Faint("Unsure: it may not answer the question."))
    if best.value:
        remarks.append((Faint("Read as:"), f" {best.value}"))
    if best.by == "person":
        remarks.append(Faint("Chosen by a person."))
    if others := {f.source: report.cited_as(f) for f in group if f.source != best.source}:
        names = some(list(others.values()), 3)
        remarks.append(f"Also in {count(len(others), 'other source')}: {names}")
    return Quote(report.ids[best.key], best.quote, report.place(best), remarks)


def _bibliography(report: Report) -> Iterator[Block]:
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
    if reference.step in report.gaps:
        source.append(ABSTRACT_ONLY if reference.step in report.abstracts else "read in part")
    return Strong(head), f". {rest} " if rest else " ", Faint(f"({', '.join(source)})")


def _also_worth_knowing(report: Report) -> list[Block]:
    items: list[Line] = []
    never_had_more = {step for step, failure in report.abstracts.items() if not failure}
    gaps = [
        f"{report.name(row.step.source)} ({report.gaps[row.step.id]})"
        for row in report.grid.rows
        if row.step.id in report.gaps and row.step.id not in never_had_more
    ]
    if abstracts := [r.step.source for r in report.grid.rows if r.abstract_only]:
        items.append(f"{count(len(abstracts), 'source')} {ABSTRACT_ONLY}: {some(abstracts)}")
    if gaps:
        items.append(f"{count(len(gaps), 'source')} read only in part: {some(gaps)}")
    if skimmed := [report.name(row.step.source) for row in report.grid.rows if row.skimmed]:
        items.append(
            f"{count(len(skimmed), 'source')} skimmed, so the model saw only the passages that"
            f" ranked best (“redo all in full” reads the rest): {some(skimmed)}"
        )
    if report.left_out:
        items.append(left_out(report))
    if rejected := sum(reading.answer.rejected for reading in report.evidence.readings):
        items.append(
            f"{count(rejected, 'quote')} from the model rejected, as not in the source or too short"
        )
        quotes = [(r.step, q) for r in report.evidence.readings for q in r.answer.rejected_quotes]
        items += (
            f"Rejected in {step}: {table.excerpt(text)}" for step, text in quotes[:FEWEST_QUOTES]
        )
    for question, written in report.written.items():
        items += (f"{question}: {remark}" for remark in _condensing(written))
    return [Heading("Also worth knowing"), Bullets(items)] if items else []


def left_out(report: Report) -> str:
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in report.left_out.items())
    return f"Left out when the folders were listed: {reasons}"


def _condensing(written: Written) -> Iterator[str]:
    if written.left_out:
        yield f"the budget kept {count(written.left_out, 'finding')} out of the written answer"
    for number, round in enumerate(written.rounds, 1):
        yield (
            f"round {number} condensed {count(round.notes_in, 'note')} ({round.tokens_in:,} tokens)"
            f" to {round.notes_out:,} ({round.tokens_out:,}), leaving"
            f" {count(len(round.left_out), 'finding')} out of the written answer"
        )
