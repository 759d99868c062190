"""Merges an instruction's operations into the plan, and words the receipt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from harness.core.errors import UsageError
from harness.core.plan import Assignment, Control, Operation, Plan, PlanChange, assign
from harness.core.text import count, one_line
from harness.journal.steps import Step
from harness.sources.search.query import checked_query
from harness.steering import columns
from harness.steering.assigning import MAX_CHARACTERS
from harness.steering.draft import DraftRevision, listed
from harness.steering.phrases import QUESTION_ID
from harness.steering.selectors import Selector
from harness.steering.situation import Intake, Situation


@dataclass(frozen=True, slots=True)
class Merged:
    changes: tuple[PlanChange, ...]
    plan: Plan
    added: tuple[Step, ...]
    control: Control | None
    note: str


def merge(
    operations: Sequence[Operation], situation: Situation, instruction: int, *, dry: bool = False
) -> Merged:
    """Work out what the operations change. With `dry`, the note says what would happen."""
    draft = _Merge(situation, instruction, dry)
    for is_assigned, run in groupby(operations, draft.adds_assigned):
        if is_assigned:
            draft.add_assigned([operation.text for operation in run])
        else:
            for operation in run:
                draft.apply(operation)
    note = "; ".join(draft.notes) or "nothing to change"
    return Merged(tuple(draft.changes), draft.plan, tuple(draft.added), draft.control, note)


class _Merge(DraftRevision):
    """Applies each operation to the draft, and keeps the steps that they add."""

    def __init__(self, situation: Situation, instruction: int, dry: bool) -> None:
        super().__init__(situation, instruction, dry)
        self.added: list[Step] = []
        self.control: Control | None = None

    def apply(self, op: Operation) -> None:
        match op.verb:
            case "stop" | "pause" | "resume":
                self.control = op.verb
                self.say(op.verb, "the run")
            case "review":
                self.control = op.verb
            case "remark":
                self.notes.append(op.text)
            case "guide" if op.targets:
                self.guide_some(op)
            case "guide":
                self.guide(op.text)
            case "unguide":
                self.change("unguide", text=op.text)
                self.say("drop", f"the guidance “{one_line(op.text, 80)}”")
            case "ask" if not self.plan.questions:
                self.guide(f"ask {op.text}")  # A task has no questions.
            case "ask":
                columns.ask(self, op.text)
            case "skim" | "unskim" if not self.plan.questions:
                self.guide(op.text)
            case "skim":
                columns.skim(self, op.targets)
            case "unask":
                columns.drop(self, op.text)
            case "drop":
                self.drop(op)
            case "step":
                self.guide(f"add a step: {op.text}")  # Research has no steps but its sources.
            case "reword" if op.targets[0].startswith("S"):
                self.reword_step(op)
            case "reword":
                columns.reword(self, op.targets[0], op.text)
            case "rewrite":
                columns.rewrite(self, op.targets[0], op.text)
            case "redo" | "reask" | "unskim" if any(map(self.names_cells, op.targets)):
                self.redo_in_state(op)
            case "reask" | "unskim":
                self.reask(op)
            case "name":
                columns.name(self, op.targets[0], op.text)
            case "instruct":
                columns.instruct(self, op.targets[0], op.text)
            case "goal" | "title":
                self.change(op.verb, text=op.text)
                self.say("change", f"the {op.verb}")
            case "add" | "refresh":
                self.add(op)
            case "find":
                self.find(op.text)
            case "found":
                self.add_works(self.situation.results, "the searches")
            case "records":
                self.add_records(op.text)
            case "move":
                self.move(op)
            case "order":
                self.change("prioritize", op.targets)
                self.say("order", f"{count(len(op.targets), 'source')}, most promising first")
            case "sample":
                self.sample(int(op.text))
            case "reverse":
                self.reverse(int(op.text))
            case _:
                if chosen := self.select(op):
                    self.arrange(op, chosen)

    def drop(self, op: Operation) -> None:
        """Drop the questions that it names. Whatever else it names are steps to skip."""
        others = []
        for target in op.targets:
            is_id = QUESTION_ID.fullmatch(target)
            if columns.find(self, target) or (is_id and not self.selector.match(target)):
                columns.drop(self, target)
            else:
                others.append(target)
        if others:
            self.apply(replace(op, verb="skip", targets=tuple(others)))

    def reask(self, op: Operation) -> None:
        """Redo cells. Where `Q2` is no question, it may be the name of some steps."""
        ids = [target for target in op.targets if QUESTION_ID.fullmatch(target)]
        rows = tuple(target for target in op.targets if target not in ids)
        phrase = " ".join(op.targets)
        if op.verb == "unskim":
            if chosen := self.select(replace(op, targets=rows or ("all",))):
                columns.read_in_full(self, ids, [self.steps[id] for id in chosen])
        elif not any(columns.find(self, id) for id in ids) and self.selector.match(phrase):
            self.apply(replace(op, verb="redo", targets=(phrase,)))
        elif chosen := self.select(replace(op, targets=rows or ("all",))):
            columns.redo(self, ids, [self.steps[id] for id in chosen])

    def names_cells(self, target: str) -> bool:
        """Whether it is a cell's state. If no cell is `unsure`, that may be a folder's name."""
        if target not in self.situation.cells:
            return False
        return bool(self.situation.looked_up.get(target)) or not self.selector.match(target)

    def redo_in_state(self, op: Operation) -> None:
        """Redo only the cells in a state, and not their rows. Other targets are redone as usual."""
        states = tuple(filter(self.names_cells, op.targets))
        others = tuple(target for target in op.targets if target not in states)
        ids = [target for target in others if op.verb != "redo" and QUESTION_ID.fullmatch(target)]
        cells = {
            (step, id)
            for state in states
            for step, id in self.situation.cells[state]
            if not ids or id in ids
        }
        rows = self.select(replace(op, targets=("all",)))
        before = len(self.notes)
        columns.redo_cells(self, cells, rows, in_full=op.verb == "unskim")
        if len(self.notes) == before:
            self.notes.append(f"no cell to redo for “{', '.join(op.targets)}”")
        if len(others) > len(ids):
            self.apply(replace(op, targets=others))

    def add(self, op: Operation) -> None:
        names = [name for name in op.targets if name in self.situation.found]
        if missing := [name for name in op.targets if name not in self.situation.found]:
            self.notes.append(f"no source found at “{'”, “'.join(missing)}”")
            if op.text:
                self.guide(op.text)
        fresh = [s for name in names for s in self.situation.found[name] if s.id not in self.steps]
        steps = {step.id: step for step in fresh}
        self.add_steps(steps)
        named_before = set(self.plan.names) if op.verb == "refresh" else set()
        self.change("add", steps, names=tuple(n for n in names if n not in named_before))
        self.report("add", list(steps))
        if op.verb == "add":
            self.unskip(step.id for name in names for step in self.situation.found[name])
            if names and not steps:
                self.notes.append("those sources are in the plan already")

    def add_records(self, name: str) -> None:
        intake = self.situation.records.get(name)
        if not self.plan.questions:
            self.guide(f"add records {name}")  # A task has no sources.
        elif intake is None:  # A preview stores nothing, so it cannot tell which are new.
            self.say("add", f"the records in {name}")
        elif intake.problem:
            self.notes.append(f"no records added: {intake.problem}")
        else:
            self.add_works(intake, name)

    def add_works(self, intake: Intake, origin: str) -> None:
        steps = {step.id: step for step in intake.added}
        self.add_steps(steps)
        self.change("add", steps)
        self.report("add", list(steps), f" from {origin}")
        self.notes += intake.remarks(origin)
        self.redo_improved(intake.improved)

    def find(self, text: str) -> None:
        try:
            query = checked_query(text)
        except UsageError as error:
            self.notes.append(f"no search: {error}")
        else:
            self.change("find", text=query)
            self.say("search", f"for “{query}”")

    def redo_improved(self, ids: Sequence[str]) -> None:
        ids = [id for id in dict.fromkeys(ids) if self.steps[id].state.finished]
        self.change("redo", ids)
        self.report("redo", ids, " with more to read")

    def add_steps(self, steps: Mapping[str, Step]) -> None:
        self.added += steps.values()
        self.steps = {**self.steps, **steps}
        self.selector = Selector.over(list(self.steps.values()), self.situation.looked_up)

    def adds_assigned(self, op: Operation) -> bool:
        return op.verb in ("step", "repair") and not self.plan.questions

    def add_assigned(self, texts: Sequence[str]) -> None:
        """Add steps that have words of their own, all at once, since each change folds the plan."""
        refused, assigned = self.situation.refused, self.situation.assigned
        self.notes += (f"not added: {refused[text]}" for text in texts if text in refused)
        wanted = dict(assigned[text] for text in texts if text in assigned)
        known = [step.id for step in wanted if step.id in self.steps]
        if waiting := [id for id in known if id not in self.plan.skipped]:
            self.notes.append(f"in the plan already: {listed(waiting)}")
        self.unskip(known)
        fresh = {step.id: step for step in wanted if step.id not in self.steps}
        self.add_steps(fresh)
        self.change("add", fresh)
        self.record(*(assign(step.id, wanted[step]) for step in fresh.values()))
        self.report("add", list(fresh))

    def reword_step(self, op: Operation) -> None:
        ids = self.selector.match(op.targets[0]) & self.plan.assignments.keys()
        if ids:
            _reword_assigned(self, self.steps[ids.pop()], op.text)
        else:
            self.notes.append(f"{op.targets[0]} has no words of its own")
            self.guide(f"reword {op.targets[0]}: {op.text}")

    def move(self, op: Operation) -> None:
        assigned, refused = self.situation.assigned, self.situation.refused
        targets = (target for target in op.targets if target not in refused)
        ids = [assigned[target][0].id if target in assigned else target for target in targets]
        if ids := [id for id in dict.fromkeys(ids) if id != op.text]:
            self.change("move", ids, op.text)
            self.report("move", [id for id in ids if id in op.targets])


def _reword_assigned(draft: DraftRevision, step: Step, line: str) -> None:
    """Give new words to a step that has some, unless work under the old ones is under way."""
    was, given = draft.plan.assignments[step.id], Assignment.from_line(line)
    words = given.words
    if given.file not in ("", was.file):
        draft.notes.append(f"{step.id} is unchanged: for another file, skip it and add a step")
        return
    if not 0 < len(words) <= MAX_CHARACTERS:
        wanted = f"its new words, in at most {MAX_CHARACTERS:,} characters"
        draft.notes.append(f"{step.id} is unchanged: give {wanted}, as in `reword {step.id}: TEXT`")
        return
    if step.begun:
        draft.notes.append(f"{step.id} is unchanged, since it has started; guidance reaches it")
        return
    assignment = replace(was, words=words)
    draft.record(assign(step.id, assignment))
    draft.say("reword", f"{step.id}: “{one_line(words, 80)}”")
    if step.state.finished:
        draft.notes[-1] += f" (it has finished; `redo {step.id}` repeats it under these words)"
