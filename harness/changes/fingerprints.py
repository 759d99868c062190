"""One hash for all the files of a project or of a view, to tell whether two trees are the same."""

import hashlib
import os
import stat
from pathlib import Path

from harness.changes.view import FolderKind, Project, Stamp, View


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
