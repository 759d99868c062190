"""Having the model read one source for several questions: whole, or else a piece at a time."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from harness.core.current import Current
from harness.core.documents import Document
from harness.core.questions import Question
from harness.core.states import Ending, Halt, Parked, Status, StepState
from harness.engine.safepoint import SafePoint
from harness.journal import spending, steps
from harness.journal.attempts import Attempt
from harness.journal.research.evidence import Answer
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.models.caller import Caller
from harness.models.messages import CallDenied, ModelError, NoAnswer, Unusable
from harness.research.model import examples, prompt, reuse
from harness.research.model.claims import Claim, Gathered, has_rivals
from harness.research.model.numbering import Draw, Numbered, Scans, Source, how_many_fit
from harness.research.model.skimming import Skimmer

_INLINE_LIMIT = 4_000  # characters that are cut into passages without leaving the event loop
_TRIES = 3  # at one piece
_MAX_FAILED_PIECES = 3  # pieces in a row without a usable reply
_NEARLY_DONE = 8  # pieces left that are still read after a stop
_MARGIN = 10  # tokens
_PASSED_OVER = "the model passed over a question"


@dataclass(frozen=True, slots=True)
class SourceAnswers:
    """One source's answers. If `gaps` names unread parts, only answers with quotes are kept.

    `earlier_models` read some of its pieces, before the run's model was changed.
    """

    answers: list[Answer]
    gaps: str = ""
    earlier_models: tuple[str, ...] = ()


@dataclass(slots=True)
class _Pass:
    """One pass through a source, for one batch of questions.

    A piece is a range of the source's passages. `paid` holds the ends of those that an earlier
    process has replies for, by start and try. `opening` is shown with every later piece.
    """

    source: Source
    key: str
    found: dict[Question, Gathered]
    scans: Scans
    opening: Sequence[Numbered] = ()
    sends_pictures: bool = False
    paid: dict[tuple[int, int], int] = field(default_factory=dict)
    problem: str = ""


class ModelReader:
    def __init__(
        self, model: Caller, journal: Journal, current: Current, safe_point: SafePoint
    ) -> None:
        self._model, self._current, self._safe_point = model, current, safe_point
        self._journal, self._examples = journal, examples.Examples()
        self._skimmer = Skimmer(model, journal)
        self._keys = reuse.ReadingKeys(journal)
        self._reply_scale = 1

    async def read(
        self,
        attempt: Attempt,
        document: Document,
        hash: str,
        questions: Sequence[Question],
        draw: Draw,
    ) -> SourceAnswers:
        """Read a source for these questions. Raises `ModelError` if no reply was usable."""
        await self._model.learn_window()
        paid = await self._journal.read(reuse.paid_for, attempt, hash, questions)
        unanswered = [question for question in questions if question.id not in paid.questions]
        answers, gaps = paid.answers, paid.gaps
        models: list[str] = []
        for batch in prompt.batches(unanswered, self._model.limit) if unanswered else ():
            run = await self._begin(attempt, document, hash, batch, draw)
            if run.paid:
                models += await self._journal.read(spending.models, run.key)
            read = await self._read_pieces(run)
            answers += read.answers
            gaps += filter(None, [read.gaps])
        if gaps and not answers:
            raise ModelError(gaps[0])
        earlier = tuple(model for model in dict.fromkeys(models) if model != self._model.name)
        return SourceAnswers(answers, "; ".join(dict.fromkeys(gaps)), earlier)

    async def _begin(
        self,
        attempt: Attempt,
        document: Document,
        hash: str,
        questions: Sequence[Question],
        draw: Draw,
    ) -> _Pass:
        asked = ",".join(_as_asked(attempt, question) for question in questions)
        skim = f"{attempt.step.id}/{attempt.number}/{hash}/{asked}"
        excerpt = await self._skimmer.excerpt(attempt, document, questions, skim)
        cut = partial(Source.of, attempt.step, document, hash, excerpt, questions)
        source = cut() if len(document.text) < _INLINE_LIMIT else await asyncio.to_thread(cut)
        run = _Pass(
            source,
            key=self._keys.of(attempt, source.key, asked),
            found={question: Gathered(source, question) for question in questions},
            scans=Scans(document, draw, self._model.picture_tokens or 0),
        )
        run.sends_pictures = await self._can_afford_pictures(run)
        for key in await self._model.recall(f"{run.key}piece/") if attempt.step.begun else ():
            start, tried, end = map(int, key.split("/")[-3:])
            run.paid[start, tried] = end
        return run

    async def _can_afford_pictures(self, run: _Pass) -> bool:
        """Whether the source, with pictures, takes at most half of its share of the budget left."""
        pages, left = len(run.scans.pages(run.source.passages)), self._model.tokens_left
        if not pages or left is None:
            return bool(pages)
        counts = await self._journal.read(steps.counts)
        share = left // max(counts[StepState.PENDING] + counts[StepState.RUNNING], 1)
        room = share // 2 - pages * run.scans.tokens
        return how_many_fit(run.source.passages, room) == len(run.source.passages)

    async def _read_pieces(self, run: _Pass) -> SourceAnswers:
        source = run.source
        start, length = 0, len(source.passages)
        answered = Counter[Question]()
        unread: list[int] = []
        read = failed_in_a_row = 0
        while start < length and failed_in_a_row < _MAX_FAILED_PIECES:
            end, entries = await self._model.until_it_fits(partial(self._piece, run, start))
            shown = [*run.opening[:start], *source.passages[start:end]]
            await asyncio.to_thread(_gather, run.found, entries, shown)
            answered.update(entries.keys())
            read += 1
            failed_in_a_row = 0 if entries else failed_in_a_row + 1
            if len(entries) < len(run.found):
                unread.append(start)
            if end < length:
                await self._between_pieces(pieces_left=(length - end) / (end - start))
            start = end
        by_question = await asyncio.to_thread(_answers, run.found)
        if read > 1:
            rivalled = [q for q, answer in by_question.items() if has_rivals(q, answer)]
            with suppress(ModelError):  # Rivals that stay are shown as unsure.
                by_question |= await self._settled(run, rivalled)
        answers = [
            answer
            for question, answer in by_question.items()
            if answer.findings or (answered[question] == read and start == length)
        ]
        if not unread:
            return SourceAnswers(answers)
        where = f" for {len(unread)} of its pieces, the first at {source.locate(unread[0])}"
        rest = f"; it was not read past {source.locate(start)}" if start < length else ""
        return SourceAnswers(answers, f"{run.problem}{where if read > 1 else ''}{rest}")

    async def _between_pieces(self, pieces_left: float) -> None:
        """Pass a safe point, so that new guidance or a stop need not wait for a whole book."""
        async with self._safe_point.hold():
            if self._current.halted and pieces_left > _NEARLY_DONE:
                raise Parked("it is long; the pieces read so far are kept")

    async def _piece(self, run: _Pass, start: int) -> tuple[int, dict[Question, list[Claim]]]:
        """Read as much from `start` as is allowed. If that is denied, keep to the threshold."""
        passages = run.source.passages  # The limit falls if the window proves to be smaller.
        run.opening = passages[: how_many_fit(passages, self._model.limit // 12)]
        limits = await self._model.limits(for_reasoning=1 / 2)
        try:
            return await self._piece_within(run, start, limits.unasked, limits.largest)
        except CallDenied:
            if limits.largest <= limits.usual:
                raise
        return await self._piece_within(run, start, limits.usual, limits.usual)

    async def _piece_within(
        self, run: _Pass, start: int, unasked: int, largest: int
    ) -> tuple[int, dict[Question, list[Claim]]]:
        """The end of the piece at `start`, and its claims. What is missing is asked for again."""
        source, step = run.source, run.source.step
        entries: dict[Question, list[Claim]] = {}
        end, scale = len(source.passages), self._reply_scale
        lasting_scale = scale
        for tried in range(_TRIES):
            missing = [question for question in run.found if question not in entries]
            brief = await self._model.briefing(step.id)
            frame = partial(prompt.request, brief, missing, source.name)
            preface = self._preface(run, start, missing)
            for limit in (unasked, largest):
                max_tokens = prompt.reply_size(missing, limit, scale)
                room = limit - frame((), max_tokens, f"{preface}{prompt.FIRST_PIECE}").size
                fitting_end = start + how_many_fit(source.passages[start:end], room - _MARGIN)
                if fitting_end == end:
                    break
            pictured = 0  # passages that fit with their pictures, in a call that needs no approval
            if run.sends_pictures and self._model.picture_tokens:
                empty = frame((), max_tokens, f"{preface}{prompt.FIRST_PIECE}", with_pictures=True)
                room = unasked - empty.size - _MARGIN
                if pictured := run.scans.how_many_fit(source.passages[start:end], room):
                    limit, fitting_end = unasked, start + pictured
            if not entries:
                end = run.paid.pop((start, tried), fitting_end)
            if end == start:
                raise _no_room(limit, self._model.window_option)
            if not start and end < len(source.passages):
                preface += f"\n\n{prompt.FIRST_PIECE}"
            shown = source.passages[start:end]
            pictures = await run.scans.pictures(shown) if len(shown) <= pictured else ()
            request = frame(shown, max_tokens, preface, with_pictures=bool(pictures))
            request = replace(request, pictures=pictures)
            spare = max(limit - request.input_tokens, max_tokens // 2)
            request = replace(request, max_tokens=min(max_tokens, spare))
            key = f"{run.key}piece/{start}/{tried}/{end}"
            summary = f"read {source.name}{', continued' if start else ''}"
            try:
                async with self._model.turn_to_ask(step) if limit > unasked else nullcontext():
                    reply = await self._model.call(request, key, step, summary, may_be_large=True)
                given = request.shape.parse(reply).by_question(missing)
            except NoAnswer as error:
                run.problem = str(error)
                break
            except Unusable as error:
                run.problem = f"the model's replies were {error.how}"
                if error.how == "cut off":
                    scale = min(scale * 4, 16)
                    if reply.text:  # If reasoning took it all, later answers need no more room.
                        lasting_scale = scale
                    can_grow = prompt.reply_size(missing, largest, scale) > max_tokens
                    if not can_grow and not entries and tried < _TRIES - 1:
                        end = (start + end + 1) // 2
                continue
            entries |= given
            if reply.saw_pictures:
                on_pages = run.scans.pages(shown).values()
                for question in given:
                    run.found[question].pictured.update(*on_pages)
            if len(entries) == len(run.found):
                self._reply_scale = max(self._reply_scale, lasting_scale)
                break
            run.problem = _PASSED_OVER if entries else "the model's replies were malformed"
        return end, entries

    def _preface(self, run: _Pass, start: int, questions: Sequence[Question]) -> str:
        """What comes before a piece: a person's examples, and what earlier pieces have shown."""
        limit, step = self._model.limit, run.source.step.id
        given = self._journal.read_now(lambda db: self._examples.latest(db, questions, step))
        preface = examples.for_reading(given, limit // 8)
        if start:
            found = {question: run.found[question].items for question in questions}
            preface += f"\n\n{prompt.later_piece(run.opening[:start], found, limit // 12)}"
        return preface

    async def _settled(self, run: _Pass, questions: Sequence[Question]) -> dict[Question, Answer]:
        """Ask once more where pieces gave rival answers, showing all the passages that they cited.

        A question is left out if the reply does not settle it from those passages.
        """
        if not questions:
            return {}
        source = run.source
        cited = (passage for q in questions for passage in run.found[q].cited)
        shown = sorted({*run.opening, *cited}, key=lambda passage: passage.number)
        limit = (await self._model.limits(for_reasoning=1 / 2)).unasked
        request = prompt.request(
            await self._model.briefing(source.step.id),
            questions,
            source.name,
            shown,
            prompt.reply_size(questions, limit),
            prompt.SETTLE,
        )
        if request.size > limit:
            return {}
        key, summary = f"{run.key}settle", f"settle the answers from {source.name}"
        reply = await self._model.ask(request, key, source.step, summary, may_be_large=True)
        found = {question: Gathered(source, question) for question in questions}
        await asyncio.to_thread(_gather, found, reply.by_question(questions), shown)
        return {
            question: answer
            for question, answer in _answers(found).items()
            if len(answer.items) == 1 and not answer.items[0].doubt
        }


def _gather(
    found: dict[Question, Gathered], entries: dict[Question, list[Claim]], shown: list[Numbered]
) -> None:
    for question, claims in entries.items():
        found[question].add(claims, shown)


def _answers(found: dict[Question, Gathered]) -> dict[Question, Answer]:
    return {question: gathered.answer() for question, gathered in found.items()}


def _no_room(limit: int, window_option: str) -> Halt:
    reason = (
        f"the questions leave no room for a source in a call of {limit:,}"
        f" tokens: shorten them, or raise {window_option} or --cost-threshold"
    )
    return Halt(Ending(Status.BLOCKED, reason))


def _as_asked(attempt: Attempt, question: Question) -> str:
    """Name a question in a call's key, so that no reply outlives a new wording or a redo."""
    column = attempt.plan.columns[question.id]
    since = max(column.reworded, column.reasked_at(attempt.step.id))
    return f"{question.id}@{since}" if since else question.id


class Twins:
    """Shares one model's reading among steps with the same text, even before it is stored."""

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
        guidance = tuple(plan.guidance_for(attempt.step.id))
        key = (hash, since, tuple(questions), guidance, attempt.settings.skim)
        async with self._turns[key]:
            if key in self._read:
                return _as_of(attempt.step, self._read[key])
            self._read[key] = await read()
            return self._read[key]


def _as_of(step: Step, read: SourceAnswers) -> SourceAnswers:
    answers = []
    for answer in read.answers:
        findings = (replace(each, step=step.id, source=step.source) for each in answer.findings)
        answers.append(replace(answer, findings=tuple(findings)))
    return replace(read, answers=answers)
