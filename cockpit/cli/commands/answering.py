"""The commands that answer requests."""

from dataclasses import asdict
from typing import Literal

import click

from cockpit import words
from cockpit.cli import output, summary
from cockpit.cli.command import command, json_option, run_option
from cockpit.values import NUMBER
from harness import Run, UsageError


@command("requests", "", "3")
@click.argument("id", type=NUMBER, required=False)
@json_option
@run_option
def requests(run: Run, id: int | None, as_json: bool) -> None:
    """Show the open requests, each with its whole diff or call."""
    opened = [r for r in run.status(steps=False).approvals if id in (None, r.id)]
    if id is not None and not opened:
        raise UsageError(f"there is no open request {id}")
    if as_json:
        output.say_json([asdict(request) for request in opened])
        return
    flag = output.run_flag(run)
    lines = [text for request in opened for text in summary.request_lines(request, flag)]
    output.say("\n".join(lines[1:]) or "no request is open")


@command("approve", "3", "3 --grant")
@click.argument("id", type=NUMBER)
@click.option("--grant", is_flag=True, help="Also allow the scope shown, for the rest of the run.")
@json_option
@run_option
def approve(run: Run, id: int, grant: bool, as_json: bool) -> None:
    """Let the action in a request run, once."""
    before = run.status(steps=False).settings.allow
    run.approve(id, grant=grant)
    added = [g for g in run.status(steps=False).settings.allow if g not in before]
    also = f", and allowed {words.line(', '.join(added))} from now on" if added else ""
    data = {"id": id, "granted": True, "grants": added}
    _done(run, f"approved request {id}{also}", data, as_json)


@command("deny", "3 --reason 'keep retries at 3'")
@click.argument("id", type=NUMBER)
@click.option("--reason", default="", metavar="TEXT", help="The proposer is told this.")
@json_option
@run_option
def deny(run: Run, id: int, reason: str, as_json: bool) -> None:
    """Refuse the action in a request, or decline a question."""
    run.deny(id, reason)
    _done(run, f"denied request {id}", {"id": id, "granted": False, "reason": reason}, as_json)


@command("answer", "5 'use the staging database'")
@click.argument("id", type=NUMBER)
@click.argument("text", nargs=-1, required=True)
@json_option
@run_option
def answer(run: Run, id: int, text: tuple[str, ...], as_json: bool) -> None:
    """Answer a question that the agent has asked."""
    reply = " ".join(text)
    run.answer(id, reply)
    _done(run, f"answered request {id}", {"id": id, "answer": reply}, as_json)


@command("resolve", "4 happened")
@click.argument("id", type=NUMBER)
@click.argument("answer", type=click.Choice(["happened", "retry", "abandon"]))
@json_option
@run_option
def resolve(
    run: Run, id: int, answer: Literal["happened", "retry", "abandon"], as_json: bool
) -> None:
    """Say what became of an action whose outcome is unknown.

    A retry is sent with the same operation id.
    """
    run.resolve(id, answer)
    _done(run, f"resolved request {id}: {answer}", {"id": id, "answer": answer}, as_json)


def _done(run: Run, text: str, data: object, as_json: bool) -> None:
    output.result(text + output.resume_hint(run), data, as_json)


COMMANDS = [requests, approve, deny, answer, resolve]
