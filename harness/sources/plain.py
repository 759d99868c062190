"""Text, Markdown and code, which keep the lines of the original."""

import re

from harness.core.documents import Document, Unreadable
from harness.core.text import NotText, decode, storable

# The first entry must look like a field, or prose between two rules would pass for front matter.
_FRONT_MATTER = re.compile(
    r"\s*(?:---|\+\+\+)[ \t]*\n"
    r"(?=(?:[ \t]*(?:#.*)?\n)*+[\w\"'-]+[ \t]*[:=：])"
    r"((?:.*\n){1,500}?)(?:---|\+\+\+|\.\.\.)[ \t]*(?:\n|\Z)"
)
# It is read by pattern: people's YAML is often broken ("title: Q3: the plan"), and a parser would
# also turn the tags `no` and `3.10` into other values.
_FIELD = re.compile(r"^(\w+)[ \t]*[:=：](.*(?:\n(?:[ \t\]-].*|(?=\n)))*)", re.MULTILINE)
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)


def read_text(data: bytes, media_type: str = "") -> Document:
    text = text_of(data, media_type)
    return Document(text, body=split_front_matter(text)[1])


def text_of(data: bytes, media_type: str = "") -> str:
    try:
        return storable(decode(data, charset_of(media_type)))
    except NotText as error:
        raise Unreadable(str(error)) from None


def charset_of(declaration: str) -> str | None:
    """The codec that a browser would use for a media type, a `<meta>` or an XML declaration."""
    found = _CHARSET.search(declaration)
    if found is None:
        return None
    import webencodings

    encoding = webencodings.lookup(found[1])
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return None
    return "gb18030" if encoding.name == "gbk" else str(encoding.codec_info.name)


def split_front_matter(text: str) -> tuple[dict[str, str], int]:
    """The front matter's fields as they are written, and the offset at which the content starts."""
    found = _FRONT_MATTER.match(text)
    if found is None:
        return {}, 0
    return {key.lower(): value for key, value in _FIELD.findall(found[1])}, found.end()
