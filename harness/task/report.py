"""A task's report, as blocks for any renderer."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from harness.core.states import Status
from harness.core.text import count, one_line
from harness.engine.job import Record
from harness.gate.waiting import waiting_ids
from harness.gate.wording import plain_reason
from harness.journal import audit, runs, spending, turns
from harness.reporting import coverage, spend, steering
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
from harness.task import history, redaction, remarks, summary
from harness.task.agent import account
from harness.task.history import FileHistory
from harness.task.summary import StepSummary

_DIFF_LINES = 400


def build(record: Record, goal: str) -> list[Block]:
    counted = summary.result_edits(record)
    summaries, files = summary.of_steps(record, counted), summary.changed_files(counted)
    all_steps = [each.step for each in summaries]
    noun = "file" if all(each.step.source and not each.words for each in summaries) else "step"
    tally = Counter(each.result for each in summaries)
    return [
        Heading(one_line(goal), 1),
        *coverage.opening(record.ending, all_steps, noun),
        Paragraph("By result: " + ", ".join(f"{n:,} {result}" for result, n in tally.items())),
        *_left_out(runs.fact(record.db, "left_out", {})),
        *_checks(record, files),
        *account.section(record.db),
        *_section("Waiting for a person", _requests(record)),
        *_section("Denied", _denials(summaries)),
        *_section("Cannot be undone", _lasting(record)),
        *_section("Not as the run left them", differences(record)),
        Heading("Steps"),
        Table(head(summaries), rows(summaries)),
        *remarks.sections(record.db, summaries),
        *steering.sections(record.db),
        *spend.section(spending.total(record.db)),
        *_changes(record, files, summaries),
    ]


def head(summaries: Sequence[StepSummary]) -> tuple[str, ...]:
    """The headings of the table of steps. It has a column for their words only if some have any."""
    always = ("Step", "File", "Result", "Files changed", "Remark")
    return (*always, "Words") if any(each.words for each in summaries) else always


def rows(summaries: Sequence[StepSummary]) -> list[tuple[str, ...]]:
    width = len(head(summaries))
    found: list[tuple[str, ...]] = []
    for each in summaries:
        changed = ", ".join(file.path for file in each.files)
        cells = (each.step.id, each.step.source, each.result, changed, each.remark, each.words)
        found.append(cells[:width])
    return found


def differences(record: Record) -> list[str]:
    """Where the real files are not what the record says."""
    made = [edit for edit in summary.result_edits(record) if edit.state != "set_aside"]
    outside = history.outside_workspace(made, record.root, record.folder)
    inspection = record.inspection()
    refusals = {edit.path: inspection.refusal(edit.path) for edit in outside}
    readable = [edit for edit in outside if not refusals[edit.path]]
    lacking, changed = history.mismatches(readable, record.root)
    return [
        *filter(None, refusals.values()),
        *(f"{file.path} lacks the run's edit" for file in lacking),
        *(f"{file.path} has been changed since the run wrote it" for file in changed),
    ]


def _section(title: str, items: Sequence[Line]) -> list[Block]:
    return [Heading(title), Bullets(items)] if items else []


def _left_out(reasons: Mapping[str, int]) -> list[Block]:
    listed = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items())
    return [Paragraph(f"Left out of --each: {listed}.")] if reasons else []


def _checks(record: Record, files: Sequence[FileHistory]) -> Iterator[Block]:
    db, settings = record.db, runs.header(record.db).settings
    each = [*settings.checks, *runs.fact(db, "own_checks", ())]
    if not each and not settings.final_checks:
        yield Banner("Unverified: no check was given, so nothing shows that the work is right")
        return
    if scripts := summary.check_scripts([*settings.checks, *settings.final_checks], files):
        yield Banner(f"The run changed what a check runs: {coverage.some(scripts)}")
    yield Heading("Checks")
    has_ended = not record.ending.status.alive and record.ending.status != Status.INTERRUPTED
    late = runs.fact(db, "late_checks", ()) if has_ended else ()
    items: list[Line] = [(Code(redaction.text(c)), " decides whether a step is done") for c in each]
    for checked in late:
        failed = " failed, and failed before too" if checked.get("failed_before") else " failed"
        items.append((Code(checked["name"]), " passed" if checked["passed"] else Strong(failed)))
    if not late:
        items += ((Code(redaction.text(c)), " has not been run") for c in settings.final_checks)
    yield Bullets(items)
    yield from (Listing(checked["output"]) for checked in late if not checked["passed"])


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
        (f"{turn.step}: ", Code(turn.summary), f" was {one_line(plain_reason(turn.output))}")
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
    for file in files:
        what = "changed"
        if file.before is None:
            what = "made"
        elif file.after is None:
            what = "deleted"
        by = ", ".join(dict.fromkeys(edit.step for edit in file.edits))
        yield Heading(f"{file.path}, {what} by {by}", 3)
        if file.path in mended:
            yield Paragraph(f"This includes a hand edit by {mended[file.path]}.")
        if summary.includes_other_work(record, file):
            yield Paragraph("This includes what something else changed between two of the edits.")
        lines = summary.shown_diff(record, file).removesuffix("\n").split("\n")
        yield Listing("\n".join(line[:1000] for line in lines[:_DIFF_LINES]), "diff")
        if len(lines) > _DIFF_LINES or any(len(line) > 1000 for line in lines):
            yield Paragraph(f"Cut short from {count(len(lines), 'line')}; the patch has it all.")
