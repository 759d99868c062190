"""A task for the fake agent, and ways to see what became of the agent."""

import json
import shlex
import sys
from pathlib import Path

from tests.task.kit import ANYWHERE, task

FAKE = Path(__file__).with_name("fake_agent.py")
FIX = ["replace", "{file}", "30", "5"]
DUMP = ["dump", "{file}.seen"]


def fake(*turns, **script):
    """The command of an agent with these turns. Its files are in the project, where it can read."""
    Path("fake_agent.py").write_bytes(FAKE.read_bytes())
    Path("fake_agent.json").write_text(json.dumps({"turns": turns, **script}))
    return shlex.join([sys.executable, "-IS", "fake_agent.py", "fake_agent.json"])


def agent_task(command, each="config.json", allow=ANYWHERE, **settings):
    return task(each=[each], agent=command, allow=("agent:*", *allow), **settings)


def seen(file="config.json"):
    """The prompts and answers that the agent wrote down with `DUMP`."""
    return json.loads(Path(f"{file}.seen").read_text())
