"""Format 4: searching, screening and a model's answers."""

_PRIVATE_REPLIES = """
-- A `private` call's reply holds a secret, so it is in a file and `answer` is empty.
ALTER TABLE calls ADD COLUMN private INTEGER NOT NULL DEFAULT 0;
UPDATE calls SET private = 1, answer = '' WHERE answer LIKE 'private:%';
"""

STEPS = (_PRIVATE_REPLIES,)
