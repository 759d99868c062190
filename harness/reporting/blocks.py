"""The parts that a report is made of. Every string in them is plain text, whoever wrote it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Strong:
    text: str


@dataclass(frozen=True, slots=True)
class Faint:
    text: str


@dataclass(frozen=True, slots=True)
class Code:
    text: str


@dataclass(frozen=True, slots=True)
class Cite:
    """A reference to a finding, by its id."""

    id: str


Span = str | Strong | Faint | Code | Cite
Line = Span | tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True, slots=True)
class Paragraph:
    line: Line


@dataclass(frozen=True, slots=True)
class Banner:
    """What the reader must not miss. `good` is false where it is a warning."""

    text: str
    good: bool = False


@dataclass(frozen=True, slots=True)
class Bullets:
    items: Sequence[Line]


@dataclass(frozen=True, slots=True)
class Table:
    head: Sequence[str]
    rows: Sequence[Sequence[Line]]


@dataclass(frozen=True, slots=True)
class Listing:
    """Lines kept as they are: a command's output, or with `syntax="diff"` a patch."""

    text: str
    syntax: str = "text"


@dataclass(frozen=True, slots=True)
class Quote:
    """A finding in full. `place` names its source and locator; `remarks` follow it."""

    id: str
    text: str
    place: str
    remarks: Sequence[Line] = ()


@dataclass(frozen=True, slots=True)
class Box:
    title: str
    lines: Sequence[Line] = ()


@dataclass(frozen=True, slots=True)
class Stage:
    """One row of a flow chart: what reached it, and beside that what left there."""

    phase: str
    box: Box
    aside: Box | None = None


@dataclass(frozen=True, slots=True)
class FlowChart:
    """Boxes joined by arrows. Markdown cannot draw it, so a table must give its numbers too."""

    stages: Sequence[Stage]


Block = Heading | Paragraph | Banner | Bullets | Table | Listing | Quote | FlowChart


def spans(line: Line) -> tuple[Span, ...]:
    return line if isinstance(line, tuple) else (line,)


def cited(blocks: Iterable[Block]) -> Iterator[str]:
    """The ids of the findings that the blocks quote or cite."""
    for block in blocks:
        lines: Sequence[Line] = ()
        match block:
            case Paragraph(line):
                lines = [line]
            case Bullets(items):
                lines = items
            case Table(_, rows):
                lines = [cell for row in rows for cell in row]
            case Quote(id, remarks=remarks):
                lines = [Cite(id), *remarks]
        yield from (span.id for line in lines for span in spans(line) if isinstance(span, Cite))
