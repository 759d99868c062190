"""What earlier formats kept as sentences and untyped facts, as format 4 reads it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness.core.states import Cause, Decider
from harness.journal import audit, runs, steps
from harness.journal.database import connect

STORED = Path(__file__).parents[1]
NO_GRANT = "nobody is there to ask; it needs --allow 'write:a' (write_outside_workspace; by x)"


@pytest.fixture
def migrated(tmp_path):
    """Open a copy of a stored run's database, after one change to it in its old format."""
    opened = []

    def open_copy(name, change="", *values):
        path = shutil.copy(STORED / name / "run/cockpit.db", tmp_path / "cockpit.db")
        with closing(sqlite3.connect(path)) as old, old:
            old.execute(change, values)
        opened.append(connect(path))
        return opened[-1]

    yield open_copy
    for db in opened:
        db.close()


def test_only_the_step_that_screening_skipped_has_that_cause(migrated):
    causes = {s.id: s.cause for s in steps.in_plan_order(migrated("format_3/review")) if s.cause}
    assert causes == {"S05": Cause.SCREENED_OUT}


@pytest.mark.parametrize(
    ("state", "reason", "cause"),
    [
        ("failed", "it is damaged", None),
        ("failed", "not retrieved: its record has no abstract", Cause.NOT_RETRIEVED),
        ("failed", f"write a was denied: {NO_GRANT}", Cause.NEEDS_GRANT),
        ("done", f"attempt 2 failed ({NO_GRANT}); the earlier one still counts", None),
        ("pending", "undone by ana", Cause.UNDONE),
        ("failed", "undone by ana, but for its lasting effects", Cause.UNDONE),
        ("skipped_by_instruction", "instruction #1", None),
    ],
)
def test_a_step_s_cause_is_read_from_its_reason(migrated, state, reason, cause):
    change = "UPDATE steps SET state = ?, reason = ? WHERE id = 'S02'"
    step = steps.get(migrated("format_1/research", change, state, reason), "S02")
    assert (step.reason, step.cause) == (reason, cause)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("format_1/task", Cause.REQUESTS_OPEN),
        ("format_3/isolated", Cause.REQUESTS_OPEN),
        ("format_2/table", Cause.TOLD_TO),
    ],
)
def test_a_run_s_cause_is_read_from_its_reason(migrated, name, cause):
    assert runs.header(migrated(name)).cause == cause


@pytest.mark.parametrize("name", ["format_1/task", "format_2/table", "format_3/isolated"])
def test_a_stored_run_keeps_its_way_of_working(migrated, name):
    assert runs.header(migrated(name)).settings.isolate == (name == "format_3/isolated")


def test_a_run_that_was_held_for_its_proposed_steps_still_is(migrated):
    reason = "the model has proposed steps; read or edit them in plan.md, then resume"
    db = migrated("format_2/table", "UPDATE run SET reason = ?", reason)
    assert runs.header(db).cause == Cause.AWAITS_REVIEW


def test_grants_flags_and_people_are_told_apart(migrated):
    db = migrated("format_1/task")
    deciders = [decider for [decider] in db.execute("SELECT decider FROM approvals ORDER BY id")]
    assert deciders == [Decider.GRANT, Decider.FLAG, Decider.PERSON, None]
    with pytest.raises(sqlite3.IntegrityError, match="answered once"):
        db.execute("UPDATE approvals SET answer = 'denied' WHERE id = 1")


@pytest.mark.parametrize(
    ("answer", "by", "decider"),
    [
        ("granted", "netops", Decider.PERSON),
        ("granted", "net:example.test", Decider.GRANT),
        ("granted", "--budget 2usd", Decider.FLAG),
        ("denied", "ana", Decider.PERSON),
        ("denied", "--approvals deny", Decider.POLICY),
        ("withdrawn", "the host", Decider.HOST),
    ],
)
def test_a_decider_is_read_from_the_name(migrated, answer, by, decider):
    change = "UPDATE approvals SET answer = ?, decided_by = ? WHERE id = 4"
    request = audit.latest_request(migrated("format_1/task", change, answer, by), "S03/1/2")
    assert (request.decided_by, request.decider) == (by, decider)


def test_a_script_is_kept(migrated):
    first, *_ = runs.script(migrated("format_1/task"))
    assert first == {"tool": "read", "args": {"path": "{file}"}}


@pytest.mark.parametrize(
    ("fact", "read", "value"),
    [
        ("lists", runs.lists, ["@files.txt"]),
        ("left_out", runs.left_out, {"hidden": 2}),
        ("unseen steps", runs.has_unseen_steps, True),
        ("unseen steps", runs.has_unseen_steps, False),
        ("host groups", audit.host_groups, [{"http://z.test/": 3, "http://a.test/": 1}, {"b": 1}]),
    ],
)
def test_a_fact_keeps_its_value_and_order(migrated, fact, read, value):
    db = migrated("format_3/review", "REPLACE INTO facts VALUES (?, ?)", fact, json.dumps(value))
    assert json.dumps(read(db)) == json.dumps(value)
