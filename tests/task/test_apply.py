"""One table of behaviours for both workplaces: a change merges with other work, or is refused."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import CheckResult, Propose, Status
from harness.core.states import Cause
from tests.task.kit import ANYWHERE, call, finish, task, tree

FILE = Path("f.py")
FORMATTER = "sed 's/x=/x = /' f.py > f.tmp; cat f.tmp > f.py; rm f.tmp"


def text(x, end="end"):
    return f"x = {x}\n\n\n\n{end}\n"


# What the file holds after each hand edit, given the value that the run has or has not set.
HAND_EDITS = {
    "none": text,
    "elsewhere": lambda x: text(x, "end, by hand"),
    "overlapping": lambda x: text("mine"),
}


@pytest.fixture(autouse=True)
def _repository(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.parent / "gitconfig"))
    git("config", "--global", "user.name", "Ada")
    git("config", "--global", "user.email", "ada@example.org")
    git("init", "-q")
    FILE.write_text(text(1))
    git("add", ".")
    git("commit", "-qm", "Start")


@pytest.fixture(params=[False, True], ids=["in place", "isolated"])
def start(request):
    """Plan a task on the file, in one workplace or the other."""

    def plan(*lines, **settings):
        run = task(*lines, each=["f.py"], isolate=request.param, allow=ANYWHERE, **settings)
        run.by = "ada"
        return run

    plan.isolated = request.param
    return plan


@pytest.fixture(params=HAND_EDITS)
def hand(request):
    return request.param


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def added(diff):
    return [line[1:] for line in diff.splitlines() if line[:1] == "+" and line[:3] != "+++"]


class Setter:
    """Sets x without spaces, and calls `meanwhile` before it finishes."""

    def __init__(self, value=2, meanwhile=lambda: None):
        self.value, self.meanwhile = value, meanwhile

    async def propose(self, seen):
        if not seen.turns:
            return Propose("edit", {"path": "f.py", "old": "x = 1", "new": f"x={self.value}"})
        if len(seen.turns) > 1:
            return Propose("stop")
        self.meanwhile()
        return Propose("finish")


def done(start):
    """A run that has set x to 2, with a formatter as its check."""
    run = start(checks=[FORMATTER])
    assert finish(run, proposer=Setter()).status == Status.CANDIDATE_READY
    return run


def edit_by_hand(hand):
    first, rest = FILE.read_text().split("\n", 1)
    if hand == "elsewhere":
        FILE.write_text(f"{first}\n{rest.replace('end', 'end, by hand')}")
    elif hand == "overlapping":
        FILE.write_text(f"x = mine\n{rest}")


def test_the_disk_the_diff_the_commit_and_undo_agree_on_what_a_formatter_made(start):
    run = done(start)
    assert (FILE.read_text(), run.verify()) == (text(2), [])
    assert added(run.diff()) == added(run.report("patch")) == ["x = 2"]
    run.accept(branch="done")
    assert git("show", "done:f.py") == text(2)
    assert (run.undo().refused, FILE.read_text()) == ({}, text(1))


def test_what_the_check_tool_formats_is_the_steps_too(start):
    edit = call("edit", path="f.py", old="x = 1", new="x=2")
    more = call("edit", path="f.py", old="x = 2", new="x=3")
    run = start(edit, call("check"), more, checks=[FORMATTER])
    finish(run)
    assert added(run.diff()) == ["x = 3"]
    assert (run.undo().refused, FILE.read_text()) == ({}, text(1))


@pytest.mark.parametrize("formats", [False, True])
def test_a_hand_edit_that_is_saved_during_a_check_is_never_taken_back(start, hand, formats):
    class Slow:
        """While it runs for the first time, a person saves the real file."""

        name, to_save = "slow", [hand]

        async def run(self, root, file):
            if self.to_save and "x = 1" not in (root / file).read_text():
                edit_by_hand(self.to_save.pop())
            return CheckResult(True)

    run = start(checks=[FORMATTER] if formats else [])
    finish(run, proposer=Setter(), checks=[Slow()])
    assert "mine" not in run.diff() and "by hand" not in run.diff()
    run.undo()
    assert FILE.read_text() == HAND_EDITS[hand](1)


def test_deliver(start, hand):
    run = start(checks=[FORMATTER])
    finish(run, proposer=Setter(meanwhile=lambda: edit_by_hand(hand)))
    assert FILE.read_text() == HAND_EDITS[hand](2)
    if hand == "overlapping" and start.isolated:
        assert (run.step("S01").cause, run.report("patch")) == (Cause.CONFLICT, "")
    elif hand != "overlapping":
        assert added(run.report("patch")) == ["x = 2"]


def test_fail_and_restore(start, hand):
    run = start(checks=[f"{FORMATTER}; false"], restore_failed=True)
    finish(run, proposer=Setter(meanwhile=lambda: edit_by_hand(hand)))
    assert (run.step("S01").state, FILE.read_text()) == ("failed", HAND_EDITS[hand](1))
    if hand != "overlapping":
        assert (run.step("S01").cause, run.report("patch")) == (Cause.CHECK_FAILED, "")


@pytest.mark.parametrize("rechecked", [False, True], ids=["", "rechecked"])
@pytest.mark.parametrize("verb", ["undo", "reject", "redo", "failed redo"])
def test_take_back(start, hand, verb, rechecked):
    run = done(start)
    edit_by_hand(hand)
    if rechecked:
        assert run.recheck().steps == ["S01"]
    if verb == "undo":
        refused, x = run.undo().refused, 1
    elif verb == "reject":
        refused, x = run.reject("no", "all").refused, 1
    else:
        run.steer("redo all")
        run.configure(checks=[f"{FORMATTER}; ! grep -q bad f.py"])
        finish(run, proposer=Setter(3 if verb == "redo" else "bad"))
        refused, x = "refused" in run.step("S01").reason, 3 if verb == "redo" else 2
    assert (bool(refused), FILE.read_text()) == (hand == "overlapping", HAND_EDITS[hand](x))
    if not refused:
        assert run.verify() == [] or (hand, rechecked) == ("elsewhere", False)
        mended = ["end, by hand"] if rechecked and hand == "elsewhere" else []
        assert added(run.report("patch")) == ([f"x = {x}", *mended] if x > 1 else [])
        subprocess.run(
            ["git", "apply", "--cached", "--allow-empty"],
            input=run.report("patch").encode(),
            check=True,
        )


def test_reapply(start, hand):
    run = done(start)
    git("checkout", "f.py")
    edit_by_hand(hand)
    assert run.reapply().restored == ([] if hand == "overlapping" else ["f.py"])
    assert (FILE.read_text(), run.missing_edits()) == (HAND_EDITS[hand](2), [])


def test_commit(start, hand):
    run = done(start)
    FILE.write_text(text(1))
    edit_by_hand(hand)
    git("commit", "-qam", "By hand", "--allow-empty")
    FILE.write_text(HAND_EDITS[hand](2))
    assert bool(run.accept(commit=True).refused) == (hand == "overlapping")
    assert git("show", "HEAD:f.py") == FILE.read_text() == HAND_EDITS[hand](2)


# The proposal, the check, the file that they change, and how git then lists the change.
KINDS = {
    "created": (call("write", path="a/b/new", content="new\n"), "true", "a/b/new", "create mode"),
    "deleted": (call("delete", path="f.py"), "true", "f.py", "delete mode"),
    "chmodded": (call("read", path="f.py"), "chmod +x f.py", "f.py", "100644 => 100755"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_file_goes_forward_and_back(start, project, kind):
    line, check, name, summary = KINDS[kind]
    before, run = tree(project), start(line, checks=[check])
    finish(run)
    after = tree(project)
    assert after != before
    run.accept(branch="done")
    assert summary in git("diff", "--summary", "HEAD", "done")

    git("stash", "--include-untracked")
    assert (run.reapply().restored, tree(project)) == ([name], after)
    run.steer("redo all")
    assert (finish(run).steps[0].reason, tree(project)) == ("", after)
    assert (run.reject("no", "all").files, tree(project)) == ([name], before)
    finish(run)
    assert (run.undo().restored, tree(project)) == ([name], before)


@pytest.mark.parametrize("kind", KINDS)
def test_undo_keeps_a_hand_edit_of_a_whole_file(start, kind):
    line, check, name, _ = KINDS[kind]
    run = start(line, checks=[check])
    finish(run)
    Path(name).write_text("mine\n")
    assert list(run.undo().refused) == ([] if kind == "chmodded" else [name])
    assert (Path(name).read_text(), os.access(name, os.X_OK)) == ("mine\n", False)


@pytest.mark.parametrize(
    ("line", "settings", "cause"),
    [
        (call("stop"), {}, Cause.GAVE_UP),
        (call("finish"), {"checks": ["false"]}, Cause.CHECK_FAILED),
        (call("read", path="f.py"), {"max_turns": 1}, Cause.OUT_OF_TURNS),
        (call("shell", command="true", unconfined=True), {}, Cause.NEEDS_GRANT),
    ],
)
def test_a_failure_has_a_typed_cause(start, line, settings, cause):
    [step] = finish(start(line, **settings)).steps
    assert (step.state, step.cause) == ("failed", cause)


def test_without_git_a_task_says_so_and_changes_nothing(start, monkeypatch):
    monkeypatch.setenv("PATH", "")
    ended = finish(start(call("delete", path="f.py")))
    assert (ended.status, FILE.read_text()) == (Status.BLOCKED, text(1))
    assert "git is not installed" in ended.reason
