"""The one request that lets another agent work on a run, and what it tells the person."""

import hashlib
import shlex
from asyncio import to_thread

from harness.core.states import Ending, Halt, Status
from harness.gate.effects import Delegate
from harness.gate.gate import Action, Gate
from harness.gate.secrets import is_secret_variable
from harness.journal import runs
from harness.journal.writer import Journal
from harness.tools import sandbox
from harness.tools.agent.catalog import Agent

_REFUSALS = "agent refusals"


async def require(gate: Gate, agent: Agent, journal: Journal) -> None:
    """Return if the agent may start. Raise `Parked` while a person is asked, and `Halt` on a no."""
    confined = await to_thread(sandbox.problem) is None
    summary = f"let {agent.name} work on this run's steps"
    if not confined:
        summary += ", with no sandbox"
    action = Action("agent", (Delegate(agent.name, confined),), summary, terms(agent, confined))
    # A refusal blocks the whole run, so it is given a new key: `resume` then asks again.
    refusals = await journal.read(runs.fact, _REFUSALS) or 0
    command = hashlib.sha256(shlex.join(agent.argv).encode()).hexdigest()[:16]
    decision = await gate.admit(action, None, f"agent/{command}/{refusals}")
    if not decision.allowed:
        await journal.write(runs.set_fact, _REFUSALS, refusals + 1)
        raise Halt(Ending(Status.BLOCKED, f"{agent.name} was not started: {decision.reason}"))


def terms(agent: Agent, confined: bool) -> str:
    """What a person agrees to by letting the agent start."""
    lines = [
        f"Each step starts: {shlex.join(agent.argv)}",
        "",
        "The gate will see:",
        "- each step's diff, before it reaches your project",
        "- what the agent chooses to ask about, which may be nothing",
        "",
        "The gate will not see:",
        "- its use of the network: it can send what it reads to any host, local ones too",
    ]
    if confined:
        lines += [
            "- what it reads, writes and runs in its sandbox",
            "",
            "It can write only:",
            "- a private copy of the project, and a scratch folder",
            *(f"- its own settings and state in {path}" for path in agent.state_paths()),
            "It cannot read the project's secret files, this run, or the rest of your home folder.",
        ]
    else:
        lines += [
            "- anything else outside the diff. There is no sandbox here, so it can read, change",
            "  and run all that you can: your keys, the real project and this run's record too",
        ]
    if keys := sorted(filter(is_secret_variable, agent.environment())):
        lines.append(f"It is given your {', '.join(keys)}.")
    if agent.reports_usage:
        cost = "as the agent reports it, which counts against --budget."
    else:
        cost = "unknown. --budget counts only what it reports; --timeout and --max-turns hold."
    return "\n".join([*lines, "", f"Cost: {cost}"])
