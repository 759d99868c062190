"""Format 4: a task's turns, and what its proposers are told."""

import re
import sqlite3

# Earlier formats kept these states only as words in a turn's output, or in its lasting effect.
_TURNS = """
ALTER TABLE turns RENAME COLUMN lasting TO lasting_effect;
ALTER TABLE turns ADD COLUMN unconfirmed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN sent_back INTEGER NOT NULL DEFAULT 0;

UPDATE turns SET sent_back = 1 WHERE tool = 'finish' AND NOT ok
    AND output GLOB '*' || char(10) || 'Put this right, then finish again.';
UPDATE turns SET unconfirmed = 1, lasting_effect = substr(
    lasting_effect, 1, length(lasting_effect) - length(' (it may or may not have happened)')
) WHERE lasting_effect GLOB '* (it may or may not have happened)';
"""

_FACTS = """
-- The text of AGENTS.md files that each step began with. Most steps share one.
CREATE TABLE conventions (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);
CREATE TABLE step_conventions (step TEXT PRIMARY KEY, conventions INTEGER NOT NULL);
-- The accepted changes of other steps that each step began with.
CREATE TABLE step_examples (
    id INTEGER PRIMARY KEY, step TEXT NOT NULL,
    accepted_step TEXT NOT NULL, file TEXT NOT NULL, diff TEXT NOT NULL
);
CREATE INDEX step_examples_by_step ON step_examples (step);
CREATE TABLE splits (instruction INTEGER PRIMARY KEY);
CREATE TABLE agent_refusals (number INTEGER PRIMARY KEY);

-- The fact `conventions/STEP` held a hash, and `conventions/HASH` the text.
CREATE TEMP TABLE given AS
    SELECT substr(own.name, length('conventions/') + 1) AS step,
        json_extract(shared.value, '$') AS text
    FROM facts AS own JOIN facts AS shared
        ON shared.name = 'conventions/' || json_extract(own.value, '$')
    WHERE own.name GLOB 'conventions/S*';
INSERT INTO conventions (text) SELECT DISTINCT text FROM given;
INSERT INTO step_conventions SELECT step, id FROM given JOIN conventions USING (text);
DROP TABLE given;

INSERT INTO step_examples (step, accepted_step, file, diff)
    SELECT substr(name, length('examples for ') + 1), json_extract(example.value, '$.step'),
        json_extract(example.value, '$.file'), json_extract(example.value, '$.diff')
    FROM facts, json_each(facts.value) AS example
    WHERE name GLOB 'examples for *' ORDER BY name, example.key;
INSERT INTO splits SELECT id.value FROM facts, json_each(facts.value) AS id
    WHERE name = 'split instructions';
INSERT INTO agent_refusals SELECT value FROM facts WHERE name = 'agent refusals';

DELETE FROM facts WHERE name GLOB 'conventions/*' OR name GLOB 'examples for *'
    OR name IN ('split instructions', 'agent refusals', 'budget warning');
"""

# A threshold that nobody gave was stored as its default, beside a mark that said so.
_SETTINGS = """
UPDATE run SET settings = json_set(settings, '$.cost_threshold', NULL)
    WHERE json_extract(settings, '$.threshold_given') = 0;
UPDATE run SET settings = json_remove(settings, '$.threshold_given', '$.uses_window');
"""


def _rename_further_requests(db: sqlite3.Connection) -> None:
    """Key a request made midway through a call, such as for a redirect, by what it shows."""
    guard = "SELECT sql FROM sqlite_master WHERE name = 'approvals_answered_once'"
    [trigger] = db.execute(guard).fetchone()
    db.execute("DROP TRIGGER approvals_answered_once")
    requests = db.execute("SELECT id, key, summary, detail FROM approvals").fetchall()
    for id, key, summary, detail in requests:
        if found := re.fullmatch(r"(S\d+/\d+/\d+)/[0-9a-f]{16}", key):
            renamed = f"{found[1]}/further/{detail or summary}"
            db.execute("UPDATE approvals SET key = ? WHERE id = ?", (renamed, id))
    db.execute(trigger)


_BRIEFINGS = "ALTER TABLE replies ADD COLUMN briefing TEXT NOT NULL DEFAULT ''"

# Only its marker showed that a secret had been taken out.
_BLANKED = """
ALTER TABLE turns ADD COLUMN blanked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE replies ADD COLUMN blanked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE replies ADD COLUMN blanked_calls TEXT NOT NULL DEFAULT '[]';
UPDATE turns SET blanked = 1 WHERE instr(args, '[redacted]');
UPDATE replies SET blanked = 1, blanked_calls = (
    SELECT json_group_array(key) FROM json_each(reply, '$.calls') WHERE instr(value, '[redacted]')
) WHERE instr(reply, '[redacted]');
"""

STEPS = (_TURNS, _FACTS, _SETTINGS, _BRIEFINGS, _BLANKED, _rename_further_requests)
