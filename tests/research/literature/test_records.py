import shutil
from collections import defaultdict

import pytest

from cockpit.tui import home
from harness import Run, Settings, UsageError

QUESTION = "What does tea do to sleep?"
TITLE = "Evening tea and the sleep of nurses"


def ris(title, *lines, author="Obi, Ada"):
    return "\n".join(
        ["TY  - JOUR", f"TI  - {title}", f"AU  - {author}", "PY  - 2021", *lines, "ER  - \n"]
    )


def finish(run):
    return {step.source: (step.state, step.reason) for step in run.start().wait().steps}


def test_records_become_sources_and_each_work_is_read_once(project, findings):
    (project / "full.txt").write_text("Tea shortened sleep by an hour in the whole trial.")
    (project / "a.ris").write_text(
        ris(TITLE, "DO  - 10.5555/a", "AB  - Tea delays sleep.")
        + ris("Tea at noon", "AB  - Tea at noon left sleep alone.", "L1  - gone.pdf")
        + ris("Only a title", "UR  - https://example.org/x", author="Wei, Li")
        + "TY  - JOUR\nER  - \n"
    )
    (project / "b.bib").write_text(
        "@article{x, doi={10.5555/A}}\n"
        f"@article{{y, title={{{TITLE.upper()}.}}, year=2021, file={{full.txt}}}}"
    )
    with Run.research(QUESTION, records=["a.ris", "b.bib"]) as run:
        assert finish(run) == {
            "Obi 2021": ("done", ""),
            "Obi 2021 (2)": ("done", ""),
            "Wei 2021": ("done", ""),
        }
        assert {(row["source"], row["locator"]) for row in findings(run)} >= {
            ("Obi 2021", "line 1"),
            ("Obi 2021 (2)", "abstract"),
        }
        report = run.folder.report.read_text()
        for words in (
            "2 duplicate records (1 by DOI, 1 by title and year)",
            "a.ris, line 21: it has no title",
            "1 attached file not found: gone.pdf",
            "Partial: 3 of 3 sources done, 1 record unreadable, 1 attached file not found;",
            "; 1 abstract only, 1 title only**",
        ):
            assert words in report
        assert run.records_problems() == [
            "a.ris, line 21: it has no title",
            "a.ris: attached file not found: gone.pdf",
        ]
        rows = run.table().rows
        assert rows[0].cells[0].extent == ""
        assert rows[1].cells[0].text.endswith("(abstract only)")
        assert rows[2].cells[0].text.endswith("(title only)")
        assert [run.original(row.step) for row in rows] == ["full.txt", "", "https://example.org/x"]
        assert run.preview("redo Wei 2021") == "would redo 1: S03"
        assert run.preview("redo nurses") == "would redo 1: S01"
        assert not run.verify()
        (project / "full.txt").write_text("Something else.")
        assert run.verify() == ["full.txt has changed since it was read"]


def test_a_record_and_a_named_file_of_the_same_work_are_one_source(project):
    (project / "papers").mkdir()
    (project / "papers/a.md").write_text("---\ndoi: 10.5555/a\n---\nTea delays sleep.")
    (project / "papers/b.txt").write_text("Tea does nothing to sleep.")
    (project / "papers/all.ris").write_text(ris(TITLE, "DO  - 10.5555/a") + ris("B", "L1  - b.txt"))
    with Run.research(QUESTION, ["papers"], records=["papers/all.ris"]) as run:
        assert list(finish(run)) == ["papers/a.md", "papers/b.txt"]
        run.refresh()
        assert len(finish(run)) == 2
        assert "2 duplicate records (1 by DOI, 1 by file)" in run.folder.report.read_text()


def test_records_are_added_in_mid_run_and_read_afresh(project):
    first = ris("Tea", "AB  - Tea delays sleep.")
    (project / "a.ris").write_text(first)
    (project / "b.ris").write_text(ris(TITLE, "AB  - Tea ruins sleep.", author="Wei, Li"))
    with Run.research(QUESTION, records=["a.ris"]) as run:
        added, absent = run.steer("add records b.ris", at=1), run.steer("add records c.ris", at=1)
        assert list(finish(run)) == ["Obi 2021", "Wei 2021"]
        assert run.receipt(added).merge_note == "added 1 from b.ris: S02"
        assert run.receipt(absent).merge_note == "no records added: no such file or folder: c.ris"
        (project / "full.txt").write_text("Tea delays sleep by an hour.")
        attached = first.replace("ER ", "L1  - full.txt\nER ")
        (project / "a.ris").write_text(ris("New", "AB  - Tea.", author="Roe, Tom") + attached)
        run.refresh()
        assert list(finish(run)) == ["Obi 2021", "Wei 2021", "Roe 2021"]
        assert {step.id: step.attempts for step in run.status().steps} == {
            "S01": 2,
            "S02": 1,
            "S03": 1,
        }
        assert "duplicate record" not in run.folder.report.read_text()


def test_an_attachment_outside_the_project_needs_the_gates_leave(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "private.txt"
    outside.write_text("Tea and sleep, in private.")
    (project / "a.ris").write_text(ris("Tea", "AB  - Tea delays sleep.", f"L1  - {outside}"))
    with Run.research(QUESTION, records=["a.ris"], settings=Settings(approvals="deny")) as run:
        finish(run)
        report = run.folder.report.read_text()
        assert "in private" not in report
        assert "reading it was denied" in report


def test_a_run_needs_sources_or_usable_records(project):
    with pytest.raises(UsageError, match="at least one source"):
        Run.research(QUESTION)
    with pytest.raises(UsageError, match="no such file"):
        Run.research(QUESTION, records=["absent.ris"])
    assert not Run.folders()


def test_a_run_from_elsewhere_names_the_attachments_outside_its_project(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "paper.txt"
    outside.touch()
    (project / "a.ris").write_text(ris("Tea", f"L1  - {outside}"))
    with Run.research(QUESTION, records=["a.ris"]) as run:
        copy = shutil.copytree(run.folder.path, project / "copy")
    with Run.open(copy) as copied:
        assert copied.concerns() == [f"source outside the project: {outside}"]


def test_the_screens_form_reads_only_the_records_if_it_is_given_no_source(project):
    (project / "a.ris").write_text(ris("Tea", "AB  - Tea delays sleep."))
    (project / "other.txt").write_text("Tea.")
    values = defaultdict(str, goal=QUESTION, records="a.ris")
    with home.start("research", values, isolate=False, split=False, skim=False, batch=False) as run:
        assert [step.source for step in run.wait().steps] == ["Obi 2021"]
