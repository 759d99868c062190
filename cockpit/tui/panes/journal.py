"""A numbered table of the journal as a list. Only the rows near the view are kept in memory."""

from array import array
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.content import Content

from cockpit.tui import styled
from cockpit.tui.feed import Frame
from cockpit.tui.threads import Reloader, read_run
from cockpit.tui.widgets.rows import Rows
from harness import Run

T = TypeVar("T")
_SCAN = 1000
_KEPT = 1000
_ROOMY = 60


class JournalPane(Rows[int], Generic[T]):
    """Lists records by their numbers, which run from 1. A search or a filter scans them all."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("f", "filter", "filter")]
    FILTERS: ClassVar[Sequence[str]]

    def __init__(self, run: Run, id: str) -> None:
        super().__init__(id)
        self.run = run
        self.filter = ""
        self._records: dict[int, T] = {}
        self._passed, self._scanned = array("q"), 0
        self._blanks = False
        self._loading = Reloader(self, self._load)

    def read(self, run: Run, after: int, limit: int) -> Sequence[T]:
        raise NotImplementedError

    async def unfiltered(self) -> Sequence[int] | None:
        """The numbers to list when there is no search or filter, if they need no scan."""
        return None

    def passes(self, record: T, filter: str) -> bool:
        raise NotImplementedError

    def text(self, record: T) -> str:
        """What a search looks through."""
        raise NotImplementedError

    def line(self, record: T) -> Content:
        raise NotImplementedError

    def inspect(self, record: T) -> None:
        raise NotImplementedError

    @property
    def caption(self) -> Content:
        behind = self.rows and not self.following
        return styled.joined(
            [
                styled.text(self.filter and f"only {self.filter}", styled.WARNING),
                super().caption,
                styled.key("end", "follows") if behind else Content(),
            ]
        )

    def margin(self, time: str, step: str | None) -> Content:
        """A narrow pane gives the time's room to the words."""
        clock = styled.clock(time) if self.size.width >= _ROOMY else Content()
        return styled.joined(
            [clock, styled.text((step or "").ljust(self.id_width), styled.FAINT)], " "
        )

    def draw(self, row: int, width: int) -> Content:
        if row in self._records:
            return self.line(self._records[row])
        self._blanks = True
        self._loading.ask()
        return Content()

    def open(self, row: int) -> None:
        if row in self._records:
            self.inspect(self._records[row])

    def follow(self, frame: Frame) -> None:
        self.id_width = styled.id_width(len(frame.steps))
        self.catch_up()

    def catch_up(self) -> None:
        if self.display:
            self._loading.ask()

    def forget(self) -> None:
        """Read the rows again, since some have changed."""
        self.reread()
        self.search_changed()

    def reread(self) -> None:
        """Read the rows in view again. The list itself stays as it is."""
        self._records, self._blanks = {}, True

    async def fill(self) -> None:
        await self._loading.first_load()

    def on_show(self) -> None:
        self.catch_up()

    def search_changed(self) -> None:
        self._passed, self._scanned = array("q"), 0
        self.catch_up()

    def action_filter(self) -> None:
        cycle = ["", *self.FILTERS, ""]
        self.filter = cycle[cycle.index(self.filter) + 1]
        self.search_changed()

    async def _load(self) -> None:
        passed = self._passed
        rows = None if self.search_text or self.filter else await self.unfiltered()
        if rows is None:
            scan = partial(self._scan, self._scanned, self.filter, self.search_text.casefold())
            found, scanned = await read_run(self.run, scan)
            if passed is not self._passed:
                return
            passed.extend(found)
            self._scanned += scanned
            if scanned == _SCAN:
                self._loading.ask()
                if not self.following and not (passed and passed[-1] >= (self.current or 0)):
                    return  # The row under the cursor may be yet to come.
            rows = passed[:]
        await self._fetch(rows)
        if self._blanks:
            self._blanks = False
            self.redraw()
        self.place(rows)

    def _scan(self, after: int, filter: str, search_text: str, run: Run) -> tuple[list[int], int]:
        records = self.read(run, after, _SCAN)
        found = [
            number
            for number, record in enumerate(records, after + 1)
            if (not filter or self.passes(record, filter))
            and (not search_text or search_text in self.text(record).casefold())
        ]
        return found, len(records)

    async def _fetch(self, rows: Sequence[int]) -> None:
        page = self.app.size.height
        top = len(rows) - page if self.following else self.top
        near = rows[max(0, top - (0 if self.following else page)) : top + 2 * page]
        if len(self._records) > _KEPT:
            self._records = {n: self._records[n] for n in near if n in self._records}
        if missing := [number for number in near if number not in self._records]:
            records = self._records
            records |= await read_run(self.run, partial(self._read_all, missing))

    def _read_all(self, numbers: Sequence[int], run: Run) -> dict[int, T]:
        if (span := numbers[-1] - numbers[0] + 1) <= 2 * len(numbers):
            return dict(enumerate(self.read(run, numbers[0] - 1, span), numbers[0]))
        return {number: self.read(run, number - 1, 1)[0] for number in numbers}
