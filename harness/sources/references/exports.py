"""Reading a file of records that a reference manager or a database has exported."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from harness.core.documents import Work
from harness.core.errors import UsageError
from harness.core.text import NotText, decode, one_line
from harness.core.works import RETRACTED_IN_TITLE
from harness.sources.listing.find import find, is_url
from harness.sources.references.fields import Entry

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


MAX_FILE_BYTES = 100_000_000
MAX_RECORDS = 50_000  # of one file

_TYPESET_TAG = re.compile(r"^([A-Z][A-Z0-9]  |[A-Z]{3} |[A-Z]{4})[–—](?= |$)", re.MULTILINE)
_NO_ABSTRACT = "[no abstract available]"  # Scopus's


@dataclass(frozen=True, slots=True)
class Export:
    """A records file as read. `broken` names the entries that gave no work, and why.

    `missing` has the attachments that were not found, of the works that are left with none.
    """

    name: str
    works: tuple[Work, ...]
    broken: tuple[str, ...]
    missing: tuple[str, ...]


def read_exports(name: str, root: Path) -> list[Export]:
    """Read the records files that a name or a glob means. An unusable one is a `UsageError`."""
    if is_url(name):
        raise UsageError(f"records come from a file: save {name} first")
    return [_read(file, root) for file in find([name], root).sources]


def _read(name: str, root: Path) -> Export:
    attachments = Attachments((root / name).parent, root)
    works, broken, missing = [], [], []
    for entry in sorted(_entries(name, _text(name, root)), key=lambda entry: entry.line):
        work = entry.work
        files, not_found = attachments.find(work.full_text)
        abstract = "" if work.abstract.lower() == _NO_ABSTRACT else work.abstract
        if entry.problem or not (work.title or work.doi or abstract or files):
            label = f" ({one_line(work.title, 60)})" if work.title else ""
            broken.append(f"line {entry.line}{label}: {entry.problem or 'it has no title'}")
            continue
        url = work.url or next(filter(is_url, work.full_text), "")
        if RETRACTED_IN_TITLE.search(work.title):
            work = replace(work, retracted=True)
        works.append(replace(work, abstract=abstract, url=url, full_text=files, origin=name))
        missing += [] if files else not_found[:1]
    if not works:
        raise UsageError(f"no record in {name} can be read{''.join(f': {b}' for b in broken[:1])}")
    return Export(name, tuple(works), tuple(broken), tuple(missing))


def _text(name: str, root: Path) -> str:
    try:
        if os.path.getsize(root / name) > MAX_FILE_BYTES:
            raise UsageError(f"{name} is larger than {MAX_FILE_BYTES / 1e6:g} MB: split it")
        text = decode((root / name).read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read the records in {name}: {error.strerror}") from None
    except NotText as error:
        raise UsageError(f"cannot read the records in {name}: {error}") from None
    # Joined exports have a byte order mark at each seam, and pasted ones have typeset tags.
    return _TYPESET_TAG.sub(r"\1-", text.replace("\ufeff", "").replace("\xa0", " "))


def _entries(name: str, text: str) -> Iterable[Entry]:
    """Tell the format by its content: EndNote and PubMed both save theirs as .txt."""
    from harness.sources.references import bibtex, medline, ris, tabular

    first = (found.start() for each in (ris, medline, bibtex) if (found := each.START.search(text)))
    if header := tabular.header(text[: min(first, default=None)]):
        rows = list(islice(tabular.entries(text, header), MAX_RECORDS + 1))
        if len(rows) > MAX_RECORDS:
            raise UsageError(f"{name} has too many records: the limit is {MAX_RECORDS:,} a file")
        return rows
    starts, entries = max(
        (
            (len(ris.START.findall(text)), ris.entries),
            (len(medline.START.findall(text)), medline.entries),
            (len(bibtex.START.findall(text)), bibtex.entries),
        ),
        key=lambda format: format[0],
    )
    if not starts:
        raise UsageError(
            f"{name} holds no RIS, BibTeX or PubMed records, and no column named Title:"
            " export it as RIS, or name the column"
        )
    if starts > MAX_RECORDS:
        raise UsageError(f"{name} has {starts:,} records: the limit is {MAX_RECORDS:,} a file")
    return entries(text)
