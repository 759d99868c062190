"""A view: a private copy of the project, in which one step at a time may change anything."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import CockpitError
from harness.core.user_folders import cache_folder
from harness.gate import paths
from harness.gate.scope import own_folders
from harness.sources.walk import is_unicode
from harness.tools import disk, notebook
from harness.tools.changes import FileChange
from harness.tools.project import FolderKind, Project, Stamp, Tree

MAX_CHANGED_FILES = 5_000
MAX_CHANGED_BYTES = 100 << 20
_CACHES_AT_HOME = (".npm", ".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle")


@dataclass(frozen=True, slots=True)
class ViewChanges:
    """How a view differs from what it was taken from. `changes` have the project's paths.

    `refused` says why each further change cannot be carried over. `ignored` were left out.
    """

    changes: Sequence[FileChange] = ()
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

    def restore(self, draft: Sequence[FileChange]) -> None:
        """Make again, in a fresh view, the changes that were taken from an earlier one."""
        for change in sorted(draft, key=lambda change: change.after is not None):
            name = paths.shown(change.path, self.root)
            self._restored[name], self._is_seen = change, False
            if change.after is not None:
                paths.replace(self.path / name, change.after, change.mode)
            else:
                with suppress(FileNotFoundError):
                    paths.remove(self.path / name)
                    disk.prune(self.path / name, name.count("/"))  # As applying the diff would.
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

    def command(self, argv: Sequence[str], *, guarded: bool = False) -> list[str]:
        """Wrap a command so that it works on the view, with its network and environment as ever.

        Beyond the view, a `guarded` one can write only temporary files and caches.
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
        return ["bwrap", "--die-with-parent", *mounts, *start, "--", *argv]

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
        before, old_mode = None, None
        if restored := self._restored.get(name):
            before, old_mode = restored.before, restored.old_mode or restored.mode
        elif was:
            before, old_mode = disk.contents(self._original(name, was)), stat.S_IMODE(was.mode)
        if now is None:
            return FileChange(self.root / name, before, None, old_mode)
        mode = stat.S_IMODE(now.mode) & 0o777
        if before is None or old_mode is None or old_mode & 0o777 == mode:
            old_mode = None
        after = disk.contents(self.path / name)
        if after is not None and notebook.is_notebook(self.path / name):
            notebook.refuse_broken(before, after)
        return FileChange(self.root / name, before, after, mode, old_mode=old_mode)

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
