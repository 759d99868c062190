"""A view that is told what was written still misses nothing."""

import pytest

from harness.changes.view import Project, View


@pytest.fixture
def view(tmp_path):
    root, copy, originals = (tmp_path.resolve() / name for name in ("root", "copy", "originals"))
    for folder in (root, copy, originals):
        folder.mkdir()
    for name in "ab":
        (root / name).write_text("old")
    view = View(Project(root, [], []), copy, originals, mounted=True)
    view.refresh()
    return view


def test_what_else_wrote_to_a_view_in_use_is_found(view):
    view.mark_in_use()
    for name in "ab":
        (view.path / name).write_text("new")
    assert [part.path.name for part in view.changes([view.path / "a"]).change] == ["a", "b"]


@pytest.mark.parametrize("name", ["a", "new/folder/c"])
def test_the_next_step_gets_nothing_of_a_named_write(view, name):
    (view.path / name).parent.mkdir(parents=True, exist_ok=True)
    (view.path / name).write_text("new")
    assert [part.path for part in view.changes([view.path / name]).change] == [view.root / name]
    view.refresh()
    assert {path.name: path.read_text() for path in view.path.iterdir()} == {"a": "old", "b": "old"}
