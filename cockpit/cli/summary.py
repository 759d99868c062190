"""How a run stands, as lines for a person: its outcome, its open requests, and what to do next."""

from collections.abc import Iterator, Sequence

from cockpit import words
from cockpit.cli import output
from harness import FailureGroup, Instruction, Request, Run, Snapshot, Status, Step, StepState
from harness.core.states import Cause
from harness.core.text import count, some
from harness.events import StepFinished
from harness.gate.grants import plain_grants
from harness.gate.rules import plain_rules

_MAX_LISTED = 10
_MAX_FAILED_LISTED = 5  # More are grouped by cause.
_DETAIL_LINES = 20
_WHY_ASKED = {"outcome": "its outcome is unknown", "question": "a question"}
_PARTIAL = (Status.BLOCKED, Status.STOPPED, Status.BUDGET_EXHAUSTED)
_NEXT = {
    Status.BLOCKED: "resume{} once the cause is dealt with",
    Status.STOPPED: "resume{}",
    Status.INTERRUPTED: "resume{}",
    Status.UNDONE: "resume{} to do the undone steps again",
    Status.REJECTED: "resume{}",
    Status.BUDGET_EXHAUSTED: "resume{} with a larger --budget or --max-turns",
    Status.PAUSED: "resume{}",
    Status.RUNNING: "attach{}",
    Status.WAITING: "attach{}",
}


def outcome(run: Run, snapshot: Snapshot) -> Iterator[str]:
    status = snapshot.status
    yield output.marked("", status, words.after_status(snapshot))
    yield f"steps   {words.tally(snapshot)}"
    if out := words.batches_out(snapshot):
        yield f"out     {out}" + ("" if status.alive else "; resume collects them")
    if snapshot.errors:
        yield f"errors  {snapshot.errors.line}"
    explained = [step for step in snapshot.steps if step.is_unchanged and step.reason]
    for step in explained[:3]:
        yield f"        {words.line(f'{step.source or step.id} {step.reason}', 200)}"
    if flagged := list(snapshot.flagged):
        yield f"flagged {some(flagged)}: see cockpit diff flagged{output.run_flag(run)}"
    if flow := snapshot.flow:
        yield f"sources {flow.line}"
        for why, number in flow.screened_out.items():
            yield f"        {number:,} screened out: {words.line(why, 200)}"
        if flow.stops_early:
            yield f"        {words.CAN_STOP}"
    if problems := run.records_problems():
        more = f" (and {len(problems) - 1:,} more, in the report)" if problems[1:] else ""
        yield f"records {words.line(problems[0], 200)}{more}"
    for column in snapshot.accuracy:
        yield f"checked {column.label}: {column.sentence}"
    if snapshot.agent:
        yield f"agent   {words.agent_work(snapshot.agent)}"
    if spent := words.spent(snapshot):
        yield f"{'used ' if snapshot.estimated and not snapshot.agent else 'spent'}   {spent}"
    if lost := snapshot.maybe_billed:
        most = words.spend(lost.tokens, lost.cost)
        yield f"lost    calls with no reply may have been billed up to {most}"
    if run.folder.report.exists() and not status.alive and status != Status.INTERRUPTED:
        yield f"report  {output.path(run.folder.report)}"
    else:
        yield f"run     {output.path(run.folder.path)}"
    if queued := [
        f"#{row.id} {words.line(row.text, 40)}" for row in snapshot.instructions if row.queued
    ]:
        yield f"queued  {words.line(', '.join(queued), 200)}"
    if snapshot.counts[StepState.FAILED] > 1 and status != Status.BLOCKED:
        yield f"failed  cockpit failures{output.run_flag(run)} groups them by cause"
    to_screen = flow and (flow.unscreened or flow.kept_by_model) and not flow.can_stop
    if to_screen and status == Status.CANDIDATE_READY:
        yield f"next    cockpit screen{output.run_flag(run)}, to include or exclude each record"
        yield f"        {_next(run, snapshot)}"
    elif advice := _next(run, snapshot):
        yield f"next    {advice}"
    if snapshot.cause == Cause.AWAITS_REVIEW:
        yield from _proposed_steps(run, snapshot)
    elif run.job == "task" and status in _PARTIAL and snapshot.counts[StepState.DONE]:
        flag = output.run_flag(run)
        yield f"review  cockpit diff{flag}, then cockpit accept done{flag}"
    # The ending of a one-step task has said already why it failed.
    failed = [
        step
        for step in snapshot.steps
        if step.state == StepState.FAILED and (step.source or len(snapshot.steps) > 1)
    ]
    if len(failed) > _MAX_FAILED_LISTED:
        groups = run.failures()
        yield from ["", *(f"  {line}" for line in failure_lines(groups[:_MAX_LISTED]))]
        if rest := groups[_MAX_LISTED:]:
            yield f"  and {len(rest):,} more: cockpit failures{output.run_flag(run)}"
    elif failed:
        yield from ["", *map(step_line, failed)]
    yield from requests(run, snapshot.approvals)


def failure_lines(groups: Sequence[FailureGroup]) -> list[str]:
    width = max((len(group.selector) for group in groups), default=0)
    return [f"{group.selector:{width}}  {words.failure(group)}" for group in groups]


def triage(run: Run, group: FailureGroup) -> str:
    """The commands that read one of the group's steps, and redo them all."""
    flag = output.run_flag(run)
    redo = f"cockpit steer 'redo {group.selector}: GUIDANCE'{flag}"
    return f"cockpit show {group.steps[0]}{flag}; {redo}; cockpit resume{flag}"


def _proposed_steps(run: Run, snapshot: Snapshot) -> Iterator[str]:
    yield from [f"plan    {output.path(run.folder.plan)}", ""]
    assignments = run.plan().assignments
    for step in snapshot.steps:
        if step.state == StepState.PENDING and step.id in assignments:
            yield f"  {step.id} {words.line(assignments[step.id].line, 300)}"


def _next(run: Run, snapshot: Snapshot) -> str:
    flag = output.run_flag(run)
    if not run.folder.database.exists():
        return "cockpit resume --run DIR, with the folder's new place"
    if snapshot.status == Status.CANDIDATE_READY:
        if snapshot.instructions_due:
            return f"cockpit resume{flag}"
        if run.job == "task" and not snapshot.steps:
            return ""
        if run.job == "task":
            return f"cockpit diff{flag}, then cockpit accept{flag} (--commit commits) or reject"
        if snapshot.flow and snapshot.flow.included_by_person:
            return f"cockpit report{flag} --output FILE.docx or FILE.ris, then accept or reject"
        return f"cockpit table{flag} or report{flag} (--output FILE.xlsx), then accept or reject"
    if snapshot.approvals:
        return "answer below" + ("" if snapshot.status.alive else f", then cockpit resume{flag}")
    if snapshot.cause == Cause.REQUESTS_ANSWERED:
        return f"cockpit resume{flag}"
    if snapshot.status == Status.BLOCKED and snapshot.counts[StepState.FAILED]:
        if any(step.cause == Cause.NEEDS_GRANT for step in snapshot.steps):
            return f"cockpit resume{flag} with the --allow that is needed"
        if snapshot.instructions_due:
            return f"cockpit resume{flag}"
        redo = f"deal with the cause, then cockpit steer 'redo failed'{flag}; cockpit resume{flag}"
        if snapshot.counts[StepState.FAILED] > 1:
            redo = f"cockpit failures{flag}, then steer 'redo cause:ID' or 'redo failed'; resume"
        return f"{redo}; or mend by hand, then cockpit recheck{flag}" if run.job == "task" else redo
    return f"cockpit {advice.format(flag)}" if (advice := _NEXT.get(snapshot.status)) else ""


def step_line(step: Step) -> str:
    state = "skipped" if step.state == StepState.SKIPPED else step.state
    why = f": {words.line(step.reason, 200)}" if step.reason else ""
    what = words.line(step.source or step.title)
    return output.marked(f"  {step.id} ", f"{state:7}", f" {what}{why}")


def requests(run: Run, opened: Sequence[Request]) -> Iterator[str]:
    """Describe the open requests, each with the commands that answer it."""
    flag = output.run_flag(run) if opened else ""
    for request in opened[:_MAX_LISTED]:
        yield from request_lines(request, flag, _DETAIL_LINES)
    if rest := opened[_MAX_LISTED:]:
        yield from ["", f"Also open: {', '.join(str(request.id) for request in rest)}"]


def request_lines(request: Request, flag: str, limit: int | None = None) -> Iterator[str]:
    """Describe one request. `flag` is the ` --run DIR` that its commands need, if any."""
    id = request.id
    detail = request.detail.rstrip("\n").split("\n") if request.detail else []
    why = plain_rules(request.rules) if request.kind == "approval" else _WHY_ASKED[request.kind]
    step = f" ({request.step})" if request.step else ""
    yield from ["", f"Request {id}{step}: {words.line(request.summary)} [{why}]"]
    yield f"  asked {words.waited(request.requested_at)} ago"
    yield from (f"  | {text}" for text in detail[:limit])
    if limit and (left := len(detail[limit:])):
        yield f"  {count(left, 'more line')}: cockpit requests {id}{flag}"
    if request.kind == "question":
        yield f"  cockpit answer {id} TEXT{flag}  or  cockpit deny {id}{flag}"
        return
    if request.kind == "outcome":
        yield f"  cockpit resolve {id} happened|retry|abandon{flag}"
        return
    yield f"  cockpit approve {id}{flag}  or  cockpit deny {id}{flag}"
    if request.grants:
        yield f"  approve --grant also allows {words.line(plain_grants(request.grants))}"


def receipt(instruction: Instruction, waits_for: str = "") -> str:
    if instruction.queued:
        when = f"after {count(instruction.at, 'step')}" if instruction.at else waits_for
        return f"#{instruction.id} queued" + (f": it takes effect {when}" if when else "")
    state = "applied" if instruction.applied_at else "withdrawn"
    return f"#{instruction.id} {state}: {words.line(instruction.merge_note or '')}"


def sample(run: Run, snapshot: Snapshot, after: int) -> Iterator[str]:
    """What the steps that ended after that event gave, and what the rest would cost."""
    ended = {event.step for event in run.events(after) if isinstance(event, StepFinished)}
    rows = run.table().rows if run.job == "research" else ()
    cells = {row.step.id: row.cells for row in rows}
    questions = run.plan().questions
    yield "The sample:"
    for step in snapshot.steps:
        if step.id in ended:
            yield step_line(step)
            for question, cell in zip(questions, cells.get(step.id, ()), strict=True):
                yield f"      {words.line(question.label)} {words.line(cell.text, 160)}"
    redos = sum(s.redo is not None and s.state != StepState.PENDING for s in snapshot.steps)
    left = count(snapshot.counts[StepState.PENDING] + redos, "step")
    if rest := run.projected():
        yield f"The other {left} would take {words.spend(rest.tokens, rest.cost, True)}."
    elif any(step.screened_out for step in snapshot.steps) and not snapshot.counts[StepState.DONE]:
        yield f"None was read, so the cost of the other {left} is unknown: try a larger sample."
    elif snapshot.settings.model or snapshot.agent:
        yield f"The cost of the other {left} cannot be told from these."
    else:
        yield f"Projected cost of the other {left}: none, since nothing was spent on these."
    yield ""
