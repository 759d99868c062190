"""What a person must agree to before an existing run may act again."""

import click

from cockpit import words
from cockpit.cli import output
from harness import CockpitError, Run, Untrusted
from harness.text import count


def ensure_trusted(run: Run, agreed: bool, *, may_ask: bool) -> None:
    if not (concerns := run.concerns()):
        return
    output.say("This run came from elsewhere. It would use:", err=True)
    for concern in concerns:
        output.say(f"  {words.line(concern)}", err=True)
    if not agreed and not (may_ask and click.confirm("Trust it?", err=True)):
        raise Untrusted(concerns)
    run.trust()


def ensure_edits(run: Run, agreed: bool, *, may_ask: bool) -> None:
    """Going on without the finished steps' edits would report work that is not in the files."""
    if not (missing := run.missing_edits()):
        return
    names = words.line(", ".join(missing[:5]) + ", …" * bool(missing[5:]))
    lack = f"the finished steps' edits are missing from {count(len(missing), 'file')} ({names})"
    if not agreed and not (may_ask and click.confirm(f"Here, {lack}. Apply them again?", err=True)):
        raise CockpitError(f"{lack}; `cockpit resume --reapply` applies them again")
    done = run.reapply()
    output.say(f"applied the edits again to {count(len(done.restored), 'file')}", err=True)
    for path, reason in done.refused.items():
        output.say(f"left {words.line(path)} alone: {words.line(reason)}", err=True)
