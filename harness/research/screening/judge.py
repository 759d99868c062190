"""Having the model judge whether a source belongs, and checking the evidence for a rejection."""

import asyncio
import hashlib
from collections.abc import Sequence
from functools import partial

from harness.core.document import Document
from harness.core.states import SCREENED_OUT, StepState
from harness.core.text import one_line
from harness.core.work import Work
from harness.engine.reader import SourceText
from harness.journal import screenings, works
from harness.journal.attempts import Attempt
from harness.journal.database import Db, to_json
from harness.journal.screenings import Screening
from harness.journal.writer import Journal
from harness.models.caller import Caller
from harness.models.messages import ModelError, Reply
from harness.research.evidence import find_quote, quote
from harness.research.screening import prompt
from harness.research.screening.labels import labels

_LONGEST_QUOTE = 400  # characters, in a step's reason


async def rejection(model: Caller, journal: Journal, attempt: Attempt, text: SourceText) -> str:
    """Why the source is screened out, or nothing if it is to be read. A verdict is paid once."""
    step, criteria = attempt.step, attempt.settings.screen
    is_kept = partial(_is_kept_by_person, attempt=attempt)
    if not criteria or step.state == StepState.DONE or journal.read_now(is_kept):
        return ""
    screening = journal.read_now(lambda db: screenings.get(db, step.id, criteria))
    if screening is None:
        screening = await _judge(model, journal, attempt, text)
        journal.add(screenings.store, step.id, criteria, screening)
    if screening.verdict != "out" or journal.read_now(is_kept):  # They may have spoken meanwhile.
        return ""
    return screening.reason


def _is_kept_by_person(db: Db, attempt: Attempt) -> bool:
    id = attempt.step.id
    return id in attempt.plan.restored or labels(db, id).get(id, False)


async def _judge(model: Caller, journal: Journal, attempt: Attempt, text: SourceText) -> Screening:
    step, criteria = attempt.step, attempt.settings.screen
    work = journal.read_now(lambda db: works.get(db, step.id))
    shown = await asyncio.to_thread(prompt.excerpt, text.document, work, criteria)
    request = prompt.request(criteria, step.source, shown, model.limit)
    if request is None:
        return Screening("doubt", reason="the criteria leave no room for the source in a call")
    asked = hashlib.sha256(to_json(criteria).encode()).hexdigest()[:24]
    key = f"screen/{step.id}/{text.hash}/{asked}"
    try:
        reply = await model.call(request, key, step, f"screen {step.source}")
    except ModelError:
        return Screening("doubt", reason="the call failed")
    return await asyncio.to_thread(_checked, reply, criteria, text.document, work)


def _checked(
    reply: Reply, criteria: Sequence[str], document: Document, work: Work | None
) -> Screening:
    """The reply's verdict. A rejection counts only with a criterion and a true quote."""
    given = reply.object("verdict") or {}
    verdict = str(given.get("verdict")).strip().lower()
    if verdict == "include":
        return Screening("in")
    if verdict == "unsure":
        return Screening("doubt", reason="the model was unsure")
    named = str(given.get("criterion")).strip().upper()
    criterion = dict(zip(prompt.by_id(criteria), criteria, strict=True)).get(named)
    if verdict != "exclude" or criterion is None:
        return Screening("doubt", reason="the reply was malformed")
    evidence = _evidence(str(given.get("quote") or ""), document, work)
    if not evidence:
        return Screening("doubt", reason="the quote against it is not in the source")
    return Screening("out", criterion, f"{SCREENED_OUT} by “{one_line(criterion)}”: {evidence}")


def _evidence(claimed: str, document: Document, work: Work | None) -> str:
    """The quote in the source's own words, with its place. Nothing if it is not there."""
    if span := find_quote(document.text, claimed):
        return _cited(quote(document.text, *span), document.locate(span[0]))
    for part in prompt.from_record(work):
        if span := find_quote(part, claimed):
            return _cited(quote(part, *span), "its record")
    return ""


def _cited(words: str, place: str) -> str:
    return f"“{one_line(words, _LONGEST_QUOTE)}” ({place})"
