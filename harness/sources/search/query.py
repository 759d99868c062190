"""Reading a query, plain or Boolean, and writing it in a service's syntax.

What we cannot read is refused. To drop it would be to search for something else.
"""

import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from harness.core.errors import UsageError
from harness.core.settings import checked_text

MAX_QUERY_CHARACTERS = 2000

_AS_ASCII = str.maketrans("“”„‟«»＂‘’（）＊‐‑", '"' * 7 + "''()*--", "\u00ad\u200b\ufeff")
_SINGLE_QUOTED = re.compile(r"""("[^"]*")|(?<![^\s(])'([^'"]+)'(?!\w)""")
_PHRASE = re.compile(r'"[^"]*"')
_PIECE = re.compile(r'"[^"]*"|[()]|[^\s"()]+')
_WORD = re.compile(r'[^\s\x00-\x1f"(){}\[\]:^~?!\\/|<>=,;，。？！、；：]+')
_TRUNCATED = re.compile(r"\w{3,}\*\w*")
_OPERATORS = ("AND", "OR", "NOT")
_SYNTAX = (*_OPERATORS, "(", ")")
_BOOLEAN = re.compile(r"\b(?:AND|OR|NOT)\b|\w\*")
_SMALL_OPERATOR = re.compile(r"(?<![^\s()/])(?:[Oo]r|[Nn]ot)(?![^\s()])")

# The syntax of other databases, as it looks outside quotes.
_UNTRANSLATED = {
    "a field tag": r"\[[^\]]*\]|\b[A-Za-z_]+:[A-Za-z\"(]\w*|\b[A-Z]{2,}=|\bTITLE[A-Z-]* ?\("
    r"|\.[a-z]{2}(?:,[a-z]{2})*\.(?!\S)|[\w\"]/(?![^\s)])|[\")]:[a-z]{2}\b|\"/[a-z]+",
    "a proximity operator": r"(?i:\b(?:(?:near|next|pre|w)/\d+|(?:adj|near)\d+)\b)"
    r"|\b(?:NEAR|NEXT|ADJ|SAME)\b(?= )|\S~\d*",
    "a wildcard other than *": r"[A-Za-z]+(?:[?#][A-Za-z]+|\$)",
    "the number of another search": r"#\d+(?= (?:AND|OR|NOT)\b)|(?:AND|OR|NOT) #\d+",
    "a sign in place of AND, OR or NOT": r"\|+|&&|AND/OR|(?<![^\s(])-(?:[^\W\d]+|[\"(])",
}


@dataclass(frozen=True, slots=True)
class Group:
    """All of its `parts`, or any of them, and none of the `excluded`."""

    operator: Literal["AND", "OR"]
    parts: tuple["Query", ...]
    excluded: tuple["Query", ...] = ()


Query = str | Group  # A text is a word or a phrase.


def checked_query(text: str) -> str:
    query = checked_text(text, "query")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"the query is longer than {MAX_QUERY_CHARACTERS:,} characters")
    parse(query)
    return query


def parse(text: str) -> Query:
    """What the text asks for. Raises `UsageError` with the reason if that is not certain."""
    try:
        straight = straightened(text)
        _check_syntax(straight)
        if not terms(straight):
            raise ValueError("has no word to search for")
        tokens = deque(_tokens(straight))
        query = _group(tokens)
        if tokens:
            raise ValueError("closes a bracket that it did not open")
    except ValueError as error:
        raise UsageError(f"the query “{text}” {error}") from None
    return query


def straightened(text: str) -> str:
    """The text with its phrases in plain double quotes, however a word processor set them."""
    return _SINGLE_QUOTED.sub(lambda found: found[1] or f'"{found[2]}"', text.translate(_AS_ASCII))


def terms(text: str) -> list[str]:
    """The words and phrases of any text, with nothing in it taken for syntax."""
    tokens = _tokens(straightened(text).replace("*", " "))
    return [token.strip('"') for token in tokens if token not in _SYNTAX]


def has_small_operator(text: str) -> bool:
    """Whether an "or" or a "not" stands outside quotes, where only capitals would count."""
    return bool(_SMALL_OPERATOR.search(_PHRASE.sub('""', straightened(text))))


def is_plain(query: Query) -> bool:
    """Whether it only lists words and phrases that must all match."""
    if isinstance(query, str):
        return "*" not in query
    return query.operator == "AND" and not query.excluded and all(map(is_plain, query.parts))


def written(
    query: Query,
    *,
    field: str = "",
    and_: str = " AND ",
    not_: str = " NOT ",
    stop_words: Collection[str] = (),
) -> str:
    """The query with every inner group in brackets, so that no service's precedence matters."""

    def write(part: Query, is_inner: bool = True) -> str:
        if isinstance(part, str):
            is_bare = part.replace("*", "").isalnum() and part.upper() not in _OPERATORS
            return field + (part if is_bare else f'"{part}"')
        if part.operator == "OR":
            text = " OR ".join(map(write, part.parts))
        else:
            required = [each for each in part.parts if each not in stop_words] or part.parts
            text = not_.join([and_.join(map(write, required)), *map(write, part.excluded)])
        return f"({text})" if is_inner else text

    return write(query, is_inner=False)


def _check_syntax(text: str) -> None:
    if text.count('"') % 2:
        raise ValueError("opens a quote that it does not close")
    outside = _PHRASE.sub('""', text)
    for what, pattern in _UNTRANSLATED.items():
        if found := re.search(pattern, outside):
            raise ValueError(
                f"has {what}, {found[0]}, which is not translated:"
                " take it out, or put it in quotes if it is text"
            )
    if outside.endswith(("?", "？")) and not _BOOLEAN.search(outside):
        return  # It is a question.
    if has_small_operator(text):
        raise ValueError("has “or” or “not” in small letters: write OR or NOT, or put it in quotes")
    if _BOOLEAN.search(outside) and re.search(r"\w\?.", outside):
        raise ValueError("has a wildcard other than *, which is not translated")


def _tokens(text: str) -> list[str]:
    """Operators, brackets, words, and phrases in their quotes."""
    tokens: list[str] = []
    for piece in _PIECE.findall(text):
        if piece in _SYNTAX:
            tokens.append(piece)
        elif piece == "ANDNOT":
            tokens.append("NOT")
        elif not piece.startswith('"'):
            tokens += [word for word in _words(piece) if word.upper() not in _OPERATORS]
        elif words := _words(piece):
            tokens.append(f'"{" ".join(words)}"')
    return tokens


def _words(text: str) -> list[str]:
    """The words, with the signs that belong to them, as in C++, C# and .NET."""
    words = (word.lstrip("-+'").rstrip("-.'") for word in _WORD.findall(text))
    return [word for word in words if "*" in word or any(map(str.isalnum, word))]


def _group(tokens: deque[str]) -> Query:
    """Read up to a closing bracket or the end."""
    parts, excluded, operators = [_operand(tokens)], [], set()
    while tokens and tokens[0] != ")":
        operator = tokens.popleft() if tokens[0] in _OPERATORS else "AND"
        if operator == "AND" and tokens and tokens[0] == "NOT":
            operator = tokens.popleft()
        operators.add(operator)
        if operator == "NOT":
            excluded.append(_operand(tokens))
        else:
            parts.append(_operand(tokens))
    if not operators:
        return parts[0]
    if "OR" in operators and len(operators) > 1:  # Databases differ in which comes first.
        raise ValueError("mixes OR with AND or NOT: add brackets, as in (a OR b) AND c")
    if operators == {"AND"} and all(map(is_plain, parts)):  # A plain search has no inner groups.
        rows = (part.parts if isinstance(part, Group) else [part] for part in parts)
        parts = [term for row in rows for term in row]
    return Group("OR" if "OR" in operators else "AND", tuple(parts), tuple(excluded))


def _operand(tokens: deque[str]) -> Query:
    """Read a bracket, a phrase or a row of words: `jet lag OR jetlag` has two operands."""
    if not tokens or tokens[0] in (*_OPERATORS, ")"):
        place = f"before {tokens[0]}" if tokens else "at its end"
        raise ValueError(f"lacks a word {place}")
    first = tokens.popleft()
    if first == "(":
        inner = _group(tokens)
        if not tokens:
            raise ValueError("opens a bracket that it does not close")
        tokens.popleft()
        return inner
    row = [first]
    while tokens and _is_word(first) and _is_word(tokens[0]):
        row.append(tokens.popleft())
    return Group("AND", tuple(map(_term, row))) if len(row) > 1 else _term(first)


def _is_word(token: str) -> bool:
    return token not in _SYNTAX and not token.startswith('"')


def _term(token: str) -> str:
    term = token.strip('"')
    if "*" in term and not _TRUNCATED.fullmatch(term):  # The services ignore or refuse any other.
        raise ValueError(
            f"has {token}, but * works only in a single word, after three letters or more:"
            " write out the forms, with OR"
        )
    return term
