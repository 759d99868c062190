"""The steps' notes in the workspace, which are copies of those in the journal."""

import os

from harness.folder import RunFolder, write_whole
from harness.journal import steps
from harness.journal.database import Db


def restore_notes(db: Db, folder: RunFolder) -> None:
    """Write again the notes, and the folders, that a kill or a person has removed."""
    folder.furnish()
    present = set(os.listdir(folder.notes))
    for id, note in steps.notes(db).items():
        if (path := folder.note(id)).name not in present:
            write_whole(path, note)
