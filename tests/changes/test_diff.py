import os
import random
import subprocess
from pathlib import Path

from harness.changes.change import File, FileChange
from harness.changes.diff import diffs, patch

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

    def file():
        pieces = chance.choice([PIECES, PIECES, [*PIECES, b"\0", b"\xff"]])
        data = b"".join(chance.choices(pieces, k=chance.choice([0, 1, 5, 60])))
        return None if chance.random() < 0.2 else File(data, chance.choice([0o644, 0o755]))

    names = (f"{chance.choice(NAMES)}{number}" for number in range(300))
    change = [FileChange(tmp_path / name, file(), file()) for name in names]
    for part in change:
        if part.before:
            part.path.parent.mkdir(parents=True, exist_ok=True)
            part.path.write_bytes(part.before.data)
            part.path.chmod(part.before.mode)

    text = patch(change, tmp_path)
    subprocess.run(
        ["git", "apply", "--whitespace=nowarn"], input=text.encode(), cwd=tmp_path, check=True
    )

    for part in change:
        path = part.path
        mode = 0o755 if os.access(path, os.X_OK) else 0o644
        assert (File(path.read_bytes(), mode) if path.exists() else None) == part.after


def diff(before, after):
    return diffs([FileChange(Path("/f"), File(before, 0o644), File(after, 0o644))], Path("/"))[0]


def test_a_diff_is_the_same_whatever_the_text_and_the_users_settings(monkeypatch):
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", "false")
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    top = "heading\n@@ -1 +1 @@ x\ndiff --git a/0 b/0\n\n"
    expected = "--- f\n+++ f\n@@ -2,4 +2,4 @@\n @@ -1 +1 @@ x\n diff --git a/0 b/0\n \n-1\n+2\n"
    assert diff(f"{top}1\n".encode(), f"{top}2\n".encode()) == expected


def test_a_diff_shows_the_text_of_any_encoding():
    before, after = ("a\r\n30\r\n".encode("utf-16"), "a\r\n5\r\n".encode("utf-16"))
    assert diff(before, after) == "--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-30\n+5\n"
