"""The report, as it would be if the run ended now."""

from datetime import datetime

from textual.content import Content

from cockpit.tui import ink
from cockpit.tui.feed import Frame
from cockpit.tui.threads import Reloader, look
from cockpit.tui.widgets.bordered import Captioned
from cockpit.tui.widgets.pager import Pager, Passage
from cockpit.tui.widgets.prose import markdown
from harness import Run, Status


class ReportPane(Pager):
    """Writing it can mean ranking everything, so a live run's is written only when it is opened."""

    def __init__(self, run: Run, id: str) -> None:
        super().__init__([Passage(ink.text("Writing the report…", ink.FAINT))], id)
        self.caption = Content()
        self._run = run
        self._status: Status | None = None
        self._loading = Reloader(self, self._load)

    def follow(self, frame: Frame) -> None:
        was, self._status = self._status, frame.status
        if self.display and was != frame.status and not frame.status.alive:
            self._loading.ask()

    def on_show(self) -> None:
        self._loading.ask()

    async def _load(self) -> None:
        alive = self._status and self._status.alive
        self.show(await look(self._run, lambda run: markdown(run.report())))
        self.caption = ink.text(f"as of {datetime.now():%H:%M:%S}" if alive else "", ink.FAINT)
        self.post_message(Captioned(self, self.caption))
