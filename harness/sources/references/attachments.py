"""Finding the files that a record says are attached to it."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from harness.sources.find import is_url

MAX_ATTACHMENTS = 20  # of one record

_ENDNOTE = "internal-pdf://"
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".svg")


class Attachments:
    """Looks for the attachments of the records file in `folder`. It opens none of them."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._folder, self._root = folder, root

    def find(self, links: Iterable[str]) -> tuple[tuple[str, ...], list[str]]:
        """The files that exist, best first and named as sources are, and the links to no file."""
        found, missing = [], []
        wanted = [link for link in links if not is_url(link) and not _is_picture(link)]
        for link in sorted(wanted, key=_rank)[:MAX_ATTACHMENTS]:
            if path := next(filter(os.path.isfile, self._places(link)), None):
                found.append(os.path.normpath(path).removeprefix(f"{self._root}/"))
            else:
                missing.append(link)
        return tuple(dict.fromkeys(found)), missing

    def _places(self, link: str) -> Iterator[Path]:
        for spelling in dict.fromkeys((link, unquote(link))):
            path = re.sub(r"^file:(?://(?:localhost)?)?", "", spelling).replace("\\", "/")
            if path.startswith(_ENDNOTE):
                yield from (folder / path.removeprefix(_ENDNOTE) for folder in self._endnote)
                continue
            yield self._folder / os.path.expanduser(path.replace("\0", ""))
            yield Path("/", path)  # Mendeley leaves off the first slash.
            # A library from another machine: its last folders may have come along with the export.
            parts = path.split("/")
            yield from (self._folder.joinpath(*parts[-length:]) for length in (3, 2))

    @cached_property
    def _endnote(self) -> list[Path]:
        """EndNote keeps a library's files in `NAME.Data/PDF`."""
        return [*sorted(self._folder.glob("*.Data/PDF")), self._folder / "PDF", self._folder]


def _is_picture(link: str) -> bool:
    return link.lower().endswith(_PICTURES)


def _rank(link: str) -> tuple[bool, bool]:
    """PDFs come first and web snapshots last, since those often hold only a landing page."""
    return not link.lower().endswith(".pdf"), link.lower().endswith((".html", ".htm"))
