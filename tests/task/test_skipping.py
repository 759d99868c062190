import asyncio
import threading
from operator import attrgetter

import pytest

from harness import Extensions, Propose, Status, StepState
from harness.task import apply
from tests.task.kit import ANYWHERE, CONFIG, FIXED, call, events, results, task

FIX = call("edit", path="{file}", old="30", new="5")


class Stuck:
    """Edits its file, and then never answers in the first attempt at the first file."""

    def __init__(self):
        self.stuck, self.release = threading.Event(), threading.Event()
        self.first_turns = []

    async def propose(self, seen):
        if not seen.turns:
            self.first_turns.append((seen.file, seen.attempt))
            return Propose("edit", {"path": seen.file, "old": "30", "new": "5"})
        assert seen.turns[-1].ok
        while (seen.file, seen.attempt) == ("conf/000.json", 1) and not self.release.is_set():
            self.stuck.set()
            await asyncio.sleep(0.01)
        return Propose("finish", {})


def stuck_run(**settings):
    run, proposer = task(each=["conf/*"], allow=ANYWHERE, **settings), Stuck()
    run.start(Extensions(proposer=proposer))
    assert proposer.stuck.wait(60)
    return run, proposer, run.status().steps[0].id


def receipt(run, text, until):
    before = len(events(run, "steering_applied"))
    run.steer(text)
    until(lambda: len(events(run, "steering_applied")) > before)
    return events(run, "steering_applied")[-1].merge_note


def test_a_skip_cancels_an_isolated_step_and_unskip_starts_it_afresh(project, configs, until):
    configs(conf=2)
    run, proposer, id = stuck_run(isolate=True)
    assert receipt(run, f"skip {id}", until) == f"skipped 1 in flight: {id}"
    assert run.wait().status == Status.CANDIDATE_READY
    assert results(run) == {"conf/000.json": "skipped", "conf/001.json": "changed"}
    assert (project / "conf/000.json").read_text() == CONFIG
    ended = events(run, "step_finished")[0]
    assert (ended.step, ended.state, ended.reason) == (id, StepState.SKIPPED, "instruction #1")

    run.steer(f"unskip {id}")
    assert run.start(Extensions(proposer=proposer)).wait().status == Status.CANDIDATE_READY
    assert proposer.first_turns[-1] == ("conf/000.json", 2)
    assert (project / "conf/000.json").read_text() == FIXED
    assert run.verify() == []


def test_a_step_that_works_in_place_is_not_cancelled(configs, until):
    configs(conf=2)
    run, proposer, id = stuck_run()
    assert receipt(run, f"skip {id}", until) == f"1 already started: {id}"
    proposer.release.set()
    run.wait()
    assert results(run)["conf/000.json"] == "changed"


def test_a_skip_ends_a_check_that_is_running(configs, until):
    configs(conf=1)
    slow = "grep -q 30 {file} || sleep 600"
    run = task(FIX, each=["conf/*"], isolate=True, allow=ANYWHERE, checks=[slow]).start()
    until(lambda: events(run, "tool_result") and events(run, "proposal")[-1].tool == "finish")
    run.steer("skip all")
    run.wait()
    assert results(run) == {"conf/000.json": "skipped"}


@pytest.mark.parametrize(
    ("held", "note", "text"),
    [("diffs", "skipped 1 in flight", CONFIG), ("disk.write", "1 already started", FIXED)],
)
def test_a_diff_is_applied_whole_or_not_at_all(
    project, configs, until, monkeypatch, held, note, text
):
    configs(conf=1)
    reached, release, real = threading.Event(), threading.Event(), attrgetter(held)(apply)

    def slowly(change, *more):
        if change[0].path.is_relative_to(project):  # Not a write in the view.
            reached.set()
            release.wait(60)
        return real(change, *more)

    monkeypatch.setattr(f"harness.task.apply.{held}", slowly)
    run = task(FIX, each=["conf/*"], isolate=True, allow=ANYWHERE).start()
    assert reached.wait(60)
    assert receipt(run, "skip all", until).startswith(note)
    release.set()
    run.wait()
    assert (project / "conf/000.json").read_text() == text
    assert run.verify() == []
