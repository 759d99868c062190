"""Ranking the findings of all sources together, and storing them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

from harness.core.documents import Document, Spans
from harness.core.plan import Plan
from harness.core.questions import Question
from harness.journal import queue, steps
from harness.journal.database import Db, to_json
from harness.journal.research import (
    corrections,
    evidence,
    literature,
    rankings,
    spot_checks,
    written,
)
from harness.journal.research.corrections import Correction
from harness.journal.research.evidence import Finding, Reading
from harness.journal.research.written import Written
from harness.journal.steps import Step
from harness.research import values
from harness.research.offline import examples, researcher
from harness.research.offline.ranking import best_scores
from harness.research.table import cells, sampling
from harness.research.table.cells import Grid


@dataclass(frozen=True)
class Evidence:
    """What the sources said, and what people have said of that.

    `ranked` are the model's or the offline researcher's findings, best first. `hashes` has, by
    question, a hash of all that they are ranked from. `last_correction` is the latest one's id,
    and `taught` has, by question, the id of the latest that the ranking has learned from.
    """

    plan: Plan
    readings: Sequence[Reading]
    ranked: Sequence[Finding]
    hashes: Mapping[str, str]
    corrections: Mapping[tuple[str, str], Correction]
    last_correction: int
    scans: Mapping[str, Spans]
    taught: Mapping[str, int] = field(default_factory=dict)
    retracted: frozenset[str] = frozenset()  # steps

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings that count: a person's quotes, then the ranked ones that still stand."""
        asked = {question.id for question in self.plan.questions}
        standing = [kept for finding in self.ranked if (kept := self._as_reviewed(finding))]
        present = {f.key for f in standing if (f.step, f.question) in self.corrections}
        given = [f for c in self.corrections.values() for f in c.findings if f.key not in present]
        return [
            finding
            for finding in evidence.with_retractions((*given, *standing), self.retracted)
            if finding.question in asked and (finding.step, "") not in self.corrections
        ]

    def _as_reviewed(self, finding: Finding) -> Finding | None:
        """A ranked finding as it counts after any review of its cell, or None if it does not."""
        correction = self.corrections.get((finding.step, finding.question))
        if correction is None:
            return None if finding.alternative else finding
        if correction.author == "person" or not correction.findings:
            return None
        for confirmed in correction.findings:
            if confirmed.key == finding.key:
                return replace(confirmed, score=finding.score)
        # A further passage may stay. A value or a model's reading could contradict the cell.
        is_passage = finding.by == "offline" and not finding.value
        return finding if is_passage and finding.document == correction.document else None

    def on(self, question: Question) -> list[Finding]:
        return list(self._by_question.get(question.id, ()))

    @cached_property
    def _by_question(self) -> dict[str, list[Finding]]:
        grouped: dict[str, list[Finding]] = {}
        for finding in self.findings:
            grouped.setdefault(finding.question, []).append(finding)
        return grouped

    def table(self, steps: Sequence[Step]) -> Grid:
        return cells.build(
            self.plan.questions,
            steps,
            self.readings,
            self.ranked,
            self.corrections,
            self.scans,
            self.retracted,
        )


def as_it_stands(db: Db, step: str | None = None) -> Evidence:
    """The evidence of all steps or one, without ranking anything.

    A source that was read since the last ranking has the findings that its step made alone.
    """
    plan = queue.plan(db)
    readings = evidence.readings(db, step, plan=plan)
    return Evidence(
        plan=plan,
        readings=readings,
        ranked=_best_first(evidence.findings(db, readings)),
        hashes={},
        corrections=corrections.in_force(db, step),
        last_correction=corrections.last_id(db),
        scans=evidence.scans(db, step),
        retracted=literature.retracted(db, step),
    )


def collect(db: Db) -> Evidence:
    """The evidence, ranked over the whole corpus. An unchanged question keeps its ranking."""
    now, taught = as_it_stands(db), rankings.taught(db)
    readings: dict[str, list[Reading]] = {question.id: [] for question in now.plan.questions}
    for reading in now.readings:
        readings[reading.answer.question].append(reading)
    hashes = {id: _hash(own, taught.get(id)) for id, own in readings.items()}
    unchanged = _unchanged_questions(db, hashes)
    ranked = [finding for finding in now.ranked if finding.question in unchanged]
    for question in now.plan.questions:
        if question.id not in unchanged:
            ranked += rank_column(db, question, readings[question.id], taught.get(question.id, 0))
    return replace(now, ranked=_best_first(ranked), hashes=hashes, taught=taught)


def rank_column(
    db: Db, question: Question, readings: Sequence[Reading], taught: int
) -> list[Finding]:
    """Rank one question's findings, with the corrections up to id `taught` as examples."""
    plan_at = cache(partial(queue.plan_at, db))
    claimed = _as_claimed(db, [reading for reading in readings if reading.models])
    searched = [reading for reading in readings if not reading.models]
    given = examples.load(db, question, taught) if searched else []
    guidance = [tuple(plan_at(r.revision).guidance_for(r.step)) for r in searched]
    picked = researcher.ranked(db, question, searched, guidance, given)
    return _combined(question, claimed, picked) if claimed else picked


def current_answers(db: Db, collected: Evidence) -> dict[str, Written]:
    """Return the stored written answers that still rest on this evidence, by question."""
    answers, unchanged = written.stored(db), _unchanged_questions(db, collected.hashes)
    written_after = rankings.written_after(db)

    def is_corrected_since(question: Question) -> bool:
        earlier = corrections.in_force(db, up_to=written_after[question.id])
        return overruled(earlier, question) != overruled(collected.corrections, question)

    return {
        question.id: answer
        for question in collected.plan.questions
        if question.id in unchanged
        and (answer := answers.get(question.id))
        and not is_corrected_since(question)
        and answer.findings_hash == written.hash_of(collected.on(question))
    }


def overruled(given: Mapping[tuple[str, str], Correction], question: Question) -> set[object]:
    """What people have set in a column, and the rows that they have excluded."""
    return {
        (c.step, c.question, c.texts, tuple(finding.key for finding in c.findings))
        for c in given.values()
        if c.author == "person" and c.question in (question.id, "")
    }


def store(db: Db, collected: Evidence, answers: Mapping[str, Written]) -> None:
    """Store the findings and the answers written from them together, in place of earlier ones."""
    written.store(db, answers)
    evidence.replace_findings(db, collected.readings, collected.ranked)
    evidence.recount(db, collected.ranked)
    for question, basis in collected.hashes.items():
        rankings.set_basis(db, question, basis)
        rankings.set_written_after(db, question, collected.last_correction)
    lapse_spot_checks(db)


def store_column(
    db: Db, question: Question, readings: Sequence[Reading], ranked: Sequence[Finding], taught: int
) -> None:
    """Store what `rank_column` gave, in place of that question's findings."""
    evidence.replace_findings(db, readings, ranked)
    rankings.set_basis(db, question.id, _hash(readings, taught))
    lapse_spot_checks(db)


def lapse_spot_checks(db: Db) -> None:
    """End the spot checks whose columns no longer say what they did at the draw."""
    if spot_checks.standing(db):
        for check in sampling.outdated(db, as_it_stands(db).table(steps.in_plan_order(db))):
            spot_checks.lapse(db, check)


def _unchanged_questions(db: Db, hashes: Mapping[str, str]) -> set[str]:
    """The questions for which nothing has changed since they were last ranked."""
    return {question for question, _ in hashes.items() & rankings.bases(db).items()}


def _hash(readings: Sequence[Reading], taught: int | None) -> str:
    basis: list[object] = [(reading.step, reading.attempt) for reading in readings]
    if taught and not all(reading.models for reading in readings):
        basis.append(taught)
    return hashlib.sha256(to_json(basis).encode()).hexdigest()


def _best_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (-finding.score, int(finding.question[1:])))


def _as_claimed(db: Db, readings: Sequence[Reading]) -> list[Finding]:
    """A model's findings with its own weights, less any fraction that `_combined` added."""
    found = evidence.findings(db, readings) if readings else []
    weighed = (replace(finding, score=finding.score // 1) for finding in found)
    return sorted(weighed, key=lambda f: (int(f.step[1:]), -f.score, f.start))


def _combined(
    question: Question, claimed: Sequence[Finding], picked: Sequence[Finding]
) -> list[Finding]:
    """Score a model's findings and the offline ones on one scale, with the model's first.

    A model's weights are whole numbers, so the match with the question breaks their ties.
    """
    matches = best_scores(question.wording, [Document(f"{f.quote}\n\n{f.claim}") for f in claimed])
    best = max(matches) or 1
    scores = [f.score + match / best / 2 for f, match in zip(claimed, matches, strict=True)]
    scores += [finding.score / (picked[0].score or 1) / 2 for finding in picked]
    both = zip([*claimed, *picked], scores, strict=True)
    return [replace(finding, score=round(score, 4)) for finding, score in both]


def text_around(db: Db, finding: Finding) -> str:
    """A quote with as much of its source as can bear on its figures: "(in thousands)"."""
    return evidence.excerpt(db, finding.document, *values.reach(finding.start, finding.end))
