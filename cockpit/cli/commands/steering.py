"""The commands that change a run's course."""

import click

from cockpit import words
from cockpit.cli import output, summary
from cockpit.cli.command import command, json_option, run_option
from cockpit.values import NUMBER
from harness import Run


@command(
    "steer",
    "'prioritize safety, skip marketing'",
    "--dry-run 'only text:indemnity'",
    "'ask Who signed it?'",
)
@click.argument("text", metavar="TEXT", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")
@json_option
@run_option
def steer(run: Run, text: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Send an instruction, and print what it changed.

    It may prioritize, skip, unskip, only, redo, add or ask, in English or Chinese; anything else
    is guidance for later steps. It is stored first, and an ended run takes it up at `resume`.
    """
    instruction = " ".join(text)
    if dry_run:
        note = run.preview(instruction)
        data = {"text": instruction, "dry_run": True, "merge_note": note}
        output.result(words.line(note), data, as_json)
        return
    id = run.steer(instruction)
    _receipt(run, id, as_json)
    is_unconfirmed_group = "cause:" in instruction.lower() and not run.alive
    if not as_json and (is_unconfirmed_group or _is_unpriced_question(run, id)):
        output.say(words.line(run.preview(instruction)))


def _is_unpriced_question(run: Run, id: int) -> bool:
    """Whether it asks a model something, and is all that waits for the next `resume`."""
    if run.alive or run.job != "research":
        return False
    from harness.steering.grammar import parse

    snapshot = run.status(steps=False)
    queued = [row for row in snapshot.instructions if row.queued]
    if not snapshot.settings.model or [row.id for row in queued] != [id]:
        return False
    return any(operation.verb == "ask" for operation in parse(queued[0].text))


@command("unsteer", "2")
@click.argument("id", type=NUMBER)
@json_option
@run_option
def unsteer(run: Run, id: int, as_json: bool) -> None:
    """Take an instruction back, for the steps that have not started."""
    _receipt(run, run.unsteer(id), as_json)


@command("pause", "")
@json_option
@run_option
def pause(run: Run, as_json: bool) -> None:
    """Start no further step until `resume`."""
    _receipt(run, run.pause(), as_json)


@command("stop", "", "--wait && cockpit report")
@click.option("--wait", is_flag=True, help="Return once the run has ended.")
@json_option
@run_option
def stop(run: Run, wait: bool, as_json: bool) -> None:
    """Finish the steps in flight, then end with a partial report."""
    _receipt(run, run.stop(), as_json)
    if wait:
        run.wait()


@command("kill", "")
@json_option
@run_option
def kill(run: Run, as_json: bool) -> None:
    """End the run's process now. Only the work in flight is lost."""
    run.kill()
    status = run.status(steps=False).status
    output.result(f"killed{output.resume_hint(run)}", {"status": status}, as_json)


def _receipt(run: Run, id: int, as_json: bool) -> None:
    instruction = run.receipt(id)
    if as_json:
        output.say_json(instruction.to_json())
        return
    when = "the next safe point" if run.alive else output.resume_command(run)
    output.say(summary.receipt(instruction, f"at {when}"))


COMMANDS = [steer, unsteer, pause, stop, kill]
