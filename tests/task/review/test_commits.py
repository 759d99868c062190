"""Accepting steps as git commits, which hold the run's changes and nothing else."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import CheckResult, CockpitError, Run, Status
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


@pytest.mark.parametrize("was_committed", [False, True])
def test_the_commits_hold_the_deletions_that_a_recheck_took_in(was_committed):
    run = finished([FIX, call("write", path="{file}.bak", content="old")], checks=("true",))
    if was_committed:
        run.accept(commit=True)
    Path("a.txt.bak").unlink()
    B.unlink()
    assert run.recheck().refused == run.accept(commit=True).refused == {}
    assert git("ls-tree", "--name-only", "HEAD").split() == ["a.txt", "b.txt.bak"]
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


_ONLY_WITH_HOOKS = ("checkout-index", "--format=%s")


@pytest.mark.parametrize(
    "before", [*_ONLY_WITH_HOOKS, "commit-tree", "cockpit accept", "--refresh"]
)
def test_a_kill_never_commits_a_step_twice(before):
    if before in _ONLY_WITH_HOOKS:
        hook("pre-commit", "true")
    A.write_text(TEXT.replace("line 1", "staged"))
    git("add", "a.txt")
    run = finished()
    assert subprocess.run([sys.executable, "-c", _DYING, before]).returncode == -signal.SIGKILL
    run.accept(commit=True)
    assert subjects() == ["start", "a.txt: Fix it", "b.txt: Fix it"]
    assert git("status", "--porcelain") == "M  a.txt\n"
    assert len(git("worktree", "list").splitlines()) == 1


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


def hook(name, script, folder=".git/hooks"):
    Path(folder).mkdir(exist_ok=True, parents=True)
    Path(folder, name).write_text(f"#!/bin/sh\n{script}\n")
    Path(folder, name).chmod(0o755)


def own_work():
    """Stage one line of a.txt and a new file, and leave another line unstaged."""
    A.write_text(TEXT.replace("line 1", "staged"))
    Path("other").write_text("staged\n")
    git("add", "--all")
    A.write_text(A.read_text().replace("line 9", "unstaged"))


@pytest.mark.parametrize("isolate", [True, False])
@pytest.mark.parametrize("kind", ["checks", "final_checks"])
def test_a_tip_that_fails_without_an_uncommitted_rename_is_not_made(kind, isolate):
    Path("old").write_text("module\n")
    commit_all()
    Path("old").rename("new")
    run = finished(isolate=isolate, **{kind: ("test -f new && test ! -e old",)})
    receipt = run.accept(branch="work")
    assert (list(receipt.refused), receipt.commits) == (["S01", "S02"], [])
    assert receipt.refused["S01"].endswith("lacks what is uncommitted in new, old")
    assert git("branch", "--list", "work") == ""
    assert git("status", "--porcelain") == " M a.txt\n M b.txt\n D old\n?? new\n"
    git("add", "old", "new")
    git("commit", "--message", "rename")
    assert len(run.accept(branch="work").commits) == 2


def test_a_part_of_the_task_is_held_back_only_by_a_final_check_that_it_breaks():
    receipt = finished(final_checks=("cmp a.txt b.txt",)).accept("a.txt", commit=True)
    assert receipt.refused["S01"].endswith("uncommitted in b.txt")
    git("checkout", ".")
    run = finished(final_checks=("grep -q five b.txt",), isolate=True)
    receipt = run.accept("a.txt", commit=True)
    assert (receipt.refused, len(receipt.commits)) == ({}, 1)


@pytest.mark.parametrize(("final_check", "commits"), [("! grep five a.txt", 0), ("false", 2)])
def test_a_blocked_run_is_not_committed_if_it_has_broken_a_final_check(final_check, commits):
    run = finished(final_checks=(final_check,), isolate=True)
    assert run.status().status == Status.BLOCKED
    receipt = run.accept(branch="work")
    assert (len(receipt.commits), len(receipt.refused)) == (commits, 2 - commits)
    assert f"`{final_check}` **failed" in run.report()


def test_a_change_that_was_thrown_away_is_passed_over():
    run = finished()
    git("checkout", "a.txt")
    receipt = run.accept(commit=True)
    assert (receipt.steps, receipt.passed_over, receipt.refused) == (["S02"], ["S01"], {})
    assert receipt.remarks == ["S01: its change is no longer in a.txt"]
    assert (git("show", "HEAD:a.txt"), run.select("accepted")) == (TEXT, ["S02"])


def test_nothing_is_committed_after_a_stash_and_a_switch():
    run = finished()
    git("stash")
    git("switch", "--create", "elsewhere")
    assert run.accept(commit=True).passed_over == ["S01", "S02"]
    assert (subjects(), git("status", "--porcelain")) == (["start"], "")


def test_a_change_of_which_a_part_was_thrown_away_is_passed_over():
    run = finished(FIX, call("edit", path="{file}", old="line 1", new="one"))
    A.write_text(FIXED)
    assert run.accept(commit=True).passed_over == ["S01"]


@pytest.mark.parametrize("folder", [".git/hooks", ".husky/_"])
def test_each_hook_runs_on_the_commits_own_files_with_the_ignored_ones(folder, project):
    seen = project.parent / "seen"
    Path(".git/info/exclude").write_text("node_modules/\n.husky/\n")
    hook("lint", "git diff --cached --name-only; cat a.txt | head -1", "node_modules")
    hook("pre-commit", f"git add --all; node_modules/lint >> {seen}", folder)
    hook("prepare-commit-msg", 'sed -i.old "1s/^/[$(git branch --show-current)] /" "$1"', folder)
    hook("commit-msg", 'echo "Change-Id: 1" >> "$1"', folder)
    hook("post-commit", f"git log -1 --format=%s >> {seen}", folder)
    if folder != ".git/hooks":
        git("config", "core.hooksPath", folder)
    own_work()
    run = finished()
    status = git("status", "--porcelain")
    receipt = run.accept(branch="work")
    first, second = "[work] a.txt: Fix it", "[work] b.txt: Fix it"
    assert seen.read_text().splitlines() == ["a.txt", "line 1", first, "b.txt", "line 1", second]
    assert [made.subject for made in receipt.commits] == subjects("work")[1:] == [first, second]
    assert "Change-Id: 1" in git("log", "-1", "work")
    assert git("ls-tree", "--name-only", "work") == "a.txt\nb.txt\n"
    assert (git("status", "--porcelain"), receipt.remarks) == (status, [])


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
def test_a_hook_that_refuses_stops_that_commit_unless_it_is_skipped(name):
    hook(name, "git diff --cached --quiet a.txt || { echo spoilt > b.txt; echo not a; exit 7; }")
    run = finished()
    assert run.accept(commit=True).refused == {"S01": "not committed: a hook refused: not a"}
    assert (git("show", "HEAD:a.txt"), git("show", "HEAD:b.txt")) == (TEXT, FIXED)
    assert run.status().reason == "S01 not committed: a hook refused: not a"
    assert [made.step for made in run.accept(commit=True, no_verify=True).commits] == ["S01"]
    assert git("status", "--porcelain") == run.status().reason == ""


def test_a_programs_own_check_runs_on_the_tip():
    class HasHelper:
        name = "has its helper"

        async def run(self, root, file):
            return CheckResult((root / "helper").exists())

    Path("helper").touch()
    run = task(FIX, each=["a.txt"], allow=ANYWHERE)
    finish(run, checks=[HasHelper()])
    assert run.accept(commit=True).refused["S01"].endswith("uncommitted in helper")
    git("add", "helper")
    git("commit", "--message", "helper")
    with Run.open(run.folder.path) as later:
        assert later.accept(branch="checked", checks=[HasHelper()]).remarks == []
        assert "has not run on the commits" in later.accept(commit=True).remarks[0]


@pytest.mark.parametrize("isolate", [False, True])
def test_steps_from_errors_are_committed_in_part_but_not_with_an_error_in_their_file(isolate):
    lint = "! grep -n 'line 5' *.txt"
    run = finished(each=(), each_error=lint, isolate=isolate)
    assert [made.step for made in run.accept("a.txt", branch="work").commits] == ["S01"]
    hook("pre-commit", "echo line 5 >> b.txt; git add b.txt")
    assert "1 error in its file" in run.accept(branch="work").refused["S02"]
    assert run.accept(commit=True, no_verify=True).refused == {}
    assert git("status", "--porcelain") == ""


def test_what_a_hook_rewrites_is_checked_and_named():
    run = finished(checks=("grep -q five {file}",), each=["a.txt"])
    hook("pre-commit", "echo broken > a.txt; git add a.txt")
    refusal = run.accept(commit=True).refused["S01"]
    assert "check failed" in refusal
    assert refusal.endswith("a hook had rewritten a.txt")
    assert subjects() == ["start"]
    hook("pre-commit", "echo formatted >> a.txt; git add a.txt")
    assert run.accept(commit=True).remarks == ["a hook rewrote a.txt in the commits only"]
    assert (git("show", "HEAD:a.txt"), A.read_text()) == (FIXED + "formatted\n", FIXED)


def test_a_hook_that_stashes_and_prunes_reaches_none_of_a_persons_work():
    own_work()
    hook("pre-commit", "git stash -q; git gc -q --prune=now; git stash pop -q --index")
    assert len(finished().accept(commit=True).commits) == 2
    assert (git("show", ":other"), git("stash", "list")) == ("staged\n", "")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="it needs ssh-keygen")
def test_commits_are_signed_by_the_settings_for_this_folder(project):
    key, settings = project.parent / "key", project.parent / "signing"
    settings.write_text(f"[commit]\ngpgSign\n[gpg]\nformat = ssh\n[user]\nsigningKey = {key}\n")
    git("config", "--global", f"includeIf.gitdir:{project}/.path", str(settings))
    run = finished()
    with pytest.raises(CockpitError, match="key"):
        run.accept(commit=True)
    assert subjects() == ["start"]
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for made in run.accept(commit=True).commits:
        assert "BEGIN SSH SIGNATURE" in git("cat-file", "commit", made.hash)
    assert len(subjects()) == 3


def test_squashed_steps_are_one_commit_once():
    run = finished()
    with pytest.raises(CockpitError, match="need --commit or --branch"):
        run.accept(squash=True)
    first, second = run.accept(branch="work", squash=True).commits
    assert (first.hash, subjects("work")) == (second.hash, ["start", "Fix it"])
    assert "- a.txt: Fix it\n- b.txt: Fix it\n" in git("log", "-1", "--format=%b", "work")
    assert git("diff", "work") == ""
    assert run.accept(branch="work").commits == []


def test_a_subject_keeps_its_files_name():
    deep = Path("folder/" * 12, "c.txt")
    deep.parent.mkdir(parents=True)
    deep.write_text(TEXT)
    commit_all()
    summary = call("finish", summary="Spell out " + "very " * 20 + "well in {file}")
    finished(FIX, summary, each=["**/*.txt"]).accept(commit=True)
    assert [subject[-6:] for subject in subjects()[2:]] == ["a.txt)", "b.txt)", "c.txt)"]
    assert max(map(len, subjects())) == 72


@pytest.mark.parametrize("case", ["plain", "staged", "new file", "subfolder"])
def test_the_advice_goes_to_the_branch_and_keeps_uncommitted_work(case, monkeypatch):
    lines, each = [FIX], ["*.txt"]
    if case in ("staged", "subfolder"):
        own_work()
    if case == "subfolder":
        Path(".git/info/exclude").write_text("script.jsonl\n")
        Path("sub").mkdir()
        monkeypatch.chdir("sub")
    if case in ("new file", "subfolder"):
        lines, each = [call("write", path="new", content="new\n")], []
    status = git("status", "--porcelain")
    advice = finished(*lines, each=each).accept(branch="it's").switch
    subprocess.run(advice, shell=True, check=True)
    assert (git("branch", "--show-current"), git("status", "--porcelain")) == ("it's\n", status)


def test_a_package_of_a_monorepo_is_committed_with_the_hooks_of_the_top(monkeypatch):
    Path("packages/one").mkdir(parents=True)
    Path("packages/one/c.txt").write_text(TEXT)
    commit_all()
    hook("pre-commit", "grep -q five packages/one/c.txt")
    Path("packages/one/c.txt").write_text(TEXT + "mine\n")
    monkeypatch.chdir("packages/one")
    run = finished(checks=("grep -q five {file} && grep -q mine {file}",))
    assert "packages/one/c.txt" in run.accept(commit=True).refused["S01"]
    run.configure(checks=("grep -q five {file}",))
    assert len(run.accept(commit=True).commits) == 1
    assert git("show", "HEAD:./c.txt") == FIXED


def test_a_linked_worktree_commits_on_its_own_branch(project, monkeypatch):
    hook("commit-msg", 'git branch --show-current >> "$1"')
    git("worktree", "add", "-b", "side", "../side")
    monkeypatch.chdir("../side")
    finished(checks=("grep -q five {file}",)).accept(commit=True)
    assert (len(subjects("side")), subjects("main")) == (3, ["start"])
    assert git("log", "-1", "--format=%B").split()[-1] == "side"
    assert git("status", "--porcelain") == git("-C", project, "status", "--porcelain") == ""


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="it needs git-lfs")
def test_a_file_in_lfs_is_committed_as_a_pointer_and_checked_as_its_contents():
    git("lfs", "install", "--local")
    git("lfs", "track", "*.txt")
    git("add", "--renormalize", ".")
    commit_all()
    run = finished(checks=("grep -q five {file}",))
    assert len(run.accept(commit=True).commits) == 2
    assert git("show", "HEAD:a.txt").startswith("version ")
    assert git("cat-file", "--filters", "HEAD:a.txt") == FIXED
    assert git("status", "--porcelain") == ""


def add_submodule(project):
    git("clone", ".", "../library")
    git("-c", "protocol.file.allow=always", "submodule", "add", project.parent / "library", "lib")
    commit_all()


def test_a_file_in_a_submodule_is_named_and_lets_no_ignored_file_through(project):
    add_submodule(project)
    Path(".git/info/exclude").write_text("*.log\n")
    log = call("write", path="{file}.log", content="x\n")
    Path("z.txt").write_text(TEXT)
    commit_all()
    receipt = finished(FIX, log, each=["lib/a.txt", "z.txt"]).accept(commit=True)
    assert "lib/a.txt lies in the submodule lib" in receipt.refused["S01"]
    assert git("show", "--format=", "--name-only") == "z.txt\n"


def test_a_run_inside_a_submodule_commits_there(project, monkeypatch):
    add_submodule(project)
    monkeypatch.chdir("lib")
    hook("pre-commit", "echo x > a.txt", git("rev-parse", "--git-path", "hooks").strip())
    assert len(finished().accept(commit=True).commits) == 2
    assert (git("show", "HEAD:a.txt"), git("status", "--porcelain")) == (FIXED, "")


def test_the_global_ignore_file_is_heeded(project):
    (project.parent / "ignore").write_text("*.log\n")
    git("config", "--global", "core.excludesFile", project.parent / "ignore")
    finished(FIX, call("write", path="{file}.log", content="x\n")).accept(commit=True)
    assert git("ls-tree", "--name-only", "HEAD") == "a.txt\nb.txt\n"


def test_uncommitted_work_in_a_neighbouring_package_is_not_relied_on(monkeypatch):
    Path("one").mkdir()
    Path("one/c.txt").write_text(TEXT)
    commit_all()
    Path("link").symlink_to("a.txt")
    monkeypatch.chdir("one")
    run = finished(checks=("grep -q five {file} && test -e ../link",), isolate=True)
    assert "uncommitted in link" in run.accept(commit=True).refused["S01"]
    Path("../link").unlink()
    assert "check failed" in run.accept(commit=True).refused["S01"]
    Path("../link").symlink_to("a.txt")
    git("add", "../link")
    git("commit", "--message", "link")
    Path("../link").unlink()
    assert len(run.accept(commit=True).commits) == 1


def test_checks_run_again_only_on_a_tip_that_they_have_not_passed():
    run = finished(checks=("! grep -q broken a.txt",), isolate=True)

    def checks_run():
        return sum(row.tool == "check" for row in run.audit())

    before = checks_run()
    assert len(run.accept(branch="same").commits) == 2
    assert checks_run() == before
    A.write_text("broken\n" + FIXED)
    git("commit", "--message", "since the run", "a.txt")
    assert run.accept(commit=True).refused["S02"].startswith("not committed: on the new tip")
