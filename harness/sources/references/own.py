"""What a paper's own file says of it: PDF metadata, `citation_*` tags, JATS or front matter."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.core.documents import Unreadable, Work, doi_in
from harness.sources.formats import format_of
from harness.sources.limits import check_size
from harness.sources.plain import split_front_matter, text_of
from harness.sources.references.fields import page_range, people_as_spoken, plain, year_in
from harness.sources.workers import Workers

_SHORTEST_TITLE = 10  # letters
_DOI = re.compile(r"10\.\d{4,9}/[^\s\"<>]*[^\s\"<>.,;)\]]")
_MARKS = {"pdf": b"%PDF-", "html": b"citation_title", "xml": b"article-meta"}
_BEFORE_MATTER = b"\xef\xbb\xbf\xff\xfe \t\r\n"  # byte order marks and blanks


def may_describe_itself(kind: str, data: bytes) -> bool:
    """A quick look, which spares most files a second parse."""
    if kind in ("text", "markdown"):
        return data[:64].replace(b"\0", b"").lstrip(_BEFORE_MATTER).startswith((b"---", b"+++"))
    return kind in _MARKS and _MARKS[kind] in data


def described(kind: str, data: bytes, media_type: str = "") -> Work | None:
    """The work that a file says it is, if it gives a DOI, or a title and authors.

    A PDF may crash its parser, so call this in a worker for any `kind` but text.
    """
    try:
        match kind:
            case "pdf":
                work = _from_pdf(data)
            case "html":
                work = _from_html(text_of(data, media_type))
            case "xml":
                work = _from_jats(data)
            case _:
                work = _from_front_matter(text_of(data, media_type))
    except Exception:  # The file's reader will say what is wrong with it.
        return None
    return work if work.doi or (work.title and work.authors) else None


def of_files(paths: Mapping[str, Path]) -> dict[str, Work]:
    """The works that these files say they are, under the same keys."""
    found = {}
    with Workers() as workers:
        looks = {key: workers.submit(_of_file, path) for key, path in paths.items()}
        for key, look in looks.items():
            with suppress(Unreadable, OSError):  # Its step will fail with the reason.
                if work := look.result():
                    found[key] = work
    return found


def _of_file(path: Path) -> Work | None:
    check_size(path.stat().st_size)
    kind = format_of(path.name, data := path.read_bytes())
    return described(kind, data) if may_describe_itself(kind, data) else None


def _from_front_matter(text: str) -> Work:
    fields = defaultdict(str, split_front_matter(text)[0])
    return Work(
        title=_unquoted(fields["title"].lstrip(" >|-")),
        authors=people_as_spoken(_listed(fields["authors"] or fields["author"])),
        year=year_in(fields["year"] or fields["date"]),
        doi=doi_in(_unquoted(fields["doi"])),
        venue=_unquoted(fields["journal"]),
    )


def _unquoted(value: str) -> str:
    value = plain(value)
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] in "\"'" else value


def _listed(value: str) -> Iterable[str]:
    """The names in a YAML value: one a line, under `name:`, in brackets, or in a sentence."""
    if names := re.findall(r"\bname:(.*)", value) or re.findall(r"^[ \t]*- (.*)", value, re.M):
        return map(_unquoted, names)
    if (value := value.strip()).startswith("["):
        return map(_unquoted, re.findall(r"\"[^\"]*\"|'[^']*'|[^,\[\]\s][^,\]]*", value))
    return _in_sentence(_unquoted(value))


def _in_sentence(names: str) -> list[str]:
    """Split "Ada Obi, Li Wei and Tom Roe", but not "Obi, Ada"."""
    found = []
    for part in re.split(r";| and | & ", names):
        pieces = [piece.strip() for piece in part.split(",") if piece.strip()]
        found += pieces if all(" " in piece for piece in pieces) else [part]
    return found


def _from_pdf(data: bytes) -> Work:
    """Keep only what the first page bears out. Metadata is often a file's name or a login."""
    import pypdfium2  # type: ignore[import-untyped]

    from harness.sources.pdf.reader import first_page_text

    with pypdfium2.PdfDocument(data) as pdf:
        stated = pdf.get_metadata_dict()
        page = first_page_text(pdf)
    printed = _letters(page)
    title = plain(stated["Title"])
    is_title = len(_letters(title)) >= _SHORTEST_TITLE and _letters(title) in printed
    words = {*re.findall(r"[^\W\d_]+", _folded(page))}
    authors = people_as_spoken(_in_sentence(stated["Author"]))
    first = re.findall(r"[^\W\d_]+", _folded(authors[0].partition(",")[0])) if authors else []
    # A name may carry its affiliation's letter: "Okafora".
    is_named = bool(first) and any(word.startswith(first[-1]) for word in words)
    # Several DOIs on a page are the works that it cites.
    on_page = {doi_in(doi) for doi in _DOI.findall(page)}
    doi = doi_in(" ".join(_DOI.findall(f"{stated['Subject']} {title}")))
    work = Work(doi=doi or (on_page.pop() if len(on_page) == 1 else ""))
    if not is_title and not work.doi:
        return work
    years = (year_in(stated["Subject"]), year_in(stated["CreationDate"].removeprefix("D:")[:4]))
    return replace(
        work,
        title=title if is_title else "",
        authors=authors if is_named and "," in authors[0] else (),
        year=next((year for year in years if year and str(year) in page), None),
    )


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _folded(text)))


def _from_html(text: str) -> Work:
    from lxml import html

    tags = defaultdict(list)
    page = html.document_fromstring(text.encode(), html.HTMLParser(encoding="utf-8"))
    for meta in page.iter("meta"):
        name = (meta.get("name") or "").lower()
        if name.startswith("citation_"):
            tags[name.removeprefix("citation_")].append(plain(meta.get("content") or ""))

    def tag(*names: str) -> str:
        return next((value for name in names for value in tags[name] if value), "")

    return Work(
        title=tag("title"),
        authors=people_as_spoken(tags["author"] or tag("authors").split(";")),
        year=year_in(tag("publication_date", "date", "year", "online_date")),
        doi=doi_in(tag("doi")),
        kind="article" if tag("journal_title") else "other",
        venue=tag("journal_title", "conference_title"),
        volume=tag("volume"),
        issue=tag("issue"),
        pages=page_range(f"{tag('firstpage')}-{tag('lastpage')}"),
    )


def _from_jats(data: bytes) -> Work:
    from lxml import etree

    root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, recover=True))
    front = root.find(".//{*}front")
    if front is None:
        return Work()

    def text(path: str, within: etree._Element = front) -> str:
        found = within.find(".//{*}" + path.replace("/", "/{*}"))
        return "" if found is None else plain("".join(map(str, found.itertext())))

    names = (
        f"{text('surname', person)}, {text('given-names', person)}"
        for person in front.iterfind(".//{*}contrib")
        if person.get("contrib-type", "author") == "author"
    )
    return Work(
        title=text("title-group/article-title"),
        authors=tuple(filter(None, (name.strip(", ") for name in names))),
        year=year_in(text("pub-date/year")),
        doi=doi_in(text("article-id[@pub-id-type='doi']")),
        kind="article",
        venue=text("journal-title"),
        volume=text("article-meta/volume"),
        issue=text("article-meta/issue"),
        pages=page_range(f"{text('article-meta/fpage')}-{text('article-meta/lpage')}"),
    )
