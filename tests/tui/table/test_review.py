import re
import sys
import zipfile
from collections import defaultdict

import pytest

from cockpit.tui import home
from cockpit.tui.table.opener import open_original
from harness import CockpitError, Run, Settings
from harness.events import ColumnTaught
from tests.tui.run.test_panes import append

LEASES = {
    "barn.txt": "The lease was signed on 3 March 2021 by Ada Lovelace.\n\nKeys are due 9 May 2022.",
    "loft.txt": "The lease was signed on 14 July 2019 by Alan Turing.",
    "shed.txt": "Tomatoes want sun and water.",
}
QUESTIONS = ["When was the lease signed? [date]", "Who signed the lease? [names]"]
SMALL = (80, 24)


@pytest.fixture
def leases(project, runs):
    (project / "docs").mkdir()
    for name, text in LEASES.items():
        (project / "docs" / name).write_text(text)
    run = Run.research(QUESTIONS[0], ["docs"], ask=QUESTIONS[1:], settings=Settings(jobs=1))
    run.start().wait()
    return run


async def to_the_table(person):
    await person.press("shift+tab", "3")
    await person.sees("Q1 date", "Q2 names", "to review")


async def test_keys_typed_straight_after_the_tab_s_number_reach_the_table(screen, leases):
    async with screen(leases, SMALL) as person:
        await person.press("tab")
        person.type("3lr")
        await person.sees("c confirm", "6 to review")


async def test_confirming_goes_through_the_cells_least_sure_first(screen, leases):
    async with screen(leases, SMALL) as person:
        await person.sees("/review check it")
        person.type("/review\n")
        await person.sees("c confirm", "6 to review")
        states = []
        for left in range(5, -1, -1):
            step, question = person.app.screen.at
            states.append(leases.row(step).cells[question.number - 1].state)
            await person.press("c")
            await person.sees(f" {left} to review")
        await person.sees("Nothing is left to review")
        await person.press("escape", "q")
        await person.left()
    assert states == sorted(states, key=["unsure", "matched", "not mentioned", "found"].index)
    assert states[0] != states[-1]
    assert {bool(cell.reviewed) for row in leases.table().rows for cell in row.cells} == {True}
    assert leases.verify() == []


async def test_a_candidate_is_seen_in_its_text_picked_and_unset(screen, leases, monkeypatch):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        await person.press("enter")
        await person.sees("2021-03-03", "read offline", "▎ The lease was", "1 2022-05-09")
        monkeypatch.setattr(Run, "table", lambda *_: pytest.fail("the whole table was read"))
        await person.press("down")
        await person.sees("candidate 2022-05-09")
        await person.press("1")
        await person.sees("set by", "Resuming the run teaches the column", "5 to review")
        cell = leases.row("S01").cells[0]
        assert (cell.values, cell.findings[0].quote) == (
            ("2022-05-09",),
            "Keys are due 9 May 2022.",
        )
        await person.press("u")
        await person.sees("Unset.", "6 to review")
        assert leases.row("S01").cells[0].values == ("2021-03-03",)


async def test_an_edit_that_is_refused_stays_in_the_box_with_its_error(screen, leases):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        await person.press("enter")
        await person.sees("c confirm")
        person.type("ecome spring\n")
        await person.sees("Q1 takes a date, and “come spring”")
        assert person.app.screen.entry.text == "come spring"
        await person.press("ctrl+u")
        person.type("1 June 2020\n")
        await person.sees("2020-06-01", "Set.")
        await person.press("right")
        await person.sees("Q2 Who signed")
        person.type("eAda Lovelace; [b]Babbage;\n")
        await person.sees("Set.", "Ada Lovelace; [b]Babbage")
        assert leases.row("S01").cells[1].values == ("Ada Lovelace", "[b]Babbage")
        await person.press("m")
        await person.sees("not mentioned · set by")
        await person.until(lambda: leases.verify() == [])  # The report catches up in a pause.


async def test_a_cell_that_changed_unseen_is_not_confirmed(screen, leases, monkeypatch):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        await person.press("enter")
        await person.sees("c confirm")
        monkeypatch.setattr(person.app.run_screen.tabs, "follow", lambda frame: None)
        leases.set("S01", "Q1", ["2000-01-01"])
        await person.press("c")
        await person.sees("Not confirmed", "2000-01-01")


async def test_what_teaching_changed_is_said(screen, leases):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        await person.press("enter")
        await person.sees("c confirm")
        append(leases, [ColumnTaught("Q1", examples=2, changed=5)])
        await person.sees("Q1: 2 examples changed 5 other cells")


async def test_the_cell_in_review_outlasts_the_filter_that_it_leaves(screen, leases):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        await person.press("f")
        person.type("Q1=2021-03-03\n")
        await person.sees("1 of 1")
        await person.press("enter")
        await person.sees("c confirm")
        await person.press("m")
        await person.sees("Set.", "1 to review")
        append(leases, [ColumnTaught("Q1", examples=1, changed=1)])
        await person.sees("0 to review")
        await person.press("u")
        await person.sees("Unset.", "2021-03-03")


async def test_a_source_is_excluded_and_included(screen, leases):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        await person.press("enter")
        await person.sees("x exclude")
        person.type("xa draft\n")
        await person.sees("excluded: a draft", "4 to review", "i include")
        await person.press("i")
        await person.sees("Included.", "6 to review")
        assert leases.row("S01").exclusion is None


async def test_the_table_is_filtered_sorted_and_counted(screen, leases):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        await person.press("s")
        await person.sees("Q1↑")
        await person.until(
            lambda: person.view.index("2019-07-14") < person.view.index("2021-03-03")
        )
        await person.press("s")
        await person.sees("Q1↓")
        await person.until(lambda: re.findall(r"✓ (S0\d)", person.view) == ["S01", "S02", "S03"])
        await person.press("f")
        person.type("Q9=yes\n")
        await person.sees("there is no question “Q9”")
        await person.press("ctrl+u")
        person.type("Q1<2020-01-01; docs\n")
        await person.sees("Q1<2020-01-01; docs", "2 to review", "1 of 1")
        await person.press("c")
        await person.sees("Count where", "1  2019-07-14")
        await person.until(lambda: "2021-03-03" not in person.view)  # The tally follows.
        await person.press("escape", "escape")
        await person.sees("6 to review", "of 3")


async def test_a_named_column_heads_the_table_and_is_added_up(screen, project):
    (project / "c.toml").write_text('[[column]]\nname="Rent"\nquestion="What is the rent? [money]"')
    for name, rent in {"a": "$100", "b": "$250", "c": "€70"}.items():
        (project / f"{name}.lease.txt").write_text(f"The rent is {rent}.")
    values = defaultdict(str, names="*.lease.txt", columns="c.toml", title="Our flats")
    with home.start("research", values, isolate=False, split=False, skim=False, batch=False) as run:
        run.wait()
        async with screen(run) as person:
            await person.press("shift+tab", "3")
            await person.sees("Our flats", "Q1 Rent", "70 EUR")
            await person.press("plus")
            person.type(" by Q9\n")
            await person.sees("there is no question “Q9”")
            await person.press("ctrl+u")
            person.type("rent\n")
            await person.sees("350 USD (2 values)", "70 EUR (1 value)")


async def test_the_table_is_exported_and_no_file_is_replaced_unasked(screen, leases, project):
    (project / "my table.csv").write_text("mine")
    async with screen(leases) as person:
        await to_the_table(person)
        await person.press("w", "enter")
        await person.sees("Wrote")
        assert zipfile.is_zipfile(project / "table.xlsx")
        person.type("/export my table.csv\n")
        await person.sees("r replace it")
        assert (project / "my table.csv").read_text() == "mine"
        await person.press("r")
        await person.until(lambda: "2019-07-14" in (project / "my table.csv").read_text())
        person.paste(f"/export {leases.folder.database}")
        person.type("\n")
        await person.sees("belongs")
    assert leases.verify() == []


async def test_the_log_has_a_line_a_step_and_the_detail_on_request(screen, leases):
    async with screen(leases) as person:
        await person.press("shift+tab", "1")
        await person.sees("S01 2021-03-03 · ", "S03 no matching passage")
        assert "proposal" not in person.view
        await person.press("d")
        await person.sees("proposal", "allowed")


@pytest.fixture
def opener(tmp_path, monkeypatch):
    """Stands in for the system's opener, and writes down its arguments."""
    program = tmp_path / "bin" / ("open" if sys.platform == "darwin" else "xdg-open")
    program.parent.mkdir()
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.given"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    return program


def test_an_original_is_opened_by_its_exact_name(tmp_path, opener):
    original = tmp_path / "-a $(b); c.PDF"
    original.touch()
    open_original(tmp_path, original.name)
    assert opener.with_suffix(".given").read_text() == f"{original.resolve()}\n"


def test_an_original_that_cannot_be_opened_says_why(tmp_path, opener):
    (tmp_path / "setup.command").touch()
    (tmp_path / "a.pdf").touch()
    with pytest.raises(CockpitError, match="only documents"):
        open_original(tmp_path, "setup.command")
    with pytest.raises(CockpitError, match="no longer at"):
        open_original(tmp_path, "gone.pdf")
    opener.write_text("#!/bin/sh\nexit 3\n")
    with pytest.raises(CockpitError, match="exit code 3"):
        open_original(tmp_path, "a.pdf")
    opener.unlink()
    with pytest.raises(CockpitError, match=r"has no .*a\.pdf"):
        open_original(tmp_path, "a.pdf")


async def test_a_typed_value_keeps_the_quote_in_view(screen, leases):
    async with screen(leases, SMALL) as person:
        await to_the_table(person)
        person.type("\ne9 May 2022\n")
        await person.sees("Set.", "quote chosen by the offline search")
    cell = leases.row("S01").cells[0]
    assert (cell.values, cell.quote_by) == (("2022-05-09",), "offline")
    assert cell.quote.startswith("The lease was signed")


async def test_the_whole_source_is_read_and_searched_and_a_passage_picked(screen, project, runs):
    filler = "".join(f"Clause {number} says nothing.\n\n" for number in range(200))
    twice = "Either side may [b]walk\naway.\n\n"
    text = f"---\nowner: Ada\n---\nNotice is by post.\n\n{twice}{filler}- {twice}It is free.\n"
    (project / "a.md").write_text(text)
    run = Run.research("How is notice given?", ["a.md"])
    run.start().wait()
    async with screen(run, SMALL) as person:
        person.type("/review\ns")
        await person.sees("owner: Ada", "▎ Notice is by post.", "enter pick")
        person.type("/unicorn")
        await person.sees("no match")
        person.type("\n/WALK away\nn")
        await person.sees("2 of 2", "Clause 199", "▎ - Either side may [b]walk away.")
        await person.press("space", "down", "enter")
        await person.sees("Set.", "quote chosen by a person")
        await person.press("s", "down", "escape")
        await person.sees("n next", "quote chosen by a person")
    [picked] = run.row("S01").cells[0].findings
    assert picked.quote == "Either side may [b]walk away. It is free."
    assert (picked.start, picked.by) == (text.rindex("Either"), "person")
