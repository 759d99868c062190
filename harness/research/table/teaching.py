"""Ranking a column again when a person has corrected some of its cells."""

import asyncio
from dataclasses import dataclass, replace

from harness.core.questions import Question
from harness.events import ColumnTaught
from harness.journal import log, steps
from harness.journal.database import Db
from harness.journal.research import rankings
from harness.journal.research.evidence import Finding, Reading
from harness.journal.writer import Journal
from harness.research.offline import examples
from harness.research.table import findings
from harness.research.table.cells import Cell


@dataclass(frozen=True, slots=True)
class _Lesson:
    """A column as it is ranked after a correction, and how many other cells that changes."""

    question: Question
    readings: list[Reading]
    ranked: list[Finding]
    examples: int
    changed: int


class Teacher:
    """Passes each correction on to the rest of its column, while the steps go on."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._lock = asyncio.Lock()

    async def catch_up(self) -> None:
        """Rank again each column that has corrections still to learn from."""
        async with self._lock:
            for question, correction in sorted(self._journal.read_now(rankings.untaught).items()):
                lesson = await self._journal.read_long(_work_out, question, correction)
                await self._journal.write(_store, question, correction, lesson)


def _work_out(db: Db, id: str, correction: int) -> _Lesson | None:
    """Rank the column anew. There is nothing to rank if it was dropped, or a model read it all."""
    before = findings.as_it_stands(db)
    question = next((q for q in before.plan.questions if q.id == id), None)
    readings = [reading for reading in before.readings if reading.answer.question == id]
    if question is None or all(reading.models for reading in readings):
        return None
    ranked = findings.rank_column(db, question, readings, correction)
    known = steps.in_plan_order(db)
    old = before.table(known).column(question)
    new = replace(before, ranked=ranked).table(known).column(question)
    changed = sum(_shown(a) != _shown(b) for a, b in zip(old, new, strict=True))
    given = len(examples.for_question(db, question, correction))
    return _Lesson(question, readings, ranked, given, changed)


def _shown(cell: Cell) -> tuple[str, str]:
    return cell.state, cell.text


def _store(db: Db, question: str, correction: int, lesson: _Lesson | None) -> None:
    rankings.set_taught(db, question, correction)
    if lesson:
        findings.store_column(db, lesson.question, lesson.readings, lesson.ranked, correction)
        log.append(db, ColumnTaught(question, lesson.examples, lesson.changed))
