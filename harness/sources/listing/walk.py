"""Listing the files below a folder, without hidden and ignored ones."""

import os
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from operator import attrgetter

from harness.core.patterns import Globs, descend
from harness.sources.listing.ignore import Ignore

_EVERYTHING: Globs = frozenset({("**",)})


class Walk:
    """Collects files. `files` maps real paths to paths as found; `left_out`, to reasons."""

    def __init__(
        self,
        resolve: Callable[[str], str],
        rules_of: Callable[[str], Ignore] = Ignore.of_repository,
    ) -> None:
        self._resolve, self._rules_of = resolve, rules_of
        self.files: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        self._entered: set[tuple[str, Globs, bool]] = set()

    def take(self, path: str, glob: Sequence[str] = ()) -> None:
        """Take a file, or what matches `glob` in a folder: by default, all of it."""
        parent, name = os.path.split(path)
        if os.path.islink(path):
            real = self._resolve(path)
        else:
            real = os.path.join(self._resolve(parent), name)
        if os.path.isdir(path):
            globs = frozenset({tuple(glob)}) if glob else _EVERYTHING
            self._folder(path, (real,), globs, Ignore.above(path, self._rules_of))
        else:
            self._file(path, real, regular=os.path.isfile(path))

    def _file(self, path: str, real: str, regular: bool) -> None:
        if not regular:
            self.left_out[real] = "not a regular file" if os.path.exists(path) else "broken link"
        elif not is_unicode(path):
            self.left_out[real] = "name is not UTF-8"
        elif real not in self.files or path == real:
            self.files[real] = path

    def _folder(self, path: str, ancestors: tuple[str, ...], globs: Globs, ignore: Ignore) -> None:
        """Walk a folder. `ancestors` are the real paths that led here, ending with its own."""
        here = ancestors[-1]
        visit = (here, globs, path == here)  # Once by a link, and once by its own name.
        if visit in self._entered:
            return
        self._entered.add(visit)
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError:
            self.left_out[here] = "unlistable folder"
            return
        names = {entry.name for entry in entries}
        if "cockpit.db" in names or "/.cockpit/" in f"{here}/":
            self.left_out[here] = "run folder"
            return
        if ".git" in names:
            ignore = self._rules_of(path)
        if ".gitignore" in names:
            ignore = ignore.within(path)

        prefix = os.path.join(here, "")
        for entry in entries:
            link = entry.is_symlink()
            real = os.path.realpath(entry.path) if link else prefix + entry.name
            folder = os.path.isdir(real) if link else entry.is_dir()
            rest = globs if globs is _EVERYTHING else descend(globs, entry.name)
            matched = globs is _EVERYTHING or () in rest
            if not matched and not (folder and rest):
                continue
            if entry.name.startswith(".") and not _asks_for_hidden(globs, entry.name):
                self.left_out[prefix + entry.name] = "hidden"
            elif entry.name.startswith("~$"):
                self.left_out[prefix + entry.name] = "Office lock file"
            elif ignore.matches(entry.path, folder):
                self.left_out[prefix + entry.name] = "ignored by git"
            elif not folder:
                self._file(entry.path, real, os.path.isfile(real) if link else entry.is_file())
            elif link and any(f"{seen}/".startswith(os.path.join(real, "")) for seen in ancestors):
                self.left_out[prefix + entry.name] = "link loop"
            else:
                below = _EVERYTHING if matched else rest
                self._folder(entry.path, (*ancestors, real), below, ignore)


def _asks_for_hidden(globs: Globs, name: str) -> bool:
    parts = (next((part for part in glob if part != "**"), "") for glob in globs)
    return any(part.startswith(".") and fnmatchcase(name, part) for part in parts)


def is_unicode(path: str) -> bool:
    try:
        path.encode()
    except UnicodeEncodeError:
        return False
    return True
