"""Deciding whether a step skims its source, and keeping what each question is looked for by."""

import asyncio
from collections.abc import Sequence

from harness.core.document import Document
from harness.core.questions import Question
from harness.journal import corrections, evidence
from harness.journal.attempts import Attempt
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.models.caller import Caller
from harness.research import examples, order
from harness.research.evidence.skimming import Query, learn
from harness.research.model import excerpts
from harness.research.model.excerpts import Excerpt
from harness.research.model.terms import search_terms


class Skimmer:
    def __init__(self, model: Caller, journal: Journal) -> None:
        self._model, self._journal = model, journal
        self._terms: dict[Question, str] = {}
        self._queries: dict[Question, tuple[int, Query]] = {}  # with the correction it is up to
        self._learning = asyncio.Lock()

    async def excerpt(
        self, attempt: Attempt, document: Document, questions: Sequence[Question]
    ) -> Excerpt | None:
        """What to send for these questions, or None for the whole source.

        If one question needs the whole source, the others get it too, since it is paid for.
        """
        columns = [attempt.plan.columns[question.id] for question in questions]
        wanted = all(column.skims(attempt.step.id, attempt.settings.skim) for column in columns)
        if not wanted or not excerpts.size_for(document, len(questions)):
            return None
        async with self._learning:
            queries = [await self._query(attempt, question) for question in questions]
        return await asyncio.to_thread(excerpts.choose, document, queries)

    async def _query(self, attempt: Attempt, question: Question) -> Query:
        """The question's query, which is learned again after each correction in its column."""
        journal = self._journal
        if question not in self._terms:
            # Asked as for the plan's order, so that one reply serves both.
            asked, samples = attempt.plan.questions, await journal.read(order.samples)
            terms = await search_terms(self._model, journal, asked, samples, attempt.step)
            self._terms = {each: terms.get(each.id, "") for each in asked} | self._terms
        latest = (await journal.read(corrections.last_ids)).get(question.id, 0)
        if question not in self._queries or self._queries[question][0] != latest:
            query = await journal.read_long(_learn, question, self._terms[question], latest)
            self._queries[question] = latest, query
        return self._queries[question][1]


def _learn(db: Db, question: Question, terms: str, up_to: int) -> Query:
    hashes = list(dict.fromkeys(filter(None, evidence.known_texts(db).values())))
    sources = excerpts.sample(evidence.Documents(db, hashes))
    return learn(f"{question.wording} {terms}", sources, examples.load(db, question, up_to))
