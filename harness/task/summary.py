"""A summary of what each step has done, from the record: the facts behind every report."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from harness.changes.change import Change, FileChange
from harness.changes.diff import diffs, name_in_diff
from harness.core.states import Cause, StepState
from harness.core.text import one_line
from harness.engine.job import Record
from harness.gate.secrets import looks_secret, redact
from harness.journal import attempts, queue, steps
from harness.journal.steps import Step
from harness.journal.task import edits, flags, reviews, turns
from harness.journal.task.edits import Edit
from harness.journal.task.flags import Flag
from harness.journal.task.reviews import Review
from harness.journal.task.turns import Turn
from harness.task import history
from harness.task.history import FileHistory, History

_FILE_NAMES = re.compile(r"^--- .*\n\+\+\+ .*\n(?=@@)", re.MULTILINE)
_CHANGED_LINE = re.compile(r"^[+-](.*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class StepSummary:
    """One step: the files that it changed, and the denials that it met.

    While it is `being_redone`, this is its earlier result. `summary` is what the proposer said
    that it had done, as untrusted plain text; it is empty unless the step is done. `mended` has
    the files that hold a hand edit, each with who made it. `words` are the step's own, if any.
    """

    step: Step
    files: Sequence[FileHistory]
    denials: Sequence[Turn]
    being_redone: bool
    summary: str
    review: Review | None
    mended: Mapping[str, str]
    words: str = ""
    flags: tuple[Flag, ...] = ()

    @property
    def result(self) -> str:
        match self.step.state:
            case _ if self.review and self.review.verb == "rejected" and not self.step.begun:
                return "rejected"
            case _ if self.step.cause == Cause.UNDONE and not self.step.begun:
                return "undone"
            case StepState.DONE if self.flags:
                return "flagged"
            case StepState.DONE:
                return "changed" if self.files else "unchanged"
            case StepState.FAILED if self.step.cause == Cause.NEEDS_DECISION:
                return "needs a decision"
            case StepState.FAILED:
                return "denied" if self.denials else "failed"
            case StepState.SKIPPED:
                return "skipped"
            case _:
                return "not finished" if self.step.begun else "not reached"

    @property
    def remark(self) -> str:
        if self.being_redone:
            return "a redo is unfinished: this is the earlier result, and the disk may differ"
        remarks = [self.step.reason] if self.step.reason else []
        if self.files and self.step.state != StepState.DONE:
            remarks.append("its edits are on the disk")
        return "; ".join(remarks + self.review_remarks)

    @property
    def review_remarks(self) -> list[str]:
        """What people have done to this result, and said of it."""
        remarks = [f"mended by hand by {by}" for by in dict.fromkeys(self.mended.values())]
        if review := self.review:
            reason = f": {one_line(review.reason, 200)}" if review.reason else ""
            remarks.append(f"{review.verb} by {review.decided_by}{reason}")
        return remarks


def result_edits(record: Record) -> list[Edit]:
    return history.in_result(edits.everything(record.db))


def of_steps(record: Record, counted: Sequence[Edit]) -> list[StepSummary]:
    by_step = history.by_step(counted)
    denials: dict[str, list[Turn]] = {}
    for turn in turns.denied(record.db):
        denials.setdefault(turn.step, []).append(turn)
    succeeded = {past.step for past in attempts.past(record.db) if past.state == StepState.DONE}
    summaries, assignments = turns.summaries(record.db), queue.plan(record.db).assignments
    reviewed = reviews.in_force(record.db)
    flagged = flags.in_force(record.db)

    def summarise(step: Step) -> StepSummary:
        being_redone = step.begun and step.id in succeeded
        step = step._replace(state=StepState.DONE) if being_redone else step
        files = history.changed_files(by_step.get(step.id, ()))
        summary = summaries.get(step.id, "") if step.state == StepState.DONE else ""
        mended = {edit.path: edit.author for edit in by_step.get(step.id, ()) if edit.author}
        denied, review = denials.get(step.id, ()), reviewed.get(step.id)
        words = step.title if step.id in assignments else ""
        found = flagged.get(step.id, ())
        return StepSummary(step, files, denied, being_redone, summary, review, mended, words, found)

    return [summarise(step) for step in steps.in_plan_order(record.db)]


@dataclass(frozen=True, slots=True)
class ShownDiff:
    """A file's diff for a person. It `includes_other_work` if that could not be told apart."""

    text: str
    includes_other_work: bool = False


def shown_diffs(record: Record, files: Iterable[FileHistory]) -> list[ShownDiff]:
    """The diff of each file's edits, with secrets blanked."""
    stored = History(record.folder, record.root)
    change: list[FileChange] = []
    shown: list[ShownDiff] = []
    for file in files:
        try:
            part, is_mixed = stored.net_change(record.db, file)
        except OSError as error:
            shown.append(ShownDiff(f"{name_in_diff(file.path)}: {error.strerror}\n"))
        else:
            change.append(part)
            shown.append(ShownDiff("", is_mixed))
    texts = iter(_without_secrets(change, stored))
    return [ShownDiff(each.text or next(texts), each.includes_other_work) for each in shown]


def draft_diffs(record: Record, ids: Iterable[str]) -> dict[str, str]:
    """By step, what it has changed in its view and not in the project, if anything."""
    stored = History(record.folder, record.root)
    drafts: dict[str, Change] = {}
    found = {}
    for id in ids:
        try:
            if draft := edits.draft(record.db, id):
                drafts[id] = stored.load(record.db, draft)
        except OSError as error:
            found[id] = f"{error.strerror}\n"
    texts = iter(_without_secrets([part for draft in drafts.values() for part in draft], stored))
    return found | {id: "".join(next(texts) for _ in draft) for id, draft in drafts.items()}


def changed_lines(record: Record) -> dict[str, str]:
    """The lines that each step adds or removes, as shown, if it has ended or has a diff."""
    summaries, found = of_steps(record, result_edits(record)), {}
    applied = iter(shown_diffs(record, (file for each in summaries for file in each.files)))
    drafts = draft_diffs(record, (each.step.id for each in summaries))
    for each in summaries:
        diff = "".join(next(applied).text for _ in each.files) + drafts.get(each.step.id, "")
        if diff or each.step.state.finished:
            found[each.step.id] = "\n".join(_CHANGED_LINE.findall(_FILE_NAMES.sub("", diff)))
    return found


def _without_secrets(change: Change, stored: History) -> list[str]:
    shown = []
    for part, diff in zip(change, diffs(change, stored.root), strict=True):
        name = stored.name(part.path)
        if looks_secret(PurePath(name).parts):
            shown.append(f"{name_in_diff(name)} holds secrets, so its change is not shown.\n")
        else:
            shown.append(redact(diff))
    return shown
