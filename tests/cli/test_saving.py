"""An export replaces the earlier file only once it is whole."""

import errno
import os

import pytest

from cockpit.exporting import save


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(handle):
        raise OSError(errno.ENOSPC, "No space left on device")

    (folder := tmp_path / "out").mkdir()
    (file := folder / "table.csv").write_text("earlier")
    monkeypatch.setattr("harness.gate.paths._flush", full)
    with pytest.raises(OSError, match=r"No space.*table\.csv"):
        save(file, b"later")
    assert (file.read_text(), os.listdir(folder)) == ("earlier", ["table.csv"])


def test_a_link_and_a_private_mode_are_kept(tmp_path):
    (file := tmp_path / "table.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(file)
    save(link, b"later")
    assert link.is_symlink() and (file.read_text(), file.stat().st_mode & 0o777) == ("later", 0o600)


def test_a_mistyped_folder_is_not_made(tmp_path):
    with pytest.raises(FileNotFoundError):
        save(tmp_path / "typo/table.csv", b"later")
    assert not (tmp_path / "typo").exists()
