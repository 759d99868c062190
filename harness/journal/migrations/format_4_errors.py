"""Format 4: steps that are made from a command's errors."""

_TABLES = """
-- `instruction` adds the round's steps, if it has any.
CREATE TABLE error_rounds (
    number INTEGER PRIMARY KEY, errors INTEGER NOT NULL, errors_left INTEGER,
    digest TEXT NOT NULL, instruction INTEGER
);
CREATE TABLE errors_at_start (step TEXT PRIMARY KEY, errors TEXT NOT NULL);
"""

STEPS = (_TABLES,)
