"""A table's rows as text, each cell under its column's name. A name in doubt is not given.

A row without names keeps its blank cells, as in "Night watch; ; Staffed", so that each value can
be counted to its column. A merged cell is expected in every position that it covers.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, zip_longest

from harness.sources.layout.looks import BLACKED_OUT

Row = Sequence[str]


class Merged(str):
    """The text of a cell that the file says is one with the cell to its left."""

    __slots__ = ()


# The bullet or the number of a list that is set as a table.
_MARKER = re.compile(r"\(?\w{1,4}\)|\w\.|[\d.]+\.|[^\w#%]")
# An amount, a date or a time, perhaps with a unit. Also a formula that stands for one.
_FIGURE = re.compile(r"(?:[A-Z]{3} )?\W{0,3}\d[\d\W]*(?:[^\W\d]\S{0,11}(?: \S+)?)?|=.+")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/–]\d+){0,2}")
_DIGITS = re.compile(r"[-+−(]?\d[\d.,\s]*\)?")
_TOTAL = re.compile(
    r"(?:(?:sub|grand|net)[- ]?)?totals?\b|(?:vat|gst|(?:sales )?tax|balance|amount due)\b", re.I
)
_LONGEST_NAME = 60
_SAMPLE_ROWS = 50
_MOST_KEYS = 30  # A longer table is not one of keys and values.


def table_lines(rows: Sequence[Row], header_rows: int | None = None) -> list[str]:
    """One line for each row. `header_rows` is what the format declares, or None to judge it."""
    rows = _without_copies(rows)
    titles = _count_titles(rows)
    if header_rows is None and _has_empty_corner(rows):
        titles, header_rows = 0, 1
    elif header_rows is None:
        header_rows = _judge_header(rows[titles:], is_usual=False)
    else:
        titles = min(titles, max(header_rows - 1, 0))
        header_rows -= titles
        if header_rows == 1:  # Of two header rows, often only the first is declared.
            header_rows = max(_judge_header(rows[titles:], is_usual=True), 1)
    end = titles + header_rows
    return _lines(rows, titles, end, _names(rows[titles:end]), _filled_columns(rows[titles:]))


def stacked_tables(rows: Sequence[Row]) -> list[list[Row]]:
    """Drop the empty rows, and start a new table where a row of names follows one."""
    tables: list[list[Row]] = [[]]
    for above, row in pairwise([(), *rows]):
        has_body = len(tables[-1]) > 1
        if has_body and not any(above) and _could_be_names(row) and _figure_columns(tables[-1][1:]):
            tables.append([])
        if any(row):
            tables[-1].append(row)
    return tables


def sheet_lines(rows: Sequence[Row]) -> list[str]:
    """One line for each row of a sheet, which may hold several tables, one under another."""
    lines: list[str] = []
    names: Row = ()
    body: Sequence[Row] = ()
    columns: set[int] = set()
    for block in _blocks(rows):
        if not names or not _continues(block[0], body):
            block = _without_copies(block)
        end = titles = _count_titles(block)
        if titles < len(block):
            if header_rows := _judge_header(block[titles:], is_usual=not body):
                end += header_rows
                names, columns = _names(block[titles:end]), set()
            elif body and not _continues(block[titles], body):
                names = ()
            body = block[end:]
        columns |= _filled_columns(block[titles:])
        lines += _lines(block, titles, end, names, columns)
    return lines


def _without_copies(rows: Sequence[Row]) -> Sequence[Row]:
    """Empty each column that has no cell of its own, being merged with the one before."""
    if not any(isinstance(cell, Merged) for row in rows for cell in row):
        return rows
    own = _filled_columns(rows)
    return [[cell if index in own else "" for index, cell in enumerate(row)] for row in rows]


def _filled_columns(rows: Sequence[Row]) -> set[int]:
    return {index for row in rows for index in _own_cells(row)}


def _own_cells(row: Row) -> list[int]:
    """The columns in which a row's filled cells begin."""
    return [index for index, cell in enumerate(row) if cell and not isinstance(cell, Merged)]


def _has_empty_corner(rows: Sequence[Row]) -> bool:
    """Whether names run along the top and down the side, as in the data of a chart."""
    if len(rows) < 2 or len(set(rows[0])) < max(len(rows[1]), 2):
        return False
    return not rows[0][0] and all(row and row[0] for row in rows[1:])


def _blocks(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Cut a sheet at its empty rows, and where words interrupt its columns of figures."""
    if not any(any(upper) and any(lower) for upper, lower in pairwise(rows)):
        yield rows  # double-spaced
        return
    for _, group in groupby(rows, key=any):
        block, start = list(group), 0
        for index in range(2, len(block) - 1):
            if _interrupts(block[index - 1], block[index], block[index + 1]):
                yield block[start:index]
                start = index
        yield block[start:]


def _interrupts(above: Row, row: Row, below: Row) -> bool:
    if any(map(_is_figure, row)) or not any(map(_is_figure, below)):
        return False
    words = [cell for upper, cell in zip(above, row, strict=False) if _is_figure(upper)]
    if _is_title(above):
        return _could_be_names(row) and len(set(row)) >= len(below)
    return len(set(words)) == len(words) > 1 and all(words)


def _continues(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row has its figures in the columns where the table above has them."""
    figures = _figure_columns(body[-_SAMPLE_ROWS:])
    return bool(figures) and _figure_columns([row]) == figures


def _count_titles(rows: Sequence[Row]) -> int:
    """How many rows stand above the table itself: those much emptier than the rest."""
    widths = sorted(sum(map(bool, row)) for row in rows[:_SAMPLE_ROWS] if any(row))
    usual = widths[len(widths) * 3 // 4] if widths else 0
    for index, row in enumerate(rows):
        has_corner = len(row) > 1 and not row[0] and any(row)
        is_full = sum(map(bool, row)) > usual / 2 or (has_corner and len(set(row)) > 2)
        if is_full and not _is_title(row):
            return index
    return len(rows)


def _judge_header(rows: Sequence[Row], is_usual: bool) -> int:
    """How many rows name the columns. `is_usual` where a header is the custom, as in a CSV file."""
    if len(rows) < 2 or not _could_be_names(rows[0]):
        return 0
    first, body = rows[0], [row for row in rows[1 : _SAMPLE_ROWS + 1] if any(row)]
    if len(body) > 1 and _is_second_header(first, rows[1]):
        return 2 if _figure_columns(body[1:]) else 0
    columns = [
        [cell for cell in column if cell not in ("", BLACKED_OUT)]
        for column in zip_longest(*body, fillvalue="")
    ]
    named = [(name, cells) for name, cells in zip(first, columns, strict=False) if name and cells]
    if any(name in cells for name, cells in named[1:]) and len(body) <= _MOST_KEYS:
        return 0
    if any(_PERIOD.fullmatch(name) and _PERIOD.fullmatch(cells[0]) for name, cells in named):
        return 0
    is_pairs = sum(map(bool, columns)) <= 2
    if any(_is_one_measure(cells) if is_pairs else _are_figures(cells) for _, cells in named):
        return 1
    if len(body) > 1 and _share_a_mark([cells for _, cells in named[1:]]):
        return 1
    if len(body) > _MOST_KEYS:
        return int(is_usual)
    # Keys and values, two pairs to a row, have figures among the words of every second column.
    is_form = len(named) == 4 and all(any(map(_is_figure, cells)) for _, cells in named[1::2])
    return int(is_usual and not is_pairs and not is_form)


def _share_a_mark(columns: Sequence[Sequence[str]]) -> bool:
    """Whether all these columns hold one same word, as "Yes" in a comparison of plans."""
    return len(columns) > 1 and bool(set(columns[0]).intersection(*columns[1:]))


def _could_be_names(row: Row) -> bool:
    names = [cell for cell in row if cell]
    figures = [name for name in names if _is_figure(name)]
    return (
        len(names) > 1
        and not _MARKER.fullmatch(names[0])
        and all(len(name) <= _LONGEST_NAME or name.endswith("?") for name in names)
        and not any(name.endswith(":") for name in names)
        and (not figures or (len(figures) > 1 and all(map(_PERIOD.fullmatch, figures))))
    )


def _is_second_header(upper: Row, lower: Row) -> bool:
    """Whether `lower` divides the names in `upper`, as "Adult" and "Child" divide "Summer"."""
    spans = [
        index
        for index in range(1, len(lower))
        if lower[index] and (index >= len(upper) or upper[index] in ("", upper[index - 1]))
    ]
    return bool(spans) and _could_be_names(lower)


def _names(header: Sequence[Row]) -> Row:
    rows = [list(row) for row in zip(*zip_longest(*header, fillvalue=""), strict=True)]
    for upper, lower in pairwise(rows):
        # Where cells cannot be merged, a name stands over the first of its columns only.
        for index in range(1, len(upper)):
            if not upper[index] and lower[index] and lower.count(lower[index]) > 1:
                upper[index] = upper[index - 1]
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*rows, strict=True)]


def _lines(rows: Sequence[Row], titles: int, end: int, names: Row, columns: set[int]) -> list[str]:
    """The titles, the header up to `end`, and the body. `columns` are those that the table uses."""
    used = sorted(columns.union(index for index, name in enumerate(names) if name))
    lines = []
    for row in rows[:titles]:
        own = _own_cells(row)
        # With no header under it, what looks like a title may be a sparse row, and keeps its shape.
        is_row = titles == end and len(own) > 1
        lines.append(_line(row, (), sorted({*used, *own}) if is_row else own))
    lines += [_line(row, (), [at for at in used if _at(row, at)]) for row in rows[titles:end]]
    item = max(rows[end : end + _SAMPLE_ROWS], key=lambda row: len(_own_cells(row)), default=())
    figures = _figure_columns([item])
    for row in rows[end:]:
        lines.append(_total_line(row, names, used, figures) or _line(row, names, used))
    return lines


def _line(row: Row, names: Row, columns: Sequence[int]) -> str:
    own = _own_cells(row)
    if len(own) == 1 and isinstance(row[-1], Merged) and row[0] and not _is_figure(row[0]):
        return row[0]  # merged across the table
    needs_blanks = not all(_at(names, index) for index in own)
    cells = []
    for index in columns:
        cell, name = _at(row, index), _at(names, index).removesuffix(":")
        if not name and (cell or needs_blanks):
            cells.append(cell)
        elif cell and not (isinstance(cell, Merged) and names[index] == names[index - 1]):
            cells.append(f"{name}: {cell}")
    while cells and not cells[-1]:
        cells.pop()
    is_label = len(cells) > 1 and (cells[0].endswith(":") or _MARKER.fullmatch(cells[0]))
    if is_label and cells[1] and not names:
        cells[:2] = [f"{cells[0]} {cells[1]}"]
    return "; ".join(cells)


def _total_line(row: Row, names: Row, columns: Sequence[int], figures: set[int]) -> str:
    """The line of a row that sums up the items, or "" for any other row.

    Its label is no value of the column that it stands in. The items have figures in `figures`.
    """
    own = _own_cells(row)
    at = next((index for index in reversed(own) if not _is_figure(row[index])), None)
    if at is None or at == own[-1] or any(_is_figure(row[index]) for index in own if index < at):
        return ""
    label, sums = row[at], [row[index] for index in own if index > at]
    is_total = label.endswith(":") or _TOTAL.match(label) is not None
    is_first = at == own[0]
    if at in figures:  # Any word may label a total there, but only in a row that names no item.
        is_set_apart = is_total or (is_first and at > columns[0] and label[0].isupper())
    else:
        is_set_apart = is_total and is_first and (at > columns[0] or row[at + 1] == label)
    is_one_sum = own[-1] == columns[-1] and all(rate.endswith("%") for rate in sums[:-1])
    if is_set_apart and is_one_sum:
        notes = [row[index] for index in own if index < at]
        return "; ".join([*notes, " ".join([label.removesuffix(":") + ":", *sums])])
    if names and is_total and is_first:
        rest = [index for index in columns if index >= own[1]]
        return f"{label.removesuffix(':')}; {_line(row, names, rest)}"
    return ""


def _at(row: Row, index: int) -> str:
    return row[index] if index < len(row) else ""


def _is_title(row: Row) -> bool:
    return len(set(row) - {""}) < 2


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None and not cell.endswith(":") and not _TOTAL.match(cell)


def _are_figures(cells: Sequence[str]) -> bool:
    return sum(map(_is_figure, cells)) > 0.7 * len(cells)


def _is_one_measure(cells: Sequence[str]) -> bool:
    """Whether a column holds figures in one unit, as the values beside keys seldom do."""
    units = [_DIGITS.sub("", cell) for cell in cells if _is_figure(cell) and cell[0] != "="]
    return len(set(units)) == 1 and sum(map(_is_figure, cells)) > 0.9 * len(cells)


def _figure_columns(rows: Sequence[Row]) -> set[int]:
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    return {index for index, column in columns if _are_figures(list(filter(None, column)))}
