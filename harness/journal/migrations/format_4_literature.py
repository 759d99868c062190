"""Format 4: searching, screening and a model's answers."""

import hashlib
import json
import sqlite3

_PRIVATE_REPLIES = """
-- A `private` call's reply holds a secret, so it is in a file and `answer` is empty.
ALTER TABLE calls ADD COLUMN private INTEGER NOT NULL DEFAULT 0;
UPDATE calls SET private = 1, answer = '' WHERE answer LIKE 'private:%';
"""

_LITERATURE = """
-- A file of records, as it was last read. `broken`, `missing` and `seen` are JSON.
CREATE TABLE records_files (
    name TEXT PRIMARY KEY, count INTEGER NOT NULL, broken TEXT NOT NULL, missing TEXT NOT NULL,
    seen TEXT NOT NULL
);
INSERT INTO records_files
    SELECT file.key, json_extract(file.value, '$.count'), json_extract(file.value, '$.broken'),
        json_extract(file.value, '$.missing'), json_extract(file.value, '$.seen')
    FROM facts, json_each(facts.value) AS file WHERE name = 'records' ORDER BY file.id;

-- A step whose work may be that of an earlier one, and what the two share.
CREATE TABLE lookalikes (step TEXT NOT NULL, other TEXT NOT NULL, same TEXT NOT NULL);

CREATE TABLE made_queries (query TEXT NOT NULL);
INSERT INTO made_queries SELECT made.value
    FROM facts, json_each(facts.value) AS made WHERE name = 'queries' ORDER BY made.key;
"""

_SEARCHES = """
-- `sent` is the query in the service's syntax, and `gap` what the service said that its pages lack.
ALTER TABLE searches ADD COLUMN sent TEXT NOT NULL DEFAULT '';
ALTER TABLE searches ADD COLUMN gap TEXT NOT NULL DEFAULT '';
-- Queries are now translated, so a cursor into the results of the old wording leads nowhere.
UPDATE searches SET cursor = '' WHERE cursor IS NOT NULL;
"""

_DOUBTS = """
-- Why screening left a source undecided. `reason` now holds only the evidence for a rejection.
ALTER TABLE screenings ADD COLUMN doubt TEXT;
UPDATE screenings SET reason = '', doubt = CASE reason
    WHEN 'the criteria leave no room for the source in a call' THEN 'no_room'
    WHEN 'the call failed' THEN 'call_failed'
    WHEN 'the model was unsure' THEN 'unsure'
    WHEN 'the quote against it is not in the source' THEN 'false_quote'
    ELSE 'malformed'
END WHERE verdict = 'doubt';
"""

_WRITTEN_ANSWERS = """
-- A model's latest answer to a question. The four columns after `question` are JSON.
CREATE TABLE written_answers (
    question TEXT PRIMARY KEY, statements TEXT NOT NULL, disagreements TEXT NOT NULL,
    rounds TEXT NOT NULL, uncovered TEXT NOT NULL, left_out INTEGER NOT NULL,
    failure TEXT NOT NULL, basis TEXT NOT NULL, findings_hash TEXT NOT NULL
);
"""


def _convert_written_answers(db: sqlite3.Connection) -> None:
    row = db.execute("SELECT value FROM facts WHERE name = 'written_answers'").fetchone()
    for question, answer in json.loads(row[0] if row else "{}").items():
        lists = ("statements", "disagreements", "rounds", "uncovered")
        statements = answer["statements"] + answer["disagreements"]
        cited = max((place + 1 for each in statements for place in each["cites"]), default=0)
        db.execute(
            "INSERT INTO written_answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                question,
                *(json.dumps(answer.get(name, [])) for name in lists),
                *(answer[name] for name in ("left_out", "failure", "basis")),
                answer.get("findings_hash") or _findings_hash(db, question, cited),
            ),
        )


def _findings_hash(db: sqlite3.Connection, question: str, cited: int) -> str:
    """Hash the findings that an answer of format 1 cites, or return '' if they are gone.

    Format 1 kept an answer when a run went on without a model, and rewrote it otherwise.
    """
    findings = db.execute(
        "SELECT source, quote, claim FROM findings WHERE question = ? ORDER BY position",
        (question,),
    ).fetchall()
    read_offline_since = db.execute(
        "SELECT 1 FROM attempts WHERE model IS NULL AND NOT extends"
        " AND started_at > (SELECT max(time) FROM calls WHERE key LIKE 'write/' || ? || '/%')",
        (question,),
    ).fetchone()
    if read_offline_since or cited > len(findings):
        return ""
    listed = json.dumps(findings, ensure_ascii=False, separators=(",", ":"))
    return hashlib.sha256(listed.encode()).hexdigest()


STEPS = (
    _PRIVATE_REPLIES,
    _LITERATURE,
    _SEARCHES,
    _DOUBTS,
    _WRITTEN_ANSWERS,
    _convert_written_answers,
)
