"""Finding an agent, asking to start it, what it can reach, and that none of it lives on."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import psutil
import pytest

from harness import Run, Settings, Status, Untrusted, UsageError
from harness.changes.view import Project, View
from harness.gate.effects import Delegate, Unknown
from harness.gate.grants import Grant
from harness.task.agent.program import Agent, agent_for, started
from harness.task.agent.proposer import terms
from harness.tools import sandbox
from tests.task.agent.kit import FIX, fake
from tests.task.kit import CONFIG, FIXED, events, finish, task

confined = pytest.mark.skipif(sandbox.problem() is not None, reason="needs bubblewrap")


@pytest.fixture
def home(monkeypatch):
    (Path.home() / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{Path.home()}/bin:/usr/bin:/bin")
    return Path.home()


def install(home, name, script=""):
    program = home / "bin" / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return str(program)


def view_of(project, mounted):
    views = project.parent / "views"
    (views / "view").mkdir(parents=True)
    view = View(Project(project, (), ()), views / "view", views, mounted=mounted)
    view.refresh()
    return view


def test_a_short_name_and_its_command_are_one_agent(home):
    opencode, codex = install(home, "opencode"), install(home, "codex-acp")
    install(home, "codex")

    for typed in ("opencode", "opencode acp", "~/bin/opencode acp"):
        assert (agent_for(typed).name, agent_for(typed).argv) == ("opencode", (opencode, "acp"))
    assert agent_for("codex -c 'a  b'").argv == (codex, "-c", "a  b")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"agent": "vibe"}, "install it with `uv tool install mistral-vibe`"),
        ({"agent": "nonesuch --acp"}, "no program nonesuch; give a command, or one of claude"),
        ({"agent": " "}, "is empty"),
        ({"agent": "sh 'open"}, "quote is not closed"),
        ({"agent": "KEY=1 sh"}, "export KEY"),
        ({"agent": "sh", "mcp": "servers.json"}, "has its own tools"),
    ],
)
def test_an_agent_that_cannot_start_is_named_before_a_run_is_made(home, settings, problem):
    with pytest.raises(UsageError, match=problem):
        Run.task("Fix it", settings=Settings(**settings))
    assert Run.folders() == []


def test_an_agent_takes_neither_research_nor_a_script(config):
    Path("steps.jsonl").write_text('{"tool": "finish", "args": {}}\n')

    with pytest.raises(UsageError, match="research takes --model"):
        Run.research("Why?", ["config.json"], settings=Settings(agent="sh"))
    with Run.task("Fix it", script="steps.jsonl") as run:
        with pytest.raises(UsageError, match="give one"):
            run.configure(agent="sh")
        assert run.status().settings.agent is None


def test_only_its_own_grant_covers_an_agent(project):
    grants = ("tool:*", "shell:*", "write:/**", "net-write:*", "agent:codex", "agent:claude")

    covering = [text for text in grants if Grant.parse(text).covers(Delegate("claude", True))]

    assert covering == ["agent:claude"]
    assert not Grant.parse("agent:*").covers(Unknown("claude"))


def test_starting_is_one_request_that_a_new_command_or_a_refusal_brings_back(config):
    run = task(each=["config.json"], agent=fake([FIX]), allow=["write:*", "tool:*", "shell:*"])
    name = Path(sys.executable).name

    def ask():
        assert finish(run).status == Status.BLOCKED
        assert config.read_text() == CONFIG
        return events(run, "approval_requested")[-1].id

    ask()
    assert f"--allow 'agent:{name}'" in run.status().reason
    run.configure(approvals="defer")
    run.deny(ask(), "not today")
    ask()
    assert "not today" in run.status().reason
    run.approve(ask())
    run.configure(agent=f"{fake([FIX])} other")
    run.approve(ask())

    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED
    assert len(events(run, "approval_requested")) == 4


def test_a_run_from_elsewhere_starts_no_agent_until_it_is_trusted(project):
    shutil.copytree(task(agent="touch started", allow=["agent:*"]).folder.path, "copied")

    with Run.open("copied") as run, pytest.raises(Untrusted) as refusal:
        run.start()

    assert "agent: touch started" in refusal.value.concerns


def test_the_request_says_what_is_not_seen_and_which_keys_go(monkeypatch):
    monkeypatch.setenv("MINE_TOKEN", "hush")
    agent = Agent("mine", ("mine",), variables=("MINE_*",))

    assert "There is no sandbox here" in terms(agent, confined=False)
    said = terms(agent, confined=True)
    assert "no sandbox" not in said and "hush" not in said
    assert all(words in said for words in ("network", "your MINE_TOKEN", "Cost: unknown"))


def test_doctor_shakes_hands_or_says_why_it_cannot(cockpit, home, monkeypatch):
    (home / "agent").mkdir()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(home / "agent")
        command = fake().replace("fake_agent.", f"{home}/agent/fake_agent.")
    install(home, "broken", "echo no such flag >&2")

    assert "it opens one" in cockpit("doctor", "--agent", command).stdout
    assert "not a message of the protocol" in cockpit("doctor", "--agent", "yes").stdout
    result = cockpit("doctor", "--agent", "broken")
    assert (result.returncode, "no such flag" in result.stdout) == (1, True)


def test_an_unknown_agents_state_is_named_after_it_unless_that_holds_keys(home):
    for name in ("mine-acp", "ssh"):
        install(home, name)
    (home / ".mine").mkdir()
    (home / ".ssh").mkdir()

    assert agent_for("mine-acp").state_paths() == [home / ".mine"]
    assert agent_for("ssh").state_paths() == []


@confined
async def test_a_confined_agent_reaches_only_its_view_and_its_state(home, project, monkeypatch):
    run_folder = home / ".claude/run"
    secrets = [home / ".ssh/id_rsa", home / "diary", project / ".env", run_folder / "plan.md"]
    for path in secrets:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("private")
    (home / ".claude.json").write_text("logged in\n")
    monkeypatch.setenv("GITHUB_TOKEN", "private")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its key")
    script = f"""cat ~/.claude.json {" ".join(map(str, secrets))}; env; pwd
        touch made ../escaped ~/escaped
        test -d /proc/{os.getpid()} && echo private"""
    install(home, "claude-agent-acp", script)
    view = view_of(project, mounted=True)

    async with started(agent_for("claude"), view, project, run_folder) as process:
        seen = (await process.stdout.read()).decode()

    assert "private" not in seen
    assert "logged in" in seen and "=its key" in seen and seen.endswith(f"{project}\n")
    assert [change.path for change in view.changes().change] == [project / "made"]
    assert not any(map(Path.exists, [project / "made", project / "../escaped", home / "escaped"]))


@confined
async def test_only_an_agents_login_and_transcripts_last(home, project):
    state = home / ".claude"
    before = {
        "settings.json": "my settings",
        "hooks/mine.sh": "my hook",
        "plugins/node_modules/a.js": "my plugin",
        "projects/other/old.jsonl": "other work",
        ".credentials.json": '"first"',
    }
    for name, text in before.items():
        (state / name).parent.mkdir(parents=True, exist_ok=True)
        (state / name).write_text(text)
    (home / "diary").write_text('"private"')
    script = """cd ~/.claude; cat settings.json hooks/* plugins/*/* projects/*/*
        mkdir -p projects/this/memory commands
        for file in settings.json hooks/mine.sh plugins/node_modules/a.js commands/new.md \
            projects/this/memory/MEMORY.md projects/this/new.jsonl; do echo changed > $file; done
        ln -s ~/diary projects/this/link.jsonl
        printf '"renewed"' > new; mv new .credentials.json"""
    install(home, "claude-agent-acp", script)
    view = view_of(project, mounted=True)

    async with started(agent_for("claude"), view, project, project / "run") as process:
        assert await process.stdout.read() == b"my settingsmy hookmy plugin"

    after = {str(p.relative_to(state)): p.read_text() for p in state.rglob("*") if p.is_file()}
    lasting = {".credentials.json": '"renewed"', "projects/this/new.jsonl": "changed\n"}
    assert after == before | lasting


@confined
async def test_a_login_that_one_session_renews_reaches_another_at_once(home, project):
    (home / ".mine").mkdir()
    (home / ".mine/auth.json").write_text('"first"')
    script = """cd ~/.mine; if [ "$1" ]; then echo '"renewed"' > auth.json; fi
        until grep renewed auth.json; do sleep 0.02; done; read _"""
    install(home, "mine", script)
    view = view_of(project, mounted=True)

    async with (
        asyncio.timeout(30),
        started(agent_for("mine"), view, project, project / "run") as waiting,
        started(agent_for("mine renew"), view, project, project / "run"),
    ):
        assert await waiting.stdout.readline() == b'"renewed"\n'


LOOP = """
import asyncio, sys
from pathlib import Path
from harness.changes.view import Project, View
from harness.task.agent.program import agent_for, started

async def main(root, path, mounted):
    view = View(Project(root, (), ()), path, path.parent, mounted=mounted)
    async with started(agent_for("mine"), view, root, root / "run") as process:
        print(await process.stdout.readline(), flush=True)
        await process.wait()

asyncio.run(main(Path.cwd(), Path(sys.argv[1]), sys.argv[2] == "True"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the keeper")
@pytest.mark.parametrize("mounted", [False, pytest.param(True, marks=confined)])
@pytest.mark.parametrize("ending", ["left", "killed"])
async def test_nothing_of_an_agent_lives_on(home, project, mounted, ending):
    mark = uuid.uuid4().hex
    install(home, "mine", f"(setsid sh -c 'echo up; sleep 600; :' {mark} &); sleep 600")
    view = view_of(project, mounted)

    def alive():
        return [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]

    if ending == "left":
        async with started(agent_for("mine"), view, project, project / "run") as process:
            await process.stdout.readline()
            assert alive()
    else:
        argv = [sys.executable, "-c", LOOP, view.path, str(mounted)]
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as loop:
            loop.stdout.readline()
            assert alive()
            loop.send_signal(signal.SIGKILL)
    async with asyncio.timeout(30):
        while alive():
            await asyncio.sleep(0.02)


@pytest.mark.fresh
def test_a_task_and_the_search_for_an_agent_import_without_the_extra():
    without_extra = "import sys; sys.modules.update(acp=None, psutil=None)"
    modules = "harness.task.job, harness.task.report, harness.task.agent.program"
    subprocess.run([sys.executable, "-c", f"{without_extra}; import {modules}"], check=True)
