"""What an instruction needs from outside the plan: texts, answers, attempts, new sources."""

import itertools
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.plan import CONTROLS, REPAIR, Assignment, Operation, Plan
from harness.core.settings import checked_text
from harness.core.states import StepState
from harness.core.text import as_typed
from harness.journal import attempts, audit, failures, queue, runs, steps
from harness.journal.attempts import applied, cancellable
from harness.journal.database import Db
from harness.journal.research import evidence, literature
from harness.journal.steps import Step
from harness.sources.listing.find import expand, find
from harness.sources.listing.labels import HEAD_BYTES, has_label, label
from harness.steering import assigning, naming
from harness.steering.draft import listed
from harness.steering.grammar import parse
from harness.steering.phrases import BRACES
from harness.steering.selectors import (
    CAUSE,
    COMPARISON,
    Names,
    Selector,
    is_about_table,
    needs_lookup,
    unquoted,
)
from harness.steering.situation import Cells, Price, Situation

# Gives the steps whose cells, reviews or texts meet a selector. Only the job knows what those are.
JobLookup = Callable[[Db, str], frozenset[str]]
# Gives the price of each question that the operations ask, by its text.
Pricing = Callable[[Db, Sequence[Operation]], Mapping[str, Price]]
# Gives the cells for each selector that the operations redo, if it is a state such as `unsure`.
CellLookup = Callable[[Db, Sequence[Operation]], Mapping[str, Cells]]


def understand(db: Db, text: str) -> list[Operation]:
    """Parse an instruction. In a task of one step, all but controls and `redo` is guidance."""

    @cache  # Most instructions never ask, and a long plan is slow to read.
    def selector() -> Selector:
        return Selector.over(steps.in_plan_order(db), {})

    first, plan = steps.get(db, step_id(1)), queue.plan(db)
    operations = parse(
        naming.in_instruction(text, plan.questions, lambda name: bool(selector().match(name))),
        lambda phrase: needs_lookup(phrase) or bool(selector().match(phrase)),
        can_search=bool(runs.header(db).settings.find),
    )
    is_one_step = first and len(plan.order) == 1 and plan.is_whole_task(first.id, first.source)
    usable = [op for op in operations if op.verb in (*CONTROLS, "redo")]
    if is_one_step and usable != operations:
        return [*usable, Operation("guide", text=as_typed(text))]
    return operations


def lacks_texts(db: Db, operations: Sequence[Operation]) -> bool:
    """Whether a `text:` selector needs sources that nobody has read yet."""
    wanted = any(map(is_about_text, _selectors(operations)))
    return wanted and len(evidence.known_texts(db)) < sum(steps.counts(db).values())


def situation(db: Db, operations: Sequence[Operation], root: Path, ask_job: JobLookup) -> Situation:
    """Read the whole situation at once, so that it can be used after the transaction."""
    known = steps.in_plan_order(db)
    around = situation_without_steps(db, operations, root, Names(known), ask_job)
    around = with_skimming(db, around, operations)
    return with_steps(db, around, {step.id: step for step in known})


def situation_without_steps(
    db: Db, operations: Sequence[Operation], root: Path, names: Names, ask_job: JobLookup
) -> Situation:
    """Read the situation without the steps, which may change during the slow lookups."""
    looked_up = {selector: _look_up(db, selector, ask_job) for selector in _selectors(operations)}
    situation = Situation(
        queue.revisions(db), names, looked_up=looked_up, worked_under=steps.worked_under(db)
    )
    if not any(op.verb in ("add", "refresh", "step", "repair") for op in operations):
        return situation
    new = _NewSteps(steps.in_plan_order(db), queue.plan(db), root, literature.records_files(db))
    for op in operations:
        new.take(op)
    return replace(situation, found=new.found, assigned=new.assigned, refused=new.refused)


def with_steps(db: Db, situation: Situation, known: Mapping[str, Step]) -> Situation:
    counts = steps.counts(db)
    finished = counts[StepState.DONE] + counts[StepState.FAILED]
    return replace(
        situation, steps=known, finished=finished, cancellable=cancellable(db), applied=applied(db)
    )


def with_skimming(db: Db, situation: Situation, operations: Sequence[Operation]) -> Situation:
    """Add how the run reads, and what it has skimmed. Steps that end change the latter."""
    verbs = {operation.verb for operation in operations}
    if verbs.isdisjoint({"ask", "reword", "rewrite", "unskim"}):
        return situation
    readings = evidence.readings(db) if "unskim" in verbs else []
    skimmed = frozenset((r.step, r.answer.question) for r in readings if r.answer.skimmed)
    settings = runs.header(db).settings
    return replace(situation, has_model=bool(settings.model), skims=settings.skim, skimmed=skimmed)


def matching(db: Db, selector: str, root: Path, ask_job: JobLookup) -> list[str]:
    """The steps that a selector, or several with commas between them, stands for."""
    if exact := steps.named(db, selector):
        return exact
    selector = naming.in_selector(selector.strip(), queue.plan(db).questions)
    if COMPARISON.fullmatch(selector):  # Its value may hold commas.
        meeting = ask_job(db, selector)
        return [step.id for step in steps.in_plan_order(db) if step.id in meeting]
    pieces = re.findall(rf"(?:{BRACES}|[^,，、])+", selector)
    targets = tuple(piece.strip() for piece in pieces if piece.strip())
    known = situation(db, [Operation("only", targets)], root, ask_job)
    match = Selector(known.names, known.steps, known.looked_up).match
    matches = {target: match(target) for target in targets}
    names = [target for target in targets or [selector] if not is_about_table(target)]
    if missed := [name for name in names if not matches.get(name)]:
        raise UsageError(f"no step matches “{missed[0]}”")
    chosen = set().union(*matches.values())
    return [id for id in known.steps if id in chosen]


def one_step(db: Db, selector: str, root: Path, ask_job: JobLookup) -> Step:
    """The one step that a selector stands for, or `UsageError` if there are several or none."""
    ids = matching(db, checked_text(selector, "selector", lines=True), root, ask_job)
    if not ids:
        raise UsageError(f"no step matches “{selector}”")
    if len(ids) > 1:
        raise UsageError(f"“{selector}” matches {len(ids):,} sources ({listed(ids)}): name one")
    step = steps.get(db, ids[0])
    assert step
    return step


def _selectors(operations: Sequence[Operation]) -> set[str]:
    return {s for op in operations for s in (*op.targets, *op.but) if needs_lookup(s)}


def _look_up(db: Db, selector: str, ask_job: JobLookup) -> frozenset[str]:
    if cause := CAUSE.fullmatch(selector):
        groups = {group.id: group.steps for group in failures.groups(db)}
        return frozenset(groups.get(int(cause[1]), ()))
    if is_about_text(selector) or is_about_table(selector):
        with suppress(UsageError):  # The receipt says that it matches no step.
            return ask_job(db, selector)
        return frozenset()
    return frozenset(_finished_before(db, int(re.findall(r"\d+", selector)[0][:9])))


def is_about_text(selector: str) -> bool:
    return selector.lower().startswith(("text:", "text："))


def containing(db: Db, selector: str, instead: Mapping[str, str]) -> Iterable[str]:
    """The steps whose text has the words of `text:WORDS`: that in `instead`, or their source's."""
    if not (phrase := unquoted(selector[len("text:") :]).strip()):
        return
    # A Latin word matches from its start: `text:nda` is not in "standard".
    start = r"(?<![a-z0-9])" if phrase[:1].isascii() and phrase[:1].isalnum() else ""
    pattern = re.compile(start + r"\s+".join(map(re.escape, phrase.split())), re.IGNORECASE)
    yield from (step for step, text in instead.items() if pattern.search(text))
    for step, hash in evidence.known_texts(db).items():
        if hash and step not in instead and pattern.search(evidence.document(db, hash).text):
            yield step


def _finished_before(db: Db, instruction: int) -> Iterable[str]:
    """The steps whose current result was made under a plan without this instruction."""
    revision = next((r.number for r in queue.revisions(db) if r.instruction == instruction), 0)
    return (step for step, under in attempts.revisions_in_force(db).items() if under < revision)


class _NewSteps:
    """Finds and numbers the steps that operations add. One that the plan has is not made twice."""

    def __init__(
        self, known: Sequence[Step], plan: Plan, root: Path, exports: Container[str]
    ) -> None:
        self._exports = exports  # A records file in a named folder is not a source as well.
        self._root, self._is_task = root, not plan.questions
        self._ids = map(step_id, itertools.count(len(known) + 1))
        own = plan.assignments
        self._by_source = {step.source: step for step in known if step.id not in own}
        self._by_assignment = {own[step.id]: step for step in known if step.id in own}
        self.found: dict[str, list[Step]] = {}
        self.assigned: dict[str, tuple[Step, Assignment]] = {}
        self.refused: dict[str, str] = {}

    def take(self, op: Operation) -> None:
        match op.verb:
            case "add" | "refresh":
                for name in op.targets:
                    with suppress(UsageError):  # The receipt names what was not found.
                        sources = find(expand([name], self._root), self._root).sources
                        self.found[name] = [
                            self._for_source(s) for s in sources if s not in self._exports
                        ]
            case "repair":
                self._assign(op.text, Assignment.from_text(op.text), (REPAIR,))
            case "step" if self._is_task:
                try:
                    assignment = assigning.checked(Assignment.from_line(op.text), self._root)
                except UsageError as error:
                    self.refused[op.text] = str(error)
                else:
                    self._assign(op.text, assignment, op.targets)

    def _for_source(self, source: str) -> Step:
        if source not in self._by_source:
            self._by_source[source] = Step(next(self._ids), source, "")
        return self._by_source[source]

    def _assign(self, text: str, assignment: Assignment, tags: tuple[str, ...] = ()) -> None:
        if assignment not in self._by_assignment:
            step = Step(next(self._ids), assignment.file, assignment.words, tags)
            self._by_assignment[assignment] = step
        self.assigned[text] = self._by_assignment[assignment], assignment


def step_id(number: int) -> str:
    return f"S{number:02d}"


def labelled(step: Step, root: Path) -> Step:
    """Return the step with its source's title and tags. Call `record_listing` first."""
    head = b""
    path = root / step.source
    if has_label(step.source) and path.is_file():
        with suppress(OSError), path.open("rb") as file:  # Its step will fail with the reason.
            head = file.read(HEAD_BYTES)
    return Step(step.id, step.source, *label(step.source, head))


def record_listing(db: Db, names: Sequence[str]) -> None:
    effects = [{"kind": "read", "path": name} for name in names]
    audit.record(db, None, "list", effects, "allow", [], "named by a person; titles and tags only")
