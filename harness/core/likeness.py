"""What error messages share, apart from their paths, lines, numbers and names."""

import re
from collections.abc import Sequence

_GAP = "…"
_WORDS_COMPARED = 16  # A long message is cut short, at a word that depends on its paths' lengths.

_CODES = [
    r"\b[A-Z]{1,6}\d{3,5}\b",  # TS2322, F401, E0308
    r"(?<![\w.])(?:\w+\.)*\w*(?:Error|Exception|Warning)\b(?![.\w'\"`])",
    r"^(?:\w+\.)+[A-Z]\w+(?=: )",  # app.errors.NotFound
    r"\b(?i:http|status|errno|code|error|signal|answered)\W{1,3}\d+\b(?![:,]\d)",
    r"\bERR_\w+|(?<=code: ')\w+",
    r"\[[a-z]+(?:-[a-z]+)*\]$",  # mypy's [arg-type]
    r"(?<!\S)@?[a-z-]+/[a-z]+(?:-[a-z]+)+$",  # ESLint's import/no-cycle
]
_DETAILS = [
    r"(?<!\w)[bfr]?(?:'[^']*'|\"[^\"]*\"|`[^`]*`|‘[^’]*’|“[^”]*”)(?!\w)",
    r"(?<!\w)['\"`‘“].*…$",  # a quotation that was cut short
    r"[\w.~@+:-]*(?:[/\\][\w.~@+%?=&-]*)+",  # a path or an address
    r"[\w-]+(?:\.[\w-]+)+",  # a file, a dotted name or a decimal
    r"-?\w*[\d_]\w*|\b[a-z]+[A-Z]\w*",  # a number, or a name as code spells it
    r"\b\w+(?=\(\)| is not (?:defined|a function)| (?:is )?un(?:defined|declared))",
    r"(?<=undefined: )\w+",
]
_PART = re.compile(f"(?P<code>{'|'.join(_CODES)})|{'|'.join(_DETAILS)}")


def shape(message: str, file: str = "") -> tuple[str, ...]:
    """The first words and all the error codes of a message about `file`. Alike ones are equal."""
    for name in filter(None, (file, file.rpartition("/")[2])):  # It may have spaces, or no suffix.
        message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "/", message)
    codes = [found["code"] for found in _PART.finditer(message) if found["code"]]
    words = re.findall(r"\w+", _PART.sub(" ", message))[:_WORDS_COMPARED]
    return (*(word.removesuffix("s") for word in words), *codes)  # “1 error” is like “2 errors”.


def in_common(messages: Sequence[str]) -> str:
    """The first of these alike messages, with a gap for each detail that another lacks."""
    shared = set.intersection(*({found[0] for found in _PART.finditer(m)} for m in messages))
    text = _PART.sub(lambda found: found[0] if found[0] in shared else _GAP, messages[0])
    # A place that opens the message says nothing once its file is gone.
    return re.sub(rf"^{_GAP}[{_GAP}\d:(),]*: ", "", text)
