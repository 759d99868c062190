"""The host's answers to queries over the table, in words."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.core.questions import Question
from harness.core.text import count, one_line
from harness.journal.evidence import Finding
from harness.journal.followups import Figure
from harness.research import query
from harness.research.cells import Cell, CellState
from harness.research.grid import Grid, Row
from harness.steering.selectors import COMPARISON

_VALUES_NAMED = 12
_ROWS_NAMED = 8
_CELLS_NAMED = 12
_VALUE_LENGTH = 100  # characters


@dataclass(frozen=True, slots=True)
class Query:
    """What `cockpit table` takes: comparisons that a row must meet, and columns by name."""

    where: tuple[str, ...] = ()
    count: str = ""
    sort: str = ""

    @property
    def flags(self) -> str:
        given = [("--where", selector) for selector in self.where]
        given += [("--count", self.count), ("--sort", self.sort)]
        return " ".join(f"{flag} {shlex.quote(value)}" for flag, value in given if value)


@dataclass(frozen=True, slots=True)
class Result:
    """A query's figure, the columns that it used, and the best quotes of the rows that it names."""

    figure: Figure
    columns: tuple[str, ...]
    evidence: tuple[Finding, ...]


def narrowed(table: Grid, where: Sequence[str]) -> Grid:
    """The rows that meet every comparison and are not excluded."""
    rows = [row for row in table.rows if not row.exclusion]
    for selector in where:
        rows = list(filter(query.row_test(table.questions, selector), rows))
    return Grid(table.questions, tuple(rows))


def columns_of(table: Grid, asked: Query) -> list[Question]:
    """The columns that a query names. Raises `UsageError` if it is not one that the host takes."""
    names = []
    for selector in asked.where:
        if (comparison := COMPARISON.fullmatch(selector)) is None:
            raise UsageError(f"“{one_line(selector, 60)}” is not a comparison such as Q1=yes")
        query.row_test(table.questions, selector)
        names.append(comparison["question"])
    names += filter(None, [asked.count, asked.sort.removeprefix("-")])
    return list(dict.fromkeys(query.question_named(table.questions, name) for name in names))


def work_out(table: Grid, asked: Query) -> Result:
    whole, chosen = narrowed(table, ()), narrowed(table, asked.where)
    columns = columns_of(table, asked)
    sources = count(len(whole.rows), "source")
    if asked.where:
        sentences = [f"{' and '.join(asked.where)} in {len(chosen.rows):,} of {sources}"]
    else:
        sentences = [f"Over all {sources}"]
    if asked.count:
        sentences.append(_counts(chosen, asked.count))
    named: Sequence[Row] = ()
    if chosen.rows and (asked.sort or not asked.count):
        named = (query.sorted_by(chosen, asked.sort) if asked.sort else chosen).rows[:_ROWS_NAMED]
        sentences.append(_listing(chosen, named, columns, asked.sort))
    sentences += (_column_in_words(whole, question) for question in columns)
    cells = [row.cells[table.questions.index(question)] for row in named for question in columns]
    return Result(
        Figure(". ".join(sentences) + ".", asked.flags),
        tuple(question.id for question in columns),
        tuple(cell.findings[0] for cell in cells if cell.findings),
    )


def of_row(table: Grid, row: Row) -> Figure | None:
    """One source's values and corrections, the corrections first. None if it has neither."""
    pairs = zip(table.questions, row.cells, strict=True)
    filled = [(question, cell) for question, cell in pairs if cell.values or cell.by == "person"]
    filled.sort(key=lambda pair: pair[1].by != "person")
    cells = "; ".join(
        f"{one_line(question.wording, 80)} {_value(cell)}"
        for question, cell in filled[:_CELLS_NAMED]
    )
    id = row.step.id
    return Figure(f"{_name(row)}: {cells}.", Query((id,)).flags, id) if filled else None


def _counts(table: Grid, name: str) -> str:
    counts = query.count(table, name)
    parts = [
        f"{one_line(each.value, _VALUE_LENGTH)} in {each.count:,}"
        + (f" ({each.unsure:,} unsure)" if each.unsure else "")
        for each in counts[:_VALUES_NAMED]
    ]
    if rest := counts[_VALUES_NAMED:]:
        parts.append(count(len(rest), "other value"))
    return f"{query.question_named(table.questions, name).id} is {', '.join(parts) or 'empty'}"


def _listing(table: Grid, named: Sequence[Row], columns: Sequence[Question], sort: str) -> str:
    places = [table.questions.index(question) for question in columns]
    rows = [f"{_name(row)}: {', '.join(_value(row.cells[p]) for p in places)}" for row in named]
    if rest := len(table.rows) - len(named):
        rows.append(f"and {rest:,} more")
    if not sort:
        return "; ".join(rows)
    order = "highest" if sort.startswith("-") else "lowest"
    return f"By {sort.removeprefix('-')}, {order} first: {'; '.join(rows)}"


def _column_in_words(table: Grid, question: Question) -> str:
    """What a column asks, and how many of its cells a count cannot rely on."""
    labels = Counter(c.label for c in table.column(question) if c.state != CellState.FOUND)
    open_cells = [f"{label} in {number:,}" for label, number in labels.most_common()]
    caveat = f" ({', '.join(open_cells)})" if open_cells else ""
    return f"{question.id} asks “{one_line(question.wording, 120)}”{caveat}"


def _name(row: Row) -> str:
    return f"{row.step.id} {one_line(row.step.source, 80)}"


def _value(cell: Cell) -> str:
    text = one_line(cell.text, _VALUE_LENGTH)
    return f"{text} (set by a person)" if cell.by == "person" else text
