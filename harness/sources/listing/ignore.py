"""Git's ignore rules, as they are in force in a folder."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.text import NotText, decode
from harness.sources.listing.checkout import Checkout, CheckoutError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True, slots=True)
class _IgnoreFile:
    """One `.gitignore`. An entry whose name fails `names` can match no rule, which saves time."""

    prefix: str
    rules: "GitIgnoreSpec"
    names: re.Pattern[str]


@dataclass(frozen=True, slots=True)
class Ignore:
    """The ignore files that apply in a folder, innermost first.

    `tracked` are the files that git tracks although a rule matches them, and their folders.
    """

    files: tuple[_IgnoreFile, ...] = ()
    tracked: frozenset[str] = frozenset()

    @staticmethod
    def of_repository(top: str) -> "Ignore":
        """The rules that hold in all of a checkout: the user's global ones, and `info/exclude`."""
        try:
            if not (checkout := Checkout.at(Path(top))):
                return Ignore()
            files, tracked = checkout.ignore_files(), checkout.tracked_despite_rules()
        except CheckoutError:  # Documents can be read where git refuses, as in another's folder.
            return Ignore()
        ignore = Ignore((), frozenset(str(up) for file in tracked for up in (file, *file.parents)))
        for file in files:
            ignore = ignore.within(top, file)
        return ignore

    @staticmethod
    def above(folder: str, of_repository: Callable[[str], "Ignore"]) -> "Ignore":
        """The rules that a named folder inherits from its repository.

        If they would ignore all of it (`data/`, `data/*`), none apply: it was named on purpose.
        """
        parents = Path(folder).parents
        top = next((i for i, parent in enumerate(parents) if os.path.exists(parent / ".git")), -1)
        ignore = of_repository(str(parents[top])) if top >= 0 else Ignore()
        for parent, child in pairwise(reversed((Path(folder), *parents[: top + 1]))):
            ignore = ignore.within(str(parent))
            if ignore.matches(str(child), folder=True):
                return Ignore()
        return Ignore() if ignore.matches(f"{folder}/any name", folder=False) else ignore

    def within(self, folder: str, file: Path | None = None) -> "Ignore":
        """These rules, with those of the folder's own `.gitignore`, or of `file`, on top."""
        file = file or Path(folder, ".gitignore")
        try:
            lines = decode(file.read_bytes()).split("\n") if file.is_file() else []
        except (OSError, NotText):
            return self
        if not lines:
            return self

        from pathspec import GitIgnoreSpec
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        patterns, names = [], []
        for line in lines:
            with suppress(ValueError):  # git passes over a malformed line too
                patterns.append(GitIgnoreSpecPattern(line))
                if patterns[-1].include is not None:
                    last = line.removeprefix("!").rstrip().rstrip("/").rpartition("/")[2]
                    names.append(GitIgnoreSpecPattern.pattern_to_regex(f"/{last}")[0] or "")
        any_name = re.compile(re.sub(r"\(\?P<\w+>", "(?:", "|".join(names)))
        rules = _IgnoreFile(os.path.join(folder, ""), GitIgnoreSpec(patterns), any_name)
        return Ignore((rules, *self.files), self.tracked)

    def matches(self, path: str, folder: bool) -> bool:
        """Whether this entry is ignored, given that the folders above it are not."""
        if path in self.tracked:
            return False
        # An ignored folder is entered for its tracked files, and the rest of it stays ignored.
        while not self._has_rule(path, folder):
            path, folder = path.rpartition("/")[0], True
            if path not in self.tracked:
                return False
        return True

    def _has_rule(self, path: str, folder: bool) -> bool:
        slash = "/" if folder else ""
        for file in self.files:
            if file.names.match(path.rpartition("/")[2]) and path.startswith(file.prefix):
                verdict = file.rules.check_file(path[len(file.prefix) :] + slash).include
                if verdict is not None:
                    return verdict
        return False
