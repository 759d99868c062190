"""The table of sources by questions, and the counting of its answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.core.questions import Question
from harness.core.text import one_line
from harness.journal.corrections import Correction
from harness.journal.evidence import Finding, Reading
from harness.journal.steps import Step
from harness.research import cells
from harness.research.cells import Cell, CellState

_MOST_ANSWERS_NAMED = 8
_FEW_VALUES = 3


@dataclass(frozen=True, slots=True)
class Row:
    """One source's cells. `exclusion` is set if a person has taken it out of the table."""

    step: Step
    cells: tuple[Cell, ...]
    exclusion: Correction | None = None

    @property
    def abstract_only(self) -> bool:
        """Whether it counts, and its work's full text was not to be had."""
        return not self.exclusion and any(cell.abstract_only for cell in self.cells)

    @property
    def skimmed(self) -> bool:
        """Whether it counts, and has a cell that rests on the best passages alone."""
        return not self.exclusion and any(cell.skimmed for cell in self.cells)


@dataclass(frozen=True, slots=True)
class Grid:
    """The table. Each row has one cell for each question, in their order."""

    questions: tuple[Question, ...]
    rows: tuple[Row, ...]

    def column(self, question: Question) -> list[Cell]:
        """The question's cells, but for those of excluded rows."""
        index = self.questions.index(question)
        return [row.cells[index] for row in self.rows if not row.exclusion]

    def to_json(self) -> Iterator[dict[str, object]]:
        """Each cell, as `cockpit table --json` prints it."""
        for row in self.rows:
            for question, cell in zip(self.questions, row.cells, strict=True):
                yield {
                    "step": row.step.id,
                    "source": row.step.source,
                    "question": question.id,
                    "values": list(cell.values),
                    "state": cell.state.key,
                    "by": cell.by,
                    "reviewed": cell.reviewed,
                    "findings": [finding.key for finding in cell.findings],
                    "type": question.type,
                    "source_changed": cell.source_changed,
                    "question_changed": cell.question_changed,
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
        answers = Counter(cell.answer for cell in found if cell.answer)
        named = answers.most_common(_MOST_ANSWERS_NAMED)
        if question.type != "text" and len(answers) > _FEW_VALUES:  # Dates and names seldom repeat.
            named = [(answer, number) for answer, number in named if number > 1]
        counts = [(one_line(answer, 60), number) for answer, number in named]
        others = answers.total() - sum(number for _, number in named)
        counts.append(("other answers" if named else "a value", others))
        counts += Counter(_unanswered(cell) for cell in found if not cell.answer).items()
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
        skimmed = sum(cell.skimmed for cell in column)
        return ", ".join(parts) + (f"; {skimmed:,} only skimmed" if skimmed else "")


def _unanswered(cell: Cell) -> str:
    """What a cell with quotes and no value has. Offline and unreviewed, that is only a match."""
    return "a matching passage" if cell.by == "offline" and not cell.reviewed else "passages found"


def build(
    questions: tuple[Question, ...],
    steps: Sequence[Step],
    readings: Iterable[Reading],
    findings: Iterable[Finding],
    corrections: Mapping[tuple[str, str], Correction],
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

    def cell(step: Step, question: Question) -> Cell:
        key = step.id, question.id
        made = cells.from_reading(question, read.get(key), found.get(key, ()))
        if correction := corrections.get(key):
            made = cells.corrected(made, question, correction, hashes.get(step.id, ""))
        if made.by == "person":
            return made
        values = [spellings.setdefault((question.id, v.casefold()), v) for v in made.values]
        return made.with_values(values)

    rows = {}
    for step in sorted(steps, key=lambda step: int(step.id[1:])):
        own = tuple(cell(step, question) for question in questions)
        rows[step.id] = Row(step, own, corrections.get((step.id, "")))
    return Grid(questions, tuple(rows[step.id] for step in steps))
