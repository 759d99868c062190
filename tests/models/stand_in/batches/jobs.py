"""What the three batch services share: a batch, whose state a test moves by a call."""

import asyncio
import json
import time
from collections import deque
from dataclasses import dataclass, field

from tests.models.stand_in.exchange import BadRequestError, Fail

NO_LINE = object()  # An answer: the request is not billed, and the results say nothing of it.


@dataclass(eq=False)
class Batch:
    """`requests` are by id. Of those that ran, `results` have a reply's body or a `Fail`.

    `state` is running, cancelling, or one of the ends: completed, expired, cancelled and failed.
    """

    service: "Batches"
    id: str
    requests: dict
    details: dict
    state: str = "running"
    results: dict = field(default_factory=dict)
    failure: Fail | None = None
    deleted: bool = False
    created: float = field(default_factory=time.time)

    @property
    def ended(self):
        return self.state not in ("running", "cancelling")

    @property
    def lines(self):
        """Each id with its result, or with None if it never ran. The order is not that given."""
        ids = [*list(self.requests)[1::2], *list(self.requests)[::2]][::-1]
        return [(id, self.results.get(id)) for id in ids if self.results.get(id) is not NO_LINE]

    def run(self, count=None):
        """Have the model answer that many more requests, or all. The batch does not end."""
        asyncio.run_coroutine_threadsafe(self.answer(count), self.service.loop).result()

    def end(self):
        """Answer the rest and end, or end at once if it is being cancelled."""
        asyncio.run_coroutine_threadsafe(self.finish(), self.service.loop).result()

    def expire(self):
        self.state = "expired"

    def fail(self, message, code="invalid_request"):
        """Fail as a whole, which Anthropic's never do."""
        self.failure, self.state = Fail(400, message, code), "failed"

    def cancel(self):
        if self.ended:
            raise BadRequestError(f"Batch {self.id} has ended, and cannot be cancelled.")
        self.state = "cancelled" if self.service.cancels_at_once else "cancelling"

    async def answer(self, count=None):
        for id in [id for id in self.requests if id not in self.results][:count]:
            answer = await self.service.answer(self.requests[id])
            self.results[id] = json.loads(answer) if isinstance(answer, bytes) else answer

    async def finish(self):
        if self.state == "running":
            await self.answer()
            self.state = "completed"
        elif self.state == "cancelling":
            self.state = "cancelled"


class Batches(list):
    """The batches made at a server, oldest first, and the `files` that it holds.

    With `auto`, each ends as soon as it is made. `receipts` holds what to send in place of the
    next receipts, such as `CUT` or `HANG`: the batch is made all the same. `script` holds answers
    to give to the next calls, which then do nothing. The limits start as the services' own, but
    for `max_queued_tokens`, which differs by account.
    """

    def __init__(self, answer):
        self.answer, self.loop = answer, None
        self.auto, self.cancels_at_once = False, True
        self.max_requests = self.max_bytes = self.max_queued_tokens = None
        self.receipts, self.script = deque(), deque()
        self.files, self.calls = {}, []

    def check_size(self, ids, size, max_requests, max_bytes):
        if not 0 < len(ids) <= (self.max_requests or max_requests):
            raise BadRequestError(f"A batch cannot hold {len(ids)} requests.")
        if size > (self.max_bytes or max_bytes):
            raise BadRequestError("The batch exceeds the maximum size.", 413)
        if len(set(ids)) < len(ids):
            raise BadRequestError("The ids in a batch must be unique.")

    def has_room(self, requests):
        queued = [seen for batch in self if not batch.ended for seen in batch.requests.values()]
        tokens = sum(seen.tokens for seen in [*queued, *requests.values()])
        return self.max_queued_tokens is None or tokens <= self.max_queued_tokens

    async def add(self, prefix, requests, failure=None, **details):
        batch = Batch(self, f"{prefix}{len(self)}", requests, details)
        if failure:
            batch.fail(failure.message, failure.code)
        self.append(batch)
        if self.auto:
            await batch.finish()
        return batch

    def receipt(self, usual):
        return self.receipts.popleft() if self.receipts else usual

    def get(self, id):
        for batch in self:
            if batch.id == id and not batch.deleted:
                return batch
        raise BadRequestError(f"No batch {id} was found.", 404)

    def page(self, after, size=2):
        """The newest batches, or those older than `after`, and whether more follow."""
        rest = [batch for batch in reversed(self) if not batch.deleted]
        if after:
            rest = rest[rest.index(self.get(after)) + 1 :]
        return rest[:size], len(rest) > size

    def file(self, id):
        if id not in self.files:
            raise BadRequestError(f"No file {id} was found.", 404)
        return self.files[id]


def as_lines(values):
    return "".join(f"{json.dumps(value, ensure_ascii=False)}\n" for value in values).encode()
