"""Accepting steps as git commits, which hold nothing but the run's changes, and pass its checks.

Each commit names its steps in trailers, and the branch moves once, at the very end. So the branch
itself says what has been committed, whenever an earlier try was cut off.
"""

import asyncio
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.changes import disk, spare
from harness.changes.change import Change, Conflict, merge, reverse
from harness.changes.git import Repository
from harness.changes.spare import CommitRefused, Spare
from harness.changes.tree import Entries, Trees, Updates, differences, updated
from harness.changes.view import View
from harness.core.errors import CockpitError
from harness.core.folder import RunFolder
from harness.core.states import Ending, Status, StepState
from harness.core.text import count, one_line, some
from harness.engine.job import Record
from harness.events import Notice
from harness.gate.effects import Command
from harness.gate.gate import Action, Gate
from harness.journal import log, runs, steps
from harness.journal.database import Db
from harness.journal.task import edits, outcomes, reviews
from harness.journal.task.edits import Edit
from harness.journal.writer import Journal
from harness.task.checking import checks, whole
from harness.task.checking.checks import Check
from harness.task.history import History, by_step, in_result
from harness.task.review import branch, verdicts
from harness.task.review.branch import Branch, Messages
from harness.task.review.receipts import Commit, Reviewed
from harness.task.summary import StepSummary
from harness.task.views import Views


@dataclass(frozen=True, slots=True)
class TipChecks:
    """`own` are a program's checks, and `scratch` is a folder for temporary files."""

    journal: Journal
    gate: Gate
    folder: RunFolder
    own: Sequence[Check]
    scratch: Path

    async def failure(self, tip: Repository, ids: Collection[str]) -> str:
        """Why the files in this index, which hold these steps, do not pass; or '' if they do."""
        header = await self.journal.read(runs.header)
        if not header.settings.check_commands and not self.own:
            return ""
        differing = await asyncio.to_thread(tip.uncommitted)
        copies = Path(tempfile.mkdtemp(dir=self.scratch))
        await asyncio.to_thread(tip.write_files, differing, copies)
        files = {tip.top / name: copies / name for name in differing}
        is_as_on_disk = not files and tip.top == self.gate.root
        prepare = None if is_as_on_disk else partial(View.overwrite, files=files)

        held = [step for step in await self.journal.read(steps.in_plan_order) if step.id in ids]
        opened = whole.opened(self.journal, self.gate, self.folder, self.own, all_packages=True)
        async with opened as checks:
            failed = [c for c in await checks.run(held, prepare, final=False) if not c.passed]
            if not failed:
                failed = [c for c in await checks.run((), prepare) if not c.passed]
                # A final check that the whole task is to mend says nothing about a part of it.
                is_finished = header.status in (Status.CANDIDATE_READY, Status.ACCEPTED)
                if not is_finished or set(await self.journal.read(reviews.successes)) - set(ids):
                    failed = [checked for checked in failed if not checked.failed_before]
        if not failed:
            return ""
        lacks = f"; it lacks what is uncommitted in {some(differing)}" if differing else ""
        return f"on the new tip, a {failed[0].line}{lacks}"


@dataclass(frozen=True, slots=True)
class Options:
    """With no `branch`, the commits go on the current one. `checks` are a program's own."""

    branch: str | None
    squash: bool
    no_verify: bool
    checks: Sequence[Check]


@dataclass(frozen=True, slots=True)
class _Due:
    """A step's `result`, and the `change` that the branch needs in order to hold it."""

    summary: StepSummary
    result: list[Edit]
    change: Change

    @property
    def id(self) -> str:
        return self.summary.step.id


async def accept(
    journal: Journal, gate: Gate, folder: RunFolder, ids: Collection[str], options: Options, by: str
) -> Reviewed:
    """Accept the steps that are done, and commit those that the branch lacks."""
    messages, history = await journal.read(Messages), History(folder, gate.root)
    target = branch.find(gate.root, options.branch, messages)
    command = f"git commit{' --no-verify' if options.no_verify else ''}, on {target.ref}"
    action = Action("commit", [Command(command, confined=False)], command)
    decision = await gate.admit_own(action, None, f"accept by {by}")
    if not decision.allowed:
        raise CockpitError(decision.reason)
    done, others = await journal.read(verdicts.with_result, ids, [StepState.DONE], "accept")
    lacking = [s.id for s in done if target.committed.get(s.id) != messages.attempts.get(s.id)]
    gone = await journal.read(_thrown_away, history, lacking)
    if kept := [step.id for step in done if step.id not in gone]:
        await journal.write(verdicts.accept, kept, by)
    committer = _Committer(journal, history, target, messages, options)
    committer.remarks += (f"{id}: its change is no longer in {some(gone[id])}" for id in gone)
    async with aclosing(Views(journal, folder, gate.root, beside_loop=True)) as views:
        wanted = [id for id in lacking if id not in gone]
        tip_checks = TipChecks(journal, gate, folder, options.checks, views.scratch())
        await committer.commit(wanted, tip_checks)
    await journal.write(_record_refusals, committer.refused)
    commits, switch = committer.commits, ""
    if commits:
        made = f"{by} made {count(len({commit.hash for commit in commits}), 'commit')}"
        journal.emit(Notice(f"{made} on {options.branch or 'HEAD'}, up to {commits[-1].hash[:12]}"))
    if commits and options.branch:
        switch = target.switch_command(gate.root, rewritten=bool(committer.rewritten))
    passed_over = [*others, *gone]
    return Reviewed(kept, committer.refused, passed_over, (), committer.remarks, commits, switch)


def _record_refusals(db: Db, refused: Mapping[str, str]) -> None:
    """Log why steps are not committed, and keep "accepted" from suggesting that they are."""
    for id, why in refused.items():
        log.append(db, Notice(one_line(why, 400), step=id))
    if runs.header(db).status == Status.ACCEPTED:
        first = next(iter(refused.values()), "")
        reason = one_line(f"{some(list(refused), 3)} {first}", 400) if first else ""
        runs.set_status(db, Status.ACCEPTED, reason)


def _thrown_away(db: Db, history: History, ids: Collection[str]) -> dict[str, list[str]]:
    """By step, the files from which somebody has taken its change, or a part of it."""

    def lacking(chosen: Sequence[Edit]) -> list[str]:
        return [history.name(p.path) for p in merge(history.load(db, chosen), disk.read).change]

    # One step may have taken back another's change, so they are first looked at together.
    done = history.outside_workspace(edits.done(db))
    paths = {edit.path for edit in done if edit.step in ids}
    paths = set(lacking([edit for edit in done if edit.path in paths]))
    suspects = by_step(edit for edit in done if edit.path in paths and edit.step in ids)
    return {id: names for id, own in suspects.items() if (names := lacking(own))}


@dataclass(slots=True)
class _Committer:
    """Makes the commits, and keeps what is to be said of them. `rewritten` is by the hooks."""

    journal: Journal
    history: History
    target: Branch
    messages: Messages
    options: Options
    commits: list[Commit] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)

    async def commit(self, ids: Sequence[str], tip_checks: TipChecks) -> None:
        """Check what the branch would become, make the commits, and move it."""
        scratch = tip_checks.scratch
        # This index always has the files that the branch is to get.
        tip = replace(self.target.repository, index=scratch / "index")
        tip.run("read-tree", self.target.start or "--empty")
        before, trees = tip.entries(), Trees(tip)
        due = await self.journal.read(self._due, ids, tip)
        due, updates = await asyncio.to_thread(self._merge, due, trees, before)
        tip.stage(updates)
        if not due or not await self._passes(tip_checks, tip, due):
            return
        checkout = await asyncio.to_thread(
            spare.make,
            self.target.repository,
            scratch / "tree",
            self.target.ref,
            self.target.start,
        )
        made, after = await asyncio.to_thread(self._commit_each, checkout, due, trees, before)
        committed = {commit.step for commit in made}
        due = [each for each in due if each.id in committed]
        if not made:
            return
        if after != updated(before, updates):  # A hook has refused a commit, or rewritten one.
            tip.run("read-tree", made[-1].hash)
            if not await self._passes(tip_checks, tip, due):
                return
        for each in due:
            attempt = self.messages.attempts[each.id]
            self.journal.add(edits.set_committed, each.id, attempt, each.result)
        await self.journal.commit()
        self.target.advance(made[-1].hash, before, after)
        self.commits = made
        if self.rewritten:
            self.remarks.append(f"a hook rewrote {some(self.rewritten)} in the commits only")
        given = {check.name for check in self.options.checks}
        for name in await self.journal.read(outcomes.own_checks):
            if name not in given:
                self.remarks.append(f"the program's own check “{name}” has not run on the commits")

    def _due(self, db: Db, ids: Sequence[str], tip: Repository) -> list[_Due]:
        """These steps' changes, in the order in which they were made."""
        history = self.history
        known = [e for e in history.outside_workspace(edits.everything(db)) if e.step in ids]
        left_out = _left_out({edit.path for edit in known}, history, tip)
        self.remarks += (f"{n} is left out of the commits: {why}" for n, why in left_out.items())
        results = by_step(in_result([edit for edit in known if edit.path not in left_out]))
        record = Record(db, history.folder, history.root, Ending(runs.header(db).status))
        summaries = {each.step.id: each for each in verdicts.summaries(record, ids)}
        due = []
        for id in dict.fromkeys([*results, *ids]):
            result = results.get(id, [])
            earlier = edits.committed(db, id, self.target.committed.get(id))
            try:
                due.append(_Due(summaries[id], result, _between(db, history, earlier, result)))
            except OSError as error:
                self.refused[id] = f"not committed: {error.strerror}"
        return due

    def _merge(self, due: list[_Due], trees: Trees, tree: Entries) -> tuple[list[_Due], Updates]:
        """The steps that merge with a tree and change it, and what they do to it together."""
        merged, updates = [], Updates()
        for each in due:
            try:
                own = trees.apply(each.change, tree)
            except Conflict as conflict:
                self.refused[each.id] = f"not committed: {conflict}"
                continue
            if own:
                merged.append(each)
                tree, updates = updated(tree, own), updates | own
        return merged, updates

    async def _passes(self, tip_checks: TipChecks, tip: Repository, due: list[_Due]) -> bool:
        ids = [each.id for each in due]
        if failure := await tip_checks.failure(tip, {*ids, *self.target.committed}):
            by_hook = f"; a hook had rewritten {some(self.rewritten)}" if self.rewritten else ""
            self.refused |= dict.fromkeys(ids, f"not committed: {failure}{by_hook}")
        return not failure

    def _commit_each(
        self, checkout: Spare, due: list[_Due], trees: Trees, tree: Entries
    ) -> tuple[list[Commit], Entries]:
        """Make the commits, which no branch holds yet. Return them, and the last one's files."""
        made: list[Commit] = []
        for group in [due] if self.options.squash else [[each] for each in due]:
            group, updates = self._merge(group, trees, tree)
            if (wanted := updated(tree, updates)) == tree:
                continue
            message = self.messages.of([each.summary for each in group])
            try:
                commit = checkout.commit(updates, message, not self.options.no_verify)
            except CommitRefused as refusal:
                why = f"not committed: a hook refused: {checks.useful_end(str(refusal))}"
                self.refused |= {each.id: why for each in group}
                continue
            tree = updated(tree, commit.updates)
            self.rewritten += (n for n in differences(wanted, tree) if n not in self.rewritten)
            made += (Commit(each.id, commit.hash, commit.subject) for each in group)
        return made, tree


def _left_out(names: Collection[str], history: History, repository: Repository) -> dict[str, str]:
    """The files that belong in no commit, each with the reason."""
    paths, top = {name: history.path(name) for name in sorted(names)}, repository.top
    in_git = {
        n: str(path.relative_to(top)) for n, path in paths.items() if path.is_relative_to(top)
    }
    ignored = repository.ignored(in_git.values())
    ignored |= {path for path in in_git.values() if ".git" in path.lower().split("/")}
    why = {name: "it lies outside the repository" for name in paths if name not in in_git}
    return why | {name: "git ignores it" for name, path in in_git.items() if path in ignored}


def _between(db: Db, history: History, earlier: Sequence[Edit], result: Sequence[Edit]) -> Change:
    """The change from a step's committed result, if it has one, to its present one."""
    kept = set(earlier) & set(result)
    kept |= {edit for edit in earlier if edit.author}  # A hand edit is never taken back.
    taken_back = history.load(db, (edit for edit in earlier if edit not in kept))
    return [*reverse(taken_back), *history.load(db, (edit for edit in result if edit not in kept))]
