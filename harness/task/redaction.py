"""Making proposals and results fit for the journal: valid text, with no secret in it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.gate.secrets import REDACTED, is_credential, redact
from harness.journal.database import to_json
from harness.models.messages import Reply


def text(value: str) -> str:
    return redact(value.encode(errors="backslashreplace").decode())


def arguments(args: Mapping[str, Any]) -> dict[str, Any]:
    return {text(str(name)): _value(str(name), value) for name, value in args.items()}


def reply(whole: Reply) -> Reply:
    """The reply without its secrets. Thinking that holds one is left out, as it may be signed."""
    calls = tuple(
        replace(call, tool=text(call.tool), args=call.args and arguments(call.args))
        for call in whole.calls
    )
    state = to_json(whole.state)
    kept = whole.state if redact(state) == state else None
    return replace(whole, text=text(whole.text), calls=calls, state=kept)


def is_redacted(args: Mapping[str, Any]) -> bool:
    return REDACTED in to_json(args)


def _value(name: str, value: object) -> Any:
    match value:
        case None | bool() | int() | float():
            return value
        case Mapping():
            return arguments(value)
        case list() | tuple():
            return [_value(name, item) for item in value]
        case _:
            return REDACTED if is_credential(name, str(value)) else text(str(value))
