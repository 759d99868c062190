"""Format 4: the run, its steps and its decisions, and tables for `--each-error` and `--batch`."""

import json
import re
import sqlite3

# Earlier formats had only the sentences that were shown, so the causes are read from those.
_CAUSES = "".join(
    f"""
    ALTER TABLE {table} ADD COLUMN cause TEXT;
    UPDATE {table} SET cause = CASE
        WHEN state = 'skipped_by_instruction' AND reason GLOB 'screened out*' THEN 'screened_out'
        WHEN state = 'failed' AND reason GLOB 'not retrieved*' THEN 'not_retrieved'
        WHEN state != 'done' AND reason GLOB 'undone by *' THEN 'undone'
        WHEN state = 'failed' AND instr(reason, 'nobody is there to ask; it needs ')
            THEN 'needs_grant'
    END WHERE reason != '';
    """
    for table in ("steps", "attempts")
)

_RUN_CAUSE = """
ALTER TABLE run ADD COLUMN cause TEXT;
UPDATE run SET cause = CASE
    WHEN reason GLOB 'the model has proposed steps; read or edit them*' THEN 'awaits_review'
    WHEN status = 'blocked' AND reason GLOB '[0-9]* request* left open for a person*'
        THEN 'requests_open'
    WHEN reason = status || ' at your request' THEN 'told_to'
END;
"""

# Only a grant was named with a colon. What a flag granted was never put to a person.
_DECIDERS = """
ALTER TABLE approvals ADD COLUMN decider TEXT;
CREATE INDEX approvals_by_step ON approvals (step);
DROP TRIGGER approvals_answered_once;
UPDATE approvals SET decider = CASE
    WHEN answer = 'withdrawn' THEN 'host'
    WHEN decided_by = '--approvals deny' THEN 'policy'
    WHEN answer != 'granted' THEN 'person'
    WHEN trim(substr(decided_by, 1, instr(decided_by, ':') - 1))
        IN ('write', 'read', 'net', 'net-write', 'spend', 'shell', 'tool', 'agent') THEN 'grant'
    WHEN decided_by GLOB '--*' OR id NOT IN (
        SELECT json_extract(data, '$.id') FROM events WHERE event = 'approval_requested'
    ) THEN 'flag'
    ELSE 'person'
END WHERE answer IS NOT NULL;
CREATE TRIGGER approvals_answered_once BEFORE UPDATE ON approvals WHEN old.answer IS NOT NULL
    BEGIN SELECT RAISE(ABORT, 'an approval is answered once'); END;
"""

_FACTS = """
ALTER TABLE steps DROP COLUMN asked;
ALTER TABLE run ADD COLUMN script TEXT NOT NULL DEFAULT '[]';
ALTER TABLE run ADD COLUMN lists TEXT NOT NULL DEFAULT '[]';
ALTER TABLE run ADD COLUMN left_out TEXT NOT NULL DEFAULT '{}';
ALTER TABLE run ADD COLUMN has_unseen_steps INTEGER NOT NULL DEFAULT 0;
UPDATE run SET
    script = coalesce((SELECT value FROM facts WHERE name = 'script'), script),
    lists = coalesce((SELECT value FROM facts WHERE name = 'lists'), lists),
    left_out = coalesce((SELECT value FROM facts WHERE name = 'left_out'), left_out),
    has_unseen_steps = EXISTS (SELECT 1 FROM facts WHERE name = 'unseen steps' AND value = 'true');

-- The sites of works' full texts. Those with one `number` are asked about in one request.
CREATE TABLE host_groups (number INTEGER NOT NULL, site TEXT NOT NULL, full_texts INTEGER NOT NULL);
INSERT INTO host_groups
    SELECT groups.key, sites.key, sites.value
    FROM facts, json_each(facts.value) AS groups, json_each(groups.value) AS sites
    WHERE name = 'host groups' ORDER BY groups.key, sites.id;
"""

_WAITING = """
ALTER TABLE run ADD COLUMN wait TEXT;
CREATE TABLE answering_servers (url TEXT PRIMARY KEY);
"""

# A call that got no reply was charged what it had reserved, as an estimate.
_CALL_STATES = """
ALTER TABLE calls ADD COLUMN state TEXT NOT NULL DEFAULT 'sent';
UPDATE calls SET state = CASE WHEN estimated AND answer IS NULL THEN 'lost' ELSE 'answered' END;
CREATE INDEX calls_by_state ON calls (state);
"""

# A run from before there were views has no such setting, and worked in place.
_IN_PLACE = "UPDATE run SET settings = json_insert(settings, '$.isolate', json('false'));"

_ERRORS = """
-- `instruction` adds the round's steps, if it has any.
CREATE TABLE error_rounds (
    number INTEGER PRIMARY KEY, errors INTEGER NOT NULL, errors_left INTEGER,
    digest TEXT NOT NULL, instruction INTEGER
);
CREATE TABLE errors_at_start (step TEXT PRIMARY KEY, errors TEXT NOT NULL);
"""

_BATCHES = """
-- A row is the intent to make a batch, and its `handle` is the receipt.
CREATE TABLE batches (
    tag TEXT PRIMARY KEY, model TEXT NOT NULL, base_url TEXT, api_key_env TEXT,
    calls INTEGER NOT NULL, sent_at TEXT NOT NULL, handle TEXT,
    done INTEGER NOT NULL DEFAULT 0, ended_at TEXT
);
CREATE TABLE batch_misses (
    key TEXT PRIMARY KEY, misses INTEGER NOT NULL, is_abandoned INTEGER NOT NULL
);
CREATE TABLE batched_texts (
    step TEXT PRIMARY KEY, attempt INTEGER NOT NULL, source_hash TEXT NOT NULL,
    document TEXT NOT NULL
);
CREATE TABLE excerpts (key TEXT PRIMARY KEY, spans TEXT NOT NULL);
ALTER TABLE calls ADD COLUMN batch TEXT;
CREATE INDEX calls_by_batch ON calls (batch) WHERE batch IS NOT NULL;
CREATE INDEX batched_calls_by_step ON calls (step) WHERE batch IS NOT NULL;
"""


def _keep_plain_braces(db: sqlite3.Connection) -> None:
    """Escape `{stem}` and `{dir}`, which were plain text, wherever they would now be filled in."""

    def escaped(text: str) -> str:
        return re.sub(r"(?<![${])\{(stem|dir)\}", r"{\\\1}", text)

    for row in db.execute("SELECT settings, script FROM run").fetchall():
        settings, script = map(json.loads, row)
        for name in settings.keys() & {"allow", "checks", "final_checks"}:
            settings[name] = [escaped(text) for text in settings[name]]
        for line in script:
            name = {"shell": "command", "http": "url"}.get(line["tool"], "path")
            if isinstance(line["args"].get(name), str):
                line["args"][name] = escaped(line["args"][name])
        stored = json.dumps(settings), json.dumps(script)
        db.execute("UPDATE run SET settings = ?, script = ?", stored)


STEPS = (
    _CAUSES,
    _RUN_CAUSE,
    _DECIDERS,
    _FACTS,
    _WAITING,
    _CALL_STATES,
    _IN_PLACE,
    _keep_plain_braces,
    _ERRORS,
    _BATCHES,
)
