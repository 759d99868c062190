"""RIS, as Zotero, EndNote, Scopus and publishers write it."""

import re
from collections.abc import Iterator, Mapping

import rispy  # type: ignore[import-untyped]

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

START = re.compile(r"^[ \t]*TY([ \t]+)-", re.MULTILINE)

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("JOUR", "EJOUR", "JFULL", "INPR"), "article"),
    **dict.fromkeys(("CONF", "CPAPER"), "conference"),
    **dict.fromkeys(("BOOK", "EBOOK", "EDBOOK"), "book"),
    **dict.fromkeys(("CHAP", "ECHAP"), "chapter"),
    "THES": "thesis",
    "RPRT": "report",
    "UNPB": "preprint",
}


def entries(text: str) -> Iterator[Entry]:
    """Each entry is parsed alone, since rispy runs one that lacks its end into the next."""
    for number, lines in _split(text):
        if not lines[0].startswith("TY"):
            lines.insert(0, "TY  - GEN")
        # With no other tag mapped, rispy keeps every line of every tag, as unknown.
        mapping = {"TY": "type", "UK": "tags"}
        [parsed] = rispy.loads("\n".join([*lines, "ER  - "]), mapping=mapping)
        yield Entry(number, _work(parsed["type"], parsed.get("tags", {})))


def _split(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each entry's first line number and its lines. What stands between entries is dropped."""
    first = START.search(text)
    gap = first[1] if first else "  "
    tagged = re.compile(rf"[ \t]*([A-Z][A-Z0-9])(?:  |{gap})-(.*)")
    start, lines = 0, list[str]()
    for number, line in enumerate(text.split("\n"), 1):
        found = tagged.fullmatch(line)
        if found and found[1] in ("TY", "ER") and lines:
            yield start, lines
            lines = []
        if found and found[1] != "ER":
            start = start if lines else number
            lines.append(f"{found[1]}  - {found[2]}")
        elif len(lines) > 1 and line.strip():
            lines.append(line)
    if lines:
        yield start, lines


def _work(type: str, tags: Mapping[str, list[str]]) -> Work:
    def lines(*names: str) -> list[str]:
        return [line for name in names for line in tags.get(name, ()) if line]

    def field(*names: str) -> str:
        """The first of these tags that has a value."""
        return plain(" ".join(next(filter(None, map(lines, names)), [])))

    addresses = [word.rstrip(";") for line in lines("UR", "LK") for word in line.split()[:1]]
    resolvers = [address for address in addresses if "doi.org/" in address]
    kind = _KINDS.get(type.upper(), "other")
    title = field("TI", "T1", "CT", "BT")
    keywords = [] if "retract" in title.lower() else lines("KW")  # They may be only its subject.
    return Work(
        title=title,
        authors=people(lines("AU", "A1") or lines("ED", "A2")),
        year=year_in(" ".join(lines("PY", "Y1", "DA"))),
        doi=doi_in(" ".join([*lines("DO", "DI", "M3", "L3"), *resolvers])),
        kind="preprint" if field("M3").lower() == "preprint" else kind,
        venue=field("T2", "JF", "JO", "JA", "J2", "PB"),
        volume=field("VL"),
        issue=field("IS"),
        pages=page_range(f"{field('SP')}-{field('EP')}"),
        url=next((address for address in addresses if address.startswith("http")), ""),
        abstract=field("AB", "N2"),
        full_text=tuple(lines("L1", "L2", "L4")),
        pmcid=pmcid_in(field("C2")),
        retracted=says_retracted(*lines("M3", "PT", "N1"), *keywords),
    )
