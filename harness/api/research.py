"""What a client does to a research run: query and correct its table, and ask follow-ups."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from harness.api import reports
from harness.api.client import POLL_SECONDS, Client
from harness.api.steering import finder, select
from harness.core.errors import CockpitError, UsageError
from harness.core.questions import Question
from harness.core.settings import as_tuple, checked_text
from harness.engine.job import Record
from harness.journal import log, queue, runs, steps
from harness.journal.database import Db
from harness.journal.research import evidence, followups, literature, spot_checks
from harness.journal.research.followups import Followup
from harness.journal.spending import Spent
from harness.journal.steps import Step
from harness.research.literature import verdicts
from harness.research.table import accuracy
from harness.research.table.accuracy import Accuracy

if TYPE_CHECKING:
    from harness.research.table.cells import Grid
    from harness.research.table.given import Given

MAX_FILTERS = 50
MAX_FOLLOWUP_CHARACTERS = 2000


def estimate(client: Client, batch: bool | None) -> Spent:
    from harness.research.model.estimate import estimate

    client.require_research("estimate")
    client.read_sources()
    with client.reading() as db:
        plan, known = queue.plan(db), evidence.known_texts(db)
        hashes = [hash for step, hash in known.items() if hash and step not in plan.skipped]
        settings = runs.header(db).settings
        settings = settings if batch is None else replace(settings, batch=batch)
        return estimate(settings, plan.questions, evidence.Documents(db, hashes))


def skim_warning(client: Client) -> str:
    from harness.research.model.estimate import skim_warning

    client.require_research("skim_warning")
    client.read_sources()
    with client.reading() as db:
        return skim_warning(db, runs.header(db).settings)


# Querying the table


def table(client: Client, where: Sequence[str], sort: str | None = None) -> "Grid":
    from harness.research.report import publish
    from harness.research.table import query

    selectors = as_tuple(where)
    if len(selectors) > MAX_FILTERS:
        raise UsageError(f"{len(selectors):,} filters: the limit is {MAX_FILTERS}")
    with client.record() as record:
        whole = publish.table(record)
    selected = [set(select(client, selector, whole)) for selector in selectors]
    rows = tuple(row for row in whole.rows if all(row.step.id in ids for ids in selected))
    shown = replace(whole, rows=rows)
    return query.sorted_by(shown, sort) if sort else shown


# Correcting it


@dataclass(frozen=True, slots=True)
class Corrected:
    """The receipt for a correction: how many cells or rows it was for, and its last event."""

    count: int
    seq: int


def set_cell(
    client: Client, source: str, question: str, given: "Given", none: bool, by: str
) -> Corrected:
    from harness.research.table import corrections

    client.require_research("table")
    if none != given.is_empty:
        raise UsageError("give a value or a quote or --caveat, or else --none")
    with reports.correcting(client) as db:
        step, asked = _cell(db, client, source, question)
        corrections.set_cell(db, step, asked, given, by)
        return Corrected(1, log.last_seq(db))


def unset(client: Client, source: str, question: str, by: str) -> Corrected:
    from harness.research.table import corrections, findings

    client.require_research("table")
    with reports.correcting(client) as db:
        step, asked = _cell(db, client, source, question)
        corrections.unset(db, step, asked, by)
        findings.lapse_spot_checks(db)
        return Corrected(1, log.last_seq(db))


def confirm(client: Client, selector: str, question: str | None, by: str) -> Corrected:
    from harness.research.table import corrections

    ids, only_unsure = _rows(client, selector), selector.strip().lower() == "unsure"
    asked = None if question is None else client.read(lambda db: _question(db, question))
    if selector.strip().lower() == "sampled" and client.read(spot_checks.latest):
        return _correct(client, lambda db: _confirm_sampled(db, asked, by))
    return _correct(
        client, lambda db: corrections.confirm(db, ids, asked, by, only_unsure=only_unsure)
    )


def _confirm_sampled(db: Db, question: Question | None, by: str) -> int:
    """Confirm the cells that were drawn, and none of the others in their rows."""
    from harness.research.table import corrections

    return sum(
        corrections.confirm(db, check.steps, _question(db, id), by, only_unsure=False)
        for id, check in spot_checks.latest(db).items()
        if question is None or question.id == id
    )


def exclude(client: Client, selector: str, reason: str, by: str) -> Corrected:
    reason = as_reason(_reason(reason), client.read(runs.header).settings.screen)
    return _judge(client, selector, partial(verdicts.exclude, reason=reason, by=by))


def include(client: Client, selector: str, reason: str, by: str) -> Corrected:
    return _judge(client, selector, partial(verdicts.include, reason=_reason(reason), by=by))


def unjudge(client: Client, selector: str, by: str) -> Corrected:
    return _judge(client, selector, partial(verdicts.unjudge, by=by))


def postpone(client: Client, selector: str, by: str) -> Corrected:
    return _judge(client, selector, partial(verdicts.postpone, by=by))


def as_reason(text: str, criteria: Sequence[str]) -> str:
    """Word a reason to exclude. A criterion, given by its words or its number, was not met."""
    for number, criterion in enumerate(criteria, 1):
        if text.strip().casefold() in (str(number), criterion.casefold()):
            return f"not met: {criterion}"
    return text


def _reason(text: str) -> str:
    return checked_text(text, "reason") if text else ""


def _judge(client: Client, selector: str, judge: Callable[[Db, list[str]], int]) -> Corrected:
    """Store verdicts. In a review they come by the thousand, so the report waits for the last."""
    client.require_research("table")
    is_id = selector.isascii() and client.read(lambda db: steps.get(db, selector))
    ids = [selector] if is_id else select(client, selector)
    with reports.correcting(client, put_off=client.read(literature.is_review)) as db:
        return Corrected(judge(db, ids), log.last_seq(db))


def spot_check(client: Client, question: str, size: int | None, by: str) -> Accuracy:
    from harness.research.table import findings, sampling

    client.require_research("table")
    with reports.correcting(client) as db:
        asked = _question(db, question)
        sampling.draw(db, findings.as_it_stands(db).table(steps.in_plan_order(db)), asked, size, by)
        return next(each for each in accuracy.of_columns(db) if each.question == asked.id)


def _correct(client: Client, change: Callable[[Db], int]) -> Corrected:
    """Store a change, which returns how many cells or rows it was for."""
    with reports.correcting(client) as db:
        return Corrected(change(db), log.last_seq(db))


def _cell(db: Db, client: Client, source: str, question: str) -> tuple[Step, Question]:
    from harness.steering.lookup import one_step

    asked = _question(db, question)
    return one_step(db, source, client.root, finder(client.folder, client.root)), asked


def _rows(client: Client, selector: str) -> list[str]:
    client.require_research("table")
    return select(client, selector)


def _question(db: Db, name: str) -> Question:
    from harness.research.table.query import question_named

    return question_named(queue.plan(db).questions, name)


# Follow-ups


def followup(client: Client, question: str, by: str) -> Followup:
    client.require_research("follow-ups")
    if len(question) > MAX_FOLLOWUP_CHARACTERS:
        raise UsageError(f"the question is longer than {MAX_FOLLOWUP_CHARACTERS:,} characters")
    question = checked_text(question, "question")
    if not client.read(evidence.source_hashes):
        raise CockpitError("no source has been read yet, so there is nothing to look at")
    if model := client.read(runs.header).settings.model:
        client.require_trust()
    with client.writing() as db:
        id = followups.ask(db, question, by, model)
    _await_answer(client, id)
    reports.update(client)
    with client.record() as record:
        [answer] = _with_stale(record, [followups.get(record.db, id)])
    return answer


def answered(client: Client) -> list[Followup]:
    client.require_research("follow-ups")
    with client.record() as record:
        return _with_stale(record, followups.answered(record.db))


def _with_stale(record: Record, answers: Sequence[Followup]) -> list[Followup]:
    from harness.research.identity import outdated

    quoted = list(followups.passages(answers).values())
    old = outdated(record.db, record.root, record.inspection(), quoted)
    return [
        replace(answer, stale=tuple(dict.fromkeys(p.source for p in answer.passages if p in old)))
        for answer in answers
    ]


def _await_answer(client: Client, id: int) -> None:
    """Leave it to a loop while one holds the ledger, and answer it here once none does."""
    from harness.api.starting.launch import answer_followup

    while id in client.read(followups.waiting):
        if (ledger := client.folder.try_hold_ledger()) is None:
            time.sleep(POLL_SECONDS)
            continue
        with ledger:
            if id in client.read(followups.waiting):
                answer_followup(client.folder, client.root, id)
