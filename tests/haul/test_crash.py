import random
import re
from functools import partial

import pytest

from harness import Run
from tests.haul import leftovers, sabotage
from tests.haul.crash import live, to_the_end
from tests.haul.evidence import Journal
from tests.haul.person import Person
from tests.haul.process import AfterNew, At, When, die
from tests.haul.promises import broken
from tests.haul.scenarios import SCENARIOS


def _once(watcher):
    return lambda command, number, killed: {"watchers": [] if killed else [watcher]}


def _at_its_moment(scene):
    if not scene.moment:
        return At(20, die)  # It is a statement in the middle of a migration.
    return AfterNew(scene.witness.database, scene.moment)


_LANDINGS = {
    "model": "a wait for the model",
    "commit": "in `reject`, with a change cut off",
    "squash": "in `accept --squash`",
    "undo": "a diff being applied",
    "batch": "a batch with no receipt",
    "format_1/task": "a migration from format 1",
    "format_3/review": "a migration from format 3",
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_promises_hold_through_a_kill_at_the_moment_that_matters(scenario, tmp_path):
    with SCENARIOS[scenario](tmp_path, random.Random(0), 2) as scene:
        person = scene.person(scene, random.Random(0), whims=0)
        result = to_the_end(scene, person, _once(_at_its_moment(scene)))
    assert not result.broken
    [landing] = result.landed
    assert landing == _LANDINGS.get(scenario, landing)


@pytest.mark.parametrize(
    ("fault", "objection"),
    [
        (sabotage.forget_the_queue, "was acknowledged and is lost"),
        (sabotage.merge_again_on_resume, r"has \d merges"),
        (sabotage.count_skipped_as_done, "the report counts"),
        (sabotage.start_over_on_resume, "was finished, and then came|finished 2 times"),
        (sabotage.act_before_the_commit, "no audit row came before"),
    ],
)
def test_a_promise_that_is_broken_in_a_steered_run_is_noticed(fault, objection, tmp_path):
    with SCENARIOS["offline"](tmp_path, random.Random(0), 3) as scene:
        person = scene.person(scene, random.Random(0), whims=0)
        with Run.open(scene.folder) as run:
            person.say(run, "skip part02")
        result = to_the_end(scene, person, _once(_at_its_moment(scene)), fault)
    assert any(re.search(objection, problem) for _, problem in result.broken), result.broken


@pytest.mark.parametrize(
    ("fault", "scenario", "size", "killed_after", "objection"),
    [
        (sabotage.retry_unknown_outcomes, "task", 1, "call", "arrived 2 times"),
        (sabotage.take_finish_on_trust, "task", 3, None, "is done, and its work is not there"),
        (sabotage.apply_without_an_intent, "isolated", 1, "write", "holds part of the diff"),
        (sabotage.keep_the_views, "isolated", 1, None, "the views in .* outlived"),
        (sabotage.leave_a_process, "isolated", 1, None, "the process .*sleep.* outlived"),
        (
            sabotage.skip_the_combined_checks,
            "agent",
            2,
            None,
            "ready, and `test .* fails",
        ),
        (sabotage.begin_no_round, "errors", 1, None, "candidate_ready, and `found.* fails"),
        (sabotage.fail_every_agent_step, "agent", 1, None, "the agent has failed at S01"),
        (sabotage.leave_a_step_out_of_the_table, "isolated", 1, None, "report.md counts"),
        (sabotage.undo_only_on_the_record, "undo", 2, None, "after `undo`, the files of part01"),
        (sabotage.skip_the_hooks, "squash", 2, None, "the hook has seen .* 0 times"),
        (sabotage.forget_the_verdicts, "commit", 2, None, "S01 was accepted, and is now"),
        (sabotage.commit_twice, "branch", 1, None, "S01 is committed 2 times"),
    ],
)
def test_a_promise_that_is_broken_at_a_chosen_point_is_noticed(
    fault, scenario, size, killed_after, objection, tmp_path, monkeypatch
):
    if "outlived" in objection:
        monkeypatch.setattr(leftovers, "PATIENCE", 1)
    with SCENARIOS[scenario](tmp_path, random.Random(0), size) as scene:
        kill = When(partial(scene.witness.has_seen, killed_after), die)

        def doom(command, number, killed):
            return {"watchers": [kill] if killed_after and not killed else []}

        result = to_the_end(scene, scene.person(scene, random.Random(0), whims=0), doom, fault)
    assert any(re.search(objection, problem) for _, problem in result.broken), result.broken


def _has_seen_eight(witness):
    return len(witness.sightings()) >= 8


def test_more_work_lost_than_the_jobs_in_flight_is_noticed(tmp_path):
    with SCENARIOS["offline"](tmp_path, random.Random(1), 8) as scene:
        person = scene.person(scene, random.Random(0), whims=0)
        with Run.open(scene.folder) as run:
            run.configure(jobs=4 * scene.jobs)  # The scene, and so its bound, is not told.
        kill = When(partial(_has_seen_eight, scene.witness), die)
        life = live(scene, person, watchers=[kill])
        assert any(re.search("the work on .* was lost", problem) for _, problem in broken(life))


def _has_a_temporary_file_in_its_new_folder(project):
    return any(project.glob("*.d/.cockpit-*"))


@pytest.mark.parametrize("fault", [None, sabotage.keep_half_a_diff])
def test_a_step_that_is_skipped_after_a_kill_in_its_diff_leaves_nothing(fault, tmp_path):
    with SCENARIOS["isolated"](tmp_path, random.Random(0), 1) as scene:
        person = scene.person(scene, random.Random(0), whims=0)
        kill = When(partial(_has_a_temporary_file_in_its_new_folder, scene.project), die)
        assert not broken(live(scene, person, watchers=[kill]))
        assert set(scene.pieces("part01")) == {True, False}
        with Run.open(scene.folder) as run:
            person.say(run, "skip part01")
        objections = [problem for _, problem in broken(live(scene, person, fault=fault))]
    if fault:
        assert "the diffs of ['S01'] are half applied" in objections
    else:
        assert not objections and not any(scene.pieces("part01"))


def _is_unticked(project):
    return "tick" not in (project / "part02.txt").read_text()


def test_a_run_is_no_candidate_while_half_of_a_step_has_been_taken_back(tmp_path):
    with SCENARIOS["commit"](tmp_path, random.Random(0), 2) as scene:
        person = Person(scene, random.Random(0), whims=0)
        kill = When(partial(_is_unticked, scene.project), die)
        live(scene, person, ("undo",), watchers=[kill])
        with Run.open(scene.folder) as run:
            assert run.status().status == "interrupted"
        assert live(scene, person).code == 0
        assert all(scene.pieces("part01")) and all(scene.pieces("part02"))


def _has_applied_a_diff(scene):
    return any(edit.state == "done" for edit in Journal(scene.witness.database).edits)


def test_a_step_whose_diff_was_applied_before_a_kill_can_no_longer_be_skipped(tmp_path):
    with SCENARIOS["agent"](tmp_path, random.Random(0), 1) as scene:
        person = scene.person(scene, random.Random(0), whims=0)
        killed = live(scene, person, watchers=[When(partial(_has_applied_a_diff, scene), die)])
        assert [step.state for step in killed.after.steps] == ["running"]
        with Run.open(scene.folder) as run:
            person.say(run, "skip part01")
        resumed = live(scene, person)
        assert not broken(resumed) and [step.state for step in resumed.after.steps] == ["done"]
        assert "already started" in resumed.after.instructions[-1].merge_note


def test_a_redo_finds_no_folder_that_its_earlier_result_had_made(tmp_path):
    with SCENARIOS["agent"](tmp_path, random.Random(0), 1) as scene:
        person = scene.person(scene, random.Random(0), whims=0)
        live(scene, person)
        with Run.open(scene.folder) as run:
            person.say(run, "redo S01")
        person.reopened["S01"] += 1
        redone = live(scene, person)  # The agent's `mkdir` fails if the folder is there.
        assert not broken(redone) and [a.state for a in redone.after.attempts] == ["done", "done"]
