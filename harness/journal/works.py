"""The works that steps stand for, and the records that turned out to be one of them again."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from harness.core.work import Work
from harness.journal import runs
from harness.journal.database import Db, to_json


@dataclass(frozen=True, slots=True)
class Duplicate:
    """A record that got no step, since `step` has its work. `same` says what shows that."""

    step: str
    title: str
    origin: str
    same: str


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
    return {name: RecordsFile(**file) for name, file in runs.fact(db, "records", {}).items()}


def store_records_files(db: Db, files: Mapping[str, RecordsFile]) -> None:
    runs.set_fact(db, "records", {name: asdict(file) for name, file in files.items()})


def describe(db: Db, step: str, own: Work) -> None:
    """Store what a step's own file says of it. What a record has said of it stands."""
    known = get(db, step)
    if known and db.execute("SELECT 1 FROM duplicates WHERE step = ?", (step,)).fetchone():
        own = known.completed_by(own)
    store(db, step, own)


def store(db: Db, step: str, work: Work) -> None:
    db.execute("INSERT OR REPLACE INTO works VALUES (?, ?)", (step, to_json(asdict(work))))


def get(db: Db, step: str) -> Work | None:
    row = db.execute("SELECT record FROM works WHERE step = ?", (step,)).fetchone()
    return from_json(row[0]) if row else None


def by_step(db: Db) -> dict[str, Work]:
    return {step: from_json(record) for step, record in db.execute("SELECT * FROM works")}


def any_listed(db: Db) -> bool:
    """Whether any work came from a file of records or a search, not from its own file."""
    query = (
        "SELECT 1 FROM works WHERE json_extract(record, '$.origin') != ''"
        " UNION ALL SELECT 1 FROM duplicates WHERE origin != '' LIMIT 1"
    )
    return db.execute(query).fetchone() is not None


def from_json(record: str) -> Work:
    fields = json.loads(record)
    return Work(**fields | {name: tuple(fields[name]) for name in ("authors", "full_text")})


def add_duplicate(db: Db, duplicate: Duplicate) -> None:
    db.execute("INSERT INTO duplicates VALUES (:step, :title, :origin, :same)", asdict(duplicate))


def duplicates(db: Db) -> list[Duplicate]:
    return [Duplicate(*row) for row in db.execute("SELECT * FROM duplicates ORDER BY rowid")]
