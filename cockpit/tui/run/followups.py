"""Follow-ups on the screen: asking one from the steering box, and showing the answers."""

from collections.abc import Iterator

from cockpit.tui.run.controls import Controls, Corrector
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, Dialog
from cockpit.tui.widgets.pager import GAP, Block, heading, labelled, paragraph
from cockpit.tui.widgets.small import TextInput
from cockpit.tui.widgets.workers import read_run
from harness import Followup, Run, UsageError
from harness.api.screen import defer_report

# The answer opens by itself, so its key is one that nobody types by chance.
_AS_COLUMN = Choice("ctrl+k", "make it a column")


class Followups:
    def __init__(self, box: TextInput, run: Run, controls: Controls, corrector: Corrector) -> None:
        self._box, self._run = box, run
        self._controls, self._corrector = controls, corrector

    async def ask(self, question: str) -> None:
        """Answer a question, or show the earlier answers if there is none. It runs in a worker."""
        box = self._box
        if not question:
            if not (earlier := await read_run(self._run, Run.followups)):
                raise UsageError("there is no follow-up yet; type a question after the ?")
            await self._show(earlier[::-1])
            return
        box.notify("Looking it up. You can go on meanwhile.")
        answer = await read_run(self._run, lambda run: _without_report(run, question))
        self._corrector.report_is_outdated()
        if box.app.focused is box and not box.text:
            await self._show([answer])
        else:
            box.notify(f"Follow-up {answer.id} is answered; a lone ? shows it.", timeout=20)

    async def _show(self, answers: list[Followup]) -> None:
        """Show answers, and offer to make the first one's question a column."""
        blocks = [block for answer in answers for block in _blocks(answer)]
        offer = _AS_COLUMN
        if len(answers) > 1:
            offer = Choice(offer.key, f"make {answers[0].id} a column")
        if await self._box.app.push_screen_wait(Dialog("Follow-up", blocks[:-1], [offer])):
            await self._controls.do(lambda run: run.steer(answers[0].instruction))


def _without_report(run: Run, question: str) -> Followup:
    defer_report(run)
    return run.followup(question)


def _blocks(answer: Followup) -> Iterator[Block]:
    from harness.research.followup import layout

    yield from (heading(f"{answer.id}. {answer.question}"), GAP)
    for warning in layout.warnings(answer):
        yield from (paragraph(warning, styled.WARNING), GAP)
    for claim in answer.claims:
        yield from (paragraph(layout.cited(answer, claim)), GAP)
    for position, figure in enumerate(answer.figures):
        yield from _cited(answer.figure_id(position), figure.text, layout.FIGURES_NOTE)
    for id, passage in answer.passages_by_id.items():
        yield from _cited(id, f"“{passage.quote}”", passage.place)
    yield from (paragraph(layout.method(answer), styled.FAINT), GAP)


def _cited(id: str, text: str, origin: str) -> list[Block]:
    return [labelled(id, text, 8), labelled("", styled.text(origin, styled.FAINT), 8), GAP]
