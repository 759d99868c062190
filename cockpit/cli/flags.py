"""The flags of the commands that start the loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any

import click

from cockpit.cli import output
from cockpit.cli.command import CommandWithExamples
from cockpit.defaults import OFFLINE
from cockpit.values import APPROVALS, DURATION, EFFORT, NUMBER, ORDER
from harness import Settings, UsageError
from harness.core.settings import checked_text


@dataclass(frozen=True, slots=True)
class Flags:
    """The parsed flags. `given` holds the typed settings, by the names of `Settings`' fields."""

    given: Mapping[str, Any]
    no_ui: bool
    as_json: bool
    at: Sequence[tuple[int, str]]
    sample: int | None

    @property
    def screen(self) -> bool:
        return not self.no_ui and not self.as_json and output.has_terminal()


def _flag(name: str, metavar: str | None, help: str, **attributes: Any) -> click.Option:
    return click.Option([name], metavar=metavar, help=help, **attributes)


def _switch(name: str, help: str) -> click.Option:
    return click.Option([name], is_flag=True, default=None, help=help)


MODEL = [
    _flag("--model", "PROVIDER:NAME", f"Such as anthropic:NAME or ollama:NAME; or `{OFFLINE}`."),
    _flag("--base-url", "URL", "Where the model is served, if not by its provider."),
    _flag("--api-key-env", "NAME", "The variable that holds the key for that address."),
    _flag("--context", "TOKENS", "The model's window, where it is not known.", type=NUMBER),
]
LOOP = [
    click.Option(["--no-ui"], is_flag=True, help="Run headless, as without a terminal."),
    click.Option(["--json", "as_json"], is_flag=True, help="Headless; print the events as JSON."),
    _flag(
        "--approvals",
        None,
        "What becomes of a request. Default: headless denies, the screen waits.",
        type=APPROVALS,
    ),
    _flag(
        "--allow",
        "GRANT",
        "Answer ahead: write:GLOB, read:GLOB, net:HOST, net-write:HOST, spend:TOKENS, shell:GLOB,"
        " tool:NAME, agent:NAME, or env:NAME for a secret that checks need. Repeatable.",
        multiple=True,
    ),
    _flag(
        "--at",
        "N TEXT",
        "Let exactly N steps finish, then merge this instruction. Repeatable.",
        type=(NUMBER, str),
        multiple=True,
    ),
    _flag(
        "--notify",
        "COMMAND",
        "Run this when the run needs you and when it ends, with JSON on its standard input."
        " '' turns it off.",
    ),
    _flag("--sample", "N", "Do N steps from all over the plan, then pause or stop.", type=NUMBER),
    _flag("--pace", "SECONDS", "Rest between steps.", type=float),
    _flag(
        "--jobs",
        "N",
        "Steps in flight at once. Default: 1 for a task or a local model, otherwise 8.",
        type=NUMBER,
    ),
    _flag(
        "--order",
        None,
        "As named, or most promising first (the default with a model).",
        type=ORDER,
    ),
    *MODEL,
    _flag(
        "--effort",
        None,
        "How hard the model reasons. Default: low for reading a source, otherwise its own.",
        type=EFFORT,
    ),
    _flag(
        "--budget",
        "AMOUNT",
        "For the whole run: 200k or 2usd. A task's calls that fit it do not ask.",
    ),
    _flag("--cost-threshold", "TOKENS", "Ask before a larger call. Default: 10000.", type=NUMBER),
    _flag(
        "--max-turns",
        "N",
        "Proposals in one step, or prompts to an agent. Default: 30.",
        type=NUMBER,
    ),
    _flag(
        "--timeout",
        "SECONDS",
        "For one command or check, or a model's silence. A whole reply, or an agent's turn, gets"
        " 30 times as long. Default: 120.",
        type=float,
    ),
    _flag(
        "--max-wait",
        "DURATION",
        "How long to wait for a server that is down, or a usage limit: 0, 90s, 8h."
        " Default: 15m headless, no bound on the screen.",
        type=DURATION,
    ),
]
RESEARCH = [
    _flag(
        "--find",
        "SERVICE[=URL]",
        "Search openalex, europepmc, arxiv or searxng for sources. Repeatable.",
        multiple=True,
    ),
    _flag(
        "--query",
        "TEXT",
        "What to search for. Default: made from the question. Repeatable.",
        multiple=True,
    ),
    _flag("--limit", "N", "Results to take for each query and service. Default: 50.", type=NUMBER),
    _flag(
        "--screen",
        "CRITERION",
        "What a source must satisfy to be read. Offline, the likely ones come first. Repeatable.",
        multiple=True,
    ),
    _switch("--strict/--no-strict", "Block a research run if a source fails, even in part."),
    _switch("--skim/--no-skim", "Send a model only the best passages of a long source."),
    _switch(
        "--batch/--no-batch",
        "Read through the batch service of Anthropic, OpenAI or Gemini: half the price, in hours.",
    ),
    _flag("--ocr-language", "CODES", "The languages of scans, such as deu+eng. Default: eng."),
    _flag("--convert", "EXT=COMMAND", "Your own converter to text. Repeatable.", multiple=True),
    _flag(
        "--cluster",
        "tcp://HOST:PORT",
        "Send the documents to this Dask cluster, for conversion and OCR. '' goes back to none.",
    ),
]
AGENT = _flag(
    "--agent",
    "COMMAND",
    "Another coding agent: claude, codex, gemini, opencode, vibe, or any command that speaks the"
    " Agent Client Protocol. It works isolated.",
)
TASK = [
    AGENT,
    _switch(
        "--isolate/--in-place",
        "Work in a private view of the project, and ask once a step, for a diff that has passed"
        " its checks; or change the real files call by call. Default: isolated.",
    ),
    click.Option(
        ["--check", "checks"],
        metavar="COMMAND",
        multiple=True,
        help="Your own test of each step, which alone decides. Repeatable.",
    ),
    click.Option(
        ["--final-check", "final_checks"],
        metavar="COMMAND",
        multiple=True,
        help="A test that runs once, when all steps have ended. Repeatable.",
    ),
    _flag(
        "--each-error",
        "COMMAND",
        "A compiler or linter: one step for each file that it complains of, until it is clean.",
    ),
    _flag(
        "--retries",
        "N",
        "How often a failed check goes back. Default: 2 for a model or agent, 0 for a script.",
        type=NUMBER,
    ),
    _switch("--restore-failed/--keep-failed", "Put a failed step's files back at once."),
    _flag("--mcp", "FILE", "Offer the tools of the servers in this mcpServers file."),
]


def with_flags(
    *groups: Sequence[click.Option],
) -> Callable[[CommandWithExamples], CommandWithExamples]:
    """Give a command these options, and its function one argument for them all: `flags`."""
    options = [option for group in groups for option in group]

    def decorate(command: Any) -> Any:
        function = command.callback

        @wraps(function)
        def gathered(**values: Any) -> Any:
            taken = {option.name: values.pop(option.name) for option in options}
            return function(flags=_gather(taken), **values)

        command.params += options
        command.callback = gathered
        return command

    return decorate


def _gather(values: Mapping[str, Any]) -> Flags:
    """Collect the options into `Flags`, refusing bad ones before a run's folder is made."""
    names = [field.name for field in fields(Settings)]
    given = {name: values[name] for name in names if values.get(name) not in (None, ())}
    at = [(n, checked_text(text, "instruction", lines=True)) for n, text in values.get("at", ())]
    if (sample := values.get("sample")) == 0:
        raise UsageError("--sample takes a number of steps, 1 or more")
    return Flags(given, values.get("no_ui", False), values.get("as_json", False), at, sample)
