"""The engine of Long-haul cockpit, and its public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.api.research import Corrected
from harness.api.run import Run
from harness.api.snapshot import Snapshot
from harness.api.starting.trust import Untrusted
from harness.core.errors import CockpitError, UsageError
from harness.core.settings import Settings
from harness.core.states import Status, StepState
from harness.journal.audit import AuditRow, Request
from harness.journal.batches import Batch
from harness.journal.failures import FailureGroup
from harness.journal.queue import Instruction
from harness.journal.research.evidence import Finding, Item
from harness.journal.research.followups import Followup
from harness.journal.spending import AgentWork, Spent
from harness.journal.steps import Step
from harness.journal.task.flags import Flag, FlagKind
from harness.research.table.accuracy import Accuracy
from harness.task.extensions import Extensions
from harness.task.review.receipts import Commit, Reviewed, StepChange

if TYPE_CHECKING:
    from harness.api.detail import StepDetail
    from harness.gate.effects import Call, Command, Read, Spend, Unknown, Write
    from harness.gate.gate import Action
    from harness.research.literature.flow import Flow
    from harness.task.checking.checks import Check, CheckResult
    from harness.task.proposers.base import AcceptedChange, Observation, Propose, Proposer
    from harness.tools.base import Arguments, Context, Result, Tool, ToolError, UnknownOutcome

# What few commands need is loaded on first use: `cockpit steer` must start quickly.
_LAZY = {
    "api.detail": ("StepDetail",),
    "gate.effects": ("Call", "Command", "Read", "Spend", "Unknown", "Write"),
    "gate.gate": ("Action",),
    "research.literature.flow": ("Flow",),
    "task.checking.checks": ("Check", "CheckResult"),
    "task.proposers.base": ("AcceptedChange", "Observation", "Propose", "Proposer"),
    "tools.base": ("Arguments", "Context", "Result", "Tool", "ToolError", "UnknownOutcome"),
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"harness.{module}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")


__all__ = [
    "AcceptedChange",
    "Accuracy",
    "Action",
    "AgentWork",
    "Arguments",
    "AuditRow",
    "Batch",
    "Call",
    "Check",
    "CheckResult",
    "CockpitError",
    "Command",
    "Commit",
    "Context",
    "Corrected",
    "Extensions",
    "FailureGroup",
    "Finding",
    "Flag",
    "FlagKind",
    "Flow",
    "Followup",
    "Instruction",
    "Item",
    "Observation",
    "Propose",
    "Proposer",
    "Read",
    "Request",
    "Result",
    "Reviewed",
    "Run",
    "Settings",
    "Snapshot",
    "Spend",
    "Spent",
    "Status",
    "Step",
    "StepChange",
    "StepDetail",
    "StepState",
    "Tool",
    "ToolError",
    "Unknown",
    "UnknownOutcome",
    "Untrusted",
    "UsageError",
    "Write",
]
