"""The research job: a step reads one source, and an ending ranks, reports and verifies."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from harness.events import Verification
from harness.folder import RunFolder, write_whole
from harness.journal import evidence, queue, runs, steps
from harness.journal.database import Db, connect, transaction
from harness.journal.evidence import Answer
from harness.journal.steps import Attempt, Step
from harness.reader import Text
from harness.reporting.coverage import some
from harness.research import findings, formats, notes, order, report, verify
from harness.research.evidence import skim
from harness.research.findings import Evidence
from harness.sources.document import Gone, Unreadable
from harness.states import Ending, Outcome, Status, StepState
from harness.steering.plan import Question
from harness.text import count

if TYPE_CHECKING:
    from harness.host import Host

P = ParamSpec("P")
T = TypeVar("T")

_BRIEF = 20_000  # characters times questions that are skimmed without leaving the event loop


class ResearchJob:
    def __init__(self, host: "Host") -> None:
        self._host = host

    @property
    def jobs(self) -> int:
        return self._host.model.jobs if self._host.model else os.cpu_count() or 1

    async def prepare(self) -> None:
        host = self._host
        wanted = host.settings.order or ("relevance" if host.settings.model else "given")
        if wanted == "given" or await host.journal.read(order.is_settled):
            return
        await host.checkpoint()
        await host.reader.survey()
        await host.checkpoint()
        questions = [question.wording for question in host.plan.questions]
        promising = await self._aside(order.promises, questions)
        while not await host.journal.write(order.submit, promising):
            await host.checkpoint()

    async def work(self, attempt: Attempt) -> Outcome:
        host, step = self._host, attempt.step
        asked = [question for question in host.plan.questions if question.number <= attempt.asked]
        guidance = tuple(host.plan.guidance)
        earlier: list[Answer] = []
        try:
            if step.state == StepState.DONE and step.redo is None:
                text, earlier = await host.journal.read(_as_last_read, step.id)
            else:
                text = await host.reader.read(attempt)
        except Unreadable as reason:
            if isinstance(reason, Gone) and await host.journal.read(_is_refresh, step):
                host.journal.add(steps.void_attempts, step.id)
            return Outcome(StepState.FAILED, str(reason), notes.of_failure(step, str(reason)))
        answered = {answer.question for answer in earlier}
        questions = [question for question in asked if question.id not in answered]
        if len(text.document.text) * len(questions) < _BRIEF:
            answers = _skimmed(step, text, questions, guidance)
        else:
            answers = await asyncio.to_thread(_skimmed, step, text, questions, guidance)
        host.journal.add(evidence.store_answers, attempt, text.source_hash, text.hash, answers)
        answers = earlier + answers
        note = notes.of_reading(step, asked, answers, host.settings.model)
        return Outcome(StepState.DONE, "", note, sum(len(answer.findings) for answer in answers))

    async def conclude(self, early: Ending | None) -> Ending:
        host, journal = self._host, self._host.journal
        await journal.commit()
        gathered = await self._aside(findings.gather)
        await journal.write(findings.store, gathered)
        ending = early or _ending(await journal.read(steps.counts), host.settings.strict)
        fingerprints = await self._aside(_write, host.folder, ending, gathered)
        await journal.write(runs.set_fact, "written", fingerprints)
        problems = await self._aside(verify.written, host.folder)
        sound = (
            f"{count(len(gathered.findings), 'quote')} found in the sources; the counts are true"
        )
        journal.emit(Verification(not problems, "; ".join(problems[:3]) or sound))
        if problems and ending.status == Status.CANDIDATE_READY:
            ending = Ending(Status.BLOCKED, f"the report failed its check: {some(problems, 1)}")
            fingerprints = await self._aside(_write, host.folder, ending, gathered)
            journal.add(runs.set_fact, "written", fingerprints)
        return ending

    async def close(self) -> None:
        """The reader and the model are the host's to close."""

    async def _aside(
        self, read: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Do long work on a thread and a connection of its own, so the journal stays free."""

        def call() -> T:
            with closing(connect(self._host.folder.database)) as db, transaction(db, write=False):
                return read(db, *args, **kwargs)

        return await asyncio.to_thread(call)


def _as_last_read(db: Db, step: str) -> tuple[Text, list[Answer]]:
    source_hash, hash = evidence.latest_text(db, step)
    answers = [reading.answer for reading in evidence.readings(db, step)]
    return Text(source_hash, hash, evidence.document(db, hash)), answers


def _is_refresh(db: Db, step: Step) -> bool:
    instruction = queue.get(db, step.redo) if step.redo else None
    return bool(instruction and any(op.verb == "refresh" for op in instruction.operations or ()))


def _skimmed(
    step: Step, text: Text, questions: Sequence[Question], guidance: Sequence[str]
) -> list[Answer]:
    def answer(question: Question) -> Answer:
        found = (
            findings.finding_at(hit, question.id, step.id, step.source, text.hash, text.document)
            for hit in skim(question.wording, guidance, text.document)
        )
        return Answer(question.id, tuple(found))

    return [answer(question) for question in questions]


def _ending(counts: dict[StepState, int], strict: bool) -> Ending:
    failed = counts[StepState.FAILED]
    if not counts[StepState.DONE]:
        why = f"{failed:,} failed" if failed else "all were skipped"
        return Ending(Status.BLOCKED, f"no source was read: {why}")
    if failed and strict:
        return Ending(Status.BLOCKED, f"{count(failed, 'source')} failed, and --strict is set")
    return Ending(Status.CANDIDATE_READY)


def _write(db: Db, folder: RunFolder, ending: Ending, gathered: Evidence) -> dict[str, str]:
    """Write the workspace's files, and return the fingerprints of those that `verify` checks."""
    notes.restore(db, folder)
    built = report.build(db, ending, gathered)
    texts = {
        folder.findings: formats.as_json_lines(built),
        folder.report: formats.as_markdown(built),
    }
    for path, text in texts.items():
        write_whole(path, text)
    return {path.name: verify.fingerprint(text) for path, text in texts.items()}
