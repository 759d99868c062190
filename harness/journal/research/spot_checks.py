"""Spot checks: the cells that were drawn at random from a column, and a person's verdicts on them.

A verdict is not stored. It is the cell's correction, compared with what the cell said at the draw.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.journal import queue
from harness.journal.database import Db, to_json
from harness.journal.research import corrections
from harness.journal.research.evidence import Finding, Item


@dataclass(frozen=True, slots=True)
class SpotCheck:
    """A sample of one column, drawn when the latest correction was `drawn_after`.

    `steps` are the sample's rows, in the order drawn. They were among the `population` of
    unreviewed cells, and `unread` others had no answer. Once it has `lapsed`, only the
    corrections up to `judged_up_to` count.
    """

    id: int
    question: str
    drawn_after: int
    population: int
    unread: int
    steps: tuple[str, ...]
    lapsed: bool
    judged_up_to: int


def digest(items: Sequence[Item], findings: Sequence[Finding]) -> str:
    """A hash of what a cell says: its values with their caveats, or else its best quote."""
    said = sorted(item.text.casefold() for item in items) or [f.quote for f in findings[:1]]
    return hashlib.sha256(to_json(said).encode()).hexdigest()[:16]


def add(
    db: Db, question: str, digests: Mapping[str, str], drawn: Sequence[str], unread: int
) -> None:
    """Store a sample, with the `digests` of all the cells that it was drawn from, by step."""
    id = last_id(db) + 1
    row = (id, question, queue.plan(db).revision, corrections.last_id(db), len(digests), unread)
    db.execute("INSERT INTO spot_checks VALUES (?, ?, ?, ?, ?, ?, NULL)", row)
    places = {step: place for place, step in enumerate(drawn)}
    db.executemany(
        "INSERT INTO spot_check_cells VALUES (?, ?, ?, ?)",
        ((id, step, said, places.get(step)) for step, said in digests.items()),
    )


def lapse(db: Db, check: SpotCheck) -> None:
    query = "UPDATE spot_checks SET lapsed_after = ? WHERE id = ? AND lapsed_after IS NULL"
    db.execute(query, (corrections.last_id(db), check.id))


def last_id(db: Db) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM spot_checks").fetchone()[0])


def by_question(db: Db) -> dict[str, list[SpotCheck]]:
    """The spot checks of the plan's columns, oldest first. Rewording a question lapses its own."""
    if not (rows := db.execute("SELECT * FROM spot_checks ORDER BY id").fetchall()):
        return {}
    plan = queue.plan(db)
    found: dict[str, list[SpotCheck]] = {question.id: [] for question in plan.questions}
    drawn = "SELECT step FROM spot_check_cells WHERE spot_check = ? AND place >= 0 ORDER BY place"
    for id, question, revision, drawn_after, population, unread, lapsed_after in rows:
        if question in found:
            steps = tuple(step for [step] in db.execute(drawn, (id,)))
            lapsed = lapsed_after is not None or not plan.columns[question].was_worded_so(revision)
            up_to = corrections.LATEST if lapsed_after is None else lapsed_after
            found[question].append(
                SpotCheck(id, question, drawn_after, population, unread, steps, lapsed, up_to)
            )
    return {question: checks for question, checks in found.items() if checks}


def latest(db: Db) -> dict[str, SpotCheck]:
    """Each column's latest spot check, by question."""
    return {question: checks[-1] for question, checks in by_question(db).items()}


def standing(db: Db) -> list[SpotCheck]:
    """The latest spot checks that have not lapsed."""
    return [check for check in latest(db).values() if not check.lapsed]


def unfinished(db: Db) -> dict[str, SpotCheck]:
    """The standing spot checks that have cells left to review, by question."""
    return {c.question: c for c in standing(db) if len(verdicts(db, c)) < len(c.steps)}


def held_still(db: Db) -> set[str]:
    """The columns that must not be ranked again, since that would end their spot check.

    A finished one lets go once a person corrects a cell outside its sample.
    """
    query = "SELECT step FROM corrections WHERE question = ? AND id > ?"
    held = set()
    for check in standing(db):
        corrected = {step for [step] in db.execute(query, (check.question, check.drawn_after))}
        if corrected.issubset(check.steps) or len(verdicts(db, check)) < len(check.steps):
            held.add(check.question)
    return held


def digests(db: Db, check: SpotCheck) -> dict[str, str]:
    """What each cell that could have been drawn said then, by step."""
    query = "SELECT step, digest FROM spot_check_cells WHERE spot_check = ?"
    return dict(db.execute(query, (check.id,)))


def digest_of(db: Db, check: SpotCheck, step: str) -> str | None:
    """What one cell said at the draw, or None if it could not have been drawn."""
    query = "SELECT digest FROM spot_check_cells WHERE spot_check = ? AND step = ?"
    row = db.execute(query, (check.id, step)).fetchone()
    return str(row[0]) if row else None


def verdicts(db: Db, check: SpotCheck) -> dict[str, bool]:
    """Whether each reviewed cell of the sample was right, by step.

    An excluded row is wrong. Were it dropped instead, excluding would hide any mistake.
    """
    judged = {}
    for step in check.steps:
        in_force = corrections.in_force(db, step, up_to=check.judged_up_to)
        given = in_force.get((step, check.question))
        if (step, "") in in_force:
            judged[step] = False
        elif given and given.id > check.drawn_after:
            judged[step] = digest(given.items, given.findings) == digest_of(db, check, step)
    return judged
