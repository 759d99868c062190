"""A new run's settings: what was typed, else the COCKPIT_* variables, else the config file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click

from cockpit.values import APPROVALS, DURATION, EFFORT, NUMBER, ORDER
from harness import Settings, UsageError
from harness.core.settings import read_settings
from harness.core.text import NotText

OFFLINE = "offline"

# Grants and checks are in neither table: each run is given its own.
_FILE_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("model", "base_url", "api_key_env", "approvals", "order", "effort"), (str,)),
    **dict.fromkeys(("context", "jobs", "cost_threshold", "max_turns"), (int,)),
    **dict.fromkeys(("pace", "timeout"), (int, float)),
    "budget": (str, int),
    "max_wait": (str, int, float),
    **dict.fromkeys(("strict", "skim"), (bool,)),
    "convert": (list,),
    "notify": (str,),
    "ocr_language": (str,),
}
_VARIABLE_TYPES: dict[str, click.ParamType[Any]] = {
    **dict.fromkeys(("model", "base_url", "api_key_env", "budget"), click.STRING),
    **dict.fromkeys(("context", "jobs", "cost_threshold", "max_turns"), NUMBER),
    **dict.fromkeys(("pace", "timeout"), click.FLOAT),
    "max_wait": DURATION,
    "approvals": APPROVALS,
    "order": ORDER,
    "effort": EFFORT,
    **dict.fromkeys(("strict", "skim"), click.BOOL),
}


def new_settings(typed: Mapping[str, Any]) -> Settings:
    """Return the settings for a new run. `typed` is keyed by the names of `Settings`' fields."""
    settings, model_named = Settings(), False
    for layer in (from_config_file(), _from_environment(), typed):
        if model_named:
            settings = settings.updated(**resolve_offline(layer))
        else:  # An address or window that was set without a model is for the first one named.
            if settings.base_url and "base_url" in layer:
                settings = settings.updated(base_url=layer["base_url"])
            settings = replace(settings, **resolve_offline(layer))
            model_named = "model" in layer
    if "base_url" in typed and not model_named:
        raise UsageError("--base-url needs --model too, such as openai:NAME")
    return settings


def resolve_offline(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values with the model `offline` replaced by None, as `Settings` has it."""
    if values.get("model") == OFFLINE:
        return {**values, "model": None}
    return dict(values)


def from_config_file() -> dict[str, Any]:
    """Read the user's config file, keyed by the names of `Settings`' fields."""
    import tomllib

    from harness.models.config import config_file

    path = config_file()
    try:
        entries = tomllib.loads(read_settings(path))
    except FileNotFoundError:
        return {}
    except (OSError, NotText, ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read: {error}") from error
    values: dict[str, Any] = {}
    for key, value in entries.items():
        name = key.replace("-", "_")
        if name not in _FILE_TYPES:
            raise UsageError(f"{path} sets {key!r}; it may set {', '.join(_FILE_TYPES)}")
        if type(value) not in _FILE_TYPES[name]:
            raise UsageError(f"{path}: {key} cannot be {value!r}")
        values[name] = tuple(map(str, value)) if isinstance(value, list) else value
    if "budget" in values:
        values["budget"] = str(values["budget"])
    if "max_wait" in values:
        try:
            values["max_wait"] = DURATION(values["max_wait"])
        except click.BadParameter as error:
            raise UsageError(f"{path}: max_wait: {error.message}") from None
    return values


def _from_environment() -> dict[str, Any]:
    values = {}
    for name, parse in _VARIABLE_TYPES.items():
        variable = f"COCKPIT_{name.upper()}"
        if text := os.environ.get(variable):
            try:
                values[name] = parse(text.strip())
            except click.BadParameter as error:
                raise UsageError(f"{variable}: {error.message}") from None
    return values
