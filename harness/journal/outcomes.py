"""How a task's checks came out, and the few other things that a task keeps between processes."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from harness.core.text import one_line
from harness.journal.database import Db, to_json


@dataclass(frozen=True, slots=True)
class Checked:
    """One run of one check. It `failed_before` if it also failed before the work began.

    `withheld` names the secrets that a failed one did not get. Only its output stores them.
    """

    name: str
    passed: bool
    output: str
    failed_before: bool = False
    withheld: Sequence[str] = ()

    @property
    def line(self) -> str:
        if self.passed:
            return f"check passed: {one_line(self.name)}"
        # A test's last line nearly always says what is wrong.
        last = self.output.strip().rpartition("\n")[2]
        before = "; it failed before too" if self.failed_before else ""
        names = one_line(", ".join(self.withheld), 60)
        lacked = f"; withheld, see --allow: {names}" if names else ""
        return f"check failed: {one_line(last, 200)} ({one_line(self.name, 80)}{before}{lacked})"


def set_checks_passed(db: Db, step: str, names: Sequence[str]) -> None:
    """Record the checks that the step's latest attempt has passed."""
    db.execute(
        "UPDATE attempts SET checks_passed = ?2"
        " WHERE step = ?1 AND number = (SELECT attempts FROM steps WHERE id = ?1)",
        (step, to_json(names)),
    )


def checks_passed(db: Db) -> dict[str, set[str]]:
    """By step, the checks that its latest success passed."""
    query = "SELECT step, checks_passed FROM attempts WHERE state = 'done' ORDER BY number"
    return {step: set(json.loads(names)) for step, names in db.execute(query)}


def passed_before(db: Db, name: str, step: str) -> bool | None:
    """Whether a check passed before the work, if it ran. `step` is empty for the whole run."""
    query = "SELECT passed FROM baselines WHERE name = ? AND step = ?"
    row = db.execute(query, (name, step)).fetchone()
    return bool(row[0]) if row else None


def set_passed_before(db: Db, name: str, step: str, passed: bool) -> None:
    db.execute("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?)", (name, step, passed))


def ending_checks(db: Db) -> list[Checked]:
    """The checks that ran at the latest ending."""
    rows = db.execute("SELECT name, passed, output, failed_before FROM ending_checks ORDER BY id")
    return [Checked(name, bool(ok), output, bool(before)) for name, ok, output, before in rows]


def set_ending_checks(db: Db, results: Iterable[Checked]) -> None:
    db.execute("DELETE FROM ending_checks")
    rows = ((r.name, r.passed, r.output, r.failed_before) for r in results)
    db.executemany("INSERT INTO ending_checks VALUES (NULL, ?, ?, ?, ?)", rows)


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
