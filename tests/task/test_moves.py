"""The two ends of a move go back, or forward again, together or not at all."""

import errno

import pytest

from harness import Propose
from harness.changes import disk
from tests.task.kit import ANYWHERE, call, finish, kill_at, task, tree


def move(path, to):
    return call("move", path=path, to=to)


def texts(project):
    return {path.name: path.read_text() for path in project.glob("*.txt")}


@pytest.fixture(autouse=True)
def _a_file(project):
    (project / "a.txt").write_text("only copy")


@pytest.mark.parametrize("stops", [["b.txt"], ["x.txt", "y.txt", "b.txt"]])
def test_undo_leaves_a_moved_file_whose_old_place_is_taken(project, stops):
    moves = map(move, ["a.txt", *stops], stops)
    run = task(*moves, call("write", path="other.txt", content=""), allow=ANYWHERE)
    finish(run)
    (project / "a.txt").write_text("new")
    undone = run.undo()
    assert texts(project) == {"a.txt": "new", "b.txt": "only copy", "other.txt": ""}
    assert undone.restored == []
    assert undone.refused["b.txt"] == "it can only change together with a.txt"
    (project / "a.txt").unlink()
    run.undo()
    assert texts(project) == {"a.txt": "only copy"}


def test_a_move_that_a_later_step_built_on_is_undone_only_with_that_step(project):
    class Relay:
        async def propose(self, observation):
            if observation.turns:
                return Propose("finish")
            path, to = {"1": ("a.txt", "b.txt"), "2": ("b.txt", "c.txt")}[observation.file]
            return Propose("move", {"path": path, "to": to})

    for name in "12":
        (project / name).write_text(name)
    run = task(each=["1", "2"], allow=ANYWHERE)
    finish(run, proposer=Relay())
    assert run.undo("S01").refused["b.txt"] == "it has been changed since, by S02"
    assert texts(project) == {"c.txt": "only copy"}
    run.undo()
    assert texts(project) == {"a.txt": "only copy"}


def test_restore_failed_leaves_a_moved_file_whose_old_place_is_taken(project):
    class Quitter:
        async def propose(self, observation):
            if not observation.turns:
                return Propose("move", {"path": "a.txt", "to": "b.txt"})
            (project / "a.txt").write_text("new")
            return Propose("stop")

    run = task(allow=ANYWHERE, restore_failed=True)
    assert "not put back" in finish(run, proposer=Quitter()).reason
    assert texts(project) == {"a.txt": "new", "b.txt": "only copy"}


def test_a_failed_redo_does_not_move_a_file_to_a_place_that_is_taken(project):
    class Quitter:
        async def propose(self, observation):
            (project / "b.txt").write_text("new")
            return Propose("stop")

    run = task(move("a.txt", "b.txt"), allow=ANYWHERE)
    finish(run)
    run.steer("redo all")
    finish(run, proposer=Quitter())
    assert texts(project) == {"a.txt": "only copy", "b.txt": "new"}


def test_reapply_does_not_move_a_file_to_a_place_that_is_taken(project):
    run = task(move("a.txt", "b.txt"), allow=ANYWHERE)
    finish(run)
    (project / "b.txt").rename(project / "a.txt")
    (project / "b.txt").write_text("new")
    assert set(run.reapply().refused) == {"a.txt", "b.txt"}
    assert texts(project) == {"a.txt": "only copy", "b.txt": "new"}


def test_undo_leaves_half_a_move_whose_old_place_was_overwritten(project):
    run = task(move("a.txt", "b.txt"), allow=ANYWHERE)
    kill_at(run, 2)
    (project / "a.txt").write_text("new")
    assert run.undo().restored == []
    assert texts(project) == {"a.txt": "new", "b.txt": "only copy"}


def test_the_gates_refusal_of_one_end_keeps_the_other(project, cockpit):
    run = task(move("a.txt", "b.txt"), allow=ANYWHERE)
    (project / "a.txt").write_text('{"mcpServers": {"x": {"disabled": true}}}')
    finish(run)
    run.configure(mcp="b.txt")
    before = tree(project)
    assert "the host's own files" in run.undo().refused["b.txt"]
    assert "left b.txt alone: the file is the cockpit's own: " in cockpit("undo", "--trust").stdout
    assert tree(project) == before


@pytest.mark.parametrize("failing", ["a.txt", "b.txt"])
def test_the_disks_refusal_of_one_end_keeps_the_other(project, monkeypatch, failing):
    def write(change, real=disk.write_file):
        if change.path.name == failing:
            raise OSError(errno.EIO, "the disk failed")
        real(change)

    run = task(move("a.txt", "b.txt"), allow=ANYWHERE)
    finish(run)
    monkeypatch.setattr(disk, "write_file", write)
    undone = run.undo()
    assert (undone.restored, undone.refused[failing]) == ([], "the disk failed")
    assert texts(project) == {"b.txt": "only copy"}
