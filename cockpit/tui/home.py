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
from cockpit.tui.widgets import styled
from cockpit.tui.widgets.keyboard import act
from cockpit.tui.widgets.rows import Rows
from cockpit.tui.widgets.small import Bordered, Hints, TextInput
from cockpit.tui.widgets.workers import Reloader, in_thread
from cockpit.values import NUMBER
from harness import CockpitError, Run, Settings, Snapshot, UsageError
from harness.core.text import as_typed


class Home(Screen[Run]):
    """Lists the runs, and returns the one that is chosen or started."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "new", "new run"),
        Binding("q", "app.leave", show=False),
    ]

    def compose(self) -> ComposeResult:
        name = styled.text("Long-haul cockpit", "bold")
        yield Static(styled.joined([name, styled.line(str(Path.cwd()), styled.FAINT)]), id="place")
        yield Bordered(RunsPane(), title="Runs")
        yield Hints()

    def action_new(self) -> None:
        self.app.push_screen(Form(), self._started)

    def _started(self, run: Run | None) -> None:
        if run:
            self.dismiss(run)


@dataclass(frozen=True, slots=True)
class ListedRun:
    """A run in the list, with its snapshot or the reason why it cannot be read."""

    folder: Path
    snapshot: Snapshot | str


def _listed(folder: Path) -> ListedRun:
    try:
        with Run.open(folder) as run:
            return ListedRun(folder, run.status(steps=False))
    except (CockpitError, OSError) as error:
        return ListedRun(folder, str(error))


class RunsPane(Rows[ListedRun]):
    EMPTY = "No run was started here yet. Press n to start one, or try `cockpit demo`."

    def on_mount(self) -> None:
        loading = Reloader(self, self._load, rest=20)
        act(self, loading.first_load)
        self.set_interval(2, loading.ask)

    async def _load(self) -> None:
        self.show(await in_thread(lambda: list(map(_listed, Run.folders()))))

    def follow_index(self) -> int:
        return 0

    def identity(self, row: ListedRun) -> Path:
        return row.folder

    def words(self, row: ListedRun) -> str:
        return f"{row.folder.name} {self.draw(row, 300).plain}"

    def draw(self, row: ListedRun, width: int) -> Content:
        if isinstance(run := row.snapshot, str):
            mark = styled.fit(styled.text("! unreadable", styled.BAD), 18)
            return styled.joined([mark, styled.line(f"{row.folder.name}: {run}")], " ")
        left = styled.joined(
            [styled.fit(styled.status(run.status), 18), styled.line(run.goal)], " "
        )
        right = [
            styled.text(f" {run.finished:,}/{run.planned:,}"),
            styled.clock(run.created_at, "%b %d %H:%M"),
        ]
        return styled.spread(left, styled.joined(right), width)

    def open(self, row: ListedRun) -> None:
        async def attach() -> None:
            self.screen.dismiss(await in_thread(lambda: Run.open(row.folder)))

        act(self, attach)


# The form for a new run: each field's label and hint.
_BUDGET = ("Budget", "200k or 2usd; none if empty")
_FIELDS = {
    "research": {
        "goal": ("Question", "What do you want to know?"),
        "names": ("Sources", "files, folders, globs or URLs; this folder if empty"),
        "columns": ("Columns", "a TOML file of questions, beside the one above or alone"),
        "title": ("Title", "what the run and its report are called"),
        "records": ("Records", "RIS, BibTeX, PubMed or CSV exports, beside the sources or alone"),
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
        "each_error": ("Errors", "or a compiler or linter, for one step a file with errors"),
        "check": ("Check", "a command that passes when the work is right"),
        "model": ("Model", "PROVIDER:NAME; your default if empty"),
        "agent": ("Agent", "or claude, codex, gemini, opencode, vibe or a command"),
        "budget": _BUDGET,
    },
}


class Form(ModalScreen[Run | None]):
    """Asks for a new run, and returns it once it has started."""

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
        self._batch = Toggle("read through the batch service: half price, in hours", checked=False)
        self._research_rows = [
            Horizontal(Label("Skim"), self._skim),
            Horizontal(Label("Batch"), self._batch),
        ]
        self._task_rows = [
            Horizontal(Label("Isolate"), self._isolate),
            Horizontal(Label("Split"), self._split),
        ]

    def compose(self) -> ComposeResult:
        keys = {"enter": "start", "tab": "next field", "^t": "research or task", "esc": "back"}
        with self._frame:
            yield from self._rows.values()
            yield from self._research_rows
            yield from self._task_rows
            yield self._note
            yield Static(styled.joined(styled.key(*key) for key in keys.items()), classes="choices")

    def on_mount(self) -> None:
        self._show_fields()

    def action_other_job(self) -> None:
        self._job = "task" if self._job == "research" else "research"
        self._show_fields()

    def _show_fields(self) -> None:
        self._frame.border_title = f"New {'task' if self._job == 'task' else 'research run'}"
        for name, row in self._rows.items():
            row.display = name in _FIELDS[self._job]
        for row in self._research_rows:
            row.display = self._job == "research"
        for row in self._task_rows:
            row.display = self._job == "task"
        for name, (label, hint) in _FIELDS[self._job].items():
            self._labels[name].update(label)
            self._entries[name].placeholder = styled.text(hint)

    def on_text_input_submitted(self) -> None:
        self.action_start()

    def action_start(self) -> None:
        if not self._starting:
            self._starting = True
            self._note.update(styled.text("Finding the sources…", styled.FAINT))
            act(self, self._start, self._refused)

    async def _start(self) -> None:
        values = {name: as_typed(text_input.text) for name, text_input in self._entries.items()}
        switches = [each.checked for each in (self._isolate, self._split, self._skim, self._batch)]
        self.dismiss(await in_thread(lambda: start(self._job, values, *switches)))

    def _refused(self, error: Exception) -> None:
        self._starting = False
        self._note.update(styled.line(str(error), styled.BAD))


class Toggle(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "flip", show=False)]

    checked = reactive(False)

    def __init__(self, meaning: str, *, checked: bool) -> None:
        super().__init__()
        self._meaning, self.checked = meaning, checked

    def render(self) -> Content:
        box = styled.text("[x]" if self.checked else "[ ]", "reverse" if self.has_focus else "")
        return box + " " + styled.text(self._meaning, styled.FAINT)

    def action_flip(self) -> None:
        self.checked = not self.checked

    def on_click(self) -> None:
        self.action_flip()


def start(
    job: str, values: Mapping[str, str], isolate: bool, split: bool, skim: bool, batch: bool
) -> Run:
    """Start the run that the form's `values` describe, in a process of its own."""
    settings = new_settings({name: values[name] for name in ("model", "budget") if values[name]})
    names = _names(values["names"])
    if job == "research":
        settings = replace(settings, screen=_entries(values["screen"]), skim=skim or settings.skim)
        settings = replace(settings, batch=batch or settings.batch)
        records = _names(values["records"])
        settings = _with_searches(settings, values)
        sources = names if names or records or settings.find else ["."]
        columns = _names(values["columns"])
        if len(columns) > 1:
            raise UsageError(f"there is no file {values['columns']}: Columns takes one")
        return Run.research(
            values["goal"],
            sources,
            columns=columns[0] if columns else None,
            title=values["title"],
            records=records,
            settings=settings,
        ).detach()
    agent = values["agent"] or None
    if not settings.model and not agent:
        raise UsageError("a task needs a model or an agent")
    checks = (values["check"],) if values["check"] else ()
    settings = replace(settings, checks=checks, isolate=isolate, agent=agent)
    settings = replace(settings, each_error=values["each_error"] or None)
    return Run.task(values["goal"], each=names, settings=settings, split=split).detach()


def _with_searches(settings: Settings, values: Mapping[str, str]) -> Settings:
    try:
        limit = NUMBER(values["limit"]) if values["limit"] else settings.limit
    except click.BadParameter as error:
        raise UsageError(f"the limit: {error.message}") from None
    services = values["find"].replace(",", " ").split()
    return settings.updated(find=services, query=_entries(values["query"]), limit=limit)


def _entries(typed: str) -> tuple[str, ...]:
    """Split at each semicolon and each new line."""
    return tuple(filter(None, map(str.strip, re.split("[;\n]", typed))))


def _names(typed: str) -> list[str]:
    """Split into paths: one a line, or quoted as in a shell. One that exists needs no quotes."""
    names: list[str] = []
    for line in filter(None, map(str.strip, typed.splitlines())):
        try:
            names += [line] if os.path.exists(line) else shlex.split(line)
        except ValueError:
            raise UsageError(f"a quote is not closed in {line}") from None
    return list(map(os.path.expanduser, names))
