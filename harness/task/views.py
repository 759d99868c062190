"""The views of one loop: one for each step in flight, used again, and removed when it ends."""

import asyncio
import hashlib
import os
import secrets
import shutil
import stat
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from pathlib import Path

from harness.changes.view import FolderKind, Project, Stamp, View
from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.states import Ending, Halt, Status
from harness.events import Notice
from harness.journal import attempts, steps
from harness.journal.writer import Journal
from harness.tools import sandbox

# It waits on a pipe that only the loop holds open, so it also cleans up after a kill.
# Removing large views takes seconds, so that goes on in the background.
_CLEANER = 'read _; (chmod -R u+rwX -- "$@"; rm -rf -- "$@") &'
_UNMOUNTED = (
    "each view has a path of its own, so an absolute path leads to the real project, which a"
    " command can change; shell commands ask; and checks can read your secret files"
)


class Fingerprints:
    """Hashes trees, and reads a file only when it is new or has changed. Its calls block.

    Ignored files count, since a check may rely on one. Installed packages and caches do not.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[Stamp, str]] = {}  # By each file's full path.

    def of(self, project: Project, view: View | None) -> str:
        """Hash the view, or with none the project itself."""
        top, digest = view.folder if view else project.top, hashlib.sha256()
        for name, entry in sorted(project.scan(top).items()):
            if isinstance(entry, Stamp):
                digest.update(os.fsencode(f"{name}\0{self._of_file(top, name, entry)}\0"))
            elif entry is FolderKind.COPIED or _is_only_in(view, project.top / name, entry):
                digest.update(os.fsencode(f"{name}/\0"))
        return digest.hexdigest()

    def _of_file(self, top: Path, name: str, stamp: Stamp) -> str:
        path = os.path.join(top, name)
        if path not in self._known or self._known[path][0] != stamp:
            self._known[path] = stamp, _describe(path, stamp)
        return self._known[path][1]


def _is_only_in(view: View | None, folder: Path, kind: FolderKind) -> bool:
    """Whether it is a folder of packages or the like that a step has made, and cannot deliver."""
    return view is not None and kind is FolderKind.SHARED and folder not in view.shared


def _describe(path: str, stamp: Stamp) -> str:
    if stat.S_ISLNK(stamp.mode):
        return f"link to {os.readlink(path)}"
    if not stat.S_ISREG(stamp.mode) or not os.access(path, os.R_OK):
        return str(stamp)
    with open(path, "rb") as file:
        return f"{stamp.mode & stat.S_IXUSR} {hashlib.file_digest(file, 'sha256').hexdigest()}"


class Views:
    """Lends views. They lie in the system's temporary folder, where no tool finds the project."""

    def __init__(
        self,
        journal: Journal,
        folder: RunFolder,
        root: Path,
        *,
        beside_loop: bool = False,
        all_packages: bool = False,
    ) -> None:
        self._journal, self._folder, self._root = journal, folder, root
        self._prefix = f"cockpit-views-{hashlib.sha256(bytes(folder.path)).hexdigest()[:12]}-"
        if beside_loop:  # The loop's views are then no leftovers, nor are these to the loop.
            self._prefix = f"cockpit-review-{secrets.token_hex(6)}-"
        self._all_packages = all_packages  # Whether to copy all of a monorepo.
        self._idle: list[View] = []
        self._opening = asyncio.Lock()
        self._cleaner: subprocess.Popen[bytes] | None = None
        self._project: Project | None = None
        self._fingerprints = Fingerprints()

    @asynccontextmanager
    async def lend(self, step: str | None = None) -> AsyncIterator[View]:
        """A view that is the same as the project is now."""
        with _halting():
            view = self._idle.pop() if self._idle else await self._new()
            await asyncio.to_thread(view.refresh)
        try:
            yield view
        finally:
            if step and self._journal.read_now(lambda db: attempts.was_cancelled(db, step)):
                # A thread of the step's may still be writing to it, so no other step may have it.
                await asyncio.to_thread(shutil.rmtree, view.folder, ignore_errors=True)
            else:
                self._idle.append(view)

    async def reset(self, view: View) -> None:
        """Make a view what it was when it was lent."""
        with _halting():
            await asyncio.to_thread(view.reset)

    def scratch(self) -> Path:
        """An empty folder that goes when the views do, also after a kill."""
        if self._cleaner is None:
            self._make_home()
        return Path(tempfile.mkdtemp(prefix="", dir=self._home))

    async def fingerprint(self, view: View | None) -> str | None:
        """Hash the files of a view, or with none the real ones. Return None if that fails."""

        def take() -> str:
            project = self._project or Project(self._root, [self._folder.path], ())
            return self._fingerprints.of(project, view)

        try:
            return await asyncio.to_thread(take)
        except (CockpitError, OSError):
            return None

    async def modified_since(self, time: str) -> list[str]:
        """Name the real files written, moved or removed after this ISO time, less ignored ones.

        Only git can say that a file was there. Its folder's time says when it went.
        """
        since = datetime.fromisoformat(time).timestamp() + 0.001  # It was cut to milliseconds.

        def has_gone(file: Path) -> bool:
            if not file.is_relative_to(self._root) or os.path.lexists(file):
                return False
            return next(up for up in file.parents if up.exists()).stat().st_mtime > since

        def find() -> list[str]:
            project = Project(self._root, [self._folder.path], ())
            entries = project.scan(self._root).items()
            names = {n for n, e in entries if isinstance(e, Stamp) and e.changed / 1e9 > since}
            tracked = project.checkout.tracked() if project.checkout else []
            names |= {str(file.relative_to(self._root)) for file in tracked if has_gone(file)}
            return sorted(names - project.ignored(names, self._root))

        try:
            return await asyncio.to_thread(find)
        except (CockpitError, OSError):
            return []

    async def aclose(self) -> None:
        if self._cleaner:
            await asyncio.to_thread(self._cleaner.communicate)

    async def _new(self) -> View:
        async with self._opening:
            if self._cleaner is None:
                self._make_home()
            if self._project is None:
                self._project = await self._find_project()
        path = Path(tempfile.mkdtemp(prefix="", dir=self._home))
        return View(self._project, path, self._home / "originals", mounted=self._mounted)

    def _make_home(self) -> None:
        temporary = Path(tempfile.gettempdir()).resolve()
        self._home = temporary / f"{self._prefix}{secrets.token_hex(8)}"
        # A power cut leaves some. The cleaner starts first, so that a kill leaves none.
        with_leftovers = [self._home, *temporary.glob(f"{self._prefix}*")]
        self._cleaner = subprocess.Popen(
            ["/bin/sh", "-c", _CLEANER, "sh", *with_leftovers],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._home.mkdir(0o700)
        (self._home / "originals").mkdir()
        self._left_out = [self._folder.path, *with_leftovers]

    async def _find_project(self) -> Project:
        sources = [step.source for step in await self._journal.read(steps.in_plan_order)]
        problem = await asyncio.to_thread(sandbox.problem)
        self._mounted = problem is None
        if problem:
            self._journal.emit(Notice(f"{problem}. Until then, {_UNMOUNTED}"))
        # Only a mount can put a package's copy among its real neighbours.
        whole = self._all_packages or not self._mounted
        return await asyncio.to_thread(Project, self._root, self._left_out, sources, whole=whole)


@contextmanager
def _halting() -> Iterator[None]:
    """Block the run if a view cannot be made. A full disk is no fault of one step."""
    try:
        yield
    except (CockpitError, OSError) as error:
        raise Halt(Ending(Status.BLOCKED, f"cannot make a view: {error}")) from None
