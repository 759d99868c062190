"""Converted text, kept by content. A cache that cannot be read or written only costs time."""

import hashlib
import json
import os
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness.core.documents import Document, Scan
from harness.core.folder import cache_folder

# Raise this whenever a reader's output changes.
READER_VERSION = 20
# A new version of one of these may read differently.
_LIBRARIES = (
    "chardet",
    "firecrawl-anydoc",
    "lxml",
    "pdf-inspector",
    "pypdfium2",
    "python-calamine",
    "xlrd",
)
MAX_BYTES = 500_000_000


def look_up(data: bytes, method: str) -> tuple[Path, Document | None]:
    """Where the text of these bytes, read by this method, is kept, and the text if it is there."""
    digest = hashlib.sha256(json.dumps([reader_versions(), method]).encode())
    digest.update(data)
    entry = cache_folder() / digest.hexdigest()
    return entry, _load(entry)


def reader_versions() -> tuple[str, ...]:
    """Name all that decides how a file is read, each with its version."""
    return (f"version {READER_VERSION} of the cockpit's readers", *_library_versions())


@cache
def _library_versions() -> list[str]:
    from importlib.metadata import version

    return [f"{library} {version(library)}" for library in _LIBRARIES]


def _load(entry: Path) -> Document | None:
    try:
        # zlib's checksum is what notices a damaged entry.
        fields, _, text = zlib.decompress(entry.read_bytes()).partition(b"\n")
        marks, body, gaps, scanned = json.loads(fields)
        with suppress(OSError):
            os.utime(entry)  # `trim` removes the entries that were used longest ago.
        marks, scanned = tuple(map(tuple, marks)), tuple(map(Scan._make, scanned))
        return Document(text.decode(), marks, body, gaps, scanned=scanned)
    except (OSError, ValueError, TypeError, zlib.error):
        return None


def store(entry: Path, document: Document) -> None:
    fields = json.dumps([document.marks, document.body, document.gaps, document.scanned])
    content = zlib.compress(f"{fields}\n{document.text}".encode(), 1)
    with suppress(OSError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=entry.parent)
        try:
            with open(handle, "wb") as file:
                file.write(content)
            os.replace(draft, entry)
        except OSError:
            os.unlink(draft)


def trim() -> None:
    """Remove the entries that were used longest ago, until the rest fit in `MAX_BYTES`."""
    with suppress(OSError):
        entries = [(entry.stat(), entry.path) for entry in os.scandir(cache_folder())]
        entries.sort(key=lambda entry: entry[0].st_mtime_ns, reverse=True)
        size = 0
        for stat, path in entries:
            size += stat.st_size
            if size > MAX_BYTES:
                os.unlink(path)
