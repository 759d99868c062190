"""Paying once for sources whose text is the same."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import replace

from harness.core.questions import Question
from harness.journal.attempts import Attempt
from harness.journal.steps import Step
from harness.research.model.reading import SourceAnswers


class Twins:
    """Remembers one model's readings, for as long as the loop runs."""

    def __init__(self) -> None:
        self._read: dict[Hashable, SourceAnswers] = {}
        self._turns: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def once(
        self,
        attempt: Attempt,
        hash: str,
        questions: Sequence[Question],
        read: Callable[[], Awaitable[SourceAnswers]],
    ) -> SourceAnswers:
        """The answers for the text with this `hash`: another step's, if it was asked the same."""
        plan = attempt.plan
        # A redo comes with a new revision, so it is never given an earlier answer.
        since = plan.revision if attempt.step.attempts else 0
        key = (hash, since, tuple(questions), tuple(plan.guidance), attempt.settings.skim)
        async with self._turns[key]:
            if key in self._read:
                return _as_of(attempt.step, self._read[key])
            answers = await read()
            if not answers.gaps:
                self._read[key] = answers
            return answers


def _as_of(step: Step, read: SourceAnswers) -> SourceAnswers:
    answers = []
    for answer in read.answers:
        findings = (replace(each, step=step.id, source=step.source) for each in answer.findings)
        answers.append(replace(answer, findings=tuple(findings)))
    return replace(read, answers=answers)
