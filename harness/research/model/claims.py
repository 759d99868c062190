"""Turning what a model claims about a source into answers, keeping only the quotes found in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError, field_validator

from harness.core.document import Document
from harness.core.questions import Question
from harness.core.text import one_line
from harness.journal.evidence import Answer, Finding
from harness.journal.steps import Step
from harness.models.messages import Reply
from harness.research.cells import SEPARATOR
from harness.research.evidence import find_quote, quote
from harness.research.model import typed
from harness.research.model.excerpts import Excerpt

_LONGEST_ANSWER, _LONGEST_CLAIM, _MOST_ANSWERS = 200, 400, 3
_LONGEST_LIST = 1_000  # characters of an answer that lists names
_MOST_REJECTED, _LONGEST_REJECTED = 5, 300  # quotes kept for one cell, and characters of each
_NO_ANSWER = re.compile(
    r"|n/?a|none|null|nothing|unknown|no (?:answer|information|mention)|未提及|没有提到|未知"
    r"|not (?:mentioned|stated|specified|found|addressed|applicable|available|provided)\b.*"
)
_NO = re.compile(r"(?:no|false|否|不|不是|没有|无)(?:[,;:，(（.].*| [-–—] .*)?")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Inc|Ltd|Co|Corp|Jr|Sr)\.$")
_PUNCTUATION = " .。\"'“”‘’「」…"


class Claim(BaseModel):
    quote: str
    claim: str | None = None
    weight: object = None


class PieceAnswer(BaseModel, coerce_numbers_to_str=True):
    """What the model said of one piece for one question."""

    question: str
    findings: list[Claim]
    answer: str = ""

    @field_validator("answer", mode="before")
    @classmethod
    def _spelled_out(cls, value: object) -> object:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if value is None else value


def entries(reply: Reply, questions: Sequence[Question]) -> dict[str, PieceAnswer]:
    """Parse a reply's valid entries, by question id. A question may be missing."""
    listed = (reply.object("answers") or {}).get("answers")
    found: dict[str, PieceAnswer] = {}
    for item in listed if isinstance(listed, list) else ():
        try:
            entry = PieceAnswer.model_validate(item)
        except ValidationError:
            continue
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
        return Answer(question.id, tuple(found), short, len(rejected), _a_few(rejected))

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
            claim=one_line(claim.claim or "", _LONGEST_CLAIM),
            document=self.hash,
            start=first,
            end=last,
            by="model",
        )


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
    answered = [part for part in parts if part.answer and (part.findings or not findings)]
    strength = [max((f.score for f in part.findings), default=0) for part in answered]
    best = [p.answer for p, own in zip(answered, strength, strict=True) if own == max(strength)]
    distinct = list({answer.casefold(): answer for answer in best}.values())
    if question.type == "text" and len(distinct) > _MOST_ANSWERS:
        distinct[_MOST_ANSWERS:] = ["…"]
    ranked = sorted(findings.values(), key=lambda finding: (-finding.score, finding.start))
    rejected = _a_few([quote for part in parts for quote in part.rejected_quotes])
    how_many = sum(part.rejected for part in parts)
    answer = Answer(question.id, tuple(ranked), SEPARATOR.join(distinct), how_many, rejected)
    return typed.checked(question, answer, source_text)
