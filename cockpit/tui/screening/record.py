"""A record and the criteria as text, with the words that they share marked."""

import re
from collections.abc import Iterator, Sequence, Set

from textual.content import Content, Span

from cockpit.tui.widgets import styled
from cockpit.tui.widgets.pager import GAP, Block, PagerText, paragraph
from harness.api.screening import OPENING, Record
from harness.core.documents import RETRACTED
from harness.core.text import some
from harness.research.offline.terms import LETTER, UNSPACED, common_words, is_character, terms

MOST_REASONS = 9  # one for each digit
# In a script without spaces, each two neighbouring characters are tried as a word.
_WORD = re.compile(f"({LETTER}+)|(?=([{UNSPACED}]{{2}}))")


def telling_terms(text: str) -> set[str]:
    """The text's terms, without those that any text in its language would have."""
    common = terms(" ".join(common_words(text)))
    return {term for term in terms(text) if not is_character(term)}.difference(common)


def marked(words: str, wanted: Set[str], style: str = "") -> Content:
    """The text, in which each form of the `wanted` terms stands out."""
    content = styled.text(words, style)
    places = (match.span(1 if match[1] else 2) for match in _WORD.finditer(content.plain))
    return content.add_spans(
        [
            Span(start, end, f"bold {styled.WARNING}")
            for start, end in places
            if not wanted.isdisjoint(terms(content.plain[start:end]))
        ]
    )


def record_blocks(record: Record, criteria: Sequence[str]) -> Iterator[Block]:
    work, wanted = record.work, telling_terms(" ".join(criteria))
    yield PagerText(marked(record.title, wanted, "bold"))
    facts = [
        some([name.partition(",")[0] for name in work.authors], 3),
        str(work.year or ""),
        work.venue,
        work.doi,
    ]
    if any(facts):
        yield paragraph(" · ".join(filter(None, facts)), styled.FAINT)
    if work.retracted:
        yield paragraph(f"! This work is {RETRACTED}.", f"bold {styled.BAD}")
    for other in record.lookalikes:
        yield paragraph(f"! Looks like {other.id} {other.source}: {other.title}", styled.WARNING)
    yield from _judgement(record)
    yield GAP
    if text := work.abstract or record.opening:
        yield PagerText(marked(text, wanted))
    else:
        yield paragraph("There is no abstract.", styled.FAINT)
    if len(record.opening) == OPENING:
        yield paragraph("… This is the source's opening. o opens the original.", styled.FAINT)


def _judgement(record: Record) -> Iterator[Block]:
    if (judgement := record.judgement) is None:
        return
    if judgement.verdict == "out":
        yield paragraph(f"Model: {judgement.reason}", styled.BAD)
    elif judgement.doubt:
        why = "it was unsure" if judgement.doubt == "unsure" else "it gave no usable judgement"
        yield paragraph(f"Model: kept in doubt, as {why}", styled.WARNING)
    else:
        yield paragraph("Model: kept, as meeting the criteria", styled.GOOD)


def criteria_blocks(
    criteria: Sequence[str], record: Record | None, keys: int = MOST_REASONS
) -> Iterator[Block]:
    """The criteria, marked where the record has their words. The first `keys` have a digit."""
    text = f"{record.title} {record.work.abstract or record.opening}" if record else ""
    shared = telling_terms(" ".join(criteria)).intersection(terms(text))
    for number, criterion in enumerate(criteria, 1):
        key = styled.text(f"{number} " if number <= keys else "• ", f"bold {styled.ACTIVE}")
        if number > 1:
            yield GAP
        yield PagerText(marked(criterion, shared), key)
