"""Telling an agent's fault, which fails a step, from a lack that blocks the run."""

import re

from acp import RequestError

from harness.core.errors import CockpitError
from harness.core.states import Ending, Halt, Status
from harness.core.text import one_line
from harness.task import redaction
from harness.tools.agent.catalog import Agent

# The protocol has a code for a login, and none for a limit. Gemini gives HTTP statuses as codes.
_LOGIN_CODES = (RequestError.auth_required().code, 401)
_LIMIT_CODE = 429
# In an error's data, Claude has `authentication_failed`, `rate_limit` or `billing_error`, and Codex
# `usageLimitExceeded`. Others pass on their provider's message.
_LOGIN_WORDS = re.compile(r"authentication_failed|invalid (x-)?api.key", re.IGNORECASE)
_LIMIT_WORDS = re.compile(
    r"(usage|rate).?limit|\bquota\b|insufficient_quota|billing_error|credit balance", re.IGNORECASE
)


class AgentFault(CockpitError):
    """The agent has crashed, hung or broken the protocol. The message follows its name."""


def explained(error: RequestError, agent: Agent) -> Halt | AgentFault:
    """What to raise when the agent answers a request with this error."""
    data = error.data if isinstance(error.data, dict) else {}
    cause = data.get("message") or data.get("details")
    said = one_line(redaction.text(f"{error}: {cause}" if cause else str(error)), 200)
    whole = f"{error} {error.data}"
    if error.code == _LIMIT_CODE or _LIMIT_WORDS.search(whole):
        reason = f"{agent.name} has hit its usage limit ({said}); resume once that has lifted"
    elif error.code in _LOGIN_CODES or _LOGIN_WORDS.search(whole):
        how = f"run `{agent.login}`" if agent.login else "log in to it"
        reason = f"{agent.name} needs a login ({said}); {how}, then resume"
    else:
        return AgentFault(f"answered with an error ({said})")
    return Halt(Ending(Status.BLOCKED, reason))
