"""A table's rows as text, each cell under its column's name. A name in doubt is not given.

A merged cell is expected in every position that it covers.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, zip_longest

Row = Sequence[str]

# The bullet or the number of a list that is set as a table.
_MARKER = re.compile(r"\(?\w{1,4}\)|\w\.|[\d.]+\.|[^\w#%]")
# An amount, a date or a time, perhaps with a unit. Also a formula that stands for one.
_FIGURE = re.compile(r"(?:[A-Z]{3} )?\W{0,3}\d[\d\W]*(?:[^\W\d]\S{0,11}(?: \S+)?)?|=.+")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/–]\d+){0,2}")
_DIGITS = re.compile(r"[-+−(]?\d[\d.,\s]*\)?")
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
    return _lines(rows[:end], ()) + _lines(rows[end:], _names(rows[titles:end]))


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
    for block in _blocks(rows):
        if not names or not _continues(block[0], body):
            block = _without_copies(block)
        end = titles = _count_titles(block)
        if titles < len(block):
            if header_rows := _judge_header(block[titles:], is_usual=not body):
                end += header_rows
                names = _names(block[titles:end])
            elif body and not _continues(block[titles], body):
                names = ()
            body = block[end:]
        lines += _lines(block[:end], ()) + _lines(block[end:], names)
    return lines


def _without_copies(rows: Sequence[Row]) -> Sequence[Row]:
    """Empty each column that only repeats the one before, since every row merges the two."""
    if len(rows) < 2 or not any(left == right != "" for left, right in pairwise(rows[-1])):
        return rows
    columns = list(zip_longest(*rows, fillvalue=""))
    empty = ("",) * len(rows)
    rest = [
        empty if right == left and len(set(left)) > 1 else right
        for left, right in pairwise(columns)
    ]
    return list(zip(columns[0], *rest, strict=True))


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
    columns = [[cell for cell in column if cell] for column in zip_longest(*body, fillvalue="")]
    named = [(name, cells) for name, cells in zip(first, columns, strict=False) if name and cells]
    if any(name in cells for name, cells in named[1:]) and len(body) <= _MOST_KEYS:
        return 0
    if any(_PERIOD.fullmatch(name) and _PERIOD.fullmatch(cells[0]) for name, cells in named):
        return 0
    is_pairs = sum(map(bool, columns)) <= 2
    if any(_is_one_measure(cells) if is_pairs else _are_figures(cells) for _, cells in named):
        return 1
    if len(body) > _MOST_KEYS:
        return int(is_usual)
    # Keys and values, two pairs to a row, have figures among the words of every second column.
    is_form = len(named) == 4 and all(any(map(_is_figure, cells)) for _, cells in named[1::2])
    return int(is_usual and not is_pairs and not is_form)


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


def _lines(rows: Sequence[Row], names: Row) -> list[str]:
    return [_line(row, names) for row in rows]


def _line(row: Row, names: Row) -> str:
    if len(row) > 1 and row[0] == row[1] != "" and _is_title(row) and not _is_figure(row[0]):
        return row[0]  # merged across the table
    pairs = zip_longest(names, row, fillvalue="")
    cells = [f"{name.removesuffix(':')}: {cell}" if name else cell for name, cell in pairs if cell]
    if not names and len(cells) > 1 and (cells[0].endswith(":") or _MARKER.fullmatch(cells[0])):
        cells[:2] = [f"{cells[0]} {cells[1]}"]
    return "; ".join(cells)


def _is_title(row: Row) -> bool:
    return len(set(row) - {""}) < 2


def _is_figure(cell: str) -> bool:
    return _FIGURE.fullmatch(cell) is not None


def _are_figures(cells: Sequence[str]) -> bool:
    return sum(map(_is_figure, cells)) > 0.7 * len(cells)


def _is_one_measure(cells: Sequence[str]) -> bool:
    """Whether a column holds figures in one unit, as the values beside keys seldom do."""
    units = [_DIGITS.sub("", cell) for cell in cells if _is_figure(cell) and cell[0] != "="]
    return len(set(units)) == 1 and sum(map(_is_figure, cells)) > 0.9 * len(cells)


def _figure_columns(rows: Sequence[Row]) -> set[int]:
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    return {index for index, column in columns if _are_figures(list(filter(None, column)))}
