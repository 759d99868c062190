"""What a merge needs to know of the run, and of the sources that a refresh has looked at."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.core.plan import Assignment, Revision
from harness.core.text import count, some
from harness.journal.research.literature import Lookalike
from harness.journal.steps import Step
from harness.steering.selectors import Names

Cells = frozenset[tuple[str, str]]  # as (step, question)
_MANY = 10
_SEVERAL = 3


@dataclass(frozen=True, slots=True)
class Price:
    """What a new question costs each way, in words, for the `sources` that were read without it."""

    sources: int
    in_full: str
    skimmed: str


@dataclass(frozen=True, slots=True)
class Intake:
    """What a records file or a round of searches brings, or the `problem` with it.

    `improved` are the steps that it gives a full text, or a new abstract where they have none.
    """

    added: Sequence[Step] = ()
    improved: Sequence[str] = ()
    duplicates: int = 0
    lookalikes: Sequence[Lookalike] = ()
    broken: Sequence[str] = ()
    problem: str = ""

    def remarks(self, name: str) -> Iterator[str]:
        if not self.added:
            yield f"no new work in {name}"
        if self.duplicates:
            yield f"{count(self.duplicates, 'record')} in the plan already"
        if self.lookalikes:
            yield f"kept both where {some([pair.sentence for pair in self.lookalikes], 3)}"
        if self.broken:
            yield f"{len(self.broken):,} unreadable, the first at {self.broken[0]}"


@dataclass(frozen=True, slots=True)
class Situation:
    """All that a merge depends on. `found` has the new steps for each name of an `add`.

    `steps` and the count of `finished` ones are filled in last, in the merge's own transaction.
    `worked_under` has the revisions under which each done step was worked on.
    By the text of each `step` or `repair`, `assigned` has its step, or `refused` why it has none.
    `cancellable` has the steps in flight that a skip may still cancel, and `applied` those that
    are pending and yet too far on to skip.
    `skims` is the run's setting, `skimmed` has such cells, and `prices` are by the text of each
    `ask`. `cells` has those to redo for each selector that is a cell's state.
    """

    revisions: Sequence[Revision]
    names: Names
    steps: Mapping[str, Step] = field(default_factory=dict)
    finished: int = 0
    looked_up: Mapping[str, frozenset[str]] = field(default_factory=dict)
    found: Mapping[str, Sequence[Step]] = field(default_factory=dict)
    worked_under: Mapping[str, Sequence[int]] = field(default_factory=dict)
    assigned: Mapping[str, tuple[Step, Assignment]] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)
    cancellable: frozenset[str] = frozenset()
    applied: frozenset[str] = frozenset()
    has_model: bool = False
    skims: bool = False
    skimmed: Cells = frozenset()
    cells: Mapping[str, Cells] = field(default_factory=dict)
    prices: Mapping[str, Price] = field(default_factory=dict)
    records: Mapping[str, Intake] = field(default_factory=dict)  # by the name of their file
    results: Intake = field(default_factory=Intake)  # of the searches, for a `found`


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
