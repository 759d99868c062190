"""CSV and TSV from Scopus, Web of Science, PubMed, IEEE Xplore, Zotero, Rayyan and ASReview."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice, zip_longest
from typing import NamedTuple

from harness.core.documents import Kind, Work, doi_in
from harness.sources.references.fields import (
    Entry,
    page_range,
    people,
    plain,
    pmcid_in,
    says_retracted,
    year_in,
)

# The columns that may hold each field, best first. Those of two letters are Web of Science's.
_COLUMNS = {
    "title": ("title", "article title", "document title", "item title", "primary title", "ti"),
    "authors": (
        *("author full names", "af", "authors", "author", "author names", "first authors", "au"),
        *("group authors", "ca"),
    ),
    "year": ("year", "publication year", "py", "date", "early access date", "ea"),
    "doi": ("doi", "item doi", "di"),
    "type": ("document type", "item type", "dt", "type of reference", "document identifier"),
    "venue": (
        *("source title", "publication title", "journal", "journal book", "journal name"),
        *("secondary title", "so"),
    ),
    "volume": ("volume", "vl"),
    "issue": ("issue", "number", "is"),
    "pages": ("pages", "page start", "start page", "bp"),
    "last page": ("page end", "end page", "ep"),
    "url": ("url", "link", "pdf link"),
    "abstract": ("abstract", "abstract note", "notes abstract", "ab"),
    "files": ("file attachments",),
    "pmcid": ("pmcid", "pmc id"),
    "notes": ("notes", "extra"),
}
_KINDS: dict[str, Kind] = {
    "preprint|unpb": "preprint",
    "chap|section": "chapter",
    "conf|proceedings|cpaper": "conference",
    "article|jour|review|magazine": "article",
    "book": "book",
    "thes": "thesis",
    "report|rprt": "report",
}
_LINES_ABOVE = 20  # that may stand above the header


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def header(text: str) -> Header | None:
    """The row that names a title column and the most others, if one stands near the top."""
    csv.field_size_limit(1 << 30)
    known = {name for names in _COLUMNS.values() for name in names}
    headers = [
        Header(number, delimiter, _names(line, delimiter))
        for number, line in enumerate(islice(io.StringIO(text), _LINES_ABOVE + 1), 1)
        for delimiter in ",\t;|"
    ]
    titled = [each for each in headers if set(each.names) & set(_COLUMNS["title"])]
    return max(titled, key=lambda each: len(known.intersection(each.names)), default=None)


def _names(line: str, delimiter: str) -> list[str]:
    return list(map(_name, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))))


def _name(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", cell.lower()))


def entries(text: str, header: Header) -> Iterator[Entry]:
    # Web of Science quotes no cell, so a title of its own may begin with a quotation mark.
    is_unquoted = header.delimiter == "\t" and "ti" in header.names
    rows = csv.reader(
        islice(io.StringIO(text), header.line, None),
        delimiter=header.delimiter,
        quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    while True:
        line = header.line + rows.line_num + 1
        try:
            row = [cell.strip() for cell in next(rows)]
        except StopIteration:
            return
        except csv.Error:
            last = header.line + rows.line_num
            yield Entry(line, Work(), f"a quotation mark is unmatched, up to line {last}")
            continue
        if any(row[len(header.names) :]):
            yield Entry(line, Work(), "it has more cells than the header")
        elif any(row) and not _is_header(row, header):
            yield Entry(line, _work(dict(zip_longest(header.names, row, fillvalue=""))))


def _is_header(row: list[str], header: Header) -> bool:
    """Exports that were joined have a header at each seam."""
    return all(_name(cell) == name for cell, name in zip(row, header.names, strict=False))


def _work(cells: Mapping[str, str]) -> Work:
    def raw(name: str) -> str:
        return next((cells[column] for column in _COLUMNS[name] if cells.get(column)), "")

    def field(name: str) -> str:
        return plain(raw(name))

    def number(name: str) -> str:
        return field(name).removesuffix(".0")  # as pandas writes a column that has gaps

    url = next(iter(re.findall(r"https?://[^\s'\"]+", raw("url"))), "")
    kinds = (kind for words, kind in _KINDS.items() if re.search(words, raw("type"), re.I))
    is_from_pubmed = "journal book" in cells  # It ends the list of authors with a full stop.
    return Work(
        title=field("title"),
        authors=people(_authors(field("authors").removesuffix("." if is_from_pubmed else ""))),
        year=year_in(raw("year")),
        doi=doi_in(raw("doi") or (url if "doi.org/" in url else "")),
        kind=next(kinds, "article" if raw("venue") else "other"),
        venue=field("venue"),
        volume=number("volume"),
        issue=number("issue"),
        pages=page_range(f"{number('pages')}-{number('last page')}"),
        url=url,
        abstract=field("abstract"),
        full_text=tuple(filter(None, map(str.strip, raw("files").split(";")))),
        pmcid=pmcid_in(f"{raw('pmcid')} {cells.get('extra', '')}"),
        retracted=says_retracted(raw("type"), raw("notes")),
    )


def _authors(cell: str) -> list[str]:
    """Split a cell of names, which each exporter joins in a way of its own."""
    if cell.startswith("["):  # ASReview's list, or Scopus's "[No author name available]"
        return [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)]
    cell = re.sub(r" \(\d+\)", "", cell)  # Scopus's number for each author
    if ";" in cell:
        return cell.split(";")
    return [name for part in cell.split(" and ") for name in _between_commas(part)]


def _between_commas(names: str) -> list[str]:
    """Split "Obi A, Wei L." and "Obi, A., Wei, L.", but not "van Dijk, Ana Maria"."""
    pieces = [piece.strip() for piece in names.split(",") if piece.strip()]
    if len(pieces) < 2 or re.search(r" [A-Z.-]{1,6}(?: Jr)?$|^[A-Z]\.", pieces[0]):
        return pieces
    if len(pieces) > 2 and all(re.search(r"\w\w.* \w\w", piece) for piece in pieces):
        return pieces  # "Ada Obi, Li Wei, Tom Roe"
    if len(pieces) % 2:
        return [names]
    return [", ".join(pair) for pair in zip(pieces[::2], pieces[1::2], strict=True)]
