"""Calling the person: when a run needs them, in what words, and through which command."""

import asyncio
import json
import os
import tempfile
from pathlib import Path

from harness.api import snapshot
from harness.api.snapshot import Snapshot
from harness.core import system
from harness.core.states import Cause, Status, StepState
from harness.core.text import count, visible_line
from harness.events import (
    ApprovalRequested,
    Notice,
    OutcomeUnknown,
    RunFinished,
    RunPaused,
    UserAsked,
)
from harness.gate.effects import Command
from harness.gate.gate import Action, Gate
from harness.gate.grants import waiting_ids
from harness.gate.secrets import holds_secret, is_secret_variable, redact
from harness.journal import log, runs
from harness.journal.database import Db
from harness.journal.writer import Journal

GATHER_SECONDS = 1.0  # A request must stay open this long, and those that join it share its call.
QUIET_SECONDS = 300.0  # Between calls about requests, while an earlier call is still unanswered.
TIMEOUT_SECONDS = 10.0

_REQUESTS = {
    "approval": (ApprovalRequested.event, "approve"),
    "question": (UserAsked.event, "answer"),
    "outcome": (OutcomeUnknown.event, "did this happen"),
}


def news(run: Snapshot) -> tuple[str, str]:
    """The event and the one line that tell an absent person of an ending, a pause or requests."""

    def line(text: str, limit: int) -> str:
        key = os.environ.get(run.settings.api_key_env or "", "")
        return visible_line(redact(text, [key]), limit)  # Half a key would not be recognised.

    goal = line(run.goal, 60)
    if run.approvals and run.status in (Status.RUNNING, Status.WAITING):
        first = run.approvals[0]
        event, asks = _REQUESTS[first.kind]
        requests = count(len(run.approvals), "request")
        return event, f"needs you, {requests}: {asks}: {line(first.summary, 200)} · {goal}"
    event = RunFinished.event if not run.status.alive else RunPaused.event
    state = run.status.replace("_", " ")
    if run.reason:
        state += f": {line(run.reason, 200)}"
    steps = f"{run.counts[StepState.DONE]:,} of {count(run.planned, 'step')} done"
    if failed := run.counts[StepState.FAILED]:
        steps += f", {failed:,} failed"
    return event, f"{state} ({steps}) · {goal}"


def needs_somebody(paused: Snapshot) -> bool:
    """Whether a pause is news. It is not to a person who has just asked for it."""
    if paused.cause != Cause.TOLD_TO:
        return True
    applied = (each for each in paused.instructions if each.applied_at)
    latest = max(applied, key=lambda each: (each.applied_at, each.id), default=None)
    return latest is not None and latest.at is not None  # As after `--sample` or `--at`.


class Notifier:
    """Runs the `--notify` command. It only watches the journal, so the loop never waits for it."""

    def __init__(self, journal: Journal, gate: Gate, folder: Path) -> None:
        self._journal, self._gate, self._folder = journal, gate, folder

    async def watch(self) -> None:
        """Call about each pause and each group of requests, until cancelled."""
        told_pause = 0
        told: set[int] = set()
        waiting: set[int] = set()
        quiet_until = 0.0
        while True:
            await asyncio.sleep(GATHER_SECONDS)
            if not self.command:
                continue
            earlier, (pause, waiting) = waiting, await self._journal.read(self._needs)
            is_quiet = bool(told & waiting) and system.now() < quiet_until
            if pause > told_pause:
                told_pause, run = pause, await self.look()
                if run.status == Status.PAUSED and needs_somebody(run):
                    await self.call(run)
            elif (waiting & earlier) - told and not is_quiet:
                run = await self.look()
                if run.status == Status.WAITING:
                    told = {request.id for request in run.approvals}
                    quiet_until = system.now() + QUIET_SECONDS
                    await self.call(run)

    @property
    def command(self) -> str | None:
        return self._journal.read_now(runs.header).settings.notify

    def _needs(self, db: Db) -> tuple[int, set[int]]:
        """The number of the event that has paused the run, or else the requests that wait."""
        header = runs.header(db)
        if header.status == Status.PAUSED:
            return log.last_of(db, RunPaused), set()
        return 0, set(waiting_ids(db, header.settings.allow, self._gate.root))

    async def look(self) -> Snapshot:
        def take(db: Db) -> Snapshot:
            ending = snapshot.effective_status(db, self._gate.root, held=True)
            return snapshot.take(db, self._gate.root, ending, with_steps=False)

        return await self._journal.read(take)

    async def call(self, run: Snapshot) -> None:
        """Tell the command how the run stands. If that fails, log a notice."""
        if not (command := run.settings.notify):
            return
        action = Action("notify", (Command(command, confined=False),), command, command, "shell")
        await self._gate.admit_own(action, None, "--notify")
        event, summary = news(run)
        message = {
            "event": event,
            "summary": summary,
            "status": run.status,
            "requests": [request.id for request in run.approvals],
            "run": str(self._folder),
        }
        key_variable = run.settings.api_key_env
        if problem := await _send(command, json.dumps(message), self._gate.root, key_variable):
            notice = visible_line(redact(f"the --notify command failed: {problem}"), 300)
            await self._journal.write(log.append, Notice(notice))


async def _send(command: str, message: str, root: Path, key_variable: str | None) -> str:
    """Run the command with the message as its input. Return what went wrong, or ''."""
    # It is not sandboxed as a check is, since it needs the desktop's bus.
    env = {
        name: value
        for name, value in os.environ.items()
        if name != key_variable
        if name.startswith("COCKPIT_SECRET_")
        or not (is_secret_variable(name) or holds_secret(value))
    }
    try:
        with tempfile.NamedTemporaryFile("w", prefix="cockpit-notify-") as file:
            print(message, file=file, flush=True)
            # `run_command` has its own use for standard input, so the shell opens the file.
            argv = ["/bin/sh", "-c", 'exec /bin/sh -c -- "$1" <"$2"', "sh", command, file.name]
            cwd = root if root.is_dir() else Path.home()
            done = await system.run_command(argv, cwd=cwd, timeout=TIMEOUT_SECONDS, env=env)
    except (OSError, ValueError) as error:
        return str(error)
    if done.code is None:
        return f"it was ended after {TIMEOUT_SECONDS:g} s"
    return f"exit code {done.code} {done.output.decode(errors='replace')}" if done.code else ""
