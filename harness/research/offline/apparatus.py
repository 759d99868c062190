"""A paper's apparatus: its references and affiliations, which say nothing of its own subject."""

import re
from collections.abc import Iterator
from itertools import islice

from harness.core.documents import Document, Spans

OPENING = 4000  # characters at the start of a paper, in which its affiliations stand
LONGEST_ENTRY = 400  # characters of a list of references that may pass with no sign of a citation

_LINE = re.compile(r"[^\n]+")
_ABSTRACT = re.compile(r"^[#*\s]{0,9}(?:abstract|摘\s*要)[* ]*(?:[:：.—]|$)", re.I | re.M)
_REFERENCES = re.compile(
    r"\n[#*\d. \t]{0,12}(?:references(?: and notes)?|bibliography|(?:literature|works) cited"
    r"|literatur(?:verzeichnis)?|références|referencias|参考文献|參考文獻)[*:： \t\r]*(?=\n)",
    re.IGNORECASE,
)
_NEXT_SECTION = re.compile(
    r"#|\W*(?:appendi|annex|supplement|acknowledg|methods\W*$|(?:table|figure) \d|附录)", re.I
)
_YEAR = re.compile(r"\b(?:19|20)\d\d[a-z]?(?:[.,;:)，]|\s*$)")
# An author's initials, a volume with its pages, a DOI, or the type of a work as China marks it.
_CITATION = re.compile(
    r"[a-z],? [A-Z]{1,2}[.,]|\b[A-Z]\. [A-Z][a-z]+,|\bet al\b"
    r"|\d\)?: ?\d+[-–]\d|\b10\.\d{4,9}/|\[[JMCD]\]"
)
_INSTITUTION = re.compile(
    r"Universi|Institut|Department|Faculty|School|College|Hospital|Laborator|Cent(?:re|er)\b"
    r"|大学|学院|研究所|医院"
)
_PROSE = re.compile(r"(?<!\S)(?!and\b|for\b|the\b|de[lrs]\b)[a-z]{3,}(?![\w.]*@)|。")


def apparatus(document: Document) -> Spans:
    """Where a paper lists its references and its authors' affiliations. Other sources have none."""
    text = document.text
    references = tuple(_references(text))
    if references or _ABSTRACT.search(text, document.body, document.body + OPENING):
        return (*_affiliations(text, document.body), *references)
    return ()


def is_within(spans: Spans, start: int, end: int) -> bool:
    """Whether the middle of a passage or a value lies in one of the spans."""
    return any(first <= (start + end) // 2 < last for first, last in spans)


def _references(text: str) -> Iterator[tuple[int, int]]:
    """Each heading such as "References", with the citations under it.

    The heading alone is not enough, since a contract or a job application may have it too.
    """
    end = 0
    while heading := _REFERENCES.search(text, end):
        end = heading.end()
        is_dated = is_cited = False
        for line in _LINE.finditer(text, end):
            if line.start() - end > LONGEST_ENTRY or _NEXT_SECTION.match(line[0]):
                break
            year, citation = _YEAR.search(line[0]), _CITATION.search(line[0])
            if year or citation:
                end = line.end()
                is_dated, is_cited = is_dated or bool(year), is_cited or bool(citation)
        if is_dated and is_cited:
            yield heading.start(), end


def _affiliations(text: str, body: int) -> Iterator[tuple[int, int]]:
    """The lines under the title that name an institution and its address, and are no sentence."""
    for line in islice(_LINE.finditer(text, body, body + OPENING), 1, None):
        has_address = "," in line[0] or "，" in line[0]
        if has_address and _INSTITUTION.search(line[0]) and not _PROSE.search(line[0]):
            yield line.span()
