"""The types of value that flags and COCKPIT_* variables take."""

import re
from decimal import Decimal
from typing import Any

import click

from harness.core.text import duration_seconds

_LARGEST = 10**12


class _Number(click.ParamType[int]):
    """A whole number as people write it: `3`, `#3`, `10,000` or `32k`."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        typed = re.sub(r"[,_](?=\d{3})", "", str(value).strip().lower())
        if not (found := re.fullmatch(r"#?(\d+|\d+\.\d+(?=[km]))([km]?)", typed, re.ASCII)):
            self.fail(f"{value!r} is not a whole number, 0 or more.", param, ctx)
        number = Decimal(found[1]) * {"": 1, "k": 10**3, "m": 10**6}[found[2]]
        if number > _LARGEST:
            self.fail(f"{value!r} is too large.", param, ctx)
        return int(number)


class _Duration(click.ParamType[float]):
    """A length of time, in seconds: `90`, `15m` or `1h30m`."""

    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        typed = str(value).strip()
        seconds = duration_seconds(f"{typed}s" if typed.replace(".", "").isdigit() else typed)
        if seconds is None:
            self.fail(f"{value!r} is not a duration, such as 90s, 15m or 8h.", param, ctx)
        return seconds


NUMBER = _Number()
DURATION = _Duration()
APPROVALS = click.Choice(["deny", "wait", "defer"])
EFFORT = click.Choice(["none", "low", "medium", "high"])
ORDER = click.Choice(["given", "relevance"])
