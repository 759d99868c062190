"""The spans that a skim has chosen, so that an attempt which is taken up again sends the same."""

import json
from collections.abc import Sequence

from harness.journal.database import Db, to_json


def store(db: Db, key: str, spans: Sequence[tuple[int, int]]) -> None:
    db.execute("INSERT OR REPLACE INTO excerpts VALUES (?, ?)", (key, to_json(spans)))


def get(db: Db, key: str) -> list[tuple[int, int]] | None:
    row = db.execute("SELECT spans FROM excerpts WHERE key = ?", (key,)).fetchone()
    return [(start, end) for start, end in json.loads(row[0])] if row else None
