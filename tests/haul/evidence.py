"""What there is to go by: effects seen from outside, and the journal read without the product."""

import json
import os
import re
import sqlite3
from contextlib import closing
from dataclasses import astuple, dataclass
from pathlib import Path
from types import SimpleNamespace

PART = re.compile(r"part\d+")
SPOILT = "part03"  # In a task, no edit can make this file pass its check.


def _reading(database):
    # Read-only, so that recovering from a kill is left to the product.
    return closing(sqlite3.Connection(f"{database.as_uri()}?mode=ro", uri=True, timeout=60))


def count(database, rows):
    """How many are committed of `rows`: a table's name, perhaps with a WHERE clause."""
    with _reading(database) as db:
        return db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]


def committed(database):
    """How many events and audit rows there are."""
    with _reading(database) as db:
        counts = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM audit)"
        return db.execute(counts).fetchone()


@dataclass(frozen=True)
class Sighting:
    """A real effect on a file's behalf, with the last event and audit row committed by then.

    `kind` is the gate's word for it. `mark` tells one effect from another of the same step.
    """

    kind: str
    part: str
    mark: str
    seq: int
    audited: int


@dataclass(frozen=True)
class Witness:
    """Keeps sightings in a file, since they come from the servers and from a doomed process."""

    database: Path
    log: Path
    sees: str

    def __call__(self, event, path):
        if event == self.sees and (found := PART.match(path)):
            self.note("read" if event == "open" else "write", found[0], path)

    def note(self, kind, part, mark):
        line = json.dumps(astuple(Sighting(kind, part, mark, *committed(self.database)))) + "\n"
        file = os.open(self.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(file, line.encode())
        os.close(file)

    def has_seen(self, kind):
        return any(sighting.kind == kind for sighting in self.sightings())

    def sightings(self):
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [Sighting(*json.loads(line)) for line in lines]


class Journal:
    """The tables as they stand, each a list of rows with attributes."""

    def __init__(self, database):
        with _reading(database) as db:
            db.execute("BEGIN")
            [self.integrity] = db.execute("PRAGMA quick_check").fetchone()
            [self.format] = db.execute("PRAGMA user_version").fetchone()
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            db.row_factory = _row
            for [table] in tables:
                setattr(self, table, db.execute(f"SELECT * FROM {table}").fetchall())

    def named(self, event, after=0):
        """The events of one type, with their data spread out."""
        return [
            SimpleNamespace(seq=row.seq, step=row.step, **json.loads(row.data))
            for row in self.events[after:]
            if row.event == event
        ]

    def step_of(self, part):
        return next(step for step in self.steps if part in step.source)

    def is_cut(self, part):
        """Whether a change to the part's files is on record as begun, and not as ended."""
        return any(part in row.path for row in self.intents)

    @property
    def parts(self):
        """Each step by its part. A repair step has none."""
        return {PART.search(step.source)[0]: step for step in self.steps if step.source}

    @property
    def queued(self):
        return [row for row in self.instructions if not (row.applied_at or row.withdrawn_at)]

    @property
    def due(self):
        return [step for step in self.steps if step.state in ("pending", "running") or step.redo]


def _row(cursor, values):
    return SimpleNamespace(**dict(zip((c[0] for c in cursor.description), values, strict=True)))
