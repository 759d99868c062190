"""People's corrections of the table's cells, and their verdicts on whole rows.

Nothing here is ever changed or removed. The latest entry for a cell or a row is the one in force.
"""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from harness.journal.database import Db, now, to_json
from harness.journal.research.evidence import Author, Finding, Item, items_from_json, items_to_json

FOLLOWS_EXCLUSION = "coalesce(key, '') LIKE 'exclude %'"  # True of a `key_of_skip`.
Verb = Literal["set", "confirm", "unset", "exclude", "include"]
LATEST = 2**62


@dataclass(frozen=True, slots=True)
class Correction:
    """What a person said of one cell, or of a whole row if `question` is empty.

    `author` gave the items: for a confirmation that is the model or the offline researcher.
    `source_hash` and `document` name the source as it was then, and are empty if it was unread.
    `wording` is the question's text then. `model` names the model whose answer was confirmed.
    """

    verb: Verb
    step: str
    question: str
    decided_by: str
    author: Author = "person"
    items: tuple[Item, ...] = ()
    findings: tuple[Finding, ...] = ()
    note: str = ""
    source_hash: str = ""
    document: str = ""
    wording: str = ""
    in_bulk: bool = False
    model: str = ""
    id: int = 0
    time: str = ""

    @property
    def values(self) -> tuple[str, ...]:
        """The plain values among its items."""
        return tuple(item.value for item in self.items if item.value)

    @property
    def vouched(self) -> tuple[Finding, ...]:
        """The quotes that a person chose or confirmed. Under a typed value, one is only kept."""
        return tuple(f for f in self.findings if self.verb == "confirm" or f.by == "person")

    @property
    def texts(self) -> tuple[str, ...]:
        """Each item in words, with its caveat."""
        return tuple(item.text for item in self.items)


@dataclass(frozen=True, slots=True)
class Verdict:
    """A person's word on whether a source belongs. Later ones have higher ids.

    `in_bulk` says that it was given to several sources at once. `reason` may be empty.
    """

    included: bool
    in_bulk: bool
    reason: str
    decided_by: str
    id: int
    time: str


def add(db: Db, correction: Correction) -> None:
    row = asdict(correction)
    row["time"], row["findings"] = now(), to_json(row["findings"])
    row["items"] = items_to_json(correction.items)
    db.execute(
        "INSERT INTO corrections VALUES (NULL, :time, :verb, :step, :question, :decided_by,"
        " :author, :items, :findings, :note, :source_hash, :document, :wording, :in_bulk, :model)",
        row,
    )


def in_force(
    db: Db, step: str | None = None, *, up_to: int = LATEST
) -> dict[tuple[str, str], Correction]:
    """The corrections and exclusions that stood after entry `up_to`, by step and question."""
    cursor = db.execute(
        "SELECT *, (SELECT source FROM steps WHERE steps.id = step) AS source"
        " FROM corrections WHERE id IN (SELECT max(id) FROM corrections"
        f" WHERE id <= :up_to {'AND step = :step' if step else ''} GROUP BY step, question)"
        " AND verb NOT IN ('unset', 'include') ORDER BY id",
        {"up_to": up_to, "step": step},
    )
    names = [column[0] for column in cursor.description]
    found = {}
    for row in cursor:
        fields = dict(zip(names, row, strict=True))
        quotes = json.loads(fields["findings"])
        name = {"source": fields.pop("source")}  # The source may have been renamed since.
        fields["findings"] = tuple(Finding.from_json(**kept | name) for kept in quotes)
        fields["items"] = items_from_json(fields["items"], fields["findings"])
        found[fields["step"], fields["question"]] = Correction(**fields)
    return found


def verdicts(db: Db, step: str | None = None) -> dict[str, Verdict]:
    """The verdicts in force, or that on one step, by step and in the order they were given."""
    # With `max`, SQLite takes the other columns from the row that has the maximum.
    rows = db.execute(
        "SELECT step, verb, in_bulk, note, decided_by, max(id) AS latest, time FROM corrections"
        f" WHERE +question = '' {'AND step = :step' if step else ''} GROUP BY step ORDER BY latest",
        {"step": step},
    )
    return {
        id: Verdict(verb == "include", bool(in_bulk), *rest)
        for id, verb, in_bulk, *rest in rows
        if verb != "unset"
    }


def exclusions(db: Db) -> dict[str, str]:
    """The reason of each row that is excluded now."""
    return {step: given.reason for step, given in verdicts(db).items() if not given.included}


def included(db: Db, step: str | None = None) -> set[str]:
    """The rows, or that one, which a person has included."""
    return {id for id, given in verdicts(db, step).items() if given.included}


def reconsidered(db: Db) -> set[str]:
    """The rows that have had more than one verdict of their own."""
    rows = db.execute(
        "SELECT step FROM corrections WHERE verb IN ('include', 'exclude') AND NOT in_bulk"
        " GROUP BY step HAVING count(*) > 1"
    )
    return {step for [step] in rows}


def postponed(db: Db) -> set[str]:
    """The rows that a person has at some time seen and left for later."""
    rows = db.execute("SELECT step FROM events WHERE event = 'source_postponed'")
    return {step for [step] in rows}


def was_ever_judged(db: Db, step: str) -> bool:
    query = "SELECT 1 FROM corrections WHERE step = ? AND +question = ''"
    return db.execute(query, (step,)).fetchone() is not None


def key_of_skip(db: Db) -> str:
    """The key for the instruction that skips the unread among the rows just excluded."""
    return f"exclude {last_id(db)}"


def is_skip(db: Db, instruction: int | None) -> bool:
    """Whether the instruction was queued for an exclusion."""
    query = f"SELECT 1 FROM instructions WHERE id = ? AND {FOLLOWS_EXCLUSION}"
    return db.execute(query, (instruction,)).fetchone() is not None


def last_id(db: Db) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM corrections").fetchone()[0])


def last_ids(db: Db) -> dict[str, int]:
    """For each question that has had a correction, the id of the latest."""
    query = "SELECT question, max(id) FROM corrections WHERE question != '' GROUP BY question"
    return dict(db.execute(query))


def since_last_ending(db: Db) -> bool:
    """Whether there is a correction that no loop has seen."""
    ended = "SELECT max(time) FROM events WHERE event = 'run_finished'"
    return db.execute(f"SELECT 1 FROM corrections WHERE time >= ({ended})").fetchone() is not None
