"""Steps from errors, on the screen."""

import json

from harness import Run, Settings

LINT = "! grep -Hn old *.txt"


async def test_the_header_shows_the_count_of_errors_falling(screen, project, runs):
    (project / "a.txt").write_text("old\nold\n")
    script = project.parent / "script.jsonl"
    script.write_text(json.dumps({"tool": "write", "args": {"path": "{file}", "content": "new\n"}}))
    settings = Settings(each_error=LINT, allow="write:{file}")
    async with screen(Run.task("Renew", script=script, settings=settings)) as person:
        await person.sees("no count of errors yet")
        await person.press("ctrl+r")
        await person.sees("candidate ready", "2 → 0 errors", "✓ S01 a.txt")


async def test_the_form_takes_the_command(screen, project, monkeypatch):
    monkeypatch.setattr(Run, "detach", lambda run: run)
    monkeypatch.setenv("COCKPIT_MODEL", "ollama:any")
    async with screen(None, size=(80, 24)) as person:
        await person.sees("No run was started here")
        await person.press("n")
        await person.sees("New research run")
        person.type("Renew")
        await person.press("ctrl+t", "tab", "tab")
        person.type(f"{LINT}\n")
        await person.loses_sight_of("New task")
        await person.sees("no count of errors yet")
        assert person.app.shown.status().settings.each_error == LINT
