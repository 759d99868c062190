"""Accepting steps as git commits, one a step, which hold nothing but the run's changes.

Each commit names its step in a trailer, and the branch moves once, at the very end. So the branch
itself says what has been committed, whenever an earlier try was cut off.
"""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.changes.change import Change, Conflict, reverse
from harness.changes.git import GitError, NewCommit, Repository
from harness.changes.tree import Entries, Trees
from harness.core.errors import CockpitError, UsageError
from harness.core.folder import RunFolder
from harness.core.states import Ending
from harness.core.text import count, one_line, visible
from harness.engine.job import Record
from harness.events import Notice
from harness.gate.effects import Command
from harness.gate.gate import Action, Gate
from harness.journal import edits, reviews, runs
from harness.journal.database import Db
from harness.journal.edits import Edit
from harness.journal.writer import Journal
from harness.task import calls
from harness.task.history import History, by_step, in_result
from harness.task.review import verdicts
from harness.task.review.receipts import Commit, Reviewed
from harness.task.summary import StepSummary

MAX_BRANCH_BYTES = 250  # Git names a file after it, with `.lock` added, and a name has 255.
_TRAILER = "Cockpit-Step"
_SUBJECT_WIDTH = 72
# How a line begins that git, or a later `accept`, would take for a trailer, a comment or a patch.
_MEANS_MORE = re.compile(rf"(?i)({_TRAILER}|Task|[\w-]+-by) ?:|#|---|diff -|Index: ")


@dataclass(frozen=True, slots=True)
class _Branch:
    """Where the commits go. `tip` is None until `ref` exists, and `start` is the first's parent.

    `committed` has, by step, the attempt whose result the branch already holds.
    """

    ref: str
    tip: str | None
    start: str | None
    committed: dict[str, int]


@dataclass(slots=True)
class _Built:
    """Commits that no branch holds yet, and the files as they were `before` and are `after`.

    `results` has the edits that each commit holds, by their step and attempt.
    """

    before: Entries
    after: Entries
    commits: list[Commit] = field(default_factory=list)
    results: dict[tuple[str, int], list[Edit]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


async def accept(
    journal: Journal,
    gate: Gate,
    folder: RunFolder,
    ids: Collection[str],
    branch: str | None,
    by: str,
) -> Reviewed:
    """Accept the steps that are done, and commit those that the branch lacks."""
    repository = _usable_repository(gate.root)
    run_id = await journal.read(_run_id)
    target = _target(repository, branch, run_id)
    command = f"git commit, one a step, on {target.ref}"
    action = Action("commit", [Command(command, confined=False)], command)
    decision = await gate.admit_own(action, None, f"accept by {by}")
    if not decision.allowed:
        raise CockpitError(decision.reason)
    receipt = await journal.write(verdicts.accept, ids, by)
    with TemporaryDirectory(prefix="cockpit-") as scratch:
        beside = replace(repository, index=Path(scratch, "index"))
        built = await journal.read(_build, folder, gate.root, beside, target, receipt.steps)
    if built.commits:
        for (step, attempt), result in built.results.items():
            journal.add(edits.set_committed, step, attempt, result)
        await journal.commit()
        _advance(repository, target, built)
        made = f"{by} made {count(len(built.commits), 'commit')}"
        journal.emit(Notice(f"{made} on {branch or 'HEAD'}, up to {built.commits[-1].hash[:12]}"))
    return replace(receipt, refused=built.refused, remarks=built.remarks, commits=built.commits)


def _usable_repository(root: Path) -> Repository:
    try:
        repository = Repository.around(root)
    except GitError as error:
        raise CockpitError(f"cannot commit: {error}") from None
    try:
        repository.run("var", "GIT_AUTHOR_IDENT")
        repository.run("var", "GIT_COMMITTER_IDENT")
    except GitError:
        raise CockpitError("cannot commit: set user.name and user.email in git") from None
    return repository


def _run_id(db: Db) -> str:
    header = runs.header(db)
    return hashlib.sha256(f"{header.created_at} {header.folder}".encode()).hexdigest()[:12]


def _target(repository: Repository, name: str | None, run_id: str) -> _Branch:
    """The current branch, or else a new one, or one that this run has committed to before."""
    if name is None:
        if operation := repository.unfinished_operation():
            raise CockpitError(f"a {operation} is under way: finish it, or give --branch")
        ref = "HEAD"
    elif len(name.encode(errors="replace")) > MAX_BRANCH_BYTES:
        raise UsageError(f"the branch's name is longer than {MAX_BRANCH_BYTES} bytes")
    elif not repository.is_branch_name(name):
        raise UsageError(f"“{one_line(name, 80)}” is not a name that git allows for a branch")
    elif repository.is_checked_out(ref := f"refs/heads/{name}"):
        raise UsageError(f"the branch {name} is checked out; --commit alone commits where you are")
    tip = repository.tip(ref)
    start = tip or repository.tip("HEAD")
    committed = _committed(repository, start, run_id) if start else {}
    if name is not None and tip and not committed:
        raise UsageError(f"there is already a branch {name}; choose a new name")
    return _Branch(ref, tip, start, committed)


def _committed(repository: Repository, start: str, run_id: str) -> dict[str, int]:
    trailer = f"{_TRAILER}: {run_id}"
    log = repository.text("rev-list", "--reverse", "--format=%B", f"--grep={trailer}", start, "--")
    found = re.findall(rf"^\s*{trailer}/(S\d+)/(\d+)$", log, re.MULTILINE)
    return {step: int(attempt) for step, attempt in found}


def _build(
    db: Db, folder: RunFolder, root: Path, beside: Repository, target: _Branch, ids: Sequence[str]
) -> _Built:
    """Make the commits, in the order in which the steps changed files."""
    header, run_id, successes = runs.header(db), _run_id(db), reviews.successes(db)
    history, trees = History(folder, root), Trees(beside)
    beside.run("read-tree", target.start or "--empty")
    files = beside.entries()
    built = _Built(dict(files), files)
    known = history.outside_workspace(edits.everything(db))
    known, built.remarks = _committable(known, ids, history, beside)
    record = Record(db, folder, root, Ending(header.status))
    chosen = {each.step.id: each for each in verdicts.summaries(record, ids)}
    results = by_step(in_result(known))
    due: dict[str, NewCommit] = {}
    for id in dict.fromkeys([*results, *ids]):
        if id not in chosen or id not in successes or target.committed.get(id) == successes[id]:
            continue
        result = results.get(id, [])
        earlier = edits.committed(db, id, target.committed.get(id))
        try:
            entries = trees.apply(_change_between(db, history, earlier, result), files)
        except (Conflict, OSError) as error:
            built.refused[id] = f"not committed: {getattr(error, 'strerror', None) or error}"
            continue
        if entries:
            for path, entry in entries.items():
                if entry:
                    files[path] = entry
                else:
                    del files[path]
            message = _message(chosen[id], header.goal, f"{run_id}/{id}/{successes[id]}")
            due[id] = NewCommit(message, entries)
            built.results[id, successes[id]] = result
    for id, hash in zip(due, beside.commit(target.start, list(due.values())), strict=True):
        built.commits.append(Commit(id, hash, due[id].message.partition("\n")[0]))
    return built


def _committable(
    known: Sequence[Edit], ids: Collection[str], history: History, repository: Repository
) -> tuple[list[Edit], list[str]]:
    """The edits of these steps that belong in a commit, and a remark on each file that does not."""
    wanted, top = set(ids), repository.top
    own = [edit for edit in known if edit.step in wanted]
    paths = {edit.path: history.path(edit.path) for edit in own}
    names = {
        name: str(path.relative_to(top)) for name, path in paths.items() if path.is_relative_to(top)
    }
    ignored = repository.ignored(names.values())
    ignored |= {path for path in names.values() if ".git" in path.lower().split("/")}
    why = {name: "it lies outside the repository" for name in paths if name not in names}
    why |= {name: "git ignores it" for name, in_git in names.items() if in_git in ignored}
    remarks = [f"{name} is left out of the commits: {reason}" for name, reason in why.items()]
    return [edit for edit in own if edit.path not in why], remarks


def _change_between(
    db: Db, history: History, earlier: Sequence[Edit], result: Sequence[Edit]
) -> Change:
    """The change from a step's committed result, if it has one, to its present one."""
    kept = set(earlier) & set(result)
    kept |= {edit for edit in earlier if edit.author}  # A hand edit is never taken back.
    taken_back = history.load(db, (edit for edit in earlier if edit not in kept))
    return [*reverse(taken_back), *history.load(db, (edit for edit in result if edit not in kept))]


def _message(each: StepSummary, goal: str, trailer: str) -> str:
    goal, source = one_line(goal), one_line(each.step.source)
    first_line = one_line(each.summary.partition("\n")[0])
    subject = first_line or each.words or (f"{source}: {goal}" if source else goal)
    paragraphs = [one_line(_as_prose(subject), _SUBJECT_WIDTH)]
    if (whole := _as_prose(each.summary)) not in ("", paragraphs[0]):
        paragraphs.append(whole)
    paragraphs.append(f"Task: {goal}")
    paragraphs += (_as_prose(f"{by} mended {path} by hand.") for path, by in each.mended.items())
    text = visible(calls.redact_text("\n\n".join(paragraphs)))
    return f"{text}\n\n{_TRAILER}: {trailer}\n"


def _as_prose(text: str) -> str:
    """The text on one line, in quotation marks if it would otherwise mean something to git."""
    line = one_line(text)
    return f"“{line}”" if _MEANS_MORE.match(line) else line


def _advance(repository: Repository, target: _Branch, built: _Built) -> None:
    """Move the branch to the last commit, unless somebody else has moved it meanwhile."""
    move = ["update-ref", "-m", "cockpit accept", target.ref, built.commits[-1].hash]
    if target.ref != "HEAD":
        repository.run(*move, target.tip or "")
        return
    # The index goes first: a kill then leaves the changes staged, and a second try commits them.
    staged = repository.entries()
    try:
        entries = Trees(repository).carry_over(staged, built.before, built.after)
    except Conflict as conflict:
        raise CockpitError(f"accepted, but nothing was committed: {conflict}") from None
    repository.stage(entries)
    try:
        repository.run(*move, target.tip or "")
    except GitError:
        repository.stage({path: staged.get(path) for path in entries})
        raise
    repository.run("update-index", "-q", "--refresh", check=False)
