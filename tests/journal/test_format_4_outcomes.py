"""What earlier formats kept of a task's outcomes as sentences and facts becomes typed."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Run
from harness.core.states import Cause
from harness.journal import steps
from harness.journal.task import edits, outcomes, turns
from harness.journal.task.outcomes import Checked

STORED = Path(__file__).parents[1]


@pytest.fixture
def db(project):
    """A copy of a stored run, which is migrated when it is first opened as a run."""
    shutil.copytree(STORED / "format_3/isolated", project, dirs_exist_ok=True)
    with closing(sqlite3.connect(project / "run/cockpit.db", isolation_level=None)) as db:
        yield db


def migrate():
    Run.open("run").close()


def test_facts_become_columns(db):
    facts = {
        "checks passed by S01": ["lint"],
        "passed before the run: a: b": False,
        "passed before S02: lint {file}": True,
        "late_checks": [{"name": "all", "passed": False, "output": "no"}],
        "own_checks": ["mine"],
        "terms": "123",
        "repair instruction": 7,
        "written": "abc",
        "last review": 2,
        "abandoned attempt of S02": 1,
        "original of S09": {"x.ini": "def"},
        "edits committed for S01/1": [1],
        "acceptance": {"by": "ada", "result": [1, 2, 3]},
    }
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)
    migrate()
    assert outcomes.passed_before(db, "a: b", "") is False
    assert outcomes.passed_before(db, "lint {file}", "S02") is True
    assert outcomes.ending_checks(db) == [Checked("all", False, "no")]
    assert (outcomes.own_checks(db), outcomes.last_permissions_hash(db)) == (["mine"], "123")
    assert outcomes.repair_instruction(db) == 7
    assert outcomes.written_report(db) == outcomes.WrittenReport("abc", 2)
    assert [edits.is_abandoned(db, step, 1) for step in ("S01", "S02")] == [False, True]
    assert edits.last_seen(db)["x.ini"] == "def"
    assert [edit.id for edit in edits.committed(db, "S01", 1)] == [1]
    assert db.execute("SELECT * FROM acceptance").fetchall() == [("ada", 1, 2, 3)]


def test_a_failure_gets_its_reason_and_its_cause(db):
    db.execute(
        "UPDATE turns SET ok = 0, output = 'check failed: no (lint)' || char(10) || 'more'"
        " WHERE step = 'S01' AND tool = 'finish'"
    )
    for table, key in (("steps", "id"), ("attempts", "step")):
        db.execute(f"UPDATE {table} SET state = 'failed', reason = 'no' WHERE {key} = 'S01'")
    migrate()
    last = turns.history(db, "S01")[-1]
    assert (last.reason, last.cause) == ("check failed: no (lint)", Cause.CHECK_FAILED)
    assert steps.get(db, "S01").cause == Cause.CHECK_FAILED
    assert outcomes.checks_of(db, "S01") == [Checked("its checks", False, "more")]
    assert outcomes.checks_of(db, "S02") == []


@pytest.mark.parametrize("kind", ["done", "intended", "by hand"])
def test_a_stored_edit_is_undone_unless_a_person_made_it(db, kind):
    [path, before] = db.execute(
        "SELECT path, data FROM edits JOIN contents ON hash = before WHERE id = 1"
    ).fetchone()
    after = Path(path).read_bytes()
    if kind == "by hand":
        db.execute("INSERT INTO reviews VALUES (NULL, '', 'mended', 'S01', 1, 'ada', '')")
    else:
        db.execute("UPDATE edits SET state = ? WHERE id = 1", (kind,))
    with Run.open("run") as run:
        run.trust()
        run.undo()
    assert before != after and Path(path).read_bytes() == (after if kind == "by hand" else before)
