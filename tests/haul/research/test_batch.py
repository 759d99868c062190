"""Kills at the moments when a batch could be paid for twice."""

import random
from functools import partial

import pytest

from harness.journal import batches
from tests.haul.crash import to_the_end
from tests.haul.evidence import Journal
from tests.haul.process import When, die
from tests.haul.scenarios import SCENARIOS


def _is_out(database, has_receipt):
    return any(bool(batch.handle) == has_receipt for batch in Journal(database).batches)


def forget_the_batches():
    batches.out = lambda db: []


@pytest.mark.parametrize(
    ("has_receipt", "fault", "landing"),
    [
        (False, None, "a batch with no receipt"),
        (True, None, "a batch out"),
        (True, forget_the_batches, "a batch out"),
    ],
)
def test_a_kill_with_a_batch_out_pays_for_nothing_twice(has_receipt, fault, landing, tmp_path):
    with SCENARIOS["batch"](tmp_path, random.Random(0), 2) as scene:
        kill = When(partial(_is_out, scene.witness.database, has_receipt), die)

        def doom(command, number, killed):
            return {"watchers": [] if killed else [kill]}

        result = to_the_end(scene, scene.person(scene, random.Random(0), whims=0), doom, fault)
    assert result.landed == {landing: 1}
    assert {check for check, _ in result.broken} == ({"nothing_is_paid_twice"} if fault else set())
