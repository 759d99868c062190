"""What earlier formats kept of searching, screening and a model's answers, in format 4."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harness import Run
from harness.journal import database, spending
from harness.journal.research import literature
from harness.journal.research.literature import RecordsFile

STORED = Path(__file__).parents[1]


@pytest.fixture
def stored(project):
    """Copy a stored project here, change it in its old format, and return its database's path."""

    def copy(name, statement, *rows):
        shutil.copytree(STORED / name, project, dirs_exist_ok=True)
        with closing(sqlite3.connect(project / "run/cockpit.db")) as db, db:
            db.executemany(statement, rows)
        return project / "run/cockpit.db"

    return copy


def test_records_and_queries_keep_their_values(stored):
    file = {"count": 2, "broken": ["entry 3"], "missing": [], "seen": {"a/1": ["S01", True]}}
    facts = {
        "records": {"z.ris": file, "a.ris": file},
        "queries": ["sleep", '"jet lag"'],
    }
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    path = stored("format_3/review", "REPLACE INTO facts VALUES (?, ?)", *rows)
    with closing(database.connect(path)) as db:
        files = list(literature.records_files(db).items())
        assert files == [("z.ris", RecordsFile(**file)), ("a.ris", RecordsFile(**file))]
        assert literature.made_queries(db) == facts["queries"]


def test_a_reply_in_a_private_file_is_still_paid_for(stored):
    statement = "UPDATE calls SET answer = 'private:' || id WHERE key = ?"
    with closing(database.connect(stored("format_3/review", statement, ["followup/1/2"]))) as db:
        paid = spending.paid_under(db, "followup/")
    assert [each.is_private for each in paid.values()] == [False, True, False]


@pytest.mark.parametrize(
    ("statement", "is_shown"),
    [
        ("UPDATE attempts SET model = model WHERE step = ?", True),
        ("UPDATE attempts SET model = NULL, started_at = '9999' WHERE step = ?", False),
        ("DELETE FROM findings WHERE step = ?", False),
    ],
)
def test_an_answer_of_format_1_does_not_outlive_its_findings(stored, statement, is_shown):
    stored("format_1/model", statement, ["S01"])
    with Run.open("run") as run:
        assert ("The sources agree." in run.report()) == is_shown


def test_the_causes_of_doubt_become_values(stored):
    causes = {
        "the criteria leave no room for the source in a call": "no_room",
        "the call failed": "call_failed",
        "the reply was malformed": "malformed",
        "the model was unsure": "unsure",
        "the quote against it is not in the source": "false_quote",
    }
    statement = "REPLACE INTO screenings VALUES (?, '[]', 'doubt', '', ?)"
    rows = [(f"S9{n}", sentence) for n, sentence in enumerate(causes)]
    with closing(database.connect(stored("format_3/review", statement, *rows))) as db:
        found = [literature.screening(db, step, ()).doubt for step, _ in rows]
    assert found == list(causes.values())


def test_a_stored_call_that_got_no_reply_is_no_longer_spent(stored):
    statement = (
        "INSERT INTO calls (time, key, model, input_tokens, output_tokens, cost, estimated)"
        " VALUES ('', 'lost', 'm', ?, 0, '0.5', 1)"
    )
    with closing(database.connect(stored("format_3/review", statement, [10**7]))) as db:
        spent = spending.total(db)
    assert 0 < spent.tokens < 10**7
    assert spent.maybe_billed.to_json() == {"tokens": 10**7, "cost": 0.5}
