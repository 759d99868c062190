"""The commands that answer requests, accept or reject a candidate, and undo its changes."""

from dataclasses import asdict
from typing import Literal

import click

from cockpit import words
from cockpit.cli import consent, output, summary
from cockpit.cli.command import command, json_option, run_option, trust_option
from cockpit.values import NUMBER
from harness import Run, Status, UsageError
from harness.core.text import count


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
    name = output.run_flag(run)
    lines = [text for request in opened for text in summary.request_lines(request, name)]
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


@command("accept", "")
@json_option
@run_option
def accept(run: Run, as_json: bool) -> None:
    """Accept a candidate."""
    run.accept()
    if as_json:
        output.say_json({"status": Status.ACCEPTED})
    else:
        output.say("accepted")


@command("reject", "--reason 'the comments were dropped'")
@click.option("--reason", required=True, metavar="TEXT", help="It becomes guidance for `resume`.")
@json_option
@run_option
def reject(run: Run, reason: str, as_json: bool) -> None:
    """Reject a candidate. Its files stay as they are until `undo`."""
    run.reject(reason)
    _done(run, "rejected", {"status": Status.REJECTED, "reason": reason}, as_json)
    if not as_json and any(step.source for step in run.status().steps):
        again = f"cockpit steer 'redo all'{output.run_flag(run)}"
        output.say(f"The reason is guidance for later work. `{again}` repeats finished steps too.")


def _done(run: Run, text: str, data: object, as_json: bool) -> None:
    if as_json:
        output.say_json(data)
    else:
        output.say(text if run.alive else f"{text}; `cockpit resume{output.run_flag(run)}` goes on")


@command("undo", "", "services/legacy")
@click.argument("selector", default="all")
@trust_option
@json_option
@run_option
def undo(run: Run, selector: str, trust: bool, as_json: bool) -> int:
    """Put back the files that a task changed, in all steps or some.

    A file that someone has changed since is left alone, and the exit code is then 3.
    """
    if run.job == "task":
        consent.ensure_trusted(run, trust, may_ask=output.has_terminal() and not as_json)
    undone = run.undo(selector)
    if as_json:
        output.say_json(asdict(undone))
    else:
        for path in undone.restored:
            output.say(f"restored {words.line(path)}")
        for path, reason in undone.refused.items():
            output.say(f"left {words.line(path)} alone: {words.line(reason)}")
        for effect in undone.lasting:
            output.say(f"cannot be undone: {words.line(effect)}")
        output.say(f"{count(len(undone.restored), 'file')} restored")
    return Status.BLOCKED.exit_code if undone.refused else 0


COMMANDS = [requests, approve, deny, answer, resolve, accept, reject, undo]
