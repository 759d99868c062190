"""A project's notes for agents, in AGENTS.md or CLAUDE.md.

They go to the proposer alone. They never enter the plan, so they grant nothing and name no host.
"""

import asyncio
import hashlib
import os
from pathlib import Path

from harness.core.text import NotText, decode
from harness.events import Notice
from harness.gate import paths
from harness.gate.effects import Read
from harness.gate.gate import Action, Gate
from harness.journal import runs
from harness.journal.database import Db
from harness.journal.steps import Step
from harness.journal.writer import Journal
from harness.task import redaction

MAX_CHARACTERS = 12_000
_MAX_FILE_BYTES = 1 << 20
_NAMES = ("AGENTS.md", "CLAUDE.md")


async def for_step(journal: Journal, gate: Gate, step: Step) -> str:
    """The notes that apply to a step, outermost first, each under its file's name.

    A step that has begun keeps the text that it began with, since its prompt must not change.
    """
    if step.begun and (kept := await journal.read(_kept, step.id)):
        return kept
    texts = {}
    for name in await asyncio.to_thread(_files, gate.root, step.source):
        if text := await _read(journal, gate, step, name):
            texts[name] = text
    if not texts:
        if step.attempts:
            journal.add(_keep, step.id, "")
        return ""
    room = _shares({name: len(text) for name, text in texts.items()})
    parts = []
    for name, text in texts.items():
        parts.append(f"From {redaction.text(name)}:\n{text[: room[name]]}")
        if len(text) > room[name]:
            parts.append(f"[{name} goes on; `read` gives the rest]")
    notes = "\n\n".join(parts)
    journal.add(_keep, step.id, notes)
    return notes


def _files(root: Path, source: str) -> list[str]:
    """One file for each folder from the root down to the step's own, if the folder has one."""
    file = Path(os.path.normpath(root / source))
    folders = [root]
    if file.is_relative_to(root):
        folders += (folder for folder in reversed(file.parents) if root in folder.parents)
    found: list[str] = []
    for folder in folders:
        present = [folder / name for name in _NAMES if os.path.isfile(folder / name)]
        found += (paths.shown(path, root) for path in present[:1])
    return found


async def _read(journal: Journal, gate: Gate, step: Step, name: str) -> str:
    """The file's text without its secrets. Nothing, if reading it would take a person's word."""
    path = gate.resolve(name)
    decision = await gate.admit_unasked(Action("read", (Read(path),), f"read {name}"), step)
    if not decision.allowed:
        return ""
    try:
        text = await asyncio.to_thread(lambda: decode(paths.read(path, _MAX_FILE_BYTES)))
    except (OSError, NotText) as error:
        cause = getattr(error, "strerror", error)
        journal.emit(Notice(redaction.text(f"{name} was left out: {cause}"), step=step.id))
        return ""
    return redaction.text(text).strip()


def _shares(lengths: dict[str, int]) -> dict[str, int]:
    """Share out the limit evenly. What a short file does not need goes to the longer ones."""
    shares: dict[str, int] = {}
    for name in sorted(lengths, key=lengths.__getitem__):
        left = MAX_CHARACTERS - sum(shares.values())
        shares[name] = min(lengths[name], left // (len(lengths) - len(shares)))
    return shares


def _keep(db: Db, step: str, notes: str) -> None:
    """Store the notes by their hash, since most steps have the same."""
    digest = hashlib.sha256(notes.encode(errors="replace")).hexdigest()
    runs.set_fact(db, f"conventions/{digest}", notes)
    runs.set_fact(db, f"conventions/{step}", digest)


def _kept(db: Db, step: str) -> str:
    digest = runs.fact(db, f"conventions/{step}")
    return str(runs.fact(db, f"conventions/{digest}", ""))
