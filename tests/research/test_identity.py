"""A source is known by its content: renamed, vanished and changed sources."""

import io
import json
import os
import shutil

import openpyxl
import pytest

from harness.research import identity

QUESTION = "When was the lease signed? [date]"
CHANGED = "the source has changed since it was read"


def leases(number):
    return {f"{n:02}.txt": f"The lease was signed on {n + 1} May 2014.\n" for n in range(number)}


@pytest.fixture
def run(research):
    run = research(QUESTION, leases(4))
    run.start().wait()
    return run


def refreshed(run, **options):
    instruction = run.refresh(**options)
    run.start().wait()
    return run.receipt(instruction).merge_note


def rows(run):
    return [(r.step.source, r.cells[0].text, bool(r.exclusion)) for r in run.table().in_step_order]


def test_a_renamed_source_keeps_its_row_its_correction_and_its_exclusion(run, project, findings):
    run.set("S01", "Q1", "2014-06-13", quotes=["signed on 1 May 2014"])
    run.exclude("S02", reason="a draft")
    (project / "docs/00.txt").rename(project / "docs/first.txt")
    shutil.copy(project / "docs/01.txt", project / "docs/second.txt")
    (project / "docs/01.txt").unlink()
    assert "docs/00.txt is now docs/first.txt" in refreshed(run)
    assert rows(run) == [
        ("docs/first.txt", "2014-06-13", False),
        ("docs/second.txt", "2014-05-02", True),
        ("docs/02.txt", "2014-05-03", False),
        ("docs/03.txt", "2014-05-04", False),
    ]
    assert {step.attempts for step in run.status().steps} == {1}
    assert {row["source"] for row in findings(run) if row["step"] == "S01"} == {"docs/first.txt"}
    assert run.verify() == []


def test_a_source_that_was_excluded_unread_stays_so_under_a_new_name(research, project):
    run = research(QUESTION, leases(2))
    run.exclude("S02", reason="private")
    run.start().wait()
    (project / "docs/01.txt").rename(project / "docs/other.txt")
    refreshed(run)
    assert rows(run)[1:] == [("docs/other.txt", "not read", True)]


def test_copies_that_move_together_each_keep_their_own_row(research, project):
    run = research(QUESTION, dict.fromkeys(["a.txt", "b.txt", "c.txt"], leases(1)["00.txt"]))
    run.start().wait()
    shutil.copytree(project / "docs", project / "moved")
    shutil.rmtree(project / "docs")
    run.steer("add moved")
    run.start().wait()
    assert [row[0] for row in rows(run)] == ["moved/a.txt", "moved/b.txt", "moved/c.txt"]
    assert run.verify() == []


def test_a_source_that_was_dropped_gets_its_row_back_under_a_new_name(run, project):
    (project / "docs/00.txt").rename(project / "away.txt")
    refreshed(run)
    (project / "away.txt").rename(project / "docs/back.txt")
    refreshed(run)
    assert len(rows(run)) == 4 and rows(run)[0] == ("docs/back.txt", "2014-05-01", False)


def test_when_many_sources_vanish_nothing_changes_until_a_person_drops_them(run, project, events):
    (project / "docs/00.txt").write_text("The lease is void.")
    run.start().wait()
    before = rows(run)
    assert CHANGED in before[0][1]
    for name in ("00.txt", "01.txt", "02.txt"):
        (project / "docs" / name).unlink()
    (project / "docs/new.txt").write_text("The lease was signed on 9 June 2015.")
    assert "nothing was changed: 3 sources are gone at once" in refreshed(run)
    last = events(run, "verification")[-1]
    assert rows(run) == before and not last.ok and "--drop-missing" in last.detail
    refreshed(run, drop_missing=True)
    assert [step.state for step in run.status().steps].count("failed") == 3
    assert len(rows(run)) == 5 and run.verify() == []


def test_a_plain_resume_flags_a_changed_source_in_every_view(run, project, events, findings):
    file = project / "docs/00.txt"
    was = file.stat()
    file.write_text(file.read_text().replace("2014", "2019"))
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
    (project / "docs/01.txt").unlink()
    ended = run.start().wait()
    assert ended.status == "candidate_ready" and "changed" in ended.reason

    last = events(run, "verification")[-1]
    assert not last.ok and "docs/00.txt has changed since it was read" in last.detail
    assert [row.cells[0].mark for row in run.table().in_step_order] == ["!", "!", "", ""]
    assert [cell["source_changed"] for cell in run.table().to_json()] == [True, True, False, False]
    assert {row["step"] for row in findings(run) if row.get("source_changed")} == {"S01", "S02"}
    for text in (run.folder.report.read_text(), run.report("html"), run.report("csv", table=True)):
        assert CHANGED in text and "the source is gone since it was read" in text
    assert "source_changed" in run.report("csv")
    assert CHANGED in json.dumps(
        [*openpyxl.load_workbook(io.BytesIO(run.export("xlsx")))["Table"].values], default=str
    )
    assert len(run.verify()) == 2

    refreshed(run)
    assert rows(run)[0][1] == "2019-05-01" and events(run, "verification")[-1].ok


def test_a_resume_opens_only_the_files_that_were_touched(run, project, events, monkeypatch):
    opened, hash_file = [], identity.hash_file
    monkeypatch.setattr(identity, "hash_file", lambda p: opened.append(p.name) or hash_file(p))
    os.utime(project / "docs/02.txt", (1, 1))
    for _ in range(2):
        run.start().wait()
    assert opened == ["02.txt"] and events(run, "verification")[-1].ok


def test_an_export_tells_of_sources_that_have_changed_since_the_run_ended(run, project):
    (project / "docs/00.txt").write_text("The lease is void.")
    assert "Out of date: 00.txt has changed" in run.report() and CHANGED in run.report(
        "csv", table=True
    )
    shutil.rmtree(project / "docs")
    assert "Gone since they were read: 4 sources" in run.report("html")


def test_an_excluded_source_may_go(run, project):
    run.exclude("S01")
    (project / "docs/00.txt").unlink()
    assert run.start().wait().status == "candidate_ready" and run.verify() == []
