"""Text for the screen. All of it passes through here, so none is taken for markup or escapes."""

from collections.abc import Iterable
from datetime import datetime

from textual.content import Content

from harness import Status, StepState
from harness.core.text import visible

FAINT, ACTIVE, GOOD, WARNING, BAD, HUMAN = "$faint", "$active", "$good", "$wary", "$bad", "$human"

_MARKS = {
    StepState.PENDING: ("·", FAINT),
    StepState.RUNNING: ("▶", ACTIVE),
    StepState.DONE: ("✓", GOOD),
    StepState.SKIPPED: ("–", FAINT),
    StepState.FAILED: ("✗", BAD),
}
_STATUSES = {
    Status.RUNNING: ("▶", ACTIVE),
    Status.PAUSED: ("‖", WARNING),
    Status.WAITING: ("?", WARNING),
    Status.CANDIDATE_READY: ("✓", GOOD),
    Status.BLOCKED: ("✗", BAD),
    Status.STOPPED: ("■", WARNING),
    Status.BUDGET_EXHAUSTED: ("■", WARNING),
    Status.INTERRUPTED: ("!", BAD),
    Status.ACCEPTED: ("✓", GOOD),
    Status.REJECTED: ("✗", BAD),
    Status.UNDONE: ("■", WARNING),
}


def text(words: str, style: str = "") -> Content:
    return Content.styled(visible(words).expandtabs(4), style)


def line(words: str, style: str = "") -> Content:
    """On one line, and no longer than any terminal is wide."""
    return Content.styled(" ".join(visible(words[:1000]).split()), style)


def fit(content: Content, width: int) -> Content:
    """Cut or padded to exactly `width` cells."""
    return content.truncate(width, ellipsis=True, pad=True) if width > 0 else Content()


def spread(left: Content, right: Content, width: int) -> Content:
    """Both on one line, at its two ends. The left one gives way."""
    return fit(left, width - right.cell_length - 1) + " " + right if right else fit(left, width)


def joined(parts: Iterable[Content], gap: str = "  ") -> Content:
    return Content(gap).join([part for part in parts if part])


def key(name: str, meaning: str) -> Content:
    return Content.assemble(text(name, f"bold {ACTIVE}"), " ", text(meaning, FAINT))


def status(value: Status) -> Content:
    mark, style = _STATUSES[value]
    return text(f"{mark} {value.replace('_', ' ')}", f"bold {style}")


def clock(time: str, form: str = "%H:%M:%S") -> Content:
    return text(datetime.fromisoformat(time).astimezone().strftime(form), FAINT)


def mark(state: StepState) -> Content:
    return text(*_MARKS[state])


def id_width(steps: int) -> int:
    return max(3, len(f"S{steps}"))
