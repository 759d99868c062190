"""Keeping a Jupyter notebook one that opens."""

import json
from pathlib import Path

from harness.core.errors import CockpitError

_ADVICE = (
    "A cell's source is a list of JSON strings, one for each line:"
    ' write a quote as \\", a backslash as \\\\ and a line end as \\n'
)


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def refuse_broken(before: bytes | None, after: bytes) -> None:
    """Refuse to break a notebook or to make a broken one. One that is broken may be mended."""
    was_broken = before and before.strip() and _fault(before)
    if not was_broken and (fault := _fault(after)):
        raise CockpitError(f"the notebook would no longer open: {fault}. {_ADVICE}")


def _fault(data: bytes) -> str:
    try:
        notebook = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        return f"it would not be JSON ({error})"
    match notebook:
        case {"cells": list(cells)}:
            bad = (number for number, cell in enumerate(cells, 1) if not _is_cell(cell))
            number = next(bad, None)
            return f"cell {number} would lack a `cell_type` or a `source` of text" if number else ""
        case {"worksheets": list()}:  # The format before version 4.
            return ""
    return "it would have no list of `cells`"


def _is_cell(cell: object) -> bool:
    match cell:
        case {"cell_type": str(), "source": str()}:
            return True
        case {"cell_type": str(), "source": list(lines)}:
            return all(isinstance(line, str) for line in lines)
    return False
