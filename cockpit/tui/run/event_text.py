"""How events look: proposal, verdict, execution and verification each have their own colour."""

from dataclasses import replace

from textual.content import Content

from cockpit.tui.widgets import styled
from cockpit.words import describe
from harness import StepState
from harness import events as ev

TOPICS: dict[str, tuple[type[ev.Event], ...]] = {
    "steering": (ev.SteeringQueued, ev.SteeringApplied, ev.SteeringWithdrawn),
    "requests": (
        ev.ApprovalRequested,
        ev.Approval,
        ev.ApprovalWithdrawn,
        ev.OutcomeUnknown,
        ev.OutcomeResolved,
        ev.UserAsked,
        ev.UserAnswered,
    ),
    "results": (ev.StepFinished, ev.Verification, ev.RunFinished),
}


def is_problem(event: ev.Event) -> bool:
    match event:
        case ev.ToolResult(ok=False) | ev.Verification(ok=False) | ev.Approval(granted=False):
            return True
        case ev.Verdict(verdict="deny") | ev.StepFinished(state=StepState.FAILED):
            return True
        case ev.RunFinished(status=status):
            return status in ("blocked", "budget_exhausted")
        case _:
            return isinstance(event, ev.OutcomeUnknown | ev.Notice)


def columns(event: ev.Event) -> tuple[Content, Content]:
    """The kind of an event, as a column, and its words."""
    if isinstance(event, ev.StepFinished) and (event.findings or event.reason):
        event = replace(event, source="")  # In a narrow pane the path would push out the result.
    kind, words = describe(event)
    style, quiet = _style(event), isinstance(event, ev.Verdict | ev.ToolResult | ev.StepStarted)
    if is_problem(event):
        style = styled.WARNING if isinstance(event, ev.Notice) else f"bold {styled.BAD}"
        quiet = False
    return styled.text(kind.ljust(9), style), styled.line(words, styled.FAINT if quiet else "")


def _style(event: ev.Event) -> str:
    match event:
        case ev.Proposal():
            return styled.ACTIVE
        case ev.Verdict():
            return styled.WARNING
        case ev.ApprovalRequested() | ev.RunPaused() | ev.RunWaiting():
            return f"bold {styled.WARNING}"
        case ev.ToolResult():
            return ""
        case ev.StepFinished():
            return styled.GOOD
        case ev.Verification(checked=True):
            return f"bold {styled.GOOD}"
        case ev.RunStarted() | ev.RunFinished():
            return "bold"
        case _ if isinstance(event, (*TOPICS["steering"], *TOPICS["requests"], ev.RunReviewed)):
            return f"bold {styled.HUMAN}"
        case _:
            return styled.FAINT
