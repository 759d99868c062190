"""Steps from a command's errors."""

import asyncio
import shutil
from collections import defaultdict

import pytest

from harness import Propose, Run, Settings, Status, Untrusted, UsageError
from tests.task.agent.kit import DUMP, fake, seen
from tests.task.kit import ANYWHERE, call, finish, kill_at, task

LINT = "! grep -n bad *.txt /dev/null"
FIX = call("edit", path="{file}", old="bad", new="good")
# Both files of a level must be good before the next level is looked at.
IN_LEVELS = "for n in 1 2 3 4 5 6; do ! grep -sn bad a$n.txt b$n.txt | grep . || exit 1; done"


def write(project, **texts):
    for name, text in texts.items():
        (project / f"{name}.txt").write_text(text)


def lint(*lines, command=LINT, isolate=True, **settings):
    return task(*lines, each_error=command, allow=ANYWHERE, isolate=isolate, **settings)


def command_runs(run):
    return sum(row.tool == "check" for row in run.audit())


class Writer:
    """Writes the given files for a step, once so many steps `together` have begun."""

    def __init__(self, writes=None, together=1):
        self.writes, self.shown = writes or {}, {}
        self.barriers = defaultdict(lambda: asyncio.Barrier(together))

    async def propose(self, observation):
        file, turn = observation.file, len(observation.turns)
        if not turn:
            self.shown[file] = observation.errors
            await self.barriers[file[1:]].wait()
        writes = list(self.writes.get(file, {file: "good\n"}).items())
        if turn < len(writes):
            return Propose("write", dict(zip(("path", "content"), writes[turn], strict=True)))
        return Propose("finish")


@pytest.mark.parametrize("isolate", [True, False])
def test_each_file_with_errors_is_a_step_that_costs_one_run_of_the_command(project, isolate):
    write(project, a="bad\n", b="fine\n", c="fine\nbad\n")
    run = lint(FIX, isolate=isolate)
    ended = finish(run)
    assert ended.status == Status.CANDIDATE_READY
    assert [step.source for step in ended.steps] == ["a.txt", "c.txt"]
    assert ended.to_json()["errors"] == {"rounds": [2], "left": 0}
    assert "Errors: 2 → 0, in 1 round" in run.report()
    assert command_runs(run) == 3


def test_a_step_claims_only_its_own_file_while_the_command_still_fails(project):
    write(project, a="bad\n", b="bad\n")
    run = lint(FIX)
    finish(run)
    lines = [check.line for id in ("S01", "S02") for check in run.show(id).checks]
    assert lines == [f"check passed: {LINT} (no error in a.txt)", f"check passed: {LINT}"]


def test_a_step_sees_its_errors_as_they_are_and_a_cured_one_asks_nobody(project):
    write(project, a="bad\n", b="bad\n", c="bad\n")
    writer = Writer({"a.txt": {"a.txt": "good\n", "b.txt": "good\n", "c.txt": "moved\nbad\n"}})
    ended = finish(lint(), proposer=writer)
    assert (ended.status, ended.unchanged) == (Status.CANDIDATE_READY, 1)
    assert writer.shown == {"a.txt": "a.txt:1:bad", "c.txt": "c.txt:2:bad"}


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ({"a.txt": "\nbad\n"}, "1 error in its file; a.txt: bad"),
        ({"a.txt": "good\n", "b.txt": "bad\n"}, "1 error newly caused elsewhere; b.txt: bad"),
        ({"a.txt": "good\n", "hook": "echo b.txt:1: warning; kill -9 $$"}, "it crashed"),
        ({"a.txt": "good\n", "hook": "echo no config; exit 2"}, "path and line: no config"),
    ],
)
def test_a_step_fails_unless_the_command_shows_it_has_done_no_harm(project, written, reason):
    write(project, a="bad\n", b="fine\n")
    run = lint(command=f'eval "$(cat hook 2>/dev/null)"; {LINT}')
    ended = finish(run, proposer=Writer({"a.txt": written}))
    assert (ended.status, len(ended.steps), ended.errors.left) == (Status.BLOCKED, 1, 1)
    assert reason in ended.steps[0].reason
    assert (project / "a.txt").read_text() == "bad\n"


def test_a_failed_step_is_done_once_another_has_cured_its_file(project):
    write(project, a="bad\n", b="bad\n")
    writer = Writer({"a.txt": {}, "b.txt": {"a.txt": "good\n", "b.txt": "good\n"}})
    assert finish(lint(), proposer=writer).status == Status.CANDIDATE_READY


@pytest.mark.parametrize(("levels", "reason"), [(2, ""), (6, "not clean after 5 rounds: 2 errors")])
def test_errors_that_show_only_in_the_combined_result_get_further_rounds(project, levels, reason):
    write(project, **{f"{side}{n + 1}": "bad\n" for side in "ab" for n in range(levels)})
    ended = finish(lint(command=IN_LEVELS, jobs=2), proposer=Writer(together=2))
    assert ended.status == (Status.BLOCKED if reason else Status.CANDIDATE_READY)
    assert ended.reason.startswith(reason)
    assert ended.errors.rounds == [2] * min(levels, 5)


def test_the_count_falls_as_steps_end_though_none_begins(project, until):
    write(project, a="bad\n", b="bad\n", c="bad\n")
    run = task(FIX, each_error=LINT, isolate=True, jobs=3, approvals="wait").start()
    until(lambda: len(run.status().approvals) == 3)
    for done, name in enumerate(["a.txt", "b.txt"], 1):
        run.approve(name)
        until(lambda done=done: run.status().counts["done"] == done)
        assert run.status().errors.left == 3 - done


def test_a_sample_and_a_skip_apply_to_steps_that_are_yet_to_be_found(project):
    write(project, a="bad\n", b="bad\n", c="bad\n")
    run = lint(FIX, retries=2)
    run.steer("skip c.txt")
    run.sample(1)
    ended = finish(run)
    assert (ended.status, ended.errors.left) == (Status.STOPPED, 2)
    ended = finish(run)
    assert (ended.status, len(ended.steps)) == (Status.BLOCKED, 3)
    assert "gain nothing: 1 error left; c.txt" in ended.reason


@pytest.mark.parametrize("verb", ["undo", "reject"])
def test_the_count_is_unknown_once_a_step_is_taken_back(project, verb):
    write(project, a="bad\n", b="bad\n")
    run = lint(FIX)
    finish(run)
    run.undo("a.txt") if verb == "undo" else run.reject("no", "a.txt")
    assert run.status().errors.left is None
    assert "Errors: 2 at first; not counted since" in run.report()
    ended = finish(run)
    assert (ended.status, ended.errors.left) == (Status.CANDIDATE_READY, 0)


def test_failed_steps_are_grouped_applied_and_mended_by_hand(project):
    write(project, a="bad\n", b="bad\n")
    run = lint(call("edit", path="{file}", old="bad", new="so bad"))
    finish(run)
    assert [group.steps for group in run.failures()] == [("S01", "S02")]
    run.apply("a.txt")
    assert run.status().errors.left is None
    assert "1 error in its file" in run.recheck("a.txt").refused["S01"]
    for name, status, left in [("a", Status.BLOCKED, 1), ("b", Status.CANDIDATE_READY, 0)]:
        write(project, **{name: "good\n"})
        assert run.recheck(f"{name}.txt").refused == {}
        assert (run.status().status, run.status().errors.left) == (status, left)


def test_another_agent_is_shown_the_errors_and_judged_by_them(project):
    write(project, a="bad\n")
    agent = fake([DUMP, ["replace", "{file}", "bad", "good"]])
    ended = finish(task(each_error=LINT, agent=agent, allow=("agent:*", *ANYWHERE)))
    assert (ended.status, ended.errors.left) == (Status.CANDIDATE_READY, 0)
    assert "a.txt:1:bad" in str(seen("a.txt"))


@pytest.mark.parametrize(
    ("command", "twin"), [(f"(cd 'web' && {LINT})", True), ("env --chdir=web sh lint", False)]
)
def test_paths_may_start_at_a_folder_that_the_command_names(project, command, twin):
    (project / "web").mkdir()
    (project / "web/lint").write_text(LINT)
    write(project / "web", a="bad\n")
    if twin:
        write(project, a="fine\n")
    ended = finish(lint(FIX, command=command))
    assert (ended.status, ended.steps[0].source) == (Status.CANDIDATE_READY, "web/a.txt")


def test_a_kill_keeps_the_round(project):
    write(project, a="bad\n", b="bad\n")
    run = lint(FIX)
    kill_at(run, 4)
    ended = finish(run)
    assert (ended.status, len(ended.steps)) == (Status.CANDIDATE_READY, 2)
    assert ended.errors.line == "2 → 0, in 1 round"


@pytest.mark.parametrize(
    ("command", "status", "reason"),
    [
        ("echo a.txt:1: warning: odd", Status.CANDIDATE_READY, "reports no errors"),
        ("no-such-linter", Status.BLOCKED, "exit code 127"),
        ("no-such-linter; true", Status.BLOCKED, "a part of it failed: /bin/sh"),
        ("echo 'error TS5023: no such option'; true", Status.BLOCKED, "failed: error TS5023"),
        ("echo 'src/x.ts(1,2): error TS1: odd'; true", Status.BLOCKED, "failed: src/x.ts"),
        ("false", Status.BLOCKED, "it printed nothing"),
        ("echo a.txt:1: bad; echo 'Traceback (most recent'; false", Status.BLOCKED, "it crashed"),
        ("echo /bin/sh:1: bad; false", Status.BLOCKED, "gain nothing: 1 error left"),
        ("echo good > a.txt", Status.BLOCKED, "it changes a.txt"),
        ("sleep 600", Status.BLOCKED, "no result within"),
    ],
)
def test_a_command_that_names_no_file_makes_no_step(project, command, status, reason):
    write(project, a="bad\n")
    ended = finish(lint(FIX, command=command, timeout=0.1 if "sleep" in command else 120))
    assert (ended.status, ended.steps) == (status, [])
    assert reason in ended.reason


def test_the_command_of_a_run_from_elsewhere_needs_trust(project):
    folder = lint(FIX).folder.path
    shutil.copytree(folder, project.parent / "copy")
    with Run.open(project.parent / "copy") as copy, pytest.raises(Untrusted) as refused:
        copy.start()
    assert f"check: {LINT}" in refused.value.concerns


@pytest.mark.parametrize(
    ("each", "settings", "message"),
    [
        ([], {"each_error": " "}, "is empty"),
        ([], {"each_error": "mypy {file}"}, "whole project"),
        (["*.txt"], {"each_error": LINT}, "leave out --each"),
        ([], {"each_error": LINT, "isolate": False, "jobs": 2}, "--jobs 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(project, each, settings, message):
    write(project, a="bad\n")
    with pytest.raises(UsageError, match=message):
        Run.task("Fix it", each=each, settings=Settings(**settings))
