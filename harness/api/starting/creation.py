"""Making a run: checking what was asked for, then storing it whole or not at all."""

import os
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.api.starting import lists
from harness.api.starting.validation import check_fits, check_questions, check_settings
from harness.core.errors import UsageError
from harness.core.folder import RunFolder, write_whole
from harness.core.plan import SPLIT, Assignment, PlanChange, assign
from harness.core.questions import TYPES, Question, headline
from harness.core.settings import MAX_SETTINGS_MEGABYTES, Settings, checked_text
from harness.core.text import NotText, count, decode, one_line
from harness.journal import queue, runs, steps
from harness.journal.database import connect, transaction
from harness.journal.runs import JobName
from harness.journal.steps import Step
from harness.sources.listing.find import Found, expand, find
from harness.steering import lookup, planfile, records
from harness.steering.records import Loaded

MAX_QUESTIONS = 200
_COLUMN_KEYS = ("name", "question", "type", "instructions")


@dataclass(frozen=True, slots=True)
class JobSpec:
    """A job as it was asked for. A task with no `names` or `assignments` has one step."""

    job: JobName
    goal: str
    questions: Sequence[Question]
    names: Sequence[str]
    found: Found
    assignments: Sequence[Assignment] = ()
    tags: tuple[str, ...] = ()  # Those of the steps that the assignments become.
    records: Loaded = field(default_factory=Loaded)
    lists: Sequence[str] = ()
    script: runs.Script = ()
    title: str = ""


def questions_of(question: str, file: str | None, ask: Sequence[str], root: Path) -> list[Question]:
    """Number the first question, then the columns of the file, then the further questions."""

    def plain(texts: Sequence[str]) -> list[Question]:
        return [Question(0, checked_text(text, "question")) for text in expand(texts, root)]

    first = plain([question]) if question or file is None else []
    in_file = [] if file is None else _columns(file, root)
    distinct = dict.fromkeys(replace(each, number=0) for each in (*first, *in_file, *plain(ask)))
    if len(distinct) > MAX_QUESTIONS:
        raise UsageError(f"{count(len(distinct), 'question')}: the limit is {MAX_QUESTIONS}")
    return [replace(each, number=number) for number, each in enumerate(distinct, 1)]


def _columns(name: str, root: Path) -> list[Question]:
    """The questions of `--columns FILE`, which is TOML, in their order and numbered from 1."""
    document = _toml(name, root)
    tables = document.pop("column", [])
    for key in document:
        raise UsageError(f"{name}: `{one_line(key, 40)}` is unknown; a column starts [[column]]")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{name}: each column starts with [[column]], in double brackets")
    if not tables:
        raise UsageError(f"{name} has no [[column]]")
    questions = []
    for number, table in enumerate(tables, 1):
        try:
            questions.append(_column(number, table))
        except UsageError as error:
            raise UsageError(f"{name}, column {number}: {error}") from None
    return questions


def _toml(name: str, root: Path) -> dict[str, Any]:
    data = lists.read_bytes(f"@{name}", f"columns in {name}", root, MAX_SETTINGS_MEGABYTES << 20)
    if len(data) > MAX_SETTINGS_MEGABYTES << 20:
        raise UsageError(f"{name} is larger than {MAX_SETTINGS_MEGABYTES} MB")
    try:
        return tomllib.loads(decode(data))
    except (NotText, ValueError, RecursionError) as error:
        example = 'A line is like: name = "Expiry", with straight quotes'
        raise UsageError(f"cannot read {name} as TOML: {error}. {example}") from None


def _column(number: int, table: dict[str, Any]) -> Question:
    given: dict[str, str] = {}
    for key, value in table.items():
        if key.lower() not in _COLUMN_KEYS:
            raise UsageError(
                f"`{one_line(key, 40)}` is unknown; it takes {', '.join(_COLUMN_KEYS)}"
            )
        if not isinstance(value, str):
            raise UsageError(f"`{key}` takes text in quotes")
        if value.strip():
            given[key.lower()] = checked_text(value, f"value of `{key}`")
    if "question" not in given:
        raise UsageError("it has no `question`")
    name, instructions = given.get("name", ""), given.get("instructions", "")
    question = Question(number, given["question"], name, instructions)
    return _with_type(question, given["type"]) if "type" in given else question


def _with_type(question: Question, type: str) -> Question:
    """End the question in its type or its choices, as one on the command line would."""
    typed = replace(question, text=f"{question.wording} [{type.strip('[]')}]")
    if not typed.named_type and not typed.choices:
        known = f"{', '.join(TYPES)}, or choices such as yes|no"
        raise UsageError(f"there is no type “{one_line(type, 40)}”; there are {known}")
    if question.wording != question.text and question.text.lower() != typed.text.lower():
        raise UsageError("its question ends in one type, and `type` gives another")
    return typed


def research_spec(
    questions: Sequence[Question],
    title: str,
    sources: Sequence[str],
    root: Path,
    exports: Sequence[str],
    searches: bool,
) -> JobSpec:
    title = checked_text(title, "title") if title else ""
    if not (names := expand(sources, root)) and not exports and not searches:
        raise UsageError(
            "name at least one source: a file, folder, glob or URL, --records or --find"
        )
    found, loaded = find(names, root), Loaded()
    if exports:
        found, loaded = _with_records(found, exports, root)
    files = lists.on_disk(sources, root)
    goal = title or headline(questions)
    return JobSpec(
        "research", goal, questions, names, found, records=loaded, lists=files, title=title
    )


def _with_records(found: Found, exports: Sequence[str], root: Path) -> tuple[Found, Loaded]:
    """Read the records files. One that lies in a named folder is not a source as well."""
    loaded = records.load(exports, root)
    for problem in loaded.refused.values():
        raise UsageError(problem)
    files = {export.name for each in loaded.exports.values() for export in each}
    sources = tuple(source for source in found.sources if source not in files)
    unread = [Step(lookup.step_id(n), source, "") for n, source in enumerate(sources, 1)]
    return Found(sources, found.left_out), records.with_described(loaded, unread, root)


def task_spec(goal: str, each: Sequence[str], script: Path | None, root: Path) -> JobSpec:
    goal, listed = lists.task_text(goal, root), lists.Listed()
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
    return JobSpec(
        "task", goal, [], listed.names, found, assignments, lists=files, script=proposals
    )


def split_spec(
    goal: str, each: Sequence[str], script: Path | None, settings: Settings, root: Path
) -> JobSpec:
    """A task whose first step has a model propose the others."""
    from harness.task.tools import ASSIGNMENT

    if each:
        raise UsageError("--split and --each are two ways to make the steps: give one")
    if script is not None or settings.model is None:
        raise UsageError(
            "--split needs a model to propose the steps: give --model, and no --script"
        )
    goal = lists.task_text(goal, root)
    return JobSpec("task", goal, [], [], Found((), {}), [ASSIGNMENT], (SPLIT,))


def create(spec: JobSpec, settings: Settings, root: Path, path: Path | None) -> RunFolder:
    check_fits(settings, spec.job, bool(spec.script))
    check_settings(settings, root)
    check_questions(spec.questions, settings)
    if settings.each_error and (spec.names or spec.assignments):
        raise UsageError("--each-error makes the steps itself: leave out --each and --split")
    folder = RunFolder.new(root, spec.goal, path)
    folder.make_subfolders()
    # A kill while the database is being filled must not leave something that looks like a run.
    draft = folder.database.with_suffix(".db.draft")
    with folder.hold():
        for leftover in folder.path.glob(f"{draft.name}*"):
            leftover.unlink()
        with closing(connect(draft, create=True)) as db:
            with transaction(db):
                runs.create(db, spec.job, spec.goal, root, folder, settings)
                runs.set_inputs(db, spec.script, spec.lists, spec.found.left_out)
                if spec.names:
                    lookup.record_listing(db, spec.names)
            planned = [] if settings.each_error else _steps(spec, root)
            with transaction(db):
                for intake in records.take(db, spec.records, planned).values():
                    planned += intake.added
                steps.insert(db, planned)
                queue.add_revision(db, None, _first_changes(spec, planned))
                steps.reorder(db, [step.id for step in planned])
                plan = planfile.current(db)
        if folder.database.exists():
            raise UsageError(f"{folder.path} already holds a run")
        write_whole(folder.plan, plan)
        draft.rename(folder.database)
    return folder


def _steps(spec: JobSpec, root: Path) -> list[Step]:
    if spec.job == "task" and not spec.names and not spec.assignments:
        return [Step(lookup.step_id(1), "", one_line(spec.goal, 200))]
    numbered = enumerate(spec.found.sources, 1)
    planned = [lookup.labelled(Step(lookup.step_id(n), source, ""), root) for n, source in numbered]
    for number, own in enumerate(spec.assignments, len(planned) + 1):
        planned.append(Step(lookup.step_id(number), own.file, own.words, spec.tags))
    return planned


def _first_changes(spec: JobSpec, planned: Sequence[Step]) -> list[PlanChange]:
    in_words = [step.id for step in planned[len(spec.found.sources) :]]
    return [
        PlanChange("title" if spec.title else "goal", text=spec.goal),
        *(change for question in spec.questions for change in _asking(question)),
        PlanChange("add", tuple(step.id for step in planned), names=tuple(spec.names)),
        *map(assign, in_words, spec.assignments),
    ]


def _asking(question: Question) -> Iterator[PlanChange]:
    yield PlanChange("ask", text=question.text)
    if question.name:
        yield PlanChange("name", text=question.name, names=(question.id,))
    if question.instructions:
        yield PlanChange("instruct", text=question.instructions, names=(question.id,))
