"""How the screen draws a question, a cell and a candidate."""

from textual.content import Content

from cockpit.tui.widgets import small
from harness import Finding
from harness.core.questions import Question
from harness.research.table.cells import Cell, CellState, Mark, Row

_STYLES = {
    CellState.FOUND: "",
    CellState.UNSURE: small.WARNING,
    CellState.UNSUPPORTED: small.BAD,
    CellState.NOT_MENTIONED: small.FAINT,
    CellState.NOT_READ: f"italic {small.FAINT}",
}
_MARK_STYLES = {Mark.REVIEWED: small.HUMAN, Mark.OUTDATED: f"bold {small.BAD}"}
_AUTHORS = {"offline": "read offline", "model": "by the model"}
DOT = " · "


def kind(question: Question) -> str:
    """Its choices or its type, whether that was named or inferred."""
    return "|".join(question.choices) or question.type


def question_text(asked: Question) -> Content:
    return small.joined(
        [
            small.styled_text(asked.id, f"bold {small.ACTIVE}"),
            small.line(asked.wording, "bold"),
            small.line(f"[{kind(asked)}]", small.FAINT),
        ],
        " ",
    )


def short(cell: Cell) -> Content:
    """The cell on one line: its mark, its content or label, and its notes."""
    style = _STYLES[cell.state]
    mark = small.styled_text(cell.mark, _MARK_STYLES.get(cell.mark, style))
    notes = (small.styled_text(f"({note})", small.FAINT) for note in cell.notes)
    return small.joined([mark, small.line(cell.content or cell.label, style), *notes], " ")


def standing(row: Row, cell: Cell) -> Content:
    """Its state, who gave it, and whether it has been checked."""
    parts = [small.styled_text(cell.label, _STYLES[cell.state] or small.GOOD)]
    if cell.state != CellState.NOT_READ and cell.by != "person":
        parts.append(small.styled_text(_AUTHORS[cell.by], small.FAINT))
    if cell.review:
        parts.append(small.line(cell.review, small.HUMAN))
    if cell.outdated:
        parts.append(small.styled_text(cell.outdated, f"bold {small.BAD}"))
    if row.exclusion:
        parts.append(small.line(f"excluded: {row.exclusion.note}", small.HUMAN))
    elif row.step.reason and cell.state == CellState.NOT_READ:
        parts.append(small.line(row.step.reason, small.FAINT))
    return small.joined(parts, DOT)


def found(row: Row) -> Content:
    """What a source said, on one line: its values, or else its best quote."""
    answered = [cell for cell in row.cells if cell.values]
    quoted = [cell for cell in row.cells if cell.findings]
    if not answered and quoted:
        answered = [max(quoted, key=lambda c: (c.state == CellState.FOUND, c.findings[0].score))]
    return small.joined(map(short, answered or row.cells[:1]), DOT)


def candidate(finding: Finding) -> Content:
    quote = small.line(finding.quote, small.FAINT if finding.value else "")
    return small.joined([small.line(finding.value, "bold"), quote])
