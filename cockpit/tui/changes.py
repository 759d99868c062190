"""A task's steps over the diff of the chosen one, with a key for each verdict."""

import re
from collections.abc import Callable, Iterator
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content

from cockpit.tui.run.controls import Corrector
from cockpit.tui.run.feed import Frame
from cockpit.tui.run.plan import StepView
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.dialog import Choice, InputDialog
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.pager import Block, Pager, listing, paragraph
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.workers import Reloader, attempt, read_run, show_error
from cockpit.words import steps_by
from harness import CockpitError, Run, StepState
from harness import events as ev
from harness.api.screen import changed_lines
from harness.core.text import count, visible, visible_line
from harness.task.review.receipts import Reviewed, StepChange

_REJECT = Choice("r", "reject", "What is wrong with it?")
_COMMIT = Choice("c", "commit", "A new branch's name, or nothing for the current branch")
_COMMIT_OPTIONS = ("--squash", "--no-verify")
_REVIEW_STYLES = {"accepted": styled.GOOD, "rejected": styled.BAD, "flagged": styled.WARNING}
_CHANGES_A_RESULT = (
    ev.StepFinished,
    ev.StepReviewed,
    ev.SteeringApplied,
    ev.RunReviewed,
    ev.RunFinished,
    ev.Verification,
)


class DiffView(Pager, can_focus=False):
    """The chosen step's diff. The list above it has the focus, and scrolls it."""

    _sought = ""

    def seek(self, text: str) -> None:
        """Mark this text wherever it stands, and scroll to the first place."""
        self._sought = text
        self._go_to_sought()
        self.refresh()

    def on_pager_laid_out(self) -> None:
        self._go_to_sought()

    def _go_to_sought(self) -> None:
        if sought := self._sought.casefold():
            found = (y for y, line in enumerate(self.lines) if sought in line.plain.casefold())
            self.scroll_to(y=max(0, next(found, 0) - 2), animate=False)

    def marked(self, line: Content) -> Content:
        if not self._sought:
            return line
        return line.highlight_regex(f"(?i){re.escape(self._sought)}", style="reverse")


class ChangesPane(Rows[StepChange]):
    """Lists the steps that have a result. Only a key moves the cursor."""

    EMPTY = "No step has finished yet."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "accept", "accept"),
        Binding("r", "reject", "reject"),
        Binding("m", "apply", "apply to mend"),
        Binding("t", "recheck", "recheck"),
        Binding("c", "commit", "commit"),
        Binding("space", "page(1)", "scroll"),
        Binding("b", "page(-1)", show=False),
        Binding("enter", "open", show=False),
        Binding("slash", "search", "search"),
    ]

    def __init__(self, run: Run, corrector: Corrector, id: str) -> None:
        super().__init__(id)
        self.following = False
        self.diff = DiffView()
        self._run, self._corrector = run, corrector
        self._diff_of: StepChange | None = None
        self._judging: set[str] = set()  # Steps whose verdict has not been read back yet.
        self._loading = Reloader(self, self.fill, rest=4)
        self._diffing = Reloader(self, self._load_diff)
        self._changed_lines: dict[str, str] | None = None  # Read only once there is a search.
        self._searching = Reloader(self, self._load_changed_lines)

    def follow(self, frame: Frame) -> None:
        self.id_width = styled.id_width(len(frame.steps))
        if self.display and frame.has(*_CHANGES_A_RESULT):
            self._loading.ask()

    async def fill(self) -> None:
        changes = await read_run(self._run, Run.changes)
        was_empty = not self.rows
        self.show([change for change in changes if _has_ended(change) or change.review])
        if was_empty:
            self._go_to_unreviewed(0)
        if self.search_text:
            self._searching.ask()

    def search_changed(self) -> None:
        if not self.search_text:
            self._changed_lines = None
        elif self._changed_lines is None:
            self._changed_lines = {}
            self._searching.ask()
        self.diff.seek(self.search_text)
        super().search_changed()

    async def _load_changed_lines(self) -> None:
        self._changed_lines = await read_run(self._run, changed_lines)
        self.search_changed()

    def type_into_search(self, event: events.Key | events.Paste) -> bool:
        is_taken = super().type_into_search(event)
        if is_taken and not self.typing:
            act(self, self._searching.caught_up)  # The next key is meant for what it finds.
        return is_taken

    def on_captioned(self) -> None:
        if self.current != self._diff_of:
            self._diffing.ask()
            self.refresh_bindings()

    async def _load_diff(self) -> None:
        previous, change = self._diff_of, self.current
        self._diff_of = change
        if not (previous and change and previous.step.id == change.step.id):
            self.diff.clear()  # One step's diff must not stand under another's name.
        blocks = await read_run(self._run, lambda run: [*_details(run, change)]) if change else []
        if change == self.current:
            self.diff.show(blocks)
        else:
            self._diff_of = None
            self._diffing.ask()

    @property
    def caption(self) -> Content:
        left = sum(map(self._needs_review, self.rows))
        return styled.joined([styled.text(f"{left:,} to review", styled.FAINT), super().caption])

    def follow_index(self) -> int:
        return -1  # No row: the cursor must not be carried to another step just before a verdict.

    def identity(self, row: StepChange) -> str:
        return row.step.id

    def words(self, row: StepChange) -> str:
        about = [row.step.id, _name(row), row.result, row.review, row.summary, *row.files]
        return " ".join([*about, (self._changed_lines or {}).get(row.step.id, "")])

    def draw(self, row: StepChange, width: int) -> Content:
        id = styled.text(row.step.id.ljust(self.id_width), styled.FAINT)
        left = styled.joined([styled.mark(row.step.state), id, styled.line(_name(row))], " ")
        word = row.review or row.result
        state = styled.text(word, _REVIEW_STYLES.get(word, styled.FAINT))
        return styled.spread(left, state, width)

    def open(self, row: StepChange) -> None:
        self.app.push_screen(StepView(self._run, row.step))

    def action_page(self, by: int) -> None:
        self.diff.action_page(by)

    def _needs_review(self, change: StepChange) -> bool:
        return _has_ended(change) and not change.review and change.step.id not in self._judging

    def _go_to_unreviewed(self, start: int) -> None:
        for index in [*range(start, len(self.rows)), *range(start)]:
            if self._needs_review(self.rows[index]):
                self.go(index)
                return

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        change = self.current
        if action == "accept":
            return bool(change and _has_ended(change) and change.step.state == StepState.DONE)
        if action == "apply":
            return bool(change and _has_ended(change) and change.step.state == StepState.FAILED)
        if action in ("reject", "recheck"):
            return bool(change and _has_ended(change))
        return super().check_action(action, parameters)

    async def _review(self, verdict: Callable[[Run], Reviewed]) -> Reviewed:
        """Give a verdict, after those before it, and show the steps as it has left them."""
        receipt = await self._corrector.correct(verdict)
        await self.fill()
        for remark in receipt.remarks:
            self.notify(visible(remark), severity="warning", markup=False)
        return receipt

    def action_accept(self) -> None:
        assert self.current
        id = self.current.step.id

        async def accept() -> None:
            try:
                await self._review(lambda run: run.accept(id))
            finally:
                self._judging.discard(id)

        self._judging.add(id)
        self._go_to_unreviewed(self.cursor)
        attempt(self, accept)

    def action_reject(self) -> None:
        assert self.current
        id, title = self.current.step.id, f"Reject {self.current.step.id} {_name(self.current)}"

        async def reject(reason: str) -> None:
            _raise_if_refused(await self._review(lambda run: run.reject(reason, id)))
            self._go_to_unreviewed(self.cursor)

        words = "Its files are put back, and it is done again with your reason as guidance."
        self.app.push_screen(InputDialog(title, [paragraph(words)], _REJECT, reject))

    def action_apply(self) -> None:
        assert self.current
        id = self.current.step.id

        async def apply() -> None:
            _raise_if_refused(await self._review(lambda run: run.apply(id)))
            self._diffing.ask()
            self.notify(f"The diff of {id} is in your files. Mend them; t then rechecks it.")

        attempt(self, apply)

    def action_recheck(self) -> None:
        assert self.current
        id = self.current.step.id

        async def recheck() -> None:
            receipt = await self._review(lambda run: run.recheck(id))
            self._diffing.ask()  # A hand edit changes the diff, though the row may not change.
            _raise_if_refused(receipt)
            self.notify(f"{id} has no check to pass." if receipt.unchecked else f"{id} passed.")

        self.notify(f"Checking {id}…")
        attempt(self, recheck)

    def action_commit(self) -> None:
        async def commit(typed: str) -> None:
            branch = " ".join(word for word in typed.split() if word not in _COMMIT_OPTIONS)
            receipt = await self._review(lambda run: _commit_accepted(run, branch, typed.split()))
            made = f"Made {count(len({made.hash for made in receipt.commits}), 'commit')}"
            where = f" on {branch}. Go to it with: {receipt.switch}" if receipt.switch else "."
            self.notify(visible(made + where), markup=False)
            if receipt.refused:
                show_error(self, _refusals(receipt))

        words = paragraph(
            "Each accepted step becomes a git commit, with its summary."
            " Add --squash for one commit, or --no-verify to skip the hooks."
        )
        self.app.push_screen(InputDialog("Commit the accepted steps", [words], _COMMIT, commit))


def _commit_accepted(run: Run, branch: str, typed: list[str]) -> Reviewed:
    if not run.select("accepted"):
        raise CockpitError("no step has been accepted yet; `a` accepts the chosen one")
    squash, no_verify = (option in typed for option in _COMMIT_OPTIONS)
    return run.accept(
        "accepted", commit=True, branch=branch or None, squash=squash, no_verify=no_verify
    )


def _has_ended(change: StepChange) -> bool:
    return change.step.state in (StepState.DONE, StepState.FAILED) and change.step.redo is None


def _name(change: StepChange) -> str:
    return change.step.source or change.step.title


def _details(run: Run, change: StepChange) -> Iterator[Block]:
    if change.summary:
        yield paragraph(change.summary)
    if change.step.state == StepState.FAILED:
        yield paragraph(visible_line(change.step.reason), styled.BAD)
    if diff := run.diff(change.step.id):
        yield from listing(diff, "diff")
    else:
        yield paragraph(f"{change.step.id} leaves no change.", styled.FAINT)


def _refusals(receipt: Reviewed) -> str:
    grouped = steps_by(receipt.refused)
    return "; ".join(f"{steps}: {visible_line(why)}" for why, steps in grouped.items())


def _raise_if_refused(receipt: Reviewed) -> None:
    if receipt.refused:
        raise CockpitError(_refusals(receipt))
