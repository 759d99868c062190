"""The command that screens a review's records."""

import click

from cockpit import words
from cockpit.cli import output
from cockpit.cli.command import command, run_option
from harness import Run, UsageError
from harness.api import screening


@command("screen", "", "--turned-down", "--json --count 5")
@click.option("--turned-down", is_flag=True, help="Only the records that a model turned down.")
@click.option("--json", "as_json", is_flag=True, help="Print the next records as JSON, one a line.")
@click.option(
    "--count",
    type=click.IntRange(min=1),
    default=10,
    metavar="N",
    help="How many records --json prints. Default: 10.",
)
@run_option
def screen(run: Run, turned_down: bool, as_json: bool, count: int) -> None:
    """Include or exclude a review's records one by one, likeliest first.

    Each verdict is saved at once and improves the order. It says when you can stop.
    """
    screening.require_review(run)
    if as_json:
        for step in run.to_screen(count, turned_down=turned_down):
            output.say_json(screening.record(run, step.id).to_json())
        if (flow := run.status(steps=False).flow) and flow.stops_early:
            output.say(words.CAN_STOP, err=True)
        return
    if not output.has_terminal():
        raise UsageError(
            "screening needs a terminal; without one, `cockpit screen --json` prints the next"
            " records, and `cockpit include` and `cockpit exclude` judge them"
        )
    from cockpit.tui import show_screening

    show_screening(run, turned_down)
    done, flag = screening.progress(run), output.run_flag(run)
    output.say(
        f"records {done.included:,} included, {done.excluded:,} excluded, {done.left:,} left"
    )
    if done.left and done.can_stop:
        output.say(f"        {words.CAN_STOP}")
    if done.left and not done.can_stop:
        output.say(f"next    cockpit screen{flag} goes on from here")
    else:
        output.say(f"next    cockpit report{flag} --output FILE.docx, or FILE.ris for the verdicts")


COMMANDS = [screen]
