"""The audit log: every verdict of the gate, what it allowed as well as what it stopped."""

from collections.abc import Sequence

from textual.content import Content

from cockpit.tui import styled
from cockpit.tui.feed import Frame
from cockpit.tui.modals.dialog import Dialog
from cockpit.tui.panes.journal import JournalPane
from cockpit.tui.widgets.pager import labelled
from cockpit.words import describe_audit
from harness import AuditRow, Run
from harness.events import Approval
from harness.gate.wording import plain_reason, plain_rules

_STYLES = {
    "allowed": styled.GOOD,
    "approved": styled.HUMAN,
    "asks": styled.WARNING,
    "denied": styled.BAD,
}


class AuditPane(JournalPane[AuditRow]):
    EMPTY = "The gate has judged nothing yet."
    FILTERS = ("asked", "denied")

    def follow(self, frame: Frame) -> None:
        if frame.has(Approval):
            self.forget()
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
        verdict = styled.text(kind.ljust(8), _STYLES[kind])
        return styled.joined(
            [self.margin(record.time, record.step), verdict, styled.line(words)], " "
        )

    def inspect(self, record: AuditRow) -> None:
        effects = (
            ", ".join(f"{name} {value}" for name, value in effect.items()).removeprefix("kind ")
            for effect in record.effects
        )
        facts = {
            "time": styled.clock(record.time, "%Y-%m-%d %H:%M:%S").plain,
            "step": record.step,
            "tool": record.tool,
            "effects": "\n".join(effects),
            "verdict": record.verdict,
            "why": plain_rules(record.rules),
            "answer": record.decided_by and f"{describe_audit(record)[0]} by {record.decided_by}",
            "reason": plain_reason(record.reason),
        }
        blocks = [labelled(name, value) for name, value in facts.items() if value]
        self.app.push_screen(Dialog(f"Verdict {record.id}", blocks))
