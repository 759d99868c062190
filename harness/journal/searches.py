"""The searches of a run: what each service was asked, how far it has got, and what it gave."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from harness.core.work import Work
from harness.journal import works
from harness.journal.database import Db, now, to_json

_COLUMNS = "id, service, query, time, total, taken, failure, cursor"


@dataclass(frozen=True, slots=True)
class Search:
    """One query at one service. `time` is that of its latest reply, and empty before the first.

    `total` is how many results the service says it has, if it says, and `taken` how many of them
    the run took. `cursor` is where the next page begins, or None once there is none to fetch.
    """

    id: int
    service: str
    query: str
    time: str
    total: int | None
    taken: int
    failure: str
    cursor: str | None

    def is_finished(self, limit: int) -> bool:
        return self.cursor is None or self.taken >= limit


def everything(db: Db) -> list[Search]:
    return [Search(*row) for row in db.execute(f"SELECT {_COLUMNS} FROM searches ORDER BY id")]


def ensure(db: Db, services: Sequence[str], queries: Sequence[str]) -> list[Search]:
    """The search for each query at each service. Those that the run lacks are added."""
    wanted = [(service, query) for query in queries for service in services]
    db.executemany("INSERT OR IGNORE INTO searches (service, query) VALUES (?, ?)", wanted)
    return [each for each in everything(db) if each.service in services and each.query in queries]


def add_page(
    db: Db, id: int, found: Sequence[Work], total: int | None, cursor: str | None
) -> Search:
    """Store a page's results together with the place to go on from."""
    records = [(id, to_json(asdict(work))) for work in found]
    db.executemany("INSERT INTO search_results (search, record) VALUES (?, ?)", records)
    row = db.execute(
        "UPDATE searches SET time = ?, total = coalesce(?, total), taken = taken + ?, failure = '',"
        f" cursor = ? WHERE id = ? RETURNING {_COLUMNS}",
        (now(), total, len(found), cursor, id),
    ).fetchone()
    return Search(*row)


def fail(db: Db, id: int, reason: str) -> None:
    db.execute("UPDATE searches SET time = ?, failure = ? WHERE id = ?", (now(), reason, id))


def results(db: Db, id: int) -> list[Work]:
    rows = db.execute("SELECT record FROM search_results WHERE search = ?", (id,))
    return [works.from_json(record) for [record] in rows]


def count_unplanned(db: Db) -> int:
    """How many results have yet to join the plan."""
    return int(db.execute("SELECT count(*) FROM search_results WHERE NOT planned").fetchone()[0])


def take_unplanned(db: Db) -> list[Work]:
    """The results that have yet to join the plan, which the caller's transaction must add."""
    rows = db.execute("SELECT record FROM search_results WHERE NOT planned ORDER BY search, rowid")
    found = [works.from_json(record) for [record] in rows]
    db.execute("UPDATE search_results SET planned = 1 WHERE NOT planned")
    return found
