import sqlite3
from contextlib import closing

from cockpit.tui.widgets import styled
from cockpit.tui.widgets.pager import listing, markdown
from harness import Run, Settings
from harness.events import Notice, Progress
from harness.journal import log


def append(run, events):
    with closing(sqlite3.connect(run.folder.database, timeout=60)) as db, db:
        for event in events:
            log.append(db, event)


def laid_out(blocks, width):
    return [line.plain.rstrip() for block in blocks for line in block.lines(width)]


async def test_the_log_follows_its_tail_until_it_is_scrolled(screen, paused):
    append(paused, (Progress("sweep", n, 3000) for n in range(1, 3000)))
    async with screen(paused) as person:
        await person.sees("sweep 2,999/")
        await person.press("shift+tab", "d", "home")
        await person.sees("6 steps: Why", "end follows")
        append(paused, [Progress("sweep", 3000, 3000)])
        await person.sees(f"1 of {paused.status().seq:,}")
        assert "sweep 3,000/" not in person.view
        await person.press("end")
        await person.sees("sweep 3,000/")
        append(paused, [Notice("the latest word")])
        await person.sees("the latest word")


async def test_the_whole_log_is_searched_and_filtered(screen, paused):
    sweep = [Progress("sweep", n, 3000) for n in range(3000)]
    append(paused, [*sweep[:1500], Notice("a Needle here"), *sweep[1500:]])
    async with screen(paused) as person:
        await person.press("shift+tab", "f")
        await person.sees("only problems", "a Needle here", "1 of 1")
        await person.press("f")
        await person.sees("only steering", "#1 pause")
        await person.press("f", "f", "f")
        person.type("/sweep 1,49x\b\n")
        await person.sees("/sweep 1,49", "10 of 10")
        await person.press("up", "escape")
        await person.sees("sweep 1,498/", "a Needle here")


async def test_a_step_opens_with_its_findings_events_or_failure(screen, docs):
    (docs / "z-scan.pdf").write_bytes(b"%PDF-1.4 cut short")
    run = Run.research("Why did checkout fail?", ["docs"], settings=Settings(jobs=1))
    reason = run.start().wait().steps[-1].reason
    async with screen(run) as person:
        await person.sees("✗ S07", "1 failed")
        await person.press("tab", "enter")
        await person.sees(f"reason    {reason[:40]}")
        await person.press("escape")
        person.type("/outage\n\n")
        await person.sees("docs/b-outage.md", "“Checkout failed because", "proposal")


async def test_findings_and_the_table_fill_in_and_open_in_context(screen, paused):
    async with screen(paused) as person:
        await person.press("shift+tab", "2")
        await person.sees("S02 Checkout failed because", "provisional")
        assert "rehearsed" not in person.view
        await person.press("3")
        await person.sees("Q1 Why did checkout fail?", "not read 4")

        paused.steer("pause", at=6)
        paused.steer("ask Who was paged?")
        await person.sees("Q2 name Who was paged?")
        await person.press("ctrl+r")
        await person.sees("not read 0")
        await person.press("end", "right")
        await person.sees("Priya was paged")
        await person.press("enter")
        await person.sees("S06 docs/f-pager.md", "# Pager review", "line 6")

        await person.press("escape", "right")
        await person.sees("allowed  read docs/f-pager.md")


async def test_the_audit_tab_shows_an_answer_as_it_is_given(screen, task):
    run = task("a.txt").start(attended=True)
    async with screen(run) as person:
        await person.sees("Approval 1")
        await person.press("escape", "shift+tab", "right", "right", "f")
        await person.sees("asks     write a.txt", "only asked")
        run.deny(1, "not that one")
        await person.sees("denied   write a.txt")
        await person.press("enter")
        await person.sees("reason    not that one")


async def test_a_narrow_screen_gives_the_report_the_plan_s_room(screen, finished):
    async with screen(finished, size=(80, 24)) as person:
        await person.sees("Complete")
        assert "─ Plan" not in person.view
        await person.press("tab")
        await person.sees("─ Plan", "Complete")
        await person.press("z")
        await person.loses_sight_of("Complete")


async def test_help_and_the_other_theme(screen, finished):
    async with screen(finished) as person:
        await person.press("f1")
        await person.sees("In the steering box")
        await person.press("f1", "f2")
        await person.loses_sight_of("In the steering box")
        assert not person.app.current_theme.dark


def test_a_listing_loses_no_character_where_it_is_broken():
    command = "echo e\u0301\u0301 界界界  \u200b" + "x" * 30 + "; rm -r data"
    lines = [line.plain for line in listing(command, "shell")[0].lines(12)]
    assert "".join(line[2:] for line in lines) == command
    assert [line[0] for line in lines] == ["│"] + ["↳"] * (len(lines) - 1)


def test_a_table_too_wide_for_columns_keeps_all_its_cells():
    table = markdown("| Step | Answer |\n|---|---|\n| S01 | under the laws of Delaware |")
    assert laid_out(table, 40) == ["Step  Answer", "S01   under the laws of Delaware"]
    assert laid_out(table, 24) == ["• S01  Answer under the", "  laws of Delaware"]


def test_text_is_fitted_in_cells():
    assert styled.spread(styled.line("回滚演练记录"), styled.text("12"), 12).plain == "回滚演练… 12"
