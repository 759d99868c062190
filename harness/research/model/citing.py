"""The ids, such as F3, by which a model cites what it was shown."""

import re
from collections.abc import Sequence

from harness.core.text import one_line


class Ids:
    """Reads ids that begin with one of `letters`. Models put them into their text as well."""

    def __init__(self, letters: str) -> None:
        self._inline = re.compile(rf"(?<!\s)\s*[\[(（]\s*(?:[{letters}]\d+[\s,;，、]*)+[\])）]")

    def positions(self, letter: str, text: str, cites: Sequence[str]) -> list[int]:
        """Return the positions, from 0, that the text or its `cites` name with this letter."""
        ids = " ".join([*cites, *self._inline.findall(text)])
        numbers = re.findall(rf"\b{letter}(\d{{1,9}})\b", ids, re.IGNORECASE)
        return list(dict.fromkeys(int(number) - 1 for number in numbers))

    def stripped(self, text: str) -> str:
        """Return the text on one line, without its ids."""
        return one_line(self._inline.sub("", text))
