"""A task's report, as blocks for any renderer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness.changes.change import fingerprint
from harness.changes.diff import patch
from harness.core.errors import CockpitError, UsageError
from harness.core.folder import RunFolder, write_whole
from harness.core.states import Ending, Status
from harness.core.text import count, one_line, some
from harness.engine.job import Record
from harness.engine.notes import restore_notes
from harness.gate import check_files, paths
from harness.gate.grants import waiting_ids
from harness.gate.inspection import written_path
from harness.journal import audit, queue, runs, spending
from harness.journal.database import Db
from harness.journal.failures import groups as failure_groups
from harness.journal.task import edits, outcomes, reviews, turns
from harness.journal.task.edits import State
from harness.journal.task.outcomes import WrittenReport
from harness.journal.writer import Journal
from harness.reporting import course, coverage, html, markdown, sheet
from harness.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Code,
    Heading,
    Line,
    Listing,
    Paragraph,
    Strong,
    Table,
)
from harness.task import calls, history, summary
from harness.task.agent import usage
from harness.task.checking import checks
from harness.task.history import FileHistory, History
from harness.task.summary import StepSummary

_LONGEST = 2_000


def sections(db: Db, summaries: Sequence[StepSummary]) -> Iterator[Block]:
    if questions := [_question(*each) for each in audit.settled_questions(db)]:
        yield from (Heading("Questions"), Bullets(questions))
    said = turns.remarks(db)
    lines: list[Line] = []
    for each in summaries:
        id = each.step.id
        if each.summary:
            lines.append((Strong(f"{id}, summary:"), " ", one_line(each.summary, _LONGEST)))
        lines += (
            f"{id}, turn {number}: {one_line(text, _LONGEST)}" for number, text in said.get(id, ())
        )
    if lines:
        yield Heading("In the agent's words")
        yield Paragraph("The host has not checked these statements.")
        yield Bullets(lines)


def _question(step: str, question: str, state: audit.RequestState) -> Line:
    if state.answer == "answered":
        reply = f"{state.decided_by} answered: {state.reason}"
    else:
        reply = f"No answer: {state.reason or 'declined'} (by {state.decided_by})"
    return Strong(f"{step} asked:"), " ", one_line(question, _LONGEST), " ", one_line(reply)


_DIFF_LINES = 400


def build(record: Record, goal: str) -> list[Block]:
    counted = summary.result_edits(record)
    summaries, files = summary.of_steps(record, counted), history.changed_files(counted)
    all_steps = [each.step for each in summaries]
    noun = "file" if all(each.step.source and not each.words for each in summaries) else "step"
    tally = Counter(each.result for each in summaries)
    by_result = ", ".join(f"{n:,} {result}" for result, n in tally.items())
    error_count = outcomes.error_count(record.db)
    return [
        Heading(one_line(goal.partition("\n")[0]), 1),
        *([Listing(goal)] if "\n" in goal else []),
        *coverage.opening(record.ending, all_steps, noun),
        *([Paragraph(f"By result: {by_result}")] if by_result else []),
        *([Paragraph(f"Errors: {error_count.line}")] if error_count else []),
        *course.failures(failure_groups(record.db)),
        *_flagged(summaries),
        *_left_out(runs.left_out(record.db)),
        *_checks(record, files),
        *usage.section(record.db),
        *_section("Waiting for a person", _requests(record)),
        *_section("Denied", _denials(summaries)),
        *_section("Cannot be undone", _lasting(record)),
        *_section("Not as the run left them", differences(record)),
        Heading("Steps"),
        Table(report_head(summaries), report_rows(summaries)),
        *sections(record.db, summaries),
        *course.instructions(queue.everything(record.db)),
        *course.guidance(record.db),
        *course.spending(spending.total(record.db)),
        *_changes(record, files, summaries),
    ]


def report_head(summaries: Sequence[StepSummary]) -> tuple[str, ...]:
    """The headings of the table of steps. It has a column for their words only if some have any."""
    always = ("Step", "File", "Result", "Files changed", "Remark")
    return (*always, "Words") if any(each.words for each in summaries) else always


def report_rows(summaries: Sequence[StepSummary]) -> list[tuple[str, ...]]:
    width = len(report_head(summaries))
    found: list[tuple[str, ...]] = []
    for each in summaries:
        changed = ", ".join(file.path for file in each.files)
        cells = (each.step.id, each.step.source, each.result, changed, each.remark, each.words)
        found.append(cells[:width])
    return found


def differences(record: Record) -> list[str]:
    """Where the real files are not what the record says."""
    stored, inspection = History(record.folder, record.root), record.inspection()
    made = [edit for edit in summary.result_edits(record) if edit.state == State.DONE]
    made = stored.outside_workspace(made)
    refusals = {edit.path: inspection.refusal(edit.path) for edit in made}
    lacking, changed = stored.mismatches(record.db, (e for e in made if not refusals[e.path]))
    cut_off = [] if record.ending.status.alive else edits.intent(record.db)[0]
    return [
        *filter(None, refusals.values()),
        *(f"{name} lacks the run's edit" for name in lacking),
        *(f"{name} has been changed since the run wrote it" for name in changed),
        *(f"a change to {row.path} was cut off; `resume` takes it back" for row in cut_off),
    ]


def _section(title: str, items: Sequence[Line]) -> list[Block]:
    return [Heading(title), Bullets(items)] if items else []


def _flagged(summaries: Sequence[StepSummary]) -> Iterator[Block]:
    if flagged := [each for each in summaries if each.flags]:
        yield Banner(f"{count(len(flagged), 'step')} flagged: a check may have been weakened")
        yield Bullets([f"{each.step.id} {flag.line}" for each in flagged for flag in each.flags])


def _check_files(
    record: Record, commands: Sequence[str], files: Sequence[FileHistory]
) -> list[str]:
    """The changed files that are part of a check. A test that the run has added is not one."""
    root = record.root.resolve()
    return [
        file.path
        for file in files
        if check_files.sets_up_a_check(root / file.path, root, commands)
        or (file.before and check_files.is_test(root / file.path, root))
    ]


def _left_out(reasons: Mapping[str, int]) -> list[Block]:
    listed = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items())
    return [Paragraph(f"Left out of --each: {listed}.")] if reasons else []


def _checks(record: Record, files: Sequence[FileHistory]) -> Iterator[Block]:
    db, settings = record.db, runs.header(record.db).settings
    each = [*settings.checks, *outcomes.own_checks(db)]
    if not each and not settings.check_commands:
        yield Banner("Unverified: no check was given, so nothing shows that the work is right")
        return
    if scripts := _check_files(record, settings.check_commands, files):
        yield Banner(f"The run changed what a check runs: {some(scripts)}")
    yield Heading("Checks")
    has_ended = not record.ending.status.alive and record.ending.status != Status.INTERRUPTED
    late = outcomes.ending_checks(db) if has_ended else []
    items: list[Line] = [
        (Code(calls.redact_text(c)), " decides whether a step is done") for c in each
    ]
    for checked in late:
        failed = "failed, and failed before too" if checked.failed_before else "failed"
        items.append((Code(checked.name), " ", "passed" if checked.passed else Strong(failed)))
    if not late:
        items += ((Code(calls.redact_text(c)), " has not been run") for c in settings.final_checks)
    yield Bullets(items)
    yield from (
        Listing(checks.useful_end(checked.output)) for checked in late if not checked.passed
    )


def _requests(record: Record) -> list[Line]:
    asks = {
        "approval": "needs approval",
        "outcome": "has an unknown outcome",
        "question": "needs an answer",
    }
    waiting = set(waiting_ids(record.db, runs.header(record.db).settings.allow, record.root))
    return [
        (f"Request {r.id}, {r.step or 'the run'}: ", Code(r.summary), f" {asks[r.kind]}")
        for r in audit.open_requests(record.db)
        if r.id in waiting
    ]


def _denials(summaries: Sequence[StepSummary]) -> list[Line]:
    return [
        (f"{turn.step}: ", Code(turn.summary), f" was {one_line(turn.output)}")
        for each in summaries
        for turn in each.denials
    ]


def _lasting(record: Record) -> list[Line]:
    return [(f"{turn.step}: ", Code(turn.lasting or "")) for turn in turns.lasting(record.db)]


def _changes(
    record: Record, files: Sequence[FileHistory], summaries: Sequence[StepSummary]
) -> Iterator[Block]:
    mended = {path: by for each in summaries for path, by in each.mended.items()}
    yield Heading("Changes")
    if not files:
        yield Paragraph("No change to a file is on record.")
    for file, diff in zip(files, summary.shown_diffs(record, files), strict=True):
        what = "changed"
        if file.before is None:
            what = "made"
        elif file.after is None:
            what = "deleted"
        by = ", ".join(dict.fromkeys(edit.step for edit in file.edits))
        yield Heading(f"{file.path}, {what} by {by}", 3)
        if file.path in mended:
            yield Paragraph(f"This includes a hand edit by {mended[file.path]}.")
        if diff.includes_other_work:
            yield Paragraph("This includes what something else changed between two of the edits.")
        lines = diff.text.removesuffix("\n").split("\n")
        yield Listing("\n".join(line[:1000] for line in lines[:_DIFF_LINES]), "diff")
        if len(lines) > _DIFF_LINES or any(len(line) > 1000 for line in lines):
            yield Paragraph(f"Cut short from {count(len(lines), 'line')}; the patch has it all.")


def report(record: Record, format: str = "md", table: bool = False) -> str:
    """Render the report. A task's CSV is always its table of steps, so `table` is ignored."""
    goal = queue.plan(record.db).goal
    match format:
        case "md":
            return markdown.render(build(record, goal))
        case "html":
            return html.render(goal, build(record, goal))
        case "csv":
            summaries = summary.of_steps(record, summary.result_edits(record))
            head = [name.lower().replace(" ", "_") for name in report_head(summaries)]
            return sheet.render([head, *report_rows(summaries)])
        case "patch":
            return _patch(record)
    raise UsageError(f"a task has no {format} report; it has md, html, csv, xlsx, docx and patch")


def as_xlsx(record: Record, folder: Path | None) -> bytes:
    """The table of steps, under the report's banners. It has no links, so any `folder` will do."""
    from harness.reporting import xlsx

    goal = queue.plan(record.db).goal
    banners = [block for block in build(record, goal) if isinstance(block, Banner)]
    summaries = summary.of_steps(record, summary.result_edits(record))
    head, rows = report_head(summaries), report_rows(summaries)
    columns = [xlsx.SheetColumn(name, 8 if name == "Step" else 32) for name in head]
    return xlsx.render(goal, [xlsx.Sheet("Steps", banners, columns, rows)])


def as_docx(record: Record) -> bytes:
    from harness.reporting import word

    goal = queue.plan(record.db).goal
    return word.render(goal, build(record, goal))


def verify(record: Record) -> list[str]:
    """List where the files differ from the record. It runs nothing, so it is safe on any run."""
    problems = differences(record)
    if (written := outcomes.written_report(record.db).hash) is None:
        return [*problems, "there is no report yet: the run has not reached an ending"]
    try:
        if fingerprint(paths.read(written_path(record.folder, record.folder.report))) != written:
            problems.append("report.md has been changed since the host wrote it")
    except OSError as error:
        problems.append(f"report.md cannot be read: {error.strerror}")
    return problems


async def write(journal: Journal, folder: RunFolder, root: Path, ending: Ending) -> None:
    """Write report.md, and any note that is missing, from all that has been queued."""
    await journal.commit()
    written = await journal.read(lambda db: write_files(Record(db, folder, root, ending)))
    await journal.write(outcomes.set_written_report, written)


def write_files(record: Record) -> WrittenReport:
    """Write report.md and any missing note. Return what is to be stored about that report."""
    text = report(record)
    restore_notes(record.db, record.folder)
    write_whole(record.folder.report, text)
    return WrittenReport(fingerprint(text.encode()), reviews.last_id(record.db))


def lacks_a_review(db: Db) -> bool:
    """Whether a person has reviewed a step since report.md was written."""
    return outcomes.written_report(db).last_review != reviews.last_id(db)


def _patch(record: Record) -> str:
    """The whole change, with paths from the top of the repository, as `git apply` needs."""
    stored = History(record.folder, record.root)
    root = stored.root
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    change, beyond = [], []
    for file in history.changed_files(stored.outside_workspace(summary.result_edits(record))):
        if not stored.path(file.path).is_relative_to(top):
            beyond.append(f"Left out, since it lies outside the project: {file.path!r}\n")
            continue
        try:
            change.append(stored.net_change(record.db, file)[0])
        except OSError as error:
            raise CockpitError(f"cannot make the patch: {file.path}: {error.strerror}") from None
    return "".join(beyond) + patch(change, top)
