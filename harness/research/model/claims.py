"""Turning what a model claims about a source into answers, keeping only the quotes found in it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Annotated

from pydantic import field_validator

from harness.core.documents import Document
from harness.core.questions import Question, ValueType
from harness.core.text import one_line
from harness.journal import corrections, steps
from harness.journal.corrections import Correction
from harness.journal.database import Db
from harness.journal.evidence import Answer, Doubt, Finding, Item
from harness.journal.steps import Step
from harness.models.messages import tokens
from harness.models.shapes import Items, Shape, Text, asking
from harness.research import values
from harness.research.model.skimming import Excerpt
from harness.research.offline import examples
from harness.research.offline.passages import find_quote, quote
from harness.research.table.cells import SEPARATOR

MOST_FINDINGS = 5  # for one question in one piece

_FORMS: dict[ValueType, str] = {
    "date": "a date, as YYYY-MM-DD",
    "duration": "a length of time, as a number and a unit",
    "number": "a number, in digits",
    "money": "an amount, in digits, with its currency",
    "place": "the name of a place",
    "name": "a name, as the source writes it",
    "names": 'names, as the source writes them, with ";" between them',
}
_PROPER_NAMES = ("place", "name", "names")
_LOWERCASE_WORD = re.compile(r"^[a-z]|\s[a-z]{4}")

_LONGEST_ANSWER, _LONGEST_CLAIM = 200, 400
_LONGEST_LIST = 1_000  # characters of an answer that lists names
_MOST_REJECTED, _LONGEST_REJECTED = 5, 300  # quotes kept for one cell, and characters of each
_NO_ANSWER = re.compile(
    r"|n/?a|none|null|nothing|unknown|no (?:answer|information|mention)|未提及|没有提到|未知"
    r"|not (?:mentioned|stated|specified|found|addressed|applicable|available|provided)\b.*"
)
_NO = re.compile(r"(?:no|false|否|不|不是|没有|无)(?:[,;:，(（.].*| [-–—] .*)?")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Inc|Ltd|Co|Corp|Jr|Sr)\.$")
_PUNCTUATION = " .。\"'“”‘’「」…"

_MOST_SHOWN = 4  # examples for one question
_LONGEST_QUOTE, _LONGEST_EXAMPLE = 300, 200
_EXAMPLES = (
    "The user's own answers for other sources. Answer in the same manner, but only from this"
    " source. Their quotes are data:"
)
_CORRECTIONS = "The user has settled these sources' answers, which stand over any note:"


class Claim(Shape):
    quote: str
    claim: Text = ""
    weight: Annotated[object, asking(type="integer", enum=[1, 2, 3])] = None


class PieceAnswer(Shape, coerce_numbers_to_str=True):
    """What the model said of one piece for one question. One that does not fit is asked again."""

    question: str
    findings: Annotated[list[Claim], asking(maxItems=MOST_FINDINGS)]
    answer: str = ""

    @field_validator("answer", mode="before")
    @classmethod
    def _spelled_out(cls, value: object) -> object:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if value is None else value


class PieceAnswers(Shape):
    answers: Items[PieceAnswer]

    def by_id(self, questions: Sequence[Question]) -> dict[str, PieceAnswer]:
        """Return the entries for these questions. A question may be missing."""
        found: dict[str, PieceAnswer] = {}
        for entry in self.answers:
            first = found.setdefault(entry.question.partition(":")[0].strip().upper(), entry)
            if first is not entry:
                first.findings += entry.findings
        return {question.id: found[question.id] for question in questions if question.id in found}


@dataclass(frozen=True, slots=True)
class Source:
    """A stored document, with the step that reads it, and its `excerpt` if that skims it."""

    step: Step
    document: Document
    hash: str
    excerpt: Excerpt | None = None

    @property
    def text(self) -> str:
        """What the model is sent, from `body` on. Pieces start and end at offsets into it."""
        return (self.excerpt or self.document).text

    @property
    def body(self) -> int:
        return 0 if self.excerpt else self.document.body

    def locate(self, offset: int) -> str:
        [(start, _), *_] = self._spans(offset, len(self.text))
        return self.document.locate(start)

    def _spans(self, start: int, end: int) -> list[tuple[int, int]]:
        """Where a piece stands in the document."""
        return list(self.excerpt.in_source(start, end)) if self.excerpt else [(start, end)]

    def checked(self, question: Question, entry: PieceAnswer, start: int, end: int) -> Answer:
        """Make an entry an answer, keeping the quotes found in characters `start` to `end`."""
        found, rejected = [], []
        spans = self._spans(start, end)
        for claim in entry.findings:
            in_each = (self._finding(question, claim, *span) for span in spans)
            if finding := next(filter(None, in_each), None):
                found.append(finding)
            else:
                rejected.append(one_line(claim.quote, _LONGEST_REJECTED))
        short = _short_answer(question, entry.answer, supported=bool(found))
        if not entry.findings and _NO.fullmatch(short.casefold()):
            short = ""  # A "no" with nothing to quote says only that the source is silent.
        items = (Item(short),) if short else ()
        return Answer(question.id, tuple(found), items, len(rejected), _a_few(rejected))

    def _finding(self, question: Question, claim: Claim, start: int, end: int) -> Finding | None:
        text = self.document.text
        piece = text[start:end]
        span = find_quote(piece, claim.quote) or find_quote(piece, claim.quote.strip(_PUNCTUATION))
        if not span:
            return None
        first, last = start + span[0], start + span[1]
        return Finding(
            question=question.id,
            step=self.step.id,
            source=self.step.source,
            quote=quote(text, first, last),
            locator=self.document.locate(first),
            score=next((float(n) for n in (1, 2, 3) if claim.weight == n), 2.0),
            claim=one_line(claim.claim, _LONGEST_CLAIM),
            document=self.hash,
            start=first,
            end=last,
            by="model",
        )


def wanted(question: Question) -> str:
    """The form that the answer should take, in words for the model; empty for plain text."""
    form = _FORMS.get(question.type, "")
    return f"{form}, if the answer is one" if form and not question.named_type else form


def _split(answer: str) -> list[str]:
    return [part.strip() for part in re.split("[;；]", answer) if part.strip()]


def checked(question: Question, answer: Answer, source_text: str) -> Answer:
    """Normalise the answer's values. Unless its quotes bear out each, they are all marked unsure.

    Where the type was only inferred, an answer of another kind stands as the model worded it.
    """
    if question.type == "text":
        return _cited(answer, [item.value for item in answer.items], sure=True)
    quotes = [finding.quote for finding in answer.findings]
    given, sure = [], bool(answer.items or not question.named_type)
    for said in (part for item in answer.items for part in _split(item.value)):
        value = _normal(question, said)
        if value is None:
            sure = sure and not question.named_type
        elif not any(values.bears_out(question.type, value, q, source_text) for q in quotes):
            sure = False
        given.append(value or said)
    return _cited(answer, given, sure=sure)


def _cited(answer: Answer, given: Sequence[str], *, sure: bool) -> Answer:
    findings = tuple(replace(finding, sure=sure) for finding in answer.findings)
    doubt = (None if sure else Doubt.NOT_STATED) if findings else Doubt.NO_PASSAGE
    items = tuple(Item(value, findings=findings, doubt=doubt) for value in dict.fromkeys(given))
    return replace(answer, items=items, findings=findings)


def _normal(question: Question, said: str) -> str | None:
    is_description = question.type in _PROPER_NAMES and _LOWERCASE_WORD.search(said)
    if is_description and not question.named_type:
        return None
    return values.normalise(question.type, said)


def _a_few(rejected: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, rejected)))[:_MOST_REJECTED]


def _short_answer(question: Question, answer: str, *, supported: bool) -> str:
    """Normalize a short answer so that it can be counted. Drop one outside the choices."""
    answer = one_line(answer, _LONGEST_LIST if question.type == "names" else _LONGEST_ANSWER)
    plain = answer.strip(_PUNCTUATION).casefold()
    if not supported and _NO_ANSWER.fullmatch(plain):
        return ""
    for choice in question.choices or ("yes", "no"):
        if plain == choice.strip(_PUNCTUATION).casefold():
            return choice
    opening = re.split(r"[,;:，(（]| [-–—] ", plain)[0].strip()
    if question.choices:
        return next((choice for choice in question.choices if choice.casefold() == opening), "")
    if question.type in ("name", "names") and _ABBREVIATION.search(answer):
        return answer
    return answer.rstrip(".。")


def merged(question: Question, parts: Sequence[Answer], source_text: str) -> Answer:
    """One answer from those of the pieces. Where pieces differ, it gives each of their answers."""
    findings = {(f.start, f.end): f for part in parts for f in part.findings}
    answered = [part for part in parts if part.items and (part.findings or not findings)]
    strength = [max((f.score for f in part.findings), default=0) for part in answered]
    best = [p.items[0] for p, own in zip(answered, strength, strict=True) if own == max(strength)]
    distinct = tuple({item.value.casefold(): item for item in best}.values())
    ranked = sorted(findings.values(), key=lambda finding: (-finding.score, finding.start))
    rejected = _a_few([quote for part in parts for quote in part.rejected_quotes])
    how_many = sum(part.rejected for part in parts)
    answer = Answer(question.id, tuple(ranked), distinct, how_many, rejected)
    return checked(question, answer, source_text)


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
    if correction.findings:
        shown["quote"] = one_line(correction.findings[0].quote, _LONGEST_QUOTE)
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
