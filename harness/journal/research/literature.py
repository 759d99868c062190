"""The works that steps stand for, the searches that found them, and screening's verdicts.

A screened-out step is skipped with no instruction in `skipped_by`. It is not among the plan's
skipped steps, so that ten thousand verdicts add no revision to fold.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from harness.core.documents import Work
from harness.core.states import Cause
from harness.core.works import Likeness
from harness.journal import runs
from harness.journal.database import Db, now, to_json
from harness.journal.research.corrections import FOLLOWS_EXCLUSION


@dataclass(frozen=True, slots=True)
class Duplicate:
    """A record that got no step, since `step` has its work. `same` says what shows that."""

    step: str
    title: str
    origin: str
    same: str


@dataclass(frozen=True, slots=True)
class Lookalike:
    """A step whose work may be that of the earlier step `other`, and what is the `same`."""

    step: str
    other: str
    same: Likeness

    @property
    def sentence(self) -> str:
        return f"{self.step} looks like {self.other}: same {self.same}"


@dataclass(frozen=True, slots=True)
class RecordsFile:
    """What a records file held when it was last read: `count` works, and `broken` entries.

    `missing` has attachments that were not found. `seen` has, by a key of each entry, its step and
    whether that step was made for it.
    """

    count: int
    broken: Sequence[str]
    missing: Sequence[str]
    seen: Mapping[str, tuple[str, bool]]

    def problems(self, name: str) -> list[str]:
        missing = (f"{name}: attached file not found: {link}" for link in self.missing)
        return [*(f"{name}, {entry}" for entry in self.broken), *missing]


def records_files(db: Db) -> dict[str, RecordsFile]:
    rows = db.execute("SELECT name, count, broken, missing, seen FROM records_files ORDER BY rowid")
    return {name: RecordsFile(count, *map(json.loads, lists)) for name, count, *lists in rows}


def store_records_files(db: Db, files: Mapping[str, RecordsFile]) -> None:
    rows = [
        (name, file.count, to_json(file.broken), to_json(file.missing), to_json(file.seen))
        for name, file in files.items()
    ]
    db.execute("DELETE FROM records_files")
    db.executemany("INSERT INTO records_files VALUES (?, ?, ?, ?, ?)", rows)


def describe(db: Db, step: str, own: Work) -> None:
    """Store what a step's own file says of it. What a record has said of it stands."""
    known = work(db, step)
    if known and db.execute("SELECT 1 FROM duplicates WHERE step = ?", (step,)).fetchone():
        own = known.completed_by(own)
    store_work(db, step, own)


def store_work(db: Db, step: str, work: Work) -> None:
    db.execute("INSERT OR REPLACE INTO works VALUES (?, ?)", (step, to_json(asdict(work))))


def work(db: Db, step: str) -> Work | None:
    row = db.execute("SELECT record FROM works WHERE step = ?", (step,)).fetchone()
    return work_from_json(row[0]) if row else None


def works_by_step(db: Db) -> dict[str, Work]:
    return {step: work_from_json(record) for step, record in db.execute("SELECT * FROM works")}


def is_review(db: Db) -> bool:
    """Whether the run finds, screens or reads records."""
    return bool(runs.header(db).settings.screen or searches(db) or _any_listed(db))


def _any_listed(db: Db) -> bool:
    """Whether any work came from a file of records or a search, not from its own file."""
    query = (
        "SELECT 1 FROM works WHERE json_extract(record, '$.origin') != ''"
        " UNION ALL SELECT 1 FROM duplicates WHERE origin != '' LIMIT 1"
    )
    return db.execute(query).fetchone() is not None


def retracted(db: Db, step: str | None = None) -> frozenset[str]:
    """The steps whose works are retracted, among all or just the one."""
    query = "SELECT step FROM works WHERE json_extract(record, '$.retracted')"
    rows = db.execute(f"{query} AND step = ?", (step,)) if step else db.execute(query)
    return frozenset(id for [id] in rows)


def work_from_json(record: str) -> Work:
    fields = json.loads(record)
    return Work(**fields | {name: tuple(fields[name]) for name in ("authors", "full_text")})


def add_duplicate(db: Db, duplicate: Duplicate) -> None:
    db.execute("INSERT INTO duplicates VALUES (:step, :title, :origin, :same)", asdict(duplicate))


def duplicates(db: Db) -> list[Duplicate]:
    return [Duplicate(*row) for row in db.execute("SELECT * FROM duplicates ORDER BY rowid")]


def add_lookalike(db: Db, lookalike: Lookalike) -> None:
    db.execute("INSERT INTO lookalikes VALUES (:step, :other, :same)", asdict(lookalike))


def lookalikes(db: Db, step: str | None = None) -> list[Lookalike]:
    """The pairs of works that were both kept in doubt: all, or those that a step is one of."""
    query = "SELECT * FROM lookalikes WHERE ?1 IS NULL OR ?1 IN (step, other) ORDER BY rowid"
    return [Lookalike(*row) for row in db.execute(query, (step,))]


_COLUMNS = "id, service, query, time, total, taken, failure, cursor, sent, gap"


@dataclass(frozen=True, slots=True)
class Search:
    """One query at one service. `time` is that of its latest reply, and empty before the first.

    `total` is how many results the service says it has, if it says, and `taken` how many of them
    the run took. `cursor` is where the next page begins, or None once there is none to fetch.
    `sent` is the query as the service got it, and `gap` what the service said that a page lacks.
    """

    id: int
    service: str
    query: str
    time: str
    total: int | None
    taken: int
    failure: str
    cursor: str | None
    sent: str
    gap: str

    def is_finished(self, limit: int) -> bool:
        return self.cursor is None or self.taken >= limit


def made_queries(db: Db) -> list[str]:
    """The queries that were made from the question, for a run that was given none."""
    return [query for [query] in db.execute("SELECT query FROM made_queries ORDER BY rowid")]


def store_made_queries(db: Db, queries: Sequence[str]) -> None:
    db.executemany("INSERT INTO made_queries VALUES (?)", ((query,) for query in queries))


def searches(db: Db) -> list[Search]:
    return [Search(*row) for row in db.execute(f"SELECT {_COLUMNS} FROM searches ORDER BY id")]


def ensure_search(db: Db, services: Sequence[str], queries: Sequence[str]) -> list[Search]:
    """The search for each query at each service. Those that the run lacks are added."""
    wanted = [(service, query) for query in queries for service in services]
    db.executemany("INSERT OR IGNORE INTO searches (service, query) VALUES (?, ?)", wanted)
    return [each for each in searches(db) if each.service in services and each.query in queries]


def add_page(
    db: Db, id: int, found: Sequence[Work], total: int | None, cursor: str | None, gap: str
) -> Search:
    """Store a page's results together with the place to go on from."""
    records = [(id, to_json(asdict(work))) for work in found]
    db.executemany("INSERT INTO search_results (search, record) VALUES (?, ?)", records)
    row = db.execute(
        "UPDATE searches SET time = ?, total = coalesce(?, total), taken = taken + ?, failure = '',"
        f" cursor = ?, gap = coalesce(nullif(?, ''), gap) WHERE id = ? RETURNING {_COLUMNS}",
        (now(), total, len(found), cursor, gap, id),
    ).fetchone()
    return Search(*row)


def note_sent(db: Db, id: int, sent: str) -> None:
    db.execute("UPDATE searches SET sent = ? WHERE id = ?", (sent, id))


def fail_search(db: Db, id: int, reason: str) -> None:
    db.execute("UPDATE searches SET time = ?, failure = ? WHERE id = ?", (now(), reason, id))


def search_results(db: Db, id: int) -> list[Work]:
    rows = db.execute("SELECT record FROM search_results WHERE search = ?", (id,))
    return [work_from_json(record) for [record] in rows]


def count_unplanned(db: Db) -> int:
    """How many results have yet to join the plan."""
    return int(db.execute("SELECT count(*) FROM search_results WHERE NOT planned").fetchone()[0])


def take_unplanned(db: Db) -> list[Work]:
    """The results that have yet to join the plan, which the caller's transaction must add."""
    rows = db.execute("SELECT record FROM search_results WHERE NOT planned ORDER BY search, rowid")
    found = [work_from_json(record) for [record] in rows]
    db.execute("UPDATE search_results SET planned = 1 WHERE NOT planned")
    return found


IS_OUT = f"cause = '{Cause.SCREENED_OUT}'"  # of a step
Doubt = Literal["no_room", "call_failed", "malformed", "unsure", "false_quote"]


@dataclass(frozen=True, slots=True)
class Screening:
    """The verdict on one source. One that is `out` has the criterion that it fails.

    `reason` gives the evidence for that. One that is left undecided has the cause in `doubt`.
    """

    verdict: Literal["in", "doubt", "out"]
    criterion: str = ""
    reason: str = ""
    doubt: Doubt | None = None


def store_screening(db: Db, step: str, criteria: Sequence[str], screening: Screening) -> None:
    db.execute(
        "REPLACE INTO screenings VALUES (:step, :criteria, :verdict, :criterion, :reason, :doubt)",
        asdict(screening) | {"step": step, "criteria": to_json(criteria)},
    )


def screening(db: Db, step: str, criteria: Sequence[str]) -> Screening | None:
    """The step's verdict, if it was judged by just these criteria."""
    row = db.execute(
        "SELECT verdict, criterion, reason, doubt FROM screenings WHERE step = ? AND criteria = ?",
        (step, to_json(criteria)),
    ).fetchone()
    return Screening(*row) if row else None


def rejections(db: Db) -> dict[str, str]:
    """By step, the criterion that it was found to fail, even if a person has brought it back."""
    return dict(db.execute("SELECT step, criterion FROM screenings WHERE verdict = 'out'"))


def kept(db: Db, criteria: Sequence[str]) -> set[str]:
    """The steps that a model judged by all these criteria, and let in or was unsure of."""
    rows = db.execute(
        "SELECT step, criteria FROM screenings WHERE verdict = 'in' OR doubt = 'unsure'"
    ).fetchall()
    distinct = {judged_by for _, judged_by in rows}
    covering = {judged_by for judged_by in distinct if {*criteria} <= {*json.loads(judged_by)}}
    return {step for step, judged_by in rows if judged_by in covering}


def doubts(db: Db) -> dict[Doubt, int]:
    """How many sources were kept in doubt, by cause."""
    query = "SELECT doubt, count(*) FROM screenings WHERE verdict = 'doubt' GROUP BY doubt"
    return dict(db.execute(query))


def count_screened(db: Db) -> int:
    return int(db.execute("SELECT count(*) FROM screenings").fetchone()[0])


def screened_out(db: Db) -> set[str]:
    return {id for [id] in db.execute(f"SELECT id FROM steps WHERE {IS_OUT}")}


def count_out(db: Db) -> int:
    return int(db.execute(f"SELECT count(*) FROM steps WHERE {IS_OUT}").fetchone()[0])


def bring_back(db: Db, steps: Collection[str]) -> None:
    """Make these steps wait to be read, where they are screened out."""
    db.executemany(
        f"UPDATE steps SET state = 'pending', reason = '', cause = NULL WHERE id = ? AND {IS_OUT}",
        ((step,) for step in steps),
    )


def forget_dropped(db: Db, criteria: Collection[str]) -> None:
    """Take back each rejection by a criterion that is not among these any more."""
    void = [step for step, criterion in rejections(db).items() if criterion not in criteria]
    bring_back(db, void)
    db.executemany("DELETE FROM screenings WHERE step = ?", ((step,) for step in void))


def set_aside(db: Db) -> set[str]:
    """The steps that an instruction has skipped, other than the one that follows an exclusion."""
    rows = db.execute(
        "SELECT steps.id FROM steps JOIN instructions ON instructions.id = skipped_by"
        f" WHERE NOT {FOLLOWS_EXCLUSION}"
    )
    return {step for [step] in rows}


def works_version(db: Db) -> tuple[int, int]:
    """Two numbers that are quick to get, and change when a step is added or a work is stored."""
    query = "SELECT count(*), (SELECT coalesce(max(rowid), 0) FROM works) FROM steps"
    steps, last_work = db.execute(query).fetchone()
    return steps, last_work
