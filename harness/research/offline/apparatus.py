"""A paper's apparatus: its references and affiliations, which say nothing of its own subject."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from harness.core.documents import Document, Spans
from harness.core.questions import Question

OPENING = 4000  # characters at the start of a paper, in which its affiliations stand
LONGEST_ENTRY = 400  # characters of a list of references that may pass with no sign of a citation

_LINE = re.compile(r"[^\n]+")
_ABSTRACT = re.compile(r"^[#*\s]{0,9}(?:abstract|摘\s*要)[* ]*(?:[:：.—]|$)", re.I | re.M)
_REFERENCES = re.compile(
    r"\n[#*\d. \t]{0,12}(?:references?(?: and notes| cited| list)?|(?:literature|works) cited"
    r"|bibliogra(?:phy|phie|f[ií]a)|literatur(?:verzeichnis)?|références|refer[eê]ncias"
    r"|(?:список )?литератур[аы]|参考文献|參考文獻)[*:： \t\r]*(?=\n)",
    re.IGNORECASE,
)
_NEXT_SECTION = re.compile(
    r"#|\W*(?:appendi|annex|schedule|exhibit|supplement|acknowledg|funding|author contrib|附录"
    r"|conflicts? of|competing int|data availab|methods\W*$|(?:table|fig(?:ure|\.)) ?\w?\d)",
    re.IGNORECASE,
)
_PROVISION = re.compile(
    r"\b(?:shall|here(?:in|of|to|under)|references? (?:to|in)"
    r"|this (?:agreement|contract|deed|lease|policy))\b",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\b(?:19|20)\d\d[a-z]?(?:[.,;:)，]|\s*$)")
_INITIALS = re.compile(r"[a-z],? [A-Z]{1,2}[.,]|\b[A-Z]\. [A-Z][a-z]+,")
# What only a citation has: a year after initials, a volume with its pages, a DOI, or the type of
# a work as China marks it.
_SCHOLARLY = re.compile(
    r"\b[A-Z]\.,? \((?:19|20)\d\d|\bet al\b|\d\)?: ?\d+[-–]\d|\bpp\. \d|\b10\.\d{4,9}/|\[[JMCD]\]"
)
_ABOUT_REFERENCES = re.compile(
    r"\b(?:cit(?:e[sd]?|ing|ations?)\b|referenc|bibliogra|zitier)|引用|参考文献", re.IGNORECASE
)
_INSTITUTION = re.compile(
    r"Universi|Institut|Department|Faculty|School|College|Hospital|Laborator|Cent(?:re|er)\b"
    r"|大学|学院|研究所|医院"
)
_PROSE = re.compile(r"(?<!\S)(?!and\b|for\b|the\b|de[lrs]\b)[a-z]{3,}(?![\w.]*@)|。")


def apparatus(document: Document) -> Spans:
    """Where a paper lists its references and its authors' affiliations. Other sources have none."""
    listed = references(document)
    if listed or _has_abstract(document):
        return (*_affiliations(document.text, document.body), *listed)
    return ()


def references(document: Document) -> Spans:
    """Each heading such as "References", with the citations under it.

    The heading alone is not enough, since a contract or a job application may have it too. Nor
    are initials and a year, unless the source has an abstract.
    """
    text, is_paper = document.text, _has_abstract(document)
    found = []
    end = 0
    while heading := _REFERENCES.search(text, end):
        end = heading.end()
        is_dated = is_cited = False
        for line in _LINE.finditer(text, end, _section_end(document, heading)):
            is_past = _NEXT_SECTION.match(line[0]) or _PROVISION.search(line[0])
            if is_past or line.start() - end > LONGEST_ENTRY:
                break
            year, scholarly = _YEAR.search(line[0]), _SCHOLARLY.search(line[0])
            initials = _INITIALS.search(line[0])
            if year or scholarly or initials:
                end = line.end()
                is_dated |= bool(year)
                is_cited |= bool(scholarly or (initials and is_paper))
        if is_dated and is_cited:
            found.append((heading.start(), end))
    return tuple(found)


def asks_about_references(questions: Iterable[Question]) -> bool:
    return any(_ABOUT_REFERENCES.search(f"{q.wording} {q.instructions}") for q in questions)


def is_within(spans: Spans, start: int, end: int) -> bool:
    """Whether the middle of a passage or a value lies in one of the spans."""
    return any(first <= (start + end) // 2 < last for first, last in spans)


def _has_abstract(document: Document) -> bool:
    return bool(_ABSTRACT.search(document.text, document.body, document.body + OPENING))


def _section_end(document: Document, heading: re.Match[str]) -> int:
    """Where the next heading stands, in a source that is located by its headings."""
    if heading[0].strip() not in document.locate(heading.end() - 1):
        return len(document.text)
    return next((at for at, _ in document.marks if at > heading.end()), len(document.text))


def _affiliations(text: str, body: int) -> Iterator[tuple[int, int]]:
    """The lines under the title that name an institution and its address, and are no sentence."""
    for line in islice(_LINE.finditer(text, body, body + OPENING), 1, None):
        has_address = "," in line[0] or "，" in line[0]
        if has_address and _INSTITUTION.search(line[0]) and not _PROSE.search(line[0]):
            yield line.span()
