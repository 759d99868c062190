"""Completing the word that is being typed in the steering box."""

import re
from collections.abc import Iterable, Sequence

from harness import Step

_VERBS = ("prioritize", "postpone", "skip", "unskip", "only", "redo")
_KEYWORDS = ("failed", "text:")


def selectors(steps: Iterable[Step]) -> list[str]:
    """Tags first, then folders and ids."""
    listed = list(steps)
    tags = sorted({tag for step in listed for tag in step.tags})
    parents = {step.source.rpartition("/")[0] for step in listed}
    folders = sorted({part for parent in parents for part in parent.split("/") if part})
    return [*tags, *folders, *(step.id for step in listed)]


def complete(typed: str, selectors: Sequence[str], commands: Iterable[str]) -> str:
    """What the last word lacks, or nothing."""
    word = re.split(r"[\s,，、;；]", typed)[-1]
    if typed.startswith("/"):
        known = [f"/{name}" for name in commands] if word == typed else []
    elif len(word) < 2:
        return ""
    else:
        known = [*_VERBS] if word == typed else [*selectors, *_VERBS, *_KEYWORDS]
    rests = re.findall(f"(?i)\n{re.escape(word)}(.*)", "\n".join(["", *known]))
    return rests[0] if rests and all(rests) else ""
