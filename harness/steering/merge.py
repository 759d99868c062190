"""Merges an instruction's operations into the plan, and words the receipt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from harness.core.assignment import SPLIT, Assignment
from harness.core.operations import Control, Operation
from harness.core.plan import Plan, PlanChange, Revision, assign
from harness.core.states import StepState
from harness.core.text import count, one_line
from harness.journal.steps import Step
from harness.steering import assigning, columns
from harness.steering.draft import DraftRevision, listed
from harness.steering.phrases import QUESTION_ID
from harness.steering.selectors import Names, Selector

_UNSTARTED = (StepState.PENDING, StepState.SKIPPED)
_FINISHED = (StepState.DONE, StepState.FAILED)


@dataclass(frozen=True, slots=True)
class Situation:
    """All that a merge depends on. `found` has the new steps for each name of an `add`.

    `steps` and the count of `finished` ones are filled in last, in the merge's own transaction.
    `worked_under` has the revisions under which each done step was worked on.
    By the text of each `step` or `repair`, `assigned` has its step, or `refused` why it has none.
    `cancellable` has the steps in flight that a skip may still cancel.
    """

    revisions: Sequence[Revision]
    names: Names
    steps: Mapping[str, Step] = field(default_factory=dict)
    finished: int = 0
    looked_up: Mapping[str, frozenset[str]] = field(default_factory=dict)
    found: Mapping[str, Sequence[Step]] = field(default_factory=dict)
    worked_under: Mapping[str, Sequence[int]] = field(default_factory=dict)
    assigned: Mapping[str, tuple[Step, Assignment]] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)
    cancellable: frozenset[str] = frozenset()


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
    merger = _Merger(situation, instruction, dry)
    for is_assigned, run in groupby(operations, merger.adds_assigned):
        if is_assigned:
            merger.add_assigned([operation.text for operation in run])
        else:
            for operation in run:
                merger.apply(operation)
    note = "; ".join(merger.notes) or "nothing to change"
    return Merged(tuple(merger.changes), merger.plan, tuple(merger.added), merger.control, note)


class _Merger(DraftRevision):
    def __init__(self, situation: Situation, instruction: int, dry: bool) -> None:
        super().__init__(situation.revisions, instruction, dry)
        self.situation = situation
        self.steps = situation.steps
        self.selector = Selector(situation.names, situation.steps, situation.looked_up)
        self.added: list[Step] = []
        self.front: list[str] = []
        self.control: Control | None = None

    def apply(self, op: Operation) -> None:
        match op.verb:
            case "stop" | "pause" | "resume":
                self.control = op.verb
                self.say(op.verb, "the run")
            case "review":
                self.control = op.verb
            case "guide":
                self.guide(op.text)
            case "unguide":
                self.change("unguide", text=op.text)
                self.say("drop", f"the guidance “{one_line(op.text, 80)}”")
            case "ask" if not self.plan.questions:
                self.guide(f"ask {op.text}")  # A task has no questions.
            case "ask":
                columns.ask(self, op.text)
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
            case "reask":
                self.reask(op)
            case "goal":
                self.change("goal", text=op.text)
                self.say("change", "the goal")
            case "add" | "refresh":
                self.add(op)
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

    def select(self, op: Operation) -> list[str]:
        """The steps meant, by selector and then in plan order. What matches none is guidance."""
        matches = {target: self.selector.match(target) for target in op.targets}
        spared = {target: self.selector.match(target) for target in op.but}
        # An exception that names nothing makes the whole unsafe: "skip all except saftey".
        unclear = [target for target, ids in spared.items() if not ids]
        missed = [target for target, ids in matches.items() if not ids]
        # So does half of an `only`, which would skip the other half.
        if unclear or len(missed) == len(matches) or (missed and op.verb == "only"):
            if op.text:
                self.notes.append(f"no step matches “{'”, “'.join(unclear or missed)}”")
                self.guide(op.text)
            return []
        if missed and op.text:
            self.notes.append(f"no step matches “{'”, “'.join(missed)}”")
            self.guide(op.text)
        place = {id: index for index, id in enumerate(self.plan.order)}
        left_out = set().union(*spared.values())
        chosen = (id for ids in matches.values() for id in sorted(ids, key=place.__getitem__))
        return [id for id in dict.fromkeys(chosen) if id not in left_out]

    def arrange(self, op: Operation, chosen: list[str]) -> None:
        before = len(self.notes)
        waiting = [id for id in chosen if self.is_waiting(id)]
        late = [id for id in chosen if not self.is_waiting(id)]
        match op.verb:
            case "prioritize":
                self.unskip(waiting)
                self.front += [id for id in waiting if id not in self.front]
                self.change("prioritize", self.front)
                self.report("move", waiting, " up")
            case "postpone":
                self.change("postpone", waiting)
                self.report("move", waiting, " to the end")
            case "skip":
                self.skip(chosen)
                chosen = self.cancel(chosen)
                off = [id for id in chosen if self.steps[id].redo and not self.steps[id].begun]
                self.change("unredo", off)
                self.report("call off", off, " from being redone")
                started = (id for id in chosen if self.steps[id].state not in _UNSTARTED)
                late = [id for id in started if not self.steps[id].redo or self.steps[id].begun]
            case "unskip":
                self.unskip(waiting)
                late = []
            case "only":
                wanted = set(chosen)
                self.unskip(waiting)
                self.skip(id for id in self.plan.order if id not in wanted)
            case "redo":
                if len(chosen) > 1:  # `redo all` is for the work, and not for a new plan.
                    chosen = [id for id in chosen if self.steps[id].role != SPLIT]
                finished = [id for id in chosen if self.steps[id].state in _FINISHED]
                late = []
                self.change("redo", finished)
                self.report("redo", finished)
                if rest := [id for id in chosen if self.steps[id].state not in _FINISHED]:
                    self.notes.append(f"{len(rest):,} not finished, so not redone: {listed(rest)}")
        if late:
            self.notes.append(f"{len(late):,} already started: {listed(late)}")
        if len(self.notes) == before:
            self.notes.append(f"nothing to change for {listed(chosen) or 'that'}")

    def is_waiting(self, id: str) -> bool:
        step, revisions = self.steps[id], self.situation.worked_under.get(id)
        if step.state in _UNSTARTED or step.redo is not None or id in self.plan.skipped:
            return True
        if step.state != StepState.DONE or not revisions:
            return False
        return bool(self.plan.outstanding(id, revisions))

    def skip(self, ids: Iterable[str]) -> None:
        unstarted = [id for id in ids if self.steps[id].state in _UNSTARTED]
        fresh = [id for id in unstarted if id not in self.plan.skipped]
        # Those already skipped are claimed too, so they stay skipped if the first is reversed.
        self.change("skip", unstarted)
        self.report("skip", fresh)

    def cancel(self, ids: Sequence[str]) -> list[str]:
        """Skip those in flight that can be cancelled, and return all the others."""
        in_flight = [id for id in ids if id in self.situation.cancellable]
        self.change("skip", in_flight)
        self.report("skip", in_flight, " in flight")
        return [id for id in ids if id not in self.situation.cancellable]

    def unskip(self, ids: Iterable[str]) -> None:
        skipped = [id for id in ids if id in self.plan.skipped]
        self.change("unskip", skipped)
        self.report("unskip", skipped)

    def guide(self, text: str) -> None:
        if text in self.plan.guidance:
            self.notes.append(f"already guidance: “{one_line(text, 80)}”")
            return
        first = not any(change.kind == "guide" for change in self.changes)
        self.change("guide", text=text)
        self.say("keep", f"as guidance: “{one_line(text, 80)}”")
        finished = self.situation.finished
        if finished and first and not self.dry and len(self.plan.order) > 1:
            self.notes[-1] += (
                f" ({count(finished, 'step')} finished before it;"
                f" `redo before #{self.instruction}` repeats them under it)"
            )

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
        if not any(columns.find(self, id) for id in ids) and self.selector.match(phrase):
            self.apply(replace(op, verb="redo", targets=(phrase,)))
        elif chosen := self.select(replace(op, targets=rows or ("all",))):
            columns.redo(self, ids, [self.steps[id] for id in chosen])

    def add(self, op: Operation) -> None:
        names = [name for name in op.targets if name in self.situation.found]
        if missing := [name for name in op.targets if name not in self.situation.found]:
            self.notes.append(f"no source found at “{'”, “'.join(missing)}”")
            if op.text:
                self.guide(op.text)
        fresh = [s for name in names for s in self.situation.found[name] if s.id not in self.steps]
        steps = {step.id: step for step in fresh}
        self.take_in(steps)
        self.change("add", steps, names=tuple(names) if op.verb == "add" else ())
        self.report("add", list(steps))
        if op.verb == "add":
            self.unskip(step.id for name in names for step in self.situation.found[name])
            if names and not steps:
                self.notes.append("those sources are in the plan already")

    def take_in(self, steps: Mapping[str, Step]) -> None:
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
        self.take_in(fresh)
        self.change("add", fresh)
        self.record(*(assign(step.id, wanted[step]) for step in fresh.values()))
        self.report("add", list(fresh))

    def reword_step(self, op: Operation) -> None:
        ids = self.selector.match(op.targets[0]) & self.plan.assignments.keys()
        if ids:
            assigning.reword(self, self.steps[ids.pop()], op.text)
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

    def sample(self, size: int) -> None:
        pool = [id for id in self.plan.order if self.steps[id].state == StepState.PENDING]
        size = min(size, len(pool))
        spread = [pool[(2 * index + 1) * len(pool) // (2 * size)] for index in range(size)]
        self.change("prioritize", spread)
        self.report("sample", spread)

    def reverse(self, instruction: int) -> None:
        was = self.plan
        without = self.plan_with(PlanChange("reverse", text=str(instruction)))
        if was.questions and not without.questions:
            self.notes.append(f"#{instruction} stays: it asked the last question that is left")
            return
        self.change("reverse", text=str(instruction))
        self.say("reverse", f"#{instruction}")
        self.report("unskip", [id for id in was.skipped if id not in self.plan.skipped])
        if begun := [s.id for s in self.steps.values() if s.redo == instruction and s.begun]:
            self.notes.append(f"{len(begun):,} already being redone: {listed(begun)}")
        anew = [id for id in self.plan.skipped if id not in was.skipped]
        self.change("unskip", [id for id in anew if self.steps[id].state not in _UNSTARTED])
        self.report("skip", [id for id in anew if self.steps[id].state in _UNSTARTED])
        own = [
            c for r in self.situation.revisions if r.instruction == instruction for c in r.changes
        ]
        self.skip(id for change in own if change.kind == "add" for id in change.steps)
