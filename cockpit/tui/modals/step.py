"""One step: where it stands and why, its note, its findings and its events."""

import re
from collections.abc import Iterator

from cockpit.tui import event_text, styled
from cockpit.tui.modals.dialog import Dialog
from cockpit.tui.threads import Reloader, read_run
from cockpit.tui.widgets.markup import markdown
from cockpit.tui.widgets.pager import GAP, Block, PagerText, heading, labelled
from harness import Run, Step, StepState
from harness.gate.wording import plain_reason


class StepView(Dialog):
    def __init__(self, run: Run, step: Step) -> None:
        super().__init__(f"{step.id} {step.title}", [*_facts(step)])
        self._run, self._step = run, step

    def on_mount(self) -> None:
        Reloader(self, self._load).ask()

    async def _load(self) -> None:
        step = self._step
        self.pager.show(
            await read_run(self._run, lambda run: [*_facts(step), *_history(run, step)])
        )


def _facts(step: Step) -> Iterator[Block]:
    yield labelled("state", styled.mark(step.state) + " " + step.state.replace("_", " "))
    if step.reason:
        style = styled.BAD if step.state == StepState.FAILED else ""
        yield labelled("reason", styled.text(plain_reason(step.reason), style))
    attempts = str(step.attempts) if step.attempts > 1 else ""
    facts = {"source": step.source, "tags": ", ".join(step.tags), "attempts": attempts}
    yield from (labelled(name, value) for name, value in facts.items() if value)


def _history(run: Run, step: Step) -> Iterator[Block]:
    if summary := run.summaries().get(step.id):
        yield labelled("summary", styled.line(summary))
    # A note's title and source are shown already. A research step's note lists its findings.
    if notes := [attempt.note for attempt in run.attempts(step.id) if attempt.note]:
        yield from (GAP, *markdown(re.sub(r"\A# .*(\n\nSource: .*)?", "", notes[-1])))
    if events := run.events(step=step.id):
        yield from (GAP, heading("Events"))
    for event in events:
        kind, words = event_text.columns(event)
        yield PagerText(words, styled.clock(event.time) + " " + kind + " ")
