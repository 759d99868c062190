"""Having the model write each question's answer from its findings, condensing them first."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.core.current import Current
from harness.core.questions import Question
from harness.core.states import Halt
from harness.core.text import count, one_line
from harness.events import Notice, Progress
from harness.journal.evidence import Finding
from harness.journal.writer import Journal
from harness.models.call import Purpose
from harness.models.caller import Caller
from harness.models.messages import ModelError, TooLong
from harness.research.model import keys, notes, teaching, written
from harness.research.model.written import Condensing, Statement, Written

_TRIES = 2
_SMALLEST_ROOM = 60  # tokens of notes
_SMALLEST_REVIEW = 1000  # tokens of reply, in which an answer in sections has room

Notes = Sequence[Statement]


async def write(
    model: Caller,
    journal: Journal,
    current: Current,
    sections: Sequence[tuple[Question, Sequence[Finding], str]],
) -> dict[str, Written]:
    """Write an answer for each (question, findings best first, the host's count).

    It never parks or halts: an answer that cannot be written says why.
    """
    earlier = await journal.read(written.stored)
    wanted = [section for section in sections if section[1]]
    answers: dict[str, Written] = {}
    for done, (question, findings, tally) in enumerate(wanted):
        given = notes.from_findings(findings)
        settled = await journal.read(teaching.for_writing, question, model.limit // 8)
        subject = keys.for_subject(
            question.text + settled, current.plan.guidance, tally, model.name
        )
        basis = keys.for_answer(subject, given, current.settings.budget)
        answer = earlier.get(question.id)
        if answer is None or answer.basis != basis or answer.failure:
            journal.emit(Progress("writing the answer", done, len(wanted)))
            brief = await model.briefing()
            heading = f"{brief.text}\n\n{_asked(question, tally)}{settled}"
            left = model.tokens_left
            share = None if left is None else left // (len(wanted) - done)
            answer = await _Writer(journal, model, question, heading, subject).write(given, share)
            journal.emit(Progress("writing the answer", done + 1, len(wanted)))
        answers[question.id] = replace(answer, basis=basis, findings_hash=written.hash_of(findings))
    return answers


@dataclass(frozen=True, slots=True)
class _Writer:
    journal: Journal
    model: Caller
    question: Question
    heading: str
    subject: str

    async def write(self, given: Notes, share: int | None) -> Written:
        """Write the answer, spending at most `share` tokens."""
        try:
            while True:
                try:
                    return await self._write(given, share)
                except TooLong:
                    continue  # The window has shrunk, and the caller halts once it cannot.
        except (ModelError, Halt) as error:
            self.journal.emit(Notice(f"{self.question.id} has no written answer: {error}"))
            return Written(failure=str(error))

    async def _write(self, given: Notes, share: int | None) -> Written:
        limit = min(self.model.limit, self.model.limit if share is None else share)
        max_tokens = limit // 3
        may_be_broad = self.question.type == "text" and not self.question.choices
        task = notes.REVIEW if may_be_broad and max_tokens >= _SMALLEST_REVIEW else notes.ANSWER
        frames = (notes.request(t, self.heading, (), max_tokens) for t in (notes.CONDENSE, task))
        room = limit - max(frame.size for frame in frames) - 20
        if room < _SMALLEST_ROOM:
            short = "what is left of the budget" if limit < self.model.limit else "the window"
            raise ModelError(f"{short} is too small to write it in")
        groups = list(notes.groups(given, room))
        if share is not None:
            # Every round at least halves the notes, so all of them take under twice the first's.
            groups = groups[: max(1, share // max(limit, 1) // 2)]
        left_out = len(given) - sum(map(len, groups))
        rounds: list[Condensing] = []
        while len(groups) > 1:
            before = [note for group in groups for note in group]
            condensed = await self._condense(groups, max_tokens, room)
            # One group fewer at least, even if the notes are all citations and cannot be clipped.
            groups = list(notes.groups(condensed, room))[: len(groups) - 1]
            after = [note for group in groups for note in group]
            lost = tuple(sorted(notes.cited(before) - notes.cited(after)))
            rounds.append(
                Condensing(len(before), notes.size(before), len(after), notes.size(after), lost)
            )
            self._announce(rounds[-1])
        answer = await self._ask(task, groups[0], max_tokens)
        return replace(answer, rounds=tuple(rounds), left_out=left_out)

    async def _condense(self, groups: Sequence[Notes], max_tokens: int, room: int) -> Notes:
        """Have the model condense each group of notes to at most a third of the room."""
        slots = asyncio.Semaphore(self.model.jobs)
        failures: list[Exception] = []

        async def condensed(group: Notes) -> Notes:
            async with slots:
                if failures:
                    return ()
                try:
                    reply = await self._ask(notes.CONDENSE, group, max_tokens)
                except _Unusable:
                    reply = Written()
                except (ModelError, Halt) as error:
                    failures.append(error)
                    return ()
            disputed = (
                Statement(f"Sources disagree: {d.text}", d.cites) for d in reply.disagreements
            )
            kept = [note for note in (*disputed, *reply.statements) if note.cites]
            return next(notes.groups(kept or group, room // 3))

        results = await asyncio.gather(*map(condensed, groups))
        if failures:
            raise failures[0]
        return [note for result in results for note in result]

    async def _ask(self, task: str, shown: Notes, max_tokens: int) -> Written:
        heading = self.heading
        # Both forms of an answer have one key, so that neither is paid for where the other was.
        keyed_as = notes.ANSWER if task == notes.REVIEW else task
        key = f"write/{self.question.id}/{keys.for_call(self.subject, keyed_as, shown)}/"
        # Only the last stored reply can be usable. If it is not, this ending tries anew.
        first = max(len(await self.model.recall(key)) - 1, 0)
        for tried in range(first, first + _TRIES):
            reply = await self.model.call(
                notes.request(task, heading, shown, max_tokens),
                f"{key}{tried}",
                summary=f"write the answer to {self.question.id}",
                purpose=Purpose.REPORT,
            )
            if (answer := notes.parse(reply, shown)).statements:
                return answer
            heading = f"{self.heading}\nGive at most three short statements, as JSON."
        raise _Unusable(f"the model's replies were {'cut off' if reply.cut_off else 'unusable'}")

    def _announce(self, round: Condensing) -> None:
        self.journal.emit(
            Notice(
                f"{self.question.id}: condensed {count(round.notes_in, 'note')}"
                f" ({round.tokens_in:,} tokens) to {round.notes_out:,} ({round.tokens_out:,}),"
                f" leaving out {count(len(round.left_out), 'finding')}"
            )
        )


class _Unusable(ModelError):
    """The model replied, but with no statement."""


def _asked(question: Question, tally: str) -> str:
    count = f"\nThe host's count of the sources' answers: {one_line(tally, 300)}"
    return f"Question: {one_line(question.wording)}{count if tally else ''}"
