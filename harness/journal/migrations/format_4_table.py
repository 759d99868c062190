"""Format 4: findings stored once, items, and tables for rankings, reports, abstracts and scans."""

import json
import re
import sqlite3
from functools import cache
from itertools import pairwise
from typing import Any

from harness.core.plan import PlanChange, Revision, fold
from harness.core.questions import Question
from harness.journal.migrations.formats_1_to_3 import append_only

_TABLES = """
ALTER TABLE findings RENAME TO old_findings;

-- The quotes behind an answer. A ranking stores them anew, so that `id` breaks ties in `score`.
CREATE TABLE findings (
    id INTEGER PRIMARY KEY, step TEXT NOT NULL, question TEXT NOT NULL, attempt INTEGER NOT NULL,
    quote TEXT NOT NULL, locator TEXT NOT NULL, score REAL NOT NULL, claim TEXT NOT NULL,
    start INTEGER NOT NULL, end INTEGER NOT NULL, value TEXT NOT NULL, sure INTEGER NOT NULL,
    alternative INTEGER NOT NULL, caveat TEXT NOT NULL, doubt TEXT
);
CREATE INDEX findings_by_answer ON findings (step, question, attempt);

-- `basis` is a hash of what a question's findings were last ranked from. The ranking has learned
-- from the corrections up to `taught`, and the written answer knows those up to `written_after`.
CREATE TABLE rankings (
    question TEXT PRIMARY KEY, basis TEXT NOT NULL DEFAULT '', taught INTEGER NOT NULL DEFAULT 0,
    written_after INTEGER NOT NULL DEFAULT 0
);

-- One row, for the research report that was written last. `taught` and `as_written` are JSON.
CREATE TABLE published (
    report_hash TEXT NOT NULL, findings_hash TEXT NOT NULL, layout INTEGER NOT NULL,
    last_correction INTEGER NOT NULL, taught TEXT NOT NULL, followups INTEGER NOT NULL,
    as_written TEXT NOT NULL, last_spot_check INTEGER NOT NULL
);

-- The documents that are only a work's abstract, and the spans of documents that OCR read.
CREATE TABLE abstracts (document TEXT PRIMARY KEY, full_text_failure TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE scans (
    document TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL, page INTEGER NOT NULL,
    PRIMARY KEY (document, start)
) WITHOUT ROWID;
INSERT INTO abstracts SELECT hash, substr(gaps, length('abstract only: ') + 1)
    FROM documents WHERE gaps GLOB 'abstract only*';
"""

# The old table had no attempts: its rows were those of the latest answer that was `ranked`.
_MOVE_RANKED_FINDINGS = """
CREATE TEMP TABLE ranked_answers AS
    SELECT answers.step, question, max(attempt) AS attempt
    FROM answers JOIN attempts ON attempts.step = answers.step AND number = attempt
    WHERE ranked AND state = 'done' GROUP BY answers.step, question;
INSERT INTO findings
    SELECT position, step, question, attempt, quote, locator, score, claim, start, end, value,
        sure, alternative, '', NULL
    FROM old_findings JOIN ranked_answers USING (step, question);
"""

_ATTEMPTS = """
-- `models` is a JSON list, where several shared a reading. `model` then names them in words.
ALTER TABLE attempts ADD COLUMN models TEXT;
-- The lines that name the step, which stand before `note` in the workspace's copy.
ALTER TABLE attempts ADD COLUMN note_head TEXT NOT NULL DEFAULT '';
"""

_FILES = """
-- What was last seen of each source's file, so that an untouched one need not be read again.
CREATE TABLE files (
    path TEXT PRIMARY KEY, stamp TEXT NOT NULL, touched INTEGER NOT NULL, hash TEXT NOT NULL
) WITHOUT ROWID;
-- The steps whose source, at the last ending, no longer had the bytes that they read.
CREATE TABLE stale (
    step TEXT PRIMARY KEY, read_hash TEXT NOT NULL, how TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX attempts_by_document ON attempts (document);
"""

_DROP_THE_COPIES = """
DROP TABLE ranked_answers;
DROP TABLE old_findings;
ALTER TABLE answers DROP COLUMN findings;
ALTER TABLE answers DROP COLUMN ranked;
"""

# `items` is a JSON list. Each item names its findings by their spans.
_ITEMS = """
ALTER TABLE answers RENAME COLUMN answer TO items;
ALTER TABLE corrections RENAME COLUMN "values" TO items;
-- Whether a verdict on a row was given to several at once. Any earlier one may have been.
ALTER TABLE corrections ADD COLUMN in_bulk INTEGER NOT NULL DEFAULT 1;
ALTER TABLE corrections ADD COLUMN model TEXT NOT NULL DEFAULT '';
DROP TRIGGER corrections_no_update;
DROP TRIGGER corrections_no_delete;
"""

_SPOT_CHECKS = """
-- `drawn_after` and `lapsed_after` are the ids of the latest correction at those moments.
CREATE TABLE spot_checks (
    id INTEGER PRIMARY KEY, question TEXT NOT NULL, revision INTEGER NOT NULL,
    drawn_after INTEGER NOT NULL, population INTEGER NOT NULL, unread INTEGER NOT NULL,
    lapsed_after INTEGER
);

-- Every cell that could have been drawn, and what it said. Those that were drawn have a `place`.
CREATE TABLE spot_check_cells (
    spot_check INTEGER NOT NULL, step TEXT NOT NULL, digest TEXT NOT NULL, place INTEGER,
    PRIMARY KEY (spot_check, step)
) WITHOUT ROWID;
CREATE INDEX drawn_cells ON spot_check_cells (spot_check, place);

-- A spot check lapses in the same commit that gives its column a new answer.
CREATE TRIGGER new_answers_lapse_spot_checks AFTER UPDATE OF state ON attempts
WHEN new.state = 'done' BEGIN
    UPDATE spot_checks SET lapsed_after = (SELECT coalesce(max(id), 0) FROM corrections)
    WHERE lapsed_after IS NULL AND question IN
        (SELECT question FROM answers WHERE step = new.step AND attempt = new.number);
END;
"""


def _move_unranked_findings(db: sqlite3.Connection) -> None:
    """Give rows to the findings that the other answers kept as JSON."""
    answers = db.execute(
        "SELECT step, question, attempt, findings FROM answers"
        " LEFT JOIN ranked_answers USING (step, question, attempt)"
        " WHERE ranked_answers.step IS NULL ORDER BY length(step), step, question"
    )
    for *answer, findings in answers:
        for fields in json.loads(findings):
            if len(fields) == 6:  # Format 1 had no `value`, `sure` or `alternative`.
                fields += ["", True, False]
            insert = f"INSERT INTO findings VALUES (NULL{', ?' * 12}, '', NULL)"
            db.execute(insert, (*answer, *fields))


def _take_fact(db: sqlite3.Connection, name: str, default: Any) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    db.execute("DELETE FROM facts WHERE name = ?", (name,))
    return json.loads(row[0]) if row else default


def _convert_rankings(db: sqlite3.Connection) -> None:
    bases, taught = _take_fact(db, "ranked", {}), _take_fact(db, "taught", {})
    written_after = _take_fact(db, "written_after", 0)
    # A run of format 1 that was killed as it ended has a basis for answers that are not `ranked`.
    for [question] in db.execute(
        "SELECT DISTINCT question FROM answers"
        " JOIN attempts ON attempts.step = answers.step AND number = attempt WHERE NOT ranked AND"
        " finished_at > (SELECT coalesce(max(time), '') FROM events WHERE event = 'verification')"
    ):
        bases.pop(question, None)
    for question in bases | taught:
        row = (question, bases.get(question, ""), taught.get(question, 0), written_after)
        db.execute("INSERT INTO rankings VALUES (?, ?, ?, ?)", row)


def _convert_published(db: sqlite3.Connection) -> None:
    hashes, known = _take_fact(db, "fingerprints", None), _take_fact(db, "published", {})
    if hashes:
        row = (
            hashes["report.md"],
            hashes["findings.jsonl"],
            known.get("layout", 1),
            known.get("correction", 0),
            json.dumps(known.get("taught", {})),
            known.get("followups", 0),
        )
        db.execute("INSERT INTO published VALUES (?, ?, ?, ?, ?, ?, 'null', 0)", row)


def _find_scans(db: sqlite3.Connection) -> None:
    """Text that OCR read, and its page, were known by its locator."""
    scanned = db.execute("SELECT hash, marks, text FROM documents WHERE instr(marks, 'by OCR')")
    for hash, marks, text in scanned:
        for (start, locator), (end, _) in pairwise([*json.loads(marks), (len(text), "")]):
            if locator.endswith("by OCR") and start < end:
                own = re.fullmatch(r"(?:page (\d+), )?by OCR", locator)
                scan = (hash, start, end, int(own[1] or 1) if own else 0)
                db.execute("INSERT OR IGNORE INTO scans VALUES (?, ?, ?, ?)", scan)


def _split_models(db: sqlite3.Connection) -> None:
    shared = "SELECT DISTINCT model FROM attempts WHERE document != '' AND instr(model, ' and ')"
    for [model] in db.execute(shared).fetchall():
        models = json.dumps(model.split(" and "))
        db.execute("UPDATE attempts SET models = ? WHERE model = ?", (models, model))


def _split_notes(db: sqlite3.Connection) -> None:
    notes = db.execute("SELECT step, number, note FROM attempts WHERE note != ''").fetchall()
    for step, number, note in notes:
        if head := re.match(r"# .*\n(\nSource: .*\n)?(?=\n)", note):
            db.execute(
                "UPDATE attempts SET note_head = ?, note = ? WHERE step = ? AND number = ?",
                (head[0], note[head.end() :], step, number),
            )


def _answers_to_items(db: sqlite3.Connection) -> None:
    """A model's answer was one text, with "; " between its values, and its quotes were of all."""
    revisions = [
        Revision(number, instruction or 0, tuple(PlanChange(*each) for each in json.loads(changes)))
        for number, instruction, changes in db.execute("SELECT * FROM revisions ORDER BY number")
    ]

    @cache
    def asked(revision: int) -> dict[str, Question]:
        plan = fold([each for each in revisions if each.number <= revision])
        return {question.id: question for question in plan.questions}

    answers = db.execute(
        "SELECT answers.step, question, attempt, items, revision FROM answers"
        " JOIN attempts ON attempts.step = answers.step AND number = attempt WHERE items != ''"
    ).fetchall()
    db.execute("UPDATE answers SET items = '[]'")
    own = "WHERE step = ? AND question = ? AND attempt = ?"
    for step, id, attempt, text, revision in answers:
        key, question = (step, id, attempt), asked(revision).get(id)
        was_joined = question and (question.choices or question.type != "text")
        quotes = db.execute(f"SELECT start, end, sure FROM findings {own}", key).fetchall()
        shared: dict[str, object] = {"spans": [quote[:2] for quote in quotes]}
        if not any(sure for _, _, sure in quotes):
            shared["doubt"] = "not_stated" if quotes else "no_passage"
        items = [shared | {"value": v} for v in (text.split("; ") if was_joined else [text]) if v]
        db.execute(f"UPDATE answers SET items = ? {own}", (json.dumps(items), *key))


def _corrections_to_items(db: sqlite3.Connection) -> None:
    for id, values, quotes in db.execute("SELECT id, items, findings FROM corrections").fetchall():
        spans = [(quote["start"], quote["end"]) for quote in json.loads(quotes)]
        items = [{"value": value, "spans": spans} for value in json.loads(values)]
        db.execute("UPDATE corrections SET items = ? WHERE id = ?", (json.dumps(items), id))


STEPS = (
    _TABLES,
    _MOVE_RANKED_FINDINGS,
    _move_unranked_findings,
    _convert_rankings,
    _convert_published,
    _find_scans,
    _DROP_THE_COPIES,
    _ATTEMPTS,
    _FILES,
    _split_models,
    _split_notes,
    _ITEMS,
    _answers_to_items,
    _corrections_to_items,
    append_only("corrections"),
    _SPOT_CHECKS,
)
