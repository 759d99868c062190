"""How a task's checks and rounds of errors came out, and what else it keeps between processes."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from harness.core.problem import what_went_wrong
from harness.core.text import count, one_line
from harness.journal.database import Db, to_json

_ENDING = ""  # In place of a step's id.
_LATEST_ATTEMPT = "SELECT attempts FROM steps WHERE id = ?1"


@dataclass(frozen=True, slots=True)
class Checked:
    """One run of one check. It `failed_before` if it also failed before the work began.

    `output` is whole, and `problem` is the line of it that says why the check failed.
    `withheld` names the secrets that a failed one mentions and did not get. Its output has all.
    """

    name: str
    passed: bool
    output: str
    failed_before: bool = False
    withheld: Sequence[str] = ()
    problem: str = ""

    def __post_init__(self) -> None:
        if not self.passed and not self.problem:
            object.__setattr__(self, "problem", what_went_wrong(self.output))

    @property
    def line(self) -> str:
        if self.passed:
            return f"check passed: {one_line(self.name)}"
        before = "; it failed before too" if self.failed_before else ""
        names = one_line(", ".join(self.withheld), 60)
        lacked = f"; withheld, see --allow: {names}" if names else ""
        return f"check failed: {self.problem} ({one_line(self.name, 80)}{before}{lacked})"


class CheckKey(NamedTuple):
    """A check's name, and its step unless it is the same for all."""

    name: str
    step: str


def passed_on(db: Db, tree: str) -> set[CheckKey]:
    """The checks that have passed on the tree with this fingerprint."""
    rows = db.execute("SELECT name, step FROM passes WHERE tree = ?", (tree,))
    return {CheckKey(*row) for row in rows}


def add_passes(db: Db, tree: str, checks: Iterable[CheckKey]) -> None:
    rows = ((tree, *check) for check in checks)
    db.executemany("INSERT OR IGNORE INTO passes VALUES (?, ?, ?)", rows)


def passed_before(db: Db, name: str, step: str) -> bool | None:
    """Whether a check passed before the work, if it ran. `step` is empty for the whole run."""
    query = "SELECT passed FROM baselines WHERE name = ? AND step = ?"
    row = db.execute(query, (name, step)).fetchone()
    return bool(row[0]) if row else None


def set_passed_before(db: Db, name: str, step: str, passed: bool) -> None:
    db.execute("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?)", (name, step, passed))


def ending_checks(db: Db) -> list[Checked]:
    """The checks that ran at the latest ending."""
    return checks_of(db, _ENDING)


def set_ending_checks(db: Db, results: Iterable[Checked]) -> None:
    set_checks(db, _ENDING, results)


def checks_of(db: Db, step: str) -> list[Checked]:
    """The checks that last judged the step, if they did so in its latest attempt."""
    rows = db.execute(
        "SELECT name, passed, output, failed_before, problem FROM check_results"
        f" WHERE step = ?1 AND attempt IS ({_LATEST_ATTEMPT}) ORDER BY id",
        (step,),
    )
    return [
        Checked(name, bool(passed), output, bool(failed_before), problem=problem)
        for name, passed, output, failed_before, problem in rows
    ]


def set_checks(db: Db, step: str, results: Iterable[Checked]) -> None:
    db.execute("DELETE FROM check_results WHERE step = ?", (step,))
    db.executemany(
        f"INSERT INTO check_results VALUES (NULL, ?1, ({_LATEST_ATTEMPT}), ?2, ?3, ?4, ?5, ?6)",
        ((step, r.name, r.passed, r.output, r.failed_before, r.problem) for r in results),
    )


def own_checks(db: Db) -> list[str]:
    """The names of the checks that a program has added."""
    return list(json.loads(db.execute("SELECT own_checks FROM task").fetchone()[0]))


def set_own_checks(db: Db, names: Sequence[str]) -> None:
    db.execute("UPDATE task SET own_checks = ?", (to_json(names),))


def last_permissions_hash(db: Db) -> str:
    return str(db.execute("SELECT permissions_hash FROM task").fetchone()[0])


def set_permissions_hash(db: Db, hash: str) -> None:
    db.execute("UPDATE task SET permissions_hash = ?", (hash,))


def repair_instruction(db: Db) -> int | None:
    """The id of the instruction that added the repair step, if there is one."""
    id: int | None = db.execute("SELECT repair_instruction FROM task").fetchone()[0]
    return id


def set_repair_instruction(db: Db, id: int | None) -> None:
    db.execute("UPDATE task SET repair_instruction = ?", (id,))


@dataclass(frozen=True, slots=True)
class WrittenReport:
    """The hash of report.md, or None before there is one, and the last review that it holds."""

    hash: str | None
    last_review: int


def written_report(db: Db) -> WrittenReport:
    return WrittenReport(*db.execute("SELECT report_hash, last_review FROM task").fetchone())


def set_written_report(db: Db, report: WrittenReport) -> None:
    db.execute("UPDATE task SET report_hash = ?, last_review = ?", astuple(report))


@dataclass(frozen=True, slots=True)
class ErrorCount:
    """How many errors each round began with, and how many were `left` at the latest count.

    `left` is None from when a person has a change applied or taken back, until the next count.
    """

    rounds: Sequence[int]
    left: int | None

    @property
    def line(self) -> str:
        """Such as `120 → 7 → 0, in 2 rounds`."""
        if self.left is None:
            return f"{self.rounds[0]:,} at first; not counted since the files changed"
        if not any(self.rounds) and not self.left:
            return "none"
        counts = [*self.rounds, self.left] if self.left != self.rounds[-1] else self.rounds
        return f"{' → '.join(f'{n:,}' for n in counts)}, in {count(len(self.rounds), 'round')}"


def error_count(db: Db) -> ErrorCount | None:
    """The counts, or None until a round has begun."""
    rows = db.execute("SELECT errors, errors_left FROM error_rounds ORDER BY number").fetchall()
    return ErrorCount([errors for errors, _ in rows], rows[-1][1]) if rows else None


def set_errors_left(db: Db, errors: int | None) -> None:
    latest = "SELECT max(number) FROM error_rounds"
    db.execute(f"UPDATE error_rounds SET errors_left = ? WHERE number = ({latest})", (errors,))


def round_digests(db: Db) -> list[str]:
    """For each round, a hash of the errors that it began with."""
    return [digest for (digest,) in db.execute("SELECT digest FROM error_rounds ORDER BY number")]


def add_round(db: Db, errors: int, digest: str, instruction: int | None) -> None:
    values = (errors, errors, digest, instruction)
    db.execute("INSERT INTO error_rounds VALUES (NULL, ?, ?, ?, ?)", values)


def errors_at_start(db: Db, step: str) -> list[list[str]] | None:
    """The file, message and text of each error that the step began with."""
    row = db.execute("SELECT errors FROM errors_at_start WHERE step = ?", (step,)).fetchone()
    return json.loads(row[0]) if row else None


def set_errors_at_start(db: Db, step: str, found: Sequence[tuple[str, ...]]) -> None:
    db.execute("INSERT OR REPLACE INTO errors_at_start VALUES (?, ?)", (step, to_json(found)))


def forget_errors_at_start(db: Db, step: str) -> None:
    db.execute("DELETE FROM errors_at_start WHERE step = ?", (step,))
