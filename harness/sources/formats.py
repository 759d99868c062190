"""Telling a source's format, and sending it to its reader."""

import re
from importlib import import_module
from urllib.parse import unquote

from harness.core.documents import Document, Unreadable
from harness.core.text import NotText, decode
from harness.sources.listing.find import is_url

UNKNOWN = "its format is unknown"
LOCKED = "it needs a password"

# Readers are named, not imported, so that a worker loads only the libraries that it needs.
_READERS = {
    "text": "plain.read_text",
    "markdown": "markup.markdown.read_markdown",
    "output": "layout.pages.read_output",
    "pdf": "pdf.reader.read_pdf",
    "html": "markup.html.read_html",
    "xml": "markup.xml_text.read_xml",
    "mail": "mail.read_mail",
    "outlook": "outlook.read_outlook",
    "archive": "archive.read_archive",
    "csv": "records.read_csv",
    "json": "records.read_json",
    "package": "office.reader.read_office",
}
# The kinds whose readers use a declared charset.
_TAKE_MEDIA_TYPE = ("text", "markdown", "html", "xml", "csv", "json")
_BY_SUFFIX = {
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    **dict.fromkeys(("md", "markdown", "mdx", "qmd", "rmd"), "markdown"),
    **dict.fromkeys(("xml", "nxml", "jats", "rss", "atom", "svg"), "xml"),
    **dict.fromkeys(("eml", "mbox", "mhtml", "mht"), "mail"),
    **dict.fromkeys(("csv", "tsv"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson", "ipynb"), "json"),
}
_BY_MEDIA_TYPE = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    **dict.fromkeys(("text/xml", "application/xml", "image/svg+xml"), "xml"),
    **dict.fromkeys(("application/rss+xml", "application/atom+xml"), "xml"),
    **dict.fromkeys(("message/rfc822", "application/mbox", "multipart/related"), "mail"),
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/json": "json",
}
_TEXT_SUFFIXES = ("txt", "log")
_BINARY_SUFFIXES = ("pdf", "docx", "pptx", "xlsx", "odt", "ods", "odp", "epub")
_PACKAGES = (b"PK\x03\x04", b"PK\x05\x06", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)", re.I)
_XML = re.compile(r"\s*<\?xml\s")
_MAIL = re.compile(
    r"(?:From \S+ .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?(?:Received|Message-ID|MIME-Version):", re.I
)
_OUTLOOK_STREAM = "__substg1.0_".encode("utf-16-le")


def file_name(name: str) -> str:
    """The last part of a path or of a URL's path, in lower case."""
    if is_url(name):
        name = unquote(re.split("[?#]", name)[0].partition("//")[2].partition("/")[2])
    return name.rpartition("/")[2].lower()


def format_of(name: str, data: bytes, media_type: str = "") -> str:
    """Tell the format by the content, else by the media type, else by the name."""
    head = data[:1024]
    suffix = file_name(name).rpartition(".")[2]
    if head.startswith(b"%PDF-") or (suffix == "pdf" and b"%PDF-" in head):
        return "pdf"
    if head.startswith(_PACKAGES):
        return _container_format(name, data)
    if head.startswith(b"{\\rtf"):
        return "package"
    if head.startswith(b"%!PS"):
        raise Unreadable(UNKNOWN)
    media_type = media_type.partition(";")[0].strip().lower()
    if known := _BY_MEDIA_TYPE.get(media_type) or _BY_SUFFIX.get(suffix):
        return known
    if suffix in _TEXT_SUFFIXES:
        return "text"
    try:
        start = decode(head)
    except NotText:
        start = None
    if start and _HTML.match(start):
        return "html"
    if start and _XML.match(start):
        return "xml"
    if start and _MAIL.match(start):
        return "mail"
    if suffix in _BINARY_SUFFIXES:
        raise Unreadable(f"it is not a valid {suffix.upper()} file" if data else "it is empty")
    if start is None:
        raise Unreadable(UNKNOWN)
    return "text"


def _container_format(name: str, data: bytes) -> str:
    """Archives and Outlook messages come in the same containers as Office files."""
    _, dot, suffix = file_name(name).rpartition(".")
    is_unnamed = not dot or is_url(name)
    if data.startswith(b"PK"):
        return "archive" if suffix == "zip" or is_unnamed else "package"
    return "outlook" if suffix == "msg" or (is_unnamed and _OUTLOOK_STREAM in data) else "package"


def read(kind: str, data: bytes, media_type: str = "") -> Document:
    """Read the bytes with the reader for their format. Any failure raises `Unreadable`."""
    module, function = _READERS[kind].rsplit(".", 1)
    reader = getattr(import_module(f"harness.sources.{module}"), function)
    try:
        document: Document = reader(data, media_type) if kind in _TAKE_MEDIA_TYPE else reader(data)
    except Unreadable:
        raise
    except MemoryError:
        raise Unreadable("reading it takes too much memory") from None
    except Exception as error:
        raise Unreadable(f"it is damaged ({error!r:.160})") from None
    return document
