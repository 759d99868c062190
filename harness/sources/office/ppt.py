"""PPT files. The records and masks here are those of Microsoft's [MS-PPT] specification."""

import io
import struct
from collections.abc import Iterator

import olefile

from harness.core.documents import Document
from harness.core.text import count
from harness.sources.layout.looks import Look
from harness.sources.office.blocks import OfficeText

_ENCODINGS = {4000: "utf-16-le", 4008: "latin-1"}  # of the two kinds of text record
_TEXT_STYLE, _SLIDE_SHOW_INFO, _EMBEDDED_OBJECT = 4001, 1017, 4044
_HIDDEN = 0x4
# A style has a mask, and then a field of this size for each of these parts of it that is set.
_BEFORE_TABS = {0xF: 2, 0x20: 4} | dict.fromkeys(
    (0x10, 0x40, 0x80, 0x100, 0x400, 0x800, 0x1000, 0x2000, 0x4000, 0x8000), 2
)
_TABS = 0x100000
_AFTER_TABS = dict.fromkeys((0x10000, 0xE0000, 0x200000), 2)
_BEFORE_POSITION = {0x40000: 4} | dict.fromkeys(
    (0xFFFF, 0x10000, 0x20000, 0x200000, 0x400000, 0x800000), 2
)
_POSITION = 0x80000


def read_ppt(data: bytes) -> Document:
    stream = olefile.OleFileIO(io.BytesIO(data)).openstream("PowerPoint Document").read()
    reading, text, hidden = OfficeText(), "", 0
    for kind, content in _records(stream):
        if kind in _ENCODINGS:
            text = content.decode(_ENCODINGS[kind], "replace")
        elif kind == _TEXT_STYLE:
            shown = "".join(_runs(text, io.BytesIO(content)))
            pairs = zip(text.replace("\v", " ").split("\r"), shown.split("\r"), strict=False)
            reading.shown_as.update(pairs)
        elif kind == _SLIDE_SHOW_INFO and _number(io.BytesIO(content[10:]), 2) & _HIDDEN:
            hidden += 1
        elif kind == _EMBEDDED_OBJECT:
            reading.draft.pass_over("embedded object")
    reading.add_file(data, "ppt")
    return reading.draft.finish(f"{count(hidden, 'hidden slide')} read as shown" if hidden else "")


def _records(stream: bytes) -> Iterator[tuple[int, bytes]]:
    """The kind and content of each record that holds no others."""
    at = 0
    while at + 8 <= len(stream):
        version, kind, size = struct.unpack_from("<HHI", stream, at)
        at += 8
        if version & 0xF != 0xF:
            yield kind, stream[at : at + size]
            at += size


def _runs(text: str, style: io.BytesIO) -> Iterator[str]:
    """The runs of a text, raised or lowered as its style record says."""
    covered = 0
    while covered <= len(text) and (length := _number(style, 4)):  # the paragraphs' styles
        covered += length
        style.read(2)
        mask = _number(style, 4)
        _skip(style, mask, _BEFORE_TABS)
        if mask & _TABS:
            style.read(4 * _number(style, 2))
        _skip(style, mask, _AFTER_TABS)
    while text and (length := _number(style, 4)):
        mask = _number(style, 4)
        _skip(style, mask, _BEFORE_POSITION)
        rise = int.from_bytes(style.read(2), "little", signed=True) if mask & _POSITION else 0
        yield Look(rise=rise).show(text[:length])
        text = text[length:]
    yield text


def _number(record: io.BytesIO, size: int) -> int:
    return int.from_bytes(record.read(size), "little")


def _skip(style: io.BytesIO, mask: int, fields: dict[int, int]) -> None:
    style.read(sum(size for bits, size in fields.items() if mask & bits))
