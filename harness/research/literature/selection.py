"""How a review's sources were selected: its section of the report, and its marks in an export."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.core.states import StepState
from harness.core.text import count, one_line
from harness.journal import runs
from harness.journal.database import Db
from harness.journal.research import corrections, literature
from harness.journal.research.corrections import Verdict
from harness.journal.research.literature import Doubt
from harness.journal.steps import Step
from harness.reporting.bibliography import Marks
from harness.reporting.blocks import (
    Banner,
    Block,
    Box,
    Bullets,
    Faint,
    FlowChart,
    Heading,
    Line,
    Paragraph,
    Stage,
    Strong,
    Table,
)
from harness.research.literature.flow import NO_REASON, Flow, count_flow

_REASONS_DRAWN = 8
_DOUBTS: dict[Doubt, str] = {
    "call_failed": "the call failed",
    "no_room": "the criteria leave no room for the source in a call",
    "unsure": "the model was unsure",
    "false_quote": "what was cited against it is not in the source",
    "malformed": "the reply was malformed",
}
_NO_JUDGEMENT: tuple[Doubt, ...] = ("call_failed", "no_room", "malformed")


@dataclass(frozen=True, slots=True)
class Selection:
    """`verdicts` are people's. A model `judged` some sources, and `kept` these among them.

    `doubts` counts, by cause, those that it left undecided. `turned_down` has, by step, the
    criterion of each rejection that stands, and `overruled` counts those that a person undid.
    """

    flow: Flow
    criteria: tuple[str, ...]
    verdicts: Mapping[str, Verdict]
    judged: int
    kept: frozenset[str]
    doubts: Mapping[Doubt, int]
    turned_down: Mapping[str, str]
    overruled: int

    @property
    def rows(self) -> list[tuple[str, int]]:
        """Each stage with its count, followed by its reasons with theirs."""
        reasons = {"screened out": self.flow.screened_out, "excluded": self.flow.excluded}
        rows = []
        for stage, number in self.flow.stages.items():
            rows.append((stage.capitalize(), number))
            rows += ((f"of those: {why}", n) for why, n in reasons.get(stage, {}).items())
        return rows

    @property
    def has_begun(self) -> bool:
        return bool(self.verdicts or self.judged)

    @property
    def included(self) -> set[str]:
        return {step for step, verdict in self.verdicts.items() if verdict.included}

    @property
    def summary(self) -> Banner:
        """How far a person's screening has come."""
        records = self.flow.found - self.flow.duplicates
        text = (
            f"A person has screened {len(self.verdicts):,} of {count(records, 'record')}"
            f" and included {len(self.included):,}."
        )
        if in_bulk := sum(verdict.in_bulk for verdict in self.verdicts.values()):
            text += f" Verdicts given in bulk: {in_bulk:,}."
        elif len(self.verdicts) == records:
            return Banner(text, good=True)
        return Banner(f"{text} {self.stopping}", good=self.flow.can_stop)

    @property
    def stopping(self) -> str:
        claim = "a person has found 95% of the relevant sources"
        if self.flow.can_stop:
            return f"The stopping test was met: with 95% confidence, {claim}."
        return f"The stopping test was not met: it has not been shown that {claim}."

    def marks(self, step: Step) -> Marks:
        """A source's verdict as a keyword and as notes.

        ASReview takes its label from a note and learns from it, so only a person's word gives one.
        """
        if verdict := self.verdicts.get(step.id):
            done = "included" if verdict.included else "excluded"
            label = "ASReview_relevant" if verdict.included else "ASReview_irrelevant"
            why = f": {verdict.reason}" if verdict.reason else ""
            return Marks(f"{done} by a person", (label, f"{done} by {verdict.decided_by}{why}"))
        if step.id in self.turned_down:
            return Marks("turned down by a model", ("ASReview_not_seen", step.reason))
        is_kept = step.id in self.kept and step.state == StepState.DONE
        return Marks("kept by a model" if is_kept else "unscreened", ("ASReview_not_seen",))


def collect_selection(db: Db) -> Selection | None:
    if (counts := count_flow(db)) is None:
        return None
    criteria, verdicts = runs.header(db).settings.screen, corrections.verdicts(db)
    rejections = literature.rejections(db)
    standing = literature.screened_out(db) - corrections.included(db)
    return Selection(
        flow=counts,
        criteria=criteria,
        verdicts=verdicts,
        judged=literature.count_screened(db),
        kept=frozenset(literature.kept(db, criteria)),
        doubts=literature.doubts(db),
        turned_down={step: rejections[step] for step in sorted(standing - verdicts.keys())},
        overruled=len(rejections) - len(standing),
    )


def selection_blocks(selection: Selection | None) -> Iterator[Block]:
    if selection is None:
        return
    yield Heading("Selection of sources")
    yield _chart(selection)
    yield Table(("Stage", "Sources"), [(name, f"{n:,}") for name, n in selection.rows])
    yield Paragraph(selection.stopping)
    if selection.flow.stops_early:
        yield Paragraph(Faint("The test is that of Callaghan and Müller-Hansen (2020)."))
    if selection.criteria:
        criteria: list[Line] = [one_line(criterion) for criterion in selection.criteria]
        yield from (Paragraph(Strong("Criteria")), Bullets(criteria))
        yield Paragraph(Faint(_method(selection)))


def _chart(selection: Selection) -> FlowChart:
    """PRISMA 2020's diagram, less its stages for full texts: a source has one verdict here."""
    flow = selection.flow
    removed = {"Duplicates": flow.duplicates, "Skipped by an instruction": flow.skipped}
    waiting = {
        "Unscreened": flow.unscreened,
        "Not reached": flow.not_reached,
        "Not retrieved": flow.not_retrieved,
        "Failed": flow.failed,
    }
    kept = {"By a person": flow.included_by_person, "Kept by a model": flow.kept_by_model}
    to_screen = flow.found - sum(removed.values())
    screened = to_screen - sum(waiting.values())
    identified = Box(_counted("Records identified", flow.found))
    stages = [Stage("Identification", identified, _box("Removed before screening", removed))]
    if screened < to_screen:
        left = _box("Records not screened", waiting)
        stages.append(Stage("Screening", Box(_counted("Records to screen", to_screen)), left))
    if screened:
        out = Box(_counted("Records excluded", screened - flow.included), _reasons(selection))
        stages.append(Stage("Screening", Box(_counted("Records screened", screened)), out))
    return FlowChart([*stages, Stage("Included", _box("Records included", kept))])


def _counted(label: str, number: int) -> str:
    return f"{label} (n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{number:,})"


def _box(label: str, parts: Mapping[str, int]) -> Box:
    lines = [_counted(part, number) for part, number in parts.items() if number]
    return Box(_counted(label, sum(parts.values())), lines)


def _reasons(selection: Selection) -> list[Line]:
    """Who excluded how many, each followed by their most common reasons."""
    excluded = (verdict for verdict in selection.verdicts.values() if not verdict.included)
    by_whom = {
        "By a person": Counter(verdict.reason or NO_REASON for verdict in excluded),
        "By a model": Counter(f"not met: {why}" for why in selection.turned_down.values()),
    }
    lines: list[Line] = []
    for whom, reasons in by_whom.items():
        drawn = dict(reasons.most_common(_REASONS_DRAWN))
        if drawn:
            lines.append(_counted(whom, reasons.total()))
        lines += (Faint(_counted(f"– {one_line(why, 120)}", n)) for why, n in drawn.items())
        if rest := reasons.total() - sum(drawn.values()):
            lines.append(Faint(_counted("– other reasons", rest)))
    return lines


def _method(selection: Selection) -> str:
    counts = selection.doubts
    method = "No model has judged a source by them."
    if judged := selection.judged - sum(counts.get(doubt, 0) for doubt in _NO_JUDGEMENT):
        method = (
            f"A model judged {judged:,} by title, abstract and best passages."
            " The quote behind each rejection was checked against its source."
        )
    doubts = [f"{counts[each]:,} where {why}" for each, why in _DOUBTS.items() if each in counts]
    if doubts:
        method += f" Read in doubt: {'; '.join(doubts)}."
    if selection.overruled:
        method += f" A person brought back {selection.overruled:,} that it had turned down."
    return method
