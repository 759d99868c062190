"""The gate's rules and grants in plain words. JSON and the journal keep their names."""

import re
from collections.abc import Iterable

_RULES = {
    "write_outside_workspace": "it changes your files",
    "network_write": "it may change something on a server",
    "cost_over_threshold": "the call costs more than the threshold",
    "read_outside_scope": "the file is outside the project or looks secret",
    "unnamed_host": "you did not name this host",
    "unconfined_command": "it runs outside the sandbox",
    "unknown_effect": "the tool cannot say what it does",
    "other_agent": "the gate cannot see all that another agent does",
    "protected_path": "the file is the cockpit's own",
}
_NAME = f"(?:{'|'.join(_RULES)})"
# Only where the gate puts them: `(RULES; by WHO)`, `RULES: left until` and `RULE: the host's own`.
_NAMES_IN_A_REASON = re.compile(
    rf"\b{_NAME}(?:, {_NAME})*(?=; by |: left until a person|: the host's own)"
)


def plain_rules(names: Iterable[str]) -> str:
    """Say why the gate stopped an action, given the names of the rules that it matched."""
    return ", and ".join(_RULES.get(name, name) for name in names)


def plain_reason(reason: str) -> str:
    """Put plain words for the rules' names in a stored reason that may quote a denial."""
    return _NAMES_IN_A_REASON.sub(lambda names: plain_rules(names[0].split(", ")), reason)


def plain_grants(grants: Iterable[str]) -> str:
    """List grants as `--allow` takes them, and spell out the one that has a placeholder."""
    own_file = "write:{file}"
    return ", ".join(
        f"every step's own file ({own_file})" if grant == own_file else grant for grant in grants
    )
