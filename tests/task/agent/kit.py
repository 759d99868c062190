"""A task for the fake agent, and ways to see what became of the agent."""

import json
import shlex
import sys
from pathlib import Path

import psutil

from tests.task.kit import ANYWHERE, events, task

FAKE = Path(__file__).with_name("fake_agent.py")
FIX = ["replace", "{file}", "30", "5"]
DUMP = ["dump", "{file}.seen"]


def fake(*turns, **script):
    """The command of an agent with these turns. Its files are in the project, where it can read."""
    Path("fake_agent.py").write_bytes(FAKE.read_bytes())
    Path("fake_agent.json").write_text(json.dumps({"turns": turns, **script}))
    marker = f"{Path.cwd()}/marker"
    return shlex.join([sys.executable, "-IS", "fake_agent.py", "fake_agent.json", marker])


def agent_task(command, each="config.json", allow=ANYWHERE, **settings):
    return task(each=[each], agent=command, allow=("agent:*", *allow), **settings)


def seen(file="config.json"):
    """The prompts and answers that the agent wrote down with `DUMP`."""
    return json.loads(Path(f"{file}.seen").read_text())


def command(text, **more):
    """A tool call that would run a command."""
    return {"kind": "execute", "title": "Run", "rawInput": {"command": text}, **more}


def words(run):
    return [event.detail for event in events(run, "agent_reported") if event.kind == "words"]


def processes(project):
    """The processes that were started for an agent in this project."""
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if f"{project}/marker" in (each.info["cmdline"] or ())]
