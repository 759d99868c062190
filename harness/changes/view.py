"""A view: a private copy of the project, in which one step at a time may change anything."""

import hashlib
import os
import shutil
import stat
import tempfile
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.changes import disk, packages, text
from harness.changes.change import Change, File, FileChange, data_of
from harness.core.errors import CockpitError
from harness.core.folder import DATABASE, HOME, cache_folder
from harness.gate import paths
from harness.gate.scope import own_folders
from harness.sources.listing.checkout import Checkout
from harness.sources.listing.ignore import Ignore
from harness.sources.listing.walk import is_unicode

MAX_ENTRIES = 200_000
MAX_BYTES = 5 << 30
_MAX_IGNORED_FILES = 1_000
_MAX_IGNORED_BYTES = 50 << 20


class FolderKind(Enum):
    """What a view does with a folder."""

    COPIED = auto()
    SHARED = auto()  # The real one is used: installed packages, and large ignored folders.
    GIT = auto()  # The real one can be read in a sandbox. Elsewhere the view has its own.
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
        return cls._make(_stamp_fields(found))


_stamp_fields = attrgetter("st_mode", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")
_MADE_ANEW = (FolderKind.GIT, FolderKind.SHARED)

# Entries by their paths from the top, each after the folder that holds it.
Tree = dict[str, Stamp | FolderKind]


class TooLarge(CockpitError):
    pass


class Project:
    """Lists the project and its views. Its calls block.

    `wanted` are files that count even where a rule ignores them, as git's tracked files do.
    `repository` is the top of the checkout that the project is a package of, or else its root.
    What is listed and copied starts at `top`: the root, or the repository if that is taken `whole`.
    """

    def __init__(
        self, root: Path, left_out: Collection[Path], wanted: Iterable[str], *, whole: bool = False
    ) -> None:
        self.root, self.left_out = root, left_out
        self.checkout = Checkout.around(root)
        tracked = self.checkout.tracked() if self.checkout else []
        # A folder does not belong to a repository that merely lies above it, as one of dotfiles.
        if self.checkout and self.checkout.top != root:
            holds_home = Path.home().resolve().is_relative_to(self.checkout.top)
            if holds_home or not any(file.is_relative_to(root) for file in tracked):
                self.checkout = None
        self.repository = self.checkout.top if self.checkout else root
        self.top = self.repository if whole else root
        files = [*tracked, *(root / name for name in wanted)]
        self._wanted = {paths.shown(file, self.top) for file in files}
        self._wanted |= {str(up) for name in self._wanted for up in PurePosixPath(name).parents}
        self._kinds = {os.path.relpath(path, self.top): FolderKind.LEFT_OUT for path in left_out}
        self._scanning = threading.Lock()
        self._rules_of = cache(Ignore.of_repository)
        self._inherited = Ignore.above(str(self.top), self._rules_of)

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
                    f"a view holds at most {MAX_ENTRIES:,} files and {MAX_BYTES >> 30} GB, and"
                    f" {self.top} has more, above all in {_largest(tree)}. Name large folders in"
                    " .gitignore, so that they are not copied, and resume; or start again with"
                    " --in-place"
                )
        return tree

    def ignored(self, names: Iterable[str], top: Path, *, folders: bool = False) -> set[str]:
        """Those of these paths that git ignores, with the `.gitignore` files below `top`."""
        rules: dict[str, Ignore | None] = {}

        def rules_in(folder: str) -> Ignore | None:
            """The rules for a folder's entries, or None if the folder is itself ignored."""
            if folder not in rules:
                above = rules_in(os.path.dirname(folder)) if folder else self._inherited
                path = str(self.top / folder)
                if above is None or (folder and above.matches(path, folder=True)):
                    rules[folder] = None
                else:
                    if os.path.lexists(f"{path}/.git"):  # A submodule inherits no rules.
                        above = self._rules_of(path)
                    rules[folder] = above.within(path, top / folder / ".gitignore")
            return rules[folder]

        def is_ignored(name: str) -> bool:
            in_force = rules_in(os.path.dirname(name))
            return in_force is None or in_force.matches(str(self.top / name), folders)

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
        if top == self.top:
            self._kinds[name] = kind
        return kind


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """A folder's entries. It is held open, so that their `stat` need not walk the whole path."""
    try:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (PermissionError, FileNotFoundError):
        return
    try:
        with os.scandir(handle) as listing:
            yield from listing
    finally:
        os.close(handle)


def _differing(one: Tree, other: Tree) -> set[str]:
    if one == other:  # the usual case, which is far quicker to tell
        return set()
    return {name for name, _ in one.items() ^ other.items()}


def _largest(tree: Tree) -> str:
    """The entry at the top that takes the greatest share of what a view may hold."""
    shares: defaultdict[str, float] = defaultdict(float)
    for name, entry in tree.items():
        size = entry.size if isinstance(entry, Stamp) else 0
        shares[name.partition("/")[0]] += max(size / MAX_BYTES, 1 / (MAX_ENTRIES + 1))
    return max(shares, key=shares.__getitem__)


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
_LFS_FILTER = "'filter.lfs.process=git-lfs filter-process'"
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
    With `mounted`, commands see the view at the project's own path. `folder` is to hold the copy
    of the project's `top`, and `path` is then the copy of its `root`.
    """

    def __init__(self, project: Project, folder: Path, originals: Path, *, mounted: bool) -> None:
        self.folder, self._top, self.mounted = folder, project.top, mounted
        self.path, self.root = folder / project.root.relative_to(project.top), project.root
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
        self._become(self._project.scan(self._top))

    def reset(self) -> None:
        """Make the view what it was after the last `refresh`."""
        self._become(self._taken)

    def mark_in_use(self) -> None:
        """Say that something may change the view from now on."""
        self._is_seen = False

    def restore(self, draft: Change) -> None:
        """Make again, in a fresh view, the change that was taken from an earlier one."""
        for part in sorted(draft, key=lambda part: part.after is not None):
            name = paths.shown(part.path, self._top)
            self._restored[name], self._is_seen = part, False
            if part.after:
                paths.replace(self.folder / name, part.after.data, part.after.mode)
            else:
                with suppress(FileNotFoundError):
                    paths.remove(self.folder / name)
                depth = paths.shown(part.path, self.root).count("/")
                removal = FileChange(self.folder / name, part.before, None, depth)
                disk.remove_empty_folders([removal])  # As applying the change would.
            self._look_at(name)

    def overwrite(self, files: Mapping[Path, Path]) -> None:
        """Give each of the project's paths a copy of another file, or none if that is missing."""
        self._is_seen = False
        for real in sorted(files, key=lambda real: os.path.lexists(files[real])):
            copy = self.folder / os.path.relpath(real, self._top)
            if not real.is_relative_to(self._top) or self._is_real(real):
                continue
            if copy.parent.resolve().is_relative_to(self.folder):
                _remove(copy)
                if os.path.lexists(files[real]):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(files[real], copy, follow_symlinks=False)

    def changes(self, written: Sequence[Path] | None = None) -> ViewChanges:
        """All that has changed.

        If it is told all the files `written` since last time, and the view has not been marked as
        in use, it looks only at those.
        """
        if written is None or not self._is_seen:
            self._found, self._is_seen = self._project.scan(self.folder), True
        for path in written or ():
            if path.is_relative_to(self.folder):
                self._look_at(paths.shown(path, self.folder))
        differences = self._found.items() ^ self._copies.items()
        touched = {name for name, entry in differences if isinstance(entry, Stamp)}
        ignored = self._project.ignored(touched, self.folder)
        names = sorted((touched - ignored) | self._restored.keys())
        files = {name: now for name in names if isinstance(now := self._found.get(name), Stamp)}
        size = sum(stamp.size for stamp in files.values())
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
        if not real.is_relative_to(self.root) or self._is_real(real):
            return real
        return paths.resolve(real.relative_to(self._top), self.folder)

    def _is_real(self, path: Path) -> bool:
        """Whether the path lies in a folder of which the view has no copy."""
        name = path.relative_to(self._top)
        uncopied = (FolderKind.SHARED, FolderKind.GIT, FolderKind.LEFT_OUT)
        return any(self._taken.get(str(part)) in uncopied for part in (name, *name.parents))

    @property
    def shared(self) -> list[Path]:
        """The project's own folders that commands use in place of copies, git's among them."""
        return [self._top / name for name in (*self._shared, *self._git)]

    @property
    def around(self) -> list[Path]:
        """What commands must be able to read outside the project: its repository, and git's own."""
        checkout, repository = self._project.checkout, self._project.repository
        folders = [] if repository == self.root else [repository]
        if checkout and not checkout.common_folder.is_relative_to(repository):
            folders.append(checkout.common_folder)
        return folders

    @property
    def git_arguments(self) -> list[str]:
        """Bubblewrap's arguments that let git work on the view. They go after the other mounts."""
        # The view may lie on another file system than a repository above the project.
        arguments = ["--setenv", "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"]
        if checkout := self._project.checkout:
            # Even to compare a file, LFS stores it. And a sandbox hides the settings that name LFS.
            common = checkout.common_folder
            for store in (*common.glob("lfs"), *common.glob("modules/*/lfs")):
                arguments += ["--tmpfs", str(store)]
                arguments += ["--setenv", "GIT_CONFIG_PARAMETERS", _LFS_FILTER]
        return arguments

    def command(
        self, argv: Sequence[str], *, guarded: bool = False, further: Sequence[str] = ()
    ) -> list[str]:
        """Wrap a command so that it works on the view, with its network and environment as ever.

        Beyond the view, a `guarded` one can write only temporary files and caches. `further` are
        more arguments for bubblewrap, whose mounts cover all others.
        """
        if not self.mounted:
            return ["env", *self._variables(), *argv]
        mounts = ["--dev-bind", "/", "/"]
        if guarded:
            mounts = ["--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev"]
            mounts += binds("--bind-try", _temporary_and_caches())
            mounts += binds("--ro-bind-try", [*self._project.left_out, *own_folders()])
        mounts += binds("--ro-bind", self.around)
        hoisted = (up for up in self.root.parents if up.is_relative_to(self._project.repository))
        mounts += binds("--bind-try", (folder / "node_modules" for folder in hoisted))
        mounts += ["--bind", str(self.folder), str(self._top)]
        mounts += binds("--bind-try", (self._top / name for name in self._shared))
        mounts += binds("--ro-bind-try", (self._top / name for name in self._git))
        mounts += binds("--ro-bind-try", (folder / ".git" for folder in self.root.parents))
        mounts += [*self.git_arguments, *further]
        return ["bwrap", "--die-with-parent", *mounts, "--chdir", str(self.root), "--", *argv]

    def _variables(self) -> list[str]:
        """The variables that keep git and Python in a view that has a path of its own."""
        variables = [f"GIT_CEILING_DIRECTORIES={self.folder.parent}"]
        on_path = (Path(folder).parent for folder in os.get_exec_path())
        editable = packages.editable_folders([*self.shared, *on_path], self._top)
        if copies := [str(self.folder / folder.relative_to(self._top)) for folder in editable]:
            search = filter(None, [*copies, os.environ.get("PYTHONPATH")])
            variables.append(f"PYTHONPATH={os.pathsep.join(search)}")
        return variables

    def _become(self, wanted: Tree) -> None:
        found = self._found if self._is_seen else self._project.scan(self.folder)
        self._is_seen = False
        stale = _differing(found, self._copies) | _differing(wanted, self._taken)
        # Nothing tells whether git's folder or a folder of links has changed within.
        stale.update(name for name in (*self._shared, *self._git) if found.get(name) in _MADE_ANEW)
        uncopied = {name: kind for name, kind in wanted.items() if kind in _MADE_ANEW}
        self._shared = [name for name, kind in uncopied.items() if kind is FolderKind.SHARED]
        self._git = [name for name, kind in uncopied.items() if kind is FolderKind.GIT]
        copies = dict(found)
        for name in sorted(stale & found.keys()):
            entry = copies.pop(name)
            if entry is not FolderKind.CACHE or wanted.get(name, entry) is not entry:
                _remove(self.folder / name)
        missing = [name for name in wanted if name not in copies]
        # A build cache outlives the step, so a source that is put back must look new to it.
        sources = set(missing) - self._project.ignored(missing, self._top) if self._taken else ()
        for name in missing:
            with suppress(PermissionError, FileNotFoundError):
                if copy := self._copy(name, wanted[name], as_new=name in sources):
                    copies[name] = copy
        self._taken, self._copies, self._restored = wanted, copies, {}
        self._found, self._is_seen = dict(copies), True

    def _look_at(self, name: str) -> None:
        found = paths.status(self.folder / name)
        if not found or name not in self._found:
            self._is_seen = False  # Folders may have come or gone with it.
        if found:
            self._found[name] = Stamp.of(found)
        else:
            self._found.pop(name, None)

    def _copy(
        self, name: str, entry: Stamp | FolderKind, as_new: bool
    ) -> Stamp | FolderKind | None:
        """Put one of the project's entries in the view, and return what is then there."""
        source, copy = self._top / name, self.folder / name
        if entry is FolderKind.COPIED:
            copy.mkdir()
            return entry
        if isinstance(entry, FolderKind):
            return None if self.mounted else self._stand_in(source, copy, entry)
        if stat.S_ISLNK(entry.mode):
            packages.copy_link(source, copy, self._top)
        elif stat.S_ISREG(entry.mode):
            shutil.copyfile(self._original(name, entry), copy)
            copy.chmod(stat.S_IMODE(entry.mode))
            if not as_new:
                os.utime(copy, ns=(entry.modified, entry.modified))
        else:
            return None
        return Stamp.of(copy.lstat())

    def _stand_in(self, source: Path, copy: Path, kind: FolderKind) -> Stamp | FolderKind | None:
        """Make what takes the place of a folder that would otherwise be mounted."""
        if kind is FolderKind.GIT and (checkout := Checkout.at(source.parent)):
            checkout.copy_git_folder(copy)
            return kind
        if kind is not FolderKind.SHARED:
            return None
        if source.name == "node_modules":
            packages.link_node_modules(source, copy, self._top)
            return kind
        copy.symlink_to(source)
        return Stamp.of(copy.lstat())

    def _original(self, name: str, stamp: Stamp) -> Path:
        """A file with the bytes that this version had. One too large to merge is not kept."""
        if stamp.size > disk.SIZE_LIMIT:
            return self._top / name
        kept = self._originals / hashlib.sha256(ascii((name, stamp)).encode()).hexdigest()
        if not kept.exists():
            unfinished = kept.with_suffix(f".{self.folder.name}")
            shutil.copyfile(self._top / name, unfinished)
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
        if not (self._top / name).is_relative_to(self.root):
            raise CockpitError("it lies outside the folder that the run was started in")
        if not is_unicode(name):
            raise CockpitError("its name is not UTF-8")
        before = None
        if restored := self._restored.get(name):
            before = restored.before
        elif was and (data := disk.contents(self._original(name, was))) is not None:
            before = File(data, stat.S_IMODE(was.mode))
        after = disk.read(self.folder / name) if now else None
        if after and not (before and before.mode == after.mode):
            after = File(after.data, after.mode & 0o777)  # A step cannot make a file setuid.
        if after and text.is_notebook(self.folder / name):
            text.refuse_broken_notebook(data_of(before), after.data)
        return FileChange(self._top / name, before, after)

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
