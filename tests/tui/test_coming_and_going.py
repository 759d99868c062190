import shutil

import pytest

from harness import Run, UsageError


@pytest.mark.parametrize(
    ("key", "status"), [("s", "stopped"), ("k", "interrupted"), ("d", "paused")]
)
async def test_leaving_a_live_run_asks_what_becomes_of_it(screen, research, key, status):
    async with screen(research.detach()) as person:
        await person.sees("‖ paused")
        await person.press("ctrl+q")
        await person.sees("The run is still going")
        await person.press("enter", "escape")
        await person.loses_sight_of("The run is still going")
        await person.press("ctrl+c")
        await person.sees("The run is still going")
        person.type(key)
        await person.left()
    assert research.status().status == status


async def test_a_dead_loop_shows_as_interrupted_and_one_key_resumes_it(screen, research):
    async with screen(research.detach()) as person:
        await person.sees("‖ paused")
        research.kill()
        await person.sees("! interrupted", "^r resume")
        await person.press("ctrl+r")
        await person.sees("candidate ready")


async def test_a_run_from_elsewhere_resumes_only_once_it_is_trusted(screen, task, project):
    original = task("a.txt")
    original.configure(allow=("write:*.txt",))
    original.close()
    run = Run.open(shutil.copytree(original.folder.path, project / ".cockpit" / "copy"))
    async with screen(run) as person:
        await person.press("ctrl+r")
        await person.sees("Trust this run?", "grant: write:*.txt")
        await person.press("enter", "escape")
        assert not run.alive
        await person.press("ctrl+r")
        await person.sees("Trust this run?")
        await person.press("t")
        await person.sees("candidate ready")
    assert (project / "a.txt").read_text() == "new\n"


async def test_missing_changes_are_offered_before_a_resume(screen, task, project):
    run = task("a.txt", "b.txt")
    run.configure(allow=("write:*.txt",))
    run.steer("stop", at=1)
    run.start().wait()
    (project / "a.txt").write_text("old\n")
    async with screen(run) as person:
        await person.press("ctrl+r")
        await person.sees("Changes are missing", "• a.txt")
        await person.press("m")
        await person.sees("candidate ready")
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["new\n"] * 2


async def test_the_list_opens_a_run_and_names_one_that_is_damaged(screen, finished, project):
    (project / ".cockpit" / "torn").mkdir()
    (project / ".cockpit" / "torn" / "cockpit.db").write_text("not a database " * 100)
    async with screen(None) as person:
        await person.sees("! unreadable", "candidate ready")
        await person.press("enter", "end", "enter")
        await person.sees("^y accept")
        assert person.app.shown.folder == finished.folder


async def test_the_form_says_what_is_wrong_and_then_starts_the_run(screen, docs):
    async with screen(None, size=(80, 24)) as person:
        await person.sees("No run was started here")
        await person.press("n")
        await person.sees("New research run")
        person.type("Why did checkout fail?")
        await person.press("ctrl+t", "enter")
        await person.sees("New task", "a task needs a model")
        await person.press("ctrl+t", "tab")
        person.type("docz\n")
        await person.until(lambda: person.view.count("docz") == 2)
        person.type("\bs\n")
        await person.sees("candidate ready", "6/6")


async def test_the_form_takes_a_search_in_place_of_sources(screen, docs, monkeypatch):
    monkeypatch.setattr(Run, "detach", lambda run: run)
    async with screen(None, size=(80, 24)) as person:
        await person.sees("No run was started here")
        await person.press("n")
        await person.sees("Question", "Find", "Query", "Limit", "next field")
        person.type("Does melatonin help?")
        await person.press(*["tab"] * 7)
        person.type("searxng=http://127.0.0.1:1")
        await person.press("tab")
        person.type("jet lag; shift work")
        await person.press("tab")
        person.type("7\n")
        await person.loses_sight_of("New research run")
    with Run.open() as run:
        planned = run.status()
    assert (planned.settings.query, planned.settings.limit) == (("jet lag", "shift work"), 7)
    assert not planned.steps


@pytest.mark.parametrize(
    ("keys", "chosen"), [([], (True, False)), (["space", "tab", "space"], (False, True))]
)
async def test_the_form_isolates_a_task_unless_told_otherwise(screen, monkeypatch, keys, chosen):
    planned = []

    def plan(goal, *, each, settings, split):
        planned.append((settings.isolate, split))
        raise UsageError("that is far enough")

    monkeypatch.setenv("COCKPIT_MODEL", "ollama:any")
    monkeypatch.setattr(Run, "task", plan)
    async with screen(None, size=(80, 24)) as person:
        await person.press("n", "ctrl+t")
        await person.sees("Isolate   [x]", "Split     [ ]", "enter start")
        await person.press(*["tab"] * 7, *keys, "enter")
        await person.sees("that is far enough")
    assert planned == [chosen]
