"""Putting a column's id in place of its name, so that `Expiry` can be typed wherever `Q2` can."""

import re
from collections.abc import Callable, Sequence

from harness.core.questions import Question
from harness.steering.grammar import parse

# What may stand before and after a name that a command acts on. Elsewhere it is an ordinary word.
_COMMANDS = (
    (r"re-?do|retry|re-?run|re-?read|read", r" (?:for|in|of|on) | s\d"),
    (r"reword|rephrase", r" (?:to|as) | ?[:：]"),
    (r"skim|drop|remove|delete", r" and "),
)


def in_selector(text: str, questions: Sequence[Question]) -> str:
    """Make `Expiry>=2020-01-01` into `Q2>=2020-01-01`."""
    for question in _named(questions):
        text = re.sub(rf"(?i)(?<!\w){_spelled(question)}(?= *(?:[<>=]|!=))", question.id, text)
    return text


def in_instruction(
    text: str, questions: Sequence[Question], names_steps: Callable[[str], bool]
) -> str:
    """Replace the names in commands. Guidance and questions keep the person's words.

    A name that also `names_steps` means those, unless it is called a column.
    """
    if not (named := _named(questions)):
        return text
    lines = []
    for line in text.split("\n"):
        changed = in_selector(line, named)
        for question in named:
            changed = _in_commands(changed, question, names_steps)
        words = (op.text for op in parse(changed) if op.verb in ("guide", "ask", "reword"))
        lines.append(changed if all(each in line for each in words) else line)
    return "\n".join(lines)


def _in_commands(line: str, question: Question, names_steps: Callable[[str], bool]) -> str:
    def with_id(found: re.Match[str]) -> str:
        if not found["before"] and not found["after"] and names_steps(question.name):
            return found[0]
        return found["command"] + question.id

    for verbs, following in _COMMANDS:
        command = rf"(?P<command>\b(?:{verbs}) (?:s\d+ )?)(?:the )?"
        name = rf"(?P<before>column )?{_spelled(question)}(?P<after> column)?"
        line = re.sub(rf"(?i){command}{name}(?= *$|[,;]|\.(?!\w)|{following})", with_id, line)
    return line


def _named(questions: Sequence[Question]) -> list[Question]:
    """Those with a name, the longest first: `Late fee` must not be taken for `Fee`."""
    return sorted((q for q in questions if q.name), key=lambda q: -len(q.name))


def _spelled(question: Question) -> str:
    return f"[\"'“`]?{re.escape(question.name)}[\"'”`]?"
