import errno
import fcntl
import os
import stat

import pytest

from harness.gate import paths


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a").write_text("theirs")
    return tmp_path / "outside"


USES = [paths.read, paths.status, paths.remove, lambda path: paths.replace(path, b"mine")]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("swapped", ["folder", "file"])
def test_a_link_swapped_in_after_resolving_is_not_followed(tmp_path, outside, use, swapped):
    judged = paths.resolve("inside/a", tmp_path)
    if swapped == "folder":
        judged.parent.symlink_to(outside)
    else:
        judged.parent.mkdir()
        judged.symlink_to(outside / "a")
    with pytest.raises(paths.Swapped):
        use(judged)
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("a", "theirs")]


def test_replacing_keeps_the_mode_and_does_not_write_through_a_hard_link(tmp_path, outside):
    (outside / "a").chmod(0o751)
    os.link(outside / "a", tmp_path / "b")
    paths.replace(tmp_path / "b", b"mine")
    assert (paths.read(tmp_path / "b"), paths.read(outside / "a")) == (b"mine", b"theirs")
    assert stat.S_IMODE(paths.status(tmp_path / "b").st_mode) == 0o751


def test_replacing_makes_folders_and_leaves_no_draft(tmp_path):
    paths.replace(tmp_path / "a/b" / ("n" * 255), b"new")
    assert list(paths.listing(tmp_path / "a/b")) == ["n" * 255]


@pytest.mark.parametrize("use", [paths.read, *USES[2:]])
def test_a_pipe_or_a_folder_is_refused_without_waiting(tmp_path, use):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        use(tmp_path / "pipe")
    with pytest.raises(IsADirectoryError):
        use(tmp_path)


def test_a_file_past_the_limit_is_refused(outside):
    assert paths.read(outside / "a", limit=6) == b"theirs"
    with pytest.raises(OSError, match="larger than 5 bytes"):
        paths.read(outside / "a", limit=5)


def test_an_unresolved_path_is_a_programming_error(outside):
    with pytest.raises(ValueError, match="has not been resolved"):
        paths.read(outside / "../outside/a")


@pytest.mark.parametrize("refused", [False, True])
def test_a_file_and_its_folder_get_the_full_flush_of_macos(tmp_path, monkeypatch, refused):
    flushes = []

    def control(handle, command):
        if refused:
            raise OSError(errno.ENOTSUP, "as on a network drive")
        flushes.append(command)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda handle: flushes.append("fsync"))
    paths.replace(tmp_path / "a", b"new")
    assert flushes == ["fsync" if refused else 51] * 2
