"""The line that says when the run needs a person, and which key answers it."""

from textual.content import Content
from textual.widget import Widget

from cockpit.tui import styled
from cockpit.tui.feed import Frame
from cockpit.words import reason_line, waited
from harness import Snapshot, Status
from harness.core.text import count

_RESUME, _ACCEPT, _REJECT = ("^r", "resume"), ("^y", "accept"), ("^n", "reject")
_MESSAGES: dict[Status, tuple[str, str, list[tuple[str, str]]]] = {
    Status.PAUSED: ("Paused", styled.WARNING, [_RESUME]),
    Status.CANDIDATE_READY: (
        "Ready for your word, or steer further",
        styled.GOOD,
        [("/review", "check it"), _ACCEPT, _REJECT],
    ),
    Status.BLOCKED: ("Blocked", styled.BAD, [_RESUME, _REJECT]),
    Status.STOPPED: ("Stopped", styled.WARNING, [_RESUME]),
    Status.BUDGET_EXHAUSTED: ("Out of budget", styled.WARNING, [("/budget", "raise"), _RESUME]),
    Status.INTERRUPTED: ("Interrupted", styled.BAD, [_RESUME]),
    Status.ACCEPTED: ("Accepted", styled.GOOD, [("^c", "leave")]),
    Status.UNDONE: ("Undone", styled.WARNING, [_RESUME]),
    Status.REJECTED: ("Rejected", styled.BAD, [_RESUME]),
}


class StatusBanner(Widget):
    _words = _keys = Content()
    _snapshot: Snapshot | None = None

    def on_mount(self) -> None:
        self.set_interval(1, self._count_the_wait)

    def follow(self, frame: Frame) -> None:
        self._show(frame.snapshot)

    def _count_the_wait(self) -> None:
        if self._snapshot and self._snapshot.approvals:
            self._show(self._snapshot)

    def _show(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._words, keys = _message(snapshot)
        self._keys = styled.joined(styled.key(*key) for key in keys)
        self.display = bool(self._words)
        self.refresh()

    def render(self) -> Content:
        return styled.spread(self._words, " " + self._keys, self.size.width)


def _message(snapshot: Snapshot) -> tuple[Content, list[tuple[str, str]]]:
    if requests := snapshot.approvals:
        wait = f"{count(len(requests), 'request')} waiting for {waited(requests[0].requested_at)}"
        waiting = styled.text(f"? {wait}: ", f"bold {styled.WARNING}")
        return waiting + styled.line(requests[0].summary), [("^o", "open")]
    if snapshot.status not in _MESSAGES:
        return Content(), []
    words, style, keys = _MESSAGES[snapshot.status]
    queued = sum(row.queued and row.at is None for row in snapshot.instructions)
    reason = snapshot.reason and f": {snapshot.reason.removeprefix(snapshot.status + ' ')}"
    if snapshot.status == Status.INTERRUPTED:
        reason = reason.partition("; `cockpit resume`")[0]
    if queued and not snapshot.status.alive and _RESUME not in keys:
        words, reason, keys = f"{count(queued, 'instruction')} queued", "", [_RESUME]
    return styled.text(words, f"bold {style}") + styled.text(reason_line(reason)), keys
