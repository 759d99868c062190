"""PubMed's own format, which it saves as .nbib or .txt."""

import re
from collections import defaultdict
from collections.abc import Iterator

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

START = re.compile(r"^PMID- ", re.MULTILINE)

_FIELD = re.compile(r"^([A-Z]{2,4}) {0,2}- (.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def entries(text: str) -> Iterator[Entry]:
    before, *records = START.split(text)
    line = 1 + before.count("\n")
    for record in records:
        yield Entry(line, _work(f"PMID- {record}"))
        line += record.count("\n")


def _work(record: str) -> Work:
    tags = defaultdict(list)
    for tag, value in _FIELD.findall(record):
        tags[tag].append(plain(value))

    def field(*names: str) -> str:
        return next((value for name in names for value in tags[name]), "")

    return Work(
        title=field("TI", "BTI").removesuffix("."),
        authors=people(tags["FAU"] or tags["AU"]) + tuple(tags["CN"]),
        year=year_in(field("DP")),
        doi=doi_in(" ".join(id for id in tags["LID"] + tags["AID"] if id.endswith("[doi]"))),
        kind=_kind(tags),
        venue=field("JT", "TA", "BTI"),
        volume=field("VI"),
        issue=field("IP"),
        pages=page_range(field("PG")),
        url=f"https://pubmed.ncbi.nlm.nih.gov/{field('PMID')}/",
        abstract=field("AB", "OAB"),
        pmcid=pmcid_in(field("PMC")),
        retracted=bool(tags["RIN"]) or says_retracted(*tags["PT"]),
    )


def _kind(tags: defaultdict[str, list[str]]) -> Kind:
    if tags["BTI"]:
        return "chapter" if tags["TI"] else "book"
    return "preprint" if "Preprint" in tags["PT"] else "article"
