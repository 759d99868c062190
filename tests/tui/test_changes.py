import shutil
import subprocess

import pytest

from cockpit.tui.run import requests
from cockpit.tui.run.requests import RequestDialog


@pytest.fixture
def changed(task):
    """An ended task that has rewritten three files."""
    run = task("a.txt", "b.txt", "c.txt", content="new [/bold] \x1b[2J {file}\n")
    run.configure(allow=("write:{file}",), checks=("grep -q new {file}",))
    run.start().wait()
    return run


def reviews(run):
    return [change.review for change in run.changes()]


async def test_keys_typed_straight_after_the_tab_s_number_are_its_verdicts(
    screen, changed, project
):
    async with screen(changed, size=(80, 24)) as person:
        await person.press("tab")
        person.type("2ara rather bad start\n")  # In the plan, r would redo a step.
        await person.sees("1 to review", "3 of 3", "-old", r"+new [/bold] \x1b[2J c.txt")
    assert reviews(changed) == ["accepted", "rejected", ""]
    assert (project / "b.txt").read_text() == "old\n"
    [given] = changed.status().instructions
    assert given.text == "rejected S02: a rather bad start"


async def test_a_search_keeps_its_letters_and_the_key_after_it_is_a_verdict(screen, changed):
    async with screen(changed) as person:
        await person.press("tab")
        person.type("2/c.txt\na")
        await person.sees("0 to review", "accepted")
    assert reviews(changed) == ["", "", "accepted"]


async def test_a_recheck_takes_in_a_hand_edit_that_stops_a_rejection(screen, changed, project):
    (project / "a.txt").write_text("new by hand\n")
    async with screen(changed) as person:
        person.type("/review\n")
        await person.sees("3 to review")
        person.type("rno\n")
        await person.sees("a.txt: it has been changed since")
        await person.press("escape", "t")
        await person.sees("S01 passed", "+new by hand")


async def test_only_the_accepted_steps_are_committed_to_the_branch(screen, changed, project):
    def git(*args):
        return subprocess.check_output(["git", *args], cwd=project, text=True)

    git("init", "-q")
    git("config", "user.name", "Ana")
    git("config", "user.email", "ana@example.test")
    (project / "a.txt").rename(project / "kept")
    (project / "a.txt").write_text("old\n")
    git("add", "a.txt")
    git("commit", "-qm", "Start")
    (project / "kept").replace(project / "a.txt")
    (project / ".git/hooks/pre-commit").symlink_to(shutil.which("false"))
    async with screen(changed) as person:
        await person.press("tab")
        person.type("2c\n")
        await person.sees("no step has been accepted yet")
        await person.press("escape")
        person.type("acrenewed\n")
        await person.sees("a hook refused")
        person.type("crenewed --squash --no-verify\n")
        await person.sees("Made 1 commit on renewed")
    assert git("show", "--name-only", "--format=", "renewed") == "a.txt\n"


async def test_on_a_live_run_no_request_opens_under_a_verdict_s_key(screen, task, monkeypatch):
    monkeypatch.setattr(requests, "QUIET_SECONDS", 0)
    run = task("a.txt", "b.txt")
    run.configure(allow=("write:a.txt",))
    async with screen(run) as person:
        await person.press("tab", "2")
        run.start(attended=True)
        await person.sees("1 request waiting for ")
        await person.sees("1 to review", "+new")
        assert not isinstance(person.app.screen, RequestDialog)
        await person.press("a")
        await person.sees("accepted")
    assert run.status().settings.allow == ("write:a.txt",)


async def test_a_flagged_step_is_counted_and_reviewed_first(screen, task, project):
    run = task("a.txt", "b.txt", content="new  # noqa\n")
    (project / "a.txt").write_text("old  # noqa\n")
    run.configure(allow=("write:{file}",))
    run.start().wait()
    async with screen(run) as person:
        person.type("/review\n")
        await person.sees("1 flagged", "1 of 2", "flagged: adds 1 suppression (# noqa) to b.txt")


async def test_an_unchanged_step_is_marked_and_counted(screen, task):
    run = task("a.txt", content="old\n")
    run.configure(allow=("write:{file}",))
    run.start().wait()
    async with screen(run) as person:
        await person.sees("1 unchanged")


async def test_failures_are_shown_by_cause_and_a_key_begins_their_redo(screen, task):
    run = task("a.txt", "b.txt")
    run.configure(allow=("write:{file}",), checks=("echo Error: [/bold] in {file}; false",))
    run.start().wait()
    async with screen(run) as person:
        await person.sees("/failures")
        person.type("/failures\n")
        await person.sees("cause:1", "2 steps  check failed: Error: [/bold] in …  [S01, S02]")
        person.type("1mind it")
        await person.sees("would redo 2: S01, S02; would keep as guidance for only the 2 steps")
        assert person.draft == "redo cause:1: mind it"


async def test_failures_say_why_a_run_with_no_failed_step_is_blocked(screen, task):
    run = task("a.txt")
    run.configure(allow=("write:{file}",), final_checks=("echo [/bold] port; false",))
    run.start().wait()
    async with screen(run) as person:
        await person.sees("blocked")
        person.type("/failures\n")
        await person.sees("no step has failed; the run is blocked: check")


async def test_a_failed_step_is_found_by_its_diff_read_and_applied(screen, task, project):
    run = task("a.txt", "b.txt", content="needle-{file}\n")
    check = r"printf 'Error: [/bold] \033[2J\nafterword\n'; exit 1"
    run.configure(allow=("write:{file}",), checks=(check,), isolate=True)
    run.start().wait()
    async with screen(run, size=(120, 70)) as person:
        await person.press("tab")
        person.type("2/needle-b\n\n")
        await person.sees("Turns", r"│ Error: [/bold] \x1b[2J", "│ afterword")
        await person.press("escape", "m")
        await person.sees("The diff of S02 is in your files")
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == [
        "old\n",
        "needle-b.txt\n",
    ]
