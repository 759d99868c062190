"""Making queries from the question, where the user gave none."""

from contextlib import suppress

from harness.core.errors import UsageError
from harness.core.text import one_line
from harness.events import Notice
from harness.journal.writer import Journal
from harness.models.caller import Caller
from harness.models.messages import TEXT, ModelError, ModelRequest, array_of, object_of
from harness.models.tokens import clipped
from harness.research.evidence.query import asked, is_everyday
from harness.research.evidence.terms import terms as stems
from harness.sources.search.query import MAX_QUERY_CHARACTERS, checked_query, terms

_MAX_QUERIES = 3
_MAX_WORDS = 6  # A result must have them all.
_INSTRUCTIONS = f"""\
You write queries for a literature search. Give 1 to {_MAX_QUERIES} queries that together find the \
works that bear on the question. A result must contain every word of a query, so give each 2 to \
{_MAX_WORDS} words, in the terms and the language that such works use. Put a phrase in double \
quotes. Use no operators. Reply with JSON only: {{"queries": [""]}}"""
_SCHEMA = object_of(queries={**array_of(TEXT), "maxItems": _MAX_QUERIES})


def from_words(question: str) -> str:
    """The question's own words that say what it is about."""
    topic = {stem for part in asked(question) for stem in part}
    words = [word for word in terms(question) if topic.intersection(stems(word))]
    telling = [word for word in words if not all(map(is_everyday, stems(word)))]
    chosen = list(dict.fromkeys(telling if len(telling) > 1 else words))[:_MAX_WORDS]
    query = " ".join(f'"{word}"' if " " in word else word for word in chosen)
    return (query or question)[:MAX_QUERY_CHARACTERS]


async def from_model(model: Caller, journal: Journal, question: str) -> list[str]:
    """The model's queries, or none if it gives none that can be used."""
    prompt = f"Question: {clipped(one_line(question), model.limit // 4)}"
    request = ModelRequest(_INSTRUCTIONS, (prompt,), min(600, model.limit // 4), _SCHEMA)
    try:
        reply = await model.call(request, "queries", summary="write search queries")
    except ModelError as error:
        journal.emit(Notice(f"searching by the question's own words: {error}"))
        return []
    listed = (reply.object("queries") or {}).get("queries")
    queries = []
    for query in listed if isinstance(listed, list) else ():
        if isinstance(query, str):
            with suppress(UsageError):
                queries.append(checked_query(query))
    return list(dict.fromkeys(queries))[:_MAX_QUERIES]
