"""The report's section on how its sources were selected."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.core.text import one_line
from harness.journal import runs, screenings
from harness.journal.database import Db
from harness.reporting.blocks import Block, Bullets, Faint, Heading, Line, Paragraph, Strong, Table
from harness.research.screening import flow
from harness.research.screening.flow import Flow


@dataclass(frozen=True, slots=True)
class Selection:
    """How sources were selected. `doubts` counts, by cause, those that screening left undecided.

    `overruled` counts those that it turned down and a person brought back.
    """

    flow: Flow
    criteria: tuple[str, ...]
    judged: int
    doubts: Mapping[str, int]
    overruled: int

    @property
    def rows(self) -> list[tuple[str, int]]:
        """Each stage with its count, followed by its reasons with theirs."""
        reasons = {
            "screened out": self.flow.screened_out,
            "excluded after reading": self.flow.excluded,
        }
        rows = []
        for stage, number in self.flow.stages.items():
            rows.append((stage.capitalize(), number))
            rows += ((f"of those: {why}", n) for why, n in reasons.get(stage, {}).items())
        return rows


def collect(db: Db) -> Selection | None:
    if (counts := flow.count(db)) is None:
        return None
    criteria = runs.header(db).settings.screen
    overruled = len(screenings.rejections(db)) - screenings.count_out(db)
    return Selection(counts, criteria, screenings.count(db), screenings.doubts(db), overruled)


def blocks(selection: Selection | None) -> Iterator[Block]:
    if selection is None:
        return
    yield Heading("Selection of sources")
    yield Table(("Stage", "Sources"), [(name, f"{n:,}") for name, n in selection.rows])
    if selection.criteria:
        criteria: list[Line] = [one_line(criterion) for criterion in selection.criteria]
        yield from (Paragraph(Strong("Criteria")), Bullets(criteria))
        yield Paragraph(Faint(_method(selection)))


def _method(selection: Selection) -> str:
    if not selection.judged:
        return "No model has judged a source by them. Without one, they only decide the order."
    method = (
        f"A model judged {selection.judged:,} by title, abstract and best passages."
        " The quote behind each rejection was checked against its source."
    )
    if doubts := "; ".join(f"{n:,} where {cause}" for cause, n in selection.doubts.items()):
        method += f" Kept in doubt: {doubts}."
    if selection.overruled:
        method += f" A person brought back {selection.overruled:,} that it had turned down."
    return method
