"""A request for a person's word, which no keystroke meant for something else can answer."""

import time

from textual import events
from textual.content import Content

from cockpit.tui import ink
from cockpit.tui.modals.dialog import Choice, Dialog
from cockpit.tui.widgets.pager import GAP, Block, Passage, labelled
from cockpit.tui.widgets.prose import listing
from harness import Request

DEAF_SECONDS = 0.5

ONCE, GRANT = Choice("y", "approve once"), Choice("a", "grant")
DENY, EXPLAIN = (
    Choice("n", "deny"),
    Choice("r", "deny with a reason", "Why not? The agent is told."),
)
HAPPENED, RETRY, ABANDON = (
    Choice("h", "it happened"),
    Choice("t", "try again"),
    Choice("x", "abandon"),
)

_RULES = {
    "write_outside_workspace": "a file outside the workspace would change",
    "network_write": "the call may change something on a server",
    "cost_over_threshold": "one call would cost more than the threshold",
    "read_outside_scope": "the path is outside the project, or looks secret",
    "unnamed_host": "you did not name this host",
    "unconfined_command": "the command would run outside the sandbox",
    "unknown_effect": "the tool cannot say what it does",
}


class RequestDialog(Dialog):
    """It hears answers only after `DEAF_SECONDS` on the screen without a letter being typed.

    If it opened by itself over the steering box and words are typed at it, it steps aside, and
    `strays` holds the keys for the box.
    """

    ESCAPE = "later"

    def __init__(self, request: Request, *, over_box: bool) -> None:
        if request.kind == "outcome":
            title, choices = "Unknown outcome", [HAPPENED, RETRY, ABANDON]
        else:
            title, choices = "Approval", [ONCE, *([GRANT] if request.grants else []), DENY, EXPLAIN]
        super().__init__(title, _blocks(request), choices)
        self.request = request
        self.strays: list[events.Key | events.Paste] = []
        self.stepped_aside = False
        self._heading, self._over_box = title, over_box
        self._hears_at = float("inf")

    @property
    def ready(self) -> bool:
        return time.monotonic() >= self._hears_at

    def count(self, waiting: int) -> None:
        others = f" · 1 of {waiting:,} waiting" if waiting > 1 else ""
        self.frame.border_title = ink.text(f"{self._heading} {self.request.id}{others}")

    def on_pager_laid_out(self) -> None:
        self.call_after_refresh(self._deafen)

    def _deafen(self) -> None:
        self._hears_at = time.monotonic() + DEAF_SECONDS
        self.show_keys()
        self.set_timer(DEAF_SECONDS + 0.02, self.show_keys)

    def takes(self, event: events.Key | events.Paste) -> bool:
        key = event if isinstance(event, events.Key) else None
        if self.asking or (key and not key.is_printable and key.key != "enter"):
            self._over_box = False  # Scrolling or choosing: the person has seen it.
            return super().takes(event)
        choice = self.meant_by(key) if key else None
        # The event's own time counts, so a key that waited in a queue is still an early one.
        if choice and event.time >= self._hears_at:
            self.choose(choice)
            return True
        if self._over_box and (self.strays or not key or key.is_printable):
            self.strays.append(event)
            if not choice:
                self.stepped_aside = True
                self.close()
                return True
        if self._hears_at != float("inf") and not (key and key.key == "enter" and self.ready):
            self._deafen()
        return True


def _blocks(request: Request) -> list[Block]:
    step = ink.text(f"{request.step or 'run':5} ", ink.FAINT)
    blocks: list[Block] = [Passage(ink.text(request.summary, "bold"), step)]
    if request.kind == "outcome":
        doubt = "This was begun, and no result came back. Please look whether it took effect:"
        blocks.append(Passage(ink.text(f"{doubt} trying again may do it twice.", ink.WARY)))
    blocks += (labelled("rule", _rule(rule), 6) for rule in request.rules)
    if request.grants:
        scope = ink.text(", ".join(request.grants), ink.HUMAN)
        blocks.append(labelled("grant", scope + ", for the rest of the run", 6))
    return [*blocks, GAP, *listing(request.detail, request.syntax)] if request.detail else blocks


def _rule(rule: str) -> Content:
    return ink.joined([ink.text(rule, ink.WARY), ink.text(_RULES.get(rule, ""))], ": ")
