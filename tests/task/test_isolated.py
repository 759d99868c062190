import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import CheckResult, Status
from harness.tools import sandbox
from tests.task.kit import (
    ANYWHERE,
    CHECK,
    CHECK_CONFIG,
    CONFIG,
    FIXED,
    call,
    events,
    finish,
    kill_at,
    results,
    task,
    tree,
)

FIX = call("edit", path="{file}", old="30", new="5")
FIX_CONFIG = call("edit", path="config.json", old="30", new="5")
needs_sandbox = pytest.mark.skipif(sandbox.problem() is not None, reason="no sandbox here")


@pytest.fixture(autouse=True)
def temporary(project, monkeypatch, until):
    """The folder that views are made in, which must be empty again after each test."""
    folder = project.parent / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield folder
    until(lambda: not list(folder.glob("cockpit-views-*")))


def isolated(*lines, allow=ANYWHERE, **settings):
    return task(*lines, isolate=True, allow=allow, **settings)


def shell(command):
    return call("shell", command=command)


def git(*arguments, input=None):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    done = subprocess.run(["git", *who, *arguments], input=input, capture_output=True, check=True)
    return done.stdout.decode()


def notices(run):
    return [event.detail for event in events(run, "notice")]


def test_a_failed_step_leaves_the_project_alone_and_fails_no_other(project, configs):
    configs(conf=4)
    (project / "conf/001.json").write_text(CONFIG.replace('retries": 3', 'retries": 4'))
    broken = (project / "conf/001.json").read_bytes()
    nothing_broken = "! grep -l 'retries.: 4' $(grep -l 'timeout.: 5' conf/*)"
    run = isolated(FIX, each=["conf/*"], checks=[nothing_broken], jobs=3)
    assert finish(run).status == Status.BLOCKED
    assert list(results(run).values()) == ["changed", "failed", "changed", "changed"]
    assert (project / "conf/001.json").read_bytes() == broken
    assert run.verify() == []


def test_one_request_shows_the_checked_diff_and_offers_every_steps_own_file(project, configs):
    configs(conf=3)
    log = project.parent / "checks.log"
    more = call("edit", path="{file}", old="{", new="{ ")
    checks = [f"echo run >> {log}; {CHECK}"]
    run = isolated(FIX, more, each=["conf/*"], checks=checks, allow=(), approvals="defer")
    before = tree(project)
    first, *others = finish(run).approvals
    assert tree(project) == before and len(others) == 2
    assert first.summary == "change conf/000.json (1 check passed)"
    assert first.detail.startswith("check passed: echo run") and '+  "timeout": 5' in first.detail
    assert list(first.grants) == ["write:{file}"]
    run.approve(first.id, grant=True)
    assert finish(run).status == Status.CANDIDATE_READY
    assert set(results(run).values()) == {"changed"}
    assert log.read_text().count("run") == 6  # After each step, and on the whole.


@needs_sandbox
def test_the_diff_holds_whatever_changed_the_tree_less_what_git_ignores(project, config):
    (project / "old").mkdir()
    for name in ("old/moved.txt", "gone.txt", "run.sh", "tracked.log"):
        (project / name).write_text(f"{name}\n")
    (project / ".gitignore").write_text("*.log\nbuild/\n")
    git("init", "-q")
    git("add", "-f", ".")
    git("commit", "-qm", "Start")
    before = tree(project)
    work = (
        "mkdir -p new/deep build __pycache__; mv old/moved.txt new/deep; rmdir old; rm gone.txt;"
        r" printf '\0\1\2' > blob.bin; echo true > tool; chmod +x run.sh tool;"
        " echo more | tee -a tracked.log other.log build/out __pycache__/a.pyc"
    )
    run = isolated(shell(work), checks=["sed -i s/30/5/ config.json"])
    assert finish(run).status == Status.CANDIDATE_READY
    after = tree(project)
    assert set(after) - set(before) == {"new", "new/deep", "new/deep/moved.txt", "blob.bin", "tool"}
    assert set(before) - set(after) == {"old", "old/moved.txt", "gone.txt"}
    assert config.read_text() == FIXED and os.access(project / "run.sh", os.X_OK)
    assert "more" in (project / "tracked.log").read_text()
    assert any("build/out, other.log" in notice for notice in notices(run))
    patch = run.report("patch")
    assert not run.undo().refused and tree(project) == before
    git("apply", input=patch.encode())
    assert tree(project) == after


@needs_sandbox
def test_the_view_is_at_the_projects_path_and_git_is_only_read(project, config):
    git("init", "-q")
    git("add", ".")
    (project / "uncommitted.txt").write_text("here")
    (project / ".env").write_text("PASSWORD=hunter2")
    (project / "venv").mkdir()
    (project / "venv/pyvenv.cfg").write_text("installed")
    index = (project / ".git/index").read_bytes()
    check = f"grep -q 5 {config} && cat uncommitted.txt venv/pyvenv.cfg && ! git add -A"
    look = shell("cat .env venv/pyvenv.cfg; git status --short; git add -A; touch venv/x; true")
    run = isolated(FIX_CONFIG, look, checks=[check])
    assert finish(run).status == Status.CANDIDATE_READY
    seen = events(run, "tool_result")[-1].detail
    assert "AM config.json" in seen and "installed" in seen and "hunter2" not in seen
    assert (project / ".git/index").read_bytes() == index
    assert not (project / "venv/x").exists()


@needs_sandbox
def test_a_check_finds_the_repository_above_from_another_file_system(project, config, monkeypatch):
    git("init", "-q", str(project.parent))
    git("add", "config.json")
    monkeypatch.setenv("TMPDIR", "/dev/shm")
    monkeypatch.setattr(tempfile, "tempdir", None)
    run = isolated(FIX_CONFIG, checks=["git diff | grep -q '^+.*: 5'"])
    assert finish(run).status == Status.CANDIDATE_READY


@needs_sandbox
def test_a_check_keeps_its_environment_and_cannot_write_beyond_the_view(config, monkeypatch):
    monkeypatch.setenv("MINE", "kept")
    outside = Path(__file__).parent
    if outside.is_relative_to("/tmp"):
        outside = Path("/usr")
    run = isolated(FIX_CONFIG, checks=[f'test "$MINE" = kept && ! test -w {outside}'])
    assert finish(run).status == Status.CANDIDATE_READY


def test_without_a_sandbox_it_works_and_says_what_differs(project, config, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: "bubblewrap is not installed")
    git("init", "-q")
    (project / "node_modules").mkdir()
    (project / "node_modules/dep.js").write_text("")
    check = f"{CHECK_CONFIG}; test -e node_modules/dep.js && git add -A"
    run = isolated(FIX_CONFIG, checks=[check])
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED and not (project / ".git/index").exists()
    assert any("absolute path" in notice for notice in notices(run))


def test_the_tools_see_the_view_by_any_path(project, config):
    (project / "link").symlink_to(config)
    looks = [call("read", path=str(config)), call("read", path="link")]
    run = isolated(FIX_CONFIG, *looks, call("search", pattern="timeout.: 5"), allow=())
    assert finish(run).status == Status.BLOCKED
    _, *seen = events(run, "tool_result")
    assert ['"timeout": 5' in event.detail for event in seen] == [True] * 3
    assert config.read_text() == CONFIG and results(run) == {"": "denied"}
    assert {"kind": "write", "path": "config.json", "view": True} in run.audit()[1].effects
    turns = len(events(run, "proposal"))
    run.configure(allow=ANYWHERE)
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED and len(events(run, "proposal")) == turns + 1


def test_a_hand_edit_elsewhere_in_the_file_is_merged_and_checked_and_stays_out(project, config):
    config.write_text(CONFIG + "\n\nend\n")
    run = isolated(FIX_CONFIG, checks=[CHECK_CONFIG], allow=(), approvals="defer")
    [request] = finish(run).approvals
    run.approve(request.id)
    config.write_text(CONFIG + "\n\nend, by hand\n")
    [again] = finish(run).approvals
    assert again.id != request.id and "by hand" not in again.detail
    run.approve(again.id)
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED + "\n\nend, by hand\n"
    assert "+end" not in run.report("patch")
    assert len([event for event in events(run, "verification") if event.step]) == 2


def test_a_hand_edit_of_the_same_line_is_never_overwritten(config):
    run = isolated(FIX_CONFIG, allow=(), approvals="defer")
    finish(run)
    config.write_text(CONFIG.replace("30,", "30, // slow"))
    run.configure(allow=ANYWHERE)
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED.replace("5,", "5, // slow")
    assert any("changed meanwhile" in notice for notice in notices(run))


def test_steps_that_all_change_one_line_lose_nothing(project, configs):
    configs(conf=5)
    (project / "CHANGES").write_text("END\n")
    note = call("edit", path="CHANGES", old="END", new="{file}\nEND")
    run = isolated(FIX, note, each=["conf/*"], jobs=3)
    assert finish(run).status == Status.CANDIDATE_READY
    assert sorted((project / "CHANGES").read_text().split()) == ["END", *results(run)]


@pytest.mark.parametrize("moment", [1, 2, 4, 6])
@pytest.mark.parametrize("then", ["resume", "other checks"])
def test_a_kill_while_applying_leaves_the_diff_whole_or_not_applied(project, config, moment, then):
    (project / "gone").write_text("x")
    before = tree(project)
    run = isolated(FIX_CONFIG, call("write", path="a/b", content=""), call("delete", path="gone"))
    kill_at(run, moment)
    if then == "other checks":
        run.steer("redo all")
        run.configure(checks=["false"])
        finish(run)
        assert tree(project) == before
    else:
        assert finish(run).status == Status.CANDIDATE_READY
        assert set(tree(project)) == {"config.json", "a", "a/b"} and config.read_text() == FIXED
        assert len(events(run, "proposal")) == 4
    assert run.verify() == []


def test_a_redo_starts_without_its_result_and_a_failed_one_changes_nothing(project, config):
    run = isolated(FIX_CONFIG, checks=[CHECK_CONFIG])
    finish(run)
    inode = config.stat().st_ino
    for checks in (["false"], [CHECK_CONFIG]):
        run.configure(checks=checks)
        run.steer("redo all")
        finish(run)
        assert config.read_text() == FIXED and config.stat().st_ino == inode
    assert {event.ok for event in events(run, "tool_result")} == {True}
    assert run.status().status == Status.CANDIDATE_READY


@needs_sandbox
@pytest.mark.parametrize(
    ("work", "cause"),
    [
        ("ln -s /etc/passwd link", "link: only regular files"),
        ("rm config.json; mkdir config.json; touch config.json/a", "cannot change places"),
        ("truncate -s 11M big", "big: it is larger than"),
        ("truncate -s 101M big", "at most 5,000 files and 100 MB"),
        ("echo '{' > a.ipynb", "the notebook would no longer open"),
        ("touch cockpit.db-wal", "it is a run's database"),
    ],
)
def test_a_change_that_cannot_be_carried_over_fails_the_whole_step(project, config, work, cause):
    before = tree(project)
    run = isolated(shell(f"touch fine; {work}"))
    assert cause in finish(run).reason
    assert tree(project) == before


def test_a_project_too_large_for_a_view_is_left_as_it_is(project, config, monkeypatch):
    monkeypatch.setattr("harness.changes.view.MAX_ENTRIES", 0)
    before = tree(project)
    run = isolated(call("write", path="new", content="x"))
    assert "a view holds at most 0 files" in finish(run).reason
    assert tree(project) == before


def test_a_final_check_cannot_change_the_project(project, config):
    class Formatter:
        name = "formatter"

        async def run(self, root, file):
            (root / "formatted").write_text("yes")
            return CheckResult(True)

    run = isolated(FIX_CONFIG, final_checks=[f"{sys.executable} -c \"open('litter', 'w')\""])
    assert finish(run, checks=[Formatter()]).status == Status.CANDIDATE_READY
    assert set(tree(project)) == {"config.json", "formatted"}


def test_the_audit_and_undo_speak_of_a_view_and_a_diff_as_what_they_are(config):
    run = isolated(FIX_CONFIG, call("write", path="new.txt", content="new"))
    finish(run)
    [written] = [row for row in run.audit() if row.tool == "write"]
    assert written.reason == "a write in the step's private copy"
    config.write_text("mine")
    assert run.undo().refused["new.txt"] == "it can only change together with config.json"
