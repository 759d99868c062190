"""The command that shows, filters, sorts, counts and adds up a research run's table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from cockpit import words
from cockpit.cli import output
from cockpit.cli.command import command, json_option, run_option
from harness import Run, Step, UsageError
from harness.core.text import count

if TYPE_CHECKING:
    from harness.research.table.cells import Cell, Grid

_LONGEST_QUOTE = 120
_LEGEND = "~ matched by words, ? unsure, ✓ reviewed, ! out of date"


@command(
    "table",
    "",
    "--where 'Q2>=2020-01-01' --where 'Q4>18 months' --sort Q2",
    "--count Q3",
    "--rows Q5",
    "--sum Q5.amount --by Q1",
    "--where unsure --json",
)
@click.option("--where", metavar="SELECTOR", multiple=True, help="Only these rows. Repeatable.")
@click.option("--sort", metavar="QUESTION", help="By this column; -Q2 puts the largest first.")
@click.option("--count", "counted", metavar="QUESTION", help="Count this column's values.")
@click.option("--rows", metavar="QUESTION", help="Print a line for each row in this column.")
@click.option("--sum", "added", metavar="QUESTION", help="Add up this column, or Q5.FIELD of rows.")
@click.option("--by", metavar="QUESTION", help="A sum for each value of this column or field.")
@json_option
@run_option
def table(
    run: Run,
    where: tuple[str, ...],
    sort: str | None,
    counted: str | None,
    rows: str | None,
    added: str | None,
    by: str | None,
    as_json: bool,
) -> None:
    """Print the table of sources by questions.

    Excluded sources are left out, unless a selector is `excluded`.
    """
    if run.job != "research":
        raise UsageError("a task has no table; `cockpit status --steps` lists its steps")
    shown = run.table(where=where, sort=sort)
    if "excluded" not in map(str.lower, where):
        shown = replace(shown, rows=tuple(row for row in shown.rows if not row.exclusion))
    if sum(map(bool, (counted, rows, added))) > 1:
        raise UsageError("give only one of --count, --rows and --sum")
    if by and not added:
        raise UsageError("--by groups a sum: give --sum too")
    if added:
        _print_sums(shown, added, by, as_json)
    elif rows:
        _print_rows(shown, rows, as_json)
    elif counted:
        _print_counts(shown, counted, as_json)
    elif as_json:
        for cell in shown.to_json():
            output.say_json(cell)
    else:
        _print_table(shown)


def _print_counts(shown: "Grid", question: str, as_json: bool) -> None:
    from harness.research.table import query

    counts = query.count(shown, question)
    if as_json:
        for entry in counts:
            output.say_json(asdict(entry))
        return
    for entry in counts:
        doubt = f"  ({entry.unsure:,} unsure)" if entry.unsure else ""
        output.say(f"{entry.count:>6,}  {words.line(entry.value)}{doubt}")
    column = shown.column(query.question_named(shown.questions, question))
    blanks = [cell.label for cell in column if not cell.values]
    for label in sorted(set(blanks)):
        output.say(f"{blanks.count(label):>6,}  (no value: {label})")


def _print_sums(shown: "Grid", question: str, by: str | None, as_json: bool) -> None:
    from harness.research.table.sums import total

    totals = total(shown, question, by)
    if as_json:
        output.say_json(totals.to_json())
        return
    for line in totals.lines():
        output.say(words.line(line))


def _print_table(shown: "Grid") -> None:
    for question in shown.questions:
        name = f"{question.name}: " if question.name else ""
        kind = "" if question.type == "text" else f" [{question.type}]"
        output.say(f"{question.id}  {words.line(name + question.wording)}{kind}")
    output.say("")
    _draw(
        [question.label for question in shown.questions],
        ((row.step, list(map(_cell_text, row.cells))) for row in shown.rows),
    )
    output.say(f"\n{count(len(shown.rows), 'source')} ({_LEGEND})")


def _print_rows(shown: "Grid", name: str, as_json: bool) -> None:
    from harness.research.table import query

    question = query.question_named(shown.questions, name)
    listed = shown.items(question)
    if as_json:
        for each in listed:
            output.say_json(each.to_json())
        return
    names = [field.name for field in shown.fields(question)]
    lines = []
    for each in listed:
        said = [each.parts.get(name, "") for name in names]
        lines.append((each.step, [str(each.number), *said, each.item.caveat, each.remarks]))
    _draw(["Row", *names, "Caveat", "State"], lines)
    blanks = Counter(cell.label for cell in shown.column(question) if not cell.items)
    others = "".join(f"; {label} in {number:,}" for label, number in sorted(blanks.items()))
    sources = count(len({each.step.id for each in listed}), "source")
    output.say(f"\n{count(len(listed), 'row')} from {sources}{others}")


def _draw(headings: Sequence[str], lines: Iterable[tuple[Step, Sequence[str]]]) -> None:
    """Print a table in which each line begins with a step and its source."""
    from cockpit.cli.drawing import available_width, draw

    rows = [["Step", "Source", *headings]]
    for step, texts in lines:
        name = words.line(step.source.rpartition("/")[2] or step.source, 40)
        rows.append([step.id, name, *texts])
    output.say("\n".join(draw([list(map(words.line, row)) for row in rows], available_width())))


def _cell_text(cell: "Cell") -> str:
    """Only a quote is cut short. The end of an answer may be its caveat."""
    content = cell.answer or words.line(cell.quote or cell.label, _LONGEST_QUOTE)
    notes = "".join(f" ({note})" for note in cell.notes)
    return f"{cell.mark} {content}{notes}".lstrip()


COMMANDS = [table]
