"""A written answer as data, and where the run keeps the latest one for each question."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from harness.journal import runs
from harness.journal.database import Db

_FACT = "written_answers"


@dataclass(frozen=True, slots=True)
class Statement:
    """`cites` are places in the question's findings. With none, it has no valid citation."""

    text: str
    cites: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Round:
    """One condensing of the notes. `left_out` are the findings that no note cites after it."""

    notes_in: int
    tokens_in: int
    notes_out: int
    tokens_out: int
    left_out: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Written:
    """`left_out` counts the findings that the budget kept from the model.

    `failure` says why there is no answer. `basis` is a hash of all that it was written from.
    """

    statements: tuple[Statement, ...] = ()
    disagreements: tuple[Statement, ...] = ()
    rounds: tuple[Round, ...] = ()
    left_out: int = 0
    failure: str = ""
    basis: str = ""


def store(db: Db, answers: Mapping[str, Written]) -> None:
    runs.set_fact(db, _FACT, {question: asdict(written) for question, written in answers.items()})


def stored(db: Db) -> dict[str, Written]:
    return {question: _load(**fields) for question, fields in runs.fact(db, _FACT, {}).items()}


def _load(statements: Any, disagreements: Any, rounds: Any, **rest: Any) -> Written:
    return Written(
        tuple(Statement(s["text"], tuple(s["cites"])) for s in statements),
        tuple(Statement(s["text"], tuple(s["cites"])) for s in disagreements),
        tuple(Round(**r | {"left_out": tuple(r["left_out"])}) for r in rounds),
        **rest,
    )
