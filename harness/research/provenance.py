"""The report's section on records files, and on works that were found more than once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.core.text import count, one_line
from harness.core.work import KnownWorks
from harness.journal import works
from harness.journal.database import Db
from harness.journal.evidence import Reading
from harness.journal.works import Duplicate, RecordsFile
from harness.reporting.blocks import Block, Bullets, Heading, Line, Paragraph
from harness.reporting.coverage import some

_LISTED = 50


@dataclass(frozen=True, slots=True)
class Provenance:
    """`duplicates` got no step. `twins` has steps that proved, once read, to repeat another.

    Each twin is given with the step that it repeats, and with what the two share.
    """

    files: Mapping[str, RecordsFile]
    duplicates: Sequence[Duplicate]
    twins: Mapping[str, tuple[str, str]]


def collect(db: Db, readings: Sequence[Reading]) -> Provenance:
    stored, known = works.by_step(db), KnownWorks()
    first_with: dict[str, str] = {}
    twins = {}
    for step, document in {reading.step: reading.document for reading in readings}.items():
        work = stored.get(step)
        if first_with.setdefault(document, step) != step:
            twins[step] = first_with[document], "text"
        elif work and (match := known.match(work)):
            twins[step] = match
        if work:
            known.add(step, work)
    return Provenance(works.records_files(db), works.duplicates(db), twins)


def blocks(provenance: Provenance, names: Mapping[str, str]) -> Iterator[Block]:
    """`names` has the sources' names, by step."""
    if provenance.files:
        yield Heading("Records")
        yield Bullets([line for item in provenance.files.items() for line in _file(*item)])
    if provenance.duplicates or provenance.twins:
        yield Heading("Duplicates")
    if duplicates := provenance.duplicates:
        ways = Counter(duplicate.same for duplicate in duplicates)
        by = ", ".join(f"{number:,} by {same}" for same, number in ways.items())
        yield Paragraph(
            f"{count(len(duplicates), 'duplicate record')} ({by}): each work is read once."
        )
        yield _first_of([_duplicate(each, names[each.step]) for each in duplicates])
    if twins := provenance.twins:
        yield Paragraph(
            f"{count(len(twins), 'duplicate source')} came to light in reading. Each keeps its row"
            " and is counted, unless it is excluded."
        )
        yield _first_of(
            [
                f"{step} {names[step]} has the same {same} as {first} {names[first]}"
                for step, (first, same) in twins.items()
            ]
        )


def _file(name: str, file: RecordsFile) -> Iterator[Line]:
    broken = f", and {len(file.broken):,} that could not be read" if file.broken else ""
    yield f"{name}: {count(file.count, 'record')}{broken}"
    yield from (f"Not read: {name}, {entry}" for entry in file.broken[:_LISTED])
    if file.missing:
        yield f"{name}: {count(len(file.missing), 'attached file')} not found: {some(file.missing)}"


def _duplicate(duplicate: Duplicate, name: str) -> str:
    title = f"“{one_line(duplicate.title, 80)}”" if duplicate.title else "A record"
    return f"{title} from {duplicate.origin} is {duplicate.step} {name}: same {duplicate.same}"


def _first_of(lines: Sequence[str]) -> Bullets:
    rest = [f"and {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
    return Bullets([*lines[:_LISTED], *rest])
