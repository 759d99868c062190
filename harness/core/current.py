"""What is in force in a live run: its plan, its settings, and any request to halt."""

import math
from dataclasses import dataclass

from harness.core.plan import Plan
from harness.core.settings import Policy, Settings
from harness.core.states import Ending

HEADLESS_MAX_WAIT = 15 * 60


@dataclass(slots=True)
class Current:
    """The values that a safe point may replace. Read them when needed, and keep no copy.

    `attended` says that a person is at the screen. `ending` is set once the run is to end early.
    """

    plan: Plan
    settings: Settings
    attended: bool = False
    paused: bool = False
    ending: Ending | None = None
    cancels_batches: bool = False  # Only a person's stop does. Other endings leave them out.

    @property
    def policy(self) -> Policy:
        """What becomes of a request that needs a person's answer."""
        return self.settings.approvals or ("wait" if self.attended else "deny")

    @property
    def max_wait(self) -> float:
        """How many seconds the run may wait for a server or a usage limit."""
        if self.settings.max_wait is not None:
            return self.settings.max_wait
        return math.inf if self.attended else HEADLESS_MAX_WAIT

    @property
    def halted(self) -> bool:
        """Whether the run is paused or ending, so that no new work may start."""
        return self.paused or self.ending is not None
