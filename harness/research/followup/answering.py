"""Taking a follow-up from its question to its committed answer, in at most three calls."""

import asyncio
from dataclasses import dataclass, replace

from harness.core.current import Current
from harness.core.errors import UsageError
from harness.core.states import Halt
from harness.journal import followups
from harness.journal.followups import Followup
from harness.journal.writer import Journal
from harness.models.call import Purpose
from harness.models.caller import Caller
from harness.models.messages import ModelError, ModelRequest, Reply, TooLong
from harness.models.pool import ModelPool
from harness.research.followup import choosing, claims, material
from harness.research.followup.material import Lookup

MOST_CALLS = 3
_LARGEST_CALL = 8000  # tokens, however wide the window
_POLL_SECONDS = 0.1


class Answerer:
    """Answers waiting follow-ups, in the process that holds the run's ledger."""

    def __init__(self, journal: Journal, current: Current, models: ModelPool) -> None:
        self._journal, self._current, self._models = journal, current, models
        self._lock = asyncio.Lock()

    async def watch(self) -> None:
        """Take up follow-ups as they come, until cancelled."""
        while True:
            await self.catch_up()
            await asyncio.sleep(_POLL_SECONDS)

    async def catch_up(self) -> None:
        async with self._lock:
            for id in self._journal.read_now(followups.waiting):
                await self.answer(id)

    async def answer(self, id: int) -> None:
        journal = self._journal
        asked = await journal.read(followups.get, id)
        if model := self._models.caller(self._current.settings):
            answer = await _Exchange(journal, model, replace(asked, model=model.name)).answer()
        else:
            answer = await journal.read_long(material.best_passages, asked)
        await journal.write(followups.store_answer, answer)


@dataclass(slots=True)
class _Exchange:
    """One follow-up's calls. Each is keyed by its number, so after a kill its reply is recalled."""

    journal: Journal
    model: Caller
    draft: Followup

    async def answer(self) -> Followup:
        """The model's answer, or else the best passages and the reason why there is none."""
        try:
            if not self.draft.looked_at:
                await self._gather()
            return await self._write()
        except (ModelError, Halt) as error:
            failed = replace(self.draft, failure=str(error))
            return await self.journal.read_long(material.best_passages, failed)

    async def _gather(self) -> None:
        """Have the model choose a lookup, and do it. The last call is kept for the answer."""
        complaint = ""
        while self.draft.calls < MOST_CALLS - 1:
            table = await self.journal.read_long(material.table)
            request = choosing.request(self.draft.question, table, self._limit, complaint)
            try:
                lookup = choosing.lookup(await self._call(request), table)
                self.draft = await self.journal.read_long(material.for_model, self.draft, lookup)
                return
            except (UsageError, TooLong) as error:
                complaint = f"Your last reply could not be used: {error}"
        draft = await self.journal.read_long(material.for_model, self.draft, Lookup())
        remark = "nothing was counted, as the model gave no usable query"
        self.draft = replace(draft, looked_at=f"{draft.looked_at}; {remark}")

    async def _write(self) -> Followup:
        failure = ""
        while self.draft.calls < MOST_CALLS:
            self.draft = claims.fitted(self.draft, self._limit)
            await self.journal.write(followups.store_draft, self.draft)
            try:
                reply = await self._call(
                    claims.request(self.draft, self._limit, again=bool(failure))
                )
            except TooLong as error:
                failure = str(error)
                continue
            if (answer := claims.answer(self.draft, reply)).claims:
                return answer
            failure = "the model's reply was unusable"
            if answer.withheld:
                failure = "the model gave numbers or quotations that are not in what it cited"
        raise ModelError(failure)

    async def _call(self, request: ModelRequest) -> Reply:
        if request.size > self._limit:
            raise ModelError("the prompt needs a larger --context or --cost-threshold")
        id, number = self.draft.id, self.draft.calls + 1
        self.draft = replace(self.draft, calls=number)
        key, summary = f"followup/{id}/{number}", f"answer follow-up {id}"
        return await self.model.call(request, key, summary=summary, purpose=Purpose.FOLLOWUP)

    @property
    def _limit(self) -> int:
        return min(self.model.limit, _LARGEST_CALL)
