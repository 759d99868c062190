"""A written answer as data, and where the run keeps the latest one for each question."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from harness.journal.database import Db, to_json
from harness.journal.research.evidence import Finding

_LISTS = ("statements", "disagreements", "rounds", "uncovered")  # columns of JSON


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence or two of an answer. `cites` are positions in the question's findings.

    `section` is the heading that it stands under, if any.
    """

    text: str
    cites: tuple[int, ...]
    section: str = ""


@dataclass(frozen=True, slots=True)
class Condensing:
    """One condensing of the notes. `left_out` are the findings that no note cites after it."""

    notes_in: int
    tokens_in: int
    notes_out: int
    tokens_out: int
    left_out: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Written:
    """A model's answer to one question, or in `failure` the reason why there is none.

    `left_out` counts the findings that the budget kept from the model. `basis` is a hash of all
    that it was written from, and `findings_hash` of the findings alone.
    `uncovered` are the parts of the question on which the model's notes said nothing.
    """

    statements: tuple[Statement, ...] = ()
    disagreements: tuple[Statement, ...] = ()
    rounds: tuple[Condensing, ...] = ()
    uncovered: tuple[str, ...] = ()
    left_out: int = 0
    failure: str = ""
    basis: str = ""
    findings_hash: str = ""

    @property
    def has_sections(self) -> bool:
        return any(statement.section for statement in self.statements)

    @property
    def cites(self) -> set[int]:
        return {n for statement in self.statements + self.disagreements for n in statement.cites}


def hash_of(findings: Sequence[Finding]) -> str:
    """Hash the findings in order, since an answer cites them by position."""
    listed = [(finding.source, finding.quote, finding.claim) for finding in findings]
    return hashlib.sha256(to_json(listed).encode()).hexdigest()


def store(db: Db, answers: Mapping[str, Written]) -> None:
    """Store these answers, by question, in place of all earlier ones."""
    db.execute("DELETE FROM written_answers")
    for question, answer in answers.items():
        fields = asdict(answer)
        db.execute(
            "INSERT INTO written_answers VALUES (:question, :statements, :disagreements, :rounds,"
            " :uncovered, :left_out, :failure, :basis, :findings_hash)",
            fields | {name: to_json(fields[name]) for name in _LISTS} | {"question": question},
        )


def stored(db: Db) -> dict[str, Written]:
    rows = db.execute("SELECT * FROM written_answers ORDER BY rowid")
    return {
        question: Written(
            _statements(statements),
            _statements(disagreements),
            tuple(Condensing(**r | {"left_out": tuple(r["left_out"])}) for r in json.loads(rounds)),
            tuple(json.loads(uncovered)),
            *rest,
        )
        for question, statements, disagreements, rounds, uncovered, *rest in rows
    }


def _statements(stored: str) -> tuple[Statement, ...]:
    return tuple(Statement(**each | {"cites": tuple(each["cites"])}) for each in json.loads(stored))
