"""The commands that review: screen records, show changes, and accept, reject, mend or undo."""

from dataclasses import asdict

import click

from cockpit import words
from cockpit.cli import consent, output
from cockpit.cli.command import command, json_option, run_option, trust_option
from harness import Reviewed, Run, Status, UsageError
from harness.core.text import count, first_few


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
    from harness.api import screening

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


@command("diff", "", "S07", "unreviewed", "text:noqa")
@click.argument("selector", default="all")
@json_option
@run_option
def diff(run: Run, selector: str, as_json: bool) -> None:
    """Show what a task's steps have changed.

    The selector text:WORD searches the lines that they add or remove.
    With --json it lists the steps, each with its result, summary, files and review.
    """
    if as_json:
        rows = [
            asdict(change) | {"step": change.step.id, "source": change.step.source}
            for change in run.changes(selector)
        ]
        output.say_json(rows)
        return
    output.say(output.listing(run.diff(selector) or "no changes", "diff"))


@command("accept", "", "S01-S03", "--commit", "done --branch shorter-timeouts")
@click.argument("selector", required=False)
@click.option("--commit", is_flag=True, help="Make a git commit of each step, with its summary.")
@click.option("--branch", metavar="NAME", help="Commit on a new branch, and leave the checkout.")
@click.option("--squash", is_flag=True, help="Make one commit of all the steps.")
@click.option("--no-verify", is_flag=True, help="Skip the pre-commit and commit-msg hooks.")
@trust_option
@json_option
@run_option
def accept(
    run: Run,
    selector: str | None,
    commit: bool,
    branch: str | None,
    squash: bool,
    no_verify: bool,
    trust: bool,
    as_json: bool,
) -> int:
    """Accept a candidate, or those of a task's steps that match and are done.

    The exit code is 3 if a step cannot be committed apart from your own work, a hook refuses it, or
    the commits fail the checks.
    """
    commit = commit or branch is not None
    if selector is None and not (commit or squash or no_verify):
        run.accept()
        output.result("accepted", {"status": Status.ACCEPTED}, as_json)
        return 0
    if commit:
        _ensure_trusted(run, trust, as_json)
    receipt = run.accept(selector, commit=commit, branch=branch, squash=squash, no_verify=no_verify)
    made = words.steps_by({c.step: (c.hash[:10], c.subject) for c in receipt.commits})
    lines = [f"{hash} {steps} {subject}" for (hash, subject), steps in made.items()]
    done = f"accepted {count(len(receipt.steps), 'step')}"
    if commit:
        done += f", and made {count(len(made), 'commit')}"
    if receipt.switch:
        done += f" on {branch}; go to it with `{receipt.switch}`"
    return _acknowledge(run, receipt, lines, done, as_json)


@command("reject", "--reason 'the comments were dropped'", "S07 --reason 'keep the docstring'")
@click.argument("selector", required=False)
@click.option("--reason", required=True, metavar="TEXT", help="It becomes guidance.")
@trust_option
@json_option
@run_option
def reject(run: Run, selector: str | None, reason: str, trust: bool, as_json: bool) -> int:
    """Reject a candidate, or have some of a task's steps put back and redone.

    With no SELECTOR, the files stay as they are until `undo`. With one, other work in them is
    kept. A step whose own or neighbouring lines have changed since is left alone: exit code 3.
    """
    resume = output.resume_hint(run)
    if selector is None:
        run.reject(reason)
        if as_json:
            output.say_json({"status": Status.REJECTED, "reason": reason})
            return 0
        output.say(f"rejected{resume}")
        plan = run.plan()
        if any(not plan.is_whole_task(s.id, s.source) and not s.role for s in run.status().steps):
            again = f"`cockpit steer 'redo all'{output.run_flag(run)}` repeats finished steps too"
            output.say(f"The reason is guidance for later work. {again}.")
        return 0
    _ensure_trusted(run, trust, as_json)
    receipt = run.reject(reason, selector)
    done = f"rejected {count(len(receipt.steps), 'step')}{resume if receipt.steps else ''}"
    return _acknowledge(run, receipt, [f"restored {path}" for path in receipt.files], done, as_json)


@command("apply", "S07")
@click.argument("selector")
@trust_option
@json_option
@run_option
def apply(run: Run, selector: str, trust: bool, as_json: bool) -> int:
    """Put a failed step's diff into your files, to mend it by hand.

    The step stays failed until `recheck` passes, and `undo` takes the diff out again.
    The exit code is 3 if a diff cannot be applied.
    """
    _ensure_trusted(run, trust, as_json)
    receipt = run.apply(selector)
    done = f"applied {count(len(receipt.steps), 'failed diff')}"
    if receipt.steps:
        which = receipt.steps[0] if len(receipt.steps) == 1 else "failed"
        done += f"; mend the files, then `cockpit recheck {which}{output.run_flag(run)}`"
    return _acknowledge(run, receipt, [f"changed {path}" for path in receipt.files], done, as_json)


@command("recheck", "failed", "S07")
@click.argument("selector", default="all")
@trust_option
@json_option
@run_option
def recheck(run: Run, selector: str, trust: bool, as_json: bool) -> int:
    """Take in your hand edits, and run the steps' checks again.

    A step that passes is done, and can be accepted. The exit code is 3 if one does not pass.
    """
    _ensure_trusted(run, trust, as_json)
    receipt = run.recheck(selector)
    lines = [f"took in your edit of {path}" for path in receipt.files]
    done = f"{count(len(receipt.steps) - len(receipt.unchecked), 'step')} passed"
    if receipt.unchecked:
        done += f"; {count(len(receipt.unchecked), 'step')} done with no check to pass"
    return _acknowledge(run, receipt, lines, done, as_json)


@command("undo", "", "services/legacy")
@click.argument("selector", default="all")
@trust_option
@json_option
@run_option
def undo(run: Run, selector: str, trust: bool, as_json: bool) -> int:
    """Put back the files that a task changed, in all steps or some.

    Other work in those files is kept. A step whose own or neighbouring lines have changed since is
    left alone, and the exit code is then 3.
    """
    _ensure_trusted(run, trust, as_json)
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


def _ensure_trusted(run: Run, agreed: bool, as_json: bool) -> None:
    if run.job == "task":
        consent.ensure_trusted(run, agreed, may_ask=output.has_terminal() and not as_json)


def _acknowledge(run: Run, receipt: Reviewed, lines: list[str], done: str, as_json: bool) -> int:
    """Print the receipt and how the run now stands, and return the exit code."""
    now = run.status(steps=False)
    if as_json:
        output.say_json({"status": now.status} | asdict(receipt))
    else:
        refusals = [
            f"{steps}: {reason}" for reason, steps in words.steps_by(receipt.refused).items()
        ]
        refusals = [line for refusal in refusals for line in refusal.split("\n")]
        lines = [*lines, *refusals, *receipt.remarks]
        if others := receipt.passed_over:
            lines.append(f"passed over {count(len(others), 'step')}: {first_few(others, 5)}")
        for line in [*lines, done]:
            output.say(words.line(line))
        why = f": {words.line(now.reason)}" if now.reason else ""
        output.say(output.marked("the run is ", now.status, why))
    return Status.BLOCKED.exit_code if receipt.refused else 0


COMMANDS = [screen, diff, accept, reject, apply, recheck, undo]
