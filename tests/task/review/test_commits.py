"""Accepting steps as git commits, which hold the run's changes and nothing else."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import CockpitError, Status
from tests.task.kit import ANYWHERE, call, finish, task

TEXT = "".join(f"line {number}\n" for number in range(1, 10))
FIXED = TEXT.replace("line 5", "five")
FIX = call("edit", path="{file}", old="line 5", new="five")
A, B = Path("a.txt"), Path("b.txt")


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True).stdout.decode()


def subjects(ref="HEAD"):
    return git("log", "--reverse", "--format=%s", ref).splitlines()


def commit_all():
    git("add", "--all")
    git("commit", "--message", "start")


@pytest.fixture(autouse=True)
def _repository(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.parent / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    git("config", "--global", "user.name", "Ada")
    git("config", "--global", "user.email", "ada@example.org")
    git("init", "--initial-branch", "main")
    A.write_text(TEXT)
    B.write_text(TEXT)
    commit_all()


def finished(*lines, each=("*.txt",), **settings):
    run = task(*lines or [FIX], each=each, allow=ANYWHERE, **settings)
    run.by = "ada"
    finish(run)
    return run


def test_each_step_becomes_one_commit_with_its_summary_once():
    run = finished(FIX, call("finish", summary="Spell out five in {file}"))
    assert [made.step for made in run.accept("a.txt", commit=True).commits] == ["S01"]
    assert git("status", "--porcelain") == " M b.txt\n"
    assert [made.step for made in run.accept(commit=True).commits] == ["S02"]
    assert run.accept(commit=True).commits == []
    assert subjects() == ["start", "Spell out five in a.txt", "Spell out five in b.txt"]
    assert git("status", "--porcelain") == git("diff-files") == ""
    assert run.status().status == Status.ACCEPTED
    assert [row.decided_by for row in run.audit() if row.tool == "commit"] == ["accept by ada"] * 3


def test_a_failed_step_does_not_keep_the_others_from_a_commit():
    run = finished(checks=("test {file} = b.txt",))
    receipt = run.accept(commit=True)
    assert (receipt.steps, receipt.passed_over) == (["S02"], ["S01"])
    assert subjects() == ["start", "b.txt: Fix it"]
    assert git("status", "--porcelain") == " M a.txt\n"
    assert run.status().status == Status.BLOCKED


def test_staged_and_unstaged_work_in_the_same_file_stays_as_it_was():
    A.write_text(TEXT.replace("line 1", "staged"))
    Path("other").write_text("staged\n")
    git("add", "--all")
    A.write_text(A.read_text().replace("line 9", "unstaged"))
    run = finished()
    B.write_text(FIXED + "written after the run\n")
    run.accept(commit=True)
    assert git("show", "HEAD:a.txt") == git("show", "HEAD:b.txt") == FIXED
    assert git("show", ":a.txt") == FIXED.replace("line 1", "staged")
    assert A.read_text() == FIXED.replace("line 1", "staged").replace("line 9", "unstaged")
    assert git("status", "--porcelain") == "MM a.txt\n M b.txt\nA  other\n"


def test_a_change_that_builds_on_uncommitted_work_is_refused_and_the_rest_committed():
    A.write_text(TEXT.replace("line 5", "line 5, mine"))
    Path("c.txt").write_text(TEXT)
    receipt = finished().accept(commit=True)
    assert "builds on work that the branch lacks" in receipt.refused["S01"]
    assert "in no commit yet" in receipt.refused["S03"]
    assert git("diff", "--name-only", "HEAD~") == "a.txt\nb.txt\n"
    assert git("show", "--format=", "--name-only") == "b.txt\n"


def test_moving_a_file_does_not_commit_the_work_in_it():
    A.write_text(TEXT + "mine\n")
    receipt = finished(call("move", path="{file}", to="new/{file}")).accept(commit=True)
    assert list(receipt.refused) == ["S01"]
    assert git("ls-tree", "-r", "--name-only", "HEAD") == "a.txt\nnew/b.txt\n"


def test_a_branch_leaves_the_checkout_alone_and_can_be_added_to():
    Path("other").write_text("staged\n")
    git("add", "other")
    run = finished()
    index = Path(".git/index").read_bytes()
    run.accept("S02", branch="work/five")
    run.accept(branch="work/five")
    assert Path(".git/index").read_bytes() == index
    assert (git("branch", "--show-current"), subjects()) == ("main\n", ["start"])
    assert subjects("work/five") == ["start", "b.txt: Fix it", "a.txt: Fix it"]
    assert git("diff", "--name-only", "main", "work/five") == "a.txt\nb.txt\n"


def test_a_bad_or_taken_branch_name_changes_nothing():
    git("branch", "taken")
    git("checkout", "-q", "taken")
    git("checkout", "-q", "main")
    run, refs = finished(), git("for-each-ref")
    for name in ["", "@", "HEAD", "-f", "--force", "a b", "a..b", "@{-1}", "x\ny", "x\0", "x.lock"]:
        with pytest.raises(CockpitError, match="not a name"):
            run.accept(branch=name)
    for name, cause in [("taken", "already a branch"), ("main", "checked out")]:
        with pytest.raises(CockpitError, match=cause):
            run.accept(branch=name)
    assert (git("for-each-ref"), run.select("accepted")) == (refs, [])
    with pytest.raises(CockpitError, match="refs/heads/taken"):
        run.accept(branch="taken/too")


def test_no_identity_a_merge_and_no_repository_are_each_named(monkeypatch):
    run = finished()
    Path(".git/MERGE_HEAD").write_text(git("rev-parse", "HEAD"))
    with pytest.raises(CockpitError, match="a merge is under way"):
        run.accept(commit=True)
    git("config", "--global", "--unset", "user.email")
    git("config", "--global", "user.useConfigOnly", "true")
    with pytest.raises(CockpitError, match=r"user\.email"):
        run.accept(commit=True)
    Path(".git").rename("gone")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    with pytest.raises(CockpitError, match="not a git repository"):
        run.accept(commit=True)
    assert run.select("accepted") == []


def test_the_first_commit_of_a_branch_leaves_out_what_git_ignores():
    git("checkout", "-q", "--orphan", "fresh")
    Path(".git/info/exclude").write_text("*.log\n")
    writes = [call("write", path=name, content="x\n") for name in (":(odd) é*", "x.log")]
    receipt = finished(*writes, each=()).accept(commit=True)
    assert receipt.remarks == ["x.log is left out of the commits: git ignores it"]
    assert (subjects(), git("ls-tree", "-z", "--name-only", "HEAD")) == (["Fix it"], ":(odd) é*\0")
    assert git("status", "--porcelain") == "A  a.txt\nA  b.txt\n"


def test_a_project_in_a_subfolder_keeps_its_paths_and_executable_bits(monkeypatch):
    Path("sub").mkdir()
    for name in ("sub/edited", "sub/moved"):
        Path(name).write_text(TEXT)
        Path(name).chmod(0o755)
    commit_all()
    monkeypatch.chdir("sub")
    edit = call("edit", path="edited", old="line 5", new="five")
    finished(edit, call("move", path="moved", to="there"), each=()).accept(commit=True)
    listed = git("ls-tree", "--full-name", "--format=%(objectmode) %(path)", "HEAD")
    assert listed == "100755 sub/edited\n100755 sub/there\n"
    assert git("status", "--porcelain", ".") == ""


def test_line_ends_are_converted_as_git_would():
    B.write_bytes(TEXT.replace("\n", "\r\n").encode())
    commit_all()
    git("config", "core.autocrlf", "true")
    A.unlink()
    git("checkout", "a.txt")
    finished().accept(commit=True)
    assert A.read_bytes() == B.read_bytes()
    assert git("show", "HEAD:a.txt") == FIXED
    assert git("show", "HEAD:b.txt") == FIXED.replace("\n", "\r\n")
    assert git("status", "--porcelain") == ""


def test_a_later_result_of_a_committed_step_is_one_more_commit():
    run = finished(checks=("true",))
    run.accept(commit=True)
    A.write_text(FIXED.replace("five", "FIVE"))
    run.recheck("a.txt")
    run.reject("again", "b.txt")
    finish(run)
    assert [made.step for made in run.accept(commit=True).commits] == ["S01"]
    assert "ada mended a.txt by hand." in git("log", "-1")
    assert git("status", "--porcelain") == ""


def test_a_locked_index_is_named_and_moves_nothing():
    run = finished()
    Path(".git/index.lock").touch()
    with pytest.raises(CockpitError, match=r"index\.lock"):
        run.accept(commit=True)
    assert subjects() == ["start"]


_DYING = """
import os, sys
from harness import Run
from harness.changes.git import Repository

run = Repository.run

def dying(self, *arguments, **options):
    if sys.argv[1] in arguments:
        os.kill(os.getpid(), 9)
    return run(self, *arguments, **options)

Repository.run = dying
Run.open().accept(commit=True)
"""


@pytest.mark.parametrize("before", ["fast-import", "update-ref", "--refresh"])
def test_a_kill_never_commits_a_step_twice(before):
    A.write_text(TEXT.replace("line 1", "staged"))
    git("add", "a.txt")
    run = finished()
    assert subprocess.run([sys.executable, "-c", _DYING, before]).returncode == -signal.SIGKILL
    run.accept(commit=True)
    assert subjects() == ["start", "a.txt: Fix it", "b.txt: Fix it"]
    assert git("status", "--porcelain") == "M  a.txt\n"


def test_an_isolated_steps_binary_files_and_changed_permissions_are_committed():
    command = "chmod +x {file} && printf '\\0\\1' > {file}.bin"
    finished(call("shell", command=command), each=["a.txt"], isolate=True).accept(commit=True)
    assert git("ls-tree", "--format=%(objectmode)", "HEAD", "a.txt") == "100755\n"
    assert git("show", "HEAD:a.txt.bin") == "\0\1"
    assert git("status", "--porcelain") == ""


def test_any_name_is_committed_as_it_is_and_nothing_of_gits_own_folder():
    name = 'a "b"\\\nD a.txt é'
    lines = [call("write", path=path, content="new\n") for path in (name, "sub/.git/x")]
    run = task(*lines, allow=(*ANYWHERE, "write:sub/.git/x"))
    finish(run)
    assert run.accept(commit=True).remarks == [
        "sub/.git/x is left out of the commits: git ignores it"
    ]
    assert git("ls-tree", "-r", "-z", "--name-only", "HEAD") == f"{name}\0a.txt\0b.txt\0"
    assert git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
    git("fsck", "--strict")


def test_a_branch_may_have_as_long_a_name_as_git_can_store():
    run = finished()
    with pytest.raises(CockpitError, match="longer than 250 bytes"):
        run.accept(branch="é" * 126)
    assert run.select("accepted") == []
    assert len(run.accept(branch="é" * 125).commits) == 2
