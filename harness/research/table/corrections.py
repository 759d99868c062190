"""Checking and recording a person's correction of a cell."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.core.documents import Document
from harness.core.errors import UsageError
from harness.core.questions import Question
from harness.core.settings import checked_text
from harness.core.text import one_line
from harness.events import CellCorrected
from harness.journal import log, steps
from harness.journal.database import Db
from harness.journal.research import corrections, evidence
from harness.journal.research.corrections import Correction
from harness.journal.research.evidence import Finding, Item
from harness.journal.steps import Step
from harness.research import values
from harness.research.offline.passages import find_quote, quote
from harness.research.table import findings
from harness.research.table.cells import Cell, CellState, takes_several
from harness.research.table.given import Given, TextSpan

MOST_VALUES = MOST_QUOTES = 100


def set_cell(db: Db, step: Step, question: Question, given: Given, by: str) -> None:
    """Record a person's own values and quotes for a cell, or for one of its rows."""
    if len(given.values) > MOST_VALUES or len(given.quotes) > MOST_QUOTES:
        raise UsageError(f"a cell takes at most {MOST_VALUES} values and {MOST_QUOTES} quotes")
    cell = _cell(db, step, question)
    items = given.items(question, cell)
    source_hash, hash = evidence.latest_text(db, step.id)
    if given.quotes and not hash:
        raise UsageError(f"{step.source} has not been read, so there is no text to quote")
    quoted: tuple[Finding, ...] = ()
    if hash and (items or given.quotes):
        source = _Source(question, step, cell, evidence.document(db, hash), hash)
        quoted = source.quoted(given.quotes)
        if not items and given.row is None:
            items = [Item(value) for value in _values_within(quoted, source.offered)]
        items = source.with_evidence(items, quoted)
    if given.row is not None:
        items = [*cell.items[: given.row - 1], *items, *cell.items[given.row :]]
    # A correction's quotes are all of one version of the source.
    cited = {(f.start, f.end): f for item in items for f in item.findings if f.document == hash}
    correction = Correction(
        "set",
        step.id,
        question.id,
        by,
        items=tuple(items),
        findings=tuple(cited.values()) or quoted,
        note=checked_text(given.note, "note") if given.note.strip() else "",
        source_hash=source_hash,
        document=hash,
        wording=question.text,
    )
    _record(db, correction)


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
        model=cell.model,
        wording=question.text,
        items=tuple(replace(item, doubt=None, missing=()) for item in cell.items),
        findings=tuple(replace(finding, sure=True) for finding in cell.support),
        note=cell.correction.note if cell.correction else "",
    )


@dataclass(frozen=True, slots=True)
class _Source:
    """The text in which the evidence for a person's correction of `cell` is looked for."""

    question: Question
    step: Step
    cell: Cell
    document: Document
    hash: str

    @property
    def offered(self) -> list[Finding]:
        """The passages that a reviewer was shown."""
        return [f for f in (*self.cell.findings, *self.cell.candidates) if f.document == self.hash]

    def quoted(self, quotes: Sequence[str | TextSpan]) -> tuple[Finding, ...]:
        spans = dict.fromkeys(map(self._span, quotes))
        return tuple(map(self._finding, spans))

    def with_evidence(self, items: Sequence[Item], quoted: tuple[Finding, ...]) -> list[Item]:
        """Give a person's quotes to the items that have no passage, or else to all of them."""
        if quoted and all(item.findings for item in items):
            return [replace(item, findings=quoted) for item in items]
        return [
            replace(item, findings=self._kept(item.findings) or quoted or self._behind(item))
            for item in items
        ]

    def _kept(self, shown: Sequence[Finding]) -> tuple[Finding, ...]:
        """These quotes, still as their chooser's, but without what was read in them."""
        keys = dict.fromkeys(finding.key for finding in shown)
        offered = {finding.key: finding for finding in self.offered}
        kept = (offered[key] for key in keys if key in offered)
        return tuple(replace(f, value="", claim="", score=0, alternative=False) for f in kept)

    def _behind(self, item: Item) -> tuple[Finding, ...]:
        """The passages of a new value: those that the cell showed.

        No other is looked for, since a clause that has the same value may be about anything.
        Where the cell has several entries, a new one gets only the passages that name it.
        """
        shown = self._kept(self.cell.support)
        if not takes_several(self.question):
            return shown
        return tuple(f for f in shown if item.value and values.is_named(item.value, f.quote))

    def _span(self, text: str | TextSpan) -> tuple[int, int]:
        """Where a person's quote stands. It may differ from the source in spacing and case."""
        if isinstance(text, TextSpan):
            if text.document != self.hash:
                raise UsageError(f"{self.step.source} has been read again: pick the passage anew")
            checked_text(self.document.text[text.start : text.end], "quote")
            return text.start, text.end
        text = checked_text(text, "quote")
        for finding in self.offered:
            if finding.quote == text:
                return finding.start, finding.end
        words = r"\s+".join(map(re.escape, text.split()))
        if found := re.search(words, self.document.text, re.IGNORECASE):
            return found.span()
        if span := find_quote(self.document.text, text):
            return span
        raise UsageError(f"“{one_line(text, 60)}” is not in {self.step.source}")

    def _finding(self, span: tuple[int, int]) -> Finding:
        start, end = span
        return Finding(
            question=self.question.id,
            step=self.step.id,
            source=self.step.source,
            quote=quote(self.document.text, start, end),
            locator=self.document.locate(start),
            score=0,
            claim="",
            document=self.hash,
            start=start,
            end=end,
            by="person",
        )


def _values_within(quoted: Sequence[Finding], offered: Sequence[Finding]) -> tuple[str, ...]:
    """The value that the quotes bear, if they bear just one."""
    within = {
        f.value for f in offered for q in quoted if f.value and q.start < f.end and f.start < q.end
    }
    return tuple(within) if len(within) == 1 else ()
