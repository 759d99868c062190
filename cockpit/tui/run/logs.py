"""The event log and the audit log. Only the rows near the view are kept in memory."""

from array import array
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar, Generic, NamedTuple, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content

from cockpit.tui.run import event_text
from cockpit.tui.run.feed import Frame
from cockpit.tui.run.plan import StepView
from cockpit.tui.table import cells
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Dialog
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.pager import Block, labelled, listing
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.workers import LoadsWhenShown, Reloader, read_run
from cockpit.words import describe, describe_audit
from harness import AuditRow, Run, StepState
from harness import events as ev
from harness.events import Approval
from harness.gate.rules import plain_rules
from harness.research.table.cells import Row

T = TypeVar("T")
_SCAN_SIZE = 1000
_MOST_KEPT = 1000
_COLUMNS_FOR_TIME = 60
_CELL_CHANGES = (ev.RunFinished, ev.ColumnTaught, ev.CellCorrected)
_VERDICT_STYLES = {
    "allowed": styled.GOOD,
    "approved": styled.HUMAN,
    "asks": styled.WARNING,
    "denied": styled.BAD,
}


class LogPane(LoadsWhenShown, Rows[int], Generic[T]):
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
        """A row's time and step. A narrow pane leaves out the time."""
        clock = styled.clock(time) if self.size.width >= _COLUMNS_FOR_TIME else Content()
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

    def reread(self) -> None:
        """Read the rows in view again. The list itself stays as it is."""
        self._records, self._blanks = {}, True

    def search_changed(self) -> None:
        self._passed, self._scanned = array("q"), 0
        self.catch_up()

    def action_filter(self) -> None:
        cycle = ["", *self.FILTERS, ""]
        self.filter = cycle[cycle.index(self.filter) + 1]
        self.search_changed()
        act(self, self._loading.caught_up)

    def type_into_search(self, event: events.Key | events.Paste) -> bool:
        is_taken = super().type_into_search(event)
        if is_taken and not self.typing:
            act(self, self._loading.caught_up)  # The next key is meant for what it finds.
        return is_taken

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
            if scanned == _SCAN_SIZE:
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
        records = self.read(run, after, _SCAN_SIZE)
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
        if len(self._records) > _MOST_KEPT:
            self._records = {n: self._records[n] for n in near if n in self._records}
        if missing := [number for number in near if number not in self._records]:
            records = self._records
            records |= await read_run(self.run, partial(self._read_all, missing))

    def _read_all(self, numbers: Sequence[int], run: Run) -> dict[int, T]:
        if (span := numbers[-1] - numbers[0] + 1) <= 2 * len(numbers):
            return dict(enumerate(self.read(run, numbers[0] - 1, span), numbers[0]))
        return {number: self.read(run, number - 1, 1)[0] for number in numbers}


class LogEntry(NamedTuple):
    """An event, with the step's row of the table if the event says that a source is done."""

    event: ev.Event
    row: Row | None


class EventsPane(LogPane[LogEntry]):
    """Research has a line a step, until the detail is asked for. A task shows each call."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("d", "detail", "detail")]
    EMPTY = "Nothing has happened yet."
    FILTERS = ("problems", *event_text.TOPICS)

    def __init__(self, run: Run, id: str) -> None:
        super().__init__(run, id)
        self._detailed = run.job != "research"
        self._total = 0
        self._notable, self._looked_at = array("q"), 0

    def follow(self, frame: Frame) -> None:
        self._total = frame.snapshot.seq
        if frame.has(*_CELL_CHANGES):
            self.reread()
        super().follow(frame)

    def action_detail(self) -> None:
        self._detailed = not self._detailed
        self.catch_up()

    async def unfiltered(self) -> Sequence[int]:
        after, last = self._looked_at, self._total
        if self._detailed:
            return range(1, last + 1)
        if after < last:
            self._notable.extend(await read_run(self.run, lambda r: r.notable_events(after, last)))
            self._looked_at = last
        return self._notable[:]

    def read(self, run: Run, after: int, limit: int) -> Sequence[LogEntry]:
        return [LogEntry(event, _row(run, event)) for event in run.events(after, limit)]

    def passes(self, record: LogEntry, filter: str) -> bool:
        if filter == "problems":
            return event_text.is_problem(record.event)
        return isinstance(record.event, event_text.TOPICS[filter])

    def text(self, record: LogEntry) -> str:
        found = cells.found(record.row).plain if record.row else ""
        return " ".join([record.event.step or "", *describe(record.event), found])

    def line(self, record: LogEntry) -> Content:
        event, row = record
        columns: Sequence[Content] = event_text.columns(event)
        if row and isinstance(event, ev.StepFinished):
            # A reason on a finished step is a caveat, such as that it was read only in part.
            caveat = styled.line(event.reason, styled.WARNING)
            columns = [caveat, cells.found(row)]
        return styled.joined([self.margin(event.time, event.step), *columns], " ")

    def inspect(self, record: LogEntry) -> None:
        dialog = StepView(self.run, record.row.step) if record.row else _event_view(record.event)
        self.app.push_screen(dialog)


def _row(run: Run, event: ev.Event) -> Row | None:
    is_done = isinstance(event, ev.StepFinished) and event.state == StepState.DONE
    return run.row(event.step) if is_done and event.step and run.job == "research" else None


def _event_view(event: ev.Event) -> Dialog:
    fields = event.to_json() | {"time": styled.clock(event.time, "%Y-%m-%d %H:%M:%S").plain}
    title = f"Event {fields.pop('seq'):,}: {describe(event)[0]}"
    blocks: list[Block] = []
    for name, value in fields.items():
        words = ", ".join(value) if isinstance(value, list) else str(value)
        if "\n" in words:
            blocks += [labelled(name, "", 14), *listing(words, "text")]
        elif words:
            blocks.append(labelled(name, words, 14))
    return Dialog(title, blocks)


class AuditPane(LogPane[AuditRow]):
    """The gate's verdicts."""

    EMPTY = "The gate has judged nothing yet."
    FILTERS = ("asked", "denied")

    def follow(self, frame: Frame) -> None:
        if frame.has(Approval):
            self.reread()
            self.search_changed()
        super().follow(frame)

    def read(self, run: Run, after: int, limit: int) -> Sequence[AuditRow]:
        return run.audit(after, limit)

    def passes(self, record: AuditRow, filter: str) -> bool:
        if filter == "asked":
            return record.verdict == "needs_approval"
        return describe_audit(record)[0] == "denied"

    def text(self, record: AuditRow) -> str:
        return " ".join([record.step or "", *describe_audit(record)])

    def line(self, record: AuditRow) -> Content:
        kind, words = describe_audit(record)
        verdict = styled.text(kind.ljust(8), _VERDICT_STYLES[kind])
        return styled.joined(
            [self.margin(record.time, record.step), verdict, styled.line(words)], " "
        )

    def inspect(self, record: AuditRow) -> None:
        facts = {
            "time": styled.clock(record.time, "%Y-%m-%d %H:%M:%S").plain,
            "step": record.step,
            "tool": record.tool,
            "effects": "\n".join(map(_effect, record.effects)),
            "verdict": record.verdict,
            "why": plain_rules(record.rules),
            "answer": record.decided_by and f"{describe_audit(record)[0]} by {record.decided_by}",
            "reason": record.reason,
        }
        blocks = [labelled(name, value) for name, value in facts.items() if value]
        self.app.push_screen(Dialog(f"Verdict {record.id}", blocks))


def _effect(fields: Mapping[str, object]) -> str:
    named = (f"{name} {value}" for name, value in fields.items() if name != "kind")
    return ", ".join([str(fields["kind"]), *named])
