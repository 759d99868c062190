"""Changing a file's text while keeping its form: encoding, line ends, and a notebook's JSON."""

import codecs
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.core.errors import CockpitError
from harness.core.text import LineMatcher, NotText, decode_with_encoding

_WESTERN = "windows-1252"
_DECLARATION = re.compile(
    rb"""(?:\#.*\n|\s*\n)? [ \t]*\#.*?coding[:=][ \t]*([\w.-]+)  # Python and Ruby
    | <\?xml[^>]*encoding\s*=\s*["']([\w.-]+)
    | @charset[ ]"([\w.-]+)
    | \s*<(?s:.*?)meta\s[^>]*charset\s*=\s*["']?([\w.-]+)""",
    re.VERBOSE | re.IGNORECASE,
)
_DECLARED_WITHIN_BYTES = 1024
# Cyrillic, Greek or Chinese has whole words outside ASCII. A Western language has single letters.
_NON_LATIN_WORD = re.compile(r"[^\W\d\x00-\u036f]{3}")

_NOTEBOOK_ADVICE = (
    "A cell's source is a list of JSON strings, one for each line:"
    ' write a quote as \\", a backslash as \\\\ and a line end as \\n'
)


def declared_encoding(data: bytes) -> str | None:
    """The encoding that a file names at its top, as source code, XML, CSS and HTML can."""
    if found := _DECLARATION.match(data[:_DECLARED_WITHIN_BYTES]):
        name = next(filter(None, found.groups())).decode()
        with suppress(LookupError, ValueError):
            # A name counts if the declaration itself reads right in it, and it goes beyond ASCII.
            readable = found[0].decode(name, "replace").endswith(name)
            if readable and codecs.lookup(name).name != "ascii":
                return name
    return None


def refuse_doubtful(before: str, after: str, guess: str) -> None:
    """Refuse a new character whose bytes would be wrong if the file is really in Windows-1252.

    A few accented letters fit many encodings, so the guess is often wrong for the commonest one.
    """
    try:
        before.encode(guess).decode(_WESTERN)
    except UnicodeDecodeError:
        return
    is_non_latin = _NON_LATIN_WORD.search(before) is not None
    present = Counter(before)
    for character in Counter(after) - present:
        if western := character.encode(_WESTERN, "ignore"):
            is_safe = western == character.encode(guess, "ignore")
        else:
            is_safe = character in present or is_non_latin
        if not is_safe and guess.lower() != _WESTERN:
            raise CockpitError(
                f"it is not UTF-8, and may be in {guess} or {_WESTERN}, which do not agree on"
                f" {character!r}; use an escape or ASCII, or have the file converted to UTF-8"
            )


_BOM = "\ufeff"
_UNICODE = ("utf-8", "utf-16", "utf-32")


class NotInFile(CockpitError):
    """The text that an edit is to replace is not there."""


@dataclass(frozen=True, slots=True)
class TextFile:
    """A decoded file. `text` keeps the file's own line ends.

    `is_guessed` says that the encoding is not Unicode, and that the file does not declare it.
    """

    text: str
    encoding: str
    byte_order_mark: str = ""
    is_guessed: bool = False

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Decode a file. Raise `NotText` unless writing it back would give the same bytes."""
        declared = declared_encoding(data)
        text, encoding = decode_with_encoding(data, declared)
        if encoding == "ascii" or (not declared and text.isascii() and text.encode() == data):
            encoding = "utf-8"  # So that an edit can add any character.
        is_guessed = encoding != declared and not encoding.lower().startswith(_UNICODE)
        file = cls(text, encoding, is_guessed=is_guessed)
        if encoding.lower() in ("utf-16", "utf-32"):
            # Python would write these in the machine's byte order, not in the file's.
            order = "le" if data.startswith(codecs.BOM_LE) else "be"
            file = cls(text, f"{encoding}-{order}", _BOM)
        if "\0" in text or (file.byte_order_mark + text).encode(file.encoding, "replace") != data:
            raise NotText("it is not text")
        return file

    @property
    def data(self) -> bytes:
        return (self.byte_order_mark + self.text).encode(self.encoding)

    @property
    def plain(self) -> str:
        return self._line_end.sub("\n", self.text)

    def rewritten(self, content: str) -> bytes:
        """Replace the whole text. Lines that stay keep the ends that they had."""
        content = content.removeprefix(_BOM)
        ends = self._line_end.findall(self.text)
        if not ends:
            return self._with(content).data
        *lines, last = self._line_end.split(content)
        new_ends = [Counter(ends).most_common(1)[0][0]] * len(lines)
        if len(set(ends)) > 1:
            matcher = LineMatcher(self._line_end.split(self.text)[:-1], lines)
            for old, new, size in matcher.get_matching_blocks():
                new_ends[new : new + size] = ends[old : old + size]
        ended = (line + end for line, end in zip(lines, new_ends, strict=True))
        return self._with("".join(ended) + last).data

    def edited(self, old: str, new: str, *, everywhere: bool = False) -> Self:
        """Replace the one occurrence of `old`, or all. Any kind of line end matches any other."""
        line_end = self._line_end
        pattern = f"(?:{line_end.pattern})".join(map(re.escape, line_end.split(old)))
        wanted = re.compile(rf"(?!(?<=\r)\n){pattern}")
        # `in` rules a text out in linear time, which the pattern does not.
        may_be_there = line_end.sub("\n", old).removesuffix("\r") in self.plain
        if not (may_be_there and (found := wanted.search(self.text))):
            raise NotInFile("`old` is not in it; read it, and copy the text exactly")
        if not everywhere and wanted.search(self.text, found.start() + 1):
            raise CockpitError(
                "`old` is in it more than once; add the text around the one meant, or set `all`"
            )
        if nearest := line_end.search(self.text, found.start()) or line_end.search(self.text):
            new = line_end.sub(nearest[0], new)
        return self._with(wanted.sub(lambda _: new, self.text))

    @property
    def _line_end(self) -> re.Pattern[str]:
        old_mac = "\r" in self.text and "\n" not in self.text
        return re.compile(r"\r\n?|\n" if old_mac else r"\r?\n")

    def _with(self, text: str) -> Self:
        """The file with another text, if that can be saved in its encoding."""
        if self.is_guessed:
            refuse_doubtful(self.text, text, self.encoding)
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise CockpitError(f"its encoding, {self.encoding}, has no {character!r}") from None
        return replace(self, text=text)


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def refuse_broken_notebook(before: bytes | None, after: bytes) -> None:
    """Refuse to break a notebook or to make a broken one. One that is broken may be mended."""
    was_broken = before and before.strip() and _notebook_fault(before)
    if not was_broken and (fault := _notebook_fault(after)):
        raise CockpitError(f"the notebook would no longer open: {fault}. {_NOTEBOOK_ADVICE}")


def _notebook_fault(data: bytes) -> str:
    try:
        notebook = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        return f"it would not be JSON ({error})"
    match notebook:
        case {"cells": list(cells)}:
            bad = (number for number, cell in enumerate(cells, 1) if not _is_cell(cell))
            number = next(bad, None)
            return f"cell {number} would lack a `cell_type` or a `source` of text" if number else ""
        case {"worksheets": list()}:  # The format before version 4.
            return ""
    return "it would have no list of `cells`"


def _is_cell(cell: object) -> bool:
    match cell:
        case {"cell_type": str(), "source": str()}:
            return True
        case {"cell_type": str(), "source": list(lines)}:
            return all(isinstance(line, str) for line in lines)
    return False
