"""Making a run: checking what was asked for, then storing it whole or not at all."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from harness.api import lists
from harness.api.validation import check_fits, check_settings
from harness.core.errors import UsageError
from harness.core.folder import RunFolder, write_whole
from harness.core.plan import SPLIT, Assignment, PlanChange, assign
from harness.core.settings import Settings, checked_text
from harness.core.text import count
from harness.journal import queue, runs, steps
from harness.journal.database import connect, transaction
from harness.journal.runs import JobName
from harness.journal.steps import Step
from harness.sources.find import Found, expand, find
from harness.steering import lookup, planfile, records
from harness.steering.records import Loaded

MAX_QUESTIONS = 200


@dataclass(frozen=True, slots=True)
class JobOrder:
    """A job as it was asked for. A task with no `names` or `assignments` has one step."""

    job: JobName
    goal: str
    questions: Sequence[str]
    names: Sequence[str]
    found: Found
    assignments: Sequence[Assignment] = ()
    tags: tuple[str, ...] = ()  # Those of the steps that the assignments become.
    records: Loaded = field(default_factory=Loaded)
    lists: Sequence[str] = ()
    script: runs.Script = ()


def research_brief(
    question: str,
    sources: Sequence[str],
    ask: Sequence[str],
    root: Path,
    exports: Sequence[str] = (),
    searches: bool = False,
) -> JobOrder:
    asked = (checked_text(text, "question") for text in expand([question, *ask], root))
    questions = list(dict.fromkeys(asked))
    if len(questions) > MAX_QUESTIONS:
        raise UsageError(f"{count(len(questions), 'question')}: the limit is {MAX_QUESTIONS}")
    if not (names := expand(sources, root)) and not exports and not searches:
        raise UsageError(
            "name at least one source: a file, folder, glob or URL, --records or --find"
        )
    found, loaded = find(names, root), Loaded()
    if exports:
        found, loaded = _with_records(found, exports, root)
    files = lists.on_disk(sources, root)
    return JobOrder("research", questions[0], questions, names, found, records=loaded, lists=files)


def _with_records(found: Found, exports: Sequence[str], root: Path) -> tuple[Found, Loaded]:
    """Read the records files. One that lies in a named folder is not a source as well."""
    loaded = records.load(exports, root)
    for problem in loaded.refused.values():
        raise UsageError(problem)
    files = {export.name for each in loaded.exports.values() for export in each}
    sources = tuple(source for source in found.sources if source not in files)
    unread = [Step(lookup.step_id(n), source, "") for n, source in enumerate(sources, 1)]
    return Found(sources, found.left_out), records.with_described(loaded, unread, root)


def task_brief(goal: str, each: Sequence[str], script: Path | None, root: Path) -> JobOrder:
    goal, listed = checked_text(goal, "task"), lists.Listed()
    for name in each:
        if name.startswith("@") and not os.path.lexists(root / name):
            listed.extend(lists.read(name, root))
        else:
            listed.names.append(name)
    assignments = list(dict.fromkeys(listed.assignments))
    files, proposals = lists.on_disk(each, root), []
    if script is not None:
        from harness.task.proposers.base import load

        lists.require_files(assignments)
        proposals = load(root / script)
    found = find(listed.names, root)
    if listed.left_out:
        found.left_out["listed, but with no file"] = listed.left_out
    return JobOrder(
        "task", goal, [], listed.names, found, assignments, lists=files, script=proposals
    )


def split_brief(
    goal: str, each: Sequence[str], script: Path | None, settings: Settings
) -> JobOrder:
    """A task whose first step has a model propose the others."""
    from harness.task.tools import ASSIGNMENT

    if each:
        raise UsageError("--split and --each are two ways to make the steps: give one")
    if script is not None or settings.model is None:
        raise UsageError(
            "--split needs a model to propose the steps: give --model, and no --script"
        )
    goal = checked_text(goal, "task")
    return JobOrder("task", goal, [], [], Found((), {}), [ASSIGNMENT], (SPLIT,))


def create(brief: JobOrder, settings: Settings, root: Path, path: Path | None) -> RunFolder:
    check_fits(settings, brief.job, bool(brief.script))
    check_settings(settings, root)
    folder = RunFolder.new(root, brief.goal, path)
    folder.make_subfolders()
    # A kill while the database is being filled must not leave something that looks like a run.
    draft = folder.database.with_suffix(".db.draft")
    with folder.hold():
        for leftover in folder.path.glob(f"{draft.name}*"):
            leftover.unlink()
        with closing(connect(draft, create=True)) as db:
            with transaction(db):
                runs.create(db, brief.job, brief.goal, root, folder, settings)
                runs.set_inputs(db, brief.script, brief.lists, brief.found.left_out)
                if brief.names:
                    lookup.record_listing(db, brief.names)
            planned = _steps(brief, root)
            with transaction(db):
                for intake in records.take(db, brief.records, planned).values():
                    planned += intake.added
                steps.insert(db, planned)
                queue.add_revision(db, None, _first_changes(brief, planned))
                steps.reorder(db, [step.id for step in planned])
                plan = planfile.current(db)
        if folder.database.exists():
            raise UsageError(f"{folder.path} already holds a run")
        write_whole(folder.plan, plan)
        draft.rename(folder.database)
    return folder


def _steps(brief: JobOrder, root: Path) -> list[Step]:
    if brief.job == "task" and not brief.names and not brief.assignments:
        return [Step(lookup.step_id(1), "", brief.goal[:200])]
    numbered = enumerate(brief.found.sources, 1)
    planned = [lookup.labelled(Step(lookup.step_id(n), source, ""), root) for n, source in numbered]
    for number, own in enumerate(brief.assignments, len(planned) + 1):
        planned.append(Step(lookup.step_id(number), own.file, own.words, brief.tags))
    return planned


def _first_changes(brief: JobOrder, planned: Sequence[Step]) -> list[PlanChange]:
    in_words = [step.id for step in planned[len(brief.found.sources) :]]
    return [
        PlanChange("goal", text=brief.goal),
        *(PlanChange("ask", text=question) for question in brief.questions),
        PlanChange("add", tuple(step.id for step in planned), names=tuple(brief.names)),
        *map(assign, in_words, brief.assignments),
    ]
