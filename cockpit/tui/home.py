"""This folder's runs, to pick one up or start another."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import click
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.reactive import reactive
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Label, Static

from cockpit.defaults import new_settings
from cockpit.tui.run.feed import Reloader, in_thread, spawn
from cockpit.tui.widgets import small
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.small import Bordered, Hints, TextInput
from cockpit.values import NUMBER
from harness import CockpitError, Run, Settings, Snapshot, UsageError


class Toggle(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "flip", show=False)]

    checked = reactive(False)

    def __init__(self, meaning: str, *, checked: bool) -> None:
        super().__init__()
        self._meaning, self.checked = meaning, checked

    def render(self) -> Content:
        box = small.styled_text(
            "[x]" if self.checked else "[ ]", "reverse" if self.has_focus else ""
        )
        return box + " " + small.styled_text(self._meaning, small.FAINT)

    def action_flip(self) -> None:
        self.checked = not self.checked

    def on_click(self) -> None:
        self.action_flip()


_BUDGET = ("Budget", "200k or 2usd; none if empty")
_FIELDS = {
    "research": {
        "goal": ("Question", "What do you want to know?"),
        "names": ("Sources", "files, folders, globs or URLs; this folder if empty"),
        "records": ("Records", "RIS, BibTeX or PubMed exports, beside the sources or alone"),
        "find": ("Find", "openalex, europepmc, arxiv or searxng=URL, to search there"),
        "query": ("Query", "a ; between queries; made from the question if empty"),
        "limit": ("Limit", "results for each query and service; 50 if empty"),
        "model": ("Model", "PROVIDER:NAME or offline; your default if empty"),
        "budget": _BUDGET,
        "screen": ("Screen", "what a source must satisfy; a ; between criteria"),
    },
    "task": {
        "goal": ("Task", "What is to be done?"),
        "names": ("Each", "globs, for one step a file; one step if empty"),
        "check": ("Check", "a command that passes when the work is right"),
        "model": ("Model", "PROVIDER:NAME; your default if empty"),
        "agent": ("Agent", "or claude, codex, gemini, opencode, vibe or a command"),
        "budget": _BUDGET,
    },
}


class Form(ModalScreen[Run | None]):
    AUTO_FOCUS = "#goal"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", show=False),
        Binding("enter", "start", show=False),
        Binding("ctrl+t", "other_job", show=False, priority=True),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._job, self._starting = "research", False
        self._frame, self._note = Container(classes="dialog"), Static(id="problem")
        self._entries = {name: TextInput(id=name) for name in _FIELDS["task"] | _FIELDS["research"]}
        self._labels = {name: Label() for name in self._entries}
        self._rows = {name: Horizontal(self._labels[name], e) for name, e in self._entries.items()}
        self._isolate = Toggle("each step works in a private view, and asks once", checked=True)
        self._split = Toggle("the model proposes the steps, for you to edit first", checked=False)
        self._skim = Toggle("a model reads only the best passages of long sources", checked=False)
        self._skim_row = Horizontal(Label("Skim"), self._skim)
        self._task_rows = [
            Horizontal(Label("Isolate"), self._isolate),
            Horizontal(Label("Split"), self._split),
        ]

    def compose(self) -> ComposeResult:
        keys = {"enter": "start", "tab": "next field", "^t": "research or task", "esc": "back"}
        with self._frame:
            yield from self._rows.values()
            yield self._skim_row
            yield from self._task_rows
            yield self._note
            yield Static(small.joined(small.key(*key) for key in keys.items()), classes="choices")

    def on_mount(self) -> None:
        self._label()

    def action_other_job(self) -> None:
        self._job = "task" if self._job == "research" else "research"
        self._label()

    def _label(self) -> None:
        self._frame.border_title = f"New {'task' if self._job == 'task' else 'research run'}"
        for name, row in self._rows.items():
            row.display = name in _FIELDS[self._job]
        self._skim_row.display = self._job == "research"
        for row in self._task_rows:
            row.display = self._job == "task"
        for name, (label, hint) in _FIELDS[self._job].items():
            self._labels[name].update(label)
            self._entries[name].placeholder = small.styled_text(hint)

    def on_text_input_submitted(self) -> None:
        self.action_start()

    def action_start(self) -> None:
        if not self._starting:
            self._starting = True
            self._note.update(small.styled_text("Finding the sources…", small.FAINT))
            spawn(self, self._start)

    async def _start(self) -> None:
        values = {name: text_input.text.strip() for name, text_input in self._entries.items()}
        isolate, split, skim = self._isolate.checked, self._split.checked, self._skim.checked
        try:
            self.dismiss(await in_thread(lambda: start(self._job, values, isolate, split, skim)))
        except (CockpitError, OSError) as error:
            self._starting = False
            self._note.update(small.line(str(error), small.BAD))


def start(job: str, values: Mapping[str, str], isolate: bool, split: bool, skim: bool) -> Run:
    settings = new_settings({name: values[name] for name in ("model", "budget") if values[name]})
    names = _names(values["names"])
    if job == "research":
        criteria = map(str.strip, re.split("[;\n]", values["screen"]))
        settings = replace(
            settings, screen=tuple(filter(None, criteria)), skim=skim or settings.skim
        )
        records = _names(values["records"])
        settings = _with_searches(settings, values)
        sources = names if names or records or settings.find else ["."]
        return Run.research(values["goal"], sources, records=records, settings=settings).detach()
    agent = values["agent"] or None
    if not settings.model and not agent:
        raise UsageError("a task needs a model or an agent")
    checks = (values["check"],) if values["check"] else ()
    settings = replace(settings, checks=checks, isolate=isolate, agent=agent)
    return Run.task(values["goal"], each=names, settings=settings, split=split).detach()


def _with_searches(settings: Settings, values: Mapping[str, str]) -> Settings:
    queries = map(str.strip, re.split("[;\n]", values["query"]))
    try:
        limit = NUMBER(values["limit"]) if values["limit"] else settings.limit
    except click.BadParameter as error:
        raise UsageError(f"the limit: {error.message}") from None
    services = values["find"].replace(",", " ").split()
    return settings.updated(find=services, query=filter(None, queries), limit=limit)


def _names(typed: str) -> list[str]:
    """One a line, or quoted as in a shell. The name of something that exists needs no quotes."""
    names: list[str] = []
    for line in filter(None, map(str.strip, typed.splitlines())):
        try:
            names += [line] if os.path.exists(line) else shlex.split(line)
        except ValueError:
            raise UsageError(f"a quote is not closed in {line}") from None
    return list(map(os.path.expanduser, names))


@dataclass(frozen=True, slots=True)
class Listed:
    """A run in the list, with its snapshot or the reason why it cannot be read."""

    folder: Path
    snapshot: Snapshot | str


def _listed(folder: Path) -> Listed:
    try:
        with Run.open(folder) as run:
            return Listed(folder, run.status(steps=False))
    except (CockpitError, OSError) as error:
        return Listed(folder, str(error))


class RunsPane(Rows[Listed]):
    EMPTY = "No run was started here yet. Press n to start one, or try `cockpit demo`."

    def on_mount(self) -> None:
        loading = Reloader(self, self._load, rest=20)
        loading.ask()
        self.set_interval(2, loading.ask)

    async def _load(self) -> None:
        self.show(await in_thread(lambda: list(map(_listed, Run.folders()))))

    def follow_index(self) -> int:
        return 0

    def identity(self, row: Listed) -> Path:
        return row.folder

    def words(self, row: Listed) -> str:
        return f"{row.folder.name} {self.draw(row, 300).plain}"

    def draw(self, row: Listed, width: int) -> Content:
        if isinstance(run := row.snapshot, str):
            mark = small.fit(small.styled_text("! unreadable", small.BAD), 18)
            return small.joined([mark, small.line(f"{row.folder.name}: {run}")], " ")
        left = small.joined([small.fit(small.status(run.status), 18), small.line(run.goal)], " ")
        right = [
            small.styled_text(f" {run.finished:,}/{run.planned:,}"),
            small.clock(run.created_at, "%b %d %H:%M"),
        ]
        return small.spread(left, small.joined(right), width)

    def open(self, row: Listed) -> None:
        async def attach() -> None:
            self.screen.dismiss(await in_thread(lambda: Run.open(row.folder)))

        Reloader(self, attach).ask()


class Home(Screen[Run]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "new", "new run"),
        Binding("q", "app.leave", show=False),
    ]

    def compose(self) -> ComposeResult:
        name = small.styled_text("Long-haul cockpit", "bold")
        yield Static(small.joined([name, small.line(str(Path.cwd()), small.FAINT)]), id="place")
        yield Bordered(RunsPane(), title="Runs")
        yield Hints()

    def action_new(self) -> None:
        self.app.push_screen(Form(), self._started)

    def _started(self, run: Run | None) -> None:
        if run:
            self.dismiss(run)
