"""Telling the model the goal, the guidance and the progress, in a size that does not grow."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.current import Current
from harness.core.states import StepState
from harness.core.text import count, labelled
from harness.events import Notice
from harness.journal import steps
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.models.messages import clipped, tokens

_STEPS_PER_SECOND_CACHED = 2_000  # The progress of a 10,000-step plan is counted every 5 s.


@dataclass(frozen=True, slots=True)
class Brief:
    """What a call is told of the run. The goal and guidance in `aims` seldom change."""

    aims: str
    progress: str

    @property
    def text(self) -> str:
        return f"{self.aims}\n{self.progress}"


def latest(guidance: Sequence[str], room: int) -> list[str]:
    """The newest guidance that fits, oldest first."""
    kept: list[str] = []
    for entry in reversed(guidance):
        if kept and tokens(entry) > room:
            break
        kept.append(clipped(entry, room))
        room -= tokens(entry) + 1
    return kept[::-1]


def word_briefing(goal: str, guidance: Sequence[str], progress: str, limit: int) -> Brief:
    lines = [labelled("Goal:", clipped(goal, limit // 16))]
    if guidance:
        lines.append("The user's guidance (where it conflicts, the later wins):")
        lines += (labelled("-", entry) for entry in guidance)
    return Brief("\n".join(lines), f"Progress: {progress}")


class Briefing:
    """Writes a live run's briefing. It caches the progress, which is slow to count."""

    def __init__(self, journal: Journal, current: Current) -> None:
        self._journal, self._current = journal, current
        self._progress = ""
        self._fresh_until = 0.0
        self._warned_of: list[str] = []

    async def brief(self, limit: int, step: str = "") -> Brief:
        """The briefing for a call of at most `limit` tokens."""
        plan = self._current.plan
        if not self._progress or time.monotonic() >= self._fresh_until:
            self._fresh_until = time.monotonic() + len(plan.order) / _STEPS_PER_SECOND_CACHED
            self._progress = await self._journal.read(_progress)
        given = list(plan.guidance_for(step))
        kept = latest(given, limit // 5)
        if kept != given and kept != self._warned_of:
            self._warned_of = kept
            whole = count(sum(entry in given for entry in kept), "instruction")
            self._journal.emit(Notice(f"the guidance is too long: the model gets the last {whole}"))
        return word_briefing(plan.purpose, kept, self._progress, limit)


def _progress(db: Db) -> str:
    counts = steps.counts(db)
    wanted = sum(counts.values()) - counts[StepState.SKIPPED]
    return f"{counts[StepState.DONE]} of {count(wanted, 'step')} done."
