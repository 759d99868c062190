"""Putting a run's requests to the person, so that a key meant for something else answers none."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from textual import events
from textual.screen import Screen

from cockpit.tui.changes import ChangesPane
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, Chosen, Dialog
from cockpit.tui.widgets.keyboard import OrderedApp
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled, listing, paragraph
from cockpit.tui.widgets.small import TextInput
from cockpit.words import waited
from harness import CockpitError, Request, Run
from harness.gate.grants import plain_grants
from harness.gate.rules import plain_rules

QUIET_SECONDS = 1.0
ANSWER_DELAY_SECONDS = 0.5

ONCE = Choice("y", "approve once")
GRANT = Choice("a", "grant")
DENY = Choice("n", "deny")
EXPLAIN = Choice("r", "deny with a reason", "Why not? The agent is told.")
ANSWER = Choice("a", "answer", "Your answer")
DECLINE = Choice("n", "decline")
HAPPENED = Choice("h", "it happened")
RETRY = Choice("t", "try again")
ABANDON = Choice("x", "abandon")
_OUTCOMES: dict[Choice, Literal["happened", "retry", "abandon"]] = {
    HAPPENED: "happened",
    RETRY: "retry",
    ABANDON: "abandon",
}


class RequestDialog(Dialog):
    """Shows a request, and takes an answer only after `ANSWER_DELAY_SECONDS` without typing.

    If it opened by itself over the steering box and words are typed at it, it closes, and
    `keys_for_box` holds the keys for the box.
    """

    ESCAPE = "later"

    def __init__(self, request: Request, *, over_box: bool) -> None:
        if request.kind == "outcome":
            title, choices = "Unknown outcome", [HAPPENED, RETRY, ABANDON]
        elif request.kind == "question":
            title, choices = "Question", [ANSWER, DECLINE]
        else:
            title, choices = "Approval", [ONCE, *([GRANT] if request.grants else []), DENY, EXPLAIN]
        super().__init__(title, _blocks(request), choices)
        self.request = request
        self.keys_for_box: list[events.Key | events.Paste] = []
        self.closed_by_typing = False
        self._heading, self._over_box = title, over_box
        self._ready_at = float("inf")
        self._waiting = 1

    @property
    def ready(self) -> bool:
        return time.monotonic() >= self._ready_at

    def on_mount(self) -> None:
        self.set_interval(1, self._retitle)

    def count(self, waiting: int) -> None:
        self._waiting = waiting
        self._retitle()

    def _retitle(self) -> None:
        others = f" · 1 of {self._waiting:,} waiting" if self._waiting > 1 else ""
        asked = f" · asked {waited(self.request.requested_at)} ago"
        self.frame.border_title = styled.text(f"{self._heading} {self.request.id}{others}{asked}")

    def on_pager_laid_out(self) -> None:
        self.call_after_refresh(self._delay_answers)

    def _delay_answers(self) -> None:
        self._ready_at = time.monotonic() + ANSWER_DELAY_SECONDS
        self.show_keys()
        self.set_timer(ANSWER_DELAY_SECONDS + 0.02, self.show_keys)

    def intercept(self, event: events.Key | events.Paste) -> bool:
        key = event if isinstance(event, events.Key) else None
        if self.asking or (key and not key.is_printable and key.key != "enter"):
            self._over_box = False  # Scrolling or choosing: the person has seen it.
            return super().intercept(event)
        choice = self.choice_for(key) if key else None
        # The event's own time counts, so a key that waited in a queue is still an early one.
        if choice and event.time >= self._ready_at:
            self.choose(choice)
            return True
        if self._over_box and (self.keys_for_box or not key or key.is_printable):
            self.keys_for_box.append(event)
            if not choice:
                self.closed_by_typing = True
                self.close()
                return True
        if self._ready_at != float("inf") and not (key and key.key == "enter" and self.ready):
            self._delay_answers()
        return True


def _blocks(request: Request) -> list[Block]:
    step = styled.text(f"{request.step or 'run':5} ", styled.FAINT)
    blocks: list[Block] = [PagerText(styled.text(request.summary, "bold"), step)]
    if request.kind == "outcome":
        doubt = "This was begun, and no result came back. Please look whether it took effect:"
        blocks.append(paragraph(f"{doubt} trying again may do it twice.", styled.WARNING))
    if request.rules:
        blocks.append(labelled("why", styled.text(plain_rules(request.rules), styled.WARNING), 6))
    if request.grants:
        scope = styled.text(plain_grants(request.grants), styled.HUMAN)
        blocks.append(labelled("grant", scope + ", for the rest of the run", 6))
    return [*blocks, GAP, *listing(request.detail, request.syntax)] if request.detail else blocks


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
        app = self._screen.app
        if isinstance(app, OrderedApp) and app.keys_pending:
            return False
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
        left = self.waiting
        if chosen.choice is GRANT:  # The loop is about to settle those that offer the same grant.
            left = [request for request in left if request.grants != dialog.request.grants]
        if left:
            self.open(left[0])

    def _send(self, id: int, chosen: Chosen, run: Run) -> None:
        try:
            _answer(id, chosen, run)
        except CockpitError:
            self._answered.discard(id)
            raise


def _answer(id: int, chosen: Chosen, run: Run) -> None:
    choice = chosen.choice
    if choice in (ONCE, GRANT):
        run.approve(id, grant=choice is GRANT)
    elif choice in (DENY, EXPLAIN, DECLINE):
        run.deny(id, chosen.words)
    elif choice is ANSWER:
        run.answer(id, chosen.words)
    else:
        run.resolve(id, _OUTCOMES[choice])
