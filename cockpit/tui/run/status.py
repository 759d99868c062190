"""The lines that say where a run stands, and when it needs a person."""

from textual.content import Content
from textual.widget import Widget

from cockpit.tui.run.feed import Frame
from cockpit.tui.widgets import styled
from cockpit.words import after_status, awaited, waited
from harness import Snapshot, Status, StepState
from harness.core.text import clock_time, count
from harness.gate.budget import Limit

_MIN_GOAL_WIDTH = 20
_RESUME, _ACCEPT, _REJECT = ("^r", "resume"), ("^y", "accept"), ("^n", "reject")
_REVIEW = ("/review", "check it")
_MESSAGES: dict[Status, tuple[str, str, list[tuple[str, str]]]] = {
    Status.PAUSED: ("Paused", styled.WARNING, [_RESUME]),
    Status.CANDIDATE_READY: (
        "Ready for your word, or steer further",
        styled.GOOD,
        [_REVIEW, _ACCEPT, _REJECT],
    ),
    Status.BLOCKED: ("Blocked", styled.BAD, [_RESUME, _REJECT]),
    Status.STOPPED: ("Stopped", styled.WARNING, [_RESUME]),
    Status.BUDGET_EXHAUSTED: ("Out of budget", styled.WARNING, [("/budget", "raise"), _RESUME]),
    Status.INTERRUPTED: ("Interrupted", styled.BAD, [_RESUME]),
    Status.ACCEPTED: ("Accepted", styled.GOOD, [("^c", "leave")]),
    Status.UNDONE: ("Undone", styled.WARNING, [_RESUME]),
    Status.REJECTED: ("Rejected", styled.BAD, [_RESUME]),
}


class HeaderBar(Widget):
    """The top line: the goal, the status, the progress and what has been spent."""

    _frame: Frame | None = None

    def follow(self, frame: Frame) -> None:
        self._frame = frame
        self.refresh()

    def render(self) -> Content:
        if (frame := self._frame) is None:
            return Content()
        total = frame.snapshot.planned
        flagged = len(frame.snapshot.flagged)
        unchanged, undecided = frame.snapshot.unchanged, frame.snapshot.undecided
        done, failed = total - frame.due, frame.snapshot.counts[StepState.FAILED] - undecided
        facts = [
            styled.text(f"{done:,}/{total:,}"),
            styled.text(f"{failed:,} failed" if failed else "", styled.BAD),
            styled.text(f"{undecided:,} to decide" if undecided else "", styled.WARNING),
            styled.text(f"{unchanged:,} unchanged" if unchanged else "", styled.WARNING),
            styled.text(f"{flagged:,} flagged" if flagged else "", styled.WARNING),
            _screening(frame.snapshot),
            _errors(frame.snapshot),
            _spend(frame.snapshot),
            styled.text(_time_left(frame), styled.FAINT),
        ]
        status, width = styled.status(frame.status), self.size.width
        spare = width - _MIN_GOAL_WIDTH - styled.joined([status, *facts]).cell_length - 4
        bar = _bar(done, total, min(spare, width // 7)) if spare > 3 else Content()
        goal = styled.line(frame.plan.goal, "bold")
        return styled.spread(goal, " " + styled.joined([status, bar, *facts]), width)


def _bar(done: int, total: int, width: int) -> Content:
    full = width * done // total if total else width
    return styled.text("━" * full, styled.ACTIVE) + styled.text("─" * (width - full), "$rule")


def _screening(snapshot: Snapshot) -> Content:
    if (flow := snapshot.flow) is None:
        return Content()
    counts = {
        "included": flow.included_by_person,
        "kept by model": flow.kept_by_model,
        "unscreened": flow.unscreened,
    }
    return styled.joined(styled.text(f"{n:,} {name}") for name, n in counts.items() if n)


def _errors(snapshot: Snapshot) -> Content:
    if (errors := snapshot.errors) is None or errors.left is None:
        return styled.text("no count of errors yet" if snapshot.settings.each_error else "")
    first, rounds = errors.rounds[0], len(errors.rounds)
    fall = f"{first:,} → " if first != errors.left else ""
    later = f", round {rounds}" if rounds > 1 else ""
    return styled.text(fall + count(errors.left, "error") + later)


def _spend(snapshot: Snapshot) -> Content:
    budget, agent = snapshot.settings.budget, snapshot.agent
    if agent and not (snapshot.tokens or snapshot.cost):
        return styled.text("spend unknown", styled.WARNING if budget else "")
    if not (snapshot.tokens or budget or agent):
        return Content()
    tokens = "?" if agent and not snapshot.tokens else _short(snapshot.tokens)
    money = "$?" if agent and snapshot.cost is None else f"${snapshot.cost or 0:.2f}"
    limit, style = Limit.parse(budget) if budget else None, ""
    if limit:
        used = (snapshot.cost or 0) if limit.in_money else snapshot.tokens
        style = styled.WARNING if used * 5 >= limit.amount * 4 else ""
        if limit.in_money:
            money += f"/${limit.amount:.2f}"
        else:
            tokens += f"/{_short(int(limit.amount))}"
    priced = snapshot.cost or (limit and limit.in_money)
    about = "~" if snapshot.estimated and snapshot.tokens else ""
    shown = f"{about}{tokens} tokens" + (f"  {money}" if priced else "")
    if lost := snapshot.maybe_billed:
        shown += f" (maybe +${lost.cost:.2f})" if lost.cost else f" (maybe +{_short(lost.tokens)})"
    return styled.text(shown, style)


def _short(number: int) -> str:
    if number >= 999_500:
        return f"{number / 1e6:.1f}M"
    return f"{number / 1e3:.0f}k" if number >= 10_000 else f"{number:,}"


def _time_left(frame: Frame) -> str:
    if wait := frame.snapshot.wait:
        return f"waiting until {clock_time(wait.until)}"
    if out := frame.snapshot.batches:
        return f"{sum(batch.calls for batch in out):,} out since {clock_time(out[0].sent_at)}"
    if frame.status != Status.RUNNING or frame.seconds_a_step is None or not frame.due:
        return ""
    seconds = max(1, round(frame.due * frame.seconds_a_step))
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours:
        return f"{hours}h {minutes:02}m left"
    return f"{minutes}m left" if seconds >= 60 else f"{seconds}s left"


class StatusBanner(Widget):
    """The line that says what the run waits for, with the keys that answer it."""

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
    if outage := snapshot.wait:
        waiting = styled.text(f"Waiting {awaited(outage)}: ", f"bold {styled.WARNING}")
        return waiting + styled.line(outage.reason), []
    if snapshot.status not in _MESSAGES:
        return Content(), []
    words, style, keys = _MESSAGES[snapshot.status]
    if snapshot.flow and snapshot.flow.unscreened and not snapshot.flow.can_stop:
        keys = [("/screen", "records"), *(key for key in keys if key is not _REVIEW)]
    if snapshot.counts[StepState.FAILED] > 1 and not snapshot.status.alive:
        keys = [("/failures", "by cause"), *keys]
    queued = snapshot.instructions_due
    reason = after_status(snapshot) if snapshot.reason else ""
    if queued and not snapshot.status.alive and _RESUME not in keys:
        words, reason, keys = f"{count(queued, 'instruction')} queued", "", [_RESUME]
    return styled.text(words, f"bold {style}") + styled.text(reason), keys
