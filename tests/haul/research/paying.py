"""A model that numbers its replies, so that one which is stored and asked for again shows."""

import re
from collections import Counter
from dataclasses import dataclass

from tests.haul.evidence import PART, committed
from tests.models.server import item, researcher

UNFIT = "It was run on a test bench only."  # Screening turns down a source that says so.
ROWS = ({"thing": "pump", "event": "fail"}, {"thing": "canteen", "event": "painted"})


@dataclass(frozen=True)
class Request:
    """What a request was for, and how many audit rows had been committed when it arrived."""

    purpose: str
    part: str | None
    audited: int


class Model:
    """Answers for the stand-in server, and keeps the `requests`."""

    def __init__(self, witness):
        self._witness, self.requests = witness, []

    def __call__(self, seen):
        serial = len(self.requests)
        purpose, reply = _reply(seen, serial)
        part = seen.source and re.search(rf"<source.*?({PART.pattern})", seen.text)[1]
        if part:
            self._witness.note("spend", part, purpose)
        self.requests.append(Request(purpose, part, committed(self._witness.database)[1]))
        return reply | {"serial": f"<reply {serial}>"}


def _reply(seen, serial):
    """What the request is for, and the reply to it."""
    text = seen.text
    question = text.rpartition("Question: ")[2].strip()
    if "You screen one source" in text:
        verdict = "exclude" if UNFIT in seen.source else "include"
        return "screening", {"verdict": verdict, "criterion": "C1", "cites": seen.citing(UNFIT)}
    if "You write queries" in text:
        return "queries", {"queries": ["pump failure"]}
    if "You choose what the host looks up" in text:
        query = {"where": [], "count": "Q1", "sort": ""}
        return f"the lookup for {question}", {"queries": [query], "within": [], "terms": "valve"}
    if '"claims"' in text:
        claim = {"text": "A valve stuck.", "cites": ["T1", "P1"]}
        return f"the answer to {question}", {"claims": [claim]}
    reply = researcher(seen)
    if not seen.source:
        return "", reply  # Each change in the table calls for a new written answer.
    for answer in reply["answers"]:  # A redo never agrees with what a person has confirmed.
        for each in answer["items"]:
            each["value"] = f"guess {serial}"
        if answer["question"] == "Q3":
            answer["items"] = [item("", *seen.citing(row["event"]), fields=row) for row in ROWS]
    return f"reading for {', '.join(seen.questions)}", reply


def no_stored_reply_is_paid_for_again(life):
    stored = "".join(call.answer or "" for call in life.after.calls)
    in_hand = Counter()
    for serial, request in enumerate(life.scene.model.requests):
        what, redos = (request.purpose, request.part), 0
        if request.purpose.startswith("reading"):
            redos = life.person.reopened[life.after.step_of(request.part).id]
        if request.purpose and in_hand[what] > redos:
            yield f"a reply was stored, and then asked for again: {request}"
        in_hand[what] += f"<reply {serial}>" in stored


def every_call_is_audited_first(life):
    """This takes in the calls that belong to no step."""
    spends = [row.id for row in life.after.audit if '"kind":"spend"' in row.effects]
    for number, request in enumerate(life.scene.model.requests):
        if number >= len(spends) or spends[number] > request.audited:
            yield f"no audit row came before {request}"


PROMISES = (no_stored_reply_is_paid_for_again, every_call_is_audited_first)
