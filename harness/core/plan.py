"""The plan. An instruction's operations become changes, and folding those gives the plan."""

import re
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from harness.core.questions import Question
from harness.core.text import one_line

# The tags of the two steps that the host adds itself. Neither has a file.
SPLIT = "split"
REPAIR = "repair"
ERRORS = "errors"  # The tag of a step that `--each-error` has made for a file.

_WITH_FILE = re.compile(r"(?P<words>.*)\(file: ?`?(?P<file>.+?)`?\)\.?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Assignment:
    """`words` are one line, which is the step's title. Only the proposer is shown the `details`."""

    words: str
    file: str = ""
    details: str = ""

    @classmethod
    def from_line(cls, line: str) -> Self:
        """Read ``Add type hints (file: `src/a.py`)``, or the words alone."""
        if found := _WITH_FILE.fullmatch(line.strip()):
            return cls(one_line(found["words"]), found["file"])
        return cls(one_line(line))

    @classmethod
    def from_text(cls, text: str, file: str = "") -> Self:
        words, _, details = text.partition("\n")
        return cls(words, file, details)

    @property
    def line(self) -> str:
        """How a person reads and writes it, in plan.md, an instruction or a list."""
        return f"{self.words} (file: `{self.file}`)" if self.file else self.words

    @property
    def text(self) -> str:
        """What the proposer is told."""
        return f"{self.words}\n{self.details}".rstrip()


Control = Literal["stop", "pause", "resume", "review"]
Verb = (
    Literal["prioritize", "postpone", "skip", "unskip", "only", "redo", "add", "ask", "guide"]
    | Literal["reask", "drop", "reword", "step", "skim", "unskim", "records", "find"]
    # The rest come from the host, never from the grammar: plan.md, `unsteer`, flags.
    | Literal["move", "unguide", "unask", "goal", "reverse", "sample", "refresh", "order"]
    | Literal["found", "repair", "title", "name", "instruct", "rewrite", "drop_missing", "remark"]
    | Control
)
CONTROLS: tuple[Control, ...] = ("stop", "pause", "resume", "review")


@dataclass(frozen=True, slots=True)
class Operation:
    """One thing that an instruction asks for, in the person's words (`text`).

    `targets` are selectors, or sources for `add`. `but` holds the selectors that are excepted.
    Those of `reask`, `drop` and `reword` name questions too, by ids such as `Q2`. So do those of
    `skim`, and of `unskim`, which is a redo "in full".
    A `step` or a `repair` adds a step with its `text` as its words, and a `move` may name that
    step by the same text. The `targets` of a `step` are its tags.
    A `review` holds the run until a person has seen the plan.
    A `find` has a query as its `text`, and a `found` adds the results that searches have stored.
    A `rewrite` is a `reword` of a question that keeps nothing of it, not even its type.
    A `guide` with `targets` is for those steps alone.
    A `sample` has its size as its `text`, and the pause or stop that follows as its target.
    A `drop_missing` lets its refresh drop any number of sources. A `remark` goes in the receipt.
    """

    verb: Verb
    targets: tuple[str, ...] = ()
    text: str = ""
    but: tuple[str, ...] = ()


REDOS = ("redo", "reask", "unskim")  # The verbs that have finished work done again.
STOP_LEAVING_BATCHES = Operation("stop", text="leave batches out")

ChangeKind = Literal[
    "goal",
    "title",
    "ask",
    "name",
    "instruct",
    "unask",
    "reword",
    "reask",
    "skim",
    "unskim",
    "guide",
    "unguide",
    "add",
    "assign",
    "prioritize",
    "postpone",
    "move",
    "skip",
    "unskip",
    "restore",
    "find",
    "redo",
    "unredo",
    "reverse",
]


@dataclass(frozen=True, slots=True)
class PlanChange:
    """An operation after merging: its selectors have become the ids of the steps it affected.

    `names` are the files, folders, globs and URLs that the steps of an `add` came from.
    A `reword` or a `reask` has its question's id there. A `reask` with no steps is for all of them.
    So has a `name` or an `instruct`, which gives a question its name or its instructions.
    A `skim` or an `unskim` names its cells as a `reask` does, and says how they are to be read.
    An `assign` gives one step its words, and has its file there.
    A `guide` with no steps is for all of them.
    """

    kind: ChangeKind
    steps: tuple[str, ...] = ()
    text: str = ""
    names: tuple[str, ...] = ()


def assign(step: str, assignment: Assignment) -> PlanChange:
    return PlanChange("assign", (step,), assignment.text, (assignment.file,))


@dataclass(frozen=True, slots=True)
class Revision:
    """What one instruction changed. `instruction` is 0 for the plan that the run started with."""

    number: int
    instruction: int
    changes: tuple[PlanChange, ...]


@dataclass(frozen=True, slots=True)
class Column:
    """When a question's cells were asked for, in revisions of the plan.

    `worded` are those in which the question stood as it does now, and `reworded` the latest that
    changed its text or instructions, if any. `reasked` is the latest that asked for the whole
    column again, and `reasked_for` has the latest for single steps. `skim` has whether a person
    asked to skim, by step, and under "" for all the others.
    """

    worded: tuple[range, ...]
    reworded: int
    reasked: int
    reasked_for: Mapping[str, int]
    skim: Mapping[str, bool] = field(default_factory=dict)

    def skims(self, step: str, by_default: bool) -> bool:
        return self.skim.get(step, self.skim.get("", by_default))

    def was_worded_so(self, revision: int) -> bool:
        return any(revision in span for span in self.worded)

    def reasked_at(self, step: str) -> int:
        return max(self.reasked, self.reasked_for.get(step, 0))

    def is_met_by(self, step: str, revision: int) -> bool:
        """Whether work under that revision gives the step's cell as it is asked for now."""
        return revision >= self.reasked_at(step) and self.was_worded_so(revision)

    @property
    def last_changed(self) -> int:
        return max(self.worded[-1].start, self.reasked, *self.reasked_for.values())


@dataclass(frozen=True, slots=True)
class Plan:
    """What the run is to do. `guidance` and `skipped` map each entry to its instruction.

    `columns` has the history of each question, by its id. `assignments` has the steps that have
    words of their own, by theirs. `restored` are those brought back after screening.
    `own_guidance` has, by step, the entries that are for some steps alone.
    """

    revision: int
    goal: str
    questions: tuple[Question, ...]
    guidance: Mapping[str, int]
    order: tuple[str, ...]
    skipped: Mapping[str, int]
    names: tuple[str, ...]
    columns: Mapping[str, Column] = field(default_factory=dict, compare=False, repr=False)
    assignments: Mapping[str, Assignment] = field(default_factory=dict)
    restored: frozenset[str] = frozenset()
    queries: tuple[str, ...] = ()  # one for each `find`, repeats included
    title: str = ""  # what a person called a research run, which is then its goal too
    own_guidance: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    def guidance_for(self, step: str) -> Mapping[str, int]:
        """The run's guidance and the step's own, in the order given."""
        if step not in self.own_guidance:
            return self.guidance
        entries = {**self.guidance, **self.own_guidance[step]}
        return dict(sorted(entries.items(), key=lambda entry: entry[1]))

    @property
    def purpose(self) -> str:
        """What a model is told that the run is for. No question speaks for the other columns."""
        if self.title or not self.questions:
            return self.goal
        if len(self.questions) == 1:
            return self.questions[0].text
        return "Answer each question from the sources."

    @property
    def asked(self) -> int:
        """The number of the latest question."""
        return self.questions[-1].number if self.questions else 0

    def is_whole_task(self, step: str, source: str) -> bool:
        """Whether the step is the task itself, with neither a file nor words of its own."""
        return not source and step not in self.assignments

    def outstanding(self, step: str, worked_under: Sequence[int]) -> tuple[str, ...]:
        """The ids of the questions still open for a step that was worked on in these revisions."""
        return tuple(
            id
            for id, column in self.columns.items()
            if not any(column.is_met_by(step, revision) for revision in worked_under)
        )


def reversed_instructions(revisions: Sequence[Revision]) -> set[int]:
    return {int(c.text) for r in revisions for c in r.changes if c.kind == "reverse"}


def fold_until(revisions: Sequence[Revision], number: int) -> Plan:
    """The plan as it stood at the revision with this number."""
    return fold([revision for revision in revisions if revision.number <= number])


def fold(revisions: Sequence[Revision]) -> Plan:
    """The plan after these revisions, as if the reversed instructions had not been given."""
    undone = reversed_instructions(revisions)
    goal = title = ""
    guidance: dict[str, int] = {}
    own_guidance: dict[str, dict[str, int]] = {}
    order: OrderedDict[str, None] = OrderedDict()
    skipped: dict[str, int] = {}
    names: list[str] = []
    restored: set[str] = set()
    queries: list[str] = []
    for revision in revisions:
        by = revision.instruction
        for change in revision.changes:
            if by in undone and change.kind != "add":
                continue
            match change.kind:
                case "goal":
                    goal = change.text
                case "title":
                    goal = title = change.text
                case "guide" if change.steps:
                    for step in change.steps:
                        own_guidance.setdefault(step, {})[change.text] = by
                case "guide":
                    guidance.setdefault(change.text, by)
                case "unguide":
                    guidance.pop(change.text, None)
                case "add":
                    order.update(dict.fromkeys(change.steps))
                    if by not in undone:
                        names += change.names
                case "prioritize" | "postpone" | "move":
                    _reorder(order, change)
                case "skip":
                    skipped |= dict.fromkeys(change.steps, by)
                case "unskip":
                    for step in change.steps:
                        skipped.pop(step, None)
                case "find":
                    queries.append(change.text)
                case "restore":
                    restored.update(change.steps)
    number, questions = revisions[-1].number, _questions(revisions)
    columns = _columns(revisions, questions)
    assignments = _assignments(revisions)
    return Plan(
        number,
        goal,
        questions,
        guidance,
        tuple(order),
        skipped,
        tuple(names),
        columns,
        assignments,
        frozenset(restored),
        tuple(queries),
        title,
        own_guidance,
    )


def _assignments(revisions: Sequence[Revision]) -> dict[str, Assignment]:
    """Each step's latest words. If its addition was reversed, it keeps those that it came with."""
    undone = reversed_instructions(revisions)
    assignments: dict[str, Assignment] = {}
    for revision in revisions:
        for change in revision.changes:
            if change.kind != "assign":
                continue
            [step], [file] = change.steps, change.names
            if revision.instruction not in undone or step not in assignments:
                assignments[step] = Assignment.from_text(change.text, file)
    return assignments


def _questions(revisions: Sequence[Revision]) -> tuple[Question, ...]:
    undone, asked = reversed_instructions(revisions), 0
    questions: dict[str, Question] = {}
    for revision in revisions:
        for change in revision.changes:
            if change.kind == "ask":
                asked += 1  # A reversed question's number is never used again.
            if revision.instruction in undone:
                continue
            match change.kind:
                case "ask":
                    questions[f"Q{asked}"] = Question(asked, change.text)
                case "unask":
                    questions.pop(change.text, None)
                case "reword" if old := questions.get(change.names[0]):
                    questions[old.id] = replace(old, text=change.text)
                case "name" if old := questions.get(change.names[0]):
                    questions[old.id] = replace(old, name=change.text)
                case "instruct" if old := questions.get(change.names[0]):
                    questions[old.id] = replace(old, instructions=change.text)
    return tuple(questions.values())


def _columns(revisions: Sequence[Revision], questions: Sequence[Question]) -> dict[str, Column]:
    """Each question's history. A reversed wording still counts for the time that it stood."""
    kinds = ("ask", "unask", "reword", "instruct", "reverse")
    turns = [r for r in revisions if any(change.kind in kinds for change in r.changes)]
    worded: dict[Question, list[range]] = defaultdict(list)
    for index, revision in enumerate(turns):
        for question in _questions(turns[: index + 1]):
            spans, start = worded[_as_asked(question)], revision.number
            if spans and spans[-1].stop == start:
                start = spans.pop().start
            is_last = index + 1 == len(turns)
            spans.append(range(start, sys.maxsize if is_last else turns[index + 1].number))

    undone = reversed_instructions(revisions)
    reworded: dict[str, int] = defaultdict(int)
    whole: dict[str, int] = defaultdict(int)
    single: dict[str, dict[str, int]] = defaultdict(dict)
    skim: dict[str, dict[str, bool]] = defaultdict(dict)
    for revision in revisions:
        for change in revision.changes:
            if revision.instruction in undone:
                continue
            match change.kind:
                case "reword" | "instruct":
                    reworded[change.names[0]] = revision.number
                case "reask" if change.steps:
                    single[change.names[0]] |= dict.fromkeys(change.steps, revision.number)
                case "reask":
                    whole[change.names[0]] = revision.number
                case "skim" | "unskim" if change.steps:
                    skim[change.names[0]] |= dict.fromkeys(change.steps, change.kind == "skim")
                case "skim" | "unskim":
                    skim[change.names[0]] = {"": change.kind == "skim"}
    return {
        q.id: Column(
            tuple(worded[_as_asked(q)]), reworded[q.id], whole[q.id], single[q.id], skim[q.id]
        )
        for q in questions
    }


def _as_asked(question: Question) -> Question:
    """The question less its name, since a new name changes no answer."""
    return replace(question, name="")


def _reorder(order: OrderedDict[str, None], change: PlanChange) -> None:
    steps = change.steps
    if change.kind == "postpone":
        for step in steps:
            order.move_to_end(step)
        return
    if change.kind == "move" and change.text:  # They go behind that step.
        moved = set(steps)
        rest = [step for step in order if step not in moved]
        steps = (*rest[: rest.index(change.text) + 1], *steps)
    for step in reversed(steps):
        order.move_to_end(step, last=False)
