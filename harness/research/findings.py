"""From what each source said to the run's findings, ranked over the whole corpus."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from harness.journal import evidence, queue, runs
from harness.journal.database import Db, to_json
from harness.journal.evidence import Finding, Reading
from harness.research.evidence import Hit, quote, rank
from harness.sources.document import Document
from harness.steering.plan import Plan, Question, fold


@dataclass(frozen=True, slots=True)
class Evidence:
    """`findings` are best first. `marks` has, by question, a hash of all that they came from."""

    plan: Plan
    readings: Sequence[Reading]
    findings: Sequence[Finding]
    marks: Mapping[str, str]


def gather(db: Db, *, provisional: bool = False) -> Evidence:
    """The evidence as it stands. A question is ranked only if its readings have changed.

    With `provisional` nothing is ranked, and such a question has what each step found alone.
    """
    revisions = queue.revisions(db)
    plan = fold(revisions)
    asked = {question.id for question in plan.questions}
    readings = [r for r in evidence.readings(db) if r.answer.question in asked]
    ranked_at = runs.fact(db, "ranked", {})
    stored = cache(lambda: evidence.findings(db))

    @cache
    def guidance(revision: int) -> tuple[str, ...]:
        return tuple(fold([r for r in revisions if r.number <= revision]).guidance)

    findings: list[Finding] = []
    marks = {}
    for question in plan.questions:
        own = [reading for reading in readings if reading.answer.question == question.id]
        marks[question.id] = _mark(question, own)
        if ranked_at.get(question.id) == marks[question.id]:
            findings += (finding for finding in stored() if finding.question == question.id)
            continue
        findings += (f for r in own if provisional or r.model for f in r.answer.findings)
        if not provisional and (offline := [reading for reading in own if not reading.model]):
            findings += _ranked(db, question, offline, [guidance(r.revision) for r in offline])
    findings.sort(key=lambda finding: -finding.score)
    return Evidence(plan, readings, findings, marks)


def store(db: Db, gathered: Evidence) -> None:
    evidence.store_findings(db, gathered.findings)
    runs.set_fact(db, "ranked", gathered.marks)


def finding_at(
    hit: Hit, question: str, step: str, source: str, hash: str, document: Document
) -> Finding:
    words, locator = quote(document.text, hit.start, hit.end), document.locate(hit.start)
    score = round(hit.score, 4)
    return Finding(question, step, source, words, locator, score, "", hash, hit.start, hit.end)


def _mark(question: Question, readings: Sequence[Reading]) -> str:
    basis = [question.text, *((reading.step, reading.attempt) for reading in readings)]
    return hashlib.sha256(to_json(basis).encode()).hexdigest()


def _ranked(
    db: Db, question: Question, readings: Sequence[Reading], guidance: Sequence[Sequence[str]]
) -> list[Finding]:
    documents = evidence.Documents(db, [reading.document for reading in readings])
    hits = rank(question.wording, documents, guidance)
    by_source = defaultdict(list)
    for hit in hits:
        by_source[hit.source].append(hit)
    found = {}
    for source, own in by_source.items():
        read, document = readings[source], documents[source]
        for hit in own:
            found[hit] = finding_at(
                hit, question.id, read.step, read.source, read.document, document
            )
    return [found[hit] for hit in hits]
