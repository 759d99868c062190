"""Mail, mailboxes, and the web pages that browsers save in the same format."""

import email
import email.policy
import re
from collections.abc import Mapping
from email.message import EmailMessage
from typing import cast
from urllib.parse import urlsplit

from harness.core.documents import Document, Unreadable
from harness.sources.layout.draft import Draft, clean
from harness.sources.markup.html import add_html, may_show_text
from harness.sources.plain import text_of

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SEPARATOR = re.compile(rb"^From \S+ .*\d:\d\d.*\n(?=[!-9;-~]+:)", re.MULTILINE)
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[\s>]*\n")


def read_mail(data: bytes) -> Document:
    """One message, or a mailbox of them."""
    draft = Draft()
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not data.startswith(b"From "):
        _add_message(draft, data, "")
        return draft.finish()
    for number, message in enumerate(filter(None, _SEPARATOR.split(data)), 1):
        try:
            _add_message(draft, _ESCAPED_FROM.sub(rb"\1", message), f"message {number}")
        except (Unreadable, ValueError, LookupError):
            draft.pass_over("damaged message")
    return draft.finish()


def place_in(within: str, name: str) -> str:
    return f"{within}, {name}" if within else name


def add_headers(draft: Draft, headers: Mapping[str, object], within: str) -> None:
    draft.place = place_in(within, "headers")
    for name, value in headers.items():
        if value:
            draft.add(f"{name}: {value}")


def add_plain_body(draft: Draft, text: str) -> None:
    for paragraph in _BLANK_LINE.split(text):
        draft.append(clean(paragraph).strip(), "\n\n")


def _add_message(draft: Draft, data: bytes, within: str) -> None:
    message = email.message_from_bytes(data, policy=email.policy.default)
    add_headers(draft, {name: _header(message, name) for name in _HEADERS}, within)
    # A saved page keeps its stylesheets, which say what is hidden, in parts of their own.
    sheets = [part for part in message.walk() if part.get_content_type() == "text/css"]
    css = "\n".join(_payload(sheet).decode(errors="replace") for sheet in sheets)
    _add_content(draft, message, within, css, is_resource=False)


def _header(message: EmailMessage, name: str) -> str:
    try:
        return str(message.get(name, ""))
    except (ValueError, IndexError, AttributeError):  # The parser fails on some broken addresses.
        return next(str(raw) for key, raw in message.raw_items() if key.lower() == name.lower())


def _add_content(
    draft: Draft, part: EmailMessage, within: str, css: str, is_resource: bool
) -> None:
    """Add a MIME part. A resource is there for a page to use, such as its picture or its font."""
    kind = part.get_content_type()
    media_type = f"{kind}; charset={part.get_content_charset('')}"
    name = part.get_filename("")
    draft.place = within
    if kind in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        draft.pass_over("encrypted or sealed message")
    elif kind.endswith("-signature"):
        return
    elif kind.startswith("multipart/") and part.is_multipart():
        inner = cast(list[EmailMessage], part.get_payload())
        if kind == "multipart/alternative" and inner:
            inner = [max(inner, key=_richness)]
        for child in inner:
            _add_content(draft, child, within, css, kind == "multipart/related")
    elif part.is_multipart():
        for forwarded in cast(list[EmailMessage], part.get_payload()):
            data = forwarded.as_bytes(policy=email.policy.default.clone(refold_source="none"))
            name = name or _header(forwarded, "Subject")
            draft.add_part("forwarded message", name, data, "message/rfc822")
    elif kind == "text/html" and not part.is_attachment():
        draft.place = place_in(within, "body")
        add_html(draft, _payload(part), within, media_type, css)
    elif kind.startswith(("text/plain", "multipart/")) and not name and not part.is_attachment():
        draft.place = place_in(within, "body")
        text = text_of(_payload(part), media_type)
        if str(part.get_param("format")).lower() == "flowed":
            joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
            text = re.sub(r"(?<!^--) \n(?:>+ ?)?(?!\n)", joint, text, flags=re.MULTILINE)
        add_plain_body(draft, text)
    elif kind.startswith("image/") and not part.is_attachment():
        if may_show_text(data := _payload(part)):
            address = urlsplit(part.get("Content-Location", "")).path
            draft.add_part("picture", name or address.rpartition("/")[2], data, kind)
    elif name or part.is_attachment() or not is_resource or kind == "application/pdf":
        draft.add_part("attachment", name, _payload(part), media_type)
    if any("Boundary" in type(defect).__name__ for defect in part.defects):
        draft.pass_over("damaged or missing part")


def _richness(part: EmailMessage) -> int:
    """HTML is preferred, since only it shows what is struck and what is a table."""
    if part.is_multipart():
        return 3
    if not _payload(part).strip():
        return 0
    return {"text/html": 2, "text/plain": 1}.get(part.get_content_type(), 0)


def _payload(part: EmailMessage) -> bytes:
    return cast(bytes, part.get_payload(decode=True) or b"")
