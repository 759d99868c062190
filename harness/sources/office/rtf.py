"""RTF files."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from harness.core.documents import Document
from harness.sources.layout.looks import LEAST_RISE, Look, checkbox
from harness.sources.office.blocks import OfficeText

_TOKEN = re.compile(rb"\\([a-z]+)(-?\d+)? ?|\\.|[{}]|[^\\{}]+", re.DOTALL)
_SYMBOL_FONT = re.compile(rb"\\f(\d+)[^;{}]*(?:\{[^{}]*\}[^;{}]*)?[ }]Symbol[;{]")
_CHECKBOX = re.compile(rb"\{\\field(?:(?!\\field).){0,400}?FORMCHECKBOX", re.DOTALL)
_SYMBOL_FIELD = re.compile(
    rb'\{\\field\{\\\*\\fldinst ?SYMBOL (\d{2,3}) \\\\f "([\w ]+)"'
    rb"(?=[^{}]*\}\{\\fldrslt(?:\\\w+)*\})"
)
_STATE = re.compile(rb"\\ff(res|defres)(\d+)")
_AS_BY_DEFAULT = b"25"
_MARGIN = re.compile(rb"\\(?:(header|footer)[lrf]?|annotation) ?")
_GONE = (b"v", b"deleted", b"strike", b"striked")
_RISES = {b"super": 1, b"up": 1, b"sub": -1, b"dn": -1, b"nosupersub": 0}
_CONTROL_WORD = re.compile(rb"\\([a-z]+)")
# The control words that are characters, or that decide which characters the text stands for.
_SPELLING = re.compile(
    rb"rtf|ansi(?:cpg)?|mac|pca?|deff|fonttbl|f|fcharset|cpg|uc?|b|plain"
    rb"|tab|line|bullet|e[mn]dash|\w+quote|\w+space|zwn?j"
)
_BREAKS = {b"par", b"cell", b"nestcell", b"row", b"sect", b"page", b"column"}
_OWN_PARAGRAPHS = {b"footnote", b"annotation", b"shpinst", b"do"}
_OWN_PARAGRAPHS |= {
    margin + side for margin in (b"header", b"footer") for side in (b"", b"l", b"r", b"f")
}
# Groups of settings, of numbering, and of second copies for old programs.
_NO_TEXT = {b"colortbl", b"stylesheet", b"info", b"pict", b"sp", b"fldinst", b"xe", b"tc"}
_NO_TEXT |= {b"listtext", b"pntext", b"shprslt", b"nonshppict", b"nonesttables"}


def read_rtf(data: bytes) -> Document:
    reading = OfficeText(borrows_styles=True)
    data = _CHECKBOX.sub(partial(_with_state, reading), data)
    data = _SYMBOL_FIELD.sub(_with_symbol, data)
    reading.draft.pass_over("embedded object", data.count(b"\\objdata"))
    tokens = list(_borrow_styles(data))
    reading.expect(reading.paragraphs_of(b"".join(_without_structure(tokens)), "rtf"))
    reading.add_file(_move_margins(reading, iter(tokens)), "rtf")
    return reading.draft.finish()


def _with_state(reading: OfficeText, field: re.Match[bytes]) -> bytes:
    """The start of a checkbox field, with its state as text before it."""
    settings = field.string[field.end() : field.end() + 2000].partition(b"\\fldrslt")[0]
    states = dict(_STATE.findall(settings))
    if not states:
        reading.draft.pass_over("form field")
        return field[0]
    state = states.get(b"res", _AS_BY_DEFAULT)
    if state == _AS_BY_DEFAULT:
        state = states.get(b"defres", b"0")
    return _encoded(checkbox(state == b"1")) + field[0]


def _with_symbol(field: re.Match[bytes]) -> bytes:
    """The start of a field that stands for a symbol and has no text, with the symbol before it."""
    return _encoded(Look(font=field[2].decode()).show(chr(int(field[1])))) + field[0]


def _move_margins(reading: OfficeText, tokens: Iterator[bytes]) -> bytes:
    """The file with its headers, footers and comments at the end, where anydoc reads them."""
    body: list[bytes] = []
    moved: list[bytes] = []
    for token in tokens:
        if margin := _MARGIN.fullmatch(token):
            place = "comments" if margin[1] is None else margin[1].decode()
            moved += [b"\\par\\pard ", _encoded(reading.cue_place(place)), b"\\par{"]
            moved += _rest_of_group(tokens)
            body += [token, b"}"]
        else:
            body.append(token)
    start, _, end = b"".join(body).rpartition(b"}")
    return start + b"".join(moved) + b"}" + end


def _without_structure(tokens: Sequence[bytes]) -> Iterator[bytes]:
    """The file as bare paragraphs, with no table, shape or note in which text could be lost."""
    rest = iter(tokens)
    ends: list[bytes] = []  # what closes each open group
    is_optional = False  # A reader may skip a group that begins with an asterisk.
    for token in rest:
        word = control[1] if (control := _CONTROL_WORD.match(token)) else b""
        if word in _NO_TEXT or (word and is_optional and word not in _OWN_PARAGRAPHS):
            yield list(_rest_of_group(rest))[-1]
            del ends[-1:]
        elif word in _OWN_PARAGRAPHS:
            ends[-1:] = [b"\\par}"]
            yield b"\\par "
        elif word in _BREAKS:
            yield b"\\par "
        elif _SPELLING.fullmatch(word):
            yield token.rstrip() + b" "
        elif token == b"{":
            ends.append(b"}")
            yield token
        elif token == b"}" and ends:
            yield ends.pop()
        elif not word and token != b"\\*":
            yield token
        is_optional = token == b"\\*"


def _rest_of_group(tokens: Iterator[bytes]) -> Iterator[bytes]:
    depth = 1
    while depth:
        yield (token := next(tokens, b"}"))
        depth += {b"{": 1, b"}": -1}.get(token, 0)


def _encoded(text: str) -> bytes:
    return b"{\\uc0%b}" % b"".join(b"\\u%d " % ord(character) for character in text)


def _borrow_styles(data: bytes) -> Iterator[bytes]:
    """The file's tokens, with bold, italic and struck saying what `OfficeText` takes them to."""
    symbol_fonts = set(map(int, _SYMBOL_FONT.findall(data)))
    groups: list[dict[bytes, int]] = [{}]  # the settings in force in each open group
    position = 0
    while token := _TOKEN.match(data, position):
        position = token.end()
        word, number, settings = token[1], int(token[2] or 1), groups[-1]
        before = _styles(settings)
        if token[0] == b"{":
            groups.append(dict(settings))
        elif token[0] == b"}" and len(groups) > 1:
            groups.pop()
        elif word == b"bin":
            position += max(number, 0)
        elif word == b"plain":
            settings.clear()
        elif word == b"f":
            settings[b"symbol"] = number in symbol_fonts
        elif word in _RISES:
            settings[b"rise"] = _RISES[word] if not token[2] or number >= LEAST_RISE else 0
        elif word in _GONE:
            settings[word] = number
        yield data[token.start() : position]
        if word in (b"b", b"i", b"s", b"cs", *_GONE) or _styles(settings) != before:
            yield b"\\b%d\\i%d\\strike%d " % _styles(settings)


def _styles(settings: dict[bytes, int]) -> tuple[bool, bool, bool]:
    rise, is_symbol = settings.get(b"rise", 0), bool(settings.get(b"symbol"))
    return rise > 0 or is_symbol, rise < 0 or is_symbol, any(map(settings.get, _GONE))
