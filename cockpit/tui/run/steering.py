"""The steering box: a preview while an instruction is typed, and its receipt once it is sent."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Static

from cockpit.tui.run.feed import Frame
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.small import TextInput
from cockpit.tui.widgets.workers import Reloader, read_run
from harness import CockpitError, Instruction, Run, Step
from harness.core.text import as_typed

_NOTE_LINES = 3
_TYPING_SECONDS = 0.15
_REVISING_SECONDS = 1
_EXAMPLES = {
    "research": "prioritize …, skip …, ask …, any guidance, ? to follow up, / for commands",
    "task": "any guidance, skip …, redo …, or / for commands",
}
_VERBS = ("prioritize", "postpone", "skip", "unskip", "only", "redo")
_KEYWORDS = ("failed", "cause:", "text:")


COMMANDS = {
    "stop": "finish the steps in flight, then end with a partial report",
    "pause": "start no more steps until /resume",
    "resume": "go on with a paused or ended run",
    "unsteer": "take back instruction N, or the latest one",
    "budget": "set the budget: /budget 400k, or /budget 5usd",
    "review": "go through the table's cells, least sure first, or a task's changes",
    "screen": "include or exclude a review's records one by one, likeliest first",
    "failures": "group the failed steps by cause, and redo a group",
    "spot-check": "review a random sample, to learn how right a column is: /spot-check Q2",
    "accept": "accept the finished work",
    "reject": "reject the finished work: /reject REASON",
    "export": "write the report to a file, in the format of its name: /export table.xlsx",
    "help": "show the keys",
    "quit": "leave the screen",
}
FOLLOWUP = "a follow-up, answered from what is stored; a lone ? shows the earlier ones"

# A path such as /srv/docs may begin an instruction too.
_COMMAND = re.compile(r"/([a-z-]*)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


@dataclass
class InstructionEntered(Message):
    """An instruction, a follow-up or a slash command, for the run's screen to carry out."""

    text: str


class SteeringBox(TextInput):
    """The box itself, with completion and the history of what was sent."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "send", "steer", key_display="enter"),
        Binding("pageup", "screen.page(-1)", show=False),
        Binding("pagedown", "screen.page(1)", show=False),
    ]

    def __init__(self, placeholder: str) -> None:
        self.selectors: Sequence[str] = ()
        super().__init__(placeholder=placeholder)
        self.sent: list[str] = []
        self._back, self._draft = 0, ""

    def action_send(self) -> None:
        self.submit()

    def submit(self) -> None:
        if text := as_typed(self.text):
            self.sent.append(text)
            self.post_message(InstructionEntered(text))
        self._back = 0
        self.put("")

    def update_suggestion(self) -> None:
        self.suggestion = complete(self.text, self.selectors, COMMANDS)

    def on_key(self, event: events.Key) -> None:
        if event.key == "up" and self.cursor_at_first_line:
            self._recall(self._back + 1)
        elif event.key == "down" and self.cursor_at_last_line:
            self._recall(self._back - 1)
        else:
            return
        event.stop()

    def on_text_area_selection_changed(self) -> None:
        if self.cursor_at_end_of_text:
            self.update_suggestion()
        else:
            self.suggestion = ""

    def _recall(self, back: int) -> None:
        if 0 <= back <= len(self.sent):
            if not self._back:
                self._draft = self.text
            self._back = back
            self.put(self.sent[-back] if back else self._draft)


class SteeringPane(Container):
    """The box, over a line that has the preview of its text or the latest receipt."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.box = SteeringBox(_EXAMPLES[run.job])
        self.border_title = "Steer"
        self._run = run
        self._note = Static(id="note")
        self._frame: Frame | None = None
        self._previewing = Reloader(self, self._preview)
        self._revising = Reloader(self, self._revise)
        self._typing: Timer | None = None

    def compose(self) -> ComposeResult:
        yield Static("›", id="prompt")
        yield self.box
        yield self._note

    def follow(self, frame: Frame) -> None:
        last, self._frame = self._frame, frame
        if last is None:
            self.box.sent[:0] = [i.text for i in frame.snapshot.instructions if not i.operations]
        if last is None or len(last.steps) != len(frame.steps):
            self.box.selectors = _selectors(frame.steps)
        if last is None or last.due != frame.due or last.plan.revision != frame.plan.revision:
            self._revising.ask()
        if not self.box.text.strip():
            self._show_receipt()

    def on_text_area_changed(self) -> None:
        if self._typing:
            self._typing.stop()
        draft = as_typed(self.box.text)
        if not draft:
            self._show_receipt()
        elif is_command(draft) or is_followup(draft):
            self._say(styled.line(_explain(draft), styled.FAINT))
        else:
            self._typing = self.set_timer(_TYPING_SECONDS, self._previewing.ask)

    async def _preview(self) -> None:
        draft = as_typed(self.box.text)
        if not draft or is_command(draft) or is_followup(draft):
            return
        try:
            note = styled.line(
                await read_run(self._run, lambda run: run.preview(draft)), styled.ACTIVE
            )
        except CockpitError as error:
            note = styled.line(str(error), styled.BAD)
        if as_typed(self.box.text) == draft:
            self._say(note)

    async def _revise(self) -> None:
        """Keep the preview true as the run goes on. A draft still being typed gets its own."""
        draft = self.box.text
        await asyncio.sleep(_REVISING_SECONDS)
        if self.box.text == draft:
            await self._preview()

    def _show_receipt(self) -> None:
        given = self._frame.snapshot.instructions if self._frame else ()
        latest = next((row for row in reversed(given) if row.at is None or not row.queued), None)
        alive = bool(self._frame and self._frame.status.alive)
        self._say(_receipt(latest, alive) if latest else Content())

    def _say(self, note: Content) -> None:
        if note != self._note.content:
            width = max(20, self.app.size.width - 6)
            self._note.styles.height = max(1, min(_NOTE_LINES, len(note.wrap(width))))
            self._note.update(note, layout=False)


def _receipt(instruction: Instruction, alive: bool) -> Content:
    if instruction.queued:
        state = "queued" if alive else "queued until the run resumes"
        style, words = styled.WARNING, instruction.text
    else:
        state = "withdrawn" if instruction.withdrawn_at else "applied"
        style, words = styled.HUMAN, instruction.merge_note or ""
    return styled.text(f"#{instruction.id} {state}: ", style) + styled.line(words)


def is_command(text: str) -> bool:
    return bool(_COMMAND.fullmatch(text))


def is_followup(text: str) -> bool:
    return text.startswith(("?", "？"))


def split_command(text: str) -> tuple[str, str]:
    """A command's name and its argument."""
    name = text.split(maxsplit=1)[0]
    argument = text.removeprefix(name).lstrip(" ")
    return name[1:].lower(), as_typed(argument)


def _explain(text: str) -> str:
    """Say what a command or a follow-up that is being typed would do."""
    if is_followup(text):
        return FOLLOWUP
    name, _ = split_command(text)
    fitting = [command for command in COMMANDS if command.startswith(name)]
    if len(fitting) == 1:
        return f"/{fitting[0]}: {COMMANDS[fitting[0]]}"
    listed = " ".join(f"/{command}" for command in fitting or COMMANDS)
    return listed if fitting else f"there is no /{name}; there are {listed}"


def _selectors(steps: Iterable[Step]) -> list[str]:
    """The words that can name these steps: tags first, then folders and ids."""
    listed = list(steps)
    tags = sorted({tag for step in listed for tag in step.tags})
    parents = {step.source.rpartition("/")[0] for step in listed}
    folders = sorted({part for parent in parents for part in parent.split("/") if part})
    return [*tags, *folders, *(step.id for step in listed)]


def complete(typed: str, selectors: Sequence[str], commands: Iterable[str]) -> str:
    """Return the rest of the last word typed, or '' if there is nothing to suggest."""
    word = re.split(r"[\s,，、;；]", typed)[-1]
    if typed.startswith("/"):
        known = [f"/{name}" for name in commands] if word == typed else []
    elif len(word) < 2:
        return ""
    else:
        known = [*_VERBS] if word == typed else [*selectors, *_VERBS, *_KEYWORDS]
    rests = re.findall(f"(?i)\n{re.escape(word)}(.*)", "\n".join(["", *known]))
    return rests[0] if rests and all(rests) else ""
