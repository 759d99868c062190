"""How questions, cells and quotes look, in the table, in review and in the event log."""

from textual.content import Content

from cockpit.tui import styled
from harness import Finding
from harness.core.questions import Question
from harness.gate.wording import plain_reason
from harness.research.results import Cell, CellState, Row

_STYLES = {
    CellState.FOUND: "",
    CellState.UNSURE: styled.WARNING,
    CellState.UNSUPPORTED: styled.BAD,
    CellState.NOT_MENTIONED: styled.FAINT,
    CellState.NOT_READ: f"italic {styled.FAINT}",
}
_DOUBTFUL = (CellState.UNSURE, CellState.UNSUPPORTED)
_AUTHORS = {"offline": "read offline", "model": "by the model"}
DOT = " · "


def kind(question: Question) -> str:
    """Its choices or its type, whether that was named or inferred."""
    return "|".join(question.choices) or question.type


def question(asked: Question) -> Content:
    return styled.joined(
        [
            styled.text(asked.id, f"bold {styled.ACTIVE}"),
            styled.line(asked.wording, "bold"),
            styled.line(f"[{kind(asked)}]", styled.FAINT),
        ],
        " ",
    )


def short(cell: Cell) -> Content:
    """Its values or else its best quote, after a mark for a review or a doubt."""
    words = cell.answer or (cell.findings[0].quote if cell.findings else cell.label)
    shown = _mark(cell) + styled.line(words, _STYLES[cell.state])
    if cell.caveat and words != cell.label:
        shown += styled.text(f" ({cell.caveat})", styled.FAINT)
    return shown


def _mark(cell: Cell) -> Content:
    if cell.outdated:
        return styled.text("! ", f"bold {styled.BAD}")
    if cell.reviewed:
        return styled.text("✓ ", styled.HUMAN)
    if cell.state in _DOUBTFUL:
        return styled.text("? ", _STYLES[cell.state])
    return Content()


def standing(row: Row, cell: Cell) -> Content:
    """Its state, who gave it, and whether it has been checked."""
    parts = [styled.text(cell.label, _STYLES[cell.state] or styled.GOOD)]
    if cell.state != CellState.NOT_READ and cell.by != "person":
        parts.append(styled.text(_AUTHORS[cell.by], styled.FAINT))
    if correction := cell.correction:
        verb = "set" if cell.by == "person" else "confirmed"
        parts.append(styled.line(f"{verb} by {correction.decided_by}", styled.HUMAN))
    if cell.outdated:
        parts.append(styled.text(cell.outdated, f"bold {styled.BAD}"))
    if row.exclusion:
        parts.append(styled.line(f"excluded: {row.exclusion.note}", styled.HUMAN))
    elif row.step.reason and cell.state == CellState.NOT_READ:
        parts.append(styled.line(plain_reason(row.step.reason), styled.FAINT))
    return styled.joined(parts, DOT)


def found(row: Row) -> Content:
    """What a source said, on one line: its values, or else its best quote."""
    answered = [cell for cell in row.cells if cell.values]
    quoted = [cell for cell in row.cells if cell.findings]
    if not answered and quoted:
        answered = [max(quoted, key=lambda c: (c.state == CellState.FOUND, c.findings[0].score))]
    return styled.joined(map(short, answered or row.cells[:1]), DOT)


def candidate(finding: Finding) -> Content:
    quote = styled.line(finding.quote, styled.FAINT if finding.value else "")
    return styled.joined([styled.line(finding.value, "bold"), quote])
