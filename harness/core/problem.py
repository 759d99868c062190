"""Finding, in all that a failed command has printed, the line that says what went wrong."""

import re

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
_PATTERNS = [re.compile(form, re.MULTILINE) for form in _FORMS]
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct")
_WRAPPER = re.compile(r"make(?:\[\d+\])?: |npm (?:error|ERR!|notice) |Node\.js v\d|> \S")


def what_went_wrong(output: str) -> str:
    """Return the first line of the most telling form, or else the last line that has words."""
    output = _CHAINED.split(output)[-1]
    lines = [line[: 2 * _LONGEST] for line in output.splitlines() if any(map(str.isalnum, line))]
    # What runs a command adds that it has failed, which counts only if nothing else was said.
    lines = [line for line in lines if not _WRAPPER.match(line)] or lines
    text = "\n".join(lines)
    for pattern in _PATTERNS:
        if found := pattern.search(text):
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
