"""A source's title and tags, from the first bytes of a Markdown or text file."""

import re
from urllib.parse import unquote

from harness.core.text import NotText, decode, one_line
from harness.sources.listing.find import is_url
from harness.sources.plain import split_front_matter

HEAD_BYTES = 2048

_SUFFIXES = (".md", ".markdown", ".mdx", ".qmd", ".rmd", ".txt", ".text", ".rst")
_TITLE_LIMIT = 200
_QUOTED = r""""(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>(?:[^']|'')*)'"""
_TITLE = re.compile(rf"(?:{_QUOTED})(?: #.*)?|(?:[|>][+-]? )?(?P<bare>.*?)(?: # .*)?")
_TAG = re.compile(r"[^,，、;；\n\[\]]+")
_COMMENT = re.compile(r"(?:^|[ \t])#[ \t].*", re.M)
_FENCED = re.compile(r"^(```|~~~).*?(?:^\1|\Z)", re.M | re.S)
_HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+(\S.*)|^(?<![^\n]\n)(\w.*)\n(?:={3,}|-{3,}) *$", re.M)


def has_label(name: str) -> bool:
    """Whether the head of this source is worth reading."""
    return name.lower().endswith(_SUFFIXES) and not is_url(name)


def label(name: str, head: bytes) -> tuple[str, tuple[str, ...]]:
    """Return the title and tags. The title is the front matter's, a heading or the file's stem."""
    try:
        text = decode(head[:HEAD_BYTES])
    except NotText:
        text = ""
    if len(head) >= HEAD_BYTES:
        # Drop the line that was cut, and close any front matter that is still open.
        text = text.rpartition("\n")[0] + "\n\n---\n"
    fields, body = split_front_matter(text)
    title = _title(fields.get("title", "")) or _heading(text[body:]) or _stem(name)
    return one_line(title.replace("\0", ""), _TITLE_LIMIT), _tags(fields.get("tags", ""))


def _title(value: str) -> str:
    found = _TITLE.fullmatch(one_line(value))
    assert found  # the last alternative takes any line
    if found["double"] is not None:
        return re.sub(r'\\(["\\])', r"\1", found["double"])
    return found["bare"] or (found["single"] or "").replace("''", "'")


def _tags(value: str) -> tuple[str, ...]:
    items = _TAG.findall(_COMMENT.sub("", value))
    tags = (one_line(item).removeprefix("- ").strip("\"'“”‘’ ").lstrip("#") for item in items)
    return tuple(dict.fromkeys(tag for tag in tags if tag not in ("", "-", "~", "null")))


def _heading(text: str) -> str:
    found = _HEADING.search(_FENCED.sub("", text) if "```" in text or "~~~" in text else text)
    return re.sub(r"\s#+$", "", (found[1] or found[2]).strip()) if found else ""


def _stem(name: str) -> str:
    if is_url(name):
        address = re.split("[?#]", name)[0].rstrip("/")
        name = unquote(address.rpartition("/")[2])
        if address.count("/") == 2:
            return name.rpartition("@")[2]
    last = name.rpartition("/")[2]
    return last.rpartition(".")[0] or last
