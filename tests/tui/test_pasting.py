"""Pasted lines keep their indentation."""

EXAMPLE = "    if done:  # so\n\t\tcontinue\n\nKeep  that."


async def test_guidance(screen, task):
    run = task("a.txt", "b.txt")
    async with screen(run) as person:
        person.app.run_screen.steering.box.focus()
        person.paste(EXAMPLE.replace("\n", "\r"))
        await person.until(lambda: person.draft)
        await person.press("enter")
        await person.until(lambda: run.status().instructions)
    run.start().wait()
    assert list(run.plan().guidance) == [EXAMPLE]


async def test_the_reason_for_a_denial(screen, task):
    run = task("a.txt").start(attended=True)
    async with screen(run) as person:
        await person.can_answer()
        await person.press("r")
        person.paste(EXAMPLE)
        await person.sees("Keep  that.")
        await person.press("enter")
        await person.until(lambda: any(row.reason == EXAMPLE for row in run.audit()))


async def test_a_new_task(screen, runs, monkeypatch):
    monkeypatch.setattr("harness.Run.detach", lambda run: run)
    async with screen(None) as person:
        await person.press("n")
        await person.sees("New research run")
        await person.press("ctrl+t")
        person.paste(EXAMPLE)
        await person.sees("Keep  that.")
        person.app.screen.query_one("#model").put("ollama:any")
        await person.press("enter")
        frame = await person.until(lambda: person.app.run_screen and person.app.run_screen.frame)
        await person.sees("if done: # so continue Keep that.")
    assert frame.plan.goal == EXAMPLE
