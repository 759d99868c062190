"""The morning after: searching the diffs, reading a failed step, and mending it by hand."""

from pathlib import Path

import pytest

from harness import UsageError
from tests.task.kit import ANYWHERE, call, finish, task

A, B = Path("a.txt"), Path("b.txt")
TEXT = "context\nold\n"
EDIT = call("edit", path="{file}", old="old", new="draft of {stem}")
CHECK = "grep -q -e good -e 'of b' {file} || { echo 'Error: not good'; echo '  |'; exit 1; }"


@pytest.fixture(autouse=True)
def _two_files(project):
    for path in (A, B):
        path.write_text(TEXT)


def one_failed(check=CHECK, **settings):
    run = task(EDIT, each=["*.txt"], isolate=True, allow=ANYWHERE, checks=(check,), **settings)
    finish(run)
    return run


def test_text_selects_steps_by_the_lines_that_they_change():
    run = one_failed()
    assert run.select("text:old") == ["S01", "S02"]
    assert run.select('text:"Draft of a"') == ["S01"]
    assert run.diff('text:"of b"') == run.diff("S02")
    for elsewhere in ("text:context", "text:txt"):
        with pytest.raises(UsageError, match="no step matches"):
            run.select(elsewhere)
    id = run.steer('redo text:"of b"')
    finish(run)
    assert "S02" in run.instruction(id).merge_note
    assert "S01" not in run.instruction(id).merge_note


def test_text_selects_a_step_that_has_not_run_by_its_file():
    B.write_text("special\n")
    run = task(EDIT, each=["*.txt"])
    assert "S02" in run.preview("skip text:special")
