"""A run in plain words, for the screen and the command line alike. All of it is safe to show."""

from collections.abc import Hashable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypeVar, assert_never

from harness import AgentWork, AuditRow, FailureGroup, Snapshot, Status, StepState
from harness import events as e
from harness.core.states import Cause, Wait
from harness.core.text import clock_time, count, some, visible_line
from harness.gate.rules import plain_rules

CAN_STOP = (
    "You can stop. With 95% confidence, you have found at least 95% of the relevant records;"
    " a few may be among those left."
)
_LONGEST = 400
_STATES = {
    StepState.DONE: "done",
    StepState.RUNNING: "running",
    StepState.FAILED: "failed",
    StepState.SKIPPED: "skipped",
}
_REPORTED = {"words": "says", "plan": "plans", "call": "reported"}

_Said = TypeVar("_Said", bound=Hashable)

line = visible_line


def steps_by(said: Mapping[str, _Said]) -> dict[_Said, str]:
    """For each thing that is said of steps, their ids, so that it is shown once."""
    grouped: dict[_Said, list[str]] = {}
    for step, what in said.items():
        grouped.setdefault(what, []).append(step)
    return {what: some(steps, 5) for what, steps in grouped.items()}


def describe(event: e.Event) -> tuple[str, str]:
    """One word for the kind of thing that happened, and one line on what."""
    kind, text = _describe(event)
    return kind, line(text, _LONGEST)


def _describe(event: e.Event) -> tuple[str, str]:
    match event:
        case e.RunStarted(goal, steps, resumed):
            return "resumed" if resumed else "started", f"{count(steps, 'step')}: {goal}"
        case e.RunPaused(reason):
            return "paused", reason
        case e.RunUnpaused():
            return "resumed", "the run goes on"
        case e.RunWaiting(waits_for, _, reason, resets_at):
            until = f" until {clock_time(resets_at)}" if resets_at else ""
            return "waiting", f"for {waits_for}{until}: {reason}"
        case e.RunWaitEnded(waits_for):
            return "resumed", f"{waits_for} answers again"
        case e.RunFinished(Status.STOPPED, reason) if reason:
            return "ended", reason
        case e.RunFinished(status, reason):
            return "ended", _because(status, reason)
        case e.RunReviewed(status, reason, by) | e.StepReviewed(status, reason, by):
            return status, _because(f"by {by}", reason)
        case e.StepStarted(source, attempt) | e.StepResumed(source, attempt):
            again = f" (attempt {attempt})" if attempt > 1 else ""
            kind = "started" if isinstance(event, e.StepStarted) else "resumed"
            return kind, (source or "the step") + again
        case e.StepParked(reason):
            return "waiting", reason
        case e.StepFinished(source, state, reason, findings):
            found = count(findings, "finding") if findings else ""
            result = "; ".join(filter(None, [found, reason]))
            return _STATES.get(StepState(state), state), _because(source, result) or "the step"
        case e.Proposal(tool, summary):
            return "proposal", summary or tool
        case e.Verdict(tool, verdict, reason):
            return "allowed" if verdict == "allow" else "denied", reason or tool
        case e.ApprovalRequested(id, _, summary, rules):
            return "asks", f"request {id}: {summary} ({plain_rules(rules)})"
        case e.Approval(id, granted, by, reason):
            return "approved" if granted else "denied", _because(f"request {id}, by {by}", reason)
        case e.ApprovalWithdrawn(id, reason):
            return "withdrawn", _because(f"request {id}", reason)
        case e.OutcomeUnknown(id, _, summary):
            return "unknown", f"request {id}: did this happen? {summary}"
        case e.OutcomeResolved(id, answer, by):
            return "resolved", f"request {id}, by {by}: {answer}"
        case e.UserAsked(id, question):
            return "asks", f"request {id}: {question}"
        case e.UserAnswered(id, answer, by):
            return "answered", f"request {id}, by {by}: {answer}"
        case e.ToolResult(tool, ok, detail):
            return "result" if ok else "error", _because(tool, detail)
        case e.AgentReported(kind, detail):
            return _REPORTED[kind], detail
        case e.SteeringQueued(id, text):
            return "queued", f"#{id} {text}"
        case e.SteeringWithdrawn(id):
            return "withdrawn", f"#{id}"
        case e.SteeringApplied(id, _, note):
            return "steered", f"#{id} {note}"
        case e.CellCorrected(question, verb, values, by):
            done = "confirmed" if verb == "confirm" else verb
            return "reviewed", _because(f"{question} {done} by {by}", "; ".join(values))
        case e.ColumnTaught(question, examples, changed):
            lesson = f"{count(examples, 'example')} changed {count(changed, 'other cell')}"
            return "taught", f"{question}: {lesson}"
        case e.SpotCheckDrawn(question, steps, by):
            return "sampled", f"{question}: {count(len(steps), 'cell')} drawn at random by {by}"
        case e.SourceExcluded(reason, by):
            return "excluded", _because(f"by {by}", reason)
        case e.SourceIncluded(by, reason):
            return "included", _because(f"by {by}", reason)
        case e.SourceUnjudged(by):
            return "unjudged", f"verdict taken back by {by}"
        case e.SourcePostponed(by):
            return "later", f"left for later by {by}"
        case e.FollowupAnswered(id, question):
            return "followup", f"{id} answered: {question}"
        case e.Verification(True, detail, checked=False):
            return "unchecked", detail
        case e.Verification(ok, detail):
            return "verified" if ok else "refuted", detail
        case e.Progress(what, done, total):
            return "progress", f"{what} {done:,}/{total:,}"
        case e.Notice(detail):
            return "notice", detail
    assert_never(event)


def describe_audit(row: AuditRow) -> tuple[str, str]:
    """The verdict in one word, and the action with the grounds for it."""
    if row.verdict == "needs_approval":
        kind = {True: "approved", False: "denied", None: "asks"}[row.granted]
    else:
        kind = "allowed" if row.verdict == "allow" else "denied"
    action = ", ".join(map(_effect, row.effects)) or row.tool
    by = f"by {row.decided_by}" if row.decided_by else ""
    # The gate's own denial names its rules in its reason.
    rules = "" if row.verdict == "deny" else plain_rules(row.rules)
    grounds = "; ".join(filter(None, [rules, by, row.reason]))
    return kind, line(action, _LONGEST) + (f" ({line(grounds, _LONGEST)})" if grounds else "")


def _effect(effect: Mapping[str, Any]) -> str:
    return " ".join(str(value) for value in effect.values() if not isinstance(value, bool))


def _because(what: str, why: str) -> str:
    return ": ".join(filter(None, [what, why]))


def clock(time: str, format: str = "%H:%M:%S") -> str:
    """A stored time in the local time zone."""
    return datetime.fromisoformat(time).astimezone().strftime(format)


def waited(since: str) -> str:
    """How long ago a stored time was, such as `40s`, `12m`, `3h 05m` or `2d 4h`."""
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(since)).total_seconds()))
    minutes, hours, days = seconds // 60, seconds // 3600, seconds // 86400
    if days:
        return f"{days}d {hours % 24}h"
    if hours:
        return f"{hours}h {minutes % 60:02}m"
    return f"{minutes}m" if minutes else f"{seconds}s"


def spend(tokens: int, cost: Decimal | None, estimated: bool = False) -> str:
    """Format tokens and cost, such as `41k tokens, $0.06`."""
    if tokens < 10_000:
        amount = count(tokens, "token")
    else:
        amount = f"{tokens / 1e3:.0f}k tokens" if tokens < 1e6 else f"{tokens / 1e6:.2f}M tokens"
    price = "price unknown" if cost is None else dollars(cost)
    return f"about {amount}, {price}" if estimated else f"{amount}, {price}"


def dollars(cost: Decimal) -> str:
    return f"${cost:.4f}" if 0 < cost < Decimal("0.01") else f"${cost:,.2f}"


def spent(snapshot: Snapshot) -> str:
    """What the run has spent so far, or nothing if it has used neither a model nor an agent."""
    agent = snapshot.agent
    if agent and (agent.tokens is None or agent.dollars is None):
        return line(agent.line)
    return spend(snapshot.tokens, snapshot.cost, snapshot.estimated) if snapshot.tokens else ""


def agent_work(work: AgentWork) -> str:
    """Who did the work, and what the gate did not see of it."""
    unseen = "the gate saw neither its network use nor what it did unasked"
    if work.unasked_calls:
        unseen += f" ({count(work.unasked_calls, 'call')} reported)"
    return f"{line(' and '.join(work.names))}; {unseen}"


def tally(snapshot: Snapshot) -> str:
    """Count the steps by state, such as `12 done, 4 skipped, 14 not reached`."""
    counts = {name: snapshot.counts[state] for state, name in _STATES.items()}
    counts["done"] -= snapshot.unchanged
    counts["failed"] -= snapshot.undecided
    counts |= {"unchanged": snapshot.unchanged, "waiting for a decision": snapshot.undecided}
    begun = {step.id for step in snapshot.steps if step.state == StepState.PENDING and step.begun}
    waiting = begun & {request.step for request in snapshot.approvals}
    counts["waiting"] = len(waiting)
    if snapshot.status.alive:
        counts["to do"] = snapshot.counts[StepState.PENDING] - len(waiting)
    else:
        counts["not finished"] = len(begun - waiting)
        counts["not reached"] = snapshot.counts[StepState.PENDING] - len(begun)
    text = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n) or "no steps"
    if snapshot.flagged:
        text += f"; {len(snapshot.flagged):,} flagged"
    if cells := snapshot.cells_outstanding:
        return f"{text}; {count(cells, 'cell')} still to work out"
    return text


def awaited(wait: Wait) -> str:
    """The words that follow "waiting": for what, and until when."""
    what = "usage limit" if wait.cause == Cause.USAGE_LIMIT else "server"
    when = "which resets" if wait.is_reset else "next try"
    return f"for the {what} of {line(wait.waits_for)}, {when} at {clock_time(wait.until)}"


def batches_out(snapshot: Snapshot) -> str:
    """What is out in batches, and since when. Empty if nothing is."""
    if not (out := snapshot.batches):
        return ""
    calls, done = sum(batch.calls for batch in out), sum(batch.done for batch in out)
    where = "a batch" if len(out) == 1 else f"{len(out):,} batches"
    text = f"{count(calls, 'call')} in {where} since {clock_time(out[0].sent_at)}"
    return f"{text}, {done:,} done" if done else text


def after_status(snapshot: Snapshot) -> str:
    """The words that follow a run's status: its reason, or what it means."""
    if snapshot.status == Status.WAITING and snapshot.waiting_since:
        requests = count(len(snapshot.approvals), "request")
        return f" for {waited(snapshot.waiting_since)}: {requests} open"
    if wait := snapshot.wait:
        return f", but waiting {awaited(wait)}: {line(wait.reason)}"
    if snapshot.cause == Cause.TOLD_TO:
        return " at your request"
    if snapshot.reason:
        return f": {line(snapshot.reason)}"
    return ": ready for you to look at" if snapshot.status == Status.CANDIDATE_READY else ""


def failure(group: FailureGroup) -> str:
    """A group's size, its cause and its first steps, on one line."""
    redoing = f" ({len(group.redoing):,} to be redone)" if group.redoing else ""
    size = count(len(group.steps), "step")
    return f"{size:>8}  {line(group.line, 200)}  [{some(group.steps, 8)}]{redoing}"
