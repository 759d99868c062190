"""The morning after: searching the diffs, reading a failed step, and mending it by hand."""

from pathlib import Path

import pytest

from harness import CockpitError, UsageError
from tests.task.kit import ANYWHERE, call, finish, task

A, B = Path("a.txt"), Path("b.txt")
TEXT = "context\nold\n"
EDIT = call("edit", path="{file}", old="old", new="draft of {file}")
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
    for elsewhere in ("text:context", "text:++"):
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


def test_a_step_is_shown_with_its_turns_its_diff_and_its_check_s_whole_output():
    secret = "ghp_" + "a1B2" * 9
    run = one_failed(f"seq 5000; echo {secret}; {CHECK}")
    shown = run.show("a.txt")
    [checked] = shown.checks
    assert checked.output.split("\n").count("2500") == 1
    assert secret not in str(shown.to_json())
    assert shown.step.reason.startswith("check failed: Error: not good (")
    assert [turn.tool for turn in shown.turns] == ["edit", "finish"]
    assert len(shown.turns[-1].output) < 7000
    assert "+draft of a" in shown.diff


def test_past_the_limit_an_output_keeps_its_start_and_its_end_in_whole_lines():
    run = task(call("finish"), checks=("seq 1000000 1200000; exit 1",))
    finish(run)
    lines = run.show("S01").checks[0].output.split("\n")
    lines = [line for line in lines if not line.startswith("[withheld")]
    [mark] = [line for line in lines if len(line) != 7]
    assert mark.endswith("bytes were not kept]")
    assert (lines[0], lines[-1], len(lines)) == ("1000000", "1200000", pytest.approx(2**17, abs=3))


def test_a_step_that_is_done_is_shown_with_the_check_that_failed_at_the_end():
    run = one_failed("true", final_checks=("seq 5000; exit 1",))
    assert "\n2500\n" in run.show("S01").ending_checks[0].output
    assert "\n2500\n" not in run.report()


def test_an_applied_diff_passes_only_once_it_is_mended():
    run = one_failed()
    receipt = run.apply("all")
    assert (receipt.steps, receipt.files, receipt.passed_over) == (["S01"], ["a.txt"], ["S02"])
    assert A.read_text() == "context\ndraft of a.txt\n"
    assert (run.audit()[-1].tool, run.audit()[-1].step) == ("apply", "S01")
    assert list(run.apply("S01").refused) == list(run.recheck("S01").refused) == ["S01"]
    assert (run.step("S01").state, run.status().status) == ("failed", "blocked")
    with pytest.raises(CockpitError, match="nothing to accept"):
        run.accept("S01")
    assert run.verify() == []

    A.write_text("context\ngood draft of a.txt\n")
    assert run.recheck("S01").steps == ["S01"]
    assert run.status().status == "candidate_ready"
    assert "-old\n+good draft of a.txt\n" in run.diff("S01")
    assert [checked.passed for checked in run.show("S01").checks] == [True]


def test_undo_takes_an_applied_diff_back():
    run = one_failed()
    run.apply("S01")
    assert run.undo("S01").restored == ["a.txt"]
    assert A.read_text() == TEXT


def test_a_diff_that_conflicts_is_refused_and_kept():
    run = one_failed()
    A.write_text("context\nmine\n")
    assert "a.txt" in run.apply("S01").refused["S01"]
    assert A.read_text() == "context\nmine\n"
    assert "not applied" in run.diff("S01")
