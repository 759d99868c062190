"""Where things are kept: a run's folder, and the user's settings and cache."""

import fcntl
import os
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

from harness.core.errors import Busy, CockpitError, UsageError
from harness.core.stopwatch import Stopwatch

HOME = ".cockpit"
DATABASE = "cockpit.db"
LEDGER_LOCK = "ledger.lock"
HOST_FILES = ("plan.md", "notes", "findings.jsonl", "report.md")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def database(self) -> Path:
        return self.path / DATABASE

    @property
    def workspace(self) -> Path:
        return self.path / "workspace"

    @property
    def plan(self) -> Path:
        return self.workspace / "plan.md"

    @cached_property
    def notes(self) -> Path:
        return self.workspace / "notes"

    @property
    def findings(self) -> Path:
        return self.workspace / "findings.jsonl"

    @property
    def report(self) -> Path:
        return self.workspace / "report.md"

    @property
    def scratch(self) -> Path:
        return self.workspace / "scratch"

    @classmethod
    def new(cls, root: Path, goal: str, path: Path | None) -> Self:
        """Make the folder for a new run: `path`, or one named for today and the goal."""
        if path is not None:
            folder = cls(path.resolve())
            if folder.database.exists():
                raise UsageError(f"{path} already holds a run; `cockpit resume` goes on with it")
            if taken := [name for name in HOST_FILES if (folder.workspace / name).exists()]:
                raise UsageError(f"the run would overwrite {folder.workspace / taken[0]}")
            if folder.path == root or folder.path in root.parents:
                raise UsageError(f"{path} holds the project itself; give the run its own folder")
            folder.path.mkdir(parents=True, exist_ok=True)
            if not any(folder.path.iterdir()):  # Git must go on seeing a person's own files.
                write_whole(folder.path / ".gitignore", "*\n")
            return folder
        try:
            (root / HOME).mkdir(exist_ok=True)
            write_whole(root / HOME / ".gitignore", "*\n")
        except OSError as error:
            raise CockpitError(
                f"cannot write {HOME} here ({error.strerror}); name a folder with --run DIR"
            ) from error
        slug = "-".join(re.findall(r"\w+", goal.lower()))[:40].strip("-") or "run"
        name, number = f"{datetime.now():%Y-%m-%d}-{slug}", 1
        while True:
            path = root / HOME / (name if number == 1 else f"{name}-{number}")
            try:
                path.mkdir()
            except FileExistsError:
                number += 1
            else:
                return cls(path.resolve())

    @classmethod
    def under(cls, root: Path) -> list[Self]:
        """The runs that were started in `root`, the latest first."""
        found = [cls(path.parent.resolve()) for path in root.glob(f"{HOME}/*/{DATABASE}")]
        return sorted(found, key=cls._creation_order, reverse=True)

    def _creation_order(self) -> tuple[int, str]:
        mark = self.path / "origin"
        return (mark if mark.exists() else self.path).stat().st_mtime_ns, self.path.name

    @classmethod
    def find(cls, path: Path | None) -> Self:
        """The run at `path` or of that name, or the latest one in the current folder."""
        if path is None:
            if found := cls.under(Path()):
                return found[0]
            raise UsageError("no run was started in this folder; name one with --run DIR")
        for place in (path, HOME / path):
            if (place / DATABASE).is_file():
                return cls(place.resolve())
        raise UsageError(f"{path} holds no run")

    def note(self, step: str) -> Path:
        return self.notes / f"{step}.md"

    def private_file(self, name: str) -> Path:
        """Where to keep what holds a secret. The suffix makes the gate treat it as one."""
        return self.path.resolve() / "private" / f"{os.path.basename(name)}.key"

    def make_subfolders(self) -> None:
        self.notes.mkdir(parents=True, exist_ok=True)
        self.scratch.mkdir(exist_ok=True)

    def root(self, started_in: str, created_at: str) -> Path:
        """The folder that the run's paths are relative to, allowing for a move of either."""
        root = Path(started_in)
        first_place = Path(created_at)
        if self.path != first_place and first_place.is_relative_to(root):
            tail = first_place.relative_to(root).parts
            if self.path.parts[-len(tail) :] == tail:
                here = self.path.parents[len(tail) - 1]
                # A `--run` folder may have moved alone, so its new place is not proof enough.
                if tail[0] == HOME or not root.is_dir() or Path.cwd().is_relative_to(here):
                    return here
        if root.is_dir():
            return root
        return self.path.parents[1] if self.path.parent.name == HOME else Path.cwd()

    def identity(self) -> str:
        """A value that tells this folder from any copy, clone or archive. A move keeps it."""
        mark = self.path / "origin"
        if not mark.exists():
            mark.touch()
        stat = mark.stat()
        return f"{stat.st_ino}:{stat.st_ctime_ns}"

    def has_identity(self, identity: str) -> bool:
        """Whether this is the very folder that gave `identity`. It writes nothing."""
        return (self.path / "origin").exists() and self.identity() == identity

    def hold(self) -> BinaryIO:
        """Take the run for one loop, until the returned file is closed or the process dies."""
        lock = self._open_lock("lock")
        # `holder` takes the lock for an instant to test it, and a loop that has just ended may
        # still be tidying up, so one refusal does not yet mean a second loop.
        waited = Stopwatch()
        while not _try_lock(lock, fcntl.LOCK_EX):
            if waited.elapsed() > 1:
                lock.close()
                raise Busy
            time.sleep(0.01)
        lock.truncate(0)
        return lock

    def try_hold_ledger(self) -> BinaryIO | None:
        """Take the sole right to spend the budget, until the file is closed. None if it is taken.

        A process counts the spending in memory, so two at once could each spend what is left.
        """
        return self._try_hold(LEDGER_LOCK)

    def try_hold_files(self) -> BinaryIO | None:
        """Take the sole right to change the project, until the file is closed. None if taken."""
        return self._try_hold("files.lock")

    def _try_hold(self, name: str) -> BinaryIO | None:
        lock = self._open_lock(name)
        if _try_lock(lock, fcntl.LOCK_EX):
            return lock
        lock.close()
        return None

    def _open_lock(self, name: str) -> BinaryIO:
        if not self.path.is_dir():
            raise CockpitError(f"the run's folder was moved or removed from {self.path}")
        return os.fdopen(os.open(self.path / name, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW), "r+b")

    @staticmethod
    def record_pid(lock: BinaryIO, pid: int) -> None:
        """Name the process that `kill` is to end."""
        os.pwrite(lock.fileno(), b"%d" % pid, 0)

    def holder(self) -> int | None:
        """The process id of the loop that holds the run, if one does; 0 while it is starting."""
        try:
            with (self.path / "lock").open("rb") as lock:
                return None if _try_lock(lock, fcntl.LOCK_SH) else int(lock.read() or 0)
        except FileNotFoundError:
            return None


def _try_lock(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_whole(path: Path, text: str | Iterable[str]) -> None:
    """Replace one of the host's files, so that no reader sees half of it."""
    folder, name = os.path.split(path)
    temp_file = os.path.join(folder, f".{name}.{os.urandom(6).hex()}")
    try:
        with open(temp_file, "xb") as file:
            file.writelines(map(str.encode, [text] if isinstance(text, str) else text))
        os.replace(temp_file, path)
    except BaseException:
        Path(temp_file).unlink(missing_ok=True)
        raise


def settings_folder() -> Path:
    return _xdg_folder("XDG_CONFIG_HOME", "~/.config") / "cockpit"


def cache_folder() -> Path:
    return _xdg_folder("XDG_CACHE_HOME", "~/.cache") / "longhaul-cockpit"


def xdg_folders() -> list[Path]:
    """The folders in which programs keep their settings, data, state and caches."""
    return [
        _xdg_folder("XDG_CONFIG_HOME", "~/.config"),
        _xdg_folder("XDG_DATA_HOME", "~/.local/share"),
        _xdg_folder("XDG_STATE_HOME", "~/.local/state"),
        _xdg_folder("XDG_CACHE_HOME", "~/.cache"),
    ]


def _xdg_folder(variable: str, default: str) -> Path:
    folder = os.environ.get(variable, "")
    return Path(folder if os.path.isabs(folder) else os.path.expanduser(default))
