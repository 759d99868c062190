"""A run's settings, which `resume` may replace, and the checks on what a person types."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from harness.core.errors import UsageError
from harness.core.text import as_typed, decode, one_line

MAX_CHARACTERS = 20_000
MAX_SETTINGS_MEGABYTES = 1
DEFAULT_COST_THRESHOLD = 10_000
STANDARD_INPUT = "@/dev/stdin"  # The list that `--each -` stands for.


def read_settings(path: Path) -> str:
    """The text of a file of settings, unless it is past the limit. It may be a pipe or a device."""
    with path.open("rb") as file:
        data = file.read((MAX_SETTINGS_MEGABYTES << 20) + 1)
    if len(data) > MAX_SETTINGS_MEGABYTES << 20:
        raise UsageError(f"{path} is larger than {MAX_SETTINGS_MEGABYTES} MB")
    return decode(data)


def checked_text(text: str, what: str, *, lines: bool = False) -> str:
    """Check a question, task, instruction or reason, and put it on one line unless `lines`."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"the {what} is longer than {MAX_CHARACTERS:,} characters")
    if not text.strip():
        raise UsageError(f"the {what} is empty")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"the {what} is not valid UTF-8") from None
    return as_typed(text) if lines else one_line(text)


def as_tuple(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """The strings or paths given. A single one counts as a list of one, not as its letters."""
    if isinstance(given, str | os.PathLike):
        return (os.fspath(given),)
    return tuple(os.fspath(each) for each in given)


Policy = Literal["deny", "wait", "defer"]
Effort = Literal["none", "low", "medium", "high"]


def split_model(model: str | None) -> tuple[str, str]:
    """Split `PROVIDER:NAME`. Both parts are empty where there is no model."""
    provider, _, name = (model or "").partition(":")
    return provider.strip().lower(), name.strip()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a run works. Each field is the flag of the same name; None leaves the choice open."""

    approvals: Policy | None = None
    allow: tuple[str, ...] = ()
    pace: float = 0
    jobs: int | None = None
    order: Literal["given", "relevance"] | None = None
    strict: bool = False
    convert: tuple[str, ...] = ()
    model: str | None = None
    base_url: str | None = None
    context: int | None = None
    budget: str | None = None
    cost_threshold: int | None = None
    max_turns: int = 30
    checks: tuple[str, ...] = ()
    final_checks: tuple[str, ...] = ()
    restore_failed: bool = False
    timeout: float = 120
    mcp: str | None = None
    ocr_language: str | None = None
    effort: Effort | None = None
    isolate: bool = True
    retries: int | None = None
    agent: str | None = None
    screen: tuple[str, ...] = ()
    skim: bool = False
    find: tuple[str, ...] = ()
    query: tuple[str, ...] = ()
    limit: int = 50
    api_key_env: str | None = None
    cluster: str | None = None
    notify: str | None = None
    each_error: str | None = None
    max_wait: float | None = None  # in seconds
    batch: bool = False

    def __post_init__(self) -> None:
        for name in ("allow", "convert", "checks", "final_checks", "screen", "find", "query"):
            object.__setattr__(self, name, as_tuple(getattr(self, name)))
        if self.agent is not None:
            object.__setattr__(self, "isolate", True)

    def updated(self, **changes: Any) -> Self:
        """Return these settings with `changes`, less what belonged to a model that they replace.

        An address belongs to the provider that it was given with, a key to its address, and a
        context window to the one model.
        """
        old_provider, old_name = split_model(self.model)
        provider, name = split_model(changes.get("model", self.model))
        # `openai-chat` and `openai` are one provider.
        if provider.partition("-")[0] != old_provider.partition("-")[0]:
            changes.setdefault("base_url", None)
            changes.setdefault("api_key_env", None)
        if changes.get("base_url", self.base_url) != self.base_url:
            changes.setdefault("api_key_env", None)
        if (provider, name) != (old_provider, old_name):
            changes.setdefault("context", None)
        return replace(self, **changes)

    @property
    def check_commands(self) -> tuple[str, ...]:
        """Every command that judges a task's work."""
        return (*self.checks, *self.final_checks, *as_tuple(self.each_error or ()))

    @property
    def threshold_in_force(self) -> int:
        """The most tokens that one model call may use without approval."""
        return self.cost_threshold or DEFAULT_COST_THRESHOLD

    @property
    def converters(self) -> dict[str, str]:
        """The command of each `--convert`, by file extension."""
        pairs = (entry.partition("=") for entry in self.convert)
        return {"." + extension.strip(". ").lower(): command for extension, _, command in pairs}

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))
