"""Telling blocks of text that stand side by side, such as two addresses, from a table."""

import re
from collections.abc import Sequence
from itertools import pairwise

from harness.sources.pdf.lines import Line, TextRun, step
from harness.sources.pdf.tables import Box, column_at, in_columns

Block = list[TextRun]  # from the top down

_HEADING = re.compile(r".+:|[A-Z]\w+ (?:to|To|TO)")  # "Supplier:", "Ship to"
_LABEL = re.compile(r"[^\W\d][\w ]{0,20}:")
_WORD = re.compile(r"[^\W\d]{4}")
_DIGIT = re.compile(r"\d")
_MOST_BLOCKS, _MOST_LINES = 3, 16
_CLOSE = 1.7  # the greatest step between the lines of a paragraph


def find_blocks(lines: Sequence[Line], rules: Sequence[Box], stored: str) -> tuple[int, list[str]]:
    """How many of the first lines are blocks side by side, if any, and the text of each.

    `stored` is the page's text in the order in which it is drawn.
    """
    if len(lines) < 2 or (len(lines[0]) == 1 and step(lines[0], lines[1]) > 1):
        return 0, []
    lines, columns = in_columns(lines)
    if not 1 < len(columns) <= _MOST_BLOCKS or len(lines) > _MOST_LINES:
        return 0, []
    blocks: list[Block] = [[] for _ in columns]
    for line in lines:
        for run in line:
            blocks[column_at(columns, run.left)].append(run)
    if not all(map(_could_be_block, blocks)) or _has_ruled_rows(lines, columns[1][0], rules):
        return 0, []
    if (
        all(_HEADING.fullmatch(block[0].text) for block in blocks)
        or any(map(_repeats_a_label, lines))
        or _are_out_of_step(lines, blocks)
        or _are_drawn_in_turn(blocks, stored)
    ):
        return len(lines), [" ".join(run.text for run in block) for block in blocks]
    return 0, []


def _could_be_block(block: Block) -> bool:
    """Whether a column has several lines, and is not mostly figures."""
    figures = [run for run in block[1:] if _DIGIT.search(run.text) and not _WORD.search(run.text)]
    return len(block) > 1 and len(figures) <= (len(block) - 1) / 2


def _has_ruled_rows(lines: Sequence[Line], edge: float, rules: Sequence[Box]) -> bool:
    """Whether a rule crosses the gutter anywhere below the headings."""
    top, bottom = lines[1][0].y, lines[-1][0].y
    return any(bottom < rule.top < top and rule.left < edge - 8 < rule.right for rule in rules)


def _repeats_a_label(line: Line) -> bool:
    """Whether each side has the same label, as where two parties sign."""
    labels = [found[0] for run in line if (found := _LABEL.match(run.text))]
    return len(labels) == len(line) > 1 and len(set(labels)) == 1


def _are_out_of_step(lines: Sequence[Line], blocks: Sequence[Block]) -> bool:
    """Whether each is set closely on baselines of its own."""
    return sum(len(line) > 1 for line in lines) < len(lines) / 3 and all(map(_is_close, blocks))


def _are_drawn_in_turn(blocks: Sequence[Block], stored: str) -> bool:
    """Whether the file has each block in one piece, where a table's cells would come by row.

    Some programs draw a table by column, so what may be keys and their values does not count.
    """
    if not all(len(block) > 2 and _is_close(block[1:]) for block in blocks):
        return False
    keys = [run.text for run in blocks[0]]
    are_keys = all(key.endswith(":") for key in keys[1:]) or not any(map(_DIGIT.search, keys))
    are_numbered = all(map(_DIGIT.search, keys[1:]))
    drawn = "".join(stored.split())
    texts = ("".join(word for run in block for word in run.text.split()) for block in blocks)
    return not are_keys and not are_numbered and all(text in drawn for text in texts)


def _is_close(block: Block) -> bool:
    return all(upper.y - lower.y < _CLOSE * lower.size for upper, lower in pairwise(block))
