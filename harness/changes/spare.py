"""A spare checkout, in which `git commit` runs its hooks and signs, away from a person's files.

Hooks read, stash and rewrite the working tree, so they get one that holds just the commit. It is
on a branch of the real one's name, since they also ask for that, but its refs are copies: no real
branch moves. The objects and the settings are the repository's own. Where nothing would run, a
spare index does instead, and is several times as fast.
"""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from harness.changes.git import GitError, Repository
from harness.changes.tree import Updates

_SHARED = ("objects", "shallow", "hooks", "lfs", "git-crypt")
_SETTINGS = {
    "core.bare": "false",
    "core.fsmonitor": "false",
    "core.sparseCheckout": "false",
    # Git must never prune from here, where it cannot see all that uses the objects.
    "extensions.preciousObjects": "true",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # When a hook's `gc` packs the refs, `git commit` can read a stale branch, and fail.
    "gc.packRefs": "false",
}
_ENV = {"GIT_LFS_SKIP_SMUDGE": "1", "GIT_DEFAULT_REF_FORMAT": "files"}
# Settings that `git commit` heeds and `git commit-tree` does not, or that a new branch may bring.
_FOR_COMMIT_ONLY = r"^(hook\.|commit\.(gpgsign|cleanup)|includeif\.onbranch)"


class CommitRefused(Exception):
    """A hook has stopped a commit. The text is what it printed."""


class Made(NamedTuple):
    """A commit as the hooks have left it, with what it does to its parent's files."""

    hash: str
    subject: str
    updates: Updates


class Spare(Protocol):
    def commit(self, updates: Updates, message: str, verify: bool) -> Made:
        """Commit these files on top of the last commit. It may raise `CommitRefused`."""


def make(real: Repository, folder: Path, ref: str, start: str | None) -> Spare:
    """A place in a new `folder` for commits that follow `start`, and are meant for `ref`."""
    folder.mkdir()
    has_hooks = any(hook.suffix != ".sample" for hook in real.own_path("hooks").glob("*"))
    if has_hooks or real.run("config", "--get-regexp", _FOR_COMMIT_ONLY, check=False):
        return SpareCheckout(real, folder, ref, start)
    return SpareIndex(real, folder, start)


class SpareIndex:
    def __init__(self, real: Repository, folder: Path, start: str | None) -> None:
        self.git, self.tip = replace(real, index=folder / "index"), start
        self.git.run("read-tree", start or "--empty")

    def commit(self, updates: Updates, message: str, verify: bool) -> Made:
        self.git.stage(updates)
        tree = self.git.text("write-tree")
        parent = ["-p", self.tip] if self.tip else []
        self.tip = self.git.text("commit-tree", tree, *parent, input=message.encode())
        return Made(self.tip, message.partition("\n")[0], updates)


class SpareCheckout:
    """`start`, checked out in `folder` as the branch `ref`, or as the real `HEAD`."""

    def __init__(self, real: Repository, folder: Path, ref: str, start: str | None) -> None:
        self._real, self._dot_git = real, folder / ".git"
        self.git, self.tip = Repository(folder, env=_ENV), start
        object_format = real.text("rev-parse", "--show-object-format")
        self.git.run("init", "--template=", f"--object-format={object_format}")
        self._share_storage()
        self._copy_refs(ref)
        self._share_settings()
        self._reset()
        self._link_ignored()

    def commit(self, updates: Updates, message: str, verify: bool) -> Made:
        self.git.stage(updates)
        for name in (name for name, entry in updates.items() if not entry):
            (self.git.top / name).unlink(missing_ok=True)
        written = os.fsencode("".join(f"{name}\0" for name, entry in updates.items() if entry))
        self.git.run("checkout-index", "--force", "--index", "-z", "--stdin", input=written)
        options = [] if verify else ["--no-verify"]
        done = self.git.attempt("commit", "--quiet", "--file=-", *options, input=message.encode())
        if done.returncode == 1:
            self._reset()
            printed = (done.stdout + done.stderr).decode(errors="replace").strip()
            raise CommitRefused(printed or "it gave no reason")
        if done.returncode:  # Such as a key that cannot sign, which would stop every commit.
            raise GitError(f"git: {' '.join(done.stderr.decode(errors='replace').split())}")
        made = self.git.text("rev-list", "-1", "--format=%s", "HEAD", "--")
        changes = self.git.changes_since(self.tip)
        self.tip, _, subject = made.removeprefix("commit ").partition("\n")
        return Made(self.tip, subject, changes)

    def _reset(self) -> None:
        """Make the index and the tracked files those of the last commit."""
        self.git.run("read-tree", "--reset", "-u", self.tip or self.git.empty_tree())

    def _share_storage(self) -> None:
        shutil.rmtree(self._dot_git / "objects")
        for name in _SHARED:
            if (real := self._real.own_path(name)).exists():
                (self._dot_git / name).symlink_to(real)
        (self._dot_git / "info").mkdir()
        for name in ("info/attributes", "info/exclude"):
            if (real := self._real.own_path(name)).exists():
                shutil.copyfile(real, self._dot_git / name)

    def _copy_refs(self, ref: str) -> None:
        refs = self._real.run("for-each-ref", "--format=%(objectname) %(refname)")
        (self._dot_git / "packed-refs").write_bytes(refs)
        if ref == "HEAD":
            ref = self._real.text("symbolic-ref", "-q", "HEAD", check=False)
        if ref:
            self.git.run("symbolic-ref", "HEAD", ref)
        if self.tip:
            self.git.run("update-ref", "--no-deref", ref or "HEAD", self.tip)

    def _share_settings(self) -> None:
        """Include each file of settings by name, since some apply only in the real folder."""
        listed = self._real.text("config", "--list", "--name-only", "--show-origin", "-z")
        files = (each[5:] for each in listed.split("\0")[::2] if each.startswith("file:"))
        for file in dict.fromkeys(files):
            self.git.run("config", "--add", "include.path", str(self._real.top / file))
        settings = _SETTINGS | {"core.hooksPath": str(self._real.own_path("hooks"))}
        # In a section of its own, a setting comes after the included ones, and so overrides them.
        with (self._dot_git / "config").open("ab") as config:
            for name, value in settings.items():
                section, key = name.split(".")
                quoted = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", r"\n")
                config.write(os.fsencode(f'[{section}]\n\t{key} = "{quoted}"\n'))

    def _link_ignored(self) -> None:
        """Give the hooks what git ignores, such as `node_modules`, and have it ignored here too."""
        with (self._dot_git / "info/exclude").open("ab") as exclude:
            for name in self._real.untracked("--ignored", "--directory"):
                link = self.git.top / name
                if link.parent.is_dir() and not os.path.lexists(link):
                    link.symlink_to(self._real.top / name)
                    pattern = re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?")
                    exclude.write(os.fsencode(f"\n/{pattern}\n"))
