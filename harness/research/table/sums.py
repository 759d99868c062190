"""Adding up a column, or one field of its rows, and saying what was left out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from enum import StrEnum

from harness.core.errors import UsageError
from harness.core.questions import Field, Question, ValueType
from harness.core.text import count, one_line, some
from harness.journal.research.evidence import Item
from harness.research.table.cells import SEPARATOR, Cell, CellState, Grid, Row
from harness.research.table.query import question_named

_ADDABLE = ("number", "money", "duration")
_QUANTITY = re.compile(r"(?P<amount>-?\d+(?:\.\d+)?)(?: (?P<unit>[A-Za-z]+))?")
_NO_GROUP = "(no value)"


class Why(StrEnum):
    """Why something is in no sum."""

    NOT_READ = "not read"
    PART_NOT_READ = "part not read"
    BLANK = "blank"
    UNSURE = "unsure"
    CAVEAT = "caveat"
    NO_AMOUNT = "no plain amount"


@dataclass(frozen=True, slots=True)
class Sum:
    """The sum of `count` values of one group, all in one currency or unit."""

    group: str
    amount: Decimal
    unit: str
    count: int

    @property
    def text(self) -> str:
        figure = f"{self.amount:f} {self.unit}".rstrip()
        group = f"{self.group}: " if self.group else ""
        return f"{group}{figure} ({count(self.count, 'value')})"


@dataclass(frozen=True, slots=True)
class LeftOut:
    """A cell or a row that is in no sum. `text` is what it says, if anything."""

    step: str
    why: Why
    text: str = ""


@dataclass(frozen=True, slots=True)
class Totals:
    """A column's sums, and all that they leave out."""

    sums: tuple[Sum, ...]
    left_out: tuple[LeftOut, ...]

    def lines(self) -> list[str]:
        """A line for each sum, then one for each reason to leave something out."""
        lines = [each.text for each in self.sums] or ["No value can be added."]
        for why in Why:
            if left := [each for each in self.left_out if each.why == why]:
                named = [f"{each.step} {one_line(each.text, 60)}".rstrip() for each in left]
                lines.append(f"Left out, {why} ({len(left):,}): {some(named)}")
        return lines

    def to_json(self) -> dict[str, object]:
        """An amount is a string, so that no digit is lost."""
        return {
            "sums": [asdict(each) | {"amount": f"{each.amount:f}"} for each in self.sums],
            "left_out": [asdict(each) | {"why": each.why.name.lower()} for each in self.left_out],
        }


@dataclass(frozen=True, slots=True)
class _Column:
    """A question and its place in the table, or one field of its rows."""

    question: Question
    index: int
    field: Field | None = None

    @property
    def type(self) -> ValueType:
        return self.field.type if self.field else self.question.type

    def value(self, item: Item) -> str:
        return item.fields.get(self.field.name, "") if self.field else item.value


def total(table: Grid, name: str, by: str | None = None) -> Totals:
    """Add up `Q4` or `Q3.amount`, with a sum for each currency or unit and each value of `by`.

    Only values that are found, and have no caveat, go into a sum. The caveat of a number is as a
    rule its unit, so numbers are added to those that have the same one.
    """
    added = _added_column(table.questions, name)
    grouping = _grouping_column(table.questions, by, added) if by else None
    amounts: dict[tuple[str, str], list[Decimal]] = defaultdict(list)
    spellings: dict[str, str] = {}
    left_out: list[LeftOut] = []
    for row in table.rows:
        cell = row.cells[added.index]
        left_out += (LeftOut(row.step.id, why) for why in _lacks(cell, added))
        for item in cell.items:
            if why := _fault(cell, item, added):
                left_out.append(LeftOut(row.step.id, why, item.text))
                continue
            group = ""
            if grouping:
                group = _group(row, item, grouping)
                group = spellings.setdefault(group.casefold(), group)
            amount, unit = _quantity(item, added)
            amounts[group, unit].append(amount)
    sums = (
        Sum(group, sum(each, Decimal()), unit, len(each))
        for (group, unit), each in sorted(amounts.items())
    )
    return Totals(tuple(sums), tuple(left_out))


def questions_used(questions: Sequence[Question], name: str, by: str | None) -> list[Question]:
    """The questions that such a `total` reads. Raises `UsageError` where that would."""
    added = _added_column(questions, name)
    grouping = [_grouping_column(questions, by, added)] if by else []
    return [column.question for column in (added, *grouping)]


def _lacks(cell: Cell, added: _Column) -> Iterator[Why]:
    """What the cell may be missing, besides the items that it has."""
    if cell.state == CellState.NOT_READ:
        yield Why.NOT_READ
    elif not cell.items and cell.state == CellState.NOT_MENTIONED:
        yield Why.BLANK
    elif not cell.items:
        yield Why.NO_AMOUNT if cell.state in (CellState.FOUND, CellState.MATCHED) else Why.UNSURE
    elif added.field and (cell.extent or cell.gaps):
        yield Why.PART_NOT_READ


def _fault(cell: Cell, item: Item, added: _Column) -> Why | None:
    """Why the item cannot be added. One doubtful row casts no doubt on the others."""
    is_sure = item.doubt is None if added.field else cell.state == CellState.FOUND
    if not is_sure or cell.outdated:
        return Why.UNSURE
    if not _QUANTITY.fullmatch(added.value(item)):
        return Why.NO_AMOUNT if added.value(item) or item.caveat else Why.BLANK
    if item.caveat and added.type != "number":
        return Why.CAVEAT
    return None


def _quantity(item: Item, added: _Column) -> tuple[Decimal, str]:
    """An item's amount and its unit. A month has no fixed length, so no unit becomes another."""
    found = _QUANTITY.fullmatch(added.value(item))
    assert found
    unit = found["unit"] or ""
    if added.type == "duration":
        unit = unit.removesuffix("s") + "s"
    return Decimal(found["amount"]), f"{unit} {item.caveat}".strip()


def _group(row: Row, item: Item, grouping: _Column) -> str:
    """The group of an item. A cell of several values is one group, so nothing is added twice."""
    if grouping.field:
        return grouping.value(item) or _NO_GROUP
    cell = row.cells[grouping.index]
    if not cell.items:
        return _NO_GROUP
    group = SEPARATOR.join(sorted(each.text for each in cell.items))
    return group if cell.state == CellState.FOUND and not cell.outdated else f"{group} (unsure)"


def _added_column(questions: Sequence[Question], name: str) -> _Column:
    """The column to add. Of rows that have just one field with amounts, that is the one meant."""
    column = _column(questions, name)
    if column.type in _ADDABLE:
        return column
    label = column.question.label
    fields = [field for field in column.question.fields if field.type in _ADDABLE]
    if len(fields) == 1 and not column.field:
        return _Column(column.question, column.index, fields[0])
    if fields:
        raise UsageError(f"say which to add: {', '.join(f'{label}.{f.name}' for f in fields)}")
    raise UsageError(f"{label} has no number, money or duration to add")


def _grouping_column(questions: Sequence[Question], name: str, added: _Column) -> _Column:
    column = _field(added, name) or _column(questions, name)
    if column.question.fields and not (column.field and column.question == added.question):
        raise UsageError("group by a column without rows, or by a field of the rows that are added")
    return column


def _column(questions: Sequence[Question], name: str) -> _Column:
    """The column that `Q4`, `Fees` or `Fees.amount` names."""
    wanted = one_line(name).casefold()
    for index, question in enumerate(questions):
        for prefix in (f"{question.id}.".casefold(), f"{question.label}.".casefold()):
            if question.fields and wanted.startswith(prefix):
                if column := _field(_Column(question, index), wanted.removeprefix(prefix)):
                    return column
                fields = ", ".join(field.name for field in question.fields)
                raise UsageError(f"there is no field “{one_line(name, 60)}”; there are {fields}")
    question = question_named(questions, name)
    return _Column(question, questions.index(question))


def _field(rows: _Column, name: str) -> _Column | None:
    for field in rows.question.fields:
        if field.name.casefold() == one_line(name).casefold():
            return _Column(rows.question, rows.index, field)
    return None
