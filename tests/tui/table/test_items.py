"""Reviewing caveats, rivals and rows on the screen."""

import pytest

from tests.models.fixtures import research, server
from tests.research.table import fees

__all__ = ["research", "server"]


@pytest.fixture
def run(research, server, runs):
    return fees.read(research, server)


async def review(person, column):
    await person.press("shift+tab", "3")
    await person.sees("Q1 money", "to review")
    await person.press(*["right"] * (column - 1), "enter")
    await person.sees("v caveat")


async def test_a_caveat_outlasts_an_edit_and_a_rival_is_chosen(screen, run):
    async with screen(run, (80, 24)) as person:
        await review(person, 1)
        await person.sees("400 EUR (per month)")
        person.type("e450 EUR\n")
        await person.sees("450 EUR (per month)", "Set.")
        await person.press("right")
        await person.sees("Q2 When", "perpetual")
        person.type("vuntil revoked\n")
        await person.sees("until revoked", "Set.")
        await person.press("right")
        await person.sees("2021-02-14 + 18 months")
        await person.press("right")
        await person.sees("there are rival answers", "1 of 2")
        await person.press("tab")
        await person.sees("› 2 Texas")
        person.type("e\n")
        await person.sees("Set.")
    answers = [cell.answer for cell in run.row("S01").cells[:4]]
    assert answers == ["450 EUR (per month)", "until revoked", "2022-08-14", "Texas"]


async def test_rows_are_corrected_added_and_removed(screen, run):
    async with screen(run, (80, 24)) as person:
        await review(person, 5)
        await person.press("tab")
        await person.sees("› 2 service: storage", "do not state 99")
        await person.press("e")
        assert person.app.screen.entry.text == "storage | 99 EUR"
        person.type("storage | 90 EUR\n")
        await person.sees("amount: 90 EUR", "Set.")
        person.type("awashing | 5 EUR\n")
        await person.sees("3 of 3", "Set.")
        await person.press("tab", "d")
        await person.sees("1 of 2")
    assert [row["amount"] for row in run.row("S01").cells[4].rows] == ["90 EUR", "5 EUR"]
