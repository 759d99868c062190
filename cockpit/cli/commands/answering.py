"""The commands that answer requests."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

import click

from cockpit import words
from cockpit.cli import output, summary
from cockpit.cli.command import command, json_option, run_option
from cockpit.values import NUMBER
from harness import Request, Run, UsageError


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


_which_argument = click.argument("which", metavar="ID...|SELECTOR", nargs=-1, required=True)


@command("approve", "3", "3 --grant", "3 4 7", "'src/**'")
@_which_argument
@click.option("--grant", is_flag=True, help="Also allow the scope shown, for the rest of the run.")
@json_option
@run_option
def approve(run: Run, which: tuple[str, ...], grant: bool, as_json: bool) -> None:
    """Let the actions in requests run, once.

    A selector takes the approvals that its steps are waiting for.
    """
    before = run.status(steps=False).settings.allow
    answered = run.approve(_ids_or_selector(which), grant=grant)
    added = [g for g in run.status(steps=False).settings.allow if g not in before]
    data = {"granted": True, "grants": added}
    also = f", and allowed {words.line(', '.join(added))} from now on" if added else ""
    _done(run, f"approved {_named(answered)}{also}", _ids(answered) | data, as_json)


@command("deny", "3 --reason 'keep retries at 3'", "S04-S09")
@_which_argument
@click.option("--reason", default="", metavar="TEXT", help="The proposer is told this.")
@json_option
@run_option
def deny(run: Run, which: tuple[str, ...], reason: str, as_json: bool) -> None:
    """Refuse the actions in requests, or decline a question."""
    answered = run.deny(_ids_or_selector(which), reason)
    data = {"granted": False, "reason": reason}
    _done(run, f"denied {_named(answered)}", _ids(answered) | data, as_json)


def _ids_or_selector(arguments: Sequence[str]) -> list[int] | str:
    """Digits never select steps, so that a mistyped id cannot answer for the file `3-7.txt`."""
    is_id = [bool(re.fullmatch(r"#?\d[\d\s#,._-]*", each.strip())) for each in arguments]
    if not any(is_id):
        return " ".join(arguments)
    if not all(is_id):
        raise UsageError("give either the ids of requests or a selector of steps")
    typed = re.split(r",(?!\d{3}\b)|\s", " ".join(arguments))  # `1,200` is one id.
    return [NUMBER(id) for id in typed if id]


def _named(requests: Sequence[Request]) -> str:
    if len(requests) == 1:
        return f"request {requests[0].id}"
    each = (f"{request.id} ({request.step or 'run'})" for request in requests)
    return f"{len(requests):,} requests: {', '.join(each)}"


def _ids(requests: Sequence[Request]) -> dict[str, object]:
    ids = [request.id for request in requests]
    return {"id": ids[0], "ids": ids} if len(ids) == 1 else {"ids": ids}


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
