"""Approving and denying several requests at once."""

import json
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from cockpit.cli.commands import answering
from harness import CockpitError, Request, Run
from harness.api import steering
from harness.journal import audit


def ask(run, step, kind="approval"):
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        row = audit.record(db, step, "http", [], "needs_approval", [], "")
        request = Request(kind, step, "http", "send it", "", grants=[f"tool:{step}"])
        return audit.ask(db, request, f"key {row}", audit=row)


def answers(run):
    return {row.approval: row.granted for row in run.audit() if row.decided_by}


@pytest.fixture
def run(project):
    """Requests 1 to 3 are the steps' approvals, 4 is the run's, and 5 and 6 are no approvals."""
    for name in ("1-2.txt", "a.py", "b.py"):
        (project / name).write_text("x")
    with Run.task("Fix it", each=["*.txt", "*.py"]) as run:
        for step in ("S01", "S02", "S03", None):
            ask(run, step)
        ask(run, "S02", "question")
        ask(run, "S03", "outcome")
        yield run


@pytest.mark.parametrize(("command", "granted"), [("approve", True), ("deny", False)])
@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        (["#2"], [2]),
        (["1", "3", "1"], [1, 3]),
        (["1,", "2,4"], [1, 2, 4]),
        (["*.py"], [2, 3]),
        (["a.py", "b.py"], [2, 3]),
        (["all"], [1, 2, 3, 4]),
        (["1", "99"], []),
        (["1", "6"], []),
        (["1-2"], []),
        (["1", "a.py"], []),
        (["all", "except", "a.py"], []),
    ],
)
def test_exactly_the_named_requests_are_answered_or_none(run, command, granted, typed, ids):
    arguments = [*typed, "--json", "--run", str(run.folder.database.parent)]
    result = CliRunner().invoke(getattr(answering, command), arguments)
    assert answers(run) == dict.fromkeys(ids, granted)
    if ids:
        assert json.loads(result.stdout)["ids"] == ids
    else:
        assert result.exit_code != 0


def test_each_request_gives_its_grant_and_is_answered_once(run):
    assert [request.step for request in run.approve([1, 2], grant=True)] == ["S01", "S02"]
    assert run.status().settings.allow == ("tool:S01", "tool:S02")
    with pytest.raises(CockpitError, match="request 2 was already answered"):
        run.deny([3, 2])
    with pytest.raises(CockpitError, match="no request for approval is open"):
        run.deny("a.py")
    assert answers(run) == {1: True, 2: True}


def test_a_request_that_arrives_while_a_selector_is_looked_up_stays_open(run, monkeypatch):
    select = steering.select
    monkeypatch.setattr(steering, "select", lambda *given: ask(run, "S02") and select(*given))
    run.approve("a.py")
    assert answers(run) == {2: True}
