"""A revision in the making: its changes, the plan that they give, and the receipt's notes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.core.plan import SPLIT, ChangeKind, Operation, Plan, PlanChange, Revision, fold
from harness.core.states import StepState
from harness.core.text import count, one_line, some
from harness.steering.selectors import CAUSE, Selector
from harness.steering.situation import Situation

_UNSTARTED = (StepState.PENDING, StepState.SKIPPED)
_PAST = {
    "add": "added",
    "ask": "asked",
    "call off": "called off",
    "change": "changed",
    "drop": "dropped",
    "keep": "kept",
    "move": "moved",
    "order": "ordered",
    "pause": "paused",
    "redo": "will redo",
    "resume": "resumed",
    "reverse": "reversed",
    "search": "will search",
    "reword": "reworded",
    "sample": "sampled",
    "skim": "will skim",
    "skip": "skipped",
    "stop": "stopped",
    "unskip": "unskipped",
}


def listed(ids: Sequence[str]) -> str:
    """Join as many ids as a receipt has room for, and count the rest."""
    return some(ids, 8)


class DraftRevision:
    """Chooses among the plan's steps, moves, skips or redoes them, and notes what it has done.

    With `dry`, the notes say what would happen.
    """

    def __init__(self, situation: Situation, instruction: int, dry: bool) -> None:
        self.situation, self.instruction, self.dry = situation, instruction, dry
        self.steps = situation.steps
        self.selector = Selector(situation.names, situation.steps, situation.looked_up)
        self.plan = fold(situation.revisions)
        self._moved_up: list[str] = []
        self.changes: list[PlanChange] = []
        self.notes: list[str] = []

    def plan_with(self, *changes: PlanChange) -> Plan:
        """The plan as further changes would leave it."""
        earlier = self.situation.revisions
        this = Revision(earlier[-1].number + 1, self.instruction, (*self.changes, *changes))
        return fold([*earlier, this])

    def change(
        self,
        kind: ChangeKind,
        steps: Iterable[str] = (),
        text: str = "",
        names: tuple[str, ...] = (),
    ) -> None:
        change = PlanChange(kind, tuple(steps), text, names)
        if change.steps or change.text or kind in ("reask", "skim", "unskim"):
            self.record(change)

    def record(self, *changes: PlanChange) -> None:
        self.plan = self.plan_with(*changes)
        self.changes += changes

    def report(self, verb: str, ids: Sequence[str], where: str = "") -> None:
        """Note what was done to these steps, if there are any."""
        if ids:
            self.say(verb, f"{len(ids):,}{where}: {listed(ids)}")

    def say(self, verb: str, rest: str) -> None:
        self.notes.append(f"would {verb} {rest}" if self.dry else f"{_PAST[verb]} {rest}")

    def select(self, op: Operation) -> list[str]:
        """Return the selected steps, by selector and then in plan order.

        If a selector matches no step, the operation's text is kept as guidance.
        """
        matches = {target: self.selector.match(target) for target in op.targets}
        spared = {target: self.selector.match(target) for target in op.but}
        # An exception that names nothing makes the whole unsafe: "skip all except saftey".
        unclear = [target for target, ids in spared.items() if not ids]
        missed = [target for target, ids in matches.items() if not ids]
        # So does half of an `only`, which would skip the other half.
        if (unclear or missed) and op.text:
            self.notes.append(f"no step matches “{'”, “'.join(unclear or missed)}”")
            if not any(map(CAUSE.fullmatch, op.targets)):  # That is a command beyond doubt.
                self.guide(op.text)
        if unclear or len(missed) == len(matches) or (missed and op.verb == "only"):
            return []
        place = {id: index for index, id in enumerate(self.plan.order)}
        left_out = set().union(*spared.values())
        chosen = (id for ids in matches.values() for id in sorted(ids, key=place.__getitem__))
        return [id for id in dict.fromkeys(chosen) if id not in left_out]

    def arrange(self, op: Operation, chosen: list[str]) -> None:
        before = len(self.notes)
        waiting = [id for id in chosen if self.is_waiting(id)]
        late = [id for id in chosen if not self.is_waiting(id)]
        screened_out = [id for id in chosen if self.steps[id].screened_out]
        match op.verb:
            case "prioritize":
                self.unskip(waiting)
                self._moved_up += [id for id in waiting if id not in self._moved_up]
                self.change("prioritize", self._moved_up)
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
                started = (id for id in chosen if not self.is_unstarted(id))
                late = [id for id in started if not self.steps[id].redo or self.steps[id].begun]
            case "unskip":
                self.unskip(waiting)
                self.change("restore", screened_out)
                self.report("unskip", screened_out, " that had been screened out")
                late = []
            case "only":
                wanted = set(chosen)
                self.unskip(waiting)
                self.skip(id for id in self.plan.order if id not in wanted)
            case "redo":
                if len(chosen) > 1:  # `redo all` is for the work, and not for a new plan.
                    chosen = [id for id in chosen if self.steps[id].role != SPLIT]
                finished = [id for id in chosen if self.steps[id].state.finished]
                late = []
                self.change("redo", finished)
                self.report("redo", finished)
                if rest := [id for id in chosen if not self.steps[id].state.finished]:
                    self.notes.append(f"{len(rest):,} not finished, so not redone: {listed(rest)}")
        if screened_out and op.verb in ("prioritize", "only", "redo"):
            number, ids = len(screened_out), listed(screened_out)
            self.notes.append(f"{number:,} screened out, which only `unskip` brings back: {ids}")
        if late:
            self.notes.append(f"{len(late):,} already started: {listed(late)}")
        if len(self.notes) == before:
            self.notes.append(f"nothing to change for {listed(chosen) or 'that'}")

    def is_unstarted(self, id: str) -> bool:
        return self.steps[id].state in _UNSTARTED and id not in self.situation.applied

    def is_waiting(self, id: str) -> bool:
        step, revisions = self.steps[id], self.situation.worked_under.get(id)
        if self.is_unstarted(id) or step.redo is not None or id in self.plan.skipped:
            return True
        if step.state != StepState.DONE or not revisions:
            return False
        return bool(self.plan.outstanding(id, revisions))

    def skip(self, ids: Iterable[str]) -> None:
        unstarted = [id for id in ids if self.is_unstarted(id)]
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

    def guide_some(self, op: Operation) -> None:
        """Give guidance to the selected steps, and to no others."""
        if chosen := self.select(replace(op, text="")):
            self.change("guide", chosen, op.text)
            whom = count(len(chosen), "step")
            self.say("keep", f"as guidance for only the {whom}: “{one_line(op.text, 80)}”")

    def sample(self, size: int) -> None:
        """Put first `size` steps from all over the work that is left, redos included."""
        waiting = (self.steps[id] for id in self.plan.order if self.is_waiting(id))
        pool = [s.id for s in waiting if s.state != StepState.SKIPPED and not s.begun]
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
        self.change("unskip", [id for id in anew if not self.is_unstarted(id)])
        self.report("skip", [id for id in anew if self.is_unstarted(id)])
        own = [
            c for r in self.situation.revisions if r.instruction == instruction for c in r.changes
        ]
        self.skip(id for change in own if change.kind == "add" for id in change.steps)
