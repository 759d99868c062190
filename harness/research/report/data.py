"""Everything that a research report says, collected from the run's record."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.core.documents import Work, flagged
from harness.core.states import Ending, StepState
from harness.journal import failures, queue, runs, spending, steps
from harness.journal.database import Db
from harness.journal.failures import FailureGroup
from harness.journal.queue import Instruction
from harness.journal.research import evidence, followups, literature
from harness.journal.research.evidence import Finding
from harness.journal.research.files import Stale
from harness.journal.research.followups import Followup
from harness.journal.research.rankings import AsWritten
from harness.journal.research.written import Written
from harness.journal.spending import Spent
from harness.journal.steps import Step
from harness.reporting import course, references
from harness.reporting.blocks import Block
from harness.reporting.references import Reference
from harness.research.literature import flow
from harness.research.literature.flow import Provenance
from harness.research.literature.selection import Selection, collect_selection
from harness.research.offline.terms import is_foreign
from harness.research.table import accuracy, sampling
from harness.research.table.accuracy import Accuracy
from harness.research.table.cells import Grid
from harness.research.table.findings import Evidence, current_answers, text_around
from harness.sources.listing.find import is_url


@dataclass(frozen=True)
class Report:
    """The contents of a report, before it is laid out.

    `foreign` has the questions searched offline in sources of another language.
    `gaps` has, by step, what could not be read of its source. `written` has a model's answers,
    by question, and `projected` what the steps that are left would cost. `outstanding` has, by
    step, the questions that are still to be put to a source that was read. `accuracy` has the
    spot checks' results, by question. `around` has the text about each finding that a written
    answer cites, by its key. `vanished` has the files of an export, if many are gone at once.
    """

    ending: Ending
    evidence: Evidence
    grid: Grid
    foreign: frozenset[str]
    gaps: Mapping[str, str]
    left_out: Mapping[str, int]
    instructions: Sequence[Instruction]
    guidance: Sequence[Block]
    failures: Sequence[FailureGroup]
    written: Mapping[str, Written]
    around: Mapping[str, str]
    spent: Spent
    projected: Spent | None
    outstanding: Mapping[str, Sequence[str]]
    works: Mapping[str, Work]
    provenance: Provenance
    accuracy: Mapping[str, Accuracy]
    selection: Selection | None = None
    followups: Sequence[Followup] = ()
    searches: Sequence[Block] = ()
    vanished: Sequence[str] = ()

    @cached_property
    def ids(self) -> dict[str, str]:
        """The id of each finding, by its key. An id is a line of findings.jsonl."""
        return {finding.key: f"F{line}" for line, finding in enumerate(self.evidence.findings, 1)}

    @cached_property
    def quotes(self) -> dict[str, Finding]:
        """All that can be cited, by its id: the findings, and the passages of follow-ups."""
        found = {self.ids[finding.key]: finding for finding in self.evidence.findings}
        return found | followups.passages(self.followups)

    @cached_property
    def models(self) -> dict[tuple[str, str], str]:
        """The model behind each cell that a model gave, by step and question."""
        return {
            (row.step.id, question.id): cell.model
            for row in self.grid.rows
            for question, cell in zip(self.grid.questions, row.cells, strict=True)
            if cell.model
        }

    @cached_property
    def abstracts(self) -> dict[str, str]:
        """The steps that had only an abstract to read, each with any failure of its full text."""
        return {r.step: r.full_text_failure for r in self.evidence.readings if r.abstract_only}

    @cached_property
    def extents(self) -> dict[str, str]:
        """For each step that had no full text and is not excluded, what it had: "title only"."""
        rows = (row for row in self.grid.rows if row.abstract_only)
        return {row.step.id: c.extent for row in rows for c in row.cells if c.abstract_only}

    @property
    def screened(self) -> Selection | None:
        """The selection, if a person has had a hand in it. The report is then chiefly about it."""
        return self.selection if self.selection and self.selection.verdicts else None

    @cached_property
    def stale(self) -> dict[str, Stale]:
        """The steps whose source is no longer what was read."""
        return {r.step: r.stale for r in self.evidence.readings if r.stale}

    @cached_property
    def folder(self) -> str:
        """The folder that holds all the files, which is named once and left off their names."""
        files = [row.step.source for row in self.grid.rows if not is_url(row.step.source)]
        if len({os.path.isabs(file) for file in files}) != 1:
            return ""
        shared = os.path.commonpath([os.path.dirname(file) for file in files])
        return f"{shared}/" if shared.strip("/") else ""

    def name(self, source: str) -> str:
        return source if is_url(source) else source.removeprefix(self.folder)

    @cached_property
    def references(self) -> dict[str, Reference]:
        """The works that are quoted, by step, in the order of the bibliography."""
        return self.references_to({f.step: f.source for f in self.quotes.values()})

    def references_to(self, sources: Mapping[str, str]) -> dict[str, Reference]:
        """A reference to each step's source, in the order of a bibliography."""
        cited = {step: self.works.get(step, Work()) for step in sources}
        for step, source in sources.items():
            if is_url(source) and not cited[step].url:
                cited[step] = replace(cited[step], url=source)
        return references.in_order(cited, {s: self.name(source) for s, source in sources.items()})

    @cached_property
    def labels(self) -> dict[str, str]:
        """Author and year, by step, for the cited works that have them."""
        return {step: known.label for step, known in self.references.items() if known.label}

    def cited_as(self, finding: Finding) -> str:
        name = self.labels.get(finding.step) or self.name(finding.source)
        return flagged(name, finding.step in self.evidence.retracted)

    def place(self, finding: Finding) -> str:
        place = f"{self.cited_as(finding)}, {finding.locator}"
        stale = self.stale.get(finding.step)
        return f"{place} (the source {stale.words})" if stale else place

    @property
    def as_written(self) -> AsWritten:
        last = max((given.id for given in self.instructions), default=0)
        queued = [given.id for given in self.instructions if given.queued]
        return AsWritten(last, queued, self.spent, self.projected)

    def rewound(self, then: AsWritten) -> "Report":
        """This report with the instructions and the costs that an earlier one showed."""
        instructions = [
            replace(given, applied_at=None, withdrawn_at=None, merge_note=None)
            if given.id in then.queued
            else given
            for given in self.instructions
            if given.id <= then.last_instruction
        ]
        return replace(self, instructions=instructions, spent=then.spent, projected=then.projected)


def build(db: Db, ending: Ending, collected: Evidence) -> Report:
    questions, readings = collected.plan.questions, collected.readings
    offline = list(dict.fromkeys(reading.document for reading in readings if not reading.models))
    documents = evidence.Documents(db, offline)
    spent = spending.total(db)
    grid = collected.table(_steps_as_reported(db))
    written = current_answers(db, collected)
    return Report(
        ending=ending,
        evidence=collected,
        grid=grid,
        accuracy=_accuracy(db, grid),
        foreign=frozenset(q.id for q in questions if is_foreign(q.wording, documents)),
        gaps={reading.step: reading.gaps for reading in readings if reading.gaps},
        left_out=runs.left_out(db),
        instructions=queue.everything(db),
        guidance=course.guidance(db),
        failures=failures.groups(db),
        written=written,
        around=_around_cited(db, collected, written),
        spent=spent,
        projected=_projected(db) if spent.tokens else None,
        provenance=flow.collect_provenance(db, readings),
        outstanding=steps.outstanding(db, collected.plan),
        works=literature.works_by_step(db),
        selection=collect_selection(db),
        followups=followups.answered(db),
        searches=flow.search_blocks(db),
    )


def _around_cited(db: Db, collected: Evidence, written: Mapping[str, Written]) -> dict[str, str]:
    cited: list[Finding] = []
    for question in collected.plan.questions:
        if answer := written.get(question.id):
            findings = collected.on(question)
            for statement in (*answer.statements, *answer.disagreements):
                cited += (findings[place] for place in statement.cites)
    return {finding.key: text_around(db, finding) for finding in cited}


def _accuracy(db: Db, grid: Grid) -> dict[str, Accuracy]:
    """No bound is given for a column that this report has ranked otherwise than it is stored."""
    results = {column.question: column for column in accuracy.of_columns(db)}
    for check in sampling.outdated(db, grid):
        results[check.question] = replace(results[check.question], lower=None, lapsed=True)
    return results


def _steps_as_reported(db: Db) -> list[Step]:
    """List the steps. One that is being redone counts as done: its earlier findings stand."""
    earlier_states = steps.left_running(db)
    return [
        step._replace(state=StepState.DONE)
        if earlier_states.get(step.id) == StepState.DONE
        else step
        for step in steps.in_working_order(db)
    ]


def _projected(db: Db) -> Spent | None:
    from harness.research.model.estimate import projected

    return projected(db)
