"""Format 4: a task's turns, and what its proposers are told."""

import re
import sqlite3

# Earlier formats kept these states only as words in a turn's output, or in its lasting effect.
_TURNS = """
ALTER TABLE turns RENAME COLUMN lasting TO lasting_effect;
ALTER TABLE turns ADD COLUMN unconfirmed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN sent_back INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN conflict INTEGER NOT NULL DEFAULT 0;

UPDATE turns SET sent_back = 1 WHERE tool = 'finish' AND NOT ok
    AND output GLOB '*' || char(10) || 'Put this right, then finish again.';
UPDATE turns SET conflict = 1 WHERE tool = 'finish'
    AND output GLOB 'the project has changed meanwhile*';
UPDATE turns SET unconfirmed = 1, lasting_effect = substr(
    lasting_effect, 1, length(lasting_effect) - length(' (it may or may not have happened)')
) WHERE lasting_effect GLOB '* (it may or may not have happened)';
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


STEPS = (_TURNS, _rename_further_requests)
