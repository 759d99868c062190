import os
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from cockpit.cli import reference
from cockpit.cli.flags import defaults
from cockpit.cli.root import cockpit as root
from harness import Run, UsageError
from harness.models.config import config_file
from tests.models.server import Fail, Server


def configure(text):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(text)


def test_the_command_reference_is_current():
    page = Path(__file__).parents[2] / "docs" / "commands.md"

    assert page.read_text() == reference.page(), "run `make docs`"


@pytest.mark.parametrize("name", root.commands)
def test_each_commands_examples_parse(name, planned, monkeypatch):
    monkeypatch.setattr(Run, "open", lambda folder: Run(planned.folder))
    command = root.commands[name]

    assert command.examples
    for example in command.examples:
        words = shlex.split(example)
        end = next((n for n, word in enumerate(words) if word in ("|", "&&", ">", ">>")), None)
        command.make_context(name, words[:end]).close()


def test_the_version_is_the_distributions(cockpit):
    assert cockpit("--version").stdout == f"cockpit {version('longhaul-cockpit')}\n"


def test_help_and_steer_load_nothing_heavy(cockpit, planned):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}

    for call in (["--help"], ["steer", "skip n1"]):
        lines = cockpit(*call, env=env).stderr.splitlines()
        loaded = {line.rpartition("|")[2].strip() for line in lines}
        assert "click" in loaded
        assert not loaded & {"asyncio", "rich", "textual", "pydantic", "httpx2", "aiosqlite"}


def test_bash_completes_commands_and_flags(project):
    script = """eval "$(cockpit completion bash)"
    COMP_WORDS=(cockpit resume --ref) COMP_CWORD=2
    _cockpit_completion cockpit; echo "${COMPREPLY[@]}" """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    assert subprocess.check_output(["bash", "-c", script], env=env, text=True) == "--refresh\n"


def test_a_flag_beats_a_variable_which_beats_the_file_but_not_on_resume(
    cockpit, notes, monkeypatch
):
    configure("jobs = 2\nmax_turns = 2\ncost_threshold = 2000\n")
    monkeypatch.setenv("COCKPIT_JOBS", "3")
    monkeypatch.setenv("COCKPIT_MAX_TURNS", "3")

    cockpit("run", "Why?", notes, "--jobs", 4)
    monkeypatch.setenv("COCKPIT_MAX_TURNS", "9")
    cockpit("resume", "--cost-threshold", "12k")

    settings = Run.open().status().settings
    assert (settings.jobs, settings.max_turns, settings.cost_threshold) == (4, 3, 12_000)
    assert defaults().cost_threshold == 2000


def test_another_model_does_not_inherit_the_default_models_address():
    configure('model = "vllm:ours"\nbase_url = "http://127.0.0.1:1"\ncontext = 8000\n')

    assert defaults({"model": "vllm:ours"}).base_url == "http://127.0.0.1:1"
    assert defaults({"model": "openai:theirs"}).base_url is None
    assert defaults({"model": "offline"}).model is None


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("COCKPIT_JOBS", "many")

    with pytest.raises(UsageError, match="COCKPIT_JOBS: 'many'"):
        defaults()


@pytest.mark.parametrize(("reply", "state", "code"), [("ok", "ok", 0), (Fail(401), "fault", 1)])
def test_the_doctor_tries_the_model(data, reply, state, code):
    with Server(lambda seen: reply) as server:
        found = data("doctor", "--model", "openai:stand-in", "--base-url", server.url, code=code)

    checks = {check["part"]: check for check in found["checks"]}
    assert list(checks) == ["settings", "model", "sandbox", "mcp"]
    assert checks["model"]["state"] == state
    assert bool(checks["model"]["remedy"]) == (state == "fault")
