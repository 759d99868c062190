"""A research report in reading order: the coverage, the answers, then the record.

The answer to one plain question has its best quotes under it. Any other run leads with its table,
and has its quotes in an appendix. A review that a person has screened begins with what they chose.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from harness.core.questions import Question, answered_in_words
from harness.core.states import StepState
from harness.core.text import count, some
from harness.journal.research.evidence import Finding, Reading
from harness.journal.research.written import Statement, Written
from harness.reporting import course, coverage, references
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
    cited,
)
from harness.reporting.references import Reference
from harness.research import values
from harness.research.followup import layout as followup_layout
from harness.research.literature import flow
from harness.research.literature.selection import selection_blocks
from harness.research.offline.passages import first_duplicates
from harness.research.report import table
from harness.research.report.data import Report
from harness.research.table.cells import Cell, CellState, Mark, Row
from harness.research.table.findings import overruled

VERSION = 7  # Raise it on any change of wording: `verify` compares the whole text.
QUOTES = 30  # shown in full under the answer to one plain question
FEWEST_QUOTES = 8  # even if they are unsure
LONGEST_TITLE = 80  # characters of the columns' names
COMPARED = 5000  # of the best different wordings, in looking for near-duplicates


def title(report: Report) -> str:
    """What a person called the run, or else its one question, or else what its table holds."""
    plan = report.evidence.plan
    if plan.title:
        return plan.title
    if len(plan.questions) == 1:
        return Question(0, plan.goal).wording
    sources = count(len(report.grid.rows), "source")
    names = [question.name for question in plan.questions]
    if all(names) and len(", ".join(names)) <= LONGEST_TITLE:
        return f"{', '.join(names[:-1])} and {names[-1]} in {sources}"
    return f"{count(len(names), 'question')} about {sources}"


def blocks(report: Report, *, standalone: bool = False) -> list[Block]:
    """The whole report. A `standalone` one points to none of the run's other files."""
    questions, readings = report.grid.questions, report.evidence.readings
    opening = [
        Heading(title(report), 1),
        *([report.screened.summary] if report.screened else []),
        *_opening(report),
        *_stale_sources(report),
        *_retracted_works(report),
        *course.spending(report.spent, report.projected),
        *([Paragraph(Faint(method(readings)))] if readings else []),
        *_screening(report),
    ]
    answers = [block for question in questions for block in _answer(report, question, standalone)]
    sources, record = list(table.sources(report)), _record(report)
    if _is_one_plain_question(report):
        quotes = _best_quotes(report, questions[0], standalone)
        return [*opening, *answers, *quotes, *record, *sources]
    body = [*opening, *sources, *answers, *record]
    return [*body, *_appendix(report, set(cited(body)), standalone)]


def _is_one_plain_question(report: Report) -> bool:
    questions = report.grid.questions
    return len(questions) == 1 and bool(answered_in_words(questions))


def _screening(report: Report) -> Iterator[Block]:
    """The flow of a screened review's records, and a full reference to each that was included."""
    yield from selection_blocks(report.screened)
    if included := report.screened and report.screened.included:
        steps = (row.step for row in report.grid.rows if row.step.id in included)
        works = report.references_to({step.id: step.source for step in steps})
        yield Heading("Included by a person")
        yield Bullets([_entry(report, report.references.get(s, own)) for s, own in works.items()])


def _record(report: Report) -> list[Block]:
    """What follows the answers: the follow-ups, and how the sources were chosen and read."""
    steps = [row.step for row in report.grid.rows]
    names = {step.id: report.name(step.source) for step in steps}
    return [
        *followup_layout.section(report.followups, report.place),
        *report.searches,
        *([] if report.screened else selection_blocks(report.selection)),
        *flow.provenance_blocks(report.provenance, names),
        *_bibliography(report),
        *coverage.exceptions(steps, names),
        *course.failures(report.failures),
        *table.corrections(report),
        *_also_worth_knowing(report),
        *course.instructions(report.instructions),
        *report.guidance,
    ]


def _opening(report: Report) -> list[Block]:
    rows = report.grid.rows
    extents = dict(sorted(Counter(report.extents.values()).items()))
    missed = list(report.provenance.missed)
    if lost := sum(bool(report.abstracts.get(step)) for step in report.extents):
        missed.append(f"{count(lost, 'full text')} not retrieved")
    return coverage.opening(
        report.ending,
        [row.step for row in rows],
        "source",
        report.outstanding,
        with_gaps=sum(_has_gaps(report, row) for row in rows),
        missed=missed,
        extents=extents | {"only skimmed": sum(row.skimmed for row in rows)},
    )


def _stale_sources(report: Report) -> Iterator[Block]:
    stale = [
        f"{report.name(row.step.source)} {report.stale[row.step.id].words}"
        for row in report.grid.rows
        if row.step.id in report.stale and not row.exclusion
    ]
    if stale:
        yield Banner(f"Out of date: {some(stale, 3)}. `resume --refresh` reads what has changed.")
    if report.vanished:
        gone, names = count(len(report.vanished), "source"), [*map(report.name, report.vanished)]
        yield Banner(f"Gone since they were read: {gone} ({some(names, 3)}).")


def _retracted_works(report: Report) -> Iterator[Block]:
    works = report.references.values()
    if names := [each.label or each.name for each in works if each.work.retracted]:
        yield Banner(f"Retracted, and cited here: {some(names)}.")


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


def _heading(question: Question) -> str:
    asked = question.wording if question.named_type else question.text
    return (
        f"{question.id}. {question.name}: {asked}" if question.name else f"{question.id}. {asked}"
    )


def _answer(report: Report, question: Question, standalone: bool) -> Iterator[Block]:
    """A question's section: any written answer, the host's count, and what to beware of."""
    findings = report.evidence.on(question)
    written = report.written.get(question.id, Written())
    has_quotes_below = _is_one_plain_question(report)
    is_title = question.text == report.evidence.plan.goal and len(report.grid.questions) == 1
    name = "Answer" if written.statements else "Findings"
    yield Heading(name if is_title else _heading(question))
    yield from _written_answer(report, question, written, findings)
    findings_heading = Heading("Findings", 2 if is_title else 3)
    if written.has_sections:  # The counts would seem to be part of the last one.
        yield findings_heading
    is_read_by_model = any(reading.models for reading in report.evidence.readings)
    if written.statements and not is_read_by_model:
        yield Paragraph(Faint("A model wrote this answer from the quotes. It read no source."))
    is_corrected = bool(overruled(report.evidence.corrections, question))
    is_due = is_read_by_model and is_corrected and question.id not in report.written
    if is_due and question in answered_in_words(report.grid.questions):
        remedy = "" if standalone else " `resume` with a model writes one."
        yield Paragraph(Faint(f"No written answer takes in the latest corrections.{remedy}"))
    yield counts(report, question)
    if report.accuracy:  # One column's result must not seem to speak for the others.
        yield Paragraph(how_right(report, question))
    if question.id in report.foreign:
        yield Banner(
            "The question is in another language than the sources. That needs a model (--model);"
            " without one, ask in the sources' language."
        )
    if not findings:
        yield Paragraph(_nothing_found(report, question))
        return
    if not any(finding.sure for finding in findings):
        which = "These passages" if has_quotes_below else "The passages in the appendix"
        yield Paragraph((Strong("No clear match."), f" {which} come closest."))
    if has_quotes_below and written.statements and not written.has_sections:
        yield findings_heading


def _best_quotes(report: Report, question: Question, standalone: bool) -> Iterator[Block]:
    """The best findings, with near-duplicates as one, and any others that the answer cites."""
    findings = report.evidence.on(question)
    written = report.written.get(question.id, Written())
    in_answer = {findings[position] for position in written.cites}
    best = _group_duplicates(_worth_quoting(findings))[:QUOTES]
    leaders = {group[0] for group in best}
    yield from (_quote(report, group) for group in best)
    yield from (_quote(report, [f]) for f in findings if f in in_answer and f not in leaders)
    yield from _not_shown(len(findings) - len(in_answer.union(*best)), standalone)


def _appendix(report: Report, cited_ids: set[str], standalone: bool) -> Iterator[Block]:
    """The quotes that are cited or that a cell rests on, by question and then by source."""
    if report.evidence.findings:
        yield Heading("Appendix: the quotes")
    for question in report.grid.questions:
        findings = report.evidence.on(question)
        support = {f.key for cell in report.grid.column(question) for f in cell.support}
        shown = [f for f in findings if f.key in support or report.ids[f.key] in cited_ids]
        if findings:
            yield Heading(_heading(question), 3)
        yield from (_quote(report, [f]) for f in sorted(shown, key=lambda f: int(f.step[1:])))
        yield from _not_shown(len(findings) - len(shown), standalone)


def _not_shown(number: int, standalone: bool) -> Iterator[Block]:
    if number:
        hidden = f"Not shown: {number:,}" if standalone else f"findings.jsonl has {number:,}"
        yield Paragraph(Faint(f"{hidden} more, which ranked lower."))


def counts(report: Report, question: Question) -> Paragraph:
    return Paragraph(f"Sources: {report.grid.tally(question)}.")


def how_right(report: Report, question: Question) -> str:
    """Give a column's spot check, or else say how much of it a person has reviewed."""
    if checked := report.accuracy.get(question.id):
        return checked.sentence
    column = report.grid.column(question)
    reviewed = sum(cell.mark == Mark.REVIEWED for cell in column)
    return f"No spot check. A person has reviewed {reviewed:,} of {count(len(column), 'cell')}."


def _written_answer(
    report: Report, question: Question, written: Written, findings: Sequence[Finding]
) -> Iterator[Block]:
    """Lay out an answer, less the statements that their passages do not bear out.

    `findings` are the question's, in the order that it cites them by.
    """

    def borne_out(given: Sequence[Statement]) -> list[Statement]:
        return [
            each
            for each in given
            if not _unsupported(report, question, each.text, [findings[n] for n in each.cites])
        ]

    def line(statement: Statement) -> Line:
        if not statement.cites:
            return statement.text, " ", Faint("(no valid citation)")
        return statement.text, *_citations(report, [findings[place] for place in statement.cites])

    def subheading(text: str) -> Block:
        return Heading(text, 3) if written.has_sections else Paragraph(Strong(text))

    if written.failure:
        yield Banner(f"There is no written answer: {written.failure}")
    kept, disagreements = borne_out(written.statements), borne_out(written.disagreements)
    if withheld := len(written.statements + written.disagreements) - len(kept + disagreements):
        number = count(withheld, "statement")
        yield Paragraph(Strong(f"Left out, as not borne out by what it cites: {number}."))
    for section, statements in groupby(kept, lambda statement: statement.section):
        if section:
            yield subheading(section)
        yield from (Paragraph(line(statement)) for statement in statements)
    if disagreements:
        yield subheading("Where the sources disagree")
        yield Bullets([line(statement) for statement in disagreements])
    if written.uncovered:
        unseen = _unseen(report, question, written)
        yield subheading("Not found in what was read" if unseen else "What no source covers")
        yield Bullets(written.uncovered)
        doubt = f" It may be in what the model did not see: {', '.join(unseen)}." if unseen else ""
        yield Paragraph(Faint(f"The model judged this from the quotes alone.{doubt}"))


def _unsupported(
    report: Report, question: Question, words: str, passages: Sequence[Finding]
) -> list[str]:
    """List the numbers, dates and names in a statement that the passages it cites lack.

    It may also name their sources, and give what was computed or set in those sources' cells.
    """
    steps, column = {finding.step for finding in passages}, report.grid.questions.index(question)
    cells = [row.cells[column] for row in report.grid.rows if row.step.id in steps]
    grounds = [finding.quote for finding in passages]
    grounds += (cell.answer for cell in cells if cell.state == CellState.FOUND and cell.working)
    grounds += (cell.answer for cell in cells if cell.by == "person")
    names = [name for f in passages for name in (f.source, report.name(f.source))]
    names += (report.labels[f.step] for f in passages if f.step in report.labels)
    for name in names:  # Taken out, since the digits of a file's name bear out no number.
        words = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "it", words)
    around = {finding.quote: report.around[finding.key] for finding in passages}
    asked = " ".join([question.wording, *names])
    return values.unsupported(words, grounds, asked=asked, around=around)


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
        return f"read in {cell.extent}"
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
    if not report.labels and not report.evidence.retracted:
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
    listed = report.screened.included if report.screened else set()
    works = [reference for step, reference in report.references.items() if step not in listed]
    if any(reference.label or reference.work.title or reference.work.doi for reference in works):
        yield Heading("Other works cited" if listed else "Bibliography")
        yield Bullets([_entry(report, reference) for reference in works])


def _entry(report: Report, reference: Reference) -> Line:
    head, rest = references.entry(reference)
    source = [reference.step]
    if reference.adds_name and reference.name not in f"{head} {rest}":
        source.append(reference.name)
    if reference.step in report.gaps:
        source.append(report.extents.get(reference.step, "read in part"))
    if report.screened and reference.step not in report.screened.verdicts:
        source.append("not screened by a person")
    return Strong(head), f". {rest} " if rest else " ", Faint(f"({', '.join(source)})")


def _also_worth_knowing(report: Report) -> list[Block]:
    items: list[Line] = []
    never_had_more = {step for step, failure in report.abstracts.items() if not failure}
    gaps = [
        f"{report.name(row.step.source)} ({report.gaps[row.step.id]})"
        for row in report.grid.rows
        if row.step.id in report.gaps and row.step.id not in never_had_more and not row.exclusion
    ]
    for extent in sorted(set(report.extents.values())):
        names = [r.step.source for r in report.grid.rows if report.extents.get(r.step.id) == extent]
        items.append(f"{count(len(names), 'source')} {extent}: {some(names)}")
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
        items.append(f"{count(rejected, 'citation')} from the model rejected, as not in the source")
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
