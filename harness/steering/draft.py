"""A revision in the making: its changes, the plan that they give, and the receipt's notes."""

from collections.abc import Iterable, Sequence

from harness.core.plan import ChangeKind, Plan, PlanChange, Revision, fold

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
    more = f" and {len(ids) - 8:,} more" if len(ids) > 8 else ""
    return ", ".join(ids[:8]) + more


class DraftRevision:
    """With `dry`, the notes say what would happen."""

    def __init__(self, earlier: Sequence[Revision], instruction: int, dry: bool) -> None:
        self.earlier, self.instruction, self.dry = earlier, instruction, dry
        self.plan = fold(earlier)
        self.changes: list[PlanChange] = []
        self.notes: list[str] = []

    def plan_with(self, *changes: PlanChange) -> Plan:
        """The plan as further changes would leave it."""
        this = Revision(self.earlier[-1].number + 1, self.instruction, (*self.changes, *changes))
        return fold([*self.earlier, this])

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
        if ids:
            self.say(verb, f"{len(ids):,}{where}: {listed(ids)}")

    def say(self, verb: str, rest: str) -> None:
        self.notes.append(f"would {verb} {rest}" if self.dry else f"{_PAST[verb]} {rest}")
