"""Checking what a person types or a program passes."""

import os
from collections.abc import Iterable

from harness.core.errors import UsageError

MAX_CHARACTERS = 20_000
STANDARD_INPUT = "@/dev/stdin"  # The list that `--each -` stands for.


def checked_text(text: str, what: str, *, lines: bool = False) -> str:
    """Check a question, task, instruction or reason, and put it on one line unless `lines`."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"the {what} is longer than {MAX_CHARACTERS:,} characters")
    if not text.strip():
        raise UsageError(f"the {what} is empty")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"the {what} is not valid UTF-8") from None
    return text.strip() if lines else " ".join(text.split())


def as_tuple(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """The strings or paths given. A single one counts as a list of one, not as its letters."""
    if isinstance(given, str | os.PathLike):
        return (os.fspath(given),)
    return tuple(os.fspath(each) for each in given)
