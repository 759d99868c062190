"""The dialog that answers a request. A key meant for something else cannot answer it."""

import time

from textual import events

from cockpit.tui.widgets import small
from cockpit.tui.widgets.dialog import Choice, Dialog
from cockpit.tui.widgets.pager import GAP, Block, PagerText, labelled, listing
from cockpit.words import waited
from harness import Request
from harness.gate.grants import plain_grants
from harness.gate.rules import plain_rules

ANSWER_DELAY_S = 0.5

ONCE, GRANT = Choice("y", "approve once"), Choice("a", "grant")
DENY, EXPLAIN = (
    Choice("n", "deny"),
    Choice("r", "deny with a reason", "Why not? The agent is told."),
)
ANSWER, DECLINE = Choice("a", "answer", "Your answer"), Choice("n", "decline")
HAPPENED, RETRY, ABANDON = (
    Choice("h", "it happened"),
    Choice("t", "try again"),
    Choice("x", "abandon"),
)


class RequestDialog(Dialog):
    """Shows a request, and takes an answer only after `ANSWER_DELAY_S` without typing.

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
        self.frame.border_title = small.styled_text(
            f"{self._heading} {self.request.id}{others}{asked}"
        )

    def on_pager_laid_out(self) -> None:
        self.call_after_refresh(self._delay_answers)

    def _delay_answers(self) -> None:
        self._ready_at = time.monotonic() + ANSWER_DELAY_S
        self.show_keys()
        self.set_timer(ANSWER_DELAY_S + 0.02, self.show_keys)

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
    step = small.styled_text(f"{request.step or 'run':5} ", small.FAINT)
    blocks: list[Block] = [PagerText(small.styled_text(request.summary, "bold"), step)]
    if request.kind == "outcome":
        doubt = "This was begun, and no result came back. Please look whether it took effect:"
        blocks.append(
            PagerText(small.styled_text(f"{doubt} trying again may do it twice.", small.WARNING))
        )
    if request.rules:
        blocks.append(
            labelled("why", small.styled_text(plain_rules(request.rules), small.WARNING), 6)
        )
    if request.grants:
        scope = small.styled_text(plain_grants(request.grants), small.HUMAN)
        blocks.append(labelled("grant", scope + ", for the rest of the run", 6))
    return [*blocks, GAP, *listing(request.detail, request.syntax)] if request.detail else blocks
