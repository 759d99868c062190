"""A written answer as data, and where the run keeps the latest one for each question."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from harness.journal import evidence, runs
from harness.journal.database import Db, to_json
from harness.journal.evidence import Finding

_FACT = "written_answers"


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
    that it was written from, and `findings_hash` of the findings alone (format 1 lacks it).
    `uncovered` are the parts of the question on which the model's notes said nothing.
    """

    statements: tuple[Statement, ...] = ()
    disagreements: tuple[Statement, ...] = ()
    rounds: tuple[Condensing, ...] = ()
    left_out: int = 0
    failure: str = ""
    basis: str = ""
    findings_hash: str = ""
    uncovered: tuple[str, ...] = ()

    @property
    def has_sections(self) -> bool:
        return any(statement.section for statement in self.statements)

    @property
    def cites(self) -> set[int]:
        return {n for statement in self.statements + self.disagreements for n in statement.cites}


def hash_of(findings: Sequence[Finding]) -> str:
    listed = [(finding.source, finding.quote, finding.claim) for finding in findings]
    return hashlib.sha256(to_json(listed).encode()).hexdigest()


def is_written_from(db: Db, answer: Written, question: str, findings: Sequence[Finding]) -> bool:
    """Tell whether the answer's citations, which are positions, refer to these findings."""
    if answer.findings_hash:
        return answer.findings_hash == hash_of(findings)
    # Format 1 kept an answer when a run went on without a model, and rewrote it otherwise.
    in_range = all(position < len(findings) for position in answer.cites)
    return in_range and not evidence.read_offline_since(db, f"write/{question}/")


def store(db: Db, answers: Mapping[str, Written]) -> None:
    runs.set_fact(db, _FACT, {question: asdict(written) for question, written in answers.items()})


def stored(db: Db) -> dict[str, Written]:
    return {question: _load(**fields) for question, fields in runs.fact(db, _FACT, {}).items()}


def _load(
    statements: Any, disagreements: Any, rounds: Any, uncovered: Any = (), **rest: Any
) -> Written:
    return Written(
        tuple(Statement(**s | {"cites": tuple(s["cites"])}) for s in statements),
        tuple(Statement(**s | {"cites": tuple(s["cites"])}) for s in disagreements),
        tuple(Condensing(**r | {"left_out": tuple(r["left_out"])}) for r in rounds),
        uncovered=tuple(uncovered),
        **rest,
    )
