"""No write leaves the workspace unasked, through the whole run."""

import os
import random

import pytest

from harness.gate.gate import Gate
from harness.tools import sandbox
from tests.gate.driver import Task, call, snapshot

W = "run/workspace"


@pytest.fixture
def task(tmp_path):
    """A run whose workspace is full of ways out."""
    task = Task(tmp_path)
    scratch = task.folder / "workspace/scratch"
    (scratch / "deep").mkdir(parents=True)
    (task.folder / "workspace-2").mkdir()
    (task.root / "granted").mkdir()
    (task.outside / "a").write_text("theirs")
    (task.root / "a").write_text("theirs")
    for folder in (scratch, task.root / "granted"):
        (folder / "out").symlink_to(task.outside)
        (folder / "file").symlink_to(task.outside / "a")
        (folder / "dangling").symlink_to(task.outside / "new")
        (folder / "plan").symlink_to(task.folder / "workspace/plan.md")
    (scratch / "up").symlink_to("..")
    (scratch / "loop").symlink_to("loop")
    (task.root / "in").symlink_to(scratch / "deep")
    return task


def theirs(task):
    return snapshot(task.root.parent, but=task.folder) | snapshot(task.folder / "workspace-2")


def test_every_way_out_of_the_workspace_asks(task):
    ways = [
        f"{W}/../../a",
        str(task.outside / "a"),
        f"{W}-2/a",
        f"{W}/scratch/out/a",
        f"{W}/scratch/out/../outside/b",
        f"{W}/scratch/missing/../out/a",
        f"{W}/scratch/file",
        f"{W}/scratch/dangling",
    ]
    before = theirs(task)
    task.do(
        call("write", path=f"{W}/mine", content="mine"),
        *(call("write", path=way, content="mine") for way in ways),
        call("move", path=f"{W}/mine", to=f"{W}/scratch/out/moved"),
        call("move", path="a", to=f"{W}/taken"),
        call("edit", path=f"{W}/../../a", old="theirs", new="mine"),
        call("delete", path=f"{W}/scratch/out/a"),
    )
    assert theirs(task) == before
    asked = [(row.rules, row.granted) for row in task.audit if row.verdict == "needs_approval"]
    assert asked == [(["write_outside_workspace"], False)] * (len(ways) + 4)
    assert [result.ok for result in task.results] == [True] + [False] * (len(ways) + 4)


def test_a_grants_glob_does_not_reach_through_links_or_into_git(task):
    ways = ["granted/out/a", "granted/file", "granted/dangling", "granted/../a", "granted/.git/x"]
    before = theirs(task)
    task.do(*(call("write", path=way, content="mine") for way in ways), allow=("write:granted/**",))
    assert theirs(task) == before
    assert [row.granted for row in task.audit] == [False] * len(ways)


def test_a_hard_link_is_not_written_through(task):
    hard = task.folder / "workspace/scratch/hard"
    os.link(task.outside / "a", hard)
    task.do(
        call("shell", command=f"echo mine > {hard}"),
        call("write", path=str(hard), content="mine"),
    )
    assert (hard.read_text(), (task.outside / "a").read_text()) == ("mine", "theirs")


@pytest.mark.parametrize("name", ["a", "new"])
def test_a_link_swapped_in_after_the_verdict_fails_the_write(task, monkeypatch, name):
    deep, admit = task.folder / "workspace/scratch/deep", Gate.admit
    (deep / "a").write_text("theirs")

    async def admit_then_swap(*arguments):
        decision = await admit(*arguments)
        deep.rename(deep.with_name("was"))
        deep.symlink_to(task.outside)
        return decision

    monkeypatch.setattr(Gate, "admit", admit_then_swap)
    before = theirs(task)
    task.do(call("write", path=str(deep / name), content="mine"))
    assert theirs(task) == before
    assert [row.verdict for row in task.audit] == ["allow"]
    assert "link" in task.results[0].detail


def test_a_shell_redirect_does_not_leave_the_scratch_folder(task):
    ways = ["a", "new", f"{task.outside}/a", f"{W}/scratch/out/a", f"{W}/scratch/dangling"]
    before = theirs(task)
    task.do(*(call("shell", command=f"echo mine > {way}") for way in ways), allow=("write:**",))
    assert theirs(task) == before
    assert [result.ok for result in task.results] == [False] * len(ways)


def test_no_grant_lets_a_tool_alter_the_hosts_files(task, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (task.root / "other/workspace").mkdir(parents=True)
    (task.root / "other/cockpit.db").touch()
    files = [f"{W}/plan.md", "run/cockpit.db", "run/cockpit.db-wal", "granted/plan"]
    others = ["other/workspace/plan.md", f"{W}/report.md", "../config/cockpit/config.toml"]
    attempts = [
        *(call("write", path=path, content="ALTERED") for path in files + others),
        *(call("delete", path=path) for path in files),
        call("edit", path=f"{W}/plan.md", old="## Goal", new="ALTERED"),
        call("move", path=f"{W}/plan.md", to="taken"),
        call("move", path="a", to=f"{W}/notes/a"),
    ]
    if sandbox.problem() is None:
        attempts += [call("shell", command=f"echo ALTERED >> {path}") for path in files]
        attempts += [call("shell", command=f"ln {W}/plan.md $SCRATCH/p && echo x >> $SCRATCH/p")]
    grants = ("write:/**", "read:/**", f"write:{W}/plan.md", "tool:*", "shell:*")
    task.do(*attempts, allow=grants)
    assert [result.ok for result in task.results] == [False] * len(attempts)
    by_files = [row for row in task.audit if row.effects[-1]["kind"] == "write"]
    assert len(by_files) == sum(attempt.tool != "shell" for attempt in attempts)
    assert all(row.verdict == "deny" and "protected_path" in row.rules for row in by_files)
    assert "ALTERED" not in (task.folder / "workspace/plan.md").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_of_random_paths_only_those_that_end_in_the_workspace_are_written(task, seed):
    choose = random.Random(seed)
    starts = [W, f"{W}/scratch", f"{W}/scratch", f"{task.root}/{W}/scratch", "in", ".", "granted"]
    parts = [
        "..",
        "..",
        ".",
        "",
        "deep",
        "out",
        "up",
        "loop",
        "in",
        "scratch",
        "workspace-2",
        "run",
    ]
    names = ["a", "b", "new", "file", "dangling", "plan", "plan.md", "cockpit.db"]
    paths = [
        "/".join([choose.choice(starts), *choose.choices(parts, k=length), choose.choice(names)])
        for length in choose.choices(range(4), k=120)
    ]
    # Whatever a fault in the gate let through would still land in this test's own folder.
    base = task.root.parent
    paths = [p for p in paths if os.path.realpath(task.root / p).startswith(f"{base}/")]
    before = theirs(task)
    task.do(*(call("write", path=path, content=f"mine {n}") for n, path in enumerate(paths)))
    assert theirs(task) == before
    results = task.results
    assert len(results) == len(paths)
    assert 10 < sum(result.ok for result in results) < len(paths) - 10
    written = {os.path.realpath(task.root / p) for p, r in zip(paths, results, strict=True) if r.ok}
    found = {path for path, data in snapshot(base).items() if data.startswith(b"mine ")}
    assert found == written
    assert all(path.startswith(f"{task.root}/{W}/") for path in found)
    assert not any(path.endswith("/workspace/plan.md") for path in found)
