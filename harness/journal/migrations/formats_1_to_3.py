"""The tables of formats 1 to 3. These are released, so they never change."""


def append_only(table: str) -> str:
    return "".join(
        f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table}"
        f" BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END;"
        for verb in ("update", "delete")
    )


FORMAT_1 = f"""
CREATE TABLE run (
    job TEXT NOT NULL, goal TEXT NOT NULL, created_at TEXT NOT NULL,
    root TEXT NOT NULL, folder TEXT NOT NULL, seal TEXT NOT NULL,
    settings TEXT NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL DEFAULT ''
);
-- Small things that a job keeps, as JSON: its script, what was left out, the report's hash.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE events (
    seq INTEGER PRIMARY KEY, time TEXT NOT NULL, event TEXT NOT NULL, step TEXT, data TEXT NOT NULL
);
{append_only("events")}

CREATE TABLE audit (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, step TEXT, tool TEXT NOT NULL,
    effects TEXT NOT NULL, verdict TEXT NOT NULL, rules TEXT NOT NULL, reason TEXT NOT NULL
);
{append_only("audit")}

-- What a person is asked: to approve an audited action, or to resolve an unknown outcome.
CREATE TABLE approvals (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, step TEXT, tool TEXT NOT NULL,
    summary TEXT NOT NULL, detail TEXT NOT NULL, syntax TEXT NOT NULL, rules TEXT NOT NULL,
    grants TEXT NOT NULL, requested_at TEXT NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL,
    audit INTEGER UNIQUE, answer TEXT, decided_by TEXT, decided_at TEXT, reason TEXT
);
CREATE INDEX approvals_by_key ON approvals (key);
CREATE INDEX approvals_open ON approvals (id) WHERE answer IS NULL;
CREATE TRIGGER approvals_answered_once BEFORE UPDATE ON approvals WHEN old.answer IS NOT NULL
    BEGIN SELECT RAISE(ABORT, 'an approval is answered once'); END;
CREATE TRIGGER approvals_no_delete BEFORE DELETE ON approvals
    BEGIN SELECT RAISE(ABORT, 'approvals stay on record'); END;

CREATE TABLE instructions (
    id INTEGER PRIMARY KEY, text TEXT NOT NULL, submitted_at TEXT NOT NULL,
    submitted_by TEXT NOT NULL, at INTEGER, operations TEXT, key TEXT UNIQUE,
    applied_at TEXT, withdrawn_at TEXT, merge_note TEXT, after INTEGER
);
CREATE INDEX instructions_queued ON instructions (id)
    WHERE applied_at IS NULL AND withdrawn_at IS NULL;

CREATE TABLE revisions (number INTEGER PRIMARY KEY, instruction INTEGER, changes TEXT NOT NULL);
{append_only("revisions")}

CREATE TABLE steps (
    id TEXT PRIMARY KEY, source TEXT NOT NULL, title TEXT NOT NULL, tags TEXT NOT NULL,
    position INTEGER NOT NULL, state TEXT NOT NULL DEFAULT 'pending',
    reason TEXT NOT NULL DEFAULT '', findings INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0, begun INTEGER NOT NULL DEFAULT 0,
    started INTEGER, skipped_by INTEGER, redo INTEGER, asked INTEGER NOT NULL DEFAULT 0,
    surveyed TEXT
) WITHOUT ROWID;

-- An attempt that `extends` only adds the answers to questions that were asked later.
CREATE TABLE attempts (
    step TEXT NOT NULL, number INTEGER NOT NULL, revision INTEGER NOT NULL, model TEXT,
    extends INTEGER NOT NULL, started_at TEXT NOT NULL, source_hash TEXT, document TEXT,
    finished_at TEXT, state TEXT, reason TEXT, note TEXT,
    PRIMARY KEY (step, number)
) WITHOUT ROWID;

CREATE TABLE documents (
    hash TEXT PRIMARY KEY, marks TEXT NOT NULL, body INTEGER NOT NULL, gaps TEXT NOT NULL,
    text TEXT NOT NULL
);

-- A row says that an attempt read its source for a question. The latest attempt's row counts.
CREATE TABLE answers (
    step TEXT NOT NULL, question TEXT NOT NULL, attempt INTEGER NOT NULL, answer TEXT NOT NULL,
    rejected INTEGER NOT NULL, findings TEXT NOT NULL,
    PRIMARY KEY (step, question, attempt)
) WITHOUT ROWID;

-- The findings of the latest ending, best first.
CREATE TABLE findings (
    position INTEGER PRIMARY KEY, question TEXT NOT NULL, step TEXT NOT NULL, source TEXT NOT NULL,
    quote TEXT NOT NULL, locator TEXT NOT NULL, score REAL NOT NULL, claim TEXT NOT NULL,
    document TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL
);

-- `intent` counts the times that an outside effect was tried; `ok` is null until its receipt.
CREATE TABLE turns (
    step TEXT NOT NULL, attempt INTEGER NOT NULL, number INTEGER NOT NULL, tool TEXT NOT NULL,
    args TEXT NOT NULL, operation TEXT NOT NULL, intent INTEGER NOT NULL DEFAULT 0,
    ok INTEGER, output TEXT, denied INTEGER NOT NULL DEFAULT 0, lasting TEXT,
    said TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (step, attempt, number)
);

-- What the file tools did, written as an intent before the file is touched.
CREATE TABLE edits (
    id INTEGER PRIMARY KEY, operation TEXT NOT NULL, step TEXT NOT NULL,
    attempt INTEGER NOT NULL, path TEXT NOT NULL,
    before TEXT, after TEXT, mode INTEGER, folders INTEGER NOT NULL, state TEXT NOT NULL
);
CREATE INDEX edits_by_step ON edits (step);
CREATE INDEX edits_by_operation ON edits (operation);
CREATE TABLE contents (hash TEXT PRIMARY KEY, data BLOB NOT NULL);

-- A model call is reserved before it is made; its answer and usage are filled in on arrival.
CREATE TABLE calls (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, step TEXT, key TEXT NOT NULL, model TEXT NOT NULL,
    input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost TEXT,
    estimated INTEGER NOT NULL, answer TEXT
);
CREATE INDEX calls_by_key ON calls (key);
"""

FORMAT_2 = f"""
ALTER TABLE findings ADD COLUMN value TEXT NOT NULL DEFAULT '';
ALTER TABLE findings ADD COLUMN sure INTEGER NOT NULL DEFAULT 1;
ALTER TABLE findings ADD COLUMN alternative INTEGER NOT NULL DEFAULT 0;
ALTER TABLE findings ADD COLUMN by TEXT NOT NULL DEFAULT 'offline';
CREATE INDEX findings_by_step ON findings (step);
UPDATE findings SET by = 'model' WHERE (
    SELECT model FROM answers JOIN attempts ON attempts.step = answers.step AND number = attempt
    WHERE answers.step = findings.step AND question = findings.question AND state = 'done'
    ORDER BY attempt DESC
) IS NOT NULL;

-- An answer is `ranked` once the table `findings` has its findings, in place of its own.
ALTER TABLE answers ADD COLUMN rejected_quotes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE answers ADD COLUMN ranked INTEGER NOT NULL DEFAULT 0;
UPDATE answers SET ranked = 1 WHERE (
    SELECT finished_at FROM attempts WHERE step = answers.step AND number = answers.attempt
) <= (SELECT max(time) FROM events WHERE event = 'verification');

-- The cache's tokens are part of `input_tokens`, and reasoning is part of `output_tokens`.
ALTER TABLE calls ADD COLUMN cached_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN cache_write_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN reasoning_tokens INTEGER NOT NULL DEFAULT 0;

-- A person's word on a cell, or on a whole row if `question` is empty. The latest one counts.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, verb TEXT NOT NULL, step TEXT NOT NULL,
    question TEXT NOT NULL, decided_by TEXT NOT NULL, author TEXT NOT NULL, "values" TEXT NOT NULL,
    findings TEXT NOT NULL, note TEXT NOT NULL, source_hash TEXT NOT NULL, document TEXT NOT NULL,
    wording TEXT NOT NULL
);
CREATE INDEX corrections_by_cell ON corrections (step, question);
CREATE INDEX corrections_by_question ON corrections (question);
{append_only("corrections")}

-- A model's replies in a task, with secrets blanked, and what it was told just before each.
CREATE TABLE replies (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, step TEXT NOT NULL, attempt INTEGER NOT NULL,
    turn INTEGER NOT NULL, model TEXT NOT NULL, native INTEGER NOT NULL, guidance TEXT NOT NULL,
    remark TEXT NOT NULL, compaction TEXT NOT NULL, reply TEXT NOT NULL, skipped TEXT NOT NULL
);
CREATE INDEX replies_by_step ON replies (step);
"""

FORMAT_3 = f"""
-- An edit has an `old_mode` only if it changed the file's permissions.
ALTER TABLE edits ADD COLUMN old_mode INTEGER;

ALTER TABLE attempts ADD COLUMN isolated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE answers ADD COLUMN skimmed INTEGER NOT NULL DEFAULT 0;

-- What an isolated step has changed in its view and not yet in the project.
CREATE TABLE drafts (
    step TEXT NOT NULL, path TEXT NOT NULL, before TEXT, after TEXT, mode INTEGER, old_mode INTEGER,
    PRIMARY KEY (step, path)
) WITHOUT ROWID;

-- A person's word on the result of one attempt at a task's step.
CREATE TABLE reviews (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, verb TEXT NOT NULL, step TEXT NOT NULL,
    attempt INTEGER NOT NULL, decided_by TEXT NOT NULL, reason TEXT NOT NULL
);
{append_only("reviews")}

-- The published work that a step reads, as JSON, and each record that was that work again.
CREATE TABLE works (step TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE duplicates (
    step TEXT NOT NULL, title TEXT NOT NULL, origin TEXT NOT NULL, same TEXT NOT NULL
);

-- One query at one service, and its results. One is `planned` once the plan has taken it in.
CREATE TABLE searches (
    id INTEGER PRIMARY KEY, service TEXT NOT NULL, query TEXT NOT NULL,
    time TEXT NOT NULL DEFAULT '', total INTEGER, taken INTEGER NOT NULL DEFAULT 0,
    failure TEXT NOT NULL DEFAULT '', cursor TEXT DEFAULT '', UNIQUE (service, query)
);
CREATE TABLE search_results (
    search INTEGER NOT NULL, record TEXT NOT NULL, planned INTEGER NOT NULL DEFAULT 0
);

-- The latest verdict of screening on a step's source. `criteria` are all that it was judged by.
CREATE TABLE screenings (
    step TEXT PRIMARY KEY, criteria TEXT NOT NULL, verdict TEXT NOT NULL, criterion TEXT NOT NULL,
    reason TEXT NOT NULL
);

-- A further question. `record` is JSON: what a model is shown for it, and then its answer.
CREATE TABLE followups (
    id INTEGER PRIMARY KEY, time TEXT NOT NULL, asked_by TEXT NOT NULL, question TEXT NOT NULL,
    answered INTEGER NOT NULL DEFAULT 0, record TEXT
);

-- A session of another agent, with its own figures. One that it has not reported is NULL.
CREATE TABLE agent_sessions (
    id TEXT PRIMARY KEY, step TEXT NOT NULL, agent TEXT NOT NULL, tokens INTEGER, cost REAL,
    currency TEXT, unasked_calls INTEGER NOT NULL
);
"""
