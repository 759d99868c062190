"""The `shell` tool. A command's text is never taken as a sign that it is safe."""

import asyncio
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.system import Completed, run_command
from harness.core.text import one_line
from harness.gate.effects import Command
from harness.gate.gate import Action
from harness.gate.secrets import looks_secret, redact
from harness.tools import sandbox
from harness.tools.base import Arguments, Context, Result, Tool, ToolError, UnknownOutcome, cut


class ShellArguments(Arguments):
    # Linux takes 128 KiB in one argument.
    command: str = Field(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$", max_length=30_000)
    unconfined: bool = Field(False, description="Run outside the sandbox. A person must approve.")


class Shell(Tool[ShellArguments]):
    name = "shell"
    description = (
        'Run a /bin/sh command in the project folder. Put temporary files in "$SCRATCH".'
        " In the sandbox nothing else can be written and there is no network. Outside it, or"
        " where there is none, the command needs approval."
        " Change the project's files with write and edit."
    )
    arguments = ShellArguments

    def __init__(self, checks: Sequence[str] = ()) -> None:
        """The programs that the `checks` name can be run in the sandbox too."""
        self._checks = checks

    async def declare(self, args: ShellArguments, context: Context) -> Action:
        confined = not args.unconfined and await asyncio.to_thread(sandbox.problem) is None
        where = ""
        if not confined:
            where = " unconfined" if args.unconfined else " (no sandbox here)"
        summary = one_line(f"run{where}: {redact(args.command)}", 120)
        return Action(self.name, (Command(args.command, confined),), summary, args.command, "shell")

    async def run(self, args: ShellArguments, action: Action, context: Context) -> Result:
        confined = Command(args.command, confined=True) in action.effects
        view, timeout = context.view, context.timeout
        root = view.root if view else context.resolve(".")
        try:
            run_folder = context.resolve(str(context.folder.path))
            scratch = RunFolder(run_folder).scratch
            scratch.mkdir(exist_ok=True)  # An earlier command may have removed it.
            if confined:
                programs = await asyncio.to_thread(_programs, self._checks, root)
                done = await sandbox.run(args.command, root, run_folder, timeout, view, programs)
            else:
                argv = ["/bin/sh", "-c", "--", args.command]
                done = await run_command(
                    view.command(argv) if view else argv,
                    cwd=view.path if view else root,
                    timeout=timeout,
                    env=os.environ | {"SCRATCH": str(scratch)},
                    keep=sandbox.MAX_OUTPUT_BYTES,
                )
        except (OSError, CockpitError) as error:
            raise ToolError(f"the command was not started: {error}") from error
        if done.code is not None:
            return Result(done.code == 0, f"exit code {done.code}\n{_output(done)}".rstrip())
        ended = f"the command was ended after {timeout:g} s"
        if confined:
            return Result(False, f"{ended}\n{_output(done)}".rstrip())
        raise UnknownOutcome(f"{ended}, and may have done part of its work")


class ShellInView(Shell):
    description = (
        'Run a /bin/sh command in the project folder. Put temporary files in "$SCRATCH".'
        " It may change the project's files, as a formatter does. In the sandbox there is no"
        " network. Outside it, or where there is none, the command needs approval."
    )


def _programs(commands: Iterable[str], root: Path) -> list[Path]:
    """The programs that the commands name, wherever in them: `timeout 60 lint` runs two."""
    words = dict.fromkeys(word for command in commands for word in _words(command))
    found = (shutil.which(os.path.expanduser(os.path.expandvars(word))) for word in words)
    programs = (Path(os.path.normpath(path)) for path in found if path and os.path.isabs(path))
    # The sandbox shows the project already, and a link in it must not lead to anything more.
    return [p for p in programs if not p.is_relative_to(root) and not looks_secret(p.parts)]


def _words(command: str) -> list[str]:
    """A command's words, and those within its quotes, which may be a command for `sh -c`."""
    words = re.split(r"[\s;&|()<>`'\"]+", command)
    with suppress(ValueError):
        words += shlex.split(command)
    return words


def _output(done: Completed) -> str:
    advice = "send the output to a file in $SCRATCH, or through grep, to see the rest"
    if done.cut:
        advice = f"{done.cut:,} more bytes were not kept; {advice}"
    # Redacted before it is cut, since half a key would no longer be recognised.
    return cut(redact(done.output.decode(errors="replace")), advice)
