"""A query as words and quoted phrases, so that none of it is taken for a service's syntax."""

import re

from harness.core.errors import UsageError
from harness.core.settings import checked_text

MAX_QUERY_CHARACTERS = 400  # OpenAlex takes a URL of 4 KB, and a character can take nine bytes.

_PHRASE_OR_WORD = re.compile(r'["“”]([^"“”]*)["“”]|([^\s"“”]+)')
_WORD = re.compile(r"[^\s\x00-\x1f(){}\[\]:^~*?!\\/|&<>=+,;，。？！、；：]+")
_OPERATORS = frozenset({"and", "or", "not", "andnot"})


def terms(query: str) -> list[str]:
    """The words and the quoted phrases, without operators and the punctuation that is syntax."""
    found: list[str] = []
    for phrase, word in _PHRASE_OR_WORD.findall(query):
        found += [" ".join(_words(phrase))] if phrase else _words(word)
    return [term for term in found if term and term.lower() not in _OPERATORS]


def quoted(term: str) -> str:
    return term if term.isalnum() else f'"{term}"'


def checked_query(text: str) -> str:
    query = checked_text(text, "query")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"the query is longer than {MAX_QUERY_CHARACTERS} characters")
    if not terms(query):
        raise UsageError(f"the query “{query}” has no word to search for")
    return query


def _words(text: str) -> list[str]:
    words = (word.strip("-.'‘’") for word in _WORD.findall(text))
    return [word for word in words if any(map(str.isalnum, word))]
