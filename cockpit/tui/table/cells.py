"""How the screen draws a question, a cell and a candidate."""

from textual.content import Content

from cockpit.tui.widgets import styled
from harness import Finding, Item
from harness.core.questions import Question
from harness.research.table.cells import Cell, CellState, Mark, Row, doubt_of

_STYLES = {
    CellState.FOUND: "",
    CellState.MATCHED: "",
    CellState.UNSURE: styled.WARNING,
    CellState.UNSUPPORTED: styled.BAD,
    CellState.NOT_MENTIONED: styled.FAINT,
    CellState.NOT_READ: f"italic {styled.FAINT}",
}
_MARK_STYLES = {Mark.REVIEWED: styled.HUMAN, Mark.OUTDATED: f"bold {styled.BAD}"}
DOT = " · "


def kind(question: Question) -> str:
    """Its choices or its type, whether that was named or inferred."""
    return "|".join(question.choices) or question.type


def question_text(asked: Question) -> Content:
    return styled.joined(
        [
            styled.line(f"{asked.id} {asked.name}", f"bold {styled.ACTIVE}"),
            styled.line(asked.wording, "bold"),
            styled.line(f"[{kind(asked)}]", styled.FAINT),
        ],
        " ",
    )


def short(cell: Cell) -> Content:
    """The cell on one line: its mark, its content or label, and its notes."""
    style = _STYLES[cell.state]
    mark = styled.text(cell.mark, _MARK_STYLES.get(cell.mark, style))
    notes = (styled.text(f"({note})", styled.FAINT) for note in cell.notes)
    return styled.joined([mark, styled.line(cell.content or cell.label, style), *notes], " ")


def item_text(item: Item, *, is_chosen: bool) -> Content:
    """One of a cell's several items, whole, with its working and any doubt."""
    doubt = doubt_of(item)
    parts = [
        styled.text(item.text, f"bold {styled.WARNING}" if is_chosen else ""),
        styled.text(item.working and f"computed: {item.working}", styled.FAINT),
        styled.text(doubt and f"? {doubt}", styled.BAD),
    ]
    return styled.joined(parts)


def standing(row: Row, cell: Cell) -> Content:
    """Its state, who gave it, and whether it has been checked."""
    style = styled.GOOD if cell.state == CellState.FOUND else _STYLES[cell.state]
    parts = [styled.text(cell.label, style)]
    if cell.doubt:
        parts.append(styled.line(cell.doubt, _STYLES[cell.state]))
    if cell.state != CellState.NOT_READ and cell.by != "person":
        author = "read offline" if cell.by == "offline" else f"by {cell.given_by}"
        parts.append(styled.line(author, styled.FAINT))
    if cell.review:
        parts.append(styled.line(cell.review, styled.HUMAN))
    parts.append(styled.text(cell.quote_origin, styled.FAINT))
    if cell.outdated and not cell.stale:  # The label says that it is stale.
        parts.append(styled.text(cell.outdated, f"bold {styled.BAD}"))
    if row.exclusion:
        parts.append(
            styled.line(f"excluded: {row.exclusion.note or 'no reason given'}", styled.HUMAN)
        )
    elif row.step.reason and cell.state == CellState.NOT_READ:
        parts.append(styled.line(row.step.reason, styled.FAINT))
    return styled.joined(parts, DOT)


def found(row: Row) -> Content:
    """What a source said, on one line: its values, or else its best quote."""
    answered = [cell for cell in row.cells if cell.values]
    quoted = [cell for cell in row.cells if cell.findings]
    if not answered and quoted:
        answered = [max(quoted, key=lambda cell: (not cell.doubt, cell.findings[0].score))]
    return styled.joined(map(short, answered or row.cells[:1]), DOT)


def candidate(finding: Finding) -> Content:
    quote = styled.line(finding.quote, styled.FAINT if finding.value else "")
    return styled.joined([styled.line(finding.value, "bold"), quote])
