import re

import pytest

from tests.haul import sabotage
from tests.haul.crash import trial
from tests.haul.scenarios import SCENARIOS


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_promises_hold_through_random_kills(scenario, tmp_path):
    result = trial(scenario, 0, tmp_path, kills=6)
    assert not result.broken
    assert result.landed and result.checked["endings"]


@pytest.mark.parametrize(
    ("fault", "scenario", "objection"),
    [
        (sabotage.forget_the_queue, "offline", "was acknowledged and is lost"),
        (sabotage.merge_again_on_resume, "offline", r"has \d merges"),
        (sabotage.count_skipped_as_done, "offline", "the report counts"),
        (sabotage.start_over_on_resume, "offline", "was finished, and then came|finished 2 times"),
        (sabotage.retry_unknown_outcomes, "task", "arrived 2 times"),
        (sabotage.act_before_the_commit, "offline", "no audit row came before"),
        (sabotage.take_finish_on_trust, "task", "is done, and its work is not there"),
    ],
)
def test_a_promise_that_is_broken_on_purpose_is_noticed(fault, scenario, objection, tmp_path):
    # Some faults show only if a kill meets them, which no single trial is sure to bring about.
    trials = (trial(scenario, seed, tmp_path / str(seed), fault=fault) for seed in range(20))
    assert any(re.search(objection, problem) for result in trials for _, problem in result.broken)
