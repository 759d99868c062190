"""Finished runs whose steps a person accepts, rejects and commits, with each command killed."""

import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from functools import partial

from harness import Run
from tests.haul.diffs import Diffs
from tests.haul.person import Person
from tests.haul.process import RESUME
from tests.haul.scene import CHECK

_REASON = "tick it more neatly"
_REJECT = ("reject", "S02", "--reason", _REASON)
_REAPPLY = (*RESUME, "--reapply")
_BRANCH = ("--branch", "ticks")
_COMMANDS = {
    "commit": [("accept", "S01"), _REJECT, RESUME, ("accept", "--commit")],
    "branch": [("accept", "S01", *_BRANCH), ("accept", *_BRANCH)],  # The second adds to a branch.
    "squash": [("accept", "--commit", "--squash")],
}
_HOOKED = "Seen-by: the hook"


class Reviewer(Person):
    """Gives each command again until it is acknowledged. `verdicts` has their word, by step."""

    def __init__(self, scene, rng, whims=0):
        super().__init__(scene, rng, whims=0)
        self._to_do = list(_COMMANDS[scene.name])
        self.verdicts, self.committed = {}, set()

    def next_command(self, last):
        if last and last.command == _REJECT and last.after.intents:
            return self._rng.choice([_REJECT, _REAPPLY])
        return self._to_do[0] if self._to_do else None

    def saw(self, life):
        command, is_over = life.command, life.code >= 0
        if command == _REJECT:
            # A second `reject` would be refused if the first got as far as its record.
            is_over |= any(row.verb == "rejected" for row in life.after.reviews)
            self.reopened["S02"] = 1
        if not is_over or command == _REAPPLY:
            return
        del self._to_do[0]
        if command == _REJECT:
            self.verdicts["S02"] = "rejected"
        elif command[0] == "accept":
            steps = ["S01"] if "S01" in command else [step.id for step in life.after.steps]
            self.verdicts |= dict.fromkeys(steps, "accepted")
            if {"--commit", "--branch"} & set(command):
                self.committed.update(steps)


def a_verdict_stands(life):
    journal = life.after
    if not life.is_loop and life.code > 0:
        yield f"`{life.command[0]}` exited with {life.code}: {life.output[-300:]}"
    for (step, verb), times in Counter((row.step, row.verb) for row in journal.reviews).items():
        if times > 1:
            yield f"{step} was {verb} {times} times"
    with Run.open(life.scene.folder) as run:
        shown = {change.step.id: (change.review, change.reviewed_by) for change in run.changes()}
        guidance = list(run.plan().guidance)
    redone = {attempt.step for attempt in journal.attempts if attempt.number > 1 and attempt.state}
    for step, verdict in life.person.verdicts.items():
        if verdict == "rejected" and step in redone:
            if guidance.count(_REASON) != 1:
                yield f"{step} was redone with the guidance {guidance}"
        elif shown[step] != (verdict, Run.by):
            yield f"{step} was {verdict}, and is now shown as {shown[step]}"
        elif verdict == "rejected" and life.ended:
            yield f"{step} was rejected, and the run has ended without a redo"


def each_step_is_committed_once(life):
    if life.command[0] != "accept":
        return
    git = partial(_git, life.scene.project)
    log = git("log", "--all", "--topo-order", "--format=%x00%B%x01", "--name-only")
    commits, sources = Counter(), {step.id: step.source for step in life.after.steps}
    for commit in log.split("\0")[1:-1]:  # The last is the person's own.
        message, files = commit.split("\1")
        steps = sorted(re.findall(r"Cockpit-Step: \w+/(S\d+)/\d+", message))
        commits.update(steps)
        if files.split() != [sources[id] + end for id in steps for end in ("", ".d/made", ".old")]:
            yield f"the commit of {steps} holds {files.split()}"
        if message.count(_HOOKED) != life.scene.has_hook:
            yield f"the hook has seen the commit of {steps} {message.count(_HOOKED)} times"
        if len(steps) != (len(sources) if "--squash" in life.command else 1):
            yield f"`{' '.join(life.command)}` made a commit of {steps}"
    accepted = {row.step for row in life.after.reviews if row.verb == "accepted"}
    for step in sorted({*commits, *life.person.committed}):
        if commits[step] != 1:
            yield f"{step} is committed {commits[step]} times"
        elif step not in accepted:
            yield f"{step} is committed, and nobody has accepted it"
    # A kill between the index and the branch leaves the steps' changes staged, until the next try.
    staged = git("diff", "--cached", "--name-only").split()
    if "notes" not in staged or (life.code == 0 and staged != ["notes"]):
        yield f"the person had staged their notes, and now {staged} are staged"
    if life.scene.name == "branch" and git("rev-list", "--count", "HEAD") != "1\n":
        yield "--branch has moved HEAD"


class Reviews(Diffs):
    person = Reviewer
    promises = (*Diffs.promises, a_verdict_stands, each_step_is_committed_once)

    @property
    def has_hook(self):
        return self.name != "branch"

    @property
    def moment(self):
        return "intents" if self.name == "commit" else "reviews"


def _git(project, *arguments):
    command = ["git", "-c", "diff.renames=false", "-c", "commit.gpgSign=false", *arguments]
    return subprocess.run(command, cwd=project, check=True, capture_output=True, text=True).stdout


@contextmanager
def _finished(name, place, rng, size=2):
    scene = Reviews.at(name, place, rng, sees="os.rename")
    scene.write_parts(["part01", "part02", "part04"][:size])
    git = partial(_git, scene.project)
    git("init", "--template=")
    with (scene.project / ".git" / "config").open("a") as config:
        config.write("[user]\nname = Reviewer\nemail = reviewer@example.com\n")
    git("add", ".")
    git("commit", "--no-verify", "-m", "Start")
    if scene.has_hook:
        hook = scene.project / ".git" / "hooks" / "commit-msg"
        hook.parent.mkdir()
        hook.write_text(f'#!/bin/sh\necho "{_HOOKED}" >> "$1"\n')
        hook.chmod(0o755)
    (scene.project / "notes").write_text("The person's own work.\n")
    git("add", "notes")
    with scene.task(scene.script(), checks=(CHECK,), allow=("write:**",)) as run:
        assert run.start().wait().status == "candidate_ready"
    yield scene


commit = partial(_finished, "commit")
branch = partial(_finished, "branch")
squash = partial(_finished, "squash")
