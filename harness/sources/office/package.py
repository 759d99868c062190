"""A ZIP file of XML parts, which can be edited and saved again.

Names are matched without their namespaces, which differ between programs and in "strict" files.
"""

import io
import posixpath
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from harness.core.documents import Unreadable
from harness.sources.archive import open_zip
from harness.sources.formats import LOCKED

Element = etree._Element


class Package:
    def __init__(self, data: bytes) -> None:
        self._zip = open_zip(data)
        if any(member.flag_bits & 1 for member in self._zip.infolist()):
            raise Unreadable(LOCKED)
        self._parsed: dict[str, Element] = {}

    def __contains__(self, part: str) -> bool:
        return part in self._zip.NameToInfo

    @property
    def xml_bytes(self) -> int:
        members = self._zip.infolist()
        return sum(member.file_size for member in members if member.filename.endswith(".xml"))

    def read(self, part: str) -> bytes:
        return self._zip.read(part)

    def xml(self, part: str) -> Element:
        """The root of a part. Changes to it are saved."""
        if part not in self._parsed:
            parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)
            self._parsed[part] = etree.fromstring(self.read(part), parser)
        return self._parsed[part]

    def save(self) -> bytes:
        buffer = io.BytesIO()
        with ZipFile(buffer, "w") as saved:
            for part in self._zip.NameToInfo:
                if part in self._parsed:
                    saved.writestr(part, etree.tostring(self._parsed.pop(part), encoding="utf-8"))
                else:
                    saved.writestr(part, self.read(part))
        return buffer.getvalue()

    @cached_property
    def main_part(self) -> str:
        return next(iter(self.related("", "officeDocument")), "")

    def related(self, part: str, *kinds: str) -> list[str]:
        """The parts of these kinds that `part` refers to."""
        return [target for _, kind, target in self._relations(part) if kind in kinds]

    def targets(self, part: str) -> dict[str, str]:
        """The parts that `part` refers to, by the ids that it uses for them."""
        return {key: target for key, _, target in self._relations(part)}

    def _relations(self, part: str) -> Iterator[tuple[str, str, str]]:
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self:
            return
        for entry in self.xml(listing).iterfind("{*}Relationship"):
            path = posixpath.normpath(posixpath.join(folder, entry.get("Target", ""))).lstrip("/")
            if (target := path if path in self else unquote(path)) in self:
                yield entry.get("Id", ""), entry.get("Type", "").rpartition("/")[2], target


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """The value of an attribute that has a namespace, or "" if it or the element is missing."""
    items = [] if element is None else element.items()
    return next((str(value) for key, value in items if str(key).endswith("}" + name)), "")


def build(like: Element, path: str, text: str | None = None) -> Element:
    """New elements such as "p/r/t", each inside the last, in the namespace of `like`."""
    first, _, rest = path.partition("/")
    element = like.makeelement(str(like.tag).removesuffix(name_of(like)) + first)
    if rest:
        element.append(build(like, rest, text))
    else:
        element.text = text
        element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    return element


def remove(element: Element) -> None:
    """Take an element out of its parent, and keep the text that follows it."""
    parent, previous = element.getparent(), element.getprevious()
    if parent is None:
        return
    if element.tail and previous is not None:
        previous.tail = (previous.tail or "") + element.tail
    elif element.tail:
        parent.text = (parent.text or "") + element.tail
    parent.remove(element)
