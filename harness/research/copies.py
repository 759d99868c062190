"""Telling a work from a page that a server sends in its place, such as a check for robots."""

from harness.core.documents import Document, Unreadable, Work
from harness.research.offline.terms import is_character, is_everyday, terms
from harness.sources.fetch import Fetched
from harness.sources.formats import file_name, format_of

_LONG_PAGE = 10_000  # characters. It may be the work, in another language than its record.
_LEAST_SHARED = 1 / 3


def require_work(url: str, fetched: Fetched, document: Document, work: Work | None) -> None:
    """Raise `Unreadable` if a short web page came that is not what was asked for.

    Such pages say anything, in any language, so we look for what they lack: the words of the work's
    title and abstract. With no record to go by, only a page in place of a PDF can be told.
    """
    if len(document.text) >= _LONG_PAGE:
        return
    if format_of(url, fetched.data, fetched.media_type) != "html":
        return
    expected = _telling_words(f"{work.title} {work.abstract}") if work else set()
    if expected:
        is_other = len(expected & _telling_words(document.text)) < _LEAST_SHARED * len(expected)
    else:
        is_other = file_name(url).endswith(".pdf")
    if is_other:
        raise Unreadable("another page came in its place, such as a check for robots or a sign-in")


def _telling_words(text: str) -> set[str]:
    words = (word for word in terms(text) if len(word) > 3 or not word.isascii())
    return {word for word in words if not is_everyday(word) and not is_character(word)}
