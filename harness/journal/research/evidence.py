"""What research stores: the sources' texts, what each said to each question, and the findings."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, Literal, Self

from harness.core.documents import Document, Scan, Spans, flagged
from harness.core.plan import Plan
from harness.journal import queue
from harness.journal.attempts import Attempt
from harness.journal.database import Db, to_json
from harness.journal.research.files import Stale

Author = Literal["offline", "model", "person"]
_ITEM_FIELDS = ("value", "caveat", "working", "fields", "doubt", "missing")


class Doubt(StrEnum):
    """Why the host cannot call an item found."""

    NO_PASSAGE = "no_passage"  # It cites nothing, or only numbers that name no passage.
    NOT_STATED = "not_stated"  # Its passages lack its value, or something else that it names.
    WRONG_WORKING = "wrong_working"  # The working does not give the value from its passages.
    WRONG_TYPE = "wrong_type"  # The value is not of the question's type, or not among its choices.
    RIVALS = "rivals"  # The question takes one answer, and there are several.
    NEAR_MATCH = "near_match"  # Offline, the passage only comes near the question.
    NOT_UNDERSTOOD = "not_understood"  # Offline, something beside the value may change it.
    SCANNED_ONCE = "scanned_once"  # Offline, OCR read its digits, and nothing bears them out.
    PICTURE_ONLY = "picture_only"  # A model saw a scanned page, and OCR's text does not show it.


@dataclass(frozen=True)
class Finding:
    """A quote that bears on a question: characters `start` to `end` of a stored `document`.

    `value` is what the offline researcher read in it, in normal form. An `alternative` value is
    not the cell's, but one that a reviewer may prefer. One that is not `sure` is only a near match,
    unless `doubt` gives another reason. `caveat` is what qualifies the value, such as "per month".
    """

    question: str
    step: str
    source: str
    quote: str
    locator: str
    score: float
    claim: str
    document: str
    start: int
    end: int
    value: str = ""
    sure: bool = True
    alternative: bool = False
    by: Author = "offline"
    caveat: str = ""
    doubt: Doubt | None = None
    retracted: bool = field(default=False, compare=False)  # of its work, as that now stands

    @classmethod
    def from_json(cls, doubt: str | None = None, **stored: Any) -> Self:
        return cls(**stored, doubt=Doubt(doubt) if doubt else None)

    @property
    def place(self) -> str:
        """Its source and locator: "Obi 2021 (retracted), page 3"."""
        return f"{flagged(self.source, self.retracted)}, {self.locator}"

    @cached_property
    def key(self) -> str:
        """A name for it that no ranking, redo or resume changes."""
        # Ids and hashes need no escapes, and the encoder would take most of the time.
        place = f'"{self.question}","{self.step}","{self.document}",{self.start},{self.end}'
        return hashlib.sha256(f"[{place},{to_json(self.value)}]".encode()).hexdigest()[:16]


def with_retractions(found: Iterable[Finding], retracted: Container[str]) -> tuple[Finding, ...]:
    """The findings, with those of the `retracted` steps marked."""
    return tuple(replace(f, retracted=True) if f.step in retracted else f for f in found)


@dataclass(frozen=True, slots=True)
class Item:
    """One thing that a source says to a question: a value, an entry of a list, or a row.

    `caveat` is what the bare value would mislead without. Where there is no plain value, it is
    what the source says instead. `working` is how the value was computed. A row has `fields` in
    place of a value. `missing` has the numbers, dates and names that its passages lack.
    """

    value: str = ""
    caveat: str = ""
    working: str = ""
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)
    findings: tuple[Finding, ...] = ()
    doubt: Doubt | None = None
    missing: tuple[str, ...] = ()

    @property
    def bare(self) -> str:
        """Its value, or a row's fields as one text, without the caveat."""
        named = (f"{name}: {value}" for name, value in self.fields.items() if value)
        return ", ".join(filter(None, [self.value, *named]))

    @property
    def gist(self) -> str:
        """What it is counted as: its bare value, or else what the source says instead."""
        return self.bare or self.caveat

    @property
    def text(self) -> str:
        """Its value with its caveat, as in "400 EUR (per month)"."""
        return f"{self.bare} ({self.caveat})" if self.bare and self.caveat else self.gist

    def to_json(self) -> dict[str, object]:
        """What it says, as the commands and findings.jsonl give it."""
        said = {"value": self.value, "caveat": self.caveat, "working": self.working}
        return {**said, "fields": dict(self.fields)}


def items_to_json(items: Iterable[Item]) -> str:
    """Items as they are stored. Their findings are stored apart, and named here by their spans."""
    return to_json(
        [
            {name: getattr(item, name) for name in _ITEM_FIELDS if getattr(item, name)}
            | {"spans": [(finding.start, finding.end) for finding in item.findings]}
            for item in items
        ]
    )


def items_from_json(stored: str, findings: Sequence[Finding]) -> tuple[Item, ...]:
    """Load items, and give each its own among `findings`."""

    def item(
        spans: list[list[int]], doubt: str = "", missing: Sequence[str] = (), **said: Any
    ) -> Item:
        return Item(
            **said,
            findings=tuple(f for f in findings if [f.start, f.end] in spans),
            doubt=Doubt(doubt) if doubt else None,
            missing=tuple(missing),
        )

    return tuple(item(**each) for each in json.loads(stored))


@dataclass(frozen=True, slots=True)
class Answer:
    """What one source said to one question. Only a model gives `items`.

    `rejected` counts a model's citations that were not of the source; `rejected_quotes` has them.
    If it is `skimmed`, the model saw only the passages that ranked best.
    """

    question: str
    findings: tuple[Finding, ...] = ()
    items: tuple[Item, ...] = ()
    rejected: int = 0
    rejected_quotes: tuple[str, ...] = ()
    skimmed: bool = False

    @classmethod
    def of(cls, question: str, items: Sequence[Item], rejected: Sequence[str] = ()) -> Self:
        """A model's answer. A passage is one finding, and is sure if any item that cites it is."""
        cited: dict[tuple[int, int], Finding] = {}
        for item in sorted(items, key=lambda item: item.doubt is not None):
            for found in item.findings:
                cited.setdefault((found.start, found.end), replace(found, sure=not item.doubt))
        return cls(question, tuple(cited.values()), tuple(items), len(rejected), tuple(rejected))


@dataclass(frozen=True, slots=True)
class Reading:
    """The answer that counts for a step and a question, with how it came about.

    Its answer is loaded without findings and items: `findings` gives those of many readings, in
    their order, and `answer_with` puts them in.
    It has no `models` if it was read offline, and several if the model was changed partway through.
    It is `stale` if the last ending found that its source is no longer what was read.
    """

    step: str
    source: str
    attempt: int
    revision: int
    models: tuple[str, ...]
    source_hash: str
    document: str
    answer: Answer
    gaps: str
    abstract_only: bool
    full_text_failure: str
    stored_items: str = "[]"
    stale: Stale | None = None
    title_only: bool = False  # It is `abstract_only`, and its record has no abstract either.

    def answer_with(self, findings: Sequence[Finding]) -> Answer:
        """The whole answer, given its findings."""
        items = items_from_json(self.stored_items, findings)
        return replace(self.answer, findings=tuple(findings), items=items)


def hash_of(document: Document) -> str:
    layout = to_json([document.marks, document.body, document.gaps])
    return hashlib.sha256((layout + document.text).encode()).hexdigest()[:32]


def store_document(db: Db, hash: str, document: Document) -> None:
    db.execute(
        "INSERT OR IGNORE INTO documents VALUES (?, ?, ?, ?, ?)",
        (hash, to_json(document.marks), document.body, document.gaps, document.text),
    )
    if document.abstract_only:
        db.execute(
            "INSERT OR IGNORE INTO abstracts VALUES (?, ?)", (hash, document.full_text_failure)
        )
    db.executemany(
        "INSERT OR IGNORE INTO scans VALUES (?, ?, ?, ?)",
        ((hash, *span) for span in document.scanned),
    )


def document(db: Db, hash: str) -> Document:
    """Load a text to search or quote. Whether it is only an abstract is in its `Reading`."""
    marks, body, gaps, text = db.execute(
        "SELECT marks, body, gaps, text FROM documents WHERE hash = ?", (hash,)
    ).fetchone()
    places = () if marks == "[]" else tuple(map(tuple, json.loads(marks)))
    scanned = db.execute("SELECT start, end, page FROM scans WHERE document = ?", (hash,))
    return Document(text, places, body, gaps, scanned=tuple(map(Scan._make, scanned)))


def scans(db: Db, step: str | None = None) -> dict[str, Spans]:
    """The spans that OCR read, by document, in every version of one step's source or of all."""
    own = "WHERE document IN (SELECT document FROM attempts WHERE step = ?)" if step else ""
    rows = db.execute(
        f"SELECT document, start, end FROM scans {own} ORDER BY document", (step,) if step else ()
    )
    return {hash: tuple(row[1:] for row in spans) for hash, spans in groupby(rows, itemgetter(0))}


def excerpt(db: Db, hash: str, start: int, end: int) -> str:
    """Part of a stored text, without loading the rest."""
    query = "SELECT substr(text, ?, ?) FROM documents WHERE hash = ?"
    return str(db.execute(query, (start + 1, end - start, hash)).fetchone()[0])


def store_skim(db: Db, key: str, spans: Sequence[tuple[int, int]]) -> None:
    """Keep the spans that a skim has chosen, so that a resumed attempt sends the same."""
    db.execute("INSERT OR REPLACE INTO excerpts VALUES (?, ?)", (key, to_json(spans)))


def skim(db: Db, key: str) -> list[tuple[int, int]] | None:
    row = db.execute("SELECT spans FROM excerpts WHERE key = ?", (key,)).fetchone()
    return [(start, end) for start, end in json.loads(row[0])] if row else None


class Documents(Sequence[Document]):
    """Stored documents, each loaded when asked for, so that a corpus need not fit in memory."""

    def __init__(self, db: Db, hashes: Sequence[str]) -> None:
        self._db, self._hashes = db, hashes

    def __len__(self) -> int:
        return len(self._hashes)

    def __getitem__(self, index: int) -> Document:  # type: ignore[override]
        return document(self._db, self._hashes[index])


def store_answers(
    db: Db, attempt: Attempt, source_hash: str, document: str, answers: Iterable[Answer]
) -> None:
    step = attempt.step.id
    db.execute(
        "UPDATE attempts SET source_hash = ?, document = ? WHERE step = ? AND number = ?",
        (source_hash, document, step, attempt.number),
    )
    for answer in answers:
        db.execute(
            "INSERT INTO answers (step, question, attempt, items, rejected, rejected_quotes,"
            " skimmed) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (
                step,
                answer.question,
                attempt.number,
                items_to_json(answer.items),
                answer.rejected,
                to_json(answer.rejected_quotes),
                answer.skimmed,
            ),
        )
        _insert_findings(db, answer.findings, {(step, answer.question): attempt.number})


_READINGS = (
    "SELECT answers.step, source, revision, model, models, source_hash, document, question,"
    " items, rejected, rejected_quotes, skimmed, attempt, full_text_failure, how,"
    " attempts.reason AS unread,"
    " full_text_failure IS NOT NULL AND (SELECT json_extract(marks, '$[#-1][1]') = 'title'"
    " FROM documents WHERE hash = document) AS title_only,"
    " (SELECT gaps FROM documents WHERE hash = document) AS gaps FROM answers"
    " JOIN attempts ON attempts.step = answers.step AND number = attempt"
    " JOIN steps ON id = answers.step LEFT JOIN abstracts USING (document)"
    " LEFT JOIN stale ON stale.step = answers.step AND read_hash = source_hash"
)


def readings(db: Db, step: str | None = None, *, plan: Plan | None = None) -> list[Reading]:
    """The latest answers to the questions as `plan`, or else the stored plan, words them."""
    columns = (plan or queue.plan(db)).columns
    cursor = db.execute(
        f"{_READINGS} WHERE attempts.state = 'done' {'AND answers.step = ?' if step else ''}"
        " ORDER BY length(id), id, question, attempt",
        (step,) if step else (),
    )
    cursor.row_factory = sqlite3.Row
    latest = {
        (row["step"], row["question"]): row
        for row in cursor
        if (column := columns.get(row["question"])) and column.was_worded_so(row["revision"])
    }
    return [_reading(row) for row in latest.values()]


def readings_of_text(db: Db, document: str) -> list[tuple[Reading, str]]:
    """Every reading of a text by any step, even one that no longer counts, oldest first.

    Each comes with what its attempt left unread, or ''.
    """
    cursor = db.execute(
        f"{_READINGS} WHERE document = ? AND attempts.state IN ('done', 'undone')"
        " ORDER BY finished_at",
        (document,),
    )
    cursor.row_factory = sqlite3.Row
    return [(_reading(row), row["unread"]) for row in cursor]


def _reading(row: sqlite3.Row) -> Reading:
    rejected = tuple(json.loads(row["rejected_quotes"])) if row["rejected"] else ()
    models = json.loads(row["models"]) if row["models"] else filter(None, [row["model"]])
    return Reading(
        step=row["step"],
        source=row["source"],
        attempt=row["attempt"],
        revision=row["revision"],
        models=tuple(models),
        source_hash=row["source_hash"],
        document=row["document"],
        answer=Answer(row["question"], (), (), row["rejected"], rejected, bool(row["skimmed"])),
        gaps=row["gaps"],
        abstract_only=row["full_text_failure"] is not None,
        full_text_failure=row["full_text_failure"] or "",
        title_only=bool(row["title_only"]),
        stored_items=row["items"],
        stale=Stale(row["how"]) if row["how"] else None,
    )


def texts_with_calls(db: Db) -> set[str]:
    """The hashes of the texts that were read by a step for which a model was called."""
    query = "SELECT document FROM attempts WHERE step IN (SELECT step FROM calls)"
    return {hash for [hash] in db.execute(query)}


def latest_text(db: Db, step: str) -> tuple[str, str]:
    """The source's hash and the document's at the step's latest success, or two empty strings."""
    row = db.execute(
        "SELECT source_hash, document FROM attempts WHERE step = ? AND state = 'done'"
        " ORDER BY number DESC",
        (step,),
    ).fetchone()
    return (row[0], row[1]) if row else ("", "")


def source_hashes(db: Db) -> dict[str, str]:
    """For each step whose work counts, the hash of the bytes that it read."""
    query = "SELECT step, source_hash FROM attempts WHERE state = 'done' ORDER BY number"
    return dict(db.execute(query))


def findings(db: Db, read: Iterable[Reading]) -> list[Finding]:
    """The findings of these readings: as they were last ranked, or else as their step made them."""
    readings = {(r.step, r.answer.question, r.attempt): r for r in read}
    steps = {step for step, _, _ in readings}
    if len(steps) == 1:  # One row of a large table is read without the rest.
        rows = db.execute("SELECT * FROM findings WHERE step = ? ORDER BY id", [*steps])
    else:
        rows = db.execute("SELECT * FROM findings ORDER BY id")
    return [_finding(readings[row[1:4]], row[4:]) for row in rows if row[1:4] in readings]


def _finding(reading: Reading, row: Sequence[Any]) -> Finding:
    quote, locator, score, claim, start, end, value, sure, alternative, caveat, doubt = row
    return Finding(
        question=reading.answer.question,
        step=reading.step,
        source=reading.source,
        quote=quote,
        locator=locator,
        score=score,
        claim=claim,
        document=reading.document,
        start=start,
        end=end,
        value=value,
        sure=bool(sure),
        alternative=bool(alternative),
        by="model" if reading.models else "offline",
        caveat=caveat,
        doubt=Doubt(doubt) if doubt else None,
    )


def replace_findings(db: Db, read: Iterable[Reading], ranked: Iterable[Finding]) -> None:
    """Store what a ranking made of these readings, in place of the findings that they had."""
    attempts = {(r.step, r.answer.question): r.attempt for r in read}
    db.executemany(
        "DELETE FROM findings WHERE step = ? AND question = ? AND attempt = ?",
        ((*cell, attempt) for cell, attempt in attempts.items()),
    )
    _insert_findings(db, ranked, attempts)


def _insert_findings(
    db: Db, found: Iterable[Finding], attempts: Mapping[tuple[str, str], int]
) -> None:
    of_quote = attrgetter("quote", "locator", "score", "claim", "start", "end")
    of_value = attrgetter("value", "sure", "alternative", "caveat", "doubt")
    rows = (
        (f.step, f.question, attempts[f.step, f.question], *of_quote(f), *of_value(f))
        for f in found
    )
    db.executemany(f"INSERT INTO findings VALUES (NULL{', ?' * 14})", rows)


def recount(db: Db, ranked: Iterable[Finding]) -> None:
    """Set each step's count of sure findings, from those of the whole run."""
    counts = Counter(finding.step for finding in ranked if finding.sure)
    db.execute("UPDATE steps SET findings = 0")
    db.executemany("UPDATE steps SET findings = ?2 WHERE id = ?1", counts.items())


def mark_surveyed(db: Db, step: str, document: str) -> None:
    """`document` is empty where the survey could not read the source."""
    db.execute("UPDATE steps SET surveyed = ? WHERE id = ?", (document, step))


def known_texts(db: Db) -> dict[str, str]:
    """For each step that has been read or surveyed, its latest document (empty if unreadable)."""
    surveyed = db.execute("SELECT id, surveyed FROM steps WHERE surveyed IS NOT NULL")
    read = db.execute("SELECT step, document FROM attempts WHERE document != '' ORDER BY number")
    return dict(surveyed) | dict(read)
