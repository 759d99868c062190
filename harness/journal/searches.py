"""The searches of a run: what each service was asked, how far it has got, and what it gave."""

from dataclasses import dataclass

from harness.journal.database import Db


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


def everything(db: Db) -> list[Search]:
    columns = "id, service, query, time, total, taken, failure, cursor"
    return [Search(*row) for row in db.execute(f"SELECT {columns} FROM searches ORDER BY id")]
