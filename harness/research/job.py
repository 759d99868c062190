"""The research job: a step reads one source, and an ending ranks, reports and verifies."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from harness.core.current import Current
from harness.core.documents import Gone, NotRetrieved, Unreadable
from harness.core.folder import RunFolder
from harness.core.questions import Question
from harness.core.states import Cause, Ending, Outcome, Status, StepState
from harness.core.text import count, some
from harness.engine.safepoint import SafePoint
from harness.events import Notice, Verification
from harness.gate.gate import Gate
from harness.gate.inspection import Inspection
from harness.journal import attempts, queue, steps
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.research import corrections, evidence, followups, literature, rankings
from harness.journal.research.evidence import Reading
from harness.journal.writer import Journal
from harness.models.caller import Caller, ModelPool
from harness.models.messages import ModelError
from harness.research import identity, notes, order
from harness.research.followup.answering import Answerer
from harness.research.literature import flow, screening
from harness.research.literature.search import Finder
from harness.research.offline import researcher
from harness.research.reading import Reader, SourceText
from harness.research.report import publish, verify
from harness.research.table import findings
from harness.research.table.findings import Evidence
from harness.research.table.teaching import Teacher

if TYPE_CHECKING:
    from harness.research.model.reading import ModelReader, SourceAnswers, Twins

OFFLINE_JOBS = 8
_POLL_SECONDS = 0.1
_INLINE_LIMIT = 20_000  # characters times questions that are searched on the event loop


class ResearchJob:
    def __init__(
        self,
        journal: Journal,
        current: Current,
        safe_point: SafePoint,
        gate: Gate,
        reader: Reader,
        models: ModelPool,
        folder: RunFolder,
    ) -> None:
        self._journal, self._current, self._safe_point = journal, current, safe_point
        self._reader, self._models, self._folder = reader, models, folder
        self._model_readers: dict[Caller, tuple[ModelReader, Twins]] = {}
        self._screening: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._finder = Finder(journal, current, safe_point, gate, models)
        self._teacher = Teacher(journal)
        self._answerer = Answerer(journal, current, models)
        self._watching = [asyncio.create_task(_watch(w)) for w in (self._teacher, self._answerer)]

    @property
    def jobs(self) -> int:
        model = self._models.caller(self._current.settings)
        return model.jobs if model else max(OFFLINE_JOBS, self._reader.converters.remote_slots)

    async def prepare(self) -> None:
        """Put the most relevant sources first, if that order is wanted."""
        journal, safe_point, settings = self._journal, self._safe_point, self._current.settings
        wanted = settings.order or ("relevance" if settings.model or settings.screen else "given")
        if wanted == "relevance":
            self._finder.require_finished()
        is_ordered = wanted == "given" or await journal.read(order.is_decided)
        if is_ordered and not (settings.skim and settings.model):  # A skim learns from all sources.
            return
        await safe_point.checkpoint()
        while not await self._reader.survey(safe_point.halt_requested, with_skipped=False):
            await safe_point.checkpoint()
        if settings.skim and settings.model:
            from harness.research.model.estimate import skim_warning

            if warning := await journal.read_long(skim_warning, settings):
                journal.emit(Notice(warning))
        if is_ordered:
            return
        questions, terms = self._current.plan.questions, {}
        if model := self._models.caller(self._current.settings):
            from harness.research.model.skimming import search_terms

            terms = await search_terms(model, journal, questions, await journal.read(order.samples))
        queries = [f"{question.wording} {terms.get(question.id, '')}" for question in questions]
        if not model:  # A model applies the criteria itself.
            queries += settings.screen
        relevance = await self._journal.read_long(order.relevance, queries)
        while not await journal.write(order.submit, relevance):
            await safe_point.checkpoint()

    def seek_steps(self) -> bool:
        return self._finder.advance()

    async def work(self, attempt: Attempt) -> Outcome:
        try:
            return await self._answer(attempt)
        except (Unreadable, ModelError) as error:
            journal, step = self._journal, attempt.step
            if isinstance(error, Gone) and await journal.read(queue.is_refresh, step.redo or 0):
                journal.add(attempts.void, step.id)
            elif step.state == StepState.DONE:
                return Outcome(StepState.FAILED, str(error))  # Its earlier note still holds.
            reason, cause = str(error), None
            if isinstance(error, Unreadable if attempt.settings.screen else NotRetrieved):
                reason, cause = f"not retrieved: {error}", Cause.NOT_RETRIEVED
            return Outcome(StepState.FAILED, reason, notes.of_failure(step, reason), cause=cause)

    async def conclude(self, early: Ending | None) -> Ending:
        journal = self._journal
        await journal.commit()
        await self._safe_point.meanwhile(self._teacher.catch_up())
        sources = await self._safe_point.meanwhile(journal.read_long(self._compare_sources))
        await journal.write(sources.store)
        collected = await self._safe_point.meanwhile(self._journal.read_long(findings.collect))
        if model := self._models.caller(self._current.settings):
            from harness.research.model.writing import write

            await model.learn_window()
            answers = await write(model, journal, self._current, collected)
        else:
            answers = await self._journal.read_long(findings.current_answers, collected)
        await journal.write(findings.store, collected, answers)
        await self._safe_point.meanwhile(self._answerer.catch_up())
        strict = self._current.settings.strict
        ending = (
            early
            or self._finder.early_ending
            or await journal.read(flow.ending, strict)
            or await journal.read(_ending, strict)
        )
        if sources.problem and ending.status == Status.CANDIDATE_READY:
            # The table is true of the texts as they were read, and a log may never stand still.
            reason = "; ".join(filter(None, [ending.reason, sources.problem]))
            ending = replace(ending, reason=reason)
        problems = await self._publish(ending, collected)
        summary = (
            f"{count(len(collected.findings), 'quote')} checked against the sources;"
            " the counts are true"
        )
        if unchecked := await journal.read_long(identity.read_from_urls):
            summary += f"; {count(len(unchecked), 'URL')} not checked for change"
        faults = "; ".join(filter(None, [*problems[:3], sources.problem]))
        journal.emit(Verification(not faults, faults or summary))
        if problems and ending.status == Status.CANDIDATE_READY:
            ending = Ending(Status.BLOCKED, f"the report failed its check: {some(problems, 1)}")
            await self._publish(ending, collected)
        return ending

    def must_conclude_again(self, db: Db) -> bool:
        if self._finder.is_due:
            return True
        return verify.is_outdated(db) or bool(rankings.untaught(db) or followups.waiting(db))

    async def close(self) -> None:
        await self._finder.aclose()
        for task in self._watching:
            task.cancel()
        for task in self._watching:
            with suppress(asyncio.CancelledError):
                await task

    def _compare_sources(self, db: Db) -> identity.Comparison:
        root = self._reader.root
        return identity.compare(db, root, Inspection(db, self._folder, root, trusted=True))

    async def _read_by(
        self, model: Caller, attempt: Attempt, text: SourceText, questions: Sequence[Question]
    ) -> "SourceAnswers":
        from harness.research.model.reading import ModelReader, Twins

        if model not in self._model_readers:
            reader = ModelReader(model, self._journal, self._current, self._safe_point)
            self._model_readers[model] = reader, Twins()
        reader, twins = self._model_readers[model]
        draw = partial(self._reader.pictures, attempt.step, text)
        read = partial(reader.read, attempt, text.document, text.hash, questions, draw)
        return await twins.once(attempt, text.hash, questions, read)

    async def _answer(self, attempt: Attempt) -> Outcome:
        """Answer the questions from one source. For single cells, reuse its stored text."""
        step, asked = attempt.step, attempt.plan.questions
        guidance = tuple(attempt.plan.guidance_for(step.id))
        questions, earlier, reason = list(asked), list[Reading](), ""
        if attempt.extends:
            text, questions, earlier, reason = await self._journal.read(_left_to_do, attempt)
        else:
            text = await self._reader.read(attempt)
        search = partial(
            researcher.provisional_answers, step, text.document, text.hash, questions, guidance
        )
        gaps = ""
        read_by = (attempt.settings.model,) if attempt.settings.model else tuple[str, ...]()
        if model := self._models.caller(attempt.settings):
            async with self._screening[text.hash]:  # A copy waits, and is not paid for again.
                why = await screening.rejection(model, self._journal, attempt, text)
            if why:
                return Outcome(StepState.SKIPPED, why, cause=Cause.SCREENED_OUT)
            read = await self._read_by(model, attempt, text, questions)
            answers, gaps = read.answers, read.gaps
            if read.earlier_models:
                read_by = (*read.earlier_models, model.name)
                self._journal.add(attempts.credit, attempt, read_by)
        elif len(text.document.text) * len(questions) < _INLINE_LIMIT:
            answers = search()
        else:
            answers = await asyncio.to_thread(search)
        self._journal.add(evidence.store_answers, attempt, text.source_hash, text.hash, answers)
        everything = [reading.answer for reading in earlier] + answers
        readers = {reading.answer.question: reading.models for reading in earlier}
        readers |= {answer.question: read_by for answer in answers}
        retracted = self._journal.read_now(partial(literature.retracted, step=step.id))
        unread = "; ".join(filter(None, [text.document.gaps, gaps or reason]))
        note = notes.of_reading(step, asked, everything, readers, step.id in retracted, unread)
        sure = sum(finding.sure for answer in everything for finding in answer.findings)
        return Outcome(StepState.DONE, gaps or reason, note, sure)

    async def _publish(self, ending: Ending, collected: Evidence) -> list[str]:
        """Write the report, and return what its check found."""
        published, problems = await self._journal.read_long(
            publish.write_and_check, self._folder, ending, collected
        )
        await self._journal.write(published.store)
        return problems


async def _watch(worker: Teacher | Answerer) -> None:
    """Take up corrections or follow-ups as they come, until cancelled."""
    while True:
        await worker.catch_up()
        await asyncio.sleep(_POLL_SECONDS)


def _left_to_do(db: Db, attempt: Attempt) -> tuple[SourceText, list[Question], list[Reading], str]:
    """Return a done step's text, its open questions, its other readings, and their problem."""
    step, plan = attempt.step, attempt.plan
    source_hash, hash = evidence.latest_text(db, step.id)
    revisions = steps.worked_under(db, step.id)[step.id]
    left = plan.outstanding(step.id, revisions)
    kept = [r for r in evidence.readings(db, step.id, plan=plan) if r.answer.question not in left]
    met = [r for r in kept if plan.columns[r.answer.question].is_met_by(step.id, r.revision)]
    past = [each for each in attempts.past(db, step.id) if each.state]
    reason = step.reason if kept else ""
    failed_in_cells = past[-1].state == StepState.FAILED and past[-1].revision == revisions[-1]
    if failed_in_cells and len(met) + len(left) == len(plan.questions):  # All are tried again now.
        behind = {reading.attempt for reading in kept}
        reason = next((each.reason for each in past if each.number in behind and each.reason), "")
    text = SourceText(source_hash, hash, evidence.document(db, hash))
    kept = [_with_findings(db, reading) for reading in kept]
    return text, [question for question in plan.questions if question.id in left], kept, reason


def _with_findings(db: Db, reading: Reading) -> Reading:
    return replace(reading, answer=reading.answer_with(evidence.findings(db, [reading])))


def _ending(db: Db, strict: bool) -> Ending:
    counts = steps.counts(db)
    failed = counts[StepState.FAILED]
    if not counts[StepState.DONE]:
        why = f"{failed:,} failed" if failed else "all were skipped"
        return Ending(Status.BLOCKED, f"no source was read: {why}")
    if failed and strict:
        return Ending(Status.BLOCKED, f"{count(failed, 'source')} failed, and --strict is set")
    if strict and (in_part := _failed_in_part(db)):
        sources = count(in_part, "source")
        return Ending(Status.BLOCKED, f"{sources} failed in part, and --strict is set")
    return Ending(Status.CANDIDATE_READY)


def _failed_in_part(db: Db) -> int:
    """Count the sources that are done, though a question, a piece or a later attempt failed."""
    excluded = corrections.exclusions(db)
    done = (step for step in steps.in_plan_order(db) if step.state == StepState.DONE)
    return sum(bool(step.reason) and step.id not in excluded for step in done)
