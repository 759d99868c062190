"""How cited works are named: by author and year in the text, and in full in a bibliography."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from string import ascii_lowercase

from harness.core.documents import Work
from harness.core.text import one_line

_AUTHORS_LISTED = 10
_LONGEST_NAME = 60  # characters of a name or a title in a label
_NO_YEAR = "n.d."
_PAGE_RANGE = re.compile(r"(\w+) ?[-–—]+ ?(\w+)")


@dataclass(frozen=True, slots=True)
class Reference:
    """A cited work. `name` is its source's, and `letter` tells it from others of its label."""

    step: str
    name: str
    work: Work
    letter: str = ""

    @property
    def date(self) -> str:
        """Such as "2020", "2020a" or "n.d.-a"."""
        if self.work.year:
            return f"{self.work.year}{self.letter}"
        return f"{_NO_YEAR}-{self.letter}" if self.letter else _NO_YEAR

    @property
    def label(self) -> str:
        """Such as "Smith and Lee 2020", or nothing for a source that goes by its name."""
        who = _credited(self.work)
        return f"{who} {self.date}" if who else ""

    @property
    def adds_name(self) -> bool:
        """Whether the source's name says more than the work's first author and year."""
        return self.name != self.work.short_name

    @property
    def title(self) -> str:
        return self.work.title or self.name


def in_order(works: Mapping[str, Work], names: Mapping[str, str]) -> dict[str, Reference]:
    """Make a reference of each work, by step, in the order of a bibliography."""

    def position(reference: Reference) -> tuple[bool, str, int, str, int]:
        who, year = _credited(reference.work), reference.work.year or 0
        return not who, folded(who), year, folded(reference.title), int(reference.step[1:])

    listed = sorted((Reference(s, names[s], work) for s, work in works.items()), key=position)
    sharing = Counter(folded(reference.label) for reference in listed)
    seen: Counter[str] = Counter()
    references = {}
    for reference in listed:
        label = folded(reference.label)
        seen[label] += 1
        if label and sharing[label] > 1:
            reference = replace(reference, letter=_letters(seen[label]))
        references[reference.step] = reference
    return references


def entry(reference: Reference) -> tuple[str, str]:
    """A bibliography's entry in two parts: what its label abbreviates, and then the rest."""
    work = reference.work
    number = f"{work.volume}({work.issue})" if work.issue else work.volume
    published = ", ".join(filter(None, [work.venue, number, "–".join(page_range(work))]))
    if work.authors:
        more = "; et al." if len(work.authors) > _AUTHORS_LISTED else ""
        head = f"{'; '.join(work.authors[:_AUTHORS_LISTED])}{more} ({reference.date})"
        rest = [work.title, published]
    else:
        is_dated = work.year or reference.label
        head = f"{reference.title} ({reference.date})" if is_dated else reference.title
        rest = [published]
    if work.kind == "preprint":
        rest.append("Preprint")
    if work.retracted:
        rest.append("Retracted")
    sentences = [part if part.endswith((".", "?", "!")) else f"{part}." for part in rest if part]
    address = f"doi:{work.doi}" if work.doi else work.url
    if address and address != head:
        sentences.append(address)
    return head, " ".join(sentences)


def page_range(work: Work) -> tuple[str, ...]:
    """The first and the last page, or else whatever the record gives."""
    found = _PAGE_RANGE.fullmatch(work.pages)
    return found.groups() if found else (work.pages,)


def family_name(author: str) -> str:
    return author.partition(",")[0].strip() or author


def folded(text: str) -> str:
    """The text without case, accents or opening quotation marks, to sort and compare it by."""
    parts = unicodedata.normalize("NFKD", text.casefold().lstrip("“"))
    if parts.isascii():
        return parts
    return "".join(part for part in parts if not unicodedata.combining(part))


def _credited(work: Work) -> str:
    """The authors in short. A record that has none goes by its title, and a file by nothing."""
    names = [one_line(family_name(author), _LONGEST_NAME) for author in work.authors[:3]]
    if len(names) > 2:
        return f"{names[0]} et al."
    if not names and work.title and work.origin:
        return f"“{one_line(work.title, _LONGEST_NAME)}”"
    return " and ".join(names)


def _letters(number: int) -> str:
    """Count in letters from 1: a to z, then aa, ab."""
    before, last = divmod(number - 1, len(ascii_lowercase))
    return (_letters(before) if before else "") + ascii_lowercase[last]
