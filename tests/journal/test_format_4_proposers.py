"""What earlier formats kept of a task's proposers as sentences and facts becomes typed."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Run
from harness.journal import audit
from harness.journal.task import proposers, turns

STORED = Path(__file__).parents[1]
AGAIN = "\nPut this right, then finish again."


@pytest.fixture
def migrated(project):
    """Add rows to a copy of a stored run, as its release wrote them, and then migrate it."""
    shutil.copytree(STORED / "format_3/isolated", project, dirs_exist_ok=True)

    def migrate(statement, rows):
        db.executemany(statement, rows)
        db.commit()
        Run.open("run").close()
        return db

    with closing(sqlite3.connect(project / "run/cockpit.db")) as db:
        yield migrate


def test_a_turns_states_are_taken_from_its_words(migrated):
    db = migrated(
        "INSERT INTO turns (step, attempt, number, tool, args, operation, ok, output, lasting)"
        " VALUES ('S09', 1, ?1, ?2, '{}', ?1, ?3, ?4, ?5)",
        [
            (1, "finish", False, f"a check failed{AGAIN}", None),
            (2, "finish", False, f"the project has changed meanwhile, in a.ini{AGAIN}", None),
            (3, "shell", False, f"exit code 1{AGAIN}", "run: make"),
            (4, "http", False, "abandoned", "POST /é (it may or may not have happened)"),
            (5, "finish", False, "a check failed", None),
        ],
    )
    history = turns.history(db, "S09")
    assert [(t.sent_back, t.conflict, t.lasting_effect, t.unconfirmed) for t in history] == [
        (True, False, None, False),
        (True, True, None, False),
        (False, False, "run: make", False),
        (False, False, "POST /é", True),
        (False, False, None, False),
    ]


def test_what_was_blanked_is_taken_from_the_marker(migrated, project):
    args = [{"text": "plain"}, {"text": "[redacted]"}]
    reply = json.dumps({"text": "", "calls": [{"tool": "write", "args": each} for each in args]})
    with closing(sqlite3.connect(project / "run/cockpit.db")) as db, db:
        values = "NULL, 'key', 'S09', 1, 1, 'model', 1, '[]', '', '{}', ?, ''"
        db.execute(f"INSERT INTO replies VALUES ({values})", (reply,))
    db = migrated(
        "INSERT INTO turns (step, attempt, number, tool, args, operation)"
        " VALUES ('S09', 1, ?1, 'write', ?2, ?1)",
        [(number, json.dumps(each)) for number, each in enumerate(args, 1)],
    )
    assert [turn.blanked for turn in turns.history(db, "S09")] == [False, True]
    [stored] = turns.replies_since(db, "S09", 1)
    assert (stored.blanked, stored.blanked_calls) == (True, (1,))


def test_facts_move_into_their_tables(migrated):
    notes = 'From AGENTS.md:\nUse "tabs"'
    examples = [{"step": step, "file": "a.ini", "diff": "+x\n"} for step in ("S02", "S01")]
    facts = {
        "conventions/abc": notes,
        "conventions/S01": "abc",
        "conventions/S02": "abc",
        "examples for S03": examples,
        "split instructions": [3, 7],
        "agent refusals": 2,
    }
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    db = migrated("INSERT INTO facts VALUES (?, ?)", rows)

    assert [proposers.conventions(db, id) for id in ("S01", "S02", "S03")] == [notes, notes, ""]
    assert proposers.examples(db, "S03") == [("S02", "a.ini", "+x\n"), ("S01", "a.ini", "+x\n")]
    assert proposers.splits(db) == [3, 7]
    proposers.add_agent_refusal(db)
    assert proposers.agent_refusals(db) == 3


def test_the_answer_to_a_request_made_midway_through_a_call_is_still_found(migrated):
    db = migrated(
        "INSERT INTO approvals (kind, step, tool, summary, detail, syntax, rules, grants,"
        " requested_at, key, digest, answer, decided_by, reason) VALUES"
        " ('approval', 'S01', 'edit', ?, '', 'text', '[]', '[]', '', ?, '', 'denied', ?, '')",
        [("read ../a.ini", "S01/1/2/6429cc9f433321c3", "ann")],
    )
    assert audit.latest_request(db, "S01/1/2/further/read ../a.ini").answer == "denied"
    with pytest.raises(sqlite3.IntegrityError, match="answered once"):
        db.execute("UPDATE approvals SET answer = 'granted'")


@pytest.mark.parametrize(
    ("name", "threshold"), [("format_1/model", 10_000), ("format_3/review", None)]
)
def test_a_budget_answers_for_large_calls_only_where_it_did(name, threshold, project):
    shutil.copytree(STORED / name, project, dirs_exist_ok=True)
    with Run.open("run") as run:
        assert run.status().settings.cost_threshold == threshold
