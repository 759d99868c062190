"""A script: JSON Lines of proposals, made in order."""

import asyncio
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.core import template
from harness.core.errors import CockpitError, UsageError
from harness.core.text import NotText, one_line
from harness.task import redaction, repair
from harness.task.proposer import FINISH, STOP, Observation, Propose
from harness.tools.disk import SIZE_LIMIT
from harness.tools.textfile import TextFile

_EXAMPLE = '{"tool": "read", "args": {"path": "config.json"}}'
_START_OF_VALUE = re.compile(r"[^\s,\ufeff\x1a]")


def load(path: str | Path) -> list[dict[str, Any]]:
    """Read a script for storing. Secrets are redacted, and `from` says where to read them again."""
    stored = []
    for proposal in _read(path):
        args = redaction.arguments(proposal.args)
        origin = {"from": os.path.abspath(path)} if args != proposal.args else {}
        stored.append({"tool": redaction.text(proposal.tool), "args": args} | origin)
    return stored


class ScriptProposer:
    """Proposes a script's lines in order. It stops at a failed line, and retries it on resume.

    When its work is sent back it goes on with its next line, and after a conflict with its first.
    """

    def __init__(self, lines: Sequence[dict[str, Any]]) -> None:
        self._lines = lines

    async def propose(self, observation: Observation) -> Propose:
        turns = observation.turns
        if observation.assignment and not observation.file:
            return Propose(STOP, {"reason": "a script cannot follow a step's words"})
        index = 0
        for turn in turns:
            if repair.is_conflict(turn):
                index = 0
            elif turn.ok or repair.was_sent_back(turn):
                index += 1
            elif turn is turns[-1] and turn.attempt == observation.attempt:
                return Propose(STOP, {"reason": f"{turn.tool} failed: {turn.output}"})
        if index >= len(self._lines):
            return Propose(FINISH)
        line = self._lines[index]
        args = await asyncio.to_thread(_reread, line, index) if "from" in line else line["args"]
        if observation.file:
            args = template.for_arguments(line["tool"], args, observation.file)
        return Propose(line["tool"], args)


def _reread(line: dict[str, Any], index: int) -> dict[str, Any]:
    for proposal in _read(line["from"])[index : index + 1]:
        if redaction.arguments(proposal.args) == line["args"]:
            return dict(proposal.args)
    raise CockpitError(f"{line['from']} has changed, and the secret in it is not kept with the run")


def _read(path: str | Path) -> list[Propose]:
    try:
        with open(path, "rb") as file:
            data = file.read(SIZE_LIMIT + 1)
        if len(data) > SIZE_LIMIT:
            raise UsageError(f"the script {path} is larger than {SIZE_LIMIT >> 20} MB")
        proposals = list(_proposals(TextFile.parse(data).plain))
    except (OSError, NotText) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"cannot read the script {path}: {cause}") from None
    except json.JSONDecodeError as error:
        line = one_line(redaction.text(error.doc.split("\n")[error.lineno - 1]), 100)
        where = f"{path}, line {error.lineno}, column {error.colno}"
        raise UsageError(f"{where}: {error.msg}, in: {line}") from None
    except RecursionError:
        raise UsageError(f"the script {path} is nested too deeply") from None
    if not proposals:
        raise UsageError(f"the script {path} is empty")
    return proposals


def _proposals(text: str) -> Iterator[Propose]:
    """Parse the proposals. One may span several lines, and all may be in one JSON array."""
    end = 0
    while found := _START_OF_VALUE.search(text, end):
        value, end = json.JSONDecoder().raw_decode(text, found.start())
        for item in value if isinstance(value, list) else [value]:
            if not _is_proposal(item):
                raise json.JSONDecodeError(f"a proposal looks like {_EXAMPLE}", text, found.start())
            yield Propose(item["tool"], item.get("args") or {})


def _is_proposal(item: object) -> bool:
    return (
        isinstance(item, dict)
        and item.keys() <= {"tool", "args"}
        and isinstance(item.get("tool"), str)
        and isinstance(item.get("args") or {}, dict)
    )
