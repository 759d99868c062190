"""What became of each source that was found, and the report's sections that say so."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from harness.core.states import Cause, Ending, Status, StepState
from harness.core.text import count, one_line, some
from harness.core.works import KnownWorks
from harness.journal import runs, steps
from harness.journal.database import Db
from harness.journal.research import corrections, literature
from harness.journal.research.evidence import Reading
from harness.journal.research.literature import Duplicate, Lookalike, RecordsFile, Search
from harness.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Heading,
    Line,
    Paragraph,
    Table,
)
from harness.research.literature.stopping import can_stop

_HEAD = ("Service", "Query", "Sent as", "Time (UTC)", "Matches", "Taken", "Outcome")
_LISTED = 50
_COMPLETE, _CUT = "complete", "cut at the limit"
NO_REASON = "no reason given"


@dataclass(frozen=True, slots=True)
class Flow:
    """Each source that was found is counted in just one field, from `duplicates` to `unscreened`.

    A person's verdict comes before all else. `screened_out` were turned down unread, by the model
    or by a person, and `excluded` by a person once the run had read them. Both are counted by
    reason. `failed` were retrieved, and then not read. `unscreened` were read, and nobody has
    judged them. `read` counts all that were read, whatever became of them.
    `can_stop` says whether 95% of the relevant sources have been found, with 95% confidence.
    """

    duplicates: int
    screened_out: Mapping[str, int]
    skipped: int
    not_retrieved: int
    failed: int
    not_reached: int
    excluded: Mapping[str, int]
    included_by_person: int
    kept_by_model: int
    unscreened: int
    read: int
    can_stop: bool

    @property
    def included(self) -> int:
        return self.included_by_person + self.kept_by_model

    @property
    def stops_early(self) -> bool:
        """Whether a person can stop, though there are sources that they have not judged."""
        return self.can_stop and bool(self.unscreened or self.kept_by_model or self.not_reached)

    @property
    def found(self) -> int:
        return sum(self._outcomes.values())

    @property
    def _outcomes(self) -> dict[str, int]:
        return {
            "duplicates": self.duplicates,
            "screened out": sum(self.screened_out.values()),
            "skipped": self.skipped,
            "not retrieved": self.not_retrieved,
            "failed": self.failed,
            "not reached": self.not_reached,
            "unscreened": self.unscreened,
            "excluded": sum(self.excluded.values()),
            "included by a person": self.included_by_person,
            "kept by a model": self.kept_by_model,
        }

    @property
    def stages(self) -> dict[str, int]:
        """`found`, and then the counts that add up to it. Most are left out at zero."""
        always = ("duplicates", "unscreened", "included by a person")
        outcomes = {name: n for name, n in self._outcomes.items() if n or name in always}
        return {"found": self.found, **outcomes}

    @property
    def line(self) -> str:
        return ", ".join(f"{name} {number:,}" for name, number in self.stages.items())

    def to_json(self) -> dict[str, Any]:
        return {"found": self.found, **asdict(self), "included": self.included}


def count_flow(db: Db) -> Flow | None:
    """The run's counts as they stand. None if it neither finds, screens nor reads records."""
    if not literature.is_review(db):
        return None
    verdicts, rejected_by = corrections.verdicts(db), literature.rejections(db)
    kept = literature.kept(db, runs.header(db).settings.screen)
    settled = steps.settled(db)
    others: Counter[str] = Counter()
    screened_out: Counter[str] = Counter()
    excluded: Counter[str] = Counter()
    for id, state, cause in settled:
        verdict = verdicts.get(id)
        if verdict and verdict.included:
            others["included"] += 1
        elif verdict:
            by_reason = excluded if state == StepState.DONE else screened_out
            by_reason[f"{one_line(verdict.reason) or NO_REASON} (by a person)"] += 1
        elif cause == Cause.SCREENED_OUT:
            screened_out[one_line(rejected_by[id])] += 1
        elif state == StepState.FAILED and cause == Cause.NOT_RETRIEVED:
            others[Cause.NOT_RETRIEVED] += 1
        elif state == StepState.DONE and id in kept:
            others["kept"] += 1
        else:
            others[state] += 1
    return Flow(
        duplicates=len(literature.duplicates(db)),
        screened_out=dict(screened_out.most_common()),
        skipped=others[StepState.SKIPPED],
        not_retrieved=others[Cause.NOT_RETRIEVED],
        failed=others[StepState.FAILED],
        not_reached=others[StepState.PENDING],
        excluded=dict(excluded.most_common()),
        included_by_person=others["included"],
        kept_by_model=others["kept"],
        unscreened=others[StepState.DONE],
        read=sum(state == StepState.DONE for _, state, _ in settled),
        can_stop=can_stop(db, [id for id, _, _ in settled], verdicts),
    )


def search_blocks(db: Db) -> list[Block]:
    """The report's section on the searches, if the run made any."""
    if not (made := literature.searches(db)):
        return []
    limit = runs.header(db).settings.limit
    blocks: list[Block] = [Heading("Searches")]
    if failed := sum(bool(search.failure) for search in made):
        blocks.append(Banner(f"Searches that failed: {failed:,} of {len(made):,}."))
    blocks.append(Table(_HEAD, [_row(search, limit) for search in made]))
    if waiting := literature.count_unplanned(db):
        blocks.append(Paragraph(f"The run ended before {count(waiting, 'result')} could be added."))
    return blocks


def ending(db: Db, strict: bool) -> Ending | None:
    """The ending of a run that its searches block, if they do."""
    made = literature.searches(db)
    failures = [f"{search.service} failed: {search.failure}" for search in made if search.failure]
    if made and not any(steps.counts(db).values()):
        why = failures[0] if failures else "nothing matches; try `find TEXT` with fewer words"
        return Ending(Status.BLOCKED, f"no source was found: {why}")
    if failures and strict:
        return Ending(Status.BLOCKED, f"--strict is set, and {failures[0]}")
    return None


def _row(search: Search, limit: int) -> tuple[str, ...]:
    time = search.time[:19].replace("T", " ")
    matches = "" if search.total is None else f"{search.total:,}"
    taken, outcome = f"{search.taken:,}", _outcome(search, limit)
    return search.service, search.query, search.sent, time, matches, taken, outcome


def _outcome(search: Search, limit: int) -> str:
    if search.failure:
        return f"failed: {search.failure}"
    if search.gap:
        return f"incomplete: {search.gap}"
    if search.cursor is None or search.taken == search.total:
        return _COMPLETE if search.taken >= (search.total or 0) else "incomplete"
    return _CUT if search.taken >= limit else "not finished"


@dataclass(frozen=True, slots=True)
class Provenance:
    """`duplicates` got no step. `repeats` has steps that proved, once read, to repeat another.

    Each of those is given with the step that it repeats, and with what the two share.
    `missed` says what the searches and the files of records should have given, and did not.
    """

    files: Mapping[str, RecordsFile]
    duplicates: Sequence[Duplicate]
    repeats: Mapping[str, tuple[str, str]]
    lookalikes: Sequence[Lookalike]
    missed: Sequence[str]


def collect_provenance(db: Db, readings: Sequence[Reading]) -> Provenance:
    stored, known = literature.works_by_step(db), KnownWorks()
    first_with: dict[str, str] = {}
    repeats = {}
    for step, document in {reading.step: reading.document for reading in readings}.items():
        work = stored.get(step)
        if first_with.setdefault(document, step) != step:
            repeats[step] = first_with[document], "text"
        elif work and (match := known.match(work)):
            repeats[step] = match
        if work:
            known.add(step, work)
    files, duplicates = literature.records_files(db), literature.duplicates(db)
    return Provenance(files, duplicates, repeats, literature.lookalikes(db), _missed(db, files))


def _missed(db: Db, files: Mapping[str, RecordsFile]) -> list[str]:
    limit = runs.header(db).settings.limit
    outcomes = Counter(_outcome(search, limit) for search in literature.searches(db))
    missed = ["searching incomplete"] if outcomes.keys() - {_COMPLETE, _CUT} else []
    if cut := outcomes[_CUT]:
        missed.append(f"{cut:,} {'search' if cut == 1 else 'searches'} {_CUT}")
    numbers = {
        ("result", "not added"): literature.count_unplanned(db),
        ("record", "unreadable"): sum(len(file.broken) for file in files.values()),
        ("attached file", "not found"): sum(len(file.missing) for file in files.values()),
    }
    return missed + [f"{count(n, noun)} {what}" for (noun, what), n in numbers.items() if n]


def provenance_blocks(provenance: Provenance, names: Mapping[str, str]) -> Iterator[Block]:
    """`names` has the sources' names, by step."""
    if provenance.files:
        yield Heading("Records")
        yield Bullets([line for item in provenance.files.items() for line in _file(*item)])
    if provenance.duplicates or provenance.repeats or provenance.lookalikes:
        yield Heading("Duplicates")
    if duplicates := provenance.duplicates:
        ways = Counter(duplicate.same for duplicate in duplicates)
        by = ", ".join(f"{number:,} by {same}" for same, number in ways.items())
        yield Paragraph(
            f"{count(len(duplicates), 'duplicate record')} ({by}): each work is read once."
        )
        yield _first_of([_duplicate(each, names[each.step]) for each in duplicates])
    if pairs := provenance.lookalikes:
        yield Paragraph("These look alike, and both were kept. If two are one work, exclude one.")
        yield _first_of([f"{p.sentence} ({names[p.step]}; {names[p.other]})" for p in pairs])
    if repeats := provenance.repeats:
        yield Paragraph(
            f"{count(len(repeats), 'duplicate source')} came to light in reading. Each keeps its"
            " row and is counted, unless it is excluded."
        )
        yield _first_of(
            [
                f"{step} {names[step]} has the same {same} as {first} {names[first]}"
                for step, (first, same) in repeats.items()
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
