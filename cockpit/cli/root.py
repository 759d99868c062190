"""The root of the commands, and how a fault becomes one line and an exit code."""

import io
import signal
import sys

import click

from cockpit.cli import output
from cockpit.cli.command import SectionedGroup
from cockpit.cli.commands import (
    answering,
    correcting,
    followups,
    inspecting,
    reviewing,
    setup,
    starting,
    steering,
    table,
)
from cockpit.words import line
from harness import CockpitError, UsageError

SECTIONS = {
    "Start": starting.COMMANDS,
    "Steer": steering.COMMANDS,
    "Decide": answering.COMMANDS,
    "Review": reviewing.COMMANDS,
    "Check the table": [*table.COMMANDS, *correcting.COMMANDS],
    "Follow up": followups.COMMANDS,
    "Look": inspecting.COMMANDS,
    "Set up": setup.COMMANDS,
}


@click.group(
    cls=SectionedGroup,
    sections=SECTIONS,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Begin with `cockpit demo`. `cockpit COMMAND --help` shows an example.",
)
@click.version_option(package_name="longhaul-cockpit", message="%(prog)s %(version)s")
@click.pass_context
def cockpit(context: click.Context) -> int:
    """Steer, stop, resume and audit agent jobs that run for hours.

    With no command, it lists this folder's runs on the screen and offers to start one.
    """
    if context.invoked_subcommand:
        return 0
    if output.has_terminal():
        return starting.on_screen(None)
    output.say(context.get_help())
    return 0


def invoke() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = cockpit.main(prog_name="cockpit", standalone_mode=False)
    except click.Abort:
        code = 128 + signal.SIGINT
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "cockpit"
        code = _fail(f"{error.format_message()} See `{command} --help`.", 2)
    except CockpitError as error:
        code = _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        output.discard(err=False)  # It may be what failed, and would fail again at exit.
        place = f"{error.filename}: " if error.filename else ""
        code = _fail(f"{place}{error.strerror or error}", 1)
    return code or 0


def _fail(message: str, code: int) -> int:
    output.remark(f"cockpit: {line(message)}", err=True)
    return code
