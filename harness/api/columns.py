"""Reading `--columns FILE`: the questions as TOML, with their names, types and instructions."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.api.lists import read_bytes
from harness.core.errors import UsageError
from harness.core.questions import TYPES, Question
from harness.core.settings import checked_text
from harness.core.text import NotText, decode, one_line

MAX_MEGABYTES = 1
_KEYS = ("name", "question", "type", "instructions")


def load(name: str, root: Path) -> list[Question]:
    """The file's columns in their order, numbered from 1."""
    document = _document(name, root)
    tables = document.pop("column", [])
    for key in document:
        raise UsageError(f"{name}: `{one_line(key, 40)}` is unknown; a column starts [[column]]")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{name}: each column starts with [[column]], in double brackets")
    if not tables:
        raise UsageError(f"{name} has no [[column]]")
    questions = []
    for number, table in enumerate(tables, 1):
        try:
            questions.append(_question(number, table))
        except UsageError as error:
            raise UsageError(f"{name}, column {number}: {error}") from None
    return questions


def _document(name: str, root: Path) -> dict[str, Any]:
    data = read_bytes(f"@{name}", f"columns in {name}", root, MAX_MEGABYTES << 20)
    if len(data) > MAX_MEGABYTES << 20:
        raise UsageError(f"{name} is larger than {MAX_MEGABYTES} MB")
    try:
        return tomllib.loads(decode(data))
    except (NotText, ValueError, RecursionError) as error:
        example = 'A line is like: name = "Expiry", with straight quotes'
        raise UsageError(f"cannot read {name} as TOML: {error}. {example}") from None


def _question(number: int, table: dict[str, Any]) -> Question:
    given: dict[str, str] = {}
    for key, value in table.items():
        if key.lower() not in _KEYS:
            raise UsageError(f"`{one_line(key, 40)}` is unknown; it takes {', '.join(_KEYS)}")
        if not isinstance(value, str):
            raise UsageError(f"`{key}` takes text in quotes")
        if value.strip():
            given[key.lower()] = checked_text(value, f"value of `{key}`")
    if "question" not in given:
        raise UsageError("it has no `question`")
    name, instructions = given.get("name", ""), given.get("instructions", "")
    question = Question(number, given["question"], name, instructions)
    return _with_type(question, given["type"]) if "type" in given else question


def _with_type(question: Question, type: str) -> Question:
    """End the question in its type or its choices, as one on the command line would."""
    typed = replace(question, text=f"{question.wording} [{type.strip('[]')}]")
    if not typed.named_type and not typed.choices:
        known = f"{', '.join(TYPES)}, or choices such as yes|no"
        raise UsageError(f"there is no type “{one_line(type, 40)}”; there are {known}")
    if question.wording != question.text and question.text.lower() != typed.text.lower():
        raise UsageError("its question ends in one type, and `type` gives another")
    return typed
