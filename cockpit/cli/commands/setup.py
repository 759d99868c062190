"""The commands that help to set the cockpit up."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from cockpit import words
from cockpit.cli import output
from cockpit.cli.command import command, folder_option, json_option
from cockpit.cli.flags import AGENT, MODEL, Flags, with_flags
from cockpit.defaults import new_settings, resolve_offline
from harness import CockpitError, Run, Settings
from harness.core.errors import how_to_install


@dataclass(frozen=True, slots=True)
class Health:
    """Whether one part works. `state` is ok, absent (the cockpit works without it) or fault."""

    part: str
    state: str
    detail: str
    remedy: str = ""


@with_flags(MODEL, [AGENT])
@command("doctor", "", "--model ollama:qwen3", "--agent opencode")
@json_option
@folder_option("Try this run's model and agent, not the configured one.")
def doctor(folder: Path | None, as_json: bool, flags: Flags) -> int:
    """Say whether git, the sandbox, OCR, the model, an agent and the extras work.

    A model is tried with a few tiny calls: a plain one, a schema, a tool call and a second turn.
    An agent is started and opens a session, but is sent no prompt.
    The exit code is 1 if something that you set up is broken.
    """
    found = [*_configured(flags, folder), _git(), _sandbox(), _ocr(), _mcp()]
    healthy = all(health.state != "fault" for health in found)
    if as_json:
        output.say_json({"ok": healthy, "checks": [asdict(health) for health in found]})
    else:
        for health in found:
            detail = words.line(health.detail)
            output.say(output.marked(f"{health.part:9}", f"{health.state:7}", detail))
            if health.remedy:
                output.say(f"{'':16}{health.remedy}")
    return 0 if healthy else 1


def _configured(flags: Flags, folder: Path | None) -> Iterator[Health]:
    from harness.models.config import config_file

    try:
        settings = new_settings(flags.given)
    except CockpitError as error:
        yield Health("settings", "fault", str(error), "correct or remove that entry")
        return
    file = config_file()
    yield Health("settings", "ok", str(file) if file.exists() else f"the defaults; no {file}")
    if folder:
        with Run.open(folder) as run:
            if run.concerns():
                raise CockpitError("this run came from elsewhere; give its --model or --agent")
            settings = run.status(steps=False).settings.updated(**resolve_offline(flags.given))
    if settings.model or settings.agent is None:
        yield from _model(settings)
    if settings.agent is not None:
        yield from _agent(settings.agent)


def _model(settings: Settings) -> list[Health]:
    if settings.model is None:
        remedy = "give --model PROVIDER:NAME, set COCKPIT_MODEL, or set `model` in the config file"
        detail = "research runs offline, and a task needs --script or --agent"
        return [Health("model", "absent", detail, remedy)]

    from harness.core import system
    from harness.models.probe import probe

    try:
        trials = system.run(probe(settings))
    except CockpitError as error:
        remedy = "check the model's name, its key, and that the server at --base-url is up"
        return [Health("model", "fault", str(error), remedy)]
    return [
        Health(trial.ability, "absent" if trial.remedy else "ok", trial.detail, trial.remedy)
        for trial in trials
    ]


def _agent(command: str) -> Iterator[Health]:
    from harness.core import system
    from harness.task.agent.program import agent_for

    try:
        agent = agent_for(command)
        from harness.task.agent.session import shake_hands  # It needs the extra.

        found = system.run(shake_hands(agent))
    except CockpitError as error:
        yield Health("agent", "fault", str(error))
        return
    yield Health(
        "agent", "ok", f"{found.title}; it supports {', '.join(['text', *found.supports])}"
    )
    if found.needs_login:
        remedy = f"run `{agent.login}`" if agent.login else "log in with the agent's own command"
        yield Health("session", "fault", "it needs a login", remedy)
    elif agent.mode and agent.mode not in found.modes:
        yield Health("session", "absent", f"it has no mode {agent.mode!r}, so it may not ask first")
    else:
        modes = f"; its modes are {', '.join(found.modes)}" if found.modes else ""
        yield Health("session", "ok", f"it opens one{modes}")
    if agent.reports_usage:
        yield Health("cost", "ok", "it is known to report what it spends")
    else:
        yield Health("cost", "absent", "unknown: --budget counts only what it reports")


def _git() -> Health:
    from harness.changes import git

    if not git.is_installed():
        return Health("git", "absent", "no task can run; research works without it", "install git")
    return Health("git", "ok", "a task's diffs and merges are made with it")


def _sandbox() -> Health:
    from harness.tools.sandbox import problem, remedy

    if cause := problem():
        detail = f"{cause}; each shell command will ask, and checks can read your secret files"
        return Health("sandbox", "absent", detail, remedy())
    return Health("sandbox", "ok", "shell commands and checks run under bubblewrap")


def _ocr() -> Health:
    from harness.sources.scanned import ocr

    if not ocr.is_installed():
        return Health("ocr", "absent", "scans and pictures cannot be read", ocr.INSTALL)
    return Health("ocr", "ok", f"tesseract reads scans in {', '.join(ocr.languages())}")


def _mcp() -> Health:
    try:
        import mcp  # noqa: F401
    except ImportError as error:
        return Health("mcp", "absent", f"--mcp needs the extra ({error})", how_to_install("mcp"))
    return Health("mcp", "ok", "the extra is installed")


@command("completion", "bash >> ~/.bashrc", "fish > ~/.config/fish/completions/cockpit.fish")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> int:
    """Print the script that completes commands and flags in a shell."""
    from click.shell_completion import shell_complete

    root = context.find_root().command
    return shell_complete(root, {}, "cockpit", "_COCKPIT_COMPLETE", f"{shell}_source")


COMMANDS = [doctor, completion]
