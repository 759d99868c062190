import pytest

from cockpit.tui.run.steering import complete


def states(run):
    return {step.id: step.state for step in run.status().steps}


@pytest.mark.parametrize(
    "instruction", ["prioritize safety, skip marketing", "优先 safety、跳过 marketing"]
)
async def test_an_instruction_is_previewed_applied_and_taken_back(screen, paused, instruction):
    async with screen(paused, size=(80, 24)) as person:
        person.type(instruction)
        await person.sees("would move 2 up: S05, S06; would skip 2: S03, S04")
        assert len(paused.status().instructions) == 1

        person.type("\n")
        await person.sees("#2 applied: moved 2 up: S05, S06; skipped 2: S03, S04", "skip #2")
        assert person.view.index("· S06") < person.view.index("– S03")

        person.type("/unsteer\n")
        await person.sees("reversed #2", "· S03")
        assert person.view.index("· S03") < person.view.index("· S06")


async def test_an_instruction_to_an_ended_run_waits_for_the_resume_key(screen, finished):
    async with screen(finished) as person:
        person.type("ask Who was paged?\n")
        await person.sees("#1 queued until the run resumes", "^r resume")
        await person.press("ctrl+r")
        await person.sees("#1 applied: asked Q2", "^y accept")


async def test_the_box_keeps_history_pastes_and_quick_corrections(screen, paused):
    async with screen(paused) as person:
        person.paste("be brief\r\nname the team")
        person.type("z\bs\nhalf a")
        await person.until(lambda: paused.instruction(2) and person.draft == "half a")
        assert paused.instruction(2).text == "be brief\nname the teams"

        await person.press("up")
        assert person.draft == "be brief\nname the teams"
        await person.press("down")
        assert person.draft == "half a"

        await person.press("ctrl+u")
        person.type("skip mar")
        await person.sees("skip marketing")
        await person.press("tab")
        assert person.draft == "skip marketing"


@pytest.mark.parametrize(
    ("typed", "rest"),
    [
        ("prio", "ritize"),
        ("skip saf", "ety"),
        ("跳过 a、saf", "ety"),
        ("skip s1", "2"),
        ("skip safe", ""),
        ("skip ", ""),
        ("/uns", "teer"),
        ("/reject saf", ""),
    ],
)
def test_the_last_word_is_completed_unless_it_is_whole(typed, rest):
    assert complete(typed, ["safety", "safe", "S12"], ["unsteer", "reject"]) == rest


async def test_a_refused_command_says_why_and_gives_the_text_back(screen, paused):
    async with screen(paused) as person:
        for typed, why in [
            ("/stpo", "there is no command /stpo"),
            ("/unsteer 9", "there is no instruction #9"),
            ("/budget lots", "takes tokens or dollars"),
        ]:
            person.type(typed + "\n")
            await person.sees(why)
            assert person.draft == typed
            await person.press("ctrl+u")
        person.type("/budget 400k\n")
        await person.sees("0/400k tokens")
    assert len(paused.status().instructions) == 1


async def test_keys_in_the_plan_are_recorded_instructions(screen, paused):
    async with screen(paused) as person:
        await person.press("tab", "s", "r", "down", "s")
        await person.sees("redo #2", "skip #3")
        await person.press("down", "down", "p")
        await person.sees("#4 applied")
        await person.press("end", "u")
        await person.sees("#5 applied")
    given = [row.text for row in paused.status().instructions[1:]]
    assert given == ["redo S02", "skip S03", "prioritize S06", "unskip S03"]


async def test_a_run_is_stopped_resumed_and_accepted(screen, paused):
    async with screen(paused) as person:
        person.type("/stop\n")
        await person.sees("■ stopped", "Partial")
        person.type("/resume\n")
        await person.sees("candidate ready", "6/6", "Complete")
        await person.press("ctrl+y")
        await person.sees("✓ accepted")
    assert set(states(paused).values()) == {"done"}


async def test_a_rejection_needs_its_reason(screen, finished):
    async with screen(finished) as person:
        await person.press("ctrl+n")
        await person.sees("What is wrong with it?")
        person.type("\ntoo thin\n")
        await person.sees("✗ rejected")
    assert finished.status().reason == "too thin"


async def test_two_screens_show_each_other_s_steering(screen, paused):
    async with screen(paused) as first, screen(paused) as second:
        first.type("skip S04\n")
        await second.sees("skip #2")
        second.type("/resume\n")
        await first.sees("candidate ready", "5/5")
