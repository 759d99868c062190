"""Steps with words of their own: proposed by `--split`, edited by a person, or added to repair."""

import signal
import subprocess
import sys

import pytest

from harness import Run, Settings, StepState, UsageError
from harness.core.states import Cause
from tests.models.server import Say, Server
from tests.task import kit
from tests.task.agent.kit import FIX, fake
from tests.task.kit import FIXED, events, finish

FINISH = ("finish", {"summary": "done"})
STEPS = [
    {"words": "Set the timeout", "file": "./config.json"},
    {"words": "Describe it", "file": "docs/new.md"},
    {"words": "Tidy up"},
]
PROPOSE = ("propose_steps", {"steps": STEPS})
EDIT = ("edit", {"path": "config.json", "old": "30", "new": "5"})


def model(**calls):
    """Makes the calls listed under a word of the step's assignment, in turn, and then finishes."""

    def respond(seen):
        for word, left in calls.items():
            if f"only this one: {word}" in seen.text and left:
                return Say(calls=[left.pop(0)])
        return Say(calls=[FINISH])

    return Server(respond)


def settings(server, **more):
    return {"model": "openai:stand-in", "base_url": server.url, "context": 16_000} | more


def split(server, **more):
    return kit.task(split=True, **settings(server, **more))


def waiting(run):
    plan = run.plan()
    return [plan.assignments[id].line for id in plan.order[1:] if id not in plan.skipped]


def merge_and_halt(run):
    """Have the loop take in what is queued, and stop before it starts a step."""
    run.steer("stop", at=run.status().finished)
    return finish(run)


def test_the_model_proposes_steps_which_run_after_resume(config, project):
    write = ("write", {"path": "docs/new.md", "content": "5 s"})
    looking = [("read", {"path": "config.json"}), EDIT, ("read", {"path": "../x"}), PROPOSE]
    with model(Look=looking, Set=[EDIT], Describe=[write]) as server:
        run = split(server, allow=("write:{file}",), checks=("grep -q 5 {file}",))
        ended = finish(run)
        assert (ended.status, config.read_text()) == ("stopped", kit.CONFIG)
        assert [step.attempts for step in ended.steps] == [1, 0, 0, 0]
        assert not {"edit", "write", "shell", "http", "check"} & set(server.requests[0].tools)
        assert "- S02 Set the timeout (file: `config.json`)" in run.folder.plan.read_text()
        assert "held for you to review the plan" in run.report()

        ended = finish(run)
    assert (ended.status, ended.steps[-1].cause) == ("blocked", "check_cannot_run")
    assert (config.read_text(), (project / "docs/new.md").read_text()) == (FIXED, "5 s")
    assert run.report("csv").rstrip().endswith('a check that needs none","Tidy up"')
    assert (run.select("tidy"), run.select("docs/")) == (["S04"], ["S03"])
    assert "S01" not in run.preview("redo all")


_DIES_AFTER_THE_MERGE = """
import os, sys
from harness import Run
from harness.engine.interpret import interpret
from harness.steering.commit import Merger

merge = Merger.merge

async def merge_and_die(*args):
    if await merge(*args) == "review":
        os.kill(os.getpid(), 9)

Merger.merge = merge_and_die
Run.open(sys.argv[1]).start().wait()
"""


def test_steps_that_a_kill_left_unseen_still_wait_for_a_person(config):
    with model(Look=[PROPOSE]) as server:
        run = split(server)
        died = subprocess.run([sys.executable, "-c", _DIES_AFTER_THE_MERGE, run.folder.path])
        assert (died.returncode, len(waiting(run))) == (-signal.SIGKILL, 3)
        held = finish(run)
        assert (held.cause, [s.attempts for s in held.steps]) == (Cause.AWAITS_REVIEW, [1, 0, 0, 0])
        assert "S04 Tidy up" in run.folder.plan.read_text()
        assert finish(run).status == "candidate_ready"


def test_with_a_person_there_the_run_pauses_and_instructions_edit_the_steps(config, until):
    with model(Look=[PROPOSE]) as server:
        run = split(server).start(attended=True)
        until(lambda: run.status().status == "paused")
        reworded = run.steer("reword S04: Sweep, and then dust")
        run.steer("add a step: Write the tests (file: tests/test_it.py)")
        run.receipt(run.steer("skip describe, and keep the comments"))
        assert "add a step" in run.preview("reword S02: Set it (file: other.json)")
        assert run.select("sweep") == ["S04"]
        assert waiting(run)[1:] == [
            "Sweep, and then dust",
            "Write the tests (file: `tests/test_it.py`)",
        ]
        run.receipt(run.unsteer(reworded))
        assert run.step("S04").title == "Tidy up"
        run.unpause()
        assert run.wait().status == "candidate_ready"
        assert "only this one: Write the tests" in server.requests[-1].text
        run.steer("redo S02")
        assert finish(run).status == "candidate_ready"  # It is not held a second time.


def test_a_person_rewords_removes_adds_and_reorders_in_plan_md(config):
    with model(Look=[PROPOSE]) as server:
        run = split(server)
        finish(run)
        text = run.folder.plan.read_text()
        start, end = text.index("- S02"), text.index("## Skipped")
        edited = [
            "- Read the changelog",
            "- S04 Tidy up well",
            "- S05 Note it in README.md",
            "- Steal (file: ../key)",
            "- S02 Set the timeout (file: `config.json`)",
            "- S02 Set the timeout (file: `other.json`)",
        ]
        run.folder.plan.write_text(text[:start] + "\n".join(edited) + "\n\n" + text[end:])
        merge_and_halt(run)
    assert waiting(run) == [
        "Read the changelog",
        "Tidy up well",
        "Note it in README.md",
        "Set the timeout (file: `config.json`)",
        "Set the timeout (file: `other.json`)",
    ]
    assert "not added: ../key cannot be a step's file" in run.folder.plan.read_text()


def test_a_redone_split_replaces_the_steps_that_have_not_started(config):
    again = ("propose_steps", {"steps": [{"words": "Begin"}, STEPS[2]]})
    with model(Look=[PROPOSE, FINISH, again]) as server:
        run = split(server)
        finish(run)
        run.steer("redo S01, and use fewer steps")
        assert finish(run).status == "stopped"
    assert waiting(run) == ["Begin", "Tidy up"]


def test_a_file_that_the_model_names_widens_no_grant(project):
    (project / "link").symlink_to(project.parent)
    names = ["../x", f"{project}x", "link/x", "~/x", ".env", ".git/hooks/x", ".", "http://host/x"]
    steps = [{"words": "Fix", "file": name} for name in names] + [{"words": "Fix (file: ../y)"}]
    with model(Look=[("propose_steps", {"steps": steps})]) as server:
        run = split(server, allow=("write:{file}",))
        ended = finish(run)
    assert server.requests[1].text.count("cannot be a step's file") == len(steps)
    assert (ended.status, len(ended.steps), run.plan().names) == ("blocked", 1, ())
    assert "no steps" in ended.reason


def test_another_agent_does_the_steps_that_the_model_proposed(config):
    with model(Look=[("propose_steps", {"steps": STEPS[:1]})]) as server:
        run = split(server, agent=fake([FIX]), allow=("agent:*", "write:{file}"))
        assert finish(run).cause == Cause.AWAITS_REVIEW

    finish(run)

    assert config.read_text() == FIXED


def test_split_needs_a_model_and_no_each(config):
    with pytest.raises(UsageError, match="needs a model"):
        Run.task("Fix it", split=True)
    with pytest.raises(UsageError, match="give one"):
        Run.task("Fix it", split=True, each=["*.json"], settings=Settings(model="ollama:x"))


def test_headless_it_lists_the_steps_and_says_how_to_go_on(config, cockpit):
    with model(Look=[PROPOSE]) as server:
        flags = ("--model", "openai:stand-in", "--base-url", server.url, "--context", 16_000)
        done = cockpit("do", "Fix it", "--split", *flags)
    assert done.returncode == 4, done.stderr
    for text in ("cockpit resume", "workspace/plan.md", "S03 Describe it (file: `docs/new.md`)"):
        assert text in done.stdout


FINAL = "test -e index.txt || { echo the index is missing; exit 1; }"
REPAIR = ("write", {"path": "index.txt", "content": "config.json"})


def repairable(server, **more):
    more = {
        "allow": ("write:{file}",),
        "final_checks": (FINAL,),
        "checks": ("test -e {file}",),
    } | more
    return kit.task(each=["config.json"], **settings(server, **more))


@pytest.mark.parametrize("isolate", [False, True])
def test_a_failed_final_check_gets_a_repair_step_which_asks_before_it_writes(config, isolate):
    with model(Repair=[REPAIR]) as server:
        run = repairable(server, approvals="defer", isolate=isolate)
        [request] = finish(run).approvals
        assert request.step == "S02"
        assert f"$ {FINAL}\nthe index is missing" in server.requests[-1].text
        run.approve(request.id)
        ended = finish(run)
    assert (ended.status, [step.state for step in ended.steps]) == ("candidate_ready", ["done"] * 2)


def test_there_is_one_repair_a_run_and_the_final_check_decides(config, project):
    with model() as server:
        run = repairable(server)
        for _ in range(2):
            ended = finish(run)
            assert [step.state for step in ended.steps] == ["done", "failed"]
            assert (ended.status, "the index is missing" in ended.reason) == ("blocked", True)
        (project / "index.txt").touch()
        assert finish(run).status == "candidate_ready"


def test_applying_a_failed_repair_takes_the_candidate_back_until_it_is_checked(config, project):
    with model(Repair=[("write", {"path": "other.txt", "content": "x"})]) as server:
        run = repairable(server, isolate=True)
        finish(run)
        (project / "index.txt").touch()
        assert finish(run).status == "candidate_ready"
        assert run.apply("S02").files == ["other.txt"]
        assert run.status().status == "blocked"
        assert finish(run).status == "candidate_ready"


def test_a_kill_during_the_repair_adds_no_second_step(config):
    with model(Repair=[REPAIR]) as server:
        run = repairable(server, allow=("write:index.txt",))
        kit.kill_at(run, 1)
        ended = finish(run)
    assert (ended.status, len(ended.steps)) == ("candidate_ready", 2)
    assert len(events(run, "steering_applied")) == 1


@pytest.mark.parametrize("more", [{"retries": 0}, {"checks": ("false",)}], ids=str)
def test_nothing_is_repaired_without_retries_or_while_a_step_has_failed(config, more):
    with model() as server:
        ended = finish(repairable(server, **more))
    assert (ended.status, len(ended.steps)) == ("blocked", 1)


BREAK = ("edit", {"path": "config.json", "old": "30", "new": "five"})
MEND = ("edit", {"path": "config.json", "old": "five", "new": "5"})


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("verb, again", [("reject", EDIT), ("reject", BREAK), ("undo", EDIT)])
def test_a_repair_goes_back_with_the_work_that_it_repaired(config, isolate, verb, again):
    work, repairs = [BREAK, FINISH, again, FINISH], [MEND, FINISH] * 2

    def respond(seen):
        return Say(calls=[(repairs if "only this one: Repair" in seen.text else work).pop(0)])

    with Server(respond) as server:
        final = ("grep -q 5 config.json",)
        run = kit.task(**settings(server, allow=kit.ANYWHERE, final_checks=final, isolate=isolate))
        assert (finish(run).status, config.read_text()) == ("candidate_ready", FIXED)
        if verb == "undo":
            assert (run.undo().refused, config.read_text()) == ({}, kit.CONFIG)
        else:
            run.reject("do it in one go")
        ended = finish(run)
    assert (ended.status, work, config.read_text()) == ("candidate_ready", [], FIXED)
    assert ended.steps[1].state == (StepState.DONE if again == BREAK else StepState.SKIPPED)
    assert (run.verify(), run.undo().refused, config.read_text()) == ([], {}, kit.CONFIG)
