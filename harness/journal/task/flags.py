"""The flags on a step's result: signs that it may have passed its checks by weakening them."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from enum import StrEnum

from harness.core.text import count, one_line
from harness.journal.database import Db


class FlagKind(StrEnum):
    SUPPRESSION = "suppression"
    SKIPPED_TEST = "skipped_test"
    REMOVED_ASSERTION = "removed_assertion"


@dataclass(frozen=True, slots=True)
class Flag:
    """So many signs of one kind in one file. `marker` is what was added, such as `@ts-nocheck`."""

    kind: FlagKind
    path: str
    count: int
    marker: str = ""

    @property
    def line(self) -> str:
        match self.kind:
            case FlagKind.SUPPRESSION:
                what = f"adds {count(self.count, 'suppression')} ({self.marker}) to"
            case FlagKind.SKIPPED_TEST:
                what = f"adds {count(self.count, 'test skip')} ({self.marker}) to"
            case FlagKind.REMOVED_ASSERTION:
                what = f"removes {count(self.count, 'assertion')} from"
        return one_line(f"{what} {self.path}")


def record(db: Db, step: str, attempt: int, flags: Iterable[Flag]) -> None:
    db.execute("DELETE FROM flags WHERE step = ? AND attempt = ?", (step, attempt))
    rows = ((step, attempt, *astuple(flag)) for flag in flags)
    db.executemany("INSERT INTO flags VALUES (?, ?, ?, ?, ?, ?)", rows)


def in_force(db: Db) -> dict[str, tuple[Flag, ...]]:
    """The flags of each step's latest success, for the steps that have any."""
    rows = db.execute(
        "SELECT step, kind, path, count, marker FROM flags WHERE attempt = ("
        "  SELECT max(number) FROM attempts WHERE step = flags.step AND state = 'done'"
        ") ORDER BY rowid"
    )
    found: dict[str, tuple[Flag, ...]] = {}
    for step, kind, *rest in rows:
        found[step] = (*found.get(step, ()), Flag(FlagKind(kind), *rest))
    return found
