"""CSV and JSON, one paragraph a record."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from harness.core.documents import Document
from harness.sources.layout.draft import Draft
from harness.sources.plain import text_of

_DELIMITERS = "\t;,|"
_DECLARED = re.compile(r"\"?sep=(.)\"?[,;\t]*\n", re.IGNORECASE)


def read_csv(data: bytes, media_type: str = "") -> Document:
    text = text_of(data, media_type)
    csv.field_size_limit(1 << 30)
    if declared := _DECLARED.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(text[:200_000], candidate))
    draft = Draft()
    draft.add_sheet(dict(enumerate(_rows(text, delimiter), 1)))
    return draft.finish()


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _regularity(text: str, delimiter: str) -> float:
    """How many rows this delimiter cuts into the same number of cells."""
    widths = Counter(len(row) for row in islice(_rows(text, delimiter), 100) if len(row) > 1)
    # A single column is read as comma-separated.
    return max(widths.values(), default=0.5 if delimiter == "," else 0)


def read_json(data: bytes, media_type: str = "") -> Document:
    """JSON, JSON Lines or a notebook. What does not parse, such as JSON with comments, is text."""
    text = text_of(data, media_type)
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
    try:
        values = [("$", decoder.decode(text))]
    except ValueError:
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        try:
            values = [(f"line {number}", decoder.decode(line)) for number, line in lines]
        except ValueError:
            return Document(text)
    draft = Draft()
    for place, value in values:
        match value:
            case {"nbformat": _, "cells": [*cells]}:
                _add_notebook(draft, cells)
            case _:
                _add_value(draft, value, place, "")
    return draft.finish()


def _add_notebook(draft: Draft, cells: list[Any]) -> None:
    for number, cell in enumerate(cells, 1):
        draft.place = f"cell {number}"
        outputs = [
            output.get("text") or output.get("data", {}).get("text/plain", "")
            for output in cell.get("outputs", ())
        ]
        for part in (cell.get("source", ""), *outputs):
            for paragraph in "".join(part).split("\n\n"):
                draft.add(paragraph)


def _add_value(draft: Draft, value: Any, path: str, name: str) -> None:
    draft.place = path
    if isinstance(value, dict):
        fields = [f"{key}: {text}" for key, item in value.items() if (text := _flat(item))]
        draft.add("; ".join(fields))
        for key, item in value.items():
            if _flat(item) is None:
                _add_value(draft, item, f"{path}.{key}", key)
    elif (text := _flat(value)) is None:
        for index, item in enumerate(value):
            _add_value(draft, item, f"{path}[{index}]", name)
    elif text:
        draft.add(f"{name}: {text}" if name else text)


def _flat(value: Any) -> str | None:
    """The text of a scalar or of a short list of words; None for what needs its own paragraphs."""
    if isinstance(value, list):
        short = len(value) <= 20 and all(isinstance(v, str) and len(v) <= 30 for v in value)
        return ", ".join(value) if short else None
    if isinstance(value, dict):
        return None
    return value if isinstance(value, str) else json.dumps(value)
