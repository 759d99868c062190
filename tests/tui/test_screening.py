"""Screening records on the screen, and `cockpit screen` without a terminal."""

import json
import math
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from textual import events

from cockpit.tui.app import Cockpit
from cockpit.tui.screening import ScreeningScreen, marked, record_blocks, telling_terms
from harness import CockpitError, Run, Settings
from harness.api import screening
from harness.journal.research import literature
from harness.research.literature import stopping
from tests.tui.conftest import Person

CRITERIA = ("tests a reminder", "is a trial")
RECORDS = {
    "Soil of the delta": "Clay holds water.",
    "Reminders on trial [/tmp/x]": "A trial tested [@click=app.quit]reminders[/] \x1b[2J again.",
    "Birds of the coast": "",
    "Reminders for nurses": "Nurses read the notes.",
}


@pytest.fixture
def review(project, runs):
    entries = (f"TY  - JOUR\nTI  - {t}\nAB  - {a}\nER  - \n" for t, a in RECORDS.items())
    (project / "library.ris").write_text("\n".join(entries))
    settings = Settings(screen=CRITERIA, jobs=1)
    run = Run.research("Do reminders work?", records=["library.ris"], settings=settings)
    run.start().wait()
    return run


class Screener(Person):
    """Gives each key the time that it was pressed at, so that no test depends on the clock."""

    last_key = 0

    @property
    def shown(self):
        record = self.app.screen.record
        return record and record.step.id

    async def hits(self, *keys, after=1, apart=1):
        """Press the keys, the first `after` seconds after the record has appeared."""
        await self.until(lambda: self.app.screen.shown_at < math.inf)
        if after == 1:  # Later than every earlier key, too.
            self.last_key = at = max(self.last_key + 10, self.app.screen.shown_at + 1)
        else:
            at = self.app.screen.shown_at + after
        for number, key in enumerate(keys):
            event = events.Key(key, None)
            event.time = at + number * apart
            self.app.post_message(event)
        await self.pilot.pause()
        await self.until(lambda: not self.app.keys_pending)


@asynccontextmanager
async def sitting(run):
    async with Cockpit(run, only=ScreeningScreen(run)).run_test(size=(80, 24)) as pilot:
        person = Screener(pilot)
        await person.until(lambda: person.app.screen.shown_at < math.inf)
        yield person


def verdicts(run):
    return {id: (given.included, given.reason) for id, given in run.verdicts().items()}


async def test_records_are_judged_put_off_and_taken_back_by_one_key_each(review):
    async with sitting(review) as person:
        await person.sees("Reminders on trial [/tmp/x]", "[@click=app.quit]", "2 is a trial")
        assert "\x1b" not in person.view
        await person.hits("right")
        await person.sees("Included S02", "Reminders for nurses", "1 included", "3 left")
        await person.hits("n")
        third = person.shown
        await person.hits("2")
        fourth = person.shown
        await person.hits("left")
        assert verdicts(review) == {
            "S02": (True, ""),
            third: (False, "not met: is a trial"),
            fourth: (False, ""),
        }
        assert person.shown == "S04"
        await person.hits("i")
        await person.sees("No record is left", "2 included", "2 excluded", "0 left")

    async with sitting(review) as person:
        await person.hits("u", "backspace", "u")
        await person.sees(f"Taken back: {third} was excluded", "3 left")
        assert (person.shown, verdicts(review)) == (third, {"S02": (True, "")})


async def test_a_record_left_for_later_comes_back_before_the_stop(review, monkeypatch):
    monkeypatch.setattr(stopping, "is_enough", lambda *_: True)
    async with sitting(review) as person:
        await person.hits("n")
        await person.hits("i")
        await person.sees("Before you stop, judge the 1 record left for later")
        await person.hits("n")
        await person.until(lambda: person.shown == "S02")


async def test_a_key_judges_only_a_record_that_was_on_show(review, monkeypatch):
    def refuse(*_):
        raise CockpitError("the disk is full")

    async with sitting(review) as person:
        await person.hits("i", "x", after=-2)  # typed ahead
        await person.hits("1", after=0.1)
        await person.sees("Too soon: S02 is not judged")
        assert verdicts(review) == {}
        await person.hits(*"x" * 20, apart=0.03)  # held down
        assert verdicts(review) == {"S02": (False, "")}

        shown = person.shown
        monkeypatch.setattr(review, "include", refuse)
        await person.hits("i")
        await person.sees("the disk is full")
        assert person.shown == shown and "Included" not in person.view


async def test_what_a_model_turned_down_can_be_gone_through_until_it_is_time_to_stop(
    review, monkeypatch
):
    out = literature.Screening("out", CRITERIA[1], "screened out by “is a trial”: “Clay”")
    with review._client.writing() as db:
        literature.store_screening(db, "S01", CRITERIA, out)
    async with sitting(review) as person:
        await person.sees("1 turned down by the model")
        await person.hits("t")
        await person.sees("Soil of the delta", f"Model: {out.reason}")
        assert "You can stop" not in person.view
        monkeypatch.setattr(
            screening, "progress", lambda _: screening.Progress(1, 0, 3, 0, True, 0)
        )
        await person.hits("i")
        await person.sees("None is left that a model turned down", "You can stop", "those left.")


async def test_the_run_s_screen_leads_to_screening_and_reviews_the_likeliest_first(review, screen):
    async with screen(review) as person:
        await person.sees("/screen records")
        person.type("/screen\n")
        await person.sees("Criteria", "4 left")
        await person.press("ctrl+c")
        await person.sees("Steer")
        person.type("/review\n")
        await person.sees("to review", "confirm")
        assert person.app.screen.at.step == "S02"


def test_without_a_terminal_the_next_records_are_printed(review, cockpit):
    assert "next    cockpit screen" in cockpit("status").stdout
    refused = cockpit("screen")
    assert refused.returncode == 2 and "cockpit screen --json" in refused.stderr
    printed = map(json.loads, cockpit("screen", "--json", "--count", "2").stdout.splitlines())
    assert [record["step"] for record in printed] == ["S02", "S04"]


@pytest.mark.parametrize(
    ("criterion", "text", "found"),
    [
        ("tests a reminder", "We tested a pretest of Reminders.", ["tested", "Reminders"]),
        ("随机试验", "一项试验的结果", ["试验"]),
    ],
)
def test_each_form_of_a_criterion_s_words_is_marked(criterion, text, found):
    spans = marked(text, telling_terms(criterion)).spans
    assert [text[span.start : span.end] for span in spans if span.style] == found


def test_a_record_says_that_it_is_retracted_or_looks_like_another(project):
    entry = "TY  - JOUR\nTI  - Reminders for ward nurses\nAU  - {}\nJO  - {}\nPY  - 2020\nER  - \n"
    (project / "two.ris").write_text(
        entry.format("Lee, A", "Care") + entry.format("Obi, B", "Ward")
    )
    with Run.research("Do reminders work?", records=["two.ris"]) as run:
        record = screening.record(run, "S01")
    record = replace(record, work=replace(record.work, retracted=True))
    lines = [line.plain for block in record_blocks(record, CRITERIA) for line in block.lines(80)]
    assert lines[2:4] == [
        "! This work is retracted.",
        "! Looks like S02 Obi 2020: Reminders for ward nurses",
    ]
