"""Outlook's `.msg` files."""

import io
from dataclasses import replace
from email.header import decode_header, make_header
from email.utils import format_datetime

from olefile import OleFileIO
from oxmsg import Message
from oxmsg.attachment import Attachment
from oxmsg.storage import Storage

from harness.core.documents import Document
from harness.sources.layout.draft import Draft
from harness.sources.limits import MAX_DEPTH
from harness.sources.mail import add_headers, add_plain_body, place_in
from harness.sources.markup.html import add_html

# The numbers and names are those of [MS-OXPROPS] and [MS-OXMSG].
_DISPLAY_TO, _DISPLAY_CC, _SHORT_FILE_NAME = 0x0E04, 0x0E03, 0x3704
_RTF_BODY, _HTML_BODY = 0x1009, 0x1013
_EMBEDDED = "__substg1.0_3701000D"
_PROPERTIES = "__properties_version1.0"


def read_outlook(data: bytes) -> Document:
    draft = Draft()
    with OleFileIO(io.BytesIO(data)) as file:
        _add_message(draft, Storage.from_ole(file), "", depth=0)
    return draft.finish()


def _add_message(draft: Draft, storage: Storage, within: str, depth: int) -> None:
    message = Message(storage)
    properties = message.properties
    headers = {
        "From": str(make_header(decode_header(message.sender or ""))),
        "To": properties.str_prop_value(_DISPLAY_TO),
        "Cc": properties.str_prop_value(_DISPLAY_CC),
        "Date": format_datetime(message.sent_date) if message.sent_date else "",
        "Subject": message.subject,
    }
    add_headers(draft, headers, within)
    draft.place = place_in(within, "body")
    if html := properties.binary_prop_value(_HTML_BODY):
        add_html(draft, html, within, f"text/html; charset={properties.body_encoding}")
    elif message.html_body:
        add_html(draft, message.html_body.encode("utf-8-sig"), within)
    elif message.body:
        add_plain_body(draft, message.body.replace("\r\n", "\n"))
    elif properties.binary_prop_value(_RTF_BODY):
        draft.pass_over("compressed RTF text")
    for attached in storage.iter_attachment_storages():
        draft.place = within
        _add_attachment(draft, attached, within, depth)


def _add_attachment(draft: Draft, storage: Storage, within: str, depth: int) -> None:
    attachment = Attachment(storage)
    name = attachment.file_name or attachment.properties.str_prop_value(_SHORT_FILE_NAME) or ""
    if attachment.file_bytes is not None:
        draft.add_part("attachment", name, attachment.file_bytes, attachment.mime_type or "")
    elif depth < MAX_DEPTH and (forwarded := _embedded_message(storage)):
        own = f'forwarded message "{name or Message(forwarded).subject}"'
        _add_message(draft, forwarded, place_in(within, own), depth + 1)
    else:
        draft.pass_over("attachment")


def _embedded_message(attachment: Storage) -> Storage | None:
    """The message in an attachment, with the 8 more bytes of header that one in a file has."""
    for inner in attachment.storages:
        if inner.name == _EMBEDDED and any(stream.name == _PROPERTIES for stream in inner.streams):
            streams = [
                replace(stream, bytes_=stream.bytes_[:24] + bytes(8) + stream.bytes_[24:])
                if stream.name == _PROPERTIES
                else stream
                for stream in inner.streams
            ]
            return replace(inner, streams=tuple(streams))
    return None
