"""What `verify` notices."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

DOCS = {
    "a.md": "Lunch is at noon.\n\nThe pump failed because its seal had worn through.\n",
    "b.md": "The garden party is in June.\n",
}


@pytest.fixture
def run(research):
    run = research("Why did the pump fail?", DOCS)
    assert run.verify() == ["there is no report yet: the run has not reached an ending"]
    run.start().wait()
    assert run.verify() == []
    return run


@pytest.mark.parametrize(
    ("name", "old", "new", "problem"),
    [
        ("report", "> The pump failed", "> The pump never failed", "does not: > The pump never"),
        ("report", "“The pump failed", "“The pump never failed", "true report: | S01 | a.md"),
        ("report", "— a.md", "— b.md", "through. > > — b.md"),
        ("report", "## Sources", "> It was sabotage.\n\n## Sources", "does not: > It was sabotage"),
        ("report", "[F1]", "[F9]", "line 3 [F9]"),
        ("report", "2 of 2 sources", "20 of 20 sources", "covers 2 of 2"),
        ("report", "0 failed", "1 failed", "true counts: 2 done"),
        ("report", "no matching passage in 1", "no matching passage in 0", "true counts for Q1"),
        (
            "report",
            "| b.md | done |",
            "| b.md | not reached |",
            "true report: | S02 | b.md | done |",
        ),
        ("report", "without a language model", "by hand", "who read the sources"),
        ("report", "## Sources", "It was sabotage [F9].\n\n## Sources", "It was sabotage [F9]."),
        ("report", "## Sources", "It was sabotage [F1].\n\n## Sources", "It was sabotage [F1]."),
        ("report", "## Sources", "## Files", "differs from the record at line"),
        ("findings", "worn through", "melted", "is not in docs/a.md"),
        ("findings", "line 3", "line 1", "at line 3, not line 1"),
        ("findings", "docs/a.md", "docs/b.md", "docs/b.md was not read for Q1"),
        ("findings", '"start":', '"start":null,"was":', "line 1: it is not a finding"),
        ("findings", '"start":', f'"start":{10**30},"was":', "is not in docs/a.md"),
        ("findings", "{", "", "line 1: it is not a finding"),
    ],
)
def test_tampering_is_named_even_if_the_hash_is_forged_too(run, name, old, new, problem):
    path = getattr(run.folder, name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    *problems, edited = run.verify()
    assert edited == f"{path.name} has been changed since the host wrote it"
    assert any(problem in found for found in problems), problems
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        forged = hashlib.sha256(path.read_bytes()).hexdigest()
        db.execute(f"UPDATE published SET {name}_hash = ?", (forged,))
    assert run.verify() == problems


def test_any_other_edit_is_told_by_the_hash(run):
    path = run.folder.findings
    path.write_text(path.read_text().replace('"end":', f'"end":{10**30},"was":'))
    assert run.verify() == [f"{path.name} has been changed since the host wrote it"]


def test_instructions_given_or_withdrawn_since_the_report_are_no_mismatch(research):
    run = research("Why did the pump fail?", DOCS)
    waiting = run.steer("prefer figures", at=50)
    run.start().wait()
    run.steer("prefer dates")
    assert run.verify() == []
    run.unsteer(waiting)
    assert run.verify() == []


def test_a_missing_report_is_a_problem(run):
    run.folder.report.unlink()
    assert run.verify() == ["report.md cannot be read: No such file or directory"]


def test_a_stored_text_that_was_changed_is_named(run):
    with closing(sqlite3.connect(run.folder.database)) as db, db:
        db.execute("UPDATE documents SET text = replace(text, 'noon', 'dawn')")
    assert run.verify() == ["the stored text of docs/a.md has been changed"]


def test_originals_that_changed_or_went_are_named(run, project):
    (project / "docs/a.md").write_text("All is well.\n")
    (project / "docs/b.md").unlink()
    assert run.verify() == [
        "docs/a.md has changed since it was read",
        "docs/b.md is gone since it was read",
    ]
