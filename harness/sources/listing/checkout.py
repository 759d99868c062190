"""What git knows of a checkout: where it keeps its own files, and which files it tracks."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import CockpitError
from harness.core.text import one_line


class CheckoutError(CockpitError):
    """Git cannot read a checkout."""


@dataclass(frozen=True, slots=True)
class Checkout:
    """A repository's checkout, a linked worktree or a submodule.

    `git_folder` has its `HEAD` and its index. `common_folder` has the history and the settings,
    and is another folder only for a linked worktree.
    """

    top: Path
    git_folder: Path
    common_folder: Path

    @staticmethod
    def at(top: Path) -> "Checkout | None":
        """The checkout that has this folder as its top, if there is one."""
        if not ((top / ".git").is_file() or (top / ".git/HEAD").exists()):
            return None
        if not shutil.which("git"):
            return None
        own, common = _git(top, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
        return Checkout(top, (top / own).resolve(), (top / common).resolve())

    @staticmethod
    def around(folder: Path) -> "Checkout | None":
        """The innermost checkout that holds this folder."""
        return next(filter(None, map(Checkout.at, (folder, *folder.parents))), None)

    def tracked(self) -> list[Path]:
        """The files that it tracks, and those that its submodules do."""
        return self._files("--recurse-submodules")

    def tracked_despite_rules(self) -> list[Path]:
        """The tracked files that an ignore rule matches, which git therefore does not ignore."""
        return self._files("--cached", "--ignored", "--exclude-standard")

    def ignore_files(self) -> list[Path]:
        """The user's global ignore file, and then the repository's own, which overrules it."""
        settings = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        default = f"--default={settings}/git/ignore"
        named = _git(self.top, "config", "--type=path", default, "--get", "core.excludesFile")
        return [self.top / named.removesuffix("\n"), self.common_folder / "info/exclude"]

    def copy_git_folder(self, copy: Path) -> None:
        """Make a `.git` that borrows the history, and in which nothing done touches this one."""
        (copy / "objects/info").mkdir(parents=True)
        (copy / "objects/info/alternates").write_bytes(bytes(self.common_folder / "objects"))
        common = ("config", "info", "packed-refs", "refs", "reftable", "shallow")
        parts = [self.common_folder / name for name in common]
        for pattern in ("HEAD", "index", "sharedindex.*"):
            parts += self.git_folder.glob(pattern)
        for part in parts:
            if part.is_dir():
                shutil.copytree(part, copy / part.name)
            elif part.exists():
                shutil.copy2(part, copy)
        # A submodule's settings name the real checkout, and a worktree's may be a bare clone's.
        for key, value in (("core.worktree", ".."), ("core.bare", "false")):
            _git(self.top, "config", "--file", str(copy / "config"), key, value)

    def _files(self, *options: str) -> list[Path]:
        names = _git(self.top, "ls-files", "-z", *options).split("\0")[:-1]
        return [self.top / name for name in names]


def _git(top: Path, *arguments: str) -> str:
    # The folder may come from anyone, and its settings can name programs to monitor and to fetch.
    argv = ["git", "-c", "core.fsmonitor=", *arguments]
    env = os.environ | {"GIT_ALLOW_PROTOCOL": ""}
    done = subprocess.run(argv, cwd=top, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        cause = one_line(done.stderr.decode(errors="replace").removeprefix("fatal: "), 400)
        raise CheckoutError(f"git cannot read {top}: {cause}")
    return os.fsdecode(done.stdout)
