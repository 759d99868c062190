"""Which characters may be written into a file that is not in Unicode."""

import codecs
import re
from collections import Counter
from contextlib import suppress

from harness.core.errors import CockpitError

_WESTERN = "windows-1252"
_DECLARATION = re.compile(
    rb"""(?:\#.*\n|\s*\n)? [ \t]*\#.*?coding[:=][ \t]*([\w.-]+)  # Python and Ruby
    | <\?xml[^>]*encoding\s*=\s*["']([\w.-]+)
    | @charset[ ]"([\w.-]+)
    | \s*<(?s:.*?)meta\s[^>]*charset\s*=\s*["']?([\w.-]+)""",
    re.VERBOSE | re.IGNORECASE,
)
_DECLARED_WITHIN_BYTES = 1024
# Cyrillic, Greek or Chinese has whole words outside ASCII. A Western language has single letters.
_NON_LATIN_WORD = re.compile(r"[^\W\d\x00-\u036f]{3}")


def declared(data: bytes) -> str | None:
    """The encoding that a file names at its top, as source code, XML, CSS and HTML can."""
    if found := _DECLARATION.match(data[:_DECLARED_WITHIN_BYTES]):
        name = next(filter(None, found.groups())).decode()
        with suppress(LookupError, ValueError):
            # A name counts if the declaration itself reads right in it, and it goes beyond ASCII.
            readable = found[0].decode(name, "replace").endswith(name)
            if readable and codecs.lookup(name).name != "ascii":
                return name
    return None


def refuse_doubtful(before: str, after: str, guess: str) -> None:
    """Refuse a new character whose bytes would be wrong if the file is really in Windows-1252.

    A few accented letters fit many encodings, so the guess is often wrong for the commonest one.
    """
    try:
        before.encode(guess).decode(_WESTERN)
    except UnicodeDecodeError:
        return
    is_non_latin = _NON_LATIN_WORD.search(before) is not None
    present = Counter(before)
    for character in Counter(after) - present:
        if western := character.encode(_WESTERN, "ignore"):
            is_safe = western == character.encode(guess, "ignore")
        else:
            is_safe = character in present or is_non_latin
        if not is_safe and guess.lower() != _WESTERN:
            raise CockpitError(
                f"it is not UTF-8, and may be in {guess} or {_WESTERN}, which do not agree on"
                f" {character!r}; use an escape or ASCII, or have the file converted to UTF-8"
            )
