"""Where the user's settings and cache are kept. macOS uses the same places as Linux."""

import os
from pathlib import Path


def settings_folder() -> Path:
    return _base("XDG_CONFIG_HOME", "~/.config") / "cockpit"


def cache_folder() -> Path:
    return _base("XDG_CACHE_HOME", "~/.cache") / "longhaul-cockpit"


def xdg_folders() -> list[Path]:
    """The folders in which programs keep their settings, data, state and caches."""
    return [
        _base("XDG_CONFIG_HOME", "~/.config"),
        _base("XDG_DATA_HOME", "~/.local/share"),
        _base("XDG_STATE_HOME", "~/.local/state"),
        _base("XDG_CACHE_HOME", "~/.cache"),
    ]


def _base(variable: str, default: str) -> Path:
    folder = os.environ.get(variable, "")
    return Path(folder if os.path.isabs(folder) else os.path.expanduser(default))
