"""The `.gitignore` rules in force in a folder."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from harness.text import NotText, decode

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True, slots=True)
class Ignore:
    """`files` are (folder with a final slash, its rules), innermost first."""

    files: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()

    @staticmethod
    def above(folder: str) -> "Ignore":
        """The rules that a named folder inherits from its repository.

        Rules that would drop all of it (`data/`, `data/*`) give way to the person who named it.
        """
        parents = Path(folder).parents
        top = next((i for i, parent in enumerate(parents) if os.path.exists(parent / ".git")), -1)
        ignore = Ignore()
        for parent in reversed(parents[: top + 1]):
            ignore = ignore.within(str(parent))
        return Ignore() if ignore.matches(f"{folder}/any name", folder=False) else ignore

    def within(self, folder: str) -> "Ignore":
        """These rules, with those of the folder's own `.gitignore` on top."""
        file = Path(folder, ".gitignore")
        try:
            lines = decode(file.read_bytes()).split("\n") if file.is_file() else []
        except (OSError, NotText):
            return self
        if not lines:
            return self

        from pathspec import GitIgnoreSpec
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        patterns = []
        for line in lines:
            with suppress(ValueError):  # git passes over a malformed line too
                patterns.append(GitIgnoreSpecPattern(line))
        return Ignore(((os.path.join(folder, ""), GitIgnoreSpec(patterns)), *self.files))

    def matches(self, path: str, folder: bool) -> bool:
        for prefix, rules in self.files:
            verdict = rules.check_file(path[len(prefix) :] + "/" * folder).include
            if verdict is not None:
                return verdict
        return False
