"""The table of sources by questions. A cell is what one source says to one question.

`Cell` also decides how it reads. The screen, the commands and the reports only lay that out.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from harness.core.documents import ABSTRACT_ONLY, BY_OCR, RETRACTED, TITLE_ONLY, Spans
from harness.core.questions import Field, Question
from harness.core.text import one_line
from harness.journal.research.corrections import Correction
from harness.journal.research.evidence import (
    Author,
    Doubt,
    Finding,
    Item,
    Reading,
    with_retractions,
)
from harness.journal.research.files import Stale
from harness.journal.steps import Step

SEPARATOR = "; "  # between the values of one cell
_MOST_ANSWERS_NAMED = 8
_FEW_VALUES = 3
_ENTRY = "Entry"  # heads the values of items that are no rows


class CellState(StrEnum):
    FOUND = "found"
    MATCHED = "matched"  # A passage has the question's words. Nobody has judged if it answers.
    UNSURE = "unsure"
    UNSUPPORTED = "unsupported"
    NOT_MENTIONED = "not mentioned"
    NOT_READ = "not read"

    @property
    def key(self) -> str:
        """The state as JSON spells it."""
        return self.name.lower()


_DOUBTFUL = (CellState.UNSURE, CellState.UNSUPPORTED)
_DOUBTS = {
    Doubt.NO_PASSAGE: "it cites no passage of the source",
    Doubt.NOT_STATED: "its passages do not state it",
    Doubt.WRONG_WORKING: "its working does not hold",
    Doubt.WRONG_TYPE: "it is not the kind of answer that was asked for",
    Doubt.RIVALS: "there are rival answers",
    Doubt.NEAR_MATCH: "the passage is only a near match",
    Doubt.NOT_UNDERSTOOD: "it may be meant otherwise than it was read",
    Doubt.PICTURE_ONLY: "the model read it in the scan's picture, and OCR's text does not show it",
    Doubt.SCANNED_ONCE: "OCR read it in one place only, so a digit may be wrong",
}
_CHOOSERS = {"offline": "the offline search", "model": "the model", "person": "a person"}
_TAKE_SEVERAL = ("names", "list", "rows")


def doubt_of(item: Item) -> str:
    """Why an item is not found, in words, or '' if it is."""
    if item.missing and item.doubt in (Doubt.NOT_STATED, Doubt.WRONG_WORKING):
        return f"its passages do not state {', '.join(item.missing)}"
    return _DOUBTS[item.doubt] if item.doubt else ""


def takes_several(question: Question) -> bool:
    """Whether several items are all its answer. In any other column they are rivals."""
    return question.type in _TAKE_SEVERAL


class Mark(StrEnum):
    """What a reader should know of a cell at a glance. The value is its sign in a terminal."""

    NONE = ""
    MATCHED = "~"
    DOUBTFUL = "?"
    REVIEWED = "✓"
    OUTDATED = "!"


@dataclass(frozen=True, slots=True)
class Cell:
    """One source's answer to one question. Its `items` are its values, or its rows.

    `findings` are what it rests on, best first, and `candidates` the other passages and values
    that a reviewer may pick. `rejected` are a model's citations that were not in the source.
    `source_changed` and `question_changed` say what is no longer as it was at the `correction`.
    `gaps` says what could not be read of the source. If it is `skimmed`, the model was sent only
    the passages that ranked best. If it is `by_ocr`, its best quote may hold wrong letters.
    If it is `stale`, its source is no longer what was read, and only a refresh mends that.
    `model` names the model that gave it, or both if the run's model changed within its source.
    """

    state: CellState
    items: tuple[Item, ...] = ()
    findings: tuple[Finding, ...] = ()
    by: Author = "offline"
    candidates: tuple[Finding, ...] = ()
    rejected: tuple[str, ...] = ()
    correction: Correction | None = None
    source_changed: bool = False
    question_changed: bool = False
    gaps: str = ""
    skimmed: bool = False
    abstract_only: bool = False
    title_only: bool = False
    by_ocr: bool = False
    stale: Stale | None = None
    model: str = ""
    retracted: bool = False

    @property
    def values(self) -> tuple[str, ...]:
        """Each item's bare value, which is '' where the source gives no plain one."""
        return tuple(item.bare for item in self.items)

    @property
    def caveats(self) -> tuple[str, ...]:
        """One for each of `values`, and '' where it has none."""
        return tuple(item.caveat for item in self.items)

    @property
    def working(self) -> str:
        """How its values were computed, or '' if the source states them."""
        return SEPARATOR.join(item.working for item in self.items if item.working)

    @property
    def rows(self) -> tuple[dict[str, str], ...]:
        """Each item's fields, where the question asks for rows."""
        rows = tuple(dict(item.fields) for item in self.items)
        return rows if any(rows) else ()

    @property
    def answer(self) -> str:
        """Its values with their caveats, as one text."""
        return SEPARATOR.join(item.text for item in self.items)

    @property
    def doubt(self) -> str:
        """Why it is unsure or unsupported, in words. Otherwise ''."""
        if self.state not in _DOUBTFUL:
            return ""
        if not self.items:
            return self._doubt_without_items
        return SEPARATOR.join(dict.fromkeys(filter(None, map(doubt_of, self.items))))

    @property
    def _doubt_without_items(self) -> str:
        if not self.findings:
            return _DOUBTS[Doubt.NO_PASSAGE]
        if self.only_searched and not all(finding.sure for finding in self.findings):
            return _DOUBTS[Doubt.NEAR_MATCH]
        return "there is a passage, but no value"

    @property
    def reviewed(self) -> bool:
        """Whether a person has set or confirmed it."""
        return self.correction is not None

    @property
    def needs_review(self) -> bool:
        """Whether it has an answer that nobody has checked against the source as it is now."""
        return self.state != CellState.NOT_READ and self.mark != Mark.REVIEWED

    @property
    def only_searched(self) -> bool:
        """Whether it rests on matching words alone, with no model's or person's judgement."""
        return self.by == "offline" and not self.reviewed

    @property
    def support(self) -> tuple[Finding, ...]:
        """The quotes that confirming it confirms. Of mere matches, that is only the best."""
        return self.findings[:1] if self.only_searched and not self.values else self.findings

    def lacks_value(self, question: Question) -> bool:
        """Whether it has only a passage, where the question asks for a type of value."""
        return bool(self.findings) and not self.values and question.named_type not in (None, "text")

    @property
    def quote(self) -> str:
        """Its best quote, or '' if it has none."""
        return self.findings[0].quote if self.findings else ""

    @property
    def quote_by(self) -> str:
        """Who chose its best quote, or '' if it has none. A typed value leaves that as it was."""
        return self.findings[0].by if self.findings else ""

    @property
    def given_by(self) -> str:
        """Its model's name, or else who gave it, in words. It is '' for a cell that is not read."""
        return "" if self.state == CellState.NOT_READ else self.model or _CHOOSERS[self.by]

    @property
    def quote_origin(self) -> str:
        """Who chose the quote under a person's value, in words. Otherwise ''."""
        if self.by != "person" or not self.quote_by:
            return ""
        return f"quote chosen by {_CHOOSERS[self.quote_by]}"

    @property
    def content(self) -> str:
        """Its answer, or else its best quote. A blank cell has '', and shows its `label`."""
        return self.answer or self.quote

    @property
    def label(self) -> str:
        """The state in words, which claim no more than the reading can show."""
        is_silent = self.state == CellState.NOT_MENTIONED and not self.reviewed
        state = "no matching passage" if is_silent and self.only_searched else self.state.value
        if is_silent and not self.abstract_only and (self.skimmed or self.gaps):
            part = "skimmed" if self.skimmed else "read"
            return _with_notes(f"{state} in the part {part}", self.retraction, self.staleness)
        return _with_notes(state, *self.limits, self.staleness)

    @property
    def text(self) -> str:
        """The cell as plain text: its content with any state but found, or else its label."""
        if not self.content:
            return self.label
        state = "" if self.state == CellState.FOUND else self.state.value
        return _with_notes(
            self.content, _computed(self.working), state, *self.limits, self.staleness
        )

    @property
    def mark(self) -> Mark:
        if self.outdated:
            return Mark.OUTDATED
        if self.state in _DOUBTFUL:
            return Mark.DOUBTFUL
        if self.state == CellState.MATCHED:
            return Mark.MATCHED
        return Mark.REVIEWED if self.reviewed else Mark.NONE

    @property
    def notes(self) -> tuple[str, ...]:
        """What to put in brackets after its content, where its `mark` is shown as a sign."""
        return self._notes(self._reason)

    @property
    def notes_with_mark(self) -> tuple[str, ...]:
        """The same for a page that has no legend, so that the mark is put in words."""
        if self.stale:  # That is said as well as whatever else marks it.
            return (*replace(self, stale=None).notes_with_mark, self.staleness)
        words = {
            Mark.NONE: "",
            Mark.MATCHED: self.state.value,
            Mark.DOUBTFUL: ": ".join(filter(None, [self.state.value, self._reason])),
            Mark.REVIEWED: "set by a person" if self.by == "person" else "confirmed",
            Mark.OUTDATED: f"reviewed, but {self.outdated}",
        }
        return self._notes(words[self.mark])

    @property
    def _reason(self) -> str:
        """Its doubt, where that is worth room in a table. Offline it is much the same in all."""
        return "" if self.only_searched else self.doubt

    def _notes(self, mark: str) -> tuple[str, ...]:
        notes = (_computed(self.working), BY_OCR if self.by_ocr else "", mark, *self.limits)
        return tuple(filter(None, notes)) if self.content else ()

    @property
    def extent(self) -> str:
        """How little of the source it rests on: "abstract only", "title only", "skimmed" or ''."""
        if self.abstract_only:
            return TITLE_ONLY if self.title_only else ABSTRACT_ONLY
        return "skimmed" if self.skimmed else ""

    @property
    def retraction(self) -> str:
        return RETRACTED if self.retracted else ""

    @property
    def limits(self) -> tuple[str, str]:
        """What to beware of in its source. Either may be ''."""
        return self.retraction, self.extent

    @property
    def review(self) -> str:
        """Who reviewed it, as in "confirmed by ann", or '' if nobody has."""
        if self.correction is None:
            return ""
        verb = "set" if self.correction.verb == "set" else "confirmed"
        return f"{verb} by {self.correction.decided_by}"

    @property
    def staleness(self) -> str:
        """How its source differs from what was read, or '' if it does not."""
        return f"the source {self.stale.words}" if self.stale else ""

    @property
    def outdated(self) -> str:
        """Why its reading or its review may no longer hold, or '' if it does."""
        if self.stale:
            return self.staleness
        if self.source_changed:
            return "the source has changed since"
        return "the question has been reworded since" if self.question_changed else ""


def _computed(working: str) -> str:
    return f"computed: {working}" if working else ""


def _with_notes(text: str, *notes: str) -> str:
    return text + "".join(f" ({note})" for note in notes if note)


def from_reading(question: Question, reading: Reading | None, findings: Sequence[Finding]) -> Cell:
    """The cell as the model or the offline researcher left it."""
    if reading is None:
        return Cell(CellState.NOT_READ)
    cell = (
        _by_model(question, reading, findings) if reading.models else _offline(question, findings)
    )
    if reading.gaps:
        return replace(
            cell,
            gaps=reading.gaps,
            abstract_only=reading.abstract_only,
            title_only=reading.title_only,
        )
    return cell


def _offline(question: Question, findings: Sequence[Finding]) -> Cell:
    chosen = [finding for finding in findings if finding.value and not finding.alternative]
    passages = [finding for finding in findings if not finding.value]
    support = chosen or [passage for passage in passages if passage.sure] or passages
    candidates = tuple(finding for finding in findings if finding not in support)
    if not support:
        return Cell(CellState.NOT_MENTIONED, candidates=candidates)
    lacks_value = question.named_type not in (None, "text") and not chosen
    if lacks_value or not all(finding.sure for finding in support):
        state = CellState.UNSURE
    else:
        state = CellState.FOUND if chosen else CellState.MATCHED
    items = []
    for value in dict.fromkeys(finding.value for finding in chosen):
        own = tuple(finding for finding in chosen if finding.value == value)
        doubt = None if all(finding.sure for finding in own) else own[0].doubt or Doubt.NEAR_MATCH
        items.append(Item(value, own[0].caveat, findings=own, doubt=doubt))
    return Cell(state, tuple(items), tuple(support), candidates=candidates)


def _by_model(question: Question, reading: Reading, findings: Sequence[Finding]) -> Cell:
    answer = reading.answer_with(findings)
    items = answer.items
    if not takes_several(question) and len({item.gist.casefold() for item in items}) > 1:
        items = tuple(replace(item, doubt=item.doubt or Doubt.RIVALS) for item in items)
    if findings:
        is_sure = any(f.sure for f in findings) and not any(item.doubt for item in items)
        state = CellState.FOUND if is_sure else CellState.UNSURE
    elif items or answer.rejected:
        state = CellState.UNSUPPORTED
    else:
        state = CellState.NOT_MENTIONED
    return Cell(
        state,
        items,
        answer.findings,
        "model",
        rejected=answer.rejected_quotes,
        skimmed=answer.skimmed,
        model=" and ".join(reading.models),
    )


def corrected(cell: Cell, question: Question, correction: Correction, source_hash: str) -> Cell:
    """The cell as a person gave or confirmed it. What else was found stays among its candidates.

    `source_hash` is of the source as it was last read, and empty if it is unread or gone.
    """
    given = {finding.key for finding in correction.findings}
    others = tuple(f for f in (*cell.findings, *cell.candidates) if f.key not in given)
    state = CellState.FOUND if correction.items or correction.findings else CellState.NOT_MENTIONED
    if any(item.doubt for item in correction.items):  # The person corrected only another row.
        state = CellState.UNSURE
    return Cell(
        state,
        items=correction.items,
        findings=correction.findings,
        by=correction.author,
        model=correction.model,
        candidates=others,
        rejected=cell.rejected,
        correction=correction,
        gaps=cell.gaps,
        abstract_only=cell.abstract_only,
        title_only=cell.title_only,
        question_changed=correction.wording != question.text,
        source_changed=correction.source_hash not in ("", source_hash),
    )


@dataclass(frozen=True, slots=True)
class Row:
    """One source's cells. `exclusion` is set if a person has taken it out of the table."""

    step: Step
    cells: tuple[Cell, ...]
    exclusion: Correction | None = None

    @property
    def abstract_only(self) -> bool:
        """Whether only its work's abstract could be read. An excluded row gives False."""
        return not self.exclusion and any(cell.abstract_only for cell in self.cells)

    @property
    def skimmed(self) -> bool:
        """Whether a cell rests on the best passages alone. An excluded row gives False."""
        return not self.exclusion and any(cell.skimmed for cell in self.cells)


@dataclass(frozen=True, slots=True)
class ListedItem:
    """An item outside its `cell`, as a line of its own. `number` counts from 1 in that cell."""

    step: Step
    number: int
    item: Item
    cell: Cell

    @property
    def parts(self) -> dict[str, str]:
        """Its text under each of `Grid.fields`."""
        return {**self.item.fields, **({_ENTRY: self.item.value} if self.item.value else {})}

    @property
    def state(self) -> CellState:
        if self.item.doubt is None:
            return CellState.FOUND
        return CellState.UNSURE if self.item.findings else CellState.UNSUPPORTED

    @property
    def remarks(self) -> str:
        """Its state, with any doubt, its working, and what limits its whole cell."""
        state = ": ".join(filter(None, [self.state.value, doubt_of(self.item)]))
        return _with_notes(
            state, _computed(self.item.working), *self.cell.limits, self.cell.outdated
        )

    def to_json(self) -> dict[str, object]:
        """As `cockpit table --rows --json` prints it."""
        return {
            "step": self.step.id,
            "source": self.step.source,
            "retracted": self.cell.retracted,
            "row": self.number,
            **self.item.to_json(),
            "state": self.state.key,
            "doubt": doubt_of(self.item),
            "findings": [finding.key for finding in self.item.findings],
        }


@dataclass(frozen=True, slots=True)
class Grid:
    """The table. Each row has one cell for each question, in their order."""

    questions: tuple[Question, ...]
    rows: tuple[Row, ...]

    @property
    def in_step_order(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: int(row.step.id[1:]))

    def column(self, question: Question) -> list[Cell]:
        """The question's cells, skipping excluded rows."""
        index = self.questions.index(question)
        return [row.cells[index] for row in self.rows if not row.exclusion]

    def items(self, question: Question) -> list[ListedItem]:
        """Every item in the question's column, such as each line of each invoice."""
        index = self.questions.index(question)
        return [
            ListedItem(row.step, number, item, row.cells[index])
            for row in self.rows
            if not row.exclusion
            for number, item in enumerate(row.cells[index].items, 1)
        ]

    def fields(self, question: Question) -> list[Field]:
        """The columns in which to list a question's items: those asked for, then any others."""
        fields = {field.name: field for field in question.fields or [Field(_ENTRY)]}
        for listed in self.items(question):
            for name in listed.parts:
                fields.setdefault(name, Field(name))
        return list(fields.values())

    def to_json(self) -> Iterator[dict[str, object]]:
        """Each cell, as `cockpit table --json` prints it."""
        for row in self.rows:
            for question, cell in zip(self.questions, row.cells, strict=True):
                yield {
                    "step": row.step.id,
                    "source": row.step.source,
                    "question": question.id,
                    "name": question.name,
                    "values": list(cell.values),
                    "caveats": list(cell.caveats),
                    "working": cell.working,
                    "rows": list(cell.rows),
                    "state": cell.state.key,
                    "doubt": cell.doubt,
                    "by": cell.by,
                    "model": cell.model,
                    "quote_by": cell.quote_by,
                    "reviewed": cell.reviewed,
                    "findings": [finding.key for finding in cell.findings],
                    "type": question.type,
                    "source_changed": cell.source_changed or bool(cell.stale),
                    "question_changed": cell.question_changed,
                    "retracted": cell.retracted,
                    "gaps": cell.gaps,
                    "skimmed": cell.skimmed,
                    "by_ocr": cell.by_ocr,
                    "rejected": list(cell.rejected),
                    "note": cell.correction.note if cell.correction else "",
                }

    def tally(self, question: Question) -> str:
        """Count the cells in words: "yes in 41, no in 7, not mentioned in 10, not read 3"."""
        column = self.column(question)
        states = Counter(cell.state for cell in column)
        found = [cell for cell in column if cell.state == CellState.FOUND]
        answers = Counter(_counted_as(cell) for cell in found if cell.items)
        named = [] if question.needs_model else answers.most_common(_MOST_ANSWERS_NAMED)
        if not question.choices and len(answers) > _FEW_VALUES:  # Other answers seldom repeat.
            named = [(answer, number) for answer, number in named if number > 1]
        counts = [(one_line(answer, 60), number) for answer, number in named]
        others = answers.total() - sum(number for _, number in named)
        unnamed = {"list": "a list", "rows": "rows"}.get(question.type, "a value")
        counts.append(("other answers" if named else unnamed, others))
        counts.append(("passages found", sum(not cell.answer for cell in found)))
        counts.append(("a matching passage", states[CellState.MATCHED]))
        counts.append(("unsure", states[CellState.UNSURE]))
        counts.append(("unsupported", states[CellState.UNSUPPORTED]))
        blanks = Counter(cell.label for cell in column if cell.state == CellState.NOT_MENTIONED)
        counts += sorted(blanks.items())
        parts = [f"{what} in {number:,}" for what, number in counts if number]
        if not blanks and any(cell.by == "model" for cell in column):
            parts.append("not mentioned in 0")  # A stored answer's key holds this wording.
        parts.append(f"not read {states[CellState.NOT_READ]:,}")
        if excluded := len(self.rows) - len(column):
            parts.append(f"excluded {excluded:,}")
        remarks = {
            "with a caveat": sum(any(i.bare and i.caveat for i in cell.items) for cell in found),
            "from a retracted work": sum(cell.retracted for cell in column),
            "from a source that has changed since": sum(bool(cell.stale) for cell in column),
            "only skimmed": sum(cell.skimmed for cell in column),
        }
        return ", ".join(parts) + "".join(f"; {n:,} {what}" for what, n in remarks.items() if n)


def _counted_as(cell: Cell) -> str:
    """A cell's answer for a tally, in which "yes (in Europe only)" is a yes."""
    return SEPARATOR.join(item.gist for item in cell.items)


def _is_scanned(finding: Finding, scans: Mapping[str, Spans]) -> bool:
    return any(start <= finding.start < end for start, end in scans.get(finding.document, ()))


def build(
    questions: tuple[Question, ...],
    steps: Sequence[Step],
    readings: Iterable[Reading],
    findings: Iterable[Finding],
    corrections: Mapping[tuple[str, str], Correction],
    scans: Mapping[str, Spans],
    retracted: Container[str] = (),
) -> Grid:
    """Make the table from what the sources said, with each correction in its cell's place."""
    read = {(reading.step, reading.answer.question): reading for reading in readings}
    hashes = {r.step: r.source_hash for r in sorted(read.values(), key=lambda r: r.attempt)}
    found = defaultdict(list)
    for finding in findings:
        found[finding.step, finding.question].append(finding)
    # "Yes" and "yes" are one answer, so that a count of the cells gives the tally.
    spellings = {
        (given.question, value.casefold()): value
        for given in corrections.values()
        if given.author == "person"
        for value in given.values
    }

    def spelled(question: Question, item: Item) -> Item:
        value = spellings.setdefault((question.id, item.value.casefold()), item.value)
        return item if value == item.value else replace(item, value=value)

    def cell(step: Step, question: Question) -> Cell:
        key = step.id, question.id
        made = from_reading(question, read.get(key), found.get(key, ()))
        if correction := corrections.get(key):
            made = corrected(made, question, correction, hashes.get(step.id, ""))
        if key in read and read[key].stale:
            made = replace(made, stale=read[key].stale)
        if step.id in retracted:
            marked = with_retractions(made.findings, retracted)
            made = replace(made, findings=marked, retracted=True)
        if made.findings and _is_scanned(made.findings[0], scans):
            made = replace(made, by_ocr=True)
        if made.by == "person":
            return made
        items = tuple(spelled(question, item) for item in made.items)
        return made if items == made.items else replace(made, items=items)

    rows = {}
    for step in sorted(steps, key=lambda step: int(step.id[1:])):
        own = tuple(cell(step, question) for question in questions)
        rows[step.id] = Row(step, own, corrections.get((step.id, "")))
    return Grid(questions, tuple(rows[step.id] for step in steps))
