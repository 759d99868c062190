"""Finding the line of a failed command's output that says what went wrong, and which are alike.

Messages are alike if they differ only in their paths, lines, numbers and names.
"""

import re
from collections.abc import Sequence

from harness.core.text import one_line

_LONGEST = 200
_PLACE = r"\S+\.[A-Za-z]+(?::\d+(?::\d+)?:?|\(\d+,\d+\):)"  # a.py:3:  a.c:3:7:  a.ts(3,7):

# The forms in which programs state a fault, from the most telling to the least.
_FORMS = [
    # An assertion or an exception
    r"^E {3,}(?=\S)",
    r"^\s*(?=(?:[\w.]*(?:Error|Exception)(?: \[\w+\])?: |expect\(received\)))",
    r"^(?=thread .* panicked at |panic: |Exception in thread )",
    # An error of a compiler or a linter
    rf"^(?=(?:{_PLACE}(?: -)? )?(?:fatal )?error(?:\[\w+\]| TS\d+)?: |\s+\d+:\d+\s+error\s)",
    rf"^(?={_PLACE} (?!warning|note|in |\w*Warning: )\S)",
    r"^(?!warning)(?=\S.*\n\s*--> )",
    r"^\s*(?=(?i:error|fatal): )",
    # Any mention of a failure, unless it says that there is none
    r"^(?=.*(?<!\b0 )(?<!\bno )\b(?i:errors?|fail(?:s|ed|ures?)?|not ok|not found)\b(?!:? 0))",
]
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct")
_WRAPPER = re.compile(r"make(?:\[\d+\])?: |npm (?:error|ERR!|notice) |Node\.js v\d|> \S")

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
# Like the forms, it is compiled on first use: every command loads this module.
_PART = f"(?P<code>{'|'.join(_CODES)})|{'|'.join(_DETAILS)}"


def what_went_wrong(output: str) -> str:
    """Return the first line of the most telling form, or else the last line that has words."""
    output = _CHAINED.split(output)[-1]
    lines = [line[: 2 * _LONGEST] for line in output.splitlines() if any(map(str.isalnum, line))]
    # What runs a command adds that it has failed, which counts only if nothing else was said.
    lines = [line for line in lines if not _WRAPPER.match(line)] or lines
    text = "\n".join(lines)
    for form in _FORMS:
        if found := re.search(form, text, re.MULTILINE):
            return _statement(text[found.end() :])
    return one_line(lines[-1] if lines else output, _LONGEST)


def _statement(text: str) -> str:
    """The first line, with those that follow for as long as it ends in a colon."""
    statement = ""
    for line in text.split("\n", 3)[:3]:
        statement += " " + line.rstrip().removesuffix(" |-")  # YAML's mark of several lines
        if not statement.endswith(":"):
            break
    return one_line(statement, _LONGEST)


def shape(message: str, file: str = "") -> tuple[str, ...]:
    """The first words and all the error codes of a message about `file`. Alike ones are equal."""
    message = _with_file_as("/", message, file)
    codes = [found["code"] for found in re.finditer(_PART, message) if found["code"]]
    words = re.findall(r"\w+", re.sub(_PART, " ", message))[:_WORDS_COMPARED]
    return (*(word.removesuffix("s") for word in words), *codes)  # “1 error” is like “2 errors”.


def _with_file_as(path: str, message: str, file: str) -> str:
    """Put a plain path in place of a file's name, which may have spaces, or no suffix."""
    for name in filter(None, (file, file.rpartition("/")[2])):
        message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", path, message)
    return message


def in_common(said: Sequence[tuple[str, str]]) -> str:
    """The first of these alike messages, with a gap for each detail that another lacks.

    Each comes with the file that it is about.
    """
    messages = [message for message, _ in said]
    if len(set(messages)) > 1 and len({file for _, file in said}) > 1:
        messages = [_with_file_as(f"/{number}", *each) for number, each in enumerate(said)]
    shared = set.intersection(*({part[0] for part in re.finditer(_PART, m)} for m in messages))
    text = re.sub(_PART, lambda found: found[0] if found[0] in shared else _GAP, messages[0])
    # A place that opens the message says nothing once its file is gone.
    return re.sub(rf"^{_GAP}[{_GAP}\d:(),]*: ", "", text)
