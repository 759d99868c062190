"""Putting a run's requests to the person, so that a key meant for something else answers none."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Literal

from textual import events
from textual.content import Content
from textual.screen import Screen

from cockpit.tui.changes import ChangesPane
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, Chosen, Dialog
from cockpit.tui.widgets.keyboard import OrderedApp
from cockpit.tui.widgets.pager import GAP, Block, PagerText, heading, labelled, listing, paragraph
from cockpit.tui.widgets.small import TextInput
from cockpit.words import waited
from harness import CockpitError, Request, Run
from harness.gate.grants import plain_grants
from harness.gate.rules import plain_rules

QUIET_SECONDS = 1.0
ANSWER_DELAY_SECONDS = 0.5
MAX_TOGETHER = 50

ONCE = Choice("y", "approve once")
GRANT = Choice("a", "grant")
DENY = Choice("n", "deny")
EXPLAIN = Choice("r", "deny with a reason", "Why not? The agent is told.")
ALIKE = Choice("l", "list alike")
APPROVE_ALL = Choice("y", "approve all")
DENY_ALL = Choice("n", "deny all")
ANSWER = Choice("a", "answer", "Your answer")
DECLINE = Choice("n", "decline")
HAPPENED = Choice("h", "it happened")
RETRY = Choice("t", "try again")
ABANDON = Choice("x", "abandon")
_TITLES = {"approval": "Approval", "question": "Question", "outcome": "Unknown outcome"}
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

    def __init__(
        self, requests: Sequence[Request], choices: Sequence[Choice], *, over_box: bool = False
    ) -> None:
        super().__init__("", self._contents(requests), choices)
        self.requests = requests
        self.keys_for_box: list[events.Key | events.Paste] = []
        self.closed_by_typing = False
        self._over_box = over_box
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

    def _contents(self, requests: Sequence[Request]) -> list[Block]:
        return _blocks(requests[0])

    def _retitle(self) -> None:
        [request] = self.requests
        others = f" · 1 of {self._waiting:,} waiting" if self._waiting > 1 else ""
        asked = f" · asked {waited(request.requested_at)} ago"
        title = f"{_TITLES[request.kind]} {request.id}"
        self.frame.border_title = styled.text(title + others + asked)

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


class AlikeDialog(RequestDialog):
    """Shows several approvals in full, and approves them only once every line has been in view."""

    def __init__(self, requests: Sequence[Request]) -> None:
        super().__init__(requests, [APPROVE_ALL, DENY_ALL, EXPLAIN])
        self._lines_seen = self._lines = 0

    def _contents(self, requests: Sequence[Request]) -> list[Block]:
        blocks: list[Block] = []
        for number, request in enumerate(requests, 1):
            title = heading(f"Approval {request.id} · {number} of {len(requests)}")
            blocks += [GAP, title, *_blocks(replace(request, grants=()))]
        return blocks[1:]

    def _retitle(self) -> None:
        others = self._waiting - len(self.requests)
        more = f" · {others:,} more waiting" if others > 0 else ""
        self.frame.border_title = styled.text(f"{len(self.requests)} alike approvals{more}")

    def on_mount(self) -> None:
        self.watch(self.pager, "scroll_y", self._note_seen, init=False)

    def on_pager_laid_out(self) -> None:
        self.call_after_refresh(self._note_seen)

    def _note_seen(self) -> None:
        if self._lines != len(self.pager.lines):  # They were wrapped anew.
            self._lines_seen, self._lines = 0, len(self.pager.lines)
        top = self.pager.scroll_offset.y
        if top <= self._lines_seen:  # A jump to the end shows nothing in between.
            self._lines_seen = max(self._lines_seen, top + self.pager.size.height)
        self.show_keys()

    @property
    def _all_seen(self) -> bool:
        return 0 < self._lines <= self._lines_seen

    def choice_hint(self, choice: Choice) -> Content:
        if choice is APPROVE_ALL and not self._all_seen:
            share = 100 * self._lines_seen // max(1, self._lines)
            return styled.key(" pgdn", f"read on to approve ({share}%) ")
        return super().choice_hint(choice)

    def choose(self, choice: Choice) -> None:
        if choice is APPROVE_ALL and not self._all_seen:
            self.pager.scroll_to(y=self._lines_seen, animate=False)
            self._delay_answers()
        else:
            super().choose(choice)


def _choices(request: Request) -> list[Choice]:
    if request.kind == "outcome":
        return [HAPPENED, RETRY, ABANDON]
    if request.kind == "question":
        return [ANSWER, DECLINE]
    grant = [GRANT] if request.grants else []
    return [ONCE, *grant, DENY, EXPLAIN]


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
        if self._open and self._unsettled(self._open):
            self._update(self._open)
        elif self._open:
            self._screen.notify(f"Request {self._open.requests[0].id} was settled elsewhere.")
            self._open.close()
        elif fresh and self.quiet and not isinstance(self._screen.focused, ChangesPane):
            # In that pane `a` accepts a step, and here it would give a grant.
            self.open(fresh[0], over_box=self._box.has_focus)

    def open(self, request: Request, *, over_box: bool = False) -> None:
        self._show(RequestDialog([request], _choices(request), over_box=over_box))

    def _show(self, dialog: RequestDialog) -> None:
        if self._screen.app.screen is self._screen:
            self._open = dialog
            self._update(dialog)
            self._screen.app.push_screen(dialog, partial(self._closed, dialog))

    def _update(self, dialog: RequestDialog) -> None:
        dialog.count(len(self.waiting))
        if ONCE in dialog.choices and ALIKE not in dialog.choices and self._alike(dialog)[1:]:
            dialog.choices = [*dialog.choices, ALIKE]
            dialog.call_later(dialog.show_keys)

    def _alike(self, dialog: RequestDialog) -> list[Request]:
        """The dialog's request, and the others that ask for the same tool under the same rules."""
        first = dialog.requests[0]
        likeness = attrgetter("kind", "tool", "rules")
        others = (r for r in self.waiting if r.id != first.id and likeness(r) == likeness(first))
        return [first, *others][:MAX_TOGETHER]

    def _unsettled(self, dialog: RequestDialog) -> list[int]:
        shown = {request.id for request in dialog.requests}
        return [request.id for request in self.waiting if request.id in shown]

    def _closed(self, dialog: RequestDialog, chosen: Chosen | None) -> None:
        if self._open is dialog:
            self._open = None
        if chosen is None or not (ids := self._unsettled(dialog)):
            return
        if chosen.choice is ALIKE:
            self._show(AlikeDialog(self._alike(dialog)))
            return
        self._answered.update(ids)
        self._do(partial(self._send, ids, chosen))
        self.last_key = float("-inf")  # An answer is not typing: the next request may open.
        left = self.waiting
        if chosen.choice is GRANT:  # The loop is about to settle those that offer the same grant.
            left = [request for request in left if request.grants != dialog.requests[0].grants]
        if left:
            self.open(left[0])

    def _send(self, ids: list[int], chosen: Chosen, run: Run) -> None:
        try:
            _answer(ids, chosen, run)
        except CockpitError:
            self._answered.difference_update(ids)
            raise


def _answer(ids: list[int], chosen: Chosen, run: Run) -> None:
    choice = chosen.choice
    if choice in (ONCE, GRANT, APPROVE_ALL):
        run.approve(ids, grant=choice is GRANT)
    elif choice in (DENY, EXPLAIN, DECLINE, DENY_ALL):
        run.deny(ids, chosen.words)
    elif choice is ANSWER:
        run.answer(ids[0], chosen.words)
    else:
        run.resolve(ids[0], _OUTCOMES[choice])
