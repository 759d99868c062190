"""Which files may be read to check a run's record. It asks nobody, and writes nothing."""

from functools import cached_property
from pathlib import Path

from harness.core.folder import HOME, RunFolder
from harness.gate import paths
from harness.gate.effects import Read
from harness.gate.rules import Scope, matched
from harness.journal import audit, runs
from harness.journal.database import Db


def reads_freely(path: Path, project: Path) -> bool:
    """Whether a real path lies in the project and does not look secret."""
    return not matched(Read(path), Scope(project, project, cost_threshold=0))


class Inspection:
    """Allows the project's ordinary files, and any other that the gate has let the run use.

    A run from elsewhere could claim any root and any verdict. Unless it is `trusted`, its verdicts
    count for nothing, and the project is the current folder or the one whose runs it is among.
    """

    def __init__(self, db: Db, folder: RunFolder, root: Path, trusted: bool = False) -> None:
        self._db, self._root = db, root.resolve()
        self._trusted = trusted or folder.has_identity(runs.header(db).identity)
        self._projects = [self._root if self._trusted else Path.cwd()]
        if folder.path.parent.name == HOME:
            self._projects.append(folder.path.parents[1].resolve())

    def refusal(self, file: str) -> str:
        """Return why a file that the run names may not be read, or '' if it may."""
        path = paths.resolve(file, self._root)
        if any(reads_freely(path, project) for project in self._projects):
            return ""
        refused = f"{file} was not checked: it is outside the project or looks secret"
        if not self._trusted:
            return f"{refused}, and the run came from elsewhere; `verify --trust` reads it"
        return "" if paths.shown(path, self._root) in self._admitted else refused

    @cached_property
    def _admitted(self) -> set[str]:
        return audit.admitted_paths(self._db)


def written_path(folder: RunFolder, file: Path) -> Path:
    """Resolve one of the host's files, but not its own name, so that a link there is refused."""
    return folder.path.resolve() / file.relative_to(folder.path)
