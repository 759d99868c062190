"""The steps' notes in the workspace, which are copies of those in the journal."""

import os
from contextlib import suppress

from harness.folder import RunFolder, write_whole
from harness.journal import steps
from harness.journal.database import Db


def leave_note(folder: RunFolder, step: str, note: str) -> None:
    with suppress(OSError):  # The note is in the journal, and the ending writes it again.
        write_whole(folder.note(step), note)


def restore_notes(db: Db, folder: RunFolder) -> None:
    """Write again the notes, and the folders, that a kill or a person has left wanting."""
    folder.furnish()
    present = {name.removesuffix(".md") for name in os.listdir(folder.notes)}
    sound = present - steps.repeated(db)  # A kill may have left the note of an earlier attempt.
    for step, note in steps.notes(db).items():
        if step not in sound:
            write_whole(folder.note(step), note)
