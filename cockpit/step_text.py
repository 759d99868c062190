"""All of one step in words, for `cockpit show` and the screen. Any of it may be untrusted text."""

from collections.abc import Iterator
from typing import NamedTuple

from harness import StepDetail
from harness.core.text import one_line


class Section(NamedTuple):
    heading: str
    text: str
    syntax: str = "text"


def facts(detail: StepDetail) -> dict[str, str]:
    step = detail.step
    found = {
        "state": step.state.replace("_", " "),
        "cause": (step.cause or "").replace("_", " "),
        "reason": step.reason,
        "source": step.source,
        "tags": ", ".join(step.tags),
        "summary": detail.summary,
    }
    return {name: one_line(value) for name, value in found.items() if value}


def sections(detail: StepDetail) -> list[Section]:
    """What there is to read, in the order in which it happened."""
    found = [
        Section("Attempts", "\n".join(_attempts(detail))),
        *_cells(detail),
        Section("Turns", "\n".join(_turns(detail))),
        Section("Diff", detail.diff, "diff"),
    ]
    found = [section for section in found if section.text]
    for when, checks in (("Check", detail.checks), ("At the end, check", detail.ending_checks)):
        for checked in checks:
            result = "passed" if checked.passed else "failed"
            found.append(Section(f"{when} {result}: {one_line(checked.name)}", checked.output))
    return found


def _attempts(detail: StepDetail) -> Iterator[str]:
    for attempt in detail.attempts:
        state = (attempt.state or "not finished").replace("_", " ")
        model = f" ({attempt.model})" if attempt.model else ""
        reason = f": {attempt.reason}" if attempt.reason else ""
        yield one_line(f"{attempt.number}. {state}{model}{reason}")


def _turns(detail: StepDetail) -> Iterator[str]:
    for turn in detail.turns:
        yield f"{turn.number}. {turn.summary}{' (failed)' if turn.ok is False else ''}"
        if turn.said.strip():
            yield f"   said: {one_line(turn.said)}"
        if turn.ok is False and not turn.reason:
            yield from (f"   {line}" for line in turn.output.splitlines())
        elif result := one_line(turn.reason or turn.output, 200):
            yield f"   {result}"


def _cells(detail: StepDetail) -> Iterator[Section]:
    if not detail.table:
        return
    for row in detail.table.rows:
        for question, cell in zip(detail.table.questions, row.cells, strict=True):
            quotes = (f"{finding.locator}: “{finding.quote}”" for finding in cell.findings)
            lines = [one_line(line) for line in (cell.text, cell.doubt, *quotes) if line]
            yield Section(one_line(f"{question.id} {question.wording}"), "\n".join(lines))
