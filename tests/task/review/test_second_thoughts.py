"""What a task makes of a person who changes their mind between one loop and the next."""

import json
import time

import pytest

from harness import Extensions, Propose, Run, Settings
from harness.engine.safepoint import POLL_SECONDS, SafePoint

EDIT = {"tool": "write", "args": {"path": "{file}", "content": "new\n"}}
OWN_FILE = ("write:{file}",)


@pytest.fixture
def task(project):
    def start(*proposals, each=("*.txt",), **settings):
        for name in ("a.txt", "b.txt"):
            (project / name).write_text("old\n")
        (project / "script").write_text("\n".join(map(json.dumps, proposals)))
        in_place = Settings(isolate=False, **settings)
        run = Run.task("Renew them", each=each, script="script", settings=in_place)
        run.start().wait()
        return run

    return start


def test_a_check_added_later_runs_on_the_finished_steps(task):
    run = task(EDIT, allow=OWN_FILE)
    run.configure(checks=("grep newer {file}",))
    ended = run.start().wait()
    assert ended.status == "blocked"
    assert ended.reason.startswith(
        "on the combined result, a check failed: exit code 1 (grep newer"
    )


def test_a_step_skipped_midway_blocks_until_its_edits_are_undone(task, project):
    backup = {"tool": "write", "args": {"path": "{file}.bak", "content": ""}}
    run = task(EDIT, backup, allow=OWN_FILE, approvals="defer")
    run.steer("skip all")
    assert "skipped midway, with unchecked edits: S01" in run.start().wait().reason
    run.undo()
    assert run.start().wait().status == "candidate_ready"
    assert (project / "a.txt").read_text() == "old\n"


def test_a_persons_denial_outlasts_later_grants_and_guidance(task, project):
    run = task(EDIT, approvals="defer")
    run.deny(run.status().approvals[0].id, "never touch a")
    run.configure(allow=OWN_FILE)
    run.start().wait()
    run.steer("keep comments")
    assert run.start().wait().status == "blocked"
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["old\n", "new\n"]


def test_a_refresh_takes_new_files_and_repeats_no_step(task, project):
    run = task(EDIT, allow=OWN_FILE)
    (project / "c.txt").write_text("old\n")
    run.refresh()
    run.start().wait()
    assert [e.step for e in run.events() if e.event == "step_started"] == ["S01", "S02", "S03"]


def test_a_task_of_one_step_hears_a_stop_among_other_words(task):
    run = task({"tool": "finish"}, each=())
    assert run.preview("stop, skip the tests").startswith("would stop the run; would keep as")


def test_a_redo_that_has_not_begun_is_called_off_by_a_skip(task):
    run = task(EDIT, allow=OWN_FILE)
    run.steer("redo all")
    run.steer("skip S02")
    assert [step.attempts for step in run.start().wait().steps] == [2, 1]


def test_a_pause_that_is_over_at_once_does_not_end_the_run(project, monkeypatch):
    class Fidget:
        async def propose(self, observation):
            if len(observation.turns) == 3:
                return Propose("finish")
            run.pause()
            return Propose("list", {"path": "."})

    def briefly(self, *why, pause=SafePoint.pause):
        pause(self, *why)
        run.unpause()
        time.sleep(2 * POLL_SECONDS)  # The loop's next safe point is now right behind.

    monkeypatch.setattr(SafePoint, "pause", briefly)
    run = Run.task("Look around")
    assert run.start(Extensions(proposer=Fidget())).wait().status == "candidate_ready"
