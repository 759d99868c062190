"""Where the crash test trusts to chance, these take each of the loop's actions in turn."""

import itertools
import random
import signal
from functools import partial

import pytest

from harness import Run
from tests.haul import scenarios
from tests.haul.crash import landing, live
from tests.haul.person import Person
from tests.haul.process import At, die
from tests.haul.promises import broken


@pytest.fixture
def points(tmp_path):
    """The same small run afresh for action 1, 2, 3 and so on, until the test has seen enough."""

    def each(scenario, size):
        for number in itertools.count(1):
            with scenario(tmp_path / str(number), random.Random(1), size) as scene:
                yield number, scene, Person(scene, random.Random(1), whims=0)

    return each


def sound(life):
    assert not broken(life), life.scene.folder
    return life


def states(life):
    return [step.state for step in life.after.steps]


def test_an_acknowledged_instruction_survives_a_kill_at_every_point_up_to_its_merge(points):
    merged_when_killed = []
    for number, scene, person in points(scenarios.offline, 2):
        with Run.open(scene.folder) as run:
            person.say(run, "skip part02")
        killed = sound(live(scene, person, watchers=[At(number, die)]))
        assert killed.code == -signal.SIGKILL
        merged_when_killed.append(not killed.after.queued)
        plans = scene.folder.glob("workspace/plan.md")
        is_in_the_plan = any("skip part02" in plan.read_text() for plan in plans)
        resumed = sound(live(scene, person))
        assert states(resumed) == ["done", "skipped_by_instruction"]
        assert len(resumed.after.named("steering_applied")) == 1
        if is_in_the_plan:
            break
    # Some kills fell before the commit, and some between the commit and the file.
    assert merged_when_killed.count(False) > 5 and merged_when_killed.count(True) > 1


def test_a_kill_at_any_point_changes_no_finding_and_has_no_source_read_again(points):
    findings, landings = set(), set()
    for number, scene, person in points(scenarios.offline, 3):
        life = sound(live(scene, person, watchers=[At(number, die, whole_commits=True)]))
        if life.code == 0:
            break
        landings.add(landing(life))
        done = {step.source for step in life.after.steps if step.state == "done"}
        resumed = sound(live(scene, person))
        assert not done & {sighting.mark for sighting in resumed.fresh}
        findings.add(resumed.file("findings.jsonl"))
    undisturbed = life.file("findings.jsonl")
    assert findings == {undisturbed} and undisturbed.count("valve") == 3
    assert landings >= {"starting", "elsewhere in a step", "writing the report"}


def test_a_kill_at_any_point_of_a_task_leaves_each_effect_made_once(points):
    landings = set()
    for number, scene, person in points(scenarios.task, 1):
        life = sound(live(scene, person, watchers=[At(number, die, whole_commits=True)]))
        if life.code == 0:
            break
        landings.add(landing(life))
        resumed = sound(live(scene, person))
        assert (resumed.code, states(resumed)) == (0, ["done"])
        assert [sighting.kind for sighting in resumed.sightings].count("call") == 1
        assert sorted(path.name for path in scene.project.iterdir()) == [
            "part01.txt",
            "part01.txt.sent",
        ]
    assert landings >= {"a POST with no receipt", "a file's change with no receipt"}


def _steer(folder):
    with Run.open(folder) as run:
        run.steer("guide: mind the valves")


def test_an_instruction_that_arrives_at_any_point_is_merged_before_the_run_ends(points):
    finished_on_arrival = set()
    for number, scene, person in points(scenarios.offline, 1):
        arrival = At(number, partial(_steer, scene.folder), whole_commits=True)
        life = sound(live(scene, person, watchers=[arrival]))
        if not life.after.instructions:
            break
        [instruction] = life.after.instructions
        assert instruction.applied_at and "mind the valves" in life.file("report.md")
        finished_on_arrival.add(instruction.after)
    assert finished_on_arrival == {0, 1}


@pytest.mark.parametrize("then_killed", [False, True])
def test_plan_md_saved_at_any_point_of_a_merge_is_not_lost(points, then_killed):
    for number, scene, person in points(scenarios.offline, 2):
        with Run.open(scene.folder) as run:
            person.say(run, "skip part02")
            plan = run.folder.plan
        edited = plan.read_text().replace("## Guidance\n", "## Guidance\n- mind the dial\n")
        watchers = [At(number, partial(plan.write_text, edited), whole_commits=True)]
        if then_killed:  # The save is an action too, so this is the host's next one.
            watchers.append(At(number + 2, die, whole_commits=True))
        life = live(scene, person, watchers=watchers)
        if life.code:
            life = live(scene, person)
        assert states(life) == ["done", "skipped_by_instruction"]
        assert "- mind the dial\n" in life.file("plan.md"), f"lost at action {number}"
        if life.file("plan.md") == edited:
            break  # Saved as the run ended, it waits for the next resume.
