"""The `search` tool's work. It is a child process, as a pattern can take for ever to match."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.changes import disk
from harness.changes.text import TextFile
from harness.core.text import NotText, count, one_line
from harness.gate import paths
from harness.gate.secrets import looks_secret, redact
from harness.sources.listing.walk import Walk


def matches(pattern: str, place: Path, root: Path) -> Iterator[str]:
    """Yield the matching lines. Only `place` was admitted, so skip secrets and links out of it."""
    walk = Walk(os.path.realpath)
    walk.take(str(place))
    search, skipped = re.compile(pattern).search, len(walk.left_out)
    for path in map(Path, walk.files):
        if not path.is_relative_to(place) or looks_secret(path.relative_to(place).parts):
            skipped += 1
            continue
        try:
            text = TextFile.parse(disk.contents(path) or b"").plain
        except (OSError, NotText):
            skipped += 1
            continue
        # Redacted first, or a pattern could spell out a key by whether it matches.
        for number, line in enumerate(redact(text).split("\n"), 1):
            if search(line):
                yield f"{paths.shown(path, root)}:{number}: {one_line(line, 300)}"
    if skipped:
        yield f"[{count(skipped, 'path')} not searched: hidden, ignored, secret or not text]"


if __name__ == "__main__":
    for found in matches(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])):
        sys.stdout.buffer.write(f"{found}\n".encode(errors="replace"))
