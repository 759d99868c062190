"""What a refresh finds, and when it holds back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.core.text import count, some

_MANY = 10
_SEVERAL = 3


@dataclass(frozen=True, slots=True)
class Changes:
    """`redo` has the finished steps whose source differs, is gone, or failed and can now be read.

    `gone` has, by step, the sources that no longer exist, of the `read` that have a result.
    """

    redo: Sequence[str] = ()
    gone: dict[str, str] = field(default_factory=dict)
    read: int = 0


def are_many(gone: int, read: int) -> bool:
    """Whether so many sources are gone that a folder or a site is more likely out of reach."""
    return gone >= _MANY or (gone >= _SEVERAL and 2 * gone >= read)


def vanished(sources: Sequence[str]) -> str:
    return (
        f"{count(len(sources), 'source')} are gone at once ({some(sources, 3)}), and their rows are"
        " kept: bring them back, `add` their new place, or drop them with `resume --drop-missing`"
    )
