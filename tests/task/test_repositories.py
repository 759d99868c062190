"""Repositories as people have them, each with and without a sandbox."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Status
from harness.tools import sandbox
from tests.task.kit import ANYWHERE, call, finish, results, task

FIX = call("edit", path="{file}", old="30", new="5")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"no {program} here")


@pytest.fixture(autouse=True, params=["mounted", "unmounted"])
def mounted(request, monkeypatch):
    if request.param == "unmounted":
        monkeypatch.setattr(sandbox, "problem", lambda: "no sandbox")
    elif sandbox.problem():
        pytest.skip("no sandbox here")
    return request.param == "mounted"


def git(*arguments):
    settings = ["user.name=A", "user.email=a@example.org", "protocol.file.allow=always"]
    options = [word for setting in settings for word in ("-c", setting)]
    return subprocess.check_output(["git", *options, *map(str, arguments)], text=True)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files):
    write(folder, files)
    git("init", "-q", folder)
    git("-C", folder, "add", ".")
    git("-C", folder, "commit", "-qm", "Start")


def isolated(*lines, **settings):
    """A task in views, which is granted each of its commands."""
    commands = [f"shell:{line['args']['command']}" for line in lines if line["tool"] == "shell"]
    return task(*lines, isolate=True, allow=[*ANYWHERE, *commands], **settings)


def seen_after_fix(file, command):
    """What a command prints once the file is fixed. A step's shell and a check must agree."""
    step = call("shell", command=f"({command}) > seen.out 2>&1")
    check = f'test ! -e seen.out || test "$({command})" = "$(cat seen.out)"'
    ending = finish(isolated(FIX, step, each=[file], checks=[check]))
    assert ending.status == Status.CANDIDATE_READY, ending.reason
    return Path("seen.out").read_text()


STATUS = "git status --short --untracked-files=no"


@pytest.fixture
def workspace(project, monkeypatch):
    """An npm workspace as `npm install` leaves it, entered at its package `a`."""
    files = {
        ".gitignore": "node_modules/\n.env\n",
        ".env": "TOKEN=private\n",
        "packages/a/index.js": "module.exports = 30\n",
        "packages/b/index.js": "module.exports = require('@our/a') * require('two')\n",
        "node_modules/two/index.js": "module.exports = 2\n",
    }
    commit(project, files)
    (project / "node_modules/@our").mkdir()
    for name in "ab":
        (project / "node_modules/@our" / name).symlink_to(f"../../packages/{name}")
    monkeypatch.chdir(project / "packages/a")


BY_WAY_OF_B = """node -p 'require("@our/b")'"""


@needs("node")
def test_a_package_has_git_and_the_hoisted_modules_which_lead_back_to_the_view(workspace):
    assert seen_after_fix("index.js", f"{BY_WAY_OF_B}; {STATUS}") == "10\n M index.js\n"


@needs("node")
def test_a_workspaces_links_lead_to_the_view_from_its_top_too(workspace, project, monkeypatch):
    monkeypatch.chdir(project)
    assert seen_after_fix("packages/a/index.js", BY_WAY_OF_B) == "10\n"


def test_a_check_cannot_change_a_neighbouring_package(workspace, project):
    check = "grep -q 30 index.js || echo more >> ../b/index.js"
    assert finish(isolated(FIX, each=["index.js"], checks=[check])).status == Status.BLOCKED
    assert git("status", "--short", "-uno") == ""


def test_the_sandbox_hides_the_secrets_around_a_package(workspace, mounted):
    finish(isolated(call("shell", command="cat ../../.env > seen.out")))
    assert ("private" in Path("seen.out").read_text()) != mounted


def test_a_repository_that_only_lies_above_the_project_is_not_shown(project, monkeypatch):
    commit(project, {"diary.txt": "private\n"})
    write(project, {"new/a.txt": "30\n"})
    monkeypatch.chdir(project / "new")
    finish(isolated(call("shell", command="cat ../diary.txt > seen.out; true")))
    assert Path("seen.out").read_text() == ""


@pytest.mark.parametrize(
    ("file", "text"),
    [("a.pth", "{}/src\n"), ("__editable___a_finder.py", "MAPPING = {{'a': '{}/src/a'}}\n")],
)
def test_an_editable_install_leads_to_the_view(project, mounted, file, text):
    if mounted and file.endswith(".py"):
        pytest.skip("setuptools' own finder does the work there")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    write(next(project.glob(".venv/lib/*/site-packages")), {file: text.format(project)})
    write(project, {"src/a/__init__.py": "print(30)\n"})
    assert seen_after_fix("src/a/__init__.py", ".venv/bin/python -c 'import a'") == "5\n"


def test_git_works_in_a_linked_worktree(project):
    main = project.parent / "main"
    commit(main, {"a.txt": "30\n"})
    git("-C", main, "worktree", "add", "-qb", "side", project)
    assert seen_after_fix("a.txt", f"git branch --show-current; {STATUS}") == "side\n M a.txt\n"


def test_the_sandbox_hides_a_password_in_the_settings_of_a_worktree(project, mounted):
    commit(project.parent / "first", {"a.txt": "30\n"})
    bare = project.parent / "bare.git"
    git("clone", "-q", "--bare", project.parent / "first", bare)
    git("-C", bare, "remote", "set-url", "origin", "https://me:hunter2@example.org/a")
    git("-C", bare, "worktree", "add", "-qb", "side", project)
    seen = seen_after_fix("a.txt", f"git config -l | grep -c hunter2; {STATUS}")
    assert seen == f"{0 if mounted else 1}\n M a.txt\n"


def test_git_in_a_view_cannot_change_the_repository(project):
    commit(project, {"a.txt": "30\n"})
    before = git("for-each-ref")
    work = "git branch other; git -c user.name=A -c user.email=a@b commit -am Mine; true"
    finish(isolated(FIX, call("shell", command=work), each=["a.txt"]))
    assert git("for-each-ref") == before and git("status", "--short", "-uno") == " M a.txt\n"


@needs("git-lfs")
def test_git_compares_files_that_lfs_stores(project):
    git("init", "-q")
    git("lfs", "install", "--local")
    git("lfs", "track", "*.bin")
    commit(project, {"a.bin": "30\n", "b.bin": "same\n"})
    assert seen_after_fix("a.bin", "touch b.bin; git diff --numstat") == "2\t2\ta.bin\n"


@pytest.fixture
def submodule(project):
    library = project.parent / "library"
    commit(library, {"a.log": "30\n", ".gitignore": "*.tmp\n"})
    git("init", "-q")
    git("submodule", "add", "-q", library, "lib")
    commit(project, {".gitignore": "*.log\n"})


def test_git_works_in_a_submodule(submodule):
    assert seen_after_fix("lib/a.log", f"cd lib; {STATUS}") == " M a.log\n"


def test_a_run_can_start_in_a_submodule(submodule, monkeypatch):
    monkeypatch.chdir("lib")
    assert seen_after_fix("a.log", STATUS) == " M a.log\n"


def test_a_submodule_has_its_own_ignore_rules(submodule):
    finish(isolated(call("shell", command="touch new.log lib/new.log lib/new.tmp")))
    assert [str(path) for path in Path().glob("**/new.*")] == ["lib/new.log"]


def test_gits_error_blocks_the_run(project):
    commit(project, {"a.txt": "30\n"})
    (project / ".git/index").write_text("broken")
    ending = finish(isolated(FIX, each=["a.txt"]))
    assert ending.status == Status.BLOCKED and "index file smaller than expected" in ending.reason


@pytest.mark.parametrize("named", [False, True])
def test_what_the_global_file_ignores_gets_no_step_and_is_in_no_diff(project, named):
    commit(project, {"a.txt": "30\n", "tracked.bak": "30\n", "old/tracked.txt": "30\n"})
    file = Path(os.environ["XDG_CONFIG_HOME"], "mine" if named else "git/ignore")
    write(file.parent, {file.name: "*.bak\nold/\n"})
    if named:
        git("config", "core.excludesFile", file)
    write(project, {"a.bak": "30\n", "old/other.txt": "30\n"})
    run = isolated(FIX, call("shell", command="touch new.bak"), each=["."])
    assert finish(run).status == Status.CANDIDATE_READY
    assert git("diff", "--name-only").split() == ["a.txt", "old/tracked.txt", "tracked.bak"]
    assert len(results(run)) == 3 and not (project / "new.bak").exists()


@pytest.mark.parametrize("each", [["."], ["a.txt", "z.txt", "current", "v2"]])
def test_a_file_gets_the_step_and_not_the_link_beside_it(project, each):
    commit(project, {"z.txt": "30\n", "v2/b.txt": "30\n"})
    (project / "a.txt").symlink_to("z.txt")
    (project / "current").symlink_to("v2")
    run = isolated(FIX, each=each)
    assert finish(run).status == Status.CANDIDATE_READY
    assert sorted(results(run)) == ["v2/b.txt", "z.txt"]
    assert (project / "a.txt").is_symlink() and (project / "a.txt").read_text() == "5\n"


@pytest.mark.skipif(sys.platform != "linux", reason="`os` has these calls only on Linux")
def test_a_changed_file_keeps_its_owner_and_extended_attributes(project):
    commit(project, {"a.txt": "30\n"})
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getgroups()[-1])
    os.chown("a.txt", *owner)
    os.setxattr("a.txt", "user.origin", b"mail")
    finish(isolated(FIX, each=["a.txt"]))
    found = os.stat("a.txt")
    assert Path("a.txt").read_text() == "5\n" and (found.st_uid, found.st_gid) == owner
    assert os.getxattr("a.txt", "user.origin") == b"mail"


def test_a_project_too_large_for_a_view_is_told_what_to_do(project, monkeypatch):
    write(project, {"a.txt": "30\n"} | {f"data/{number}": "" for number in range(9)})
    monkeypatch.setattr("harness.changes.view.MAX_ENTRIES", 8)
    reason = finish(isolated(FIX, each=["a.txt"])).reason
    assert "above all in data" in reason and "--in-place" in reason
