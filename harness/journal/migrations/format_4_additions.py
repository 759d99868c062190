"""Format 4: tables for `--each-error` and `--batch`, which earlier formats had nothing of."""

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

STEPS = (_ERRORS, _BATCHES)
