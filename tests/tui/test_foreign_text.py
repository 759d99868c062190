"""Markup, escape sequences and bidi controls show as the text that they are."""

from cockpit.tui.widgets.pager import markdown
from harness import Run, Settings

RAW = "[/tmp/x] [@click=app.quit]go \x1b[2J \x9b1m \u202eexe"
SHOWN = r"[/tmp/x] [@click=app.quit]go \x1b[2J \x9b1m \u202eexe"
NAME, NAME_SHOWN = "[@click=app.quit]\x1b[2J\u202e[b]", r"[@click=app.quit]\x1b[2J\u202e[b]"
WIDE = (220, 40)


async def sees_as_text(person, *texts):
    await person.sees(*texts)
    assert not set(person.view) & set("\x1b\x9b\u202e")
    strips = person.app.screen._compositor.render_strips()
    assert not [s for strip in strips for s in strip if s.style and "quit" in str(s.style.meta)]


async def test_in_a_question_a_file_name_and_a_quote(screen, project, runs):
    (project / "docs").mkdir()
    (project / "docs" / f"{NAME}.txt").write_text(f"Checkout failed at {RAW} in the night.\n")
    run = Run.research(f"Why did checkout fail {RAW}", ["docs"], settings=Settings(jobs=1))
    run.start().wait()
    quote = f"Checkout failed at {SHOWN}"
    async with screen(run, WIDE) as person:
        await sees_as_text(person, f"Why did checkout fail {SHOWN}", quote, NAME_SHOWN)
        for keys, expected in [
            (["tab", "enter"], [NAME_SHOWN, quote, "proposal"]),
            (["escape", "1", "d"], [f"read docs/{NAME_SHOWN}"]),
            (["2"], [f"S01 {quote}"]),
            (["enter"], [f"S01 docs/{NAME_SHOWN}", f"▎ {quote}"]),
            (["escape", "3"], [f"Q1 Why did checkout fail {SHOWN}", quote]),
            (["enter"], [f"S01 docs/{NAME_SHOWN}", f"▎ {quote}", "c confirm"]),
            (["escape", "4", "enter"], [f"path docs/{NAME_SHOWN}"]),
        ]:
            await person.press(*keys)
            await sees_as_text(person, *expected)
    async with screen(None, WIDE) as person:
        await sees_as_text(person, SHOWN)


async def test_in_a_diff(screen, task):
    run = task(f"{NAME}.txt", content=RAW + "\n").start(attended=True)
    async with screen(run, WIDE) as person:
        await sees_as_text(person, f"+{SHOWN}", NAME_SHOWN)
        await person.press("escape")
        await sees_as_text(person, "1 request waiting", NAME_SHOWN)


async def test_in_an_instruction_its_history_and_an_error(screen, paused):
    paused.receipt(paused.steer(RAW), timeout=60)
    async with screen(paused, WIDE) as person:
        await sees_as_text(person, f"#2 {SHOWN}", f"#2 applied: kept as guidance: “{SHOWN}")
        await person.press("up")
        await sees_as_text(person, f"› {SHOWN}", "guidance")
        await person.press("ctrl+u")
        person.paste(f"/budget {RAW}")
        person.type("\n")
        await sees_as_text(person, "takes tokens or dollars", f"› /budget {SHOWN}")


def test_a_character_reference_in_markdown_cannot_bring_a_control_back():
    [block] = markdown("a &#x202e; [b](https://example.org) <i>")
    assert [line.plain for line in block.lines(40)] == [r"a \u202e b <i>"]
