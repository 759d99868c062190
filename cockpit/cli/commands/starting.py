"""The commands that start the loop, or open the screen on it."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import click

from cockpit import words
from cockpit.cli import consent, output, summary
from cockpit.cli.command import command, folder_option, run_option, trust_option
from cockpit.cli.flags import LOOP, RESEARCH, TASK, Flags, with_flags
from cockpit.defaults import new_settings, resolve_offline
from harness import Run, Settings, Status, UsageError
from harness.api.starting.validation import check_settings
from harness.core.errors import Busy
from harness.core.settings import STANDARD_INPUT
from harness.core.text import count, some
from harness.events import Event

new_folder_option = folder_option("The new run's folder. Default: .cockpit/DATE-SLUG.")


@with_flags(LOOP)
@command(
    "demo",
    "",
    "--no-ui --at 10 'prioritize safety, skip marketing'",
    "edit --isolate",
    "edit --mode denied",
)
@click.argument("which", type=click.Choice(["research", "edit"]), default="research")
@click.option(
    "--mode",
    type=click.Choice(["normal", "denied", "regression"]),
    help="How the edit goes. Headless, it also answers the request. Default: normal.",
)
@click.option(
    "--isolate/--in-place",
    "isolated",
    default=None,
    help="Where the edit's step works. Default: isolated on the screen, in place headless.",
)
@new_folder_option
def demo(
    which: str, mode: str | None, isolated: bool | None, folder: Path | None, flags: Flags
) -> int:
    """Try the cockpit, with no key and no files of your own.

    `research` puts a question to 30 invented documents. `edit` changes a config file in a
    temporary folder. Isolated, its step works in a private view and asks once, with a diff that
    has passed its check. Neither uses your configured defaults.
    """
    from cockpit import demo

    given = resolve_offline(flags.given)
    if which == "research":
        if mode:
            raise UsageError("--mode belongs to `cockpit demo edit`")
        if isolated is not None:
            raise UsageError("--isolate and --in-place belong to `cockpit demo edit`")
        settings = replace(Settings(pace=demo.PACE if flags.screen else 0), **given)
        return _launch(demo.research(settings, folder), flags)
    isolate = flags.screen if isolated is None else isolated
    mode, settings = mode or "normal", replace(Settings(max_turns=5, isolate=isolate), **given)
    run = demo.edit(mode, settings, folder)
    output.remark(f"The demo's project is in {run.root}", err=flags.as_json)
    # What a model proposes is not known beforehand, so nothing answers for the user.
    answers = settings.approvals is None and settings.model is None
    return _launch(run, flags, partial(demo.answer, run, mode) if answers else None)


@with_flags(LOOP, RESEARCH)
@command(
    "run",
    "'Why did checkout fail in March?' docs/ 'reports/*.pdf'",
    "@questions.txt contracts/ --model ollama:qwen3 --budget 200k --sample 5",
    "--columns terms.toml --title 'Supplier contracts' contracts/ --model ollama:qwen3",
    "'Does melatonin help jet lag?' --find europepmc --query 'melatonin \"jet lag\"' --limit 30",
)
@click.argument("question", required=False)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option(
    "--records",
    metavar="FILE",
    multiple=True,
    help="A RIS, BibTeX, PubMed or CSV export, whose records become sources. Repeatable.",
)
@click.option("--ask", metavar="QUESTION", multiple=True, help="A further question. Repeatable.")
@click.option(
    "--columns",
    metavar="FILE",
    help="The questions as TOML, with names, types and instructions. No QUESTION is needed then.",
)
@click.option("--title", metavar="TEXT", default="", help="What the run and its report are called.")
@click.option("--dry-run", is_flag=True, help="List the sources and the expected cost; no call.")
@new_folder_option
def research(
    question: str | None,
    sources: tuple[str, ...],
    records: tuple[str, ...],
    ask: tuple[str, ...],
    columns: str | None,
    title: str,
    dry_run: bool,
    folder: Path | None,
    flags: Flags,
) -> int:
    """Put a question to files, folders, globs and URLs.

    @FILE stands for the lines of a file, as sources or as questions. Without a model, the report
    quotes the passages that bear on the question.
    """
    if question is None and columns is None:
        raise UsageError("give a QUESTION, or --columns FILE")
    question = question or ""
    if columns is not None and question and not _reads_as_question(question):
        question, sources = "", (question, *sources)
    if os.path.isfile(question) or (question.endswith("/") and os.path.isdir(question)):
        raise UsageError(f"the question comes first, and {question} is a path; @FILE reads a list")
    settings = new_settings(flags.given)
    plan = partial(
        Run.research,
        question,
        sources,
        ask=ask,
        columns=columns,
        title=title,
        settings=settings,
        records=records,
    )
    if not dry_run:
        run = plan(folder=folder)
        _remark_on_lookalikes(run)
        return _launch(run, flags)
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as scratch, plan(folder=scratch) as run:
        _print_estimate(run, flags.as_json)
        _remark_on_lookalikes(run)
        if settings.skim and (warning := run.skim_warning()):
            output.remark(warning, err=True)
    if settings.find:
        output.remark("A dry run does not search: what --find would add is not counted.", err=True)
    return 0


def _remark_on_lookalikes(run: Run) -> None:
    if pairs := [pair.sentence for pair in run.lookalikes()]:
        output.remark(f"Kept both where {some(pairs, 3)}.", err=True)


def _reads_as_question(argument: str) -> bool:
    """Whether the first argument is a question, where --columns allows it to be a source."""
    return argument.endswith(("?", "？", "]")) and not os.path.exists(argument)


def _cost_the_other_way(run: Run, settings: Settings) -> Decimal | None:
    """The cost with batches for a run without them, and the reverse, if the provider has any."""
    from harness.models.config import Endpoint

    if settings.model is None or not Endpoint.of(settings).has_batches:
        return None
    return run.estimate(batch=not settings.batch).cost


def _print_estimate(run: Run, as_json: bool) -> None:
    expected, snapshot = run.estimate(), run.status()
    sources, questions = [step.source for step in snapshot.steps], len(run.plan().questions)
    batched, other = snapshot.settings.batch, _cost_the_other_way(run, snapshot.settings)
    if as_json:
        cost, other_cost = (None if c is None else float(c) for c in (expected.cost, other))
        figures = {"tokens": expected.tokens, "cost": cost, "estimated": expected.estimated}
        figures["cost_without_batch" if batched else "cost_with_batch"] = other_cost
        output.say_json({"sources": sources, "model": snapshot.settings.model} | figures)
        return
    for step in snapshot.steps:
        output.say(f"{step.id} {words.line(step.source)}")
    cost_words = "offline, at no cost"
    if model := snapshot.settings.model:
        cost_words = f"{words.spend(expected.tokens, expected.cost, True)} with {model}"
        if snapshot.settings.screen:
            cost_words += ", if screening turns none down"
        if other is not None:
            cost_words += f"; {words.dollars(other)} {'without' if batched else 'with'} --batch"
    output.say(f"{count(len(sources), 'source')}, {count(questions, 'question')}: {cost_words}")


@with_flags(TASK, LOOP)
@command(
    "do",
    "'Set timeout to 5 in config.json' --model ollama:qwen3 --check 'make test'",
    "'Add type hints' --each 'src/**/*.py' --agent opencode --check 'mypy {file}'",
    "'Make it compile' --each-error 'npx tsc --noEmit' --agent claude --allow 'write:{file}'",
    "'Migrate' --each 'conf/*.json' --script steps.jsonl --allow 'write:{file}'",
)
@click.argument("task", metavar="TASK|@FILE")
@click.option(
    "--each",
    metavar="GLOB|@FILE|-",
    multiple=True,
    help="One step a file (quote the glob), or one a line of a list; - is standard input.",
)
@click.option("--split", is_flag=True, help="The model proposes the steps, for you to edit first.")
@click.option(
    "--script",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="JSON Lines of proposals, in place of a model.",
)
@new_folder_option
def do(
    task: str,
    each: tuple[str, ...],
    split: bool,
    script: Path | None,
    folder: Path | None,
    flags: Flags,
) -> int:
    """Have a model, another agent or a script change files, behind the gate.

    @FILE reads the task from a file. With --each, {file} in a script, a check or a grant stands
    for the step's file.
    """
    settings = new_settings(flags.given)
    if script is None and settings.model is None and settings.agent is None and not split:
        raise UsageError("a task needs something to propose: give --model or --script, or --agent")
    _refuse_agent_in_place(settings, flags)
    is_piped = "-" in each
    if is_piped and os.isatty(0):
        raise UsageError("--each - reads a list from a pipe, as in `git ls-files | cockpit do …`")
    names = [STANDARD_INPUT if name == "-" else name for name in dict.fromkeys(each)]
    run = Run.task(task, each=names, script=script, settings=settings, folder=folder, split=split)
    if is_piped and output.is_terminal():
        _take_back_keyboard()
    return _launch(run, flags)


def _refuse_agent_in_place(settings: Settings, flags: Flags) -> None:
    if settings.agent and flags.given.get("isolate") is False:
        raise UsageError("an --agent always works in a private view: leave out --in-place")


def _take_back_keyboard() -> None:
    """Make the terminal standard input again, now that the pipe has been read."""
    # By its own name, since macOS cannot poll /dev/tty. If that fails, the run is headless.
    with suppress(OSError), open(os.ttyname(1), "rb") as terminal:
        os.dup2(terminal.fileno(), 0)


@with_flags(LOOP, RESEARCH, TASK)
@command("resume", "", "--budget 500k", "--run restored/run --no-ui --trust --reapply")
@click.option("--refresh", is_flag=True, help="Work on the sources that are new, changed or gone.")
@click.option("--drop-missing", is_flag=True, help="Refresh, even if many sources are gone.")
@click.option("--reapply", is_flag=True, help="Apply finished edits that this checkout lacks.")
@trust_option
@run_option
def resume(
    run: Run, refresh: bool, drop_missing: bool, reapply: bool, trust: bool, flags: Flags
) -> int:
    """Go on with a paused, stopped, blocked or interrupted run.

    The run keeps its settings where no flag replaces them. A repeatable flag replaces the whole
    list: name again the grants that you want to keep. Another --model drops the old one's
    --context, and another provider its --base-url too.
    """
    before = run.status(steps=False)
    if before.status.alive and before.status != Status.PAUSED:
        raise Busy
    changes = resolve_offline(flags.given)
    settings = before.settings.updated(**changes)
    check_settings(settings, run.root)
    _refuse_agent_in_place(settings, flags)
    if not before.status.alive:
        consent.ensure_trusted(run, trust, may_ask=flags.screen)
        consent.ensure_edits(run, reapply, may_ask=flags.screen)
    _report_dropped(before.settings, run.configure(**changes))
    if refresh or drop_missing:
        run.refresh(drop_missing=drop_missing)
    if not before.status.alive:
        return _launch(run, flags)
    _schedule(run, flags)
    run.receipt(run.unpause())
    if flags.screen:
        return on_screen(run)
    output.say("unpaused; the run goes on in its own process", err=flags.as_json)
    return 0


def _report_dropped(old: Settings, new: Settings) -> None:
    notes = []
    if grants := [grant for grant in old.allow if grant not in new.allow]:
        notes.append(f"no longer allowed: {', '.join(grants)}")
    if old.base_url and not new.base_url:
        notes.append(f"dropped --base-url {old.base_url}: it was not given for this provider")
    if old.api_key_env and not new.api_key_env:
        notes.append(f"dropped --api-key-env {old.api_key_env}: it was not given for this address")
    if old.context and not new.context:
        notes.append(f"dropped --context {old.context}: it was not given for this model")
    for note in notes:
        output.remark(words.line(note), err=True)


@command("attach", "", "--run .cockpit/2027-03-14-why-did-checkout-fail")
@run_option
def attach(run: Run) -> int:
    """Open the screen on a live or ended run."""
    if not output.has_terminal():
        raise UsageError("the screen needs a terminal; `cockpit log --follow` does not")
    return on_screen(run)


def _schedule(run: Run, flags: Flags) -> None:
    for steps, text in flags.at:
        run.steer(text, at=steps)
    if flags.sample:
        run.sample(flags.sample, "pause" if flags.screen else "stop")


def _launch(run: Run, flags: Flags, on_event: Callable[[Event], None] | None = None) -> int:
    """Start the run and return its exit code. Headless, `on_event` may answer requests."""
    before = run.status(steps=False).seq
    _schedule(run, flags)
    if flags.screen:
        return on_screen(run.detach())
    from cockpit.cli.headless import Headless

    # A program gets every new event; a person need not be told the flags that they just typed.
    after = before if flags.as_json else run.status(steps=False).seq
    return Headless(run, flags, on_event).run_to_end(after)


def on_screen(run: Run | None) -> int:
    """Show a run, or the list of runs. Afterwards, print how it stands and return its exit code."""
    from cockpit.tui import show_screen

    if (shown := show_screen(run)) is None:
        return 0
    snapshot = shown.status()
    for text in summary.outcome(shown, snapshot):
        output.remark(text, err=False)
    return snapshot.status.exit_code


COMMANDS = [demo, research, do, resume, attach]
