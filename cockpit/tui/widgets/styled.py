"""The screen's colours and marks, and the ways to make and arrange a line of styled text."""

from collections.abc import Iterable

from textual.content import Content

from cockpit.words import clock as local_time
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
    """Style any text safely: it is never read as markup, and control characters are shown."""
    return Content.styled(visible(words).expandtabs(4), style)


def line(words: str, style: str = "") -> Content:
    """Like `text`, but on one line, and cut to more than any terminal is wide."""
    return Content.styled(" ".join(visible(words[:1000]).split()), style)


def fit(content: Content, width: int) -> Content:
    """Cut or pad to exactly `width` cells."""
    return content.truncate(width, ellipsis=True, pad=True) if width > 0 else Content()


def spread(left: Content, right: Content, width: int) -> Content:
    """Put the two at the ends of one line. If they do not fit, the left one is cut."""
    return fit(left, width - right.cell_length - 1) + " " + right if right else fit(left, width)


def joined(parts: Iterable[Content], gap: str = "  ") -> Content:
    return Content(gap).join([part for part in parts if part])


def key(name: str, meaning: str) -> Content:
    return Content.assemble(text(name, f"bold {ACTIVE}"), " ", text(meaning, FAINT))


def status(value: Status) -> Content:
    mark, style = _STATUSES[value]
    return text(f"{mark} {value.replace('_', ' ')}", f"bold {style}")


def clock(time: str, format: str = "%H:%M:%S") -> Content:
    return text(local_time(time, format), FAINT)


def mark(state: StepState) -> Content:
    return text(*_MARKS[state])


def id_width(steps: int) -> int:
    return max(3, len(f"S{steps}"))
