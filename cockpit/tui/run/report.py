"""The report, as it would be if the run ended now."""

from datetime import datetime

from textual.content import Content

from cockpit.tui.run.feed import Frame
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.pager import Pager, markdown, paragraph
from cockpit.tui.widgets.small import Captioned
from cockpit.tui.widgets.workers import LoadsWhenShown, Reloader, read_run
from harness import Run, Status


class ReportPane(LoadsWhenShown, Pager):
    """Shows the report. That can be slow, so a live run's is written only when the tab opens."""

    def __init__(self, run: Run, id: str) -> None:
        super().__init__([paragraph("Writing the report…", styled.FAINT)], id)
        self.caption = Content()
        self._run = run
        self._status: Status | None = None
        self._loading = Reloader(self, self._load)

    def follow(self, frame: Frame) -> None:
        was, self._status = self._status, frame.status
        if self.display and was != frame.status and not frame.status.alive:
            self._loading.ask()

    async def _load(self) -> None:
        alive = self._status and self._status.alive
        self.show(await read_run(self._run, lambda run: markdown(run.report())))
        self.caption = styled.text(
            f"as of {datetime.now():%H:%M:%S}" if alive else "", styled.FAINT
        )
        self.post_message(Captioned(self, self.caption))
