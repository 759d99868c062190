"""Reading the `mcpServers` file that `--mcp` names."""

import json
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from harness.core.errors import UsageError, how_to_install
from harness.core.patterns import map_strings
from harness.core.settings import read_settings
from harness.core.text import NotText
from harness.gate import hosts
from harness.gate.secrets import is_secret_variable

MAX_SERVERS = 100

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SKIP = '; to go on without it, give it "disabled": true'


class ServerConfig(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """One server. Other programs keep keys of their own in the same file; those are passed over."""

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('it needs either "command" or "url"')
        if self.url and hosts.address(self.url) is None:
            raise ValueError("its url is not an http or https address")
        return self

    @property
    def secrets(self) -> list[str]:
        """The credentials that the server is given, and so might repeat."""
        values = [value for name, value in self.env.items() if is_secret_variable(name)]
        return values + [value.rpartition(" ")[2] for value in self.headers.values()]


def load(path: Path) -> dict[str, ServerConfig]:
    """The file's servers by name, with `${VARIABLE}` and `${VARIABLE:-default}` filled in."""
    if find_spec("mcp") is None:
        raise UsageError(f"--mcp needs an extra: {how_to_install('mcp')}")
    try:
        content = json.loads(read_settings(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (NotText, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}") from None
    listed = content.get("mcpServers") if isinstance(content, dict) else None
    if not isinstance(listed, dict) or not listed:
        raise UsageError(f'{path} lists no servers under "mcpServers"')
    if len(listed) > MAX_SERVERS:
        raise UsageError(f"{path} lists {len(listed):,} servers: the limit is {MAX_SERVERS}")
    servers = {}
    for name, fields in listed.items():
        if isinstance(fields, dict) and fields.get("disabled") is True:
            continue
        try:
            servers[name] = ServerConfig.model_validate(map_strings(fields, _filled))
        except KeyError as error:
            raise UsageError(f"{path}: server {name!r} needs the variable {error}{_SKIP}") from None
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
            raise UsageError(f"{path}: server {name!r}: {cause}{_SKIP}") from None
    return servers


def _filled(text: str) -> str:
    return _VARIABLE.sub(_variable, text)


def _variable(found: re.Match[str]) -> str:
    name, default = found.groups()
    return os.environ[name] if default is None else os.environ.get(name) or default
