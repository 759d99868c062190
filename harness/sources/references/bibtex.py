"""BibTeX and BibLaTeX, as Zotero, JabRef, Mendeley, EndNote and Scopus write them."""

import logging
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from bibtexparser import model
from bibtexparser.middlewares.names import split_multiple_persons_names
from bibtexparser.splitter import Splitter
from pylatexenc import latex2text  # type: ignore[import-untyped]

from harness.core.documents import Kind, Work, doi_in
from harness.core.errors import UsageError
from harness.sources.references.fields import (
    Entry,
    page_range,
    people_as_spoken,
    plain,
    pmcid_in,
    says_retracted,
    year_in,
)

START = re.compile(r"^[ \t]*@\w+[ \t]*[{(]", re.MULTILINE)
MAX_JOINED = 10_000  # characters of a value that is joined with #

_KINDS: dict[str, Kind] = {
    "article": "article",
    **dict.fromkeys(("inproceedings", "conference"), "conference"),
    **dict.fromkeys(("book", "collection", "proceedings"), "book"),
    **dict.fromkeys(("incollection", "inbook"), "chapter"),
    **dict.fromkeys(("phdthesis", "mastersthesis", "thesis"), "thesis"),
    **dict.fromkeys(("techreport", "report"), "report"),
}
_KEY = re.compile(r"@\w+\s*[{(]\s*([^,\n]{1,80})")
_LACKS_COMMA = re.compile(r'(?<=[}"])(?=[ \t]*\n[ \t]*[\w-]+[ \t]*=[ \t]*[{"])')
_CHARACTER = re.compile(r"\{\\(?:[A-Za-z]{1,30}|[\"'`^~=.][A-Za-z])\}")  # {\"u}, {\textless}
_ESCAPED = re.compile(r"\\([%&_$#{}])|[{}]")
_MACRO = re.compile(r"\\[^%&_$#{}]")
_BARE = re.compile(r"(?<!\\)[%&#]")
# pylatexenc would drop the text in these, or fail on it.
_WRAPPER = re.compile(r"\\(?:text(?:tt|sf|up|md|normal)|mbox|url|href\{[^{}]*\})(?=\{)")
_BRACED_FAMILY = re.compile(r"(.*\.) \{([^\\].*)\}")  # IEEE's "G. {Ruiz Soto}"
_TIE = re.compile(r"(?<=[\w.])~(?=\w)")
_DESCRIBED = re.compile(r"(?:\\.|[^:\\])*:(.+):[\w/.+ -]*")  # description:path:type
# Zotero writes these, and pylatexenc would drop them.
_SYMBOLS = {"textless": "<", "textgreater": ">", "textbar": "|", "textquotedbl": '"'}
_SYMBOLS |= {"textasciitilde": "~", "textunderscore": "_", "LaTeX": "LaTeX", "TeX": "TeX"}
_MACROS = latex2text.get_default_latex_context_db()
_MACROS.add_context_category(
    "records", [latex2text.MacroTextSpec(*symbol) for symbol in _SYMBOLS.items()], prepend=True
)
_LATEX = latex2text.LatexNodes2Text(_MACROS)

# Both would print to standard error what an entry's `problem` says better.
for _name in ("bibtexparser", "pylatexenc"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


def entries(text: str) -> Iterator[Entry]:
    blocks: list[model.Entry] = []
    strings: dict[str, str] = {}
    for block in Splitter(_LACKS_COMMA.sub(",", text)).split().blocks:
        while isinstance(block, model.ParsingFailedBlock) and block.ignore_error_block:
            block = block.ignore_error_block  # Databases repeat keys and fields, which is harmless.
        if isinstance(block, model.ParsingFailedBlock):
            key = _KEY.match(block.raw or "")
            problem = "a brace, a quote or a comma is missing"
            yield Entry(_line(block), Work(title=key[1] if key else ""), problem)
        elif isinstance(block, model.String):
            strings[block.key.lower()] = _expanded(block.value, strings)
        elif isinstance(block, model.Entry):
            blocks.append(block)
    keys = {entry.key: entry for entry in reversed(blocks)}
    for entry in blocks:
        fields = _fields(entry, strings)
        if fields.get("crossref") and (parent := keys.get(fields["crossref"])):
            shared = _fields(parent, strings)
            fields = {"booktitle": shared.get("title", ""), "year": shared.get("year", "")} | fields
        yield Entry(_line(entry), _work(entry.entry_type.lower(), fields))


def _expanded(value: str, strings: Mapping[str, str]) -> str:
    """The text of a value such as `pear # " Letters"`, in which a bare word names a `@string`."""
    parts = [
        part[1:-1] if part.startswith(("{", '"')) else strings.get(part.lower(), part)
        for part in map(str.strip, _joined_parts(value))
    ]
    if len(parts) > 1 and sum(map(len, parts)) > MAX_JOINED:
        raise UsageError(f"a BibTeX value joined with # is over {MAX_JOINED:,} characters long")
    return "".join(parts)


def _joined_parts(value: str) -> Iterator[str]:
    """Split at each `#` that is outside braces and quotes."""
    start, depth, is_quoted = 0, 0, False
    for sign in re.finditer(r'\\.|[{}"#]', value if "#" in value else ""):
        depth += {"{": 1, "}": -1}.get(sign[0], 0)
        if depth == 0 and sign[0] == '"':
            is_quoted = not is_quoted
        elif depth == 0 and sign[0] == "#" and not is_quoted:
            yield value[start : sign.start()]
            start = sign.end()
    yield value[start:]


def _line(block: model.Block) -> int:
    return (block.start_line or 0) + 1


def _fields(entry: model.Entry, strings: Mapping[str, str]) -> dict[str, str]:
    """By name. A comment before a field is parsed as part of its name, and is dropped here."""
    named = [field for field in reversed(entry.fields) if field.key.strip()]
    return {field.key.split()[-1].lower(): _expanded(field.value, strings) for field in named}


def _work(type: str, fields: Mapping[str, str]) -> Work:
    def raw(*names: str) -> str:
        return next((fields[name].strip() for name in names if fields.get(name)), "")

    def field(*names: str) -> str:
        return _text(raw(*names))

    url = _unescaped(raw("url"))
    venue = field("journal", "journaltitle", "booktitle", "school", "institution", "publisher")
    is_preprint = "rxiv" in (venue or raw("archiveprefix", "eprinttype")).lower()
    return Work(
        title=": ".join(filter(None, (field("title"), field("subtitle")))),
        authors=_authors(raw("author", "editor")),
        year=year_in(raw("year", "date")),
        doi=doi_in(_unescaped(raw("doi")) or (url if "doi.org/" in url else "")),
        kind="preprint" if is_preprint else _KINDS.get(type, "other"),
        venue=venue,
        volume=field("volume"),
        issue=field("number", "issue"),
        pages=page_range(field("pages")),
        url=url,
        abstract=field("abstract"),
        full_text=tuple(_files(raw("file", "pdf", "local-url"))),
        pmcid=pmcid_in(raw("pmcid")),
        retracted=says_retracted(raw("type"), raw("note")),
    )


def _authors(names: str) -> tuple[str, ...]:
    authors: list[str] = []
    for name in split_multiple_persons_names(" ".join(names.split())):
        if name.startswith("{") and name.endswith("}") and "}" not in name[:-1]:
            authors.append(_text(name).replace(",", ""))  # Braces keep an organisation whole.
        elif "," not in name and (braced := _BRACED_FAMILY.fullmatch(name)):
            authors += people_as_spoken([f"{_text(braced[2])}, {_text(braced[1])}"])
        elif name != "others":
            authors += people_as_spoken([_text(name)])
    return tuple(authors)


def _text(latex: str) -> str:
    """A field without its LaTeX. Databases leave `%`, `&` and `$` bare, and mean them so."""
    latex = _TIE.sub(" ", _WRAPPER.sub("", latex)).replace("---", "—").replace("--", "–")
    # pylatexenc takes 10 ms or more for an abstract, so it gets only what these two cannot do.
    latex = _CHARACTER.sub(lambda found: _character(found[0]), latex)
    if not _MACRO.search(latex):
        return plain(_unescaped(latex))
    latex = re.sub(r"(?<!\\)\$(?=\d[\d,.]*\s[a-z])", r"\\$", _BARE.sub(r"\\\g<0>", latex))
    latex = re.sub(r"(?<!\\)~", r"{\\textasciitilde}", latex)
    return plain(_decoded(latex))


@lru_cache(maxsize=1024)
def _character(latex: str) -> str:
    decoded = _decoded(latex)
    return latex if re.search(r"[\\{}$]", decoded) else f"{{{decoded}}}"


def _decoded(latex: str) -> str:
    try:
        return str(_LATEX.latex_to_text(latex))
    except Exception:  # It fails in many ways on a macro that lacks its arguments.
        return _unescaped(latex)


def _unescaped(latex: str) -> str:
    return _ESCAPED.sub(lambda found: found[1] or "", latex)


def _files(value: str) -> Iterator[str]:
    """The paths in `Full Text:files/1/a.pdf:application/pdf;…`, or in a list of bare paths."""
    value = value.replace("$\\backslash$", "\\")  # Mendeley's
    for link in filter(None, map(str.strip, re.split(r"(?<!\\);", value))):
        described = _DESCRIBED.fullmatch(link)
        path = re.sub(r"\\([:;\\])", r"\1", described[1] if described else link)
        yield _text(path) if "{\\" in path else path
