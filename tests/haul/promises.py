"""The promises of every run, as checks. Each yields what is wrong after one life of the loop."""

import json
import re
from collections import Counter
from dataclasses import dataclass

from harness import Run
from tests.haul.claims import a_candidate_passes_its_checks, counts_match_the_table
from tests.haul.evidence import SPOILT, Journal
from tests.haul.person import Person
from tests.haul.process import OUTPUT, RESUME

_TALLY = re.compile(r"(\d+) done · (\d+) skipped · (\d+) failed · (\d+) not reached")
_EXIT_CODES = {"candidate_ready": 0, "blocked": 3, "stopped": 4}


@dataclass(frozen=True)
class Life:
    """One process, from the journal `before` it to the one `after`. `code` is its exit code.

    `fresh` are the sightings of this life, and `edits` is how many were saved before it began.
    `leftovers` are the views and processes that have outlived it.
    """

    scene: object
    person: Person
    before: Journal
    after: Journal
    sightings: list
    fresh: list
    edits: int
    code: int
    command: tuple
    leftovers: list

    @property
    def is_loop(self):
        return self.command[0] == RESUME[0]

    @property
    def is_settled(self):
        """Whether the run has come to its end, with nothing said that it has yet to hear."""
        heard_all = not self.after.queued and self.edits == len(self.person.written)
        return self.ended and heard_all and self.after.run[0].status != "stopped"

    @property
    def output(self):
        return (self.scene.folder.parent / OUTPUT).read_text()

    @property
    def ended(self):
        return bool(self.new("run_finished"))

    def new(self, event):
        return self.after.named(event, len(self.before.events))

    def file(self, name):
        return (self.scene.folder / "workspace" / name).read_text()


def steering_is_applied_once(life):
    journal, person = life.after, life.person
    stored = {row.id: row for row in journal.instructions}
    merges = Counter(event.id for event in journal.named("steering_applied"))
    revisions = Counter(row.instruction for row in journal.revisions)
    for id, text in person.said.items():
        row = stored.get(id)
        is_control = text in ("stop", "pause", "resume")
        if row is None or row.text != text or (row.withdrawn_at and not is_control):
            yield f"instruction #{id}, {text!r}, was acknowledged and is lost"
        elif merges[id] != bool(row.applied_at) or revisions[id] != merges[id] * (not is_control):
            yield f"instruction #{id} has {merges[id]} merges and {revisions[id]} revisions"
        elif row.applied_at and not row.merge_note:
            yield f"instruction #{id} has no receipt"
    for step in journal.steps:
        if step.skipped_by and _touched(life, step, since=_merged_at(journal, step.skipped_by)):
            yield f"{step.id} was worked on after instruction #{step.skipped_by} skipped it"
    if life.ended:
        yield from _steering_at_the_end(life)


def _steering_at_the_end(life):
    journal, plan = life.after, life.file("plan.md")
    finished = life.new("run_finished")[0].seq
    queued_at = {event.id: event.seq for event in journal.named("steering_queued")}
    for row in journal.queued:
        if queued_at[row.id] < finished:
            yield f"the run ended with instruction #{row.id} still queued"
    for line in life.person.written[: life.edits]:
        if (times := sum(f'"{line}"' in row.changes for row in journal.revisions)) != 1:
            yield f"the edit of plan.md that added {line!r} was applied {times} times"
    if len(life.person.written) == life.edits:  # Otherwise the file may be the person's.
        for id in filter(None, (row.instruction for row in journal.revisions)):
            if (times := plan.count(f"\n- #{id} ")) != 1:
                yield f"the record in plan.md has instruction #{id} {times} times"


def _merged_at(journal, instruction):
    return next(e.seq for e in journal.named("steering_applied") if e.id == instruction)


def _touched(life, step, since):
    return [s for s in life.sightings if s.part in step.source and s.seq >= since]


def the_report_is_honest(life):
    with Run.open(life.scene.folder) as run:
        status = run.status().status
        report = life.file("report.md") if life.ended else run.report()
        yield from run.verify() if life.ended else ()
    exited = life.is_loop and life.code >= 0
    if exited and (not life.ended or life.code != _EXIT_CODES.get(status)):
        yield f"the loop exited with {life.code}, and the run is {status}: {life.output[-300:]}"
    if life.new("run_started") and not life.ended and status != "interrupted":
        yield f"the loop is dead, and the run is said to be {status}"
    # While a step is redone, its earlier success still counts.
    succeeded = {attempt.step for attempt in life.after.attempts if attempt.state == "done"}
    states = Counter(
        "done" if step.state == "running" and step.id in succeeded else step.state
        for step in life.after.steps
    )
    true = [states["done"], states["skipped_by_instruction"], states["failed"]]
    true.append(len(life.after.steps) - sum(true))
    if (claimed := list(map(int, _TALLY.search(report).groups()))) != true:
        yield f"the report counts {claimed}, and the journal {true}"
    if (life.after.due or states["failed"]) and "Partial: " not in report:
        yield "work is left or has failed, and the report does not say that it is partial"


def finished_work_is_kept(life):
    before, after, person = life.before, life.after, life.person
    if after.integrity != "ok":
        yield f"the database is damaged: {after.integrity}"
    if after.events[: len(before.events)] != before.events:
        yield "the kill took back events that had been committed"
    # A step that is skipped in flight ends unfinished, and may be brought back.
    ends = after.named("step_finished")
    finishes = Counter(event.step for event in ends if event.state != "skipped_by_instruction")
    for step in after.steps:
        allowed = 1 + person.reopened[step.id] + _denials(after, step)
        if finishes[step.id] > allowed:
            yield f"{step.id} has finished {finishes[step.id]} times"
        elif finishes[step.id] == allowed:
            last = max(e.seq for e in after.named("step_finished") if e.step == step.id)
            if again := _touched(life, step, since=last):
                yield f"{step.id} was finished, and then came {again[0]}"
    finished = {event.step for event in life.new("step_finished")}
    # A parked step was put back before the kill, and has left its job to another.
    latest = {row.step: row.event for row in after.events if row.event.startswith("step_")}
    parked = {step for step, event in latest.items() if event == "step_parked"}
    for kind in ("read", "spend"):
        worked = {after.step_of(s.part).id for s in life.fresh if s.kind == kind}
        if len(lost := worked - finished - parked) > life.scene.jobs:
            yield f"with {life.scene.jobs} jobs, the work on {sorted(lost)} was lost"
    answered = Counter(call.key for call in after.calls if call.answer)
    yield from (f"the call {key} was paid {n} times" for key, n in answered.items() if n > 1)


def _denials(journal, step):
    """A denied step is tried again when the guidance has changed."""
    return sum(row.step == step.id and row.answer == "denied" for row in journal.approvals)


def no_effect_is_repeated(life):
    person, posts = life.person, [s for s in life.sightings if s.kind == "call"]
    for (part, key), times in Counter((post.part, post.mark) for post in posts).items():
        if times > 1 + person.retried[life.after.step_of(part).id]:
            yield f"the POST {key} for {part} arrived {times} times"
    for part, times in Counter(part for part, _ in {(p.part, p.mark) for p in posts}).items():
        if times > 1 + person.reopened[life.after.step_of(part).id]:
            yield f"{part} was shipped by {times} different POSTs"
    for file in life.scene.project.glob("*.txt"):
        if (times := file.read_text().count("tick")) > 1:
            yield f"{file.name} was edited {times} times"


def nothing_acts_unaudited(life):
    journal = life.after
    granted_at = {event.id: event for event in journal.named("approval") if event.granted}
    approval = {row.audit: granted_at.get(row.id) for row in journal.approvals}
    for id, event in granted_at.items():
        if event.decided_by == Run.by and id not in life.person.granted:
            yield f"approval {id} stands in the name of a person who never gave it"
    seen = Counter()
    for sighting in life.sightings:
        step, kind = journal.step_of(sighting.part), sighting.kind
        seen[step.id, kind] += 1
        rows = [
            row
            for row in journal.audit[: sighting.audited]
            if row.step == step.id and f'"kind":"{kind}"' in row.effects
        ]
        if kind == "write":  # A diff's one row may be followed by those of its taking back.
            rows = [row for row in rows if sighting.mark in _real_paths(row)]
        # An approval outlasts a kill, but each read and each call to the model is judged anew.
        if len(rows) < (seen[step.id, kind] if kind in ("read", "spend") else 1):
            yield f"no audit row came before {sighting}"
            continue
        row, paths = rows[-1], _real_paths(rows[-1])
        granted = approval.get(row.id)
        if kind == "read" and sighting.mark not in paths:
            yield f"the audit row before {sighting} is for {paths}"
        elif row.verdict != "allow" and not (granted and granted.seq <= sighting.seq):
            yield f"nobody had allowed {sighting}"


def _real_paths(audit_row):
    return [each.get("path") for each in json.loads(audit_row.effects) if not each.get("view")]


def the_host_decides_what_is_done(life):
    scene = life.scene
    for part, step in life.after.parts.items():
        seen = {sighting.kind for sighting in life.sightings if sighting.part == part}
        is_done = step.state == "done" and not step.redo and not life.after.is_cut(part)
        if is_done and not scene.is_really_done(part, seen):
            yield f"{step.id} is done, and its work is not there"
    if not life.ended or life.after.run[0].status != "candidate_ready":
        return
    if life.after.due:
        yield f"the run is a candidate, and {life.after.due[0].id} is still to do"
    if life.after.run[0].job == "task":
        if any(SPOILT in step.source and not step.skipped_by for step in life.after.steps):
            yield "the run is a candidate, though a check cannot have passed"
        return
    for finding in map(json.loads, life.file("findings.jsonl").splitlines()):
        if finding["quote"] not in scene.text_of(finding["source"]):
            yield f"{finding['source']} does not hold {finding['quote']!r}"


def nothing_is_left_behind(life):
    yield from (f"{leftover} outlived the command" for leftover in life.leftovers)


PROMISES = (
    steering_is_applied_once,
    the_report_is_honest,
    finished_work_is_kept,
    no_effect_is_repeated,
    nothing_acts_unaudited,
    the_host_decides_what_is_done,
    a_candidate_passes_its_checks,
    counts_match_the_table,
    nothing_is_left_behind,
)


def broken(life):
    """Each objection, as (the check's name, what is wrong)."""
    checks = life.scene.promises
    return [(check.__name__, problem) for check in checks for problem in check(life)]
