"""The loop in the foreground: its events as lines, JSON or a progress bar, and its signals."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from cockpit.cli import output, summary
from cockpit.cli.flags import Flags
from harness import CockpitError, Run, StepState
from harness import events as e

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_STOPPING = "stopping after the steps in flight; a second signal kills"
_SHOW_CURSOR = b"\x1b[?25h\n"
# Events that are not printed, and so not fetched. A task of one step does print its turns.
_STEP_MOVES = (e.StepStarted, e.StepResumed, e.StepParked)
_TURNS = (e.Proposal, e.ToolResult)


class Headless:
    """Runs the loop and prints its events. With `--json`, text for people goes to stderr."""

    def __init__(self, run: Run, flags: Flags, on_event: Callable[[e.Event], None] | None) -> None:
        self._run, self._flags, self._on_event = run, flags, on_event
        self._has_bar = output.is_terminal() and not flags.as_json
        self._signalled, self._is_terminated = threading.Event(), False
        self._print: Callable[[str], None] = self._say

    def run_to_end(self, after: int) -> int:
        """Run the loop to its end, showing the events after number `after`."""
        run = self._run
        for number in _SIGNALS:
            signal.signal(number, self._on_signal)
        run.start(attended=self._on_event is not None)
        # A handler may interrupt this thread inside a transaction, so another one asks to stop.
        threading.Thread(target=self._stop_when_signalled, daemon=True).start()
        with self._bar() if self._has_bar else nullcontext():
            shown = self._follow(after)
        run.wait()
        self._follow(shown)  # The `--notify` command runs after the ending, and may have failed.
        snapshot = run.status()
        sampled = summary.sample(run, snapshot, after) if self._flags.sample else []
        for text in ["", *sampled, *summary.outcome(run, snapshot)]:
            self._say(text)
        return snapshot.status.exit_code

    def _follow(self, after: int) -> int:
        """Show events until no loop is left, and return the number of the last."""
        start = self._run.status(steps=False)
        every_turn = start.job == "task" and sum(start.counts.values()) == 1
        as_json = self._flags.as_json
        hidden: tuple[type[e.Event], ...] = ()
        if not as_json:
            hidden = _STEP_MOVES if every_turn else _STEP_MOVES + _TURNS
        for events in self._run.batches(after, without=hidden):
            if as_json:
                with output.ignoring_write_errors(err=False):
                    output.say_json(*(event.to_json() for event in events))
            elif printed := [event for event in events if self._is_printed(event, every_turn)]:
                self._print(output.Styled("\n".join(map(output.event_line, printed))))
            for event in events:
                if self._on_event:
                    self._on_event(event)
                elif start.settings.approvals == "wait":
                    self._show_requests(event)
            after = events[-1].seq
        return after

    def _is_printed(self, event: e.Event, every_turn: bool) -> bool:
        """Whether to print the event. With many steps, routine ones are left to `cockpit log`."""
        match event:
            case e.Verdict(verdict="allow") | e.Approval(granted=True) | e.Verification(step=str()):
                return every_turn
            case e.StepFinished(state=StepState.DONE) | e.Progress():
                return not self._has_bar
        return True

    def _show_requests(self, event: e.Event) -> None:
        """Show the requests that the loop has begun to wait for."""
        if isinstance(event, e.RunStarted | e.ApprovalRequested | e.OutcomeUnknown | e.UserAsked):
            opened = self._run.status(steps=False).approvals
            new = [r for r in opened if isinstance(event, e.RunStarted) or r.id == event.id]
            for text in summary.requests(self._run, new):
                self._print(text)

    def _say(self, text: str) -> None:
        output.remark(text, err=self._flags.as_json)

    @contextmanager
    def _bar(self) -> Iterator[None]:
        from cockpit.cli.drawing import bar

        with bar(self._run) as self._print:
            yield
        self._print = self._say

    def _on_signal(self, number: int, _: object) -> None:
        if not self._signalled.is_set():
            self._is_terminated = number == signal.SIGTERM
            self._signalled.set()
            return
        with suppress(OSError):
            if self._has_bar:
                os.write(1, _SHOW_CURSOR)
            os.write(2, b"killed; `cockpit resume` goes on\n")
        os._exit(128 + number)

    def _stop_when_signalled(self) -> None:
        self._signalled.wait()
        with suppress(CockpitError):  # The run may have ended by itself.
            # A machine that shuts down is no reason to cancel work that goes on elsewhere.
            self._run.stop(leave_batches=self._is_terminated)
            if self._has_bar:
                self._print(_STOPPING)
            else:
                output.remark(_STOPPING, err=True)
