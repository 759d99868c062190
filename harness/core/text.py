"""Small things done to text everywhere: decoding, counting, shortening, making it safe to show."""

import re

from harness.core.errors import CockpitError

_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


class NotText(CockpitError):
    """The bytes are not text in any known encoding."""


def decode_with_encoding(data: bytes, declared: str | None = None) -> tuple[str, str]:
    """Return a file's text, with its own line ends, and the name of its encoding.

    A `declared` encoding settles which legacy one it is. Unicode is told by the bytes alone, since
    a declaration often outlives the file's conversion.
    """
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    sample = data.replace(b"\x1b[", b"[")  # chardet takes a log's colour codes for binary data.
    encoding = chardet.detect(sample, encoding_era=era, max_bytes=len(data) + 1)["encoding"]
    if encoding is None:
        raise NotText("it is not text")
    if declared and not any(name.lower().startswith("utf") for name in (declared, encoding)):
        encoding = declared
    return data.decode(encoding, errors="replace"), encoding


def decode(data: bytes, declared: str | None = None) -> str:
    """Return a file's text, with every line end as a newline."""
    text, _ = decode_with_encoding(data, declared)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def storable(text: str) -> str:
    """Remove NULs and replace lone surrogates, which sqlite and JSON do not carry."""
    return text.replace("\0", "").encode(errors="replace").decode()


def visible(text: str) -> str:
    """Spell out the characters that would steer a terminal or reorder what it shows."""
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def visible_json(encoded: str) -> str:
    """Turn those same characters, in one line of JSON, into its escapes. The value is unchanged."""
    return _INVISIBLE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def visible_line(text: str, limit: int | None = None) -> str:
    """Put untrusted text on one line, with its control characters made visible."""
    return visible(one_line(text, limit))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
