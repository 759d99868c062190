"""Follow-ups: questions that were put to what a run has stored, each with its answer."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from harness import events
from harness.journal import log
from harness.journal.database import Db, now, to_json
from harness.journal.research import corrections, literature
from harness.journal.research.evidence import Finding, with_retractions

# The events after which a question may have another answer.
_CHANGES = (
    events.StepFinished,
    events.SteeringApplied,
    events.CellCorrected,
    events.ColumnTaught,
    events.SourceExcluded,
    events.SourceIncluded,
    events.SourceUnjudged,
)


@dataclass(frozen=True, slots=True)
class Figure:
    """What the host worked out from the table. `query` has the `cockpit table` flags for it.

    One that has a `step` is simply that source's row.
    """

    text: str
    query: str
    step: str = ""


@dataclass(frozen=True, slots=True)
class Claim:
    """A sentence or two by a model, and the positions of the passages and figures that it cites."""

    text: str
    passages: tuple[int, ...] = ()
    figures: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Basis:
    """What an answer rests on: whole `columns`, and the rows of `steps`, as of a correction."""

    last_correction: int = 0
    columns: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Followup:
    """A question and its answer. Without `claims`, the best `passages` are all the answer.

    `calls` to the `model` were tried, and `failure` says why it wrote no answer. `withheld` counts
    its claims that were not borne out by what they cited. `corrected` names the cells and rows
    behind the answer that a person has changed since, and `stale` the quoted sources that have
    changed or gone.
    """

    id: int
    time: str
    by: str
    question: str
    claims: tuple[Claim, ...] = ()
    figures: tuple[Figure, ...] = ()
    passages: tuple[Finding, ...] = ()
    looked_at: str = ""
    model: str | None = None
    calls: int = 0
    failure: str = ""
    withheld: int = 0
    basis: Basis = Basis()
    corrected: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()

    @property
    def instruction(self) -> str:
        """The instruction that makes the question a column of the table."""
        return f"ask: {self.question}"

    def passage_id(self, position: int) -> str:
        return f"P{self.id}.{position + 1}"

    def figure_id(self, position: int) -> str:
        return f"T{self.id}.{position + 1}"

    @property
    def passages_by_id(self) -> dict[str, Finding]:
        return {self.passage_id(place): passage for place, passage in enumerate(self.passages)}

    def to_json(self) -> dict[str, object]:
        """As `cockpit followup --json` prints it."""
        plain = ("id", "time", "by", "question", "looked_at", "model", "calls", "failure")
        quoted = ("step", "source", "locator", "quote", "start", "end", "retracted")
        return {name: getattr(self, name) for name in plain} | {
            "claims": [{"text": c.text, "cites": self.cited_by(c)} for c in self.claims],
            "figures": [{"id": self.figure_id(n)} | asdict(f) for n, f in enumerate(self.figures)],
            "passages": [
                {"id": id} | {name: getattr(passage, name) for name in quoted}
                for id, passage in self.passages_by_id.items()
            ],
            "withheld": self.withheld,
            "corrected": list(self.corrected),
            "stale": list(self.stale),
            "instruction": self.instruction,
        }

    def cited_by(self, claim: Claim) -> list[str]:
        return [*map(self.figure_id, claim.figures), *map(self.passage_id, claim.passages)]


def passages(followups: Iterable[Followup]) -> dict[str, Finding]:
    return {id: passage for each in followups for id, passage in each.passages_by_id.items()}


def ask(db: Db, question: str, by: str, model: str | None) -> int:
    """Store a question and return its id.

    One that is asked again, as after a kill, keeps its id while it waits or its answer still holds.
    """
    query = "SELECT id, answered FROM followups WHERE question = ? ORDER BY id DESC"
    if same := db.execute(query, (question,)).fetchone():
        id, is_answered = same
        if not is_answered or _still_holds(db, get(db, id), model):
            return int(id)
    insert = "INSERT INTO followups (time, asked_by, question) VALUES (?, ?, ?) RETURNING id"
    [[id]] = db.execute(insert, (now(), by, question))
    return int(id)


def _still_holds(db: Db, answer: Followup, model: str | None) -> bool:
    """Whether this `model` gave the answer, and all that it could look at is as it was."""
    if answer.failure or answer.model != model:
        return False
    return not log.has_any_since(db, answer.time, _CHANGES)


def waiting(db: Db) -> list[int]:
    return [id for [id] in db.execute("SELECT id FROM followups WHERE NOT answered ORDER BY id")]


def count_answered(db: Db) -> int:
    return int(db.execute("SELECT count(*) FROM followups WHERE answered").fetchone()[0])


def store_draft(db: Db, draft: Followup) -> None:
    """Keep what the model is about to be shown, so that its reply can be read after a kill."""
    query = "UPDATE followups SET record = ? WHERE id = ? AND NOT answered"
    db.execute(query, (to_json(asdict(draft)), draft.id))


def store_answer(db: Db, answer: Followup) -> None:
    """Record the answer, unless another process has been quicker."""
    query = "UPDATE followups SET record = ?, answered = 1 WHERE id = ? AND NOT answered"
    if db.execute(query, (to_json(asdict(answer)), answer.id)).rowcount:
        log.append(db, events.FollowupAnswered(answer.id, answer.question))


def get(db: Db, id: int) -> Followup:
    """The follow-up as far as it has got: a question, a draft or an answer."""
    query = "SELECT time, asked_by, question, record FROM followups WHERE id = ?"
    time, by, question, record = db.execute(query, (id,)).fetchone()
    if record is None:
        return Followup(id, time, by, question)
    stored = _load(record)
    marked = with_retractions(stored.passages, literature.retracted(db))
    return replace(stored, passages=marked, corrected=_corrected_since(db, stored.basis))


def answered(db: Db) -> list[Followup]:
    ids = db.execute("SELECT id FROM followups WHERE answered ORDER BY id").fetchall()
    return [get(db, id) for [id] in ids]


def _load(record: str) -> Followup:
    fields = json.loads(record)
    basis = fields["basis"]
    fields["basis"] = Basis(
        basis["last_correction"], tuple(basis["columns"]), tuple(basis["steps"])
    )
    fields["claims"] = tuple(
        Claim(c["text"], tuple(c["passages"]), tuple(c["figures"])) for c in fields["claims"]
    )
    fields["figures"] = tuple(Figure(**figure) for figure in fields["figures"])
    fields["passages"] = tuple(Finding(**passage) for passage in fields["passages"])
    return Followup(**fields | {"stale": ()})


def _corrected_since(db: Db, basis: Basis) -> tuple[str, ...]:
    """The cells (`S07 Q2`) and rows (`S03`) of the basis on which a person's word has changed."""
    if corrections.last_id(db) == basis.last_correction:
        return ()
    before = _given(db, basis.last_correction)
    changed = {(step, question) for step, question, _ in before ^ _given(db, corrections.LATEST)}
    # A row's exclusion has no question, and changes the count of every column.
    columns = {*basis.columns, ""} if basis.columns else set()
    return tuple(
        f"{step} {question}".strip()
        for step, question in sorted(changed)
        if step in basis.steps or question in columns
    )


def _given(db: Db, up_to: int) -> set[tuple[str, str, object]]:
    """What people had set or excluded. A confirmation changes no value, and so is left out."""
    return {
        (given.step, given.question, (given.texts, tuple(f.key for f in given.findings)))
        for given in corrections.in_force(db, up_to=up_to).values()
        if given.author == "person"
    }
