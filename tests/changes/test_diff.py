import os
import random
import subprocess
from pathlib import Path

from harness.changes.diff import FileChange, diff, patch

PIECES = [
    b"a\n",
    b"b\r\n",
    b"\n",
    b"c",
    b"\x0c",
    b"-- d\n",
    "é配\n".encode(),
    b"\xef\xbb\xbf",
    b"\r",
]
NAMES = ["plain", "with space", 'q"uote\\', "配置", "tab\there", "new\nline", "deep/er/file"]


def test_git_applies_any_patch_to_the_byte(tmp_path):
    chance = random.Random(7)

    def content():
        pieces = chance.choice([PIECES, PIECES, [*PIECES, b"\0", b"\xff"]])
        size = chance.choice([0, 1, 5, 60])
        return None if chance.random() < 0.2 else b"".join(chance.choices(pieces, k=size))

    changes = {
        name: FileChange(Path(name), content(), content(), chance.choice([0o644, 0o755]))
        for name in (f"{chance.choice(NAMES)}{number}" for number in range(300))
    }
    changes = {name: change for name, change in changes.items() if change.before != change.after}
    for name, change in changes.items():
        if change.before is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(change.before)
            (tmp_path / name).chmod(change.mode)

    text = "".join(patch(name, change) for name, change in changes.items())
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn"], input=text.encode(), cwd=tmp_path, check=True
    )

    for name, change in changes.items():
        path = tmp_path / name
        assert (path.read_bytes() if path.exists() else None) == change.after
        assert os.access(path, os.X_OK) == (path.exists() and change.mode == 0o755)


def test_a_diff_shows_the_text_of_any_encoding():
    before, after = ("a\r\n30\r\n".encode("utf-16"), "a\r\n5\r\n".encode("utf-16"))
    assert diff("f", before, after) == "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-30\n+5\n"
