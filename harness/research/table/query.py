"""Filtering, sorting and counting the table by the types of its values."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.errors import UsageError
from harness.core.questions import Question
from harness.core.text import one_line
from harness.journal import steps
from harness.journal.database import Db
from harness.journal.research import spot_checks
from harness.journal.research.evidence import Item
from harness.research import values
from harness.research.table import findings
from harness.research.table.cells import Cell, CellState, Grid, Row
from harness.steering.selectors import COMPARISON, is_about_table, unquoted

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_EXAMPLES = {"date": "2014-05-20", "duration": "3 years", "number": "1250000", "money": "1250 USD"}
_CELL_WORDS: dict[str, Callable[[Cell], bool]] = {
    "found": lambda cell: cell.state == CellState.FOUND,
    "matched": lambda cell: cell.state == CellState.MATCHED,
    "mentioned": lambda cell: cell.state == CellState.FOUND or _has_matching_passage(cell),
    "unsure": lambda cell: cell.state == CellState.UNSURE,
    "unsupported": lambda cell: cell.state == CellState.UNSUPPORTED,
    "not mentioned": lambda cell: cell.state == CellState.NOT_MENTIONED,
    "no matching passage": lambda cell: cell.state == CellState.NOT_MENTIONED,
    "not read": lambda cell: cell.state == CellState.NOT_READ,
    "skimmed": lambda cell: cell.skimmed,
    "unreviewed": lambda cell: cell.needs_review,
}


@dataclass(frozen=True, slots=True)
class ValueCount:
    """In how many cells a value stands, and how many of those are `unsure`."""

    value: str
    count: int
    unsure: int


def question_named(questions: Iterable[Question], name: str) -> Question:
    """The question with this id, number, name or text."""
    questions, wanted = list(questions), one_line(name).casefold()
    for question in questions:
        names = (question.id, str(question.number), question.label, question.text, question.wording)
        if wanted in map(str.casefold, names):
            return question
    ids = ", ".join(question.label for question in questions[:20])
    raise UsageError(f"there is no question “{one_line(name, 60)}”; the run has {ids}")


def normal_value(question: Question, text: str) -> str:
    """A typed value in its normal form, or `UsageError` if the question names another type."""
    normal = values.normalise(question.type, text)
    if normal is None and question.named_type in _EXAMPLES:
        raise _not_of_type(question, text)
    return normal or text


def select(db: Db, selector: str, table: Grid | None = None) -> frozenset[str]:
    """The steps whose rows meet a selector such as `Q2>=2020-01-01`, `unsure` or `excluded`.

    The whole `table` is loaded, unless the caller has it already.
    """
    if selector.lower() == "sampled":
        return frozenset(id for check in spot_checks.latest(db).values() for id in check.steps)
    table = table or findings.as_it_stands(db).table(steps.in_plan_order(db))
    if selector.lower() == "excluded":
        return frozenset(row.step.id for row in table.rows if row.exclusion)
    meets = row_test(table.questions, selector, table.rows)
    return frozenset(row.step.id for row in table.rows if meets(row))


def cells_in_state(db: Db, selectors: Iterable[str]) -> dict[str, frozenset[tuple[str, str]]]:
    """For each selector like `unsure` or `Q2=unsure`, such cells as (step, question).

    Other selectors are left out, and so are the cells that a person has reviewed or excluded.
    """
    wanted = {selector: state for selector in selectors if (state := _state_named(selector))}
    if not wanted:
        return {}
    table = findings.as_it_stands(db).table(steps.in_plan_order(db))
    return {
        selector: frozenset(
            (row.step.id, question.id)
            for row in table.rows
            if not row.exclusion
            for question, cell in zip(table.questions, row.cells, strict=True)
            if column in ("", question.id) and _CELL_WORDS[state](cell) and not cell.reviewed
        )
        for selector, (column, state) in wanted.items()
    }


def _state_named(selector: str) -> tuple[str, str] | None:
    """The id of its question ('' for all) and its state, if the selector is a cell's state."""
    column, word = "", selector
    if (comparison := COMPARISON.fullmatch(selector)) and comparison["sign"] == "=":
        column, word = comparison["question"].upper(), unquoted(comparison["value"])
    state = word.casefold().replace("_", " ")
    return (column, state) if state in _CELL_WORDS and is_about_table(selector) else None


def row_test(
    questions: Sequence[Question], selector: str, rows: Sequence[Row] = ()
) -> Callable[[Row], bool]:
    """The test of a row for a comparison, or for a word such as `unsure`.

    A value must be of its column's type, or an answer that one of the `rows` gives in words.
    """
    if comparison := COMPARISON.fullmatch(selector):
        question = question_named(questions, comparison["question"])
        column, wanted = questions.index(question), unquoted(comparison["value"])
        is_words = any(_says(row.cells[column], wanted) for row in rows)
        test = _comparison(question, comparison["sign"], wanted, is_words)
        return lambda row: test(row.cells[column])
    in_state = _CELL_WORDS[selector.lower()]
    return lambda row: not row.exclusion and any(map(in_state, row.cells))


def sorted_by(table: Grid, name: str) -> Grid:
    """Sort the table by one column, with the largest first for `-Q2`. Blanks go last."""
    question = question_named(table.questions, name.removeprefix("-"))
    column = table.questions.index(question)
    keyed: list[tuple[Any, Row]] = []
    blank: list[Row] = []
    for row in table.rows:
        if (key := _sort_key(question, row.cells[column])) is None:
            blank.append(row)
        else:
            keyed.append((key, row))
    keyed.sort(key=lambda pair: pair[0], reverse=name.startswith("-"))
    return Grid(table.questions, (*(row for _, row in keyed), *blank))


def count(table: Grid, name: str) -> list[ValueCount]:
    """The values of one column, the most frequent first. Equal ones count as one."""
    question = question_named(table.questions, name)
    column = table.questions.index(question)
    spellings: dict[object, str] = {}
    cells: Counter[str] = Counter()
    unsure: Counter[str] = Counter()
    for cell in (row.cells[column] for row in table.rows):
        own = {spellings.setdefault(_identity(question, item), item.gist) for item in cell.items}
        cells.update(own)
        if cell.state != CellState.FOUND:
            unsure.update(own)
    in_order = sorted(cells, key=lambda value: (-cells[value], value))
    return [ValueCount(value, cells[value], unsure[value]) for value in in_order]


def _comparison(
    question: Question, sign: str, wanted: str, is_words: bool
) -> Callable[[Cell], bool]:
    """The test that a cell must pass for `Q2>=2020-01-01`, given its three parts."""
    if sign == "!=":
        equals = _comparison(question, "=", wanted, is_words)
        return lambda cell: cell.state != CellState.NOT_READ and not equals(cell)
    if sign == "=":
        if in_state := _CELL_WORDS.get(wanted.casefold().replace("_", " ")):
            return lambda cell: (
                in_state(cell) or wanted.casefold() in map(str.casefold, cell.values)
            )
        same = _identity(question, Item(wanted if is_words else normal_value(question, wanted)))
        return lambda cell: (
            _says(cell, wanted) or any(_identity(question, item) == same for item in cell.items)
        )
    if question.type not in _EXAMPLES:
        raise UsageError(
            f"{question.id} has no date, duration, number or money to compare by {sign}"
        )
    if (normal := values.normalise(question.type, wanted)) is None:
        raise _not_of_type(question, wanted)
    bound, currency = values.comparable(question.type, normal), values.currency(normal)

    def holds(value: str) -> bool:
        size = values.comparable(question.type, value)
        if size is None or currency not in ("", values.currency(value)):
            return False
        return bool(_ORDERINGS[sign](size, bound))  # type: ignore[arg-type]

    return lambda cell: any(map(holds, cell.values))


def _has_matching_passage(cell: Cell) -> bool:
    """Whether the source speaks of the subject, though the cell's value may be in doubt."""
    return not cell.reviewed and any(f.sure for f in (*cell.findings, *cell.candidates))


def _says(cell: Cell, words: str) -> bool:
    """Whether the cell gives these words in place of a plain value."""
    return any(not item.bare and item.caveat.casefold() == words.casefold() for item in cell.items)


def _identity(question: Question, item: Item) -> object:
    """What equal values have in common, such as `1 year` and `12 months`, or `Yes.` and `yes`."""
    if not (value := item.bare):
        return item.caveat.casefold()
    size = values.comparable(question.type, value.rstrip("."))
    return value.casefold() if size is None else (size, values.currency(value))


def _sort_key(question: Question, cell: Cell) -> tuple[str, Any] | None:
    """Amounts sort within their currency. A cell with no value of the type has no key."""
    if not (value := next(filter(None, cell.values), "")):
        return None
    size = values.comparable(question.type, value)
    return None if size is None else (values.currency(value), size)


def _not_of_type(question: Question, text: str) -> UsageError:
    return UsageError(
        f"{question.id} takes a {question.type}, and “{one_line(text, 60)}” is not clearly one:"
        f" write it like {_EXAMPLES[question.type]}"
    )
