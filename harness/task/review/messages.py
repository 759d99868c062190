"""The messages of a run's commits, and the trailers by which a branch tells which steps it has."""

import hashlib
import re
from collections.abc import Sequence

from harness.changes.git import Repository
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
