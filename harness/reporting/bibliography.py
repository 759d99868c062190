"""Cited works as BibTeX and RIS, in which no text can end a field or become a command."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote

from harness.core.documents import Kind
from harness.core.text import visible_line
from harness.reporting.references import Reference, family_name, folded, page_range


class Marks(NamedTuple):
    """What a reference manager shows beside a work: a keyword to filter by, and notes."""

    keyword: str = ""
    notes: tuple[str, ...] = ()


class _Type(NamedTuple):
    ris: str
    bibtex: str
    venue_field: str  # in BibTeX


_TYPES: dict[Kind, _Type] = {
    "article": _Type("JOUR", "article", "journal"),
    "preprint": _Type("UNPB", "misc", "howpublished"),
    "conference": _Type("CPAPER", "inproceedings", "booktitle"),
    "book": _Type("BOOK", "book", "publisher"),
    "chapter": _Type("CHAP", "incollection", "booktitle"),
    "thesis": _Type("THES", "phdthesis", "school"),
    "report": _Type("RPRT", "techreport", "institution"),
    "other": _Type("GEN", "misc", "howpublished"),
}
# A brace gets an unseen partner, since BibTeX counts even those that follow a backslash.
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_"}
    | {
        "\\": r"{\textbackslash}",
        "{": r"\{\vphantom{\}}",
        "}": r"\vphantom{\{}\}",
        "~": r"{\textasciitilde}",
        "^": r"{\string^}",
    }
)
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=[`!?])(?=`)")
_NAME_SEPARATOR = re.compile(r",|\band\b", re.IGNORECASE)
_UNSAFE_IN_ADDRESS = re.compile(r"[\\{} ]")
_KEY_PART = 30  # characters


def as_bibtex(references: Iterable[Reference]) -> str:
    return "\n".join(_bibtex_entry(key, reference) for key, reference in _keyed(references))


def as_ris(references: Iterable[Reference], marks: Mapping[str, Marks] = {}) -> str:
    """`marks` are by step."""
    return "\r\n".join(
        _ris_entry(key, reference, marks.get(reference.step, Marks()))
        for key, reference in _keyed(references)
    )


def _keyed(references: Iterable[Reference]) -> Iterator[tuple[str, Reference]]:
    """Give each a key such as `smith2020sleep`. A second of that key is `smith2020sleep-2`."""
    seen: Counter[str] = Counter()
    for reference in references:
        work = reference.work
        author = _ascii_words(family_name(work.authors[0])) if work.authors else []
        title = _ascii_words(reference.title)
        word = next((word for word in title if len(word) > 3), "".join(title))
        key = f"{''.join(author)[:_KEY_PART]}{work.year or ''}{word[:_KEY_PART]}"
        if not key[:1].isalpha():
            key = f"source{key}"
        seen[key] += 1
        yield key if seen[key] == 1 else f"{key}-{seen[key]}", reference


def _ascii_words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", folded(text))


def _bibtex_entry(key: str, reference: Reference) -> str:
    work, type = reference.work, _TYPES[reference.work.kind]
    fields = {
        "author": " and ".join(map(_bibtex_name, work.authors)),
        "title": " ".join(map(_title_word, reference.title.split())),
        type.venue_field: _latex(work.venue),
        "year": str(work.year or ""),
        "volume": _latex(work.volume),
        "number": _latex(work.issue),
        "pages": "--".join(map(_latex, page_range(work))),
        "doi": _address(work.doi),
        "url": _address(work.url),
        "note": "Retracted" if work.retracted else "",
        "abstract": _latex(work.abstract),
    }
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{type.bibtex}{{{key},\n{lines}}}\n"


def _bibtex_name(author: str) -> str:
    """Write a name, with braces around whatever BibTeX would otherwise split."""
    family, _, given = (_latex(part) for part in author.partition(","))
    if not family or not given:
        return f"{{{family or given}}}"
    given, _, suffix = (part.strip() for part in given.partition(","))
    parts = filter(None, (family, suffix, given))
    return ", ".join(f"{{{p}}}" if _NAME_SEPARATOR.search(p) else p for p in parts)


def _title_word(word: str) -> str:
    """Write a word of a title. Braces keep a style from lowering the capitals of "mRNA"."""
    has_capitals = any(letter.isupper() for letter in word[1:])
    return f"{{{_latex(word)}}}" if has_capitals else _latex(word)


def _latex(text: str) -> str:
    return _LIGATURE.sub("{}", visible_line(text).translate(_LATEX))


def _address(text: str) -> str:
    """A DOI or a URL, which is read as it stands and so cannot be escaped as LaTeX."""
    return _UNSAFE_IN_ADDRESS.sub(lambda found: quote(found[0]), visible_line(text))


def _ris_entry(key: str, reference: Reference, marks: Marks) -> str:
    work = reference.work
    is_published_alone = work.kind in ("book", "thesis", "report")
    fields = [
        ("TY", _TYPES[work.kind].ris),
        ("ID", key),
        *(("AU", author) for author in work.authors),
        ("TI", reference.title),
        ("PB" if is_published_alone else "T2", work.venue),
        ("PY", str(work.year or "")),
        ("VL", work.volume),
        ("IS", work.issue),
        *zip(("SP", "EP"), page_range(work), strict=False),
        ("DO", work.doi),
        ("UR", work.url.replace(";", "%3B")),  # A semicolon would begin another address.
        ("AB", work.abstract),
        ("KW", marks.keyword),
        *(("N1", note) for note in marks.notes),
        ("N1", "Retracted" if work.retracted else ""),
    ]
    lines = "".join(f"{tag}  - {visible_line(text)}\r\n" for tag, text in fields if text)
    return f"{lines}ER  - \r\n"
