"""The steps' notes in the workspace, which are copies of those in the journal."""

import os
from contextlib import suppress

from harness.core.folder import RunFolder, write_whole
from harness.journal import attempts
from harness.journal.database import Db


def write_note(folder: RunFolder, step: str, note: str) -> None:
    with suppress(OSError):  # The note is in the journal, and the ending writes it again.
        write_whole(folder.note(step), note)


def restore_notes(db: Db, folder: RunFolder) -> None:
    """Write again the missing notes and folders, and any note that a kill left out of date."""
    folder.make_subfolders()
    present = {name.removesuffix(".md") for name in os.listdir(folder.notes)}
    for step, (*earlier, note) in attempts.notes(db).items():
        outdated = {text.encode() for text in earlier if text != note}
        if step not in present or (outdated and folder.note(step).read_bytes() in outdated):
            write_whole(folder.note(step), note)
