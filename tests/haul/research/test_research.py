"""Each promise of research is broken on purpose, in a small run, and its check must object."""

import random
import re
from functools import partial

import pytest

from harness.core.folder import DATABASE
from tests.haul.crash import to_the_end
from tests.haul.evidence import count
from tests.haul.process import CACHE, When, die
from tests.haul.research import migration, sabotage, scan, screening, search, table

needs_tesseract = pytest.mark.skipif(not scan.HAS_TESSERACT, reason="no tesseract for OCR")
_FOLLOWUPS_REPLIES = "calls WHERE key LIKE 'followup/%' AND answer IS NOT NULL"


class After:
    """A watcher that kills once the action whose detail matches has taken effect."""

    def __init__(self, pattern):
        self._pattern, self._is_seen = pattern, False

    def __call__(self, kind, detail):
        if self._is_seen and "BEGIN IMMEDIATE" in detail:
            die()
        self._is_seen |= bool(re.search(self._pattern, detail))


def once_there_are(place, rows):
    """A watcher that kills as soon as any of these rows are committed."""
    return When(partial(count, place / "run" / DATABASE, rows), die)


def run(scenario, place, *, fault=None, command="", watcher=None):
    """Take a run of two steps to its end. The `watcher` sees the first `command` of that name."""
    watchers = {command: [watcher]}
    with scenario(place, random.Random(0), size=2) as scene:
        person = scene.person(scene, random.Random(0), whims=0)
        return to_the_end(
            scene, person, lambda command, *_: {"watchers": watchers.pop(command[0], ())}, fault
        )


def objects(result, pattern):
    return any(re.search(pattern, problem) for _, problem in result.broken)


@pytest.mark.parametrize(
    ("fault", "scenario", "objection"),
    [
        (sabotage.drop_the_correction, table.corrections, "word on .* the table has None"),
        (sabotage.overwrite_corrections, table.corrections, "a person excluded"),
        (sabotage.drop_the_correction, screening.screening, "a person's verdicts were"),
        (sabotage.forget_the_sample, table.corrections, "the sample was"),
        (sabotage.flatter_the_sample, table.corrections, "were right, unlike in report.md"),
        (sabotage.count_a_cell_twice, table.corrections, "report.md counts"),
        (sabotage.store_each_row_twice, table.followups, "its rows are"),
        (sabotage.forget_followups, table.followups, "was acknowledged and is lost"),
        (sabotage.search_from_the_start, search.search, "was asked again"),
        (sabotage.search_off_the_record, search.search, "no audit row came before the search"),
        (sabotage.lose_the_results, search.search, "the plan lacks them"),
        (sabotage.ignore_the_verdict, search.search, "against its verdict"),
        (
            sabotage.start_old_steps_again,
            partial(migration.migration, stored="format_1/research"),
            "again",
        ),
    ],
)
def test_a_promise_that_is_broken_on_purpose_is_noticed(fault, scenario, objection, tmp_path):
    assert objects(run(scenario, tmp_path, fault=fault), objection)


def test_a_reply_that_is_paid_for_again_after_a_kill_is_noticed(tmp_path):
    kill = {"command": "followup", "watcher": once_there_are(tmp_path, _FOLLOWUPS_REPLIES)}
    result = run(table.followups, tmp_path, fault=sabotage.forget_paid_replies, **kill)
    assert objects(result, "stored, and then asked for again: .*the lookup")


def test_a_followup_that_is_killed_before_it_prints_its_answer_is_not_paid_for_again(tmp_path):
    kill = {"command": "followup", "watcher": once_there_are(tmp_path, "followups WHERE answered")}
    result = run(table.followups, tmp_path, **kill)
    assert result.landed and not result.broken


def test_a_kill_between_a_correction_and_its_report_leaves_no_false_count(tmp_path):
    stored = once_there_are(tmp_path, "events WHERE event = 'source_excluded'")
    result = run(table.corrections, tmp_path, command="exclude", watcher=stored)
    assert result.landed and not result.broken


def _is_cached(place):
    return any((place / CACHE).glob(f"*/{'?' * 64}"))


@needs_tesseract
def test_a_scan_that_is_recognised_again_after_a_kill_is_noticed(tmp_path):
    kill = {"command": "resume", "watcher": When(partial(_is_cached, tmp_path), die)}
    assert objects(
        run(scan.scan, tmp_path, fault=sabotage.ignore_the_cache, **kill), "worker again"
    )


def test_a_migration_in_pieces_is_noticed(tmp_path):
    kill = {"command": "status", "watcher": After("ALTER TABLE")}
    result = run(migration.migration, tmp_path, fault=sabotage.migrate_in_pieces, **kill)
    assert objects(result, "does not open: .*duplicate column")
