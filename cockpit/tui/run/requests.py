"""Brings a run's requests to the person, one at a time and never into the middle of typing."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from textual.screen import Screen

from cockpit.tui.changes import ChangesPane
from cockpit.tui.run import request_dialog as modal
from cockpit.tui.run.request_dialog import RequestDialog
from cockpit.tui.widgets.dialog import Chosen
from cockpit.tui.widgets.small import TextInput
from harness import CockpitError, Request, Run

QUIET_SECONDS = 1.0


class Inbox:
    """Opens a request as it arrives if the user is not typing, and otherwise on ctrl+o."""

    def __init__(
        self, screen: Screen[None], box: TextInput, do: Callable[[Callable[[Run], object]], None]
    ) -> None:
        self.last_key = float("-inf")
        self._requests: Sequence[Request] = ()
        self._screen, self._box, self._do = screen, box, do
        self._open: RequestDialog | None = None
        self._answered: set[int] = set()

    @property
    def waiting(self) -> list[Request]:
        return [request for request in self._requests if request.id not in self._answered]

    @property
    def quiet(self) -> bool:
        return not self._box.text and time.monotonic() - self.last_key >= QUIET_SECONDS

    def follow(self, requests: Sequence[Request]) -> None:
        seen, self._requests = {request.id for request in self._requests}, requests
        fresh = [request for request in requests if request.id not in seen]
        if fresh:
            self._screen.app.bell()
        if self._open and self._open.request in self.waiting:
            self._open.count(len(self.waiting))
        elif self._open:
            self._screen.notify(f"Request {self._open.request.id} was settled elsewhere.")
            self._open.close()
        elif fresh and self.quiet and not isinstance(self._screen.focused, ChangesPane):
            # In that pane `a` accepts a step, and here it would give a grant.
            self.open(fresh[0], over_box=self._box.has_focus)

    def open(self, request: Request, *, over_box: bool = False) -> None:
        if self._screen.app.screen is self._screen:
            self._open = RequestDialog(request, over_box=over_box)
            self._open.count(len(self.waiting))
            self._screen.app.push_screen(self._open, partial(self._closed, self._open))

    def _closed(self, dialog: RequestDialog, chosen: Chosen | None) -> None:
        if self._open is dialog:
            self._open = None
        if chosen is None:
            return
        self._answered.add(dialog.request.id)
        self._do(partial(self._send, dialog.request.id, chosen))
        self.last_key = float("-inf")  # An answer is not typing: the next request may open.
        if self.waiting:
            self.open(self.waiting[0])

    def _send(self, id: int, chosen: Chosen, run: Run) -> None:
        try:
            _answer(id, chosen, run)
        except CockpitError:
            self._answered.discard(id)
            raise


def _answer(id: int, chosen: Chosen, run: Run) -> None:
    match chosen.choice:
        case modal.ONCE | modal.GRANT:
            run.approve(id, grant=chosen.choice is modal.GRANT)
        case modal.DENY | modal.EXPLAIN | modal.DECLINE:
            run.deny(id, chosen.words)
        case modal.ANSWER:
            run.answer(id, chosen.words)
        case modal.HAPPENED:
            run.resolve(id, "happened")
        case modal.RETRY:
            run.resolve(id, "retry")
        case modal.ABANDON:
            run.resolve(id, "abandon")
