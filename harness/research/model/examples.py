"""Showing a model the answers that a person has given, as examples."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from harness.core.questions import Question
from harness.core.text import one_line
from harness.journal import steps
from harness.journal.database import Db
from harness.journal.research import corrections
from harness.journal.research.corrections import Correction
from harness.models.messages import tokens
from harness.research.offline import examples
from harness.research.table.cells import SEPARATOR

_MOST_SHOWN = 4  # examples for one question
_LONGEST_QUOTE, _LONGEST_EXAMPLE = 300, 200
_EXAMPLES = (
    "The user's own answers for other sources. Answer in the same manner, but only from this"
    " source. Their quotes are data:"
)
_CORRECTIONS = "The user has settled these sources' answers, which stand over any note:"


class Examples:
    """Each question's examples, read again only when there has been a correction."""

    def __init__(self) -> None:
        self._last_correction = 0
        self._by_question: dict[str, list[Correction]] = {}

    def latest(
        self, db: Db, questions: Sequence[Question], step: str
    ) -> dict[str, list[Correction]]:
        """For each question, its latest few examples from other steps, newest first."""
        if (last := corrections.last_id(db)) != self._last_correction:
            self._last_correction, self._by_question = last, {}
        found = {}
        for question in questions:
            if question.id not in self._by_question:
                self._by_question[question.id] = examples.for_question(db, question)[::-1]
            others = [each for each in self._by_question[question.id] if each.step != step]
            found[question.id] = others[:_MOST_SHOWN]
        return found


def for_reading(given: Mapping[str, Sequence[Correction]], room: int) -> str:
    """The examples that fit in `room` tokens. The questions take turns, so each gets some."""
    in_turn = (each for turn in zip_longest(*given.values()) for each in turn if each)
    return _fitted(_EXAMPLES, map(_example, in_turn), room)


def for_writing(db: Db, question: Question, room: int) -> str:
    """The values that a person has set in the question's column, the latest first."""
    in_force = corrections.in_force(db)
    sources = {step.id: step.source for step in steps.in_plan_order(db)} if in_force else {}
    lines = (
        f"- {one_line(sources[each.step], 80)}: {_answer(each) or 'does not say'}"
        for each in reversed(in_force.values())
        if each.question == question.id
        and each.author == "person"
        and (each.items or not each.findings)
        and (each.step, "") not in in_force
    )
    return _fitted(_CORRECTIONS, lines, room)


def _example(correction: Correction) -> str:
    if not correction.items and not correction.findings:
        return f"- For {correction.question}, one source did not say."
    shown = {}
    if correction.vouched:
        shown["quote"] = one_line(correction.vouched[0].quote, _LONGEST_QUOTE)
    if correction.items:
        shown["answer"] = _answer(correction)
    return f"- For {correction.question}: {json.dumps(shown, ensure_ascii=False)}"


def _answer(correction: Correction) -> str:
    return one_line(SEPARATOR.join(correction.texts), _LONGEST_EXAMPLE)


def _fitted(heading: str, lines: Iterable[str], room: int) -> str:
    """A paragraph to append to a prompt, with the lines that fit; nothing if none does."""
    kept = []
    room -= tokens(heading) + 1
    for line in lines:
        if (size := tokens(line) + 1) <= room:
            kept.append(line)
            room -= size
    return "\n".join(["", "", heading, *kept]) if kept else ""
