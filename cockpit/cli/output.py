"""Writing to the terminal or a pipe. Control characters in untrusted text are made visible."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from cockpit import words
from harness import Run
from harness.core.text import visible
from harness.events import Event

_COLOURS = {
    "green": "done approved verified accepted candidate_ready ok",
    "red": "failed denied error refuted rejected blocked interrupted fault",
    "yellow": "asks unknown waiting paused notice stopped budget_exhausted",
    "cyan": "steered queued proposal running",
}
_DIFF_COLOURS = {"#": "yellow", "@": "cyan", "+": "green", "-": "red"}
_COLOUR_OF = {word: colour for colour, listed in _COLOURS.items() for word in listed.split()}


class Styled(str):
    """Text that is safe already, and may hold colours of ours."""


def has_terminal() -> bool:
    return os.isatty(0) and is_terminal()


def is_terminal() -> bool:
    """Whether standard output can be drawn on."""
    return os.isatty(1) and os.environ.get("TERM") != "dumb"


def say(text: str = "", *, err: bool = False) -> None:
    safe = text if isinstance(text, Styled) else visible(text)
    click.echo(safe, err=err, color=False if os.environ.get("NO_COLOR") else None)


def remark(text: str, *, err: bool) -> None:
    """Print a message, and carry on if the stream is closed."""
    with ignoring_write_errors(err=err):
        say(text, err=err)


@contextmanager
def ignoring_write_errors(*, err: bool) -> Iterator[None]:
    """Ignore a failed write, so that a closed pipe does not end hours of work."""
    try:
        yield
    except OSError:
        discard(err=err)


def to_json(value: object) -> str:
    """Encode as one line of JSON, escaping only the characters that cannot be seen."""
    text = json.dumps(value, ensure_ascii=False)
    if text.isprintable():
        return text
    return re.sub(r"[^ -~]", lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text)


def say_json(*values: object) -> None:
    click.echo("\n".join(map(to_json, values)).encode())


def result(text: str, data: object, as_json: bool) -> None:
    """Print what a command has done: `text` for a person, or `data` as JSON."""
    if as_json:
        say_json(data)
    else:
        say(text)


def marked(before: str, word: str, after: str) -> Styled:
    """A line in which one word, a status or a kind of event, has its colour."""
    colour = _COLOUR_OF.get(word.strip())
    middle = click.style(visible(word), fg=colour) if colour else visible(word)
    return Styled(f"{visible(before)}{middle}{visible(after)}")


def listing(text: str, syntax: str, margin: str = "") -> Styled:
    """Several lines, each after the margin. Those of a diff are in colour."""
    colours = _DIFF_COLOURS if syntax == "diff" else {}
    lines = visible(text).removesuffix("\n").split("\n")
    return Styled("\n".join(margin + click.style(x, fg=colours.get(x[:1])) for x in lines))


def entry(time: str, step: str | None, kind: str, text: str) -> Styled:
    return marked(f"{words.clock(time)} {step or '':4} ", f"{kind:9}", f" {text}")


def event_line(event: Event) -> Styled:
    return entry(event.time, event.step, *words.describe(event))


def path(place: Path) -> str:
    """Return the path relative to the current folder, if it lies inside it."""
    here = Path.cwd()
    return str(place.relative_to(here) if place.is_relative_to(here) else place)


def run_flag(run: Run) -> str:
    """Return the ` --run DIR` that a suggested command needs; nothing for the latest run."""
    latest = Run.folders()[:1] == [run.folder.path]
    return "" if latest else f" --run {shlex.quote(path(run.folder.path))}"


def resume_command(run: Run) -> str:
    return f"`cockpit resume{run_flag(run)}`"


def resume_hint(run: Run) -> str:
    """Return the end of a line that says how the run goes on; nothing while it is running."""
    return "" if run.alive else f"; {resume_command(run)} goes on"


def discard(*, err: bool) -> None:
    """Redirect a broken stream to /dev/null, along with what is buffered for it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2 if err else 1)
