"""Reserving each call against the budget before it starts, and keeping what it was paid for.

Only answered calls use up the budget. Calls lost since the last reply have an allowance of the same
size, past which nothing more is sent. So a gateway that fails now and then ends no run, and one
that loses every reply cannot run up the bill. An outage catches every call in flight, so its
end renews the allowance, once between replies. Its second half is used slowly, to outlast a gateway
that answers pings and loses the work.
"""

import asyncio
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Self

from harness.core import system
from harness.core.current import Current
from harness.core.folder import RunFolder
from harness.core.questions import answered_in_words
from harness.core.states import Cause, Ending, Halt, Status
from harness.gate import paths
from harness.gate.budget import Charge, Limit
from harness.gate.secrets import json_holds_secret
from harness.journal import spending
from harness.journal.spending import CallState, Paid, Usage
from harness.journal.writer import Journal
from harness.models.config import Endpoint
from harness.models.messages import Answered, ModelError, ModelRequest, Reply
from harness.models.server import SMALLEST_ROOM

# Input and output tokens of the shortest useful written answer, and of a full one.
_SHORT_ANSWER = (1_100, 400)
_FULL_ANSWER = (16_000, 4_000)

LONGEST_REST = 300.0  # seconds


class BudgetTaken(ModelError):
    """The call does not fit beside what batches have reserved, which may stay so for hours."""


@dataclass(frozen=True, slots=True)
class Reservation:
    """What is set aside for a call. `room` is the part of its output that is for reasoning."""

    id: int
    usage: Usage
    room: int


class TooManyLost(Halt):
    """The lost calls have used up their allowance."""


class TooSoon(Exception):
    """So many calls were lost that the next one is not due yet."""


class Ledger:
    """The run's spending. Its writes are only queued, so whoever acts on them commits first."""

    def __init__(self, journal: Journal, current: Current, spent: Charge, last_id: int) -> None:
        self._journal, self._current = journal, current
        self._spent, self._last_id = spent, last_id
        self.has_reasoned = False
        self.held: dict[int, Reservation] = {}
        self._reserved = Charge()
        self._lost_in_a_row = Charge()
        self._may_renew, self._last_lost_at = True, 0.0
        self._settled = asyncio.Event()

    @classmethod
    async def open(cls, journal: Journal, current: Current) -> Self:
        """A ledger that starts from what earlier processes have spent, and still hold."""
        journal.add(spending.lose_sent)
        total = await journal.read(spending.total)
        spent = Charge(*await journal.read(spending.counted))
        ledger = cls(journal, current, spent, await journal.read(spending.last_id))
        ledger.has_reasoned = total.reasoning_tokens > 0
        for id, usage in (await journal.read(spending.held)).items():
            ledger.held[id] = Reservation(id, usage, room=0)
            ledger._reserved += _charge(usage)
        return ledger

    def tokens_left(self, endpoint: Endpoint) -> int | None:
        """The tokens that the budget can still buy, a third as output. None means no limit.

        Up to half of what is left is kept out of the count, to reason with.
        """
        if (limit := self._limit) is None:
            return None
        cost_of_thousand = limit.measure(_charge(_at_most(endpoint, 660, 340)))
        rest = max(limit.amount - limit.measure(self._spent + self._reserved), Decimal())
        reasoning = _at_most(
            endpoint,
            0,
            self._room_per_answer * len(answered_in_words(self._current.plan.questions)),
        )
        rest -= min(limit.measure(_charge(reasoning)), rest / 2)
        return int(rest * 1000 / cost_of_thousand) if cost_of_thousand else None

    async def reserve(
        self,
        endpoint: Endpoint,
        request: ModelRequest,
        step: str | None,
        key: str,
        *,
        room: int,
        for_report: bool,
        is_ping: bool = False,
        batch: bool = False,
        can_wait: bool = False,
    ) -> Reservation:
        """Set aside the most that a call can cost, or raise `Halt` if the budget cannot cover it.

        Calls in flight mostly use less than they reserved, so it waits for them before giving up.
        The `room` for reasoning is halved until the budget can cover it. A call for a
        `batch` is `held`: its reservation outlasts this process. One that `can_wait` may raise
        `TooSoon`.
        """
        sent = request.input_tokens
        usage = _at_most(endpoint, sent, request.max_tokens + room, batch)
        while limit := self._limit:
            allowance = limit.amount * (2 if is_ping else 1)  # Pings must outlast the work.
            lost = limit.measure(self._lost_in_a_row)
            at_risk = limit.measure(self._lost_in_a_row + self._reserved)
            if lost >= allowance:
                raise self._too_many_lost(endpoint)
            due_at = self._last_lost_at + _rest_after_a_loss(float(at_risk / allowance))
            if can_wait and lost and system.now() < due_at:
                raise TooSoon
            ceiling = limit.amount - (0 if for_report else self._held_back(endpoint, limit))
            alone = self._spent + _charge(usage)
            if limit.measure(alone + self._reserved) <= ceiling and at_risk < allowance:
                break
            if self.held:
                raise BudgetTaken(f"batches have reserved the rest of the budget of {limit}")
            if limit.measure(alone) <= ceiling:
                self._settled.clear()
                await self._settled.wait()
            elif room:
                room //= 2
                usage = _at_most(endpoint, sent, request.max_tokens + room, batch)
            else:
                raise self.exhausted()
        self._last_id += 1
        self._reserved += _charge(usage)
        self._journal.add(spending.reserve, self._last_id, step, key, endpoint.label, usage)
        reservation = Reservation(self._last_id, usage, room)
        if batch:
            self.held[reservation.id] = reservation
            self._journal.add(spending.set_state, reservation.id, CallState.HELD)
        return reservation

    def exhausted(self) -> Halt:
        reason = f"the next call does not fit in the budget of {self._limit}"
        return Halt(Ending(Status.BUDGET_EXHAUSTED, f"{reason}; resume --budget raises it"))

    def settle(self, reservation: Reservation, usage: Usage, paid: Paid | None = None) -> None:
        """Charge a call that was answered."""
        self._spent += _charge(usage)
        self.has_reasoned |= usage.reasoning_tokens > 0
        self._journal.add(spending.settle, reservation.id, usage, paid)
        self._close(reservation)

    def lose(self, reservation: Reservation) -> None:
        """Give up on a call that may have been billed, though no reply came."""
        self._lost_in_a_row += _charge(reservation.usage)
        self._last_lost_at = system.now()
        self._journal.add(spending.set_state, reservation.id, CallState.LOST)
        self._close(reservation)

    def forget_lost(self) -> None:
        """Begin a new count. A ping's reply is no reason to: a gateway may lose only long ones."""
        self._lost_in_a_row, self._may_renew = Charge(), True

    def note_outage_over(self) -> None:
        if self._may_renew:
            self._lost_in_a_row, self._may_renew = Charge(), False

    def release(self, reservation: Reservation) -> None:
        self._journal.add(spending.release, reservation.id)
        self._close(reservation)

    def _close(self, reservation: Reservation) -> None:
        self._reserved -= _charge(reservation.usage)
        self.held.pop(reservation.id, None)
        self._settled.set()

    def _too_many_lost(self, endpoint: Endpoint) -> Halt:
        reason = (
            f"{endpoint.label}: the calls lost since its last reply may have cost as much as the"
            f" budget of {self._limit}; resume tries again"
        )
        return TooManyLost(Ending(Status.BLOCKED, reason, Cause.OUTAGE))

    @property
    def _limit(self) -> Limit | None:
        budget = self._current.settings.budget
        return None if budget is None else Limit.parse(budget)

    @property
    def _room_per_answer(self) -> int:
        return SMALLEST_ROOM if self.has_reasoned else 0

    def _held_back(self, endpoint: Endpoint, limit: Limit) -> Decimal:
        """What is kept for writing the answers. A task has no questions, so it keeps nothing."""
        questions = len(self._current.plan.questions)
        room = self._room_per_answer
        least, most = (
            _charge(_at_most(endpoint, sent * questions, (written + room) * questions))
            for sent, written in (_SHORT_ANSWER, _FULL_ANSWER)
        )
        return limit.held_back(least, most)


def _rest_after_a_loss(share: float) -> float:
    """Seconds until the next call, with this share of the allowance at risk: 17 at a half."""
    return 0 if share < 1 / 2 else float(LONGEST_REST ** min(share, 1))


def charged(
    endpoint: Endpoint, reservation: Reservation, answered: Answered, *, batch: bool = False
) -> Usage:
    """What an answered call comes to: by the server's figures, or else by an estimate."""
    usage, reply, entry = answered.usage, answered.reply, endpoint.catalog_entry
    if usage is None:
        output = reply.estimated_tokens
        usage = Usage(
            reservation.usage.input_tokens, output, reasoning_tokens=reply.reasoning_tokens
        )
    if usage.cost is not None or entry is None:
        return usage
    cache = usage.cached_tokens, usage.cache_write_tokens
    cost = entry.cost(usage.input_tokens, usage.output_tokens, *cache, batch=batch)
    return replace(usage, cost=cost)


def _at_most(endpoint: Endpoint, sent: int, output: int, batch: bool = False) -> Usage:
    """The most that these tokens can cost: some providers charge more for input that they cache."""
    if (entry := endpoint.catalog_entry) is None:
        return Usage(sent, output)
    cost = max(entry.cost(sent, output, written=written, batch=batch) for written in (0, sent))
    return Usage(sent, output, cost)


def _charge(usage: Usage) -> Charge:
    return Charge(usage.tokens, usage.cost or Decimal())


class PaidReplies:
    """The replies of settled calls. One with a secret is in a private file, not in the journal."""

    def __init__(self, journal: Journal, folder: RunFolder) -> None:
        self._journal, self._folder = journal, folder

    async def keep(self, call_id: int, answered: Answered) -> Paid:
        """Return what to journal for a call's reply, having written its private file if needed."""
        reply = answered.reply.to_json()
        if not json_holds_secret(answered.readable):
            return Paid(call_id, reply)
        await asyncio.to_thread(paths.replace, self._file(call_id), reply.encode(), 0o600)
        return Paid(call_id, "", is_private=True)

    def get(self, key: str) -> Reply | None:
        """The reply to the call with this key, if there is one."""
        paid = self._journal.read_now(lambda db: spending.paid(db, key))
        return self._reply(paid) if paid else None

    async def starting_with(self, prefix: str) -> dict[str, Reply]:
        """The replies whose keys start with `prefix`, oldest first."""
        stored = await self._journal.read(spending.paid_under, prefix)
        return {key: reply for key, paid in stored.items() if (reply := self._reply(paid))}

    def _reply(self, paid: Paid) -> Reply | None:
        if not paid.is_private:
            return Reply.from_json(paid.reply)
        try:
            return Reply.from_json(paths.read(self._file(paid.call_id)).decode())
        except OSError:  # A run is shared without its private files.
            return None

    def _file(self, call_id: int) -> Path:
        return self._folder.private_file(f"reply-{call_id}")
