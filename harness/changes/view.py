"""A view: a private copy of the project, in which one step at a time may change anything."""

import hashlib
import os
import shutil
import stat
import subprocess
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.changes import disk, notebook
from harness.changes.change import Change, File, FileChange, data_of
from harness.core.errors import CockpitError
from harness.core.folder import DATABASE, HOME, cache_folder
from harness.gate import paths
from harness.gate.scope import own_folders
from harness.sources.ignore import Ignore
from harness.sources.walk import is_unicode

MAX_ENTRIES = 200_000
MAX_BYTES = 5 << 30
_MAX_IGNORED_FILES = 1_000
_MAX_IGNORED_BYTES = 50 << 20


class FolderKind(Enum):
    """What a view does with a folder."""

    COPIED = auto()
    SHARED = auto()  # The real one is used: installed packages, and large ignored folders.
    GIT = auto()  # The real one can be read, where there is a sandbox.
    CACHE = auto()  # Each view builds its own, and keeps it from step to step.
    LEFT_OUT = auto()


class Stamp(NamedTuple):
    """What tells that a file or a link has changed, without reading it."""

    mode: int
    size: int
    inode: int
    modified: int
    changed: int

    @classmethod
    def of(cls, found: os.stat_result) -> "Stamp":
        return cls(found.st_mode, found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns)


# Entries by their paths from the top, each after the folder that holds it.
Tree = dict[str, Stamp | FolderKind]


class TooLarge(CockpitError):
    pass


class Project:
    """Lists the project and its views. Its calls block.

    `wanted` are files that count even where a rule ignores them, as git's tracked files do.
    """

    def __init__(self, root: Path, left_out: Collection[Path], wanted: Iterable[str]) -> None:
        self.root, self.left_out = root, left_out
        self._wanted = {*wanted, *_tracked(root)}
        self._wanted |= {str(up) for name in self._wanted for up in PurePosixPath(name).parents}
        self._kinds = {os.path.relpath(path, root): FolderKind.LEFT_OUT for path in left_out}
        self._scanning = threading.Lock()
        self._inherited = Ignore.above(str(root))
        for top in (root, *root.parents):
            if (top / ".git").exists():
                exclude = Ignore().within(str(top), top / ".git/info/exclude")
                self._inherited = Ignore((*self._inherited.files, *exclude.files))
                break

    def scan(self, top: Path) -> Tree:
        """List the project, or a view of it. No link is followed."""
        # Threads that scan at once hand the interpreter to each other at every file.
        with self._scanning:
            return self._scan(top)

    def _scan(self, top: Path) -> Tree:
        tree: Tree = {}
        folders, size = [""], 0
        while folders:
            folder = folders.pop()
            for entry in _entries(os.path.join(top, folder)):
                name = folder + entry.name
                if entry.name == ".git":
                    tree[name] = FolderKind.GIT
                elif entry.is_dir(follow_symlinks=False):
                    tree[name] = self._kind(name, top)
                    if tree[name] is FolderKind.COPIED:
                        folders.append(f"{name}/")
                else:
                    try:
                        found = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    tree[name] = Stamp.of(found)
                    size += found.st_size
            if len(tree) > MAX_ENTRIES or size > MAX_BYTES:
                raise TooLarge(
                    f"a view holds at most {MAX_ENTRIES:,} files and {MAX_BYTES >> 30} GB;"
                    " start in a smaller folder, or name the large ones in .gitignore"
                )
        return tree

    def ignored(self, names: Iterable[str], top: Path, *, folders: bool = False) -> set[str]:
        """Those of these paths that git ignores, by the `.gitignore` files below `top`."""
        rules: dict[str, Ignore | None] = {}

        def rules_in(folder: str) -> Ignore | None:
            """The rules for a folder's entries, or None if the folder is itself ignored."""
            if folder not in rules:
                above = rules_in(os.path.dirname(folder)) if folder else self._inherited
                path = str(self.root / folder)
                if above is None or (folder and above.matches(path, folder=True)):
                    rules[folder] = None
                else:
                    rules[folder] = above.within(path, top / folder / ".gitignore")
            return rules[folder]

        def is_ignored(name: str) -> bool:
            in_force = rules_in(os.path.dirname(name))
            return in_force is None or in_force.matches(str(self.root / name), folders)

        return {name for name in names if name not in self._wanted and is_ignored(name)}

    def _kind(self, name: str, top: Path) -> FolderKind:
        """A folder's kind. The project's are worked out once, and hold in every view."""
        if name in self._kinds:
            return self._kinds[name]
        folder = top / name
        kind = FolderKind.COPIED
        if folder.name in (HOME, "__pycache__") or os.path.lexists(folder / DATABASE):
            kind = FolderKind.LEFT_OUT
        elif name in self._wanted:
            kind = FolderKind.COPIED
        elif holds_packages(folder):
            kind = FolderKind.SHARED
        elif os.path.lexists(folder / "CACHEDIR.TAG"):
            kind = FolderKind.CACHE
        elif _is_large(folder) and self.ignored([name], top, folders=True):
            kind = FolderKind.SHARED
        if top == self.root:
            self._kinds[name] = kind
        return kind


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except (PermissionError, FileNotFoundError):
        return []


def _tracked(root: Path) -> list[str]:
    try:
        listed = subprocess.run(["git", "ls-files", "-z"], cwd=root, capture_output=True).stdout
    except FileNotFoundError:
        return []
    return os.fsdecode(listed).split("\0")[:-1]


def holds_packages(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name == "node_modules" or any(os.path.lexists(folder / mark) for mark in marks)


def _is_large(folder: Path) -> bool:
    below = ((os.path.join(top, name) for name in names) for top, _, names in os.walk(folder))
    files = list(islice(chain.from_iterable(below), _MAX_IGNORED_FILES + 1))
    size = 0
    for file in files:
        with suppress(OSError):
            size += os.lstat(file).st_size
    return len(files) > _MAX_IGNORED_FILES or size > _MAX_IGNORED_BYTES


MAX_CHANGED_FILES = 5_000
MAX_CHANGED_BYTES = 100 << 20
_CACHES_AT_HOME = (".npm", ".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle")


@dataclass(frozen=True, slots=True)
class ViewChanges:
    """How a view differs from what it was taken from. `change` has the project's paths.

    `refused` says why each further change cannot be carried over. `ignored` were left out.
    """

    change: Change = ()
    refused: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[str] = ()


class View:
    """Keeps one copy up to date, and tells what has changed in it. Its calls block.

    `originals` is a folder, shared by all views, with each file as it was when it was copied.
    With `mounted`, commands see the view at the project's own path.
    """

    def __init__(self, project: Project, path: Path, originals: Path, *, mounted: bool) -> None:
        self.path, self.root, self.mounted = path, project.root, mounted
        self._project, self._originals = project, originals
        self._taken: Tree = {}  # The project's entries, as they were when they were copied.
        self._copies: Tree = {}  # The view's, as they were just afterwards.
        self._found: Tree = {}  # The view's, as they were last seen.
        self._is_seen = True  # Whether nothing can have changed since.
        self._restored: dict[str, FileChange] = {}
        self._shared: list[str] = []
        self._git: list[str] = []

    def refresh(self) -> None:
        """Make the view the same as the project is now, copying only what differs."""
        self._become(self._project.scan(self.root))

    def reset(self) -> None:
        """Make the view what it was after the last `refresh`."""
        self._become(self._taken)

    def mark_in_use(self) -> None:
        """Say that something may change the view from now on."""
        self._is_seen = False

    def restore(self, draft: Change) -> None:
        """Make again, in a fresh view, the change that was taken from an earlier one."""
        for part in sorted(draft, key=lambda part: part.after is not None):
            name = paths.shown(part.path, self.root)
            self._restored[name], self._is_seen = part, False
            if part.after:
                paths.replace(self.path / name, part.after.data, part.after.mode)
            else:
                with suppress(FileNotFoundError):
                    paths.remove(self.path / name)
                removal = FileChange(self.path / name, part.before, None, name.count("/"))
                disk.remove_empty_folders([removal])  # As applying the change would.
            self._look_at(name)

    def changes(self, written: Sequence[Path] | None = None) -> ViewChanges:
        """All that has changed. It is quicker if told all the files `written` since last time."""
        if written is None:
            self._found, self._is_seen = self._project.scan(self.path), True
        for path in written or ():
            if path.is_relative_to(self.path):
                self._look_at(paths.shown(path, self.path))
        files = {name: entry for name, entry in self._found.items() if isinstance(entry, Stamp)}
        copies = {name: entry for name, entry in self._copies.items() if isinstance(entry, Stamp)}
        touched = {name for name, _ in files.items() ^ copies.items()}
        ignored = self._project.ignored(touched, self.path)
        names = sorted((touched - ignored) | self._restored.keys())
        size = sum(files[name].size for name in names if name in files)
        if len(names) > MAX_CHANGED_FILES or size > MAX_CHANGED_BYTES:
            limit = f"{MAX_CHANGED_FILES:,} files and {MAX_CHANGED_BYTES >> 20} MB"
            return ViewChanges(refused={"the diff": f"a step may change at most {limit}"})
        changes, refused = [], {}
        for name in names:
            try:
                change = self._change(name, files.get(name))
            except (OSError, CockpitError) as error:
                refused[name] = getattr(error, "strerror", None) or str(error)
            else:
                changes += [change] if change.changes_anything else []
        return ViewChanges(changes, refused, sorted(ignored))

    def place(self, real: Path) -> Path:
        """Where a real path is for the step: in the view, if the view stands in for it."""
        if not real.is_relative_to(self.root):
            return real
        name = real.relative_to(self.root)
        for part in map(str, (name, *name.parents)):
            if self._taken.get(part) in (FolderKind.SHARED, FolderKind.GIT, FolderKind.LEFT_OUT):
                return real
        return paths.resolve(name, self.path)

    @property
    def shared(self) -> list[Path]:
        """The project's own folders that commands use in place of copies, git's among them."""
        return [self.root / name for name in (*self._shared, *self._git)]

    def command(
        self, argv: Sequence[str], *, guarded: bool = False, further: Sequence[str] = ()
    ) -> list[str]:
        """Wrap a command so that it works on the view, with its network and environment as ever.

        Beyond the view, a `guarded` one can write only temporary files and caches. `further` are
        more arguments for bubblewrap, whose mounts cover all others.
        """
        if not self.mounted:
            # Git must not find a repository above the view.
            return ["env", f"GIT_CEILING_DIRECTORIES={self.path.parent}", *argv]
        mounts = ["--dev-bind", "/", "/"]
        if guarded:
            mounts = ["--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev"]
            mounts += binds("--bind-try", _temporary_and_caches())
            mounts += binds("--ro-bind-try", [*self._project.left_out, *own_folders()])
        mounts += ["--bind", str(self.path), str(self.root)]
        mounts += binds("--bind-try", (self.root / name for name in self._shared))
        mounts += binds("--ro-bind-try", (self.root / name for name in self._git))
        mounts += binds("--ro-bind-try", (folder / ".git" for folder in self.root.parents))
        # The view may lie on another file system than a repository above the project.
        start = ["--setenv", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1", "--chdir", str(self.root)]
        return ["bwrap", "--die-with-parent", *mounts, *further, *start, "--", *argv]

    def _become(self, wanted: Tree) -> None:
        found = self._found if self._is_seen else self._project.scan(self.path)
        self._is_seen = False
        self._shared = [name for name, kind in wanted.items() if kind is FolderKind.SHARED]
        self._git = [name for name, kind in wanted.items() if kind is FolderKind.GIT]
        copies: Tree = {}
        for name, entry in found.items():
            untouched = entry == self._copies.get(name)
            if untouched and wanted.get(name) == self._taken.get(name):
                copies[name] = entry
            elif entry is not FolderKind.CACHE or wanted.get(name, entry) is not entry:
                _remove(self.path / name)
        missing = [name for name in wanted if name not in copies]
        # A build cache outlives the step, so a source that is put back must look new to it.
        sources = set(missing) - self._project.ignored(missing, self.root) if self._taken else ()
        for name in missing:
            with suppress(PermissionError, FileNotFoundError):
                if copy := self._copy(name, wanted[name], as_new=name in sources):
                    copies[name] = copy
        self._taken, self._copies, self._restored = wanted, copies, {}
        self._found, self._is_seen = dict(copies), True

    def _look_at(self, name: str) -> None:
        if found := paths.status(self.path / name):
            self._found[name] = Stamp.of(found)
        else:
            self._found.pop(name, None)

    def _copy(
        self, name: str, entry: Stamp | FolderKind, as_new: bool
    ) -> Stamp | FolderKind | None:
        """Put one of the project's entries in the view, and return what is then there."""
        source, copy = self.root / name, self.path / name
        if entry is FolderKind.COPIED:
            copy.mkdir()
            return entry
        if entry is FolderKind.SHARED and not self.mounted:
            copy.symlink_to(source)
        elif isinstance(entry, FolderKind):
            return None
        elif stat.S_ISLNK(entry.mode):
            target = Path(os.path.normpath(source.parent / os.readlink(source)))
            inside = target.is_relative_to(self.root)
            copy.symlink_to(os.path.relpath(target, source.parent) if inside else target)
        elif stat.S_ISREG(entry.mode):
            shutil.copyfile(self._original(name, entry), copy)
            copy.chmod(stat.S_IMODE(entry.mode))
            if not as_new:
                os.utime(copy, ns=(entry.modified, entry.modified))
        else:
            return None
        return Stamp.of(copy.lstat())

    def _original(self, name: str, stamp: Stamp) -> Path:
        """A file with the bytes that this version had. One too large to merge is not kept."""
        if stamp.size > disk.SIZE_LIMIT:
            return self.root / name
        kept = self._originals / hashlib.sha256(ascii((name, stamp)).encode()).hexdigest()
        if not kept.exists():
            unfinished = kept.with_suffix(f".{self.path.name}")
            shutil.copyfile(self.root / name, unfinished)
            # Unlike a rename, a link never replaces the bytes that another view has just taken.
            with suppress(FileExistsError):
                os.link(unfinished, kept)
            unfinished.unlink()
        return kept

    def _change(self, name: str, now: Stamp | None) -> FileChange:
        taken = self._taken.get(name) if name in self._copies else None
        was = taken if isinstance(taken, Stamp) else None
        if any(stamp and not stat.S_ISREG(stamp.mode) for stamp in (was, now)):
            raise CockpitError("only regular files can be changed, and it is a link or the like")
        if isinstance(taken, FolderKind) or self._below_a_file(name):
            raise CockpitError("a file and a folder cannot change places in one step")
        if not is_unicode(name):
            raise CockpitError("its name is not UTF-8")
        before = None
        if restored := self._restored.get(name):
            before = restored.before
        elif was and (data := disk.contents(self._original(name, was))) is not None:
            before = File(data, stat.S_IMODE(was.mode))
        after = disk.read(self.path / name) if now else None
        if after and not (before and before.mode == after.mode):
            after = File(after.data, after.mode & 0o777)  # A step cannot make a file setuid.
        if after and notebook.is_notebook(self.path / name):
            notebook.refuse_broken(data_of(before), after.data)
        return FileChange(self.root / name, before, after)

    def _below_a_file(self, name: str) -> bool:
        return any(isinstance(self._taken.get(str(up)), Stamp) for up in Path(name).parents)


def _temporary_and_caches() -> list[Path]:
    folders = [Path("/tmp"), Path(tempfile.gettempdir()), cache_folder().parent]
    return [folder.resolve() for folder in (*folders, *(Path.home() / n for n in _CACHES_AT_HOME))]


def binds(option: str, places: Iterable[Path]) -> list[str]:
    """Bubblewrap's arguments that mount each place at its own path."""
    return [word for place in places for word in (option, str(place), str(place))]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
