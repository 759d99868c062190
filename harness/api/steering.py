"""Sending and previewing instructions, with what steering must be told about the two jobs."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.api.client import POLL_SECONDS, Client
from harness.core.errors import UsageError
from harness.core.plan import Operation
from harness.core.settings import checked_text
from harness.core.stopwatch import Stopwatch
from harness.journal import queue, reviews, runs
from harness.journal.database import Db
from harness.journal.queue import Instruction

if TYPE_CHECKING:
    from harness.steering.situation import Price


def steer(client: Client, text: str, at: int | None, by: str) -> int:
    text = checked_text(text, "instruction", lines=True)
    with client.writing() as db:
        if at is None and client.alive:
            return queue.submit(db, text, by)
        from harness.steering.client import queue_for_later

        return queue_for_later(db, text, at, by)


def receipt(client: Client, id: int, timeout: float) -> Instruction:
    waited = Stopwatch()
    while True:
        alive, instruction = client.alive, client.read(lambda db: queue.get(db, id))
        if instruction is None:
            raise UsageError(f"there is no instruction #{id}")
        if not instruction.queued or not alive or waited.elapsed() >= timeout:
            return instruction
        time.sleep(POLL_SECONDS / 2)


def preview(client: Client, text: str) -> str:
    from harness.steering import lookup
    from harness.steering.merge import merge

    with client.reading() as db:
        operations = lookup.understand(db, checked_text(text, "instruction", lines=True))
        unread = lookup.lacks_texts(db, operations)
    if unread:
        client.read_sources()
    with client.reading() as db:
        situation = lookup.situation(db, operations, client.root, in_table)
        situation = replace(situation, prices=prices(db, operations))
    return merge(operations, situation, 0, dry=True).note


def select(client: Client, selector: str) -> list[str]:
    from harness.steering.lookup import matching

    with client.reading() as db:
        return matching(db, checked_text(selector, "selector"), client.root, in_table)


def in_table(db: Db, selector: str) -> frozenset[str]:
    """The steps whose cells meet a selector, or in a task those with such a review."""
    if runs.header(db).job != "research":
        return reviews.select(db, selector.lower())
    if selector.lower() in reviews.VERDICTS:
        return frozenset()
    from harness.research.table import query

    return query.select(db, selector)


def prices(db: Db, operations: Sequence[Operation]) -> "dict[str, Price]":
    """The price of each question that the operations ask, by its text. Offline there is none."""
    header = runs.header(db)
    asked = [operation.text for operation in operations if operation.verb == "ask"]
    if not asked or header.job != "research" or not header.settings.model:
        return {}
    from harness.research.model.estimate import late_prices

    return late_prices(db, header.settings, asked)
