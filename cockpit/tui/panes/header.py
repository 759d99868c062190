"""The top line: the goal, the status, progress, spend against the budget, and the time left."""

from textual.content import Content
from textual.widget import Widget

from cockpit.tui import styled
from cockpit.tui.feed import Frame
from harness import Snapshot, Status, StepState
from harness.gate.budget import Limit

_LEAST_GOAL = 20


class HeaderBar(Widget):
    _frame: Frame | None = None

    def follow(self, frame: Frame) -> None:
        self._frame = frame
        self.refresh()

    def render(self) -> Content:
        if (frame := self._frame) is None:
            return Content()
        total = len(frame.steps) - frame.snapshot.counts[StepState.SKIPPED]
        done, failed = total - frame.due, frame.snapshot.counts[StepState.FAILED]
        facts = [
            styled.text(f"{done:,}/{total:,}"),
            styled.text(f"{failed:,} failed" if failed else "", styled.BAD),
            spend(frame.snapshot),
            styled.text(time_left(frame), styled.FAINT),
        ]
        status, width = styled.status(frame.status), self.size.width
        spare = width - _LEAST_GOAL - styled.joined([status, *facts]).cell_length - 4
        bar = _bar(done, total, min(spare, width // 7)) if spare > 3 else Content()
        goal = styled.line(frame.plan.goal, "bold")
        return styled.spread(goal, " " + styled.joined([status, bar, *facts]), width)


def _bar(done: int, total: int, width: int) -> Content:
    full = width * done // total if total else width
    return styled.text("━" * full, styled.ACTIVE) + styled.text("─" * (width - full), "$rule")


def spend(snapshot: Snapshot) -> Content:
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
    return styled.text(f"{about}{tokens} tokens" + (f"  {money}" if priced else ""), style)


def _short(number: int) -> str:
    if number >= 999_500:
        return f"{number / 1e6:.1f}M"
    return f"{number / 1e3:.0f}k" if number >= 10_000 else f"{number:,}"


def time_left(frame: Frame) -> str:
    if frame.status != Status.RUNNING or frame.seconds_a_step is None or not frame.due:
        return ""
    seconds = max(1, round(frame.due * frame.seconds_a_step))
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours:
        return f"{hours}h {minutes:02}m left"
    return f"{minutes}m left" if seconds >= 60 else f"{seconds}s left"
