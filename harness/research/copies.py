"""Telling a work from a page that a server sends in its place, such as a check for robots."""

import re

from harness.core.documents import Document, Unreadable, Work
from harness.research.offline.apparatus import apparatus, is_within
from harness.research.offline.passages import passages
from harness.research.offline.terms import is_character, is_everyday, terms
from harness.sources.fetch import Fetched
from harness.sources.formats import file_name, format_of

_LONG_PAGE = 10_000  # characters. It may be the work, in another language than its record.
_LEAST_SHARED = 1 / 3
_SHORTEST_ABSTRACT = 10  # telling words
_AROUND_ABSTRACT = 2000  # characters of a landing page's other sentences, such as its licence
_SENTENCE_END = re.compile(r"[.!?。！？]\W*$")


def require_work(url: str, fetched: Fetched, document: Document, work: Work | None) -> None:
    """Raise `Unreadable` if a web page came that is not the text that was asked for.

    A check for robots says anything, in any language, so we look for what it lacks: the words of
    the title and abstract. With no record to go by, only a page in place of a PDF can be told.
    """
    if format_of(url, fetched.data, fetched.media_type) != "html":
        return
    if work and _has_only_the_abstract(document, work):
        raise Unreadable("its page has only the abstract")
    if len(document.text) >= _LONG_PAGE:
        return
    expected = _telling_words(f"{work.title} {work.abstract}") if work else set()
    if expected:
        is_other = len(expected & _telling_words(document.text)) < _LEAST_SHARED * len(expected)
    else:
        is_other = file_name(url).endswith(".pdf")
    if is_other:
        raise Unreadable("another page came in its place, such as a check for robots or a sign-in")


def _has_only_the_abstract(page: Document, work: Work) -> bool:
    """Whether it is a paper's landing page: the abstract, and few other sentences but references.

    With no DOI, the "abstract" may be a search engine's excerpt of a short page that is whole.
    """
    expected = _telling_words(work.abstract)
    if not work.doi or len(expected) < _SHORTEST_ABSTRACT:
        return False
    listed = apparatus(page)
    own = (
        page.text[start:end]
        for start, end, _ in passages(page)
        if not is_within(listed, start, end)
    )
    prose = " ".join(passage for passage in own if _SENTENCE_END.search(passage))
    is_short = len(prose) < len(work.abstract) + _AROUND_ABSTRACT
    return is_short and len(expected & _telling_words(prose)) > len(expected) / 2


def _telling_words(text: str) -> set[str]:
    words = (word for word in terms(text) if len(word) > 3 or not word.isascii())
    return {word for word in words if not is_everyday(word) and not is_character(word)}
