"""Checking and recording a person's correction of a cell, or exclusion of a row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.core.documents import Document
from harness.core.errors import UsageError
from harness.core.plan import Operation
from harness.core.questions import Question
from harness.core.settings import checked_text
from harness.core.states import StepState
from harness.core.text import count, one_line
from harness.events import CellCorrected, SourceExcluded, SourceIncluded
from harness.journal import corrections, evidence, log, queue, runs, steps
from harness.journal.corrections import Correction
from harness.journal.database import Db
from harness.journal.evidence import Finding, Item
from harness.journal.steps import Step
from harness.research import values
from harness.research.offline.passages import find_quote, quote
from harness.research.table import findings, query
from harness.research.table.cells import Cell, CellState

MOST_VALUES = MOST_QUOTES = 100


@dataclass(frozen=True, slots=True)
class Given:
    """What a person gives for a cell. With neither values nor quotes, the source does not say."""

    values: Sequence[str] = ()
    quotes: Sequence[str] = ()
    note: str = ""


def set_cell(db: Db, step: Step, question: Question, given: Given, by: str) -> None:
    """Record a person's own values and quotes for a cell."""
    if len(given.values) > MOST_VALUES or len(given.quotes) > MOST_QUOTES:
        raise UsageError(f"a cell takes at most {MOST_VALUES} values and {MOST_QUOTES} quotes")
    normal = tuple(dict.fromkeys(_normal(question, value) for value in given.values))
    source_hash, hash = evidence.latest_text(db, step.id)
    if given.quotes and not hash:
        raise UsageError(f"{step.source} has not been read, so there is no text to quote")
    found: list[Finding] = []
    if hash and (normal or given.quotes):
        document, cell = evidence.document(db, hash), _cell(db, step, question)
        offered = [f for f in (*cell.findings, *cell.candidates) if f.document == hash]
        spans = [_span(document, text, offered, step) for text in given.quotes]
        spans = spans or _holding(question, normal, document, offered)
        found = [_finding(question, step, document, hash, span) for span in dict.fromkeys(spans)]
        normal = normal or _values_within(spans, offered)
    note = checked_text(given.note, "note") if given.note.strip() else ""
    items = tuple(Item(value, findings=tuple(found)) for value in normal)
    correction = Correction(
        "set", step.id, question.id, by, items=items, note=note, wording=question.text
    )
    _record(db, replace(correction, findings=tuple(found), source_hash=source_hash, document=hash))


def confirm(
    db: Db, ids: Collection[str], question: Question | None, by: str, *, only_unsure: bool
) -> int:
    """Confirm these steps' cells, in one column or all, and return how many needed it."""
    chosen = [step for id in ids if (step := steps.get(db, id))]
    table = findings.as_it_stands(db, chosen[0].id if len(chosen) == 1 else None).table(chosen)
    confirmed = 0
    for row in table.rows:
        source_hash, hash = evidence.latest_text(db, row.step.id)
        for asked, cell in zip(table.questions, row.cells, strict=True):
            if only_unsure and cell.state != CellState.UNSURE:
                continue
            if question in (None, asked) and cell.needs_review and not row.exclusion:
                kept = _as_confirmed(cell, row.step, asked, by)
                # Quotes from an earlier version of the source are evidence in that version.
                document = kept.findings[0].document if kept.findings else hash
                _record(db, replace(kept, source_hash=source_hash, document=document))
                confirmed += 1
    return confirmed


def unset(db: Db, step: Step, question: Question, by: str) -> None:
    """Take back a correction or a confirmation."""
    if (step.id, question.id) not in corrections.in_force(db, step.id):
        raise UsageError(f"{step.id} {question.id} has not been set or confirmed")
    _record(db, Correction("unset", step.id, question.id, by))


def exclude(db: Db, ids: Sequence[str], reason: str, by: str) -> int:
    """Take these rows out of the table, and skip those not yet read. Return how many were in."""
    excluded = corrections.in_force(db)
    fresh = [id for id in ids if (id, "") not in excluded]
    for id in fresh:
        corrections.add(db, Correction("exclude", id, "", by, note=reason))
        log.append(db, SourceExcluded(reason, by, step=id))
    if unread := _in_state(db, fresh, StepState.PENDING):
        text = f"exclude {count(len(unread), 'source')}: {reason}"
        queue.submit(db, text, by, operations=[Operation("skip", unread)])
    return len(fresh)


def include(db: Db, ids: Sequence[str], by: str) -> int:
    """Put these rows back, and have those read that never were. Return how many needed it.

    Where sources are screened, this also overrules any verdict against them.
    """
    if runs.header(db).settings.screen:
        included = corrections.included(db)
        back = [id for id in ids if id not in included]
    else:
        excluded = corrections.in_force(db)
        back = [id for id in ids if (id, "") in excluded]
    for id in back:
        corrections.add(db, Correction("include", id, "", by))
        log.append(db, SourceIncluded(by, step=id))
    # One that is running may be screened out before the loop has seen this.
    if unread := _in_state(db, back, StepState.PENDING, StepState.RUNNING, StepState.SKIPPED):
        text = f"include {count(len(unread), 'source')}"
        queue.submit(db, text, by, operations=[Operation("unskip", unread)])
    return len(back)


def _in_state(db: Db, ids: Sequence[str], *states: StepState) -> tuple[str, ...]:
    return tuple(id for id in ids if (step := steps.get(db, id)) and step.state in states)


def _record(db: Db, given: Correction) -> None:
    corrections.add(db, given)
    listed = list(given.texts)
    log.append(
        db, CellCorrected(given.question, given.verb, listed, given.decided_by, step=given.step)
    )


def _cell(db: Db, step: Step, question: Question) -> Cell:
    table = findings.as_it_stands(db, step.id).table([step])
    return table.rows[0].cells[table.questions.index(question)]


def _as_confirmed(cell: Cell, step: Step, question: Question, by: str) -> Correction:
    return Correction(
        "confirm",
        step.id,
        question.id,
        by,
        author=cell.by,
        wording=question.text,
        items=tuple(replace(item, doubt=None, missing=()) for item in cell.items),
        findings=tuple(replace(finding, sure=True) for finding in cell.support),
        note=cell.correction.note if cell.correction else "",
    )


def _normal(question: Question, value: str) -> str:
    """The value in its normal form, or `UsageError` if the question does not allow it."""
    value = checked_text(value, "value")
    if question.choices:
        for choice in question.choices:
            if choice.casefold() == value.casefold():
                return choice
        raise UsageError(f"{question.id} takes {' or '.join(question.choices)}, not “{value}”")
    return query.normal_value(question, value)


def _span(document: Document, text: str, offered: Sequence[Finding], step: Step) -> tuple[int, int]:
    """Where a person's quote stands. It may differ from the source in spacing and case."""
    text = checked_text(text, "quote")
    for finding in offered:
        if finding.quote == text:
            return finding.start, finding.end
    if span := _search(document, text) or find_quote(document.text, text):
        return span
    raise UsageError(f"“{one_line(text, 60)}” is not in {step.source}")


def _search(document: Document, text: str) -> tuple[int, int] | None:
    found = re.search(r"\s+".join(map(re.escape, text.split())), document.text, re.IGNORECASE)
    return found.span() if found else None


def _holding(
    question: Question, given: Sequence[str], document: Document, offered: Sequence[Finding]
) -> list[tuple[int, int]]:
    """A passage for each value that came without a quote, where the source holds one."""
    if question.type == "text":
        return []
    spans: list[tuple[int, int]] = []
    for value in given:
        known = [(f.start, f.end) for f in offered if f.value.casefold() == value.casefold()]
        spans += (known or values.locate(question.type, value, document))[:1]
    return spans


def _values_within(spans: Sequence[tuple[int, int]], offered: Sequence[Finding]) -> tuple[str, ...]:
    """The value that the quotes bear, if they bear just one."""
    within = {
        f.value
        for f in offered
        for start, end in spans
        if f.value and start < f.end and f.start < end
    }
    return tuple(within) if len(within) == 1 else ()


def _finding(
    question: Question, step: Step, document: Document, hash: str, span: tuple[int, int]
) -> Finding:
    start, end = span
    return Finding(
        question=question.id,
        step=step.id,
        source=step.source,
        quote=quote(document.text, start, end),
        locator=document.locate(start),
        score=0,
        claim="",
        document=hash,
        start=start,
        end=end,
        by="person",
    )
