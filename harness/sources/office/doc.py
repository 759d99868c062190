"""DOC files. The offsets and codes here are those of Microsoft's [MS-DOC] specification."""

import io
import re
import struct
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise

import olefile

from harness.core.documents import Document, Unreadable
from harness.sources.formats import LOCKED
from harness.sources.layout.looks import LEAST_RISE, Look
from harness.sources.office.blocks import OfficeText

Properties = dict[bytes, bytes]

# Codes of character properties, as they are stored.
_BOLD, _ITALIC, _STRIKE, _OUTLINE = b"\x35\x08", b"\x36\x08", b"\x37\x08", b"\x38\x08"
_DELETED, _HIDDEN, _DOUBLE_STRIKE = b"\x00\x08", b"\x3c\x08", b"\x53\x2a"
_SCRIPT, _FONT, _SPECIAL = b"\x48\x2a", b"\x4f\x4a", b"\x55\x08"
_POSITION, _DATA_OFFSET = b"\x45\x48", b"\x03\x6a"
_ON = (b"\x01", b"\x81")
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, 0, 3)  # 0: the operand starts with its size

# Where the file's header points to these structures, and to the lengths of its stories.
_STYLES, _RUNS, _FONTS, _PIECES, _STORIES = 0xA2, 0xFA, 0x112, 0x1A2, 0x4C
_PLACES = {2: "header or footer", 4: "comments", 6: "text boxes"}  # the stories that anydoc drops
_BODY_AND_NOTES = (0, 1, 5)
_PAGE = 512
_WORD_97 = 0xC1
_CHECKBOX = re.compile("\x13 *FORMCHECKBOX *(\x01) *\x14?\x15")
_FIELD_HEADER_SIZE = 68
_AS_BY_DEFAULT = 25
_FIELD_START, _FIELD_RESULT, _FIELD_END = "\x13\x14\x15"
_PARAGRAPH_ENDS = "\r\x07\x0c\x0e"
# The mark of a note, a hyphen that does not break, and one that shows only at a line's end.
_SPECIAL_CHARACTERS = str.maketrans({"\x02": " ", "\x1e": "-", "\x1f": ""})


def read_doc(data: bytes) -> Document:
    buffer = io.BytesIO(data)
    file = olefile.OleFileIO(buffer, write_mode=True)
    main = bytearray(file.openstream("WordDocument").read())
    version, flags = struct.unpack_from("<H6xH", main, 2)
    if flags & 0x100:
        raise Unreadable(LOCKED)
    if version < _WORD_97 - 1:
        raise Unreadable("it is older than Word 97")
    table_name = "1Table" if flags & 0x200 else "0Table"
    table = bytearray(file.openstream(table_name).read())
    symbol_fonts = set(_symbol_fonts(table[_span(main, _FONTS)]))
    runs = _borrow_styles(main, table, symbol_fonts)
    pieces = list(_pieces(main, table))
    text = "".join(piece for piece, _ in pieces)
    offsets = [offset for _, own in pieces for offset in own]  # of each character, in `main`

    def properties_at(index: int) -> Properties:
        found = bisect(runs, offsets[index], key=lambda run: run[0])
        return runs[found - 1][1] if found else {}

    fields = file.openstream("Data").read() if file.exists("Data") else b""
    for box in _CHECKBOX.finditer(text):
        at = int.from_bytes(properties_at(box.start(1)).get(_DATA_OFFSET, b""), "little")
        shown = "[x]" if _is_checked(fields[at + _FIELD_HEADER_SIZE :]) else "[ ]"
        for offset, byte in zip(
            offsets[slice(*box.span())], shown.ljust(len(box[0])).encode(), strict=True
        ):
            main[offset] = byte
    file.write_stream("WordDocument", bytes(main))
    file.write_stream(table_name, bytes(table))

    stories = list(pairwise(accumulate(struct.unpack_from("<7I", main, _STORIES), initial=0)))

    def paragraphs(story: int) -> Iterator[str]:
        indexes = _outside_field_codes(text, slice(*stories[story]))
        for is_end, paragraph in groupby(indexes, lambda index: text[index] in _PARAGRAPH_ENDS):
            if not is_end:
                yield "".join(
                    _shown("".join(text[index] for index in run), properties, symbol_fonts)
                    for properties, run in groupby(paragraph, properties_at)
                )

    reading = OfficeText(borrows_styles=True)
    for story in _BODY_AND_NOTES:
        reading.expect(paragraphs(story))
    for story, place in _PLACES.items():
        reading.add_later(paragraphs(story), place)
    reading.add_file(buffer.getvalue(), "doc")
    fields = re.findall("FORMDROPDOWN|FORMCHECKBOX", _CHECKBOX.sub("", text))
    reading.draft.pass_over("form field", len(fields))
    reading.draft.pass_over("embedded object", len(re.findall("\x13 *EMBED ", text)))
    return reading.draft.finish()


def _outside_field_codes(text: str, story: slice) -> Iterator[int]:
    """The indexes of a story's characters, but for the instructions of fields, which can nest."""
    in_code: list[bool] = []
    for index in range(len(text))[story]:
        if text[index] == _FIELD_START:
            in_code.append(True)
        elif text[index] == _FIELD_RESULT:
            in_code[-1:] = [False]
        elif text[index] == _FIELD_END:
            del in_code[-1:]
        elif not any(in_code):
            yield index


def _shown(run: str, properties: Properties, symbol_fonts: set[bytes]) -> str:
    font = "Symbol" if properties.get(_FONT) in symbol_fonts else ""
    return _look(properties, font).show(run.translate(_SPECIAL_CHARACTERS))


def _span(main: bytearray, pointer: int) -> slice:
    start, size = struct.unpack_from("<II", main, pointer)
    return slice(start, start + size)


def _borrow_styles(
    main: bytearray, table: bytearray, symbol_fonts: set[bytes]
) -> list[tuple[int, Properties]]:
    """Make bold, italic and struck say what `OfficeText` takes them to. Nothing moves in the file.

    Returns where each run of text starts, and the properties that it had.
    """
    styles = _span(main, _STYLES)
    table[styles] = re.sub(rb"[\x35\x36](?=\x08[\x01\x81])", _OUTLINE[:1], table[styles])
    table[styles] = re.sub(_HIDDEN + rb"(?=[\x01\x81])", _STRIKE, table[styles])
    index = table[_span(main, _RUNS)]
    runs: list[tuple[int, Properties]] = []
    for (number,) in struct.iter_unpack("<I", index[len(index) // 2 + 2 :]):
        page = number * _PAGE
        stored = bytes(main[page : page + _PAGE])
        *starts, _ = struct.unpack_from(f"<{stored[-1] + 1}I", stored)
        for start, pointer in zip(starts, stored[4 * len(starts) + 4 :], strict=False):
            at = 2 * pointer
            size = stored[at] if at else 0
            runs.append((start, dict(_properties(stored[at + 1 : at + 1 + size]))))
            new = _borrowed(runs[-1][1], symbol_fonts)
            if at and len(new) <= size:
                main[page + at : page + at + 1 + len(new)] = bytes([len(new)]) + new
    return runs


def _look(properties: Properties, font: str = "") -> Look:
    gone = any(properties.get(code) in _ON for code in (_DELETED, _HIDDEN, _STRIKE, _DOUBLE_STRIKE))
    rise = {b"\x01": 1, b"\x02": -1}.get(properties.get(_SCRIPT, b""), 0)
    by_hand = int.from_bytes(properties.get(_POSITION, b""), "little", signed=True)
    return Look(gone, by_hand if abs(by_hand) >= LEAST_RISE else rise, font)


def _borrowed(properties: Properties, symbol_fonts: set[bytes]) -> bytes:
    look = _look(properties)
    if look.is_gone:
        return _STRIKE + b"\x01"
    if properties.get(_SPECIAL) not in _ON:  # A picture or a note's mark needs its properties.
        if properties.get(_FONT) in symbol_fonts:
            return _BOLD + b"\x01" + _ITALIC + b"\x01"
        if look.rise:
            return (_BOLD if look.rise > 0 else _ITALIC) + b"\x01"
    kept = (code + value for code, value in properties.items() if code not in (_BOLD, _ITALIC))
    return b"".join(kept)


def _is_checked(field: bytes) -> bool:
    bits, name_length = struct.unpack_from("<4xH4xH", field.ljust(12, b"\0"))
    state = bits >> 2 & 0x1F
    return (
        field[14 + 2 * name_length :].startswith(b"\x01") if state == _AS_BY_DEFAULT else state == 1
    )


def _properties(stored: bytes) -> Iterator[tuple[bytes, bytes]]:
    while len(stored) > 2:
        end = 2 + (_OPERAND_SIZES[stored[1] >> 5] or stored[2] + 1)
        yield stored[:2], stored[2:end]
        stored = stored[end:]


def _symbol_fonts(fonts: bytearray) -> Iterator[bytes]:
    at = 4
    for number in range(int.from_bytes(fonts[:2], "little")):
        if fonts[at + 40 :].startswith("Symbol\0".encode("utf-16-le")):
            yield number.to_bytes(2, "little")
        at += 1 + sum(fonts[at : at + 1])


def _pieces(main: bytearray, table: bytearray) -> Iterator[tuple[str, range]]:
    """The pieces that make up the text of all the stories, with their characters' offsets."""
    index = table[_span(main, _PIECES)]
    while index[:1] == b"\x01":  # properties, which come before the pieces
        index = index[3 + int.from_bytes(index[1:3], "little") :]
    pieces = max(len(index) - 9, 0) // 12
    for number in range(pieces):
        start, end = struct.unpack_from("<II", index, 5 + 4 * number)
        (at,) = struct.unpack_from("<I", index, 11 + 4 * pieces + 8 * number)
        if at & 1 << 30:
            at = (at ^ 1 << 30) // 2
            yield (
                main[at : at + end - start].decode("cp1252", "replace"),
                range(at, at + end - start),
            )
        else:
            units = struct.unpack_from(f"<{end - start}H", main, at)
            yield "".join(map(chr, units)), range(at, at + 2 * len(units), 2)
