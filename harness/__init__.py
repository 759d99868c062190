"""The engine of Long-haul cockpit, and its public Python API."""

from harness.errors import CockpitError, UsageError
from harness.job import Extensions
from harness.journal.audit import AuditRow, Request
from harness.journal.evidence import Finding
from harness.journal.queue import Instruction
from harness.journal.steps import Step
from harness.run import Run
from harness.settings import Settings
from harness.snapshot import Snapshot
from harness.states import Status, StepState
from harness.trust import Untrusted

__all__ = [
    "AuditRow",
    "CockpitError",
    "Extensions",
    "Finding",
    "Instruction",
    "Request",
    "Run",
    "Settings",
    "Snapshot",
    "Status",
    "Step",
    "StepState",
    "Untrusted",
    "UsageError",
]
