"""Opening a source's original in the system's own viewer."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import CockpitError
from harness.sources.listing.find import is_url

# An opener would run a script or a launcher, so it is given only these.
_DOCUMENT = re.compile(r"\.(pdf|docx|pptx|xlsx|epub|x?html?|txt|md|markdown|rst|log|[ct]sv|jsonl?)")
_FAILS_WITHIN_S = 2


def open_original(root: Path, source: str) -> None:
    """Open a source's file or address. The error says where it is, for opening it by hand."""
    if not source:
        raise CockpitError("its record has no file and no address")
    target = source if is_url(source) else _document(root / source)
    opener = "open" if sys.platform == "darwin" else "xdg-open"
    if not shutil.which(opener):
        raise CockpitError(f"this system has no {opener}; the original is {target}")
    process = subprocess.Popen(
        [opener, target],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        code = process.wait(_FAILS_WITHIN_S)
    except subprocess.TimeoutExpired:
        return  # Some openers last as long as the viewer does.
    if code:
        raise CockpitError(f"{opener} ended with exit code {code}; the original is {target}")


def _document(path: Path) -> str:
    path = path.resolve()
    if not path.is_file():
        raise CockpitError(f"the original is no longer at {path}")
    if not _DOCUMENT.fullmatch(path.suffix.lower()):
        raise CockpitError(f"only documents are opened, since a program would be run: {path}")
    return str(path)
