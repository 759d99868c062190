import threading

from textual import events

from cockpit.tui.widgets import keyboard
from harness import Run


async def test_keys_behind_a_refusal_are_left_out_and_that_is_said(screen, finished):
    async with screen(finished) as person:
        person.type("/nonsense\nskip all\n")
        await person.sees("Left out 9 keys")
        assert person.draft == "/nonsense"
    assert not finished.status().instructions


async def test_a_key_after_a_search_acts_on_what_it_found(screen, finished):
    async with screen(finished) as person:
        await person.press("shift+tab")
        person.type("1/rehearsed\n\n")
        await person.until(lambda: person.app.screen is not person.app.run_screen)
        await person.sees("S05")


async def test_ctrl_c_gets_past_work_that_hangs(screen, paused, monkeypatch):
    began, released = threading.Event(), threading.Event()
    monkeypatch.setattr(keyboard, "STUCK_SECONDS", 0)
    monkeypatch.setattr(Run, "configure", lambda *_, **__: (began.set(), released.wait(60)))
    async with screen(paused) as person:
        person.type("/budget 5usd\nk")
        await person.until(began.is_set)
        person.app.post_message(events.Key("ctrl+c", None))
        await person.sees("The run is still going")
        person.type("d")
        await person.left()
        released.set()
    assert paused.alive
