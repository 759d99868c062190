"""Small things done to text everywhere: decoding, counting, shortening, making it safe to show."""

import re

from harness.errors import CockpitError

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


class NotText(CockpitError):
    """The bytes are not text in any known encoding."""


def decode(data: bytes) -> str:
    """The text of a file as people save it, with plain line ends and no byte order mark."""
    from charset_normalizer import from_bytes

    match = from_bytes(data).best()
    if match is None:
        raise NotText("it is not text")
    return str(match).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def visible(text: str) -> str:
    """Spell out the characters that would steer a terminal or reorder what it shows."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
