"""Changing a file's text while keeping its encoding, byte order mark and line ends."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

from harness.core.errors import CockpitError
from harness.core.lines import LineMatcher
from harness.core.text import NotText, decode_with_encoding
from harness.tools import encodings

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
        declared = encodings.declared(data)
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

    def edited(self, old: str, new: str) -> Self:
        """Replace the one occurrence of `old`. Any kind of line end matches any other."""
        line_end = self._line_end
        pattern = f"(?:{line_end.pattern})".join(map(re.escape, line_end.split(old)))
        search = re.compile(rf"(?!(?<=\r)\n){pattern}").search
        # `in` rules a text out in linear time, which the pattern does not.
        may_be_there = line_end.sub("\n", old).removesuffix("\r") in self.plain
        if not (may_be_there and (found := search(self.text))):
            raise NotInFile("`old` is not in it; read it, and copy the text exactly")
        if search(self.text, found.start() + 1):
            raise CockpitError("`old` is in it more than once; add the text around the one meant")
        if nearest := line_end.search(self.text, found.start()) or line_end.search(self.text):
            new = line_end.sub(nearest[0], new)
        return self._with(self.text[: found.start()] + new + self.text[found.end() :])

    @property
    def _line_end(self) -> re.Pattern[str]:
        old_mac = "\r" in self.text and "\n" not in self.text
        return re.compile(r"\r\n?|\n" if old_mac else r"\r?\n")

    def _with(self, text: str) -> Self:
        """The file with another text, if that can be saved in its encoding."""
        if self.is_guessed:
            encodings.refuse_doubtful(self.text, text, self.encoding)
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise CockpitError(f"its encoding, {self.encoding}, has no {character!r}") from None
        return replace(self, text=text)
