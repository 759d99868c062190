"""The commands that correct and spot-check a research run's table."""

import re
from dataclasses import replace

import click

from cockpit import words
from cockpit.cli import output
from cockpit.cli.command import CommandWithExamples, command, json_option, run_option
from harness import Corrected, Run
from harness.core.text import count
from harness.events import CellCorrected


class _TakesNegativeNumbers(CommandWithExamples):
    """A command to which `-5` is a value. click would take it for an option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A space in front hides the sign from click, and values are trimmed later.
        spaced = [f" {arg}" if re.match(r"-[.$€£¥]?\d", arg) else arg for arg in args]
        return super().parse_args(ctx, spaced)


@click.command(
    "set",
    cls=_TakesNegativeNumbers,
    examples=(
        "S07 Q2 2014-05-20",
        "lease.pdf Q1 'Nike, Inc.' 'Eric Sprunk'",
        "S07 Q4 --none",
        "S07 Q5 '400 EUR' --caveat 'per month'",
        "S07 Q2 --caveat perpetual",
        "S07 Q3 --row 2 'amount=450 EUR'",
    ),
)
@click.argument("source")
@click.argument("question")
@click.argument("values", metavar="[VALUE]...", nargs=-1)
@click.option("--caveat", metavar="TEXT", help="What qualifies the value, or stands in its place.")
@click.option("--row", type=int, metavar="N", help="Change only this row, or entry of a list.")
@click.option("--none", is_flag=True, help="The source does not answer. With --row, remove it.")
@click.option("--quote", "quotes", metavar="TEXT", multiple=True, help="The evidence. Repeatable.")
@click.option("--note", default="", metavar="TEXT", help="A remark to keep with the cell.")
@json_option
@run_option
def set_cell(
    run: Run,
    source: str,
    question: str,
    values: tuple[str, ...],
    caveat: str | None,
    row: int | None,
    none: bool,
    quotes: tuple[str, ...],
    note: str,
    as_json: bool,
) -> None:
    """Correct a cell. It becomes an example for the rest of its column.

    SOURCE is a step or a file's name. No later work overwrites a correction.
    """
    receipt = run.set(
        source, question, values, caveat=caveat, row=row, none=none, quotes=quotes, note=note
    )
    done = _described(run, receipt)
    _acknowledge(run, receipt, f"{done}: not mentioned" if none and row is None else done, as_json)


@command("confirm", "S07 Q2", "'Q1=Delaware' Q1", "S01-S10")
@click.argument("selector")
@click.argument("question", required=False)
@json_option
@run_option
def confirm(run: Run, selector: str, question: str | None, as_json: bool) -> None:
    """Mark cells as checked, in one column or in all."""
    receipt = run.confirm(selector, question)
    _acknowledge(run, receipt, f"confirmed {count(receipt.count, 'cell')}", as_json)


@command("unset", "S07 Q2")
@click.argument("source")
@click.argument("question")
@json_option
@run_option
def unset(run: Run, source: str, question: str, as_json: bool) -> None:
    """Take back a correction or a confirmation."""
    _acknowledge(run, run.unset(source, question), "unset 1 cell", as_json)


@command("exclude", "drafts/ --reason 'never signed'", "S07 --reason 2")
@click.argument("selector")
@click.option(
    "--reason", default="", metavar="TEXT", help="Your words, or the number of an unmet criterion."
)
@json_option
@run_option
def exclude(run: Run, selector: str, reason: str, as_json: bool) -> None:
    """Take sources out of the table and its counts."""
    _acknowledge_rows(run, run.exclude(selector, reason), "excluded", as_json)


@command("include", "S07", "excluded")
@click.argument("selector")
@click.option("--reason", default="", metavar="TEXT", help="Kept with the verdict.")
@json_option
@run_option
def include(run: Run, selector: str, reason: str, as_json: bool) -> None:
    """Include sources, even if they were excluded or a model turned them down."""
    _acknowledge_rows(run, run.include(selector, reason), "included", as_json)


@command("unjudge", "S07")
@click.argument("selector")
@json_option
@run_option
def unjudge(run: Run, selector: str, as_json: bool) -> None:
    """Take back `include` or `exclude`."""
    _acknowledge_rows(run, run.unjudge(selector), "took back the verdict on", as_json)


@command("spot-check", "Q2", "Expiry --size 100")
@click.argument("question")
@click.option("--size", type=int, metavar="N", help="How many cells to draw. Default: 30.")
@json_option
@run_option
def spot_check(run: Run, question: str, size: int | None, as_json: bool) -> None:
    """Draw cells of a column at random, to learn how right it is.

    Confirm or set each, and `status` and the report give the share of the column that is right at
    the least. The selector `sampled` means their rows. An unfinished sample is not drawn again.
    """
    drawn = run.spot_check(question, size)
    if as_json:
        output.say_json({**drawn.to_json(), "steps": drawn.steps})
        return
    id, flag = drawn.question, output.run_flag(run)
    output.say(f"{drawn.label}: {drawn.sentence}")
    output.say(f"rows    {' '.join(drawn.steps)}")
    output.say(f"next    cockpit attach{flag}, then /review")
    output.say(f"        or cockpit table --where sampled{flag}, then confirm or set each {id}")


def _described(run: Run, receipt: Corrected) -> str:
    """A correction in words, with its column's name if it has one."""
    [event] = run.events(receipt.seq - 1, 1)
    assert isinstance(event, CellCorrected)
    labels = {question.id: question.label for question in run.plan().questions}
    return f"{event.step} {words.describe(replace(event, question=labels[event.question]))[1]}"


def _acknowledge(run: Run, receipt: Corrected, done: str, as_json: bool) -> None:
    """Say what was recorded, and what the other cells have learned from it or when they will."""
    taught = run.taught(receipt) if receipt.count else []
    if as_json:
        changed = sum(event.changed for event in taught) if taught else None
        output.say_json({"cells": receipt.count, "changed": changed})
        return
    output.say(done)
    for event in taught:
        output.say(words.describe(event)[1])
    now = run.status(steps=False)
    events = run.events(receipt.seq - receipt.count, receipt.count) if receipt.count else []
    corrected = {event.question for event in events if isinstance(event, CellCorrected)}
    checks = [check for check in now.accuracy if check.question in corrected and not check.lapsed]
    for check in checks:
        output.say(f"{check.label}: {check.sentence}")
    if taught or not receipt.count:
        return
    if any(check.is_open for check in checks):
        output.say("A column learns nothing until its sample is complete.")
    elif now.settings.model:
        output.say("The model is shown your examples in later calls, and in a column's `redo`.")
    elif checks:
        if not all(check.is_whole for check in checks):
            output.say("A column learns, and may lose its bound, if you correct an unsampled cell.")
        if not run.alive:
            output.say(f"{output.resume_command(run)} brings the report up to date.")
    elif not run.alive:
        output.say(f"{output.resume_command(run)} teaches the other cells from it.")


def _acknowledge_rows(run: Run, receipt: Corrected, verb: str, as_json: bool) -> None:
    output.result(f"{verb} {count(receipt.count, 'source')}", {"sources": receipt.count}, as_json)
    if (flow := run.status(steps=False).flow) and flow.stops_early:
        output.say(words.CAN_STOP, err=as_json)


COMMANDS = [set_cell, confirm, unset, exclude, include, unjudge, spot_check]
