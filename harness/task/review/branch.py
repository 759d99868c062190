"""The branch that accepted steps go to: choosing it, its commits' messages, and moving it."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.changes.change import Conflict
from harness.changes.git import GitError, Repository
from harness.changes.tree import Entries, Trees
from harness.core.errors import CockpitError, UsageError
from harness.core.text import one_line, visible
from harness.journal import runs
from harness.journal.database import Db
from harness.journal.task import reviews
from harness.task import calls
from harness.task.summary import StepSummary

_TRAILER = "Cockpit-Step"
_SUBJECT_WIDTH, _NAME_WIDTH = 72, 44
# How a line begins that git, or a later `accept`, would take for a trailer, a comment or a patch.
_MEANS_MORE = re.compile(rf"(?i)({_TRAILER}|Task|[\w-]+-by) ?:|#|---|diff -|Index: ")

MAX_BRANCH_BYTES = 250  # Git names a file after it, with `.lock` added, and a name has 255.


class Messages:
    """Writes the messages for the steps' present results. `attempts` has these, by step."""

    def __init__(self, db: Db) -> None:
        header = runs.header(db)
        run_id = hashlib.sha256(f"{header.created_at} {header.folder}".encode()).hexdigest()[:12]
        self._goal, self._trailer = one_line(header.goal), f"{_TRAILER}: {run_id}"
        self.attempts = reviews.successes(db)

    def committed(self, repository: Repository, tip: str) -> dict[str, int]:
        """By step, the attempt whose result the commits up to `tip` hold."""
        search = ("rev-list", "--reverse", "--format=%B", f"--grep={self._trailer}", tip, "--")
        found = re.findall(rf"(?m)^\s*{self._trailer}/(S\d+)/(\d+)$", repository.text(*search))
        return {step: int(attempt) for step, attempt in found}

    def of(self, steps: Sequence[StepSummary]) -> str:
        """The message of a commit that holds these steps."""
        if len(steps) == 1:
            subject, whole = self._subject(steps[0]), _as_prose(steps[0].summary)
            body = "" if whole in subject else whole
        else:
            subject = one_line(_as_prose(self._goal), _SUBJECT_WIDTH)
            body = "\n".join(f"- {self._subject(each)}" for each in steps)
        mends = (f"{by} mended {path} by hand." for s in steps for path, by in s.mended.items())
        paragraphs = [subject, body, f"Task: {self._goal}", *map(_as_prose, mends)]
        text = visible(calls.redact_text("\n\n".join(filter(None, paragraphs))))
        ids = (each.step.id for each in steps)
        return f"{text}\n\n" + "".join(f"{self._trailer}/{id}/{self.attempts[id]}\n" for id in ids)

    def _subject(self, each: StepSummary) -> str:
        """One short line, which names the step's file however much else is cut."""
        source = one_line(each.step.source)
        name = source if len(source) <= _NAME_WIDTH else f"…{source[1 - _NAME_WIDTH :]}"
        words = one_line(each.summary.partition("\n")[0]) or each.words
        if not words:
            words = f"{name}: {self._goal}" if name else self._goal
        subject = one_line(_as_prose(words), _SUBJECT_WIDTH)
        if name in subject or source in subject:
            return subject
        return f"{one_line(_as_prose(words), _SUBJECT_WIDTH - len(name) - 3)} ({name})"


def _as_prose(text: str) -> str:
    """The text on one line, in quotation marks if it would otherwise mean something to git."""
    line = one_line(text)
    return f"“{line}”" if _MEANS_MORE.match(line) else line


@dataclass(frozen=True, slots=True)
class Branch:
    """Where the commits go. `tip` is None until `ref` exists, and `start` is the first's parent.

    `committed` has, by step, the attempt whose result the branch already holds.
    """

    repository: Repository
    ref: str
    tip: str | None
    start: str | None
    committed: dict[str, int]

    def advance(self, commit: str, before: Entries, after: Entries) -> None:
        """Move to a commit whose files are `after`, unless somebody else has moved it meanwhile."""
        repository = self.repository
        move = ["update-ref", "-m", "cockpit accept", self.ref, commit, self.tip or ""]
        if self.ref != "HEAD":
            repository.run(*move)
            return
        # The index goes first: a kill then leaves the changes staged, for a second try to commit.
        staged = repository.entries()
        try:
            entries = Trees(repository).carry_over(staged, before, after)
        except Conflict as conflict:
            raise CockpitError(f"accepted, but nothing was committed: {conflict}") from None
        repository.stage(entries)
        try:
            repository.run(*move)
        except GitError:
            repository.stage({path: staged.get(path) for path in entries})
            raise
        repository.run("update-index", "-q", "--refresh", check=False)

    def switch_command(self, root: Path, *, rewritten: bool) -> str:
        """A command that takes the checkout to this branch, and keeps all that is uncommitted."""
        repository, name = self.repository, shlex.quote(self.ref.removeprefix("refs/heads/"))
        head = "HEAD" if repository.tip("HEAD") else repository.empty_tree()
        staged = repository.run("diff-index", "--cached", head, "--")
        added = repository.run("diff-tree", "-r", "--diff-filter=A", head, self.ref, "--")
        if not (staged or added or rewritten):
            return f"git switch --merge {name}"
        # `switch` refuses in these cases. The files have the changes, so only the index needs them.
        git = "git" if root == repository.top else f"git -C {shlex.quote(str(repository.top))}"
        ref = shlex.quote(self.ref)
        stage = f"{git} diff-tree --binary {head} {ref} | {git} apply --cached -3"
        return f"{stage} && git symbolic-ref HEAD {ref}"


def find(root: Path, name: str | None, messages: Messages) -> Branch:
    """The current branch, or else a new one, or one that this run has committed to before."""
    repository = _usable_repository(root)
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
    committed = messages.committed(repository, start) if start else {}
    if name is not None and tip and not committed:
        raise UsageError(f"there is already a branch {name}; choose a new name")
    return Branch(repository, ref, tip, start, committed)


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
