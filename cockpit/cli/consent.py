"""What a person must agree to before an existing run may act again."""

import click

from cockpit import words
from cockpit.cli import output
from harness import CockpitError, Run, Untrusted
from harness.core.text import count, first_few


def ensure_trusted(run: Run, agreed: bool, *, may_ask: bool) -> None:
    """Show what a run from elsewhere would use, and raise unless the user trusts it."""
    if not (concerns := run.concerns()):
        return
    err = not may_ask  # A question goes to the terminal, and standard error may be a file.
    output.say(f"This run came from elsewhere. It would work in {run.root}, and use:", err=err)
    for concern in concerns:
        output.say(f"  {words.line(concern)}", err=err)
    if not agreed and not (may_ask and _confirm("Trust it?")):
        raise Untrusted(concerns)
    run.trust()


def ensure_edits(run: Run, agreed: bool, *, may_ask: bool) -> None:
    """Reapply finished steps' edits that the files lack, or raise if the user declines."""
    if not (missing := run.missing_edits()):
        return
    names = words.line(first_few(missing, 5))
    lack = f"the finished steps' edits are missing from {count(len(missing), 'file')} ({names})"
    if not agreed and not (may_ask and _confirm(f"Here, {lack}. Apply them again?")):
        raise CockpitError(f"{lack}; `cockpit resume --reapply` applies them again")
    for file, reason in run.reapply().refused.items():
        raise CockpitError(f"the edit of {file} cannot be applied again: {words.line(reason)}")
    if left := len(run.missing_edits()):
        raise CockpitError(f"{count(left, 'file')} could not be edited; `cockpit log` says why")
    output.remark(f"applied the edits again to {count(len(missing), 'file')}", err=True)


def _confirm(question: str) -> bool:
    click.echo(f"{question} [y/N]: ", nl=False)  # Python's `input` would put it on standard error.
    return click.confirm("", prompt_suffix="", show_default=False)
