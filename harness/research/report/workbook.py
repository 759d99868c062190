"""A research run as a workbook: the table, the evidence for each cell, a summary and coverage."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path

from harness.core.documents import flagged, original
from harness.core.questions import Question, ValueType
from harness.core.states import StepState
from harness.core.text import one_line
from harness.journal.research.evidence import Finding, Item
from harness.reporting import coverage, xlsx
from harness.reporting.blocks import Banner
from harness.reporting.xlsx import Entry, Jump, Sheet, SheetColumn, Style
from harness.research import values
from harness.research.followup import layout as followup_layout
from harness.research.report import layout
from harness.research.report.data import Report
from harness.research.report.table import excerpt
from harness.research.table.cells import Cell, CellState, Mark, Row, doubt_of
from harness.sources.listing.find import is_url

_LEGEND = (
    "Click a locator for its quote, and a source for the original."
    " Green: reviewed by a person. Amber: unsure. White: not reviewed."
)
_AUTHORS = {"offline": "offline search", "model": "model", "person": "person"}
_QUANTITIES = ("date", "duration", "number", "money")
_SECOND_COLUMNS = {"duration": "in days", "money": "currency"}
_REMARKS: dict[str, Callable[[Cell], str]] = {
    "caveat": lambda cell: cell.caveats[0] if _plain_value(cell) else "",
    "working": lambda cell: cell.working,
}
_STYLES: dict[Mark, Style] = {
    Mark.DOUBTFUL: "unsure",
    Mark.OUTDATED: "unsure",
    Mark.REVIEWED: "reviewed",
}
_EVIDENCE_COLUMNS = (
    SheetColumn("Question", 28),
    SheetColumn("Value", 20),
    SheetColumn("Quote", 64),
    SheetColumn("Locator", 12),
    SheetColumn("State", 13),
    SheetColumn("Given by", 26),
    SheetColumn("Reviewed", 22),
    SheetColumn("Note", 24),
)


def render(report: Report, root: Path, folder: Path | None) -> bytes:
    """Make the workbook, to be saved in `folder` if known. The sources' paths start at `root`."""
    sheets = _Sheets(report, root, folder)
    table, evidence = sheets.table_and_evidence()
    followups = followup_layout.sheets(report.followups, report.place)
    rows = [sheets.rows(question) for question in report.grid.questions if question.needs_model]
    rest = [evidence, sheets.summary(), sheets.coverage(), *followups]
    return xlsx.render(layout.title(report), [table, *rows, *rest])


class _Sheets:
    def __init__(self, report: Report, root: Path, folder: Path | None) -> None:
        self._report, self._root, self._folder = report, root, folder
        self._questions = report.grid.questions
        self._rows = report.grid.in_step_order
        longest = max((len(report.name(row.step.source)) for row in self._rows), default=0)
        self._naming = [
            SheetColumn("Step", 8),
            SheetColumn("Source", min(max(longest + 2, 12), 38)),
        ]
        self._remarks = {
            question: [
                name
                for name, remark in _REMARKS.items()
                if any(map(remark, report.grid.column(question)))
            ]
            for question in self._questions
        }
        self._banners = [block for block in layout.blocks(report) if isinstance(block, Banner)]

    def table_and_evidence(self) -> tuple[Sheet, Sheet]:
        """Make both sheets together, since each cell of the table links to a row of evidence."""
        table: list[list[Entry | str]] = []
        evidence: list[list[Entry | str]] = []
        for row in self._rows:
            if row.exclusion:
                continue
            names = self._names(row)
            entries = names.copy()
            for question, cell in zip(self._questions, row.cells, strict=True):
                entries.append(_entry(question, cell))
                if question.type in _SECOND_COLUMNS:
                    entries.append(_second_entry(question.type, _plain_value(cell)))
                entries += (_REMARKS[name](cell) for name in self._remarks[question])
                if cell.findings or cell.values or cell.reviewed:
                    entries.append(_link(cell, len(evidence)))
                    evidence += ([*names, *rest] for rest in _evidence(question, cell))
                else:
                    entries.append("")
            table.append([*entries, *self._review(row)])
        notes: list[Banner | str] = [*self._headline(), *self._spot_checks(), _LEGEND]
        if len(table) + len(evidence) > xlsx.MOST_LINKS:
            notes.append("The last rows may lack links: a sheet holds 65,530. Filter Evidence.")
        return (
            Sheet("Table", notes, list(self._table_columns()), table, frozen=2),
            Sheet("Evidence", self._banners, [*self._naming, *_EVIDENCE_COLUMNS], evidence),
        )

    def rows(self, question: Question) -> Sheet:
        """A line for each row, or entry of a list, that the sources give to a question."""
        fields = self._report.grid.fields(question)
        columns = [*self._naming, SheetColumn("Row", 7)]
        for field in fields:
            columns.append(SheetColumn(field.name, 16 if field.type in _QUANTITIES else 36))
            if field.type in _SECOND_COLUMNS:
                columns.append(SheetColumn(f"{field.name} {_SECOND_COLUMNS[field.type]}", 11))
        columns += [SheetColumn("Caveat", 28), SheetColumn("State", 24)]
        columns += [SheetColumn("Quote", 64), SheetColumn("Locator", 12)]
        names = {row.step.id: self._names(row) for row in self._rows}
        lines = []
        for listed in sorted(self._report.grid.items(question), key=lambda e: int(e.step.id[1:])):
            item = listed.item
            line = [*names[listed.step.id], Entry("", Decimal(listed.number))]
            for field in fields:
                value = listed.parts.get(field.name, "")
                entry = Entry(value, style="unsure" if item.doubt else "plain")
                line.append(_typed(entry, field.type, value))
                if field.type in _SECOND_COLUMNS:
                    line.append(_second_entry(field.type, value))
            quotes = "\n".join(finding.quote for finding in item.findings)
            locators = "\n".join(finding.locator for finding in item.findings)
            lines.append([*line, item.caveat, listed.remarks, quotes, locators])
        notes: list[Banner | str] = [*self._headline(), question.heading]
        return Sheet(f"{question.id} rows", notes, columns, lines, frozen=2)

    def summary(self) -> Sheet:
        """Each question with the count of its answers, and how right they are."""
        report = self._report
        columns = [SheetColumn("No.", 8), SheetColumn("Question", 40), SheetColumn("Sources", 50)]
        columns.append(SheetColumn("How right", 50))
        rows = [
            [q.label, q.wording, report.grid.tally(q), layout.how_right(report, q)]
            for q in self._questions
        ]
        readings = report.evidence.readings
        notes: list[Banner | str] = [*self._banners]
        if readings:
            notes.append(layout.method(readings))
        if report.selection:
            notes += (f"{stage}: {number:,}" for stage, number in report.selection.rows)
            notes.append(report.selection.stopping)
        return Sheet("Summary", notes, columns, rows)

    def coverage(self) -> Sheet:
        """Every source, with what became of it and why."""
        notes: list[Banner | str] = [*self._headline()]
        if self._report.left_out:
            notes.append(layout.left_out(self._report))
        rows = []
        for row in self._rows:
            outcome, why = self._outcome(row)
            style: Style = "plain" if outcome == "read" else "warning"
            rows.append([*self._names(row), Entry(outcome, style=style), why])
        columns = [*self._naming, SheetColumn("Outcome", 16), SheetColumn("Why", 80)]
        return Sheet("Coverage", notes, columns, rows)

    def _spot_checks(self) -> list[str]:
        results = self._report.accuracy
        return [f"{q.label}: {results[q.id].sentence}" for q in self._questions if q.id in results]

    def _headline(self) -> list[Banner]:
        """The report's banners. The first also counts the sources that were not simply read."""
        first, *others = self._banners
        outcomes = Counter(self._outcome(row)[0] for row in self._rows)
        if outcomes.keys() - {"read"}:
            counts = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.items())
            first = replace(first, text=f"{first.text} ({counts}; see Coverage)")
        return [first, *others]

    def _outcome(self, row: Row) -> tuple[str, str]:
        step = row.step
        if row.exclusion:
            return "excluded", f"{row.exclusion.note} (by {row.exclusion.decided_by})".lstrip()
        if step.state == StepState.FAILED:
            return "failed", step.reason
        if step.screened_out:
            return "screened out", step.reason
        if step.state == StepState.SKIPPED:
            return "skipped", coverage.state_text(step)
        if step.state != StepState.DONE:
            return coverage.state_text(step), ""
        gaps = [self._report.gaps.get(step.id), step.reason]
        cells = list(zip(self._questions, row.cells, strict=True))
        if unread := [question.id for question, cell in cells if cell.state == CellState.NOT_READ]:
            gaps.append(f"not read for {', '.join(unread)}")
        if skimmed := [question.id for question, cell in cells if cell.skimmed]:
            gaps.append(f"skimmed for {', '.join(skimmed)}")
        why = "; ".join(filter(None, gaps))
        return "read in part" if why else "read", why

    def _names(self, row: Row) -> list[Entry | str]:
        source = row.step.source
        place = original(source, self._report.works.get(row.step.id))
        link = self._path_to(place) if place and not is_url(place) else place or None
        name = flagged(self._report.name(source), row.step.id in self._report.evidence.retracted)
        return [row.step.id, Entry(name, link=link)]

    def _path_to(self, source: str) -> Path:
        """A file's path from the workbook, or its full path if no folder holds them both."""
        file = (self._root / source).absolute()
        if self._folder and self._folder.parts[:2] == file.parts[:2]:
            return Path(os.path.relpath(file, self._folder))
        return file

    def _table_columns(self) -> Iterator[SheetColumn]:
        yield from self._naming
        for question in self._questions:
            cells = self._report.grid.column(question)
            longest = max((len(_shown(question, cell)) for cell in cells), default=0)
            width = min(max(longest + 3, 18), 44)
            yield SheetColumn(one_line(question.heading, 200), width)
            if question.type in _SECOND_COLUMNS:
                yield SheetColumn(f"{question.label} {_SECOND_COLUMNS[question.type]}", 11)
            yield from (
                SheetColumn(f"{question.label} {name}", 26) for name in self._remarks[question]
            )
            yield SheetColumn(f"{question.label} quote", 14)
        yield from (SheetColumn("Unsure", 14), SheetColumn("Reviewed", 14))

    def _review(self, row: Row) -> list[str]:
        """The row's unsure questions and its reviewed ones, so that nothing rests on colour."""
        styles = {q.id: _style(cell) for q, cell in zip(self._questions, row.cells, strict=True)}
        return [
            ", ".join(id for id, style in styles.items() if style == wanted)
            for wanted in ("unsure", "reviewed")
        ]


def _evidence(question: Question, cell: Cell) -> Iterator[list[Entry | str]]:
    """A row for each quote of each of a cell's items, or one row where there is none."""
    for item in cell.items or [Item(findings=cell.findings)]:
        value = Entry(item.text, style=_style(cell))
        quotes: Sequence[Finding | None] = item.findings or [None]
        for finding in quotes:
            yield [
                one_line(question.heading, 200),
                value if item.caveat else _typed(value, question.type, item.value),
                finding.quote if finding else Entry("no quote", style="faint"),
                finding.locator if finding else "",
                cell.label,
                cell.model or _AUTHORS[cell.by],
                _reviewed(cell),
                _note(cell, item, finding),
            ]


def _note(cell: Cell, item: Item, finding: Finding | None) -> str:
    note = cell.correction.note if cell.correction else ""
    if finding and finding.claim not in cell.answer and not note:
        note = f"The model's reading: {finding.claim}"
    doubt = doubt_of(item) if cell.items else cell.doubt
    working = item.working and f"computed: {item.working}"
    is_kept = finding and cell.by == "person" and finding.by != "person"
    origin = f"quote chosen by the {_AUTHORS[finding.by]}" if finding and is_kept else ""
    return "; ".join(filter(None, [doubt, working, note, origin]))


def _reviewed(cell: Cell) -> str:
    if not cell.correction:
        return "no"
    text = f"{cell.review} on {cell.correction.time[:10]}"
    return f"{text}; {cell.outdated}" if cell.outdated else text


def _link(cell: Cell, evidence_row: int) -> Entry:
    """A cell's locator, as a link to its evidence.

    The value itself is no link, since LibreOffice does not wrap the text of one.
    """
    if not cell.findings:
        return Entry("no quote", link=Jump("Evidence", evidence_row))
    best = cell.findings[0]
    place = best.locator + "".join(f" ({note})" for note in (*cell.limits, cell.staleness) if note)
    return Entry(place, link=Jump("Evidence", evidence_row, tip=best.quote))


def _shown(question: Question, cell: Cell) -> str:
    """A cell's bare content, so that a column can be filtered. Its style shows its mark."""
    if cell.lacks_value(question):
        return "passage only"
    if cell.state == CellState.UNSUPPORTED or not cell.content:
        return cell.text
    if cell.state == CellState.MATCHED:
        return f"{excerpt(cell.quote)} ({cell.state})"
    return _plain_value(cell) or cell.answer or excerpt(cell.quote)


def _plain_value(cell: Cell) -> str:
    """Its value, if it has just one. Its caveat then stands in a column beside it."""
    is_plain = len(cell.items) == 1 and cell.state != CellState.UNSUPPORTED
    return cell.items[0].value if is_plain else ""


def _style(cell: Cell) -> Style:
    return _STYLES.get(cell.mark, "plain" if cell.content else "faint")


def _quantity(type: ValueType, value: str) -> str:
    """A date, duration, number or amount in normal form. Other words give ''."""
    return value if type in _QUANTITIES and values.normalise(type, value) == value else ""


def _entry(question: Question, cell: Cell) -> Entry:
    entry = Entry(_shown(question, cell), style=_style(cell))
    return _typed(entry, question.type, _plain_value(cell))


def _typed(entry: Entry, type: ValueType, value: str) -> Entry:
    """Give an entry the date or the number that `value` is, if it is one."""
    if type == "duration" or not (normal := _quantity(type, value)):
        return entry
    match values.comparable(type, normal):
        case date() as day:  # A month or a year alone is its first day, shown without the rest.
            return replace(entry, value=day, number_format="yyyy-mm-dd"[: len(normal)])
        case Decimal() as number:
            return replace(entry, value=number, number_format=_number_format(type, number))
    return entry


def _number_format(type: ValueType, number: Decimal) -> str:
    """Show all its decimals, and group its thousands unless it might be a year."""
    whole = "#,##0" if type == "money" or abs(number) >= 10_000 else "0"
    decimals = len(f"{number:f}".partition(".")[2])
    if decimals and type == "money":
        decimals = max(decimals, 2)
    return f"{whole}.{'0' * decimals}" if decimals else whole


def _second_entry(type: ValueType, value: str) -> Entry | str:
    """A duration in days, by which it sorts, or an amount's currency."""
    if not (normal := _quantity(type, value)):
        return ""
    if type == "money":
        return values.currency(normal)
    days = values.comparable(type, normal)
    return Entry("", Decimal(f"{days:.6g}")) if isinstance(days, Decimal) else ""
