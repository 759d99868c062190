"""Format 4: a task's outcomes and changes."""

import json
import re
import sqlite3

# A mode used to be left out where it was the default, or did not change. 420 is 0o644.
_CHANGES = """
ALTER TABLE edits RENAME COLUMN old_mode TO mode_before;
ALTER TABLE edits RENAME COLUMN mode TO mode_after;
UPDATE edits SET
    mode_before = coalesce(mode_before, mode_after, 420), mode_after = coalesce(mode_after, 420);
ALTER TABLE drafts RENAME COLUMN old_mode TO mode_before;
ALTER TABLE drafts RENAME COLUMN mode TO mode_after;
UPDATE drafts SET
    mode_before = coalesce(mode_before, mode_after, 420), mode_after = coalesce(mode_after, 420);
ALTER TABLE drafts ADD COLUMN folders INTEGER NOT NULL DEFAULT 0;
CREATE INDEX edits_by_path ON edits (path);

-- Only a hand edit has an author.
ALTER TABLE edits ADD COLUMN author TEXT;
UPDATE edits SET author = (
    SELECT decided_by FROM reviews
    WHERE verb = 'mended' AND reviews.step = edits.step AND reviews.attempt = edits.attempt
);

-- The change that is being applied. It is empty unless that is under way, or was cut off.
CREATE TABLE intents (
    path TEXT NOT NULL, before TEXT, after TEXT, mode_before INTEGER NOT NULL,
    mode_after INTEGER NOT NULL, folders INTEGER NOT NULL, step TEXT
);
INSERT INTO intents SELECT path, before, after, mode_before, mode_after, folders, step
    FROM edits WHERE state = 'intended' ORDER BY id;
DELETE FROM edits WHERE state IN ('intended', 'dropped');

-- Each file as the run last wrote or found it. A later row takes the place of an earlier one.
CREATE TABLE last_seen (path TEXT PRIMARY KEY, hash TEXT) WITHOUT ROWID;
INSERT OR REPLACE INTO last_seen SELECT path, before FROM edits ORDER BY attempt, id DESC;
INSERT OR REPLACE INTO last_seen SELECT file.key, file.value
    FROM facts, json_each(facts.value) AS file WHERE name GLOB 'original of *';
INSERT OR REPLACE INTO last_seen SELECT path, after FROM edits WHERE state = 'done' ORDER BY id;

-- The edits that the git commit of an attempt's result holds.
CREATE TABLE committed_edits (
    step TEXT NOT NULL, attempt INTEGER NOT NULL, edit INTEGER NOT NULL,
    PRIMARY KEY (step, attempt, edit)
) WITHOUT ROWID;
"""

_OUTCOMES = """
-- The checks that have passed on each tree. `step` is empty if a check is the same for all steps.
CREATE TABLE passes (
    tree TEXT NOT NULL, name TEXT NOT NULL, step TEXT NOT NULL, PRIMARY KEY (tree, name, step)
) WITHOUT ROWID;

-- A `finish` or a `stop` had its reason as the first line of its output.
ALTER TABLE turns ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN cause TEXT;
UPDATE turns SET reason = substr(output, 1, instr(output || char(10), char(10)) - 1)
    WHERE tool IN ('finish', 'stop') AND output IS NOT NULL;
UPDATE turns SET output = substr(output, length(reason) + 2) WHERE tool = 'finish' AND ok IS NULL;
UPDATE turns SET cause = CASE
    WHEN reason GLOB 'check failed: *' OR reason GLOB 'no steps have *' THEN 'check_failed'
    WHEN reason GLOB 'the project has changed meanwhile*' THEN 'conflict'
    WHEN reason GLOB 'gave up: *' THEN 'gave_up'
    WHEN denied OR reason GLOB '* was denied*' THEN 'denied'
    ELSE 'not_applied'
END WHERE tool IN ('finish', 'stop') AND NOT ok;
UPDATE attempts SET cause = CASE
    WHEN reason GLOB 'out of turns *' THEN 'out_of_turns'
    WHEN reason GLOB 'the redo was refused: *denied: *' THEN 'denied'
    WHEN reason GLOB 'the redo was refused: *' THEN 'conflict'
    WHEN reason GLOB 'check failed: *' THEN 'check_failed'
    ELSE coalesce((
        SELECT cause FROM turns WHERE step = attempts.step AND attempt = attempts.number
        ORDER BY number DESC
    ), 'proposer_broke')
END WHERE state = 'failed' AND cause IS NULL AND (SELECT job FROM run) = 'task';
UPDATE steps SET cause = (
    SELECT cause FROM attempts WHERE step = steps.id AND number = steps.attempts
) WHERE state = 'failed' AND cause IS NULL;

UPDATE steps SET cause = 'unchanged'
    WHERE state = 'done' AND (SELECT job FROM run) = 'task'
    AND NOT (source = '' AND json_extract(tags, '$[0]') IS 'split')
    AND id NOT IN (SELECT step FROM edits WHERE state = 'done');

-- No later attempt goes on from the turns of one that is abandoned.
ALTER TABLE attempts ADD COLUMN abandoned INTEGER NOT NULL DEFAULT 0;
UPDATE attempts SET abandoned = 1 WHERE number <= (
    SELECT CAST(value AS INTEGER) FROM facts WHERE name = 'abandoned attempt of ' || step
) OR number <= (
    SELECT max(attempt) FROM edits WHERE edits.step = attempts.step AND edits.state = 'undone'
);

-- How a check came out before the work. `step` is empty if that holds for the whole run.
CREATE TABLE baselines (
    name TEXT NOT NULL, step TEXT NOT NULL, passed INTEGER NOT NULL, PRIMARY KEY (name, step)
);

-- The checks that last judged each step. `step` is empty for those of the run's ending.
CREATE TABLE check_results (
    id INTEGER PRIMARY KEY, step TEXT NOT NULL, attempt INTEGER, name TEXT NOT NULL,
    passed INTEGER NOT NULL, output TEXT NOT NULL, failed_before INTEGER NOT NULL,
    problem TEXT NOT NULL DEFAULT ''
);
CREATE INDEX check_results_by_step ON check_results (step);
-- Only the turn had what a step's failed checks printed, after its reason.
INSERT INTO check_results (step, attempt, name, passed, output, failed_before)
    SELECT step, attempt, 'its checks', 0, substr(output, length(reason) + 2), 0 FROM turns AS last
    WHERE tool = 'finish' AND cause = 'check_failed' AND length(output) > length(reason)
    AND NOT EXISTS (
        SELECT 1 FROM turns WHERE step = last.step AND tool = 'finish'
        AND (attempt, number) > (last.attempt, last.number)
    );
INSERT INTO check_results (step, name, passed, output, failed_before) SELECT
    '', json_extract(run.value, '$.name'), json_extract(run.value, '$.passed'),
    json_extract(run.value, '$.output'), coalesce(json_extract(run.value, '$.failed_before'), 0)
    FROM facts, json_each(facts.value) AS run WHERE name = 'late_checks' ORDER BY run.key;

-- Signs that an attempt's result may have passed its checks by weakening them.
CREATE TABLE flags (
    step TEXT NOT NULL, attempt INTEGER NOT NULL, kind TEXT NOT NULL, path TEXT NOT NULL,
    count INTEGER NOT NULL, marker TEXT NOT NULL
);

-- It has one row.
CREATE TABLE task (
    own_checks TEXT NOT NULL, permissions_hash TEXT NOT NULL, repair_instruction INTEGER,
    report_hash TEXT, last_review INTEGER NOT NULL
);
INSERT INTO task VALUES (
    coalesce((SELECT value FROM facts WHERE name = 'own_checks'), '[]'),
    coalesce((SELECT json_extract(value, '$') FROM facts WHERE name = 'terms'), ''),
    (SELECT json_extract(value, '$') FROM facts WHERE name = 'repair instruction'),
    (SELECT json_extract(value, '$') FROM facts WHERE name = 'written'),
    coalesce((SELECT json_extract(value, '$') FROM facts WHERE name = 'last review'), 0)
);

-- Who had accepted a run that has been opened again, and the counts of what they accepted.
CREATE TABLE acceptance (
    decided_by TEXT NOT NULL, attempts INTEGER, plan_changes INTEGER, last_correction INTEGER
);
INSERT INTO acceptance SELECT
    json_extract(value, '$.by'), json_extract(value, '$.result[0]'),
    json_extract(value, '$.result[1]'), json_extract(value, '$.result[2]')
    FROM facts WHERE name = 'acceptance' AND json_extract(value, '$.by') IS NOT NULL;
"""


def _parse_names_of_facts(db: sqlite3.Connection) -> None:
    for name, value in db.execute("SELECT name, value FROM facts").fetchall():
        if found := re.fullmatch(r"(?s)passed before (?:the run|(S\d+)): (.*)", name):
            row = (found[2], found[1] or "", json.loads(value))
            db.execute("INSERT INTO baselines VALUES (?, ?, ?)", row)
        elif found := re.fullmatch(r"edits committed for (S\d+)/(\d+)", name):
            rows = ((found[1], int(found[2]), edit) for edit in json.loads(value))
            db.executemany("INSERT INTO committed_edits VALUES (?, ?, ?)", rows)


# `failed_check` is the place, among the step's checks, of the one whose `problem` this is.
_FAILURES = """
CREATE TABLE failures (
    id INTEGER PRIMARY KEY, step TEXT NOT NULL, cause TEXT, failed_check INTEGER,
    problem TEXT NOT NULL
);
INSERT INTO failures (step, cause, problem)
SELECT id, cause, iif(cause = 'check_failed', replace(reason, 'check failed: ', ''), reason)
FROM steps WHERE state = 'failed' ORDER BY position;
"""

STEPS = (_CHANGES, _OUTCOMES, _parse_names_of_facts, _FAILURES)
