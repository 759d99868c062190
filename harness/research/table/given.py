"""Reading what a person types for a cell: values, a caveat, or the fields of rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.core.errors import UsageError
from harness.core.questions import Question
from harness.core.settings import checked_text
from harness.core.text import count, one_line
from harness.journal.research.evidence import Item
from harness.research import values
from harness.research.table import query
from harness.research.table.cells import SEPARATOR, Cell

_BETWEEN_FIELDS = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, slots=True)
class TextSpan:
    """Characters `start` to `end` of a stored `document`: a quote, even one that stands twice."""

    document: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Given:
    """What a person gives for a cell, or for its `row`, counted from 1.

    With no value, caveat or quote, the source does not say, or has no such row.
    A `caveat` of None leaves a row's own as it is. A value that is an `Item` brings its own,
    and may bring the findings that were shown with it.
    """

    values: Sequence[str | Mapping[str, str] | Item] = ()
    quotes: Sequence[str | TextSpan] = ()
    note: str = ""
    caveat: str | None = None
    row: int | None = None

    @property
    def is_empty(self) -> bool:
        clears_caveat = self.row is not None and self.caveat is not None
        return not (self.values or self.quotes or (self.caveat or "").strip() or clears_caveat)

    def items(self, question: Question, cell: Cell) -> list[Item]:
        """The items that take the place of the cell's, or of its row, in normal form."""
        if self.row is None:
            blank = self._with_caveat(Item())
            items = [_changed(question, blank, value) for value in self.values] or [blank]
            items = [self._with_support(item, cell) for item in items]
        else:
            items = self._row(question, cell, self.row)
        items = [item for item in items if item.text]
        if question.fields:  # An invoice may have two lines that are alike.
            return items
        return list({item.text: item for item in items}.values())

    def _with_caveat(self, item: Item) -> Item:
        return (
            item if self.caveat is None else replace(item, caveat=_optional(self.caveat, "caveat"))
        )

    def _with_support(self, item: Item, cell: Cell) -> Item:
        """A value that stays as it was keeps its working, and its passages unless others come."""
        for known in cell.items:
            if item.bare and known.bare == item.bare:
                findings = item.findings or (() if self.quotes else known.findings)
                working = "" if known.missing else known.working
                return replace(item, findings=findings, working=working)
        return item

    def _row(self, question: Question, cell: Cell, number: int) -> list[Item]:
        if not question.needs_model:
            raise UsageError(f"{question.id} asks for neither rows nor a list: set the whole cell")
        held = len(cell.items)
        if not 1 <= number <= held + bool(self.values):
            raise UsageError(
                f"there is no row {number}: the cell has {count(held, 'row')},"
                f" and values for row {held + 1} add one"
            )
        if len(self.values) > 1 and not question.fields:
            raise UsageError("an entry of a list takes one value: put its words in quotes")
        if self.is_empty:
            return []
        before = cell.items[number - 1] if number <= held else Item()
        item = self._with_caveat(before)
        for value in self.values:
            item = _changed(question, item, value)
        working = item.working if item.bare == before.bare else ""
        return [replace(item, working=working, doubt=None, missing=())]


def as_typed(question: Question, item: Item) -> str:
    """An item's value as a person would type it. A row has `|` between its fields."""
    fields = (item.fields.get(field.name, "").replace("|", "\\|") for field in question.fields)
    return " | ".join(fields) if item.fields else item.value


def _changed(question: Question, item: Item, value: str | Mapping[str, str] | Item) -> Item:
    """Put a value, or some of a row's fields, into an item."""
    if isinstance(value, Item):
        caveat = _optional(value.caveat, "caveat")
        item = replace(item, caveat=caveat, findings=value.findings or item.findings)
        if value.bare in ("", item.bare):
            return item
        value = value.fields or value.value
    if question.fields:
        fields = _split_fields(question, value) if isinstance(value, str) else value
        return _with_fields(question, item, fields)
    if not isinstance(value, str):
        raise UsageError(f"{question.id} does not ask for rows: give each value as text")
    normal, rest = _parted(question, value)
    return _qualified(replace(item, value=normal), rest)


def _with_fields(question: Question, item: Item, given: Mapping[str, str]) -> Item:
    types = {field.name: field.type for field in question.fields}
    fields = {**dict.fromkeys(types, ""), **item.fields}
    for name, text in given.items():
        if name not in types:
            raise UsageError(f"{question.id} has no field “{name}”; it has {', '.join(types)}")
        as_question = Question(question.number, f"[{types[name]}]")
        fields[name], rest = _parted(as_question, text) if text.strip() else ("", "")
        item = _qualified(item, rest and f"{name}: {rest}")
    if not any(fields.values()):
        raise UsageError("the row is empty")
    return replace(item, fields=fields)


def _qualified(item: Item, words: str) -> Item:
    caveats = dict.fromkeys(filter(None, [words, item.caveat]))
    return replace(item, caveat=SEPARATOR.join(caveats))


def _split_fields(question: Question, text: str) -> dict[str, str]:
    """Read `towing | 400 EUR`, which has every field in order, or `amount=400 EUR`."""
    names = [field.name for field in question.fields]
    name, equals, value = text.partition("=")
    for known in names:
        if equals and known.casefold() == name.strip().casefold():
            return {known: value}
    parts = [part.replace("\\|", "|") for part in _BETWEEN_FIELDS.split(text)]
    if len(parts) != len(names):
        raise UsageError(
            f"“{one_line(text, 60)}” is not a row of {question.id}:"
            f" write “{' | '.join(names)}”, or one field as “{names[-1]}=…”"
        )
    return dict(zip(names, parts, strict=True))


def _parted(question: Question, text: str) -> tuple[str, str]:
    """The value in its normal form and any other words, or `UsageError` if there is no value."""
    text = checked_text(text, "value")
    if question.choices:
        for choice in question.choices:
            if choice.casefold() == text.casefold():
                return choice, ""
        raise UsageError(f"{question.id} takes {' or '.join(question.choices)}, not “{text}”")
    value, rest = values.parted(question.type, text)
    if value and rest:
        return value, rest
    try:
        return query.normal_value(question, text), ""
    except UsageError as error:
        raise UsageError(f"{error}, or give these words as a caveat") from None


def _optional(text: str, name: str) -> str:
    return checked_text(text, name) if text.strip() else ""
