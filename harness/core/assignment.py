"""A step's own words: what it is to do as its part of the task, and maybe to which file."""

import re
from dataclasses import dataclass
from typing import Self

from harness.core.text import one_line

# The tags of the two steps that the host words itself. Neither has a file.
SPLIT = "split"
REPAIR = "repair"

_WITH_FILE = re.compile(r"(?P<words>.*)\(file: ?`?(?P<file>.+?)`?\)\.?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Assignment:
    """`words` are one line, which is the step's title. Only the proposer is shown the `details`."""

    words: str
    file: str = ""
    details: str = ""

    @classmethod
    def from_line(cls, line: str) -> Self:
        """Read ``Add type hints (file: `src/a.py`)``, or the words alone."""
        if found := _WITH_FILE.fullmatch(line.strip()):
            return cls(one_line(found["words"]), found["file"])
        return cls(one_line(line))

    @classmethod
    def from_text(cls, text: str, file: str = "") -> Self:
        words, _, details = text.partition("\n")
        return cls(words, file, details)

    @property
    def line(self) -> str:
        """How a person reads and writes it, in plan.md, an instruction or a list."""
        return f"{self.words} (file: `{self.file}`)" if self.file else self.words

    @property
    def text(self) -> str:
        """What the proposer is told."""
        return f"{self.words}\n{self.details}".rstrip()
