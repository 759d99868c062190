"""Review by file: looking at steps, accepting and rejecting them, and mending them by hand."""

from pathlib import Path

import pytest

from harness import Status, StepState
from tests.task.kit import ANYWHERE, CHECK, CONFIG, FIXED, call, events, finish, task

FIX = call("edit", path="{file}", old="30", new="5")
A, B, C = (Path(f"{name}.json") for name in "abc")


@pytest.fixture(autouse=True)
def _three_files(project):
    for path in (A, B, C):
        path.write_text(CONFIG)


def finished(*lines, **settings):
    settings = {"allow": ANYWHERE, "checks": (CHECK,)} | settings
    run = task(*lines or [FIX], each=["*.json"], **settings)
    run.by = "ada"
    finish(run)
    return run


def verdicts(run):
    return [change.review for change in run.changes()]


def test_a_candidate_is_accepted_with_its_last_step():
    run = finished()
    assert run.select("accepted") == []
    run.accept("a.json")
    assert verdicts(run) == ["accepted", "", ""]
    assert run.select("unreviewed") == ["S02", "S03"]
    assert run.status().status == Status.CANDIDATE_READY
    assert "accepted by ada" in run.folder.report.read_text()
    run.accept("all")
    assert run.status().status == Status.ACCEPTED
    assert [(e.step, e.decided_by) for e in events(run, "step_reviewed")] == [
        (step, "ada") for step in ("S01", "S02", "S03")
    ]
    assert run.verify() == []


def test_a_rejected_step_is_put_back_at_once_and_redone_on_resume():
    run = finished()
    assert run.reject("keep it short", "b.json").files == ["b.json"]
    assert (A.read_text(), B.read_text()) == (FIXED, CONFIG)
    assert run.status().status == Status.REJECTED
    assert run.select("rejected") == ["S02"]
    assert "rejected by ada: keep it short" in run.folder.report.read_text()
    assert run.verify() == []
    assert finish(run).status == Status.CANDIDATE_READY
    assert (B.read_text(), list(run.plan().guidance)) == (FIXED, ["keep it short"])
    assert verdicts(run) == ["", "", ""]


def test_a_failed_step_that_is_mended_by_hand_becomes_done():
    B.write_text(CONFIG.replace("3\n", "4\n"))
    run = finished()
    assert run.status().status == Status.BLOCKED
    assert "retry rule changed" in run.recheck("failed").refused["S02"]
    B.write_text(FIXED)
    receipt = run.recheck("failed")
    assert (receipt.steps, receipt.files) == (["S02"], ["b.json"])
    assert run.step("S02").state == StepState.DONE
    assert run.status().status == Status.CANDIDATE_READY
    assert '+  "retries": 3' in run.report("patch")
    assert "mended by hand by ada" in run.folder.report.read_text()
    assert run.diff("S02").startswith("# S02 b.json: changed, mended by hand by ada\n")
    assert run.verify() == []
