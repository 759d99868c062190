"""PPT files. The records and masks here are those of Microsoft's [MS-PPT] and [MS-ODRAW]."""

import io
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import olefile

from harness.core.documents import Document
from harness.core.text import count
from harness.sources.layout.looks import Look
from harness.sources.layout.tables import Merged
from harness.sources.layout.words import is_faithful
from harness.sources.office.blocks import OfficeText

_STREAM = "PowerPoint Document"
_HEADER, _CONTAINER = struct.Struct("<HHI"), 0xF
_TEXT_HEADER, _WIDE_TEXT, _NARROW_TEXT, _TEXT_STYLE = 3999, 4000, 4008, 4001
_ENCODINGS = {_WIDE_TEXT: "utf-16-le", _NARROW_TEXT: "latin-1"}
_DOCUMENT, _SLIDE, _NOTES, _OUTLINE, _OUTLINE_ENTRY, _DIRECTORY = 1000, 1006, 1008, 4080, 1011, 6002
_SLIDE_SHOW_INFO, _EMBEDDED_OBJECT = 1017, 4044
_GROUP, _SHAPE, _TEXT_BOX, _ANCHOR, _MORE_OPTIONS = 0xF003, 0xF004, 0xF00D, 0xF00F, 0xF122
_TABLE_OPTION = 0x39F
_OTHER_TEXT = struct.pack("<I", 4)  # neither a title nor a body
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
    copy = io.BytesIO(data)
    file = olefile.OleFileIO(copy, write_mode=True)
    stream = memoryview(bytearray(file.openstream(_STREAM).read()))
    reading, hidden = OfficeText(), 0
    for text, shown in _texts(stream):
        pairs = zip(text.replace("\v", " ").split("\r"), shown.split("\r"), strict=False)
        reading.shown_as.update(pairs)
    for part in _current_parts(stream):
        for _, shown in _texts(part):
            reading.expect(shown.split("\r"))
    for kind, content in list(_records(stream)):
        if kind == _SLIDE_SHOW_INFO and _number(io.BytesIO(content[10:]), 2) & _HIDDEN:
            hidden += 1
        elif kind == _EMBEDDED_OBJECT:
            reading.draft.pass_over("embedded object")
        elif kind == _GROUP and (rows := _table(content)):
            _replace_shapes(content, reading.cue(partial(reading.draft.add_table, rows)))
    file.write_stream(_STREAM, bytes(stream))
    reading.add_file(copy.getvalue(), "ppt")
    return reading.draft.finish(f"{count(hidden, 'hidden slide')} read as shown" if hidden else "")


def _records(stream: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The kind and content of each record, and then of those within it."""
    at = 0
    while at + _HEADER.size <= len(stream):
        version, kind, size = _HEADER.unpack_from(stream, at)
        at += _HEADER.size
        yield kind, stream[at : at + size]
        if version & _CONTAINER != _CONTAINER:
            at += size


def _current_parts(stream: memoryview) -> list[memoryview]:
    """The outline, slides and notes of the last save. A file keeps those of earlier ones too."""
    offsets: dict[int, int] = {}
    outlines: list[memoryview] = []
    for kind, content in _records(stream):
        if kind == _DOCUMENT:
            outlines = [part for own, part in _records(content) if own == _OUTLINE]
        elif kind == _DIRECTORY:
            entries = io.BytesIO(content)
            while entry := _number(entries, 4):
                length, first = divmod(entry, 1 << 20)
                offsets |= {first + index: _number(entries, 4) for index in range(length)}
    listed = [
        offsets.get(_number(io.BytesIO(content), 4), len(stream))
        for outline in outlines
        for kind, content in _records(outline)
        if kind == _OUTLINE_ENTRY
    ]
    parts = [record for at in listed for record in islice(_records(stream[at:]), 1)]
    return outlines + [content for kind, content in parts if kind in (_SLIDE, _NOTES)]


def _texts(stream: memoryview) -> list[tuple[str, str]]:
    """Each text, as it is stored and as it is shown."""
    texts: list[tuple[str, str]] = []
    for kind, content in _records(stream):
        if kind in _ENCODINGS:
            text = str(content, _ENCODINGS[kind], "replace")
            texts.append((text, text))
        elif kind == _TEXT_HEADER:
            texts.append(("", ""))  # An empty box has a style, which is not that of the last text.
        elif kind == _TEXT_STYLE and texts:
            text = texts[-1][0]
            texts[-1] = (text, "".join(_runs(text, io.BytesIO(content))))
    return texts


def _table(group: memoryview) -> list[list[str]]:
    """The rows of a group of shapes that is marked as a table. Each cell is a box of its own."""
    shapes = [content for kind, content in _records(group) if kind == _SHAPE]
    if not shapes or not _is_table(shapes[0]):
        return []
    cells = {}
    for shape in shapes[1:]:
        if anchor := dict(_records(shape)).get(_ANCHOR):
            left, top, right, bottom = struct.unpack("<4i", anchor)
            if left < right and top < bottom:  # not a border
                cells[left, top, right, bottom] = " ".join(shown for _, shown in _texts(shape))
    lefts, tops = sorted({box[0] for box in cells}), sorted({box[1] for box in cells})
    rows = [[""] * len(lefts) for _ in tops]
    for (left, top, right, bottom), text in cells.items():
        first, end = lefts.index(left), bisect_left(lefts, right)
        for row in rows[tops.index(top) : bisect_left(tops, bottom)]:
            row[first:end] = [text, *[Merged(text)] * (end - first - 1)]
    # Boxes that overlap are no grid, and are left to be read one by one.
    return rows if is_faithful(" ".join(chain(*rows)), " ".join(cells.values())) else []


def _is_table(shape: memoryview) -> bool:
    options = dict(_records(shape)).get(_MORE_OPTIONS, b"")
    entries = struct.iter_unpack("<HI", options[: len(options) // 6 * 6])
    return any(key == _TABLE_OPTION and value & 1 for key, value in entries)


def _replace_shapes(group: memoryview, text: str) -> None:
    """Overwrite a group with one text box, and with a record of no known kind to keep its size."""

    def record(kind: int, content: bytes, version: int = 0) -> bytes:
        return _HEADER.pack(version, kind, len(content)) + content

    box = record(_TEXT_HEADER, _OTHER_TEXT) + record(_WIDE_TEXT, text.encode("utf-16-le"))
    shape = record(_SHAPE, record(_TEXT_BOX, box, _CONTAINER), _CONTAINER)
    group[:] = shape + record(0, bytes(len(group) - len(shape) - _HEADER.size))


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
