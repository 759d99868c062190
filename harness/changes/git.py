"""The `git` program: its diff and its merge, and a repository's files, refs and index."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from harness.core.errors import CockpitError
from harness.core.text import one_line

NOT_INSTALLED = "git is not installed, and a task needs it for its diffs and merges"
PLAIN, EXECUTABLE, SUBMODULE = "100644", "100755", "160000"
_MOST_CONFLICTS = 127  # `merge-file` exits with their number, and with more if it fails.
_UNKNOWN_TO_GIT = ("lfs", "git-crypt")  # Folders of filters, which all worktrees share.
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


class GitError(CockpitError):
    """Git has failed or is missing."""


def is_installed() -> bool:
    return shutil.which("git") is not None


def hunks(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """For each pair of texts, the hunks of its unified diff. One process does them all."""
    files: dict[str, bytes] = {}
    for number, (old, new) in enumerate(pairs):
        if old != new:
            files |= {f"a/{number}": old.encode(), f"b/{number}": new.encode()}
    if not files:
        return [""] * len(pairs)
    done = _run_on(files, "diff", "--no-index", "--no-prefix", "--text", "a", "b")
    if done.returncode != 1:  # It is 1 when there are differences.
        raise _failure(done)
    # Git ends a hunk's header with an earlier line of the file, which it takes for a heading.
    output = re.sub(r"(?m)^(@@ .*? @@).*", r"\1", done.stdout.decode())
    _, *parts = re.split(r"(?m)^diff --git a/(\d+) .*\n", output)
    by_number = {int(number): text for number, text in zip(parts[::2], parts[1::2], strict=True)}
    texts = (by_number.get(number, "") for number in range(len(pairs)))
    return [text and text[text.index("@@") :] for text in texts]


def merge_file(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """The base with both changes, or None if they are in the same or neighbouring lines."""
    files = {"ours": ours, "base": base, "theirs": theirs}
    done = _run_on(files, "merge-file", "--stdout", *files)
    if not 0 <= done.returncode <= _MOST_CONFLICTS:
        raise _failure(done)
    return None if done.returncode else done.stdout


def _run_on(files: Mapping[str, bytes], *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """Run git on temporary files, with no repository and none of the user's settings."""
    with TemporaryDirectory(prefix="cockpit-") as scratch:
        for name, data in files.items():
            Path(scratch, name).parent.mkdir(exist_ok=True)
            Path(scratch, name).write_bytes(data)
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": os.path.dirname(scratch),
        }
        return _run(arguments, Path(scratch), env)


def _run(
    arguments: Sequence[str], folder: Path, env: Mapping[str, str], input: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["git", *arguments], cwd=folder, input=input, env=env, capture_output=True
        )
    except FileNotFoundError:
        raise GitError(NOT_INSTALLED) from None


def _failure(done: subprocess.CompletedProcess[bytes]) -> GitError:
    lines = done.stderr.decode(errors="replace").strip().split("\n")
    cause = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
    return GitError(f"git: {one_line(cause.removeprefix('fatal: '), 300)}")


class TreeEntry(NamedTuple):
    """A file as a commit or the index holds it."""

    mode: str
    blob: str


@dataclass(frozen=True, slots=True)
class Repository:
    """A git repository, by the top of its checkout. Paths are from there.

    `index` is a file to use in place of the repository's own index, and `env` adds variables.
    """

    top: Path
    index: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def around(cls, folder: Path) -> Self:
        return cls(Path(cls(folder).text("rev-parse", "--show-toplevel")).resolve())

    def attempt(self, *arguments: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        index = {"GIT_INDEX_FILE": str(self.index)} if self.index else {}
        return _run(arguments, self.top, {**os.environ, **self.env, **index}, input)

    def run(self, *arguments: str, input: bytes = b"", check: bool = True) -> bytes:
        """Git's output. Without `check`, a failure is not an error."""
        done = self.attempt(*arguments, input=input)
        if check and done.returncode:
            raise _failure(done)
        return done.stdout

    def text(self, *arguments: str, input: bytes = b"", check: bool = True) -> str:
        return os.fsdecode(self.run(*arguments, input=input, check=check)).removesuffix("\n")

    def tip(self, ref: str) -> str | None:
        """The commit that a ref points to, or None if there is none yet."""
        return self.text("rev-parse", "-q", "--verify", f"{ref}^{{commit}}", check=False) or None

    def empty_tree(self) -> str:
        return self.text("mktree")

    def own_path(self, name: str) -> Path:
        """Where git keeps one of its own files, such as `hooks`, for this checkout."""
        if name in _UNKNOWN_TO_GIT:
            return self.top / self.text("rev-parse", "--git-common-dir") / name
        return self.top / self.text("rev-parse", "--git-path", name)

    def is_branch_name(self, name: str) -> bool:
        if name in ("", "@") or not name.isprintable():
            return False
        # Git prints the name, or else what a shorthand such as `@{-1}` stands for.
        return self.text("check-ref-format", "--branch", name, check=False) == name

    def is_checked_out(self, ref: str) -> bool:
        return f"branch {ref}" in self.text("worktree", "list", "--porcelain").split("\n")

    def unfinished_operation(self) -> str:
        """The merge or the like that is under way, if any is."""
        folder = Path(self.text("rev-parse", "--absolute-git-dir"))
        return next((name for file, name in _UNFINISHED.items() if (folder / file).exists()), "")

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those of the paths that git ignores, and does not track."""
        # Git refuses to judge a path in a submodule.
        inner = tuple(f"{path}/" for path, e in self.entries().items() if e.mode == SUBMODULE)
        # With `./` in front, a name that starts with a colon is no pattern.
        names = "".join(f"./{path}\0" for path in paths if not path.startswith(inner))
        done = self.attempt("check-ignore", "-z", "--stdin", input=os.fsencode(names))
        if done.returncode not in (0, 1):  # It is 1 when there are none.
            raise _failure(done)
        return {name.removeprefix("./") for name in os.fsdecode(done.stdout).split("\0") if name}

    def untracked(self, *options: str) -> list[str]:
        listed = self.text("ls-files", "-z", "--others", "--exclude-standard", *options)
        return [name.removesuffix("/") for name in listed.split("\0")[:-1]]

    def uncommitted(self) -> list[str]:
        """The files that differ between the checkout and the index, but for those ignored."""
        self.run("update-index", "-q", "--refresh", check=False)
        changed = self.text("diff-files", "-z", "--name-only", "--ignore-submodules").split("\0")[
            :-1
        ]
        return sorted([*changed, *self.untracked()])

    def entries(self) -> dict[str, TreeEntry]:
        """The files in the index."""
        found = {}
        for row in self.text("ls-files", "--stage", "-z").split("\0")[:-1]:
            fields, _, path = row.partition("\t")
            mode, blob, stage = fields.split()
            if stage != "0":
                raise GitError(f"{path} has a merge conflict; resolve it first")
            found[path] = TreeEntry(mode, blob)
        return found

    def changes_since(self, commit: str | None) -> dict[str, TreeEntry | None]:
        """The files that `HEAD` has otherwise than a commit, with None for one that it lacks."""
        old = commit or self.empty_tree()
        listed = self.text("diff-tree", "-r", "-z", old, "HEAD", "--").split("\0")[:-1]
        found: dict[str, TreeEntry | None] = {}
        for fields, path in zip(listed[::2], listed[1::2], strict=True):
            _, mode, _, blob, status = fields.split()
            found[path] = None if status == "D" else TreeEntry(mode, blob)
        return found

    def stage(self, entries: Mapping[str, TreeEntry | None]) -> None:
        """Put files in the index, and take out those that are None."""
        if removed := [path for path, entry in entries.items() if entry is None]:
            names = os.fsencode("".join(f"{path}\0" for path in removed))
            self.run("update-index", "--force-remove", "-z", "--stdin", input=names)
        rows = (f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in entries.items() if entry)
        self.run("update-index", "-z", "--index-info", input=os.fsencode("".join(rows)))

    def store(self, data: bytes, path: str | None = None) -> str:
        """Write a blob. With a `path`, the bytes are converted as `git add` would for that file."""
        conversion = f"--path={path}" if path else "--no-filters"
        return self.text("hash-object", "-w", "--stdin", conversion, input=data)

    def read(self, blob: str) -> bytes:
        return self.run("cat-file", "blob", blob)

    def write_files(self, names: Collection[str], folder: Path) -> None:
        """Check out into another folder those of these files that the index has."""
        held = os.fsencode("".join(f"{name}\0" for name in self.entries().keys() & names))
        self.run("checkout-index", f"--prefix={folder}/", "-z", "--stdin", input=held)


def blob_name(data: bytes) -> str:
    """The hash that git gives these bytes, in all but the rare repositories that use SHA-256."""
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def mode_for(permissions: int) -> str:
    """A file's mode as git records it, which only tells whether it is executable."""
    return EXECUTABLE if permissions & 0o100 else PLAIN
