"""The commands that put a further question to a run, and list those that were put."""

import shlex

import click

from cockpit import words
from cockpit.cli import output
from cockpit.cli.command import command, json_option, run_option, trust_option
from harness import Followup, Run


@command("followup", "'Which leases run longest, and can they be ended early?'")
@click.argument("text", metavar="TEXT", nargs=-1, required=True)
@json_option
@trust_option
@run_option
def followup(run: Run, text: tuple[str, ...], as_json: bool, trust: bool) -> None:
    """Answer a further question from what the run has stored.

    With a model it takes at most three calls, and the host does any counting. Without one it gives
    the best passages. The answer is kept, and is in the report. TEXT is at most 2,000 characters.
    """
    from harness.api.screen import defer_report

    if trust:
        run.trust()
    defer_report(run)  # The answer can be read while a long report is written again.
    answer = run.followup(" ".join(text))
    try:
        if as_json:
            output.say_json(answer.to_json())
        else:
            _show(answer)
            _offer_column(run, answer)
    finally:
        run.rewrite_report()


def _offer_column(run: Run, answer: Followup) -> None:
    flag = output.run_flag(run)
    steer = f"cockpit steer {shlex.quote(answer.instruction)}{flag}"
    output.say("To ask it of every source, as a column:")
    output.say(f"  {steer}" if run.alive else f"  {steer} && cockpit resume{flag}")


@command("followups", "", "--json")
@json_option
@run_option
def followups(run: Run, as_json: bool) -> None:
    """Show the follow-ups so far, with their answers."""
    answers = run.followups()
    if not answers and not as_json:
        output.say("There is no follow-up yet; `cockpit followup TEXT` asks one.")
    for answer in answers:
        if as_json:
            output.say_json(answer.to_json())
        else:
            _paragraph(f"{answer.id}. {answer.question}")
            _show(answer)


def _show(answer: Followup) -> None:
    from harness.research.followup import layout

    for warning in layout.warnings(answer):
        _paragraph(warning)
    for claim in answer.claims:
        _paragraph(layout.cited(answer, claim))
    for position, figure in enumerate(answer.figures):
        heading = f"[{answer.figure_id(position)}] {layout.FIGURES_NOTE}"
        _paragraph(f"{heading} (cockpit table {figure.query})", figure.text)
    for id, passage in answer.passages_by_id.items():
        _paragraph(f"[{id}] {passage.place}", f"“{passage.quote}”")
    _paragraph(layout.method(answer))


def _paragraph(*lines: str) -> None:
    """Print each text as one line, with the later ones indented."""
    output.say("\n  ".join(map(words.line, lines)) + "\n")


COMMANDS = [followup, followups]
