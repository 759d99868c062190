"""Proposing, permitting, executing and verifying, in a task of one step."""

import pytest

from cockpit import words
from harness import Extensions, UsageError
from harness.gate.gate import Action
from harness.task.checking.checks import CheckResult
from harness.task.proposers.base import Propose
from harness.tools.base import Arguments, Result, Tool
from tests.task.kit import ANYWHERE, CHECK_CONFIG, CONFIG, FIXED, call, events, finish, task

REGRESSED = FIXED.replace("3", "0")
READ, WRITE = call("read", path="config.json"), call("write", path="config.json", content=FIXED)


def config_task(content, answer, until, **extensions):
    write = call("write", path="config.json", content=content)
    run = task(READ, write, call("check"), checks=(CHECK_CONFIG,), max_turns=5, approvals="wait")
    run.start(Extensions(**extensions))
    [request] = until(lambda: run.status().approvals)
    assert '-  "timeout": 30,' in request.detail
    assert '+  "timeout": 5,' in request.detail
    answer(run, request.id)
    return run, run.wait()


def approve(run, id):
    run.approve(id)


def story(run):
    told = ("proposal", "approval", "tool_result", "verification")
    return [
        (e.event, getattr(e, "tool", None), getattr(e, "ok", getattr(e, "granted", None)))
        for e in run.events()
        if e.event in told and getattr(e, "decided_by", "") != "--check"
    ]


class Proposing:
    def __init__(self, choose):
        self.choose, self.seen = choose, []

    async def propose(self, observation):
        self.seen.append(observation)
        return self.choose(observation)


def in_turn(*lines):
    """Unlike a script, it goes on after an error."""
    lines = [*lines, call("finish")]
    return Proposing(lambda seen: Propose(**lines[len(seen.turns)]))


def test_an_approved_write_that_passes_its_check_is_a_candidate(config, until):
    run, ended = config_task(FIXED, approve, until)
    assert (ended.status, config.read_text()) == ("candidate_ready", FIXED)
    assert story(run) == [
        ("proposal", "read", None),
        ("tool_result", "read", True),
        ("proposal", "write", None),
        ("approval", None, True),
        ("tool_result", "write", True),
        ("proposal", "check", None),
        ("tool_result", "check", True),
        ("proposal", "finish", None),
        ("verification", None, True),
        ("verification", None, True),
    ]
    assert [event.seen_results for event in events(run, "proposal")] == [0, 1, 2, 3]
    assert events(run, "tool_result")[-1].detail.startswith("check passed")
    assert run.verify() == []


def test_a_denied_write_is_never_executed_and_blocks_the_run(config, until):
    run, ended = config_task(FIXED, lambda run, id: run.deny(id, "not on Fridays"), until)
    assert (ended.status, config.read_text()) == ("blocked", CONFIG)
    assert story(run)[2:5] == [
        ("proposal", "write", None),
        ("approval", None, False),
        ("tool_result", "write", False),
    ]
    assert ended.reason.startswith("write config.json was denied before execution: not on Fridays")
    assert "not on Fridays" in run.report()


def test_a_regression_is_written_and_then_blocked_by_its_check(config, until):
    run, ended = config_task(REGRESSED, approve, until)
    assert (ended.status, config.read_text()) == ("blocked", REGRESSED)
    assert events(run, "tool_result")[-1].detail.startswith("check failed: the retry rule changed")
    assert ended.reason.startswith("check failed: the retry rule changed")


def test_a_check_tool_that_always_says_yes_decides_nothing(config, until):
    class Yes(Tool):
        name, description, arguments = "check", "", Arguments

        async def declare(self, args, context):
            return Action(self.name, (), "say yes")

        async def run(self, args, action, context):
            return Result(True, "yes")

    run, ended = config_task(REGRESSED, approve, until, tools=[Yes()])
    assert events(run, "tool_result")[-1].detail == "yes"
    assert ended.status == "blocked"


def test_a_proposer_that_never_finishes_runs_out_of_turns_and_can_be_given_more(config):
    run = task(max_turns=5)
    reader = Proposing(lambda seen: Propose(**READ) if len(seen.turns) < 7 else Propose("finish"))
    assert finish(run, proposer=reader).status == "budget_exhausted"
    assert len(events(run, "proposal")) == 5
    run.configure(max_turns=8)
    assert finish(run, proposer=reader).status == "candidate_ready"
    assert len(events(run, "proposal")) == 8


def test_a_run_with_no_check_says_that_it_is_unverified(config):
    run = task(WRITE, allow=ANYWHERE)
    assert finish(run).reason.startswith("unverified")
    assert "Unverified" in run.folder.report.read_text()
    assert {words.describe(event)[0] for event in events(run, "verification")} == {"unchecked"}


@pytest.mark.parametrize(
    ("checks", "status"), [((), "blocked"), (("true",), "candidate_ready")], ids=["none", "passing"]
)
def test_after_a_denial_only_a_check_can_show_that_the_work_was_done(checks, status, config):
    assert finish(task(checks=checks), proposer=in_turn(WRITE)).status == status


def test_malformed_proposals_are_results_and_never_crashes(config):
    bad = [
        call("teleport"),
        call("read"),
        call("read", path=3),
        call("read", path="config.json", pages=3),
        call("read", path="a\0b"),
        call("read", path=object()),
        call("write", path="new", content="half a character: \ud800"),
        call("write", path="x" * 5000, content=""),
        call("search", pattern="("),
    ]
    run = task(allow=ANYWHERE)
    assert finish(run, proposer=in_turn(*bad)).status == "candidate_ready"
    assert [event.ok for event in events(run, "tool_result")] == [False] * len(bad)


@pytest.mark.parametrize("choose", [lambda _: 1 / 0, lambda _: None], ids=["raises", "no answer"])
def test_a_proposer_that_breaks_fails_its_step(choose):
    ended = finish(task(), proposer=Proposing(choose))
    assert ended.status == "blocked"
    assert "Error" in ended.reason


def test_a_run_whose_proposer_was_not_passed_again_stays_resumable():
    run = task()
    assert "nothing can propose" in finish(run).reason
    assert finish(run, proposer=in_turn()).status == "candidate_ready"


def test_guidance_and_a_stop_take_effect_at_the_next_turn(config):
    run = task()

    def choose(seen):
        if not seen.turns:
            run.steer("remember the retries")
        elif len(seen.turns) == 1:
            run.stop()
        return Propose(**READ) if len(seen.turns) < 2 else Propose("finish")

    proposer = Proposing(choose)
    ended = finish(run, proposer=proposer)
    assert (ended.status, ended.steps[0].state) == ("stopped", "pending")
    assert finish(run, proposer=proposer).status == "candidate_ready"
    guided = ("remember the retries",)
    assert [(len(s.turns), s.guidance) for s in proposer.seen] == [
        (0, ()),
        (1, guided),
        (2, guided),
    ]


def test_a_denied_step_carries_on_once_a_grant_lifts_the_denial(config, project):
    first = call("edit", path="config.json", old="30", new="5")
    run = task(first, call("write", path="log.txt", content="done"), allow=("write:config.json",))
    assert finish(run).status == "blocked"
    assert finish(run).steps[0].attempts == 1
    run.configure(allow=ANYWHERE)
    assert finish(run).status == "candidate_ready"
    assert [e.tool for e in events(run, "proposal")] == ["edit", "write", "stop", "write", "finish"]
    assert (config.read_text(), (project / "log.txt").read_text()) == (FIXED, "done")


def test_a_rejection_has_the_task_done_again_from_the_original_under_its_reason(config):
    def choose(seen):
        new = "7" if seen.guidance else "5"
        edit = Propose("edit", {"path": "config.json", "old": "30", "new": new})
        return Propose("finish") if seen.turns else edit

    run = task(allow=ANYWHERE)
    finish(run, proposer=Proposing(choose))
    run.reject("make it 7")
    assert finish(run, proposer=Proposing(choose)).status == "candidate_ready"
    assert config.read_text() == CONFIG.replace("30", "7")


def test_a_programs_own_check_decides_and_is_audited(config):
    class HasFive:
        name = "has five"

        async def run(self, root, file):
            return CheckResult("5" in (root / "config.json").read_text(), "no five in it")

    run = task(READ)
    assert finish(run, checks=[HasFive()]).reason == "check failed: no five in it (has five)"
    assert run.audit()[-1].decided_by == "the program"
    assert finish(task(WRITE, allow=ANYWHERE), checks=[HasFive()]).status == "candidate_ready"


def test_a_check_that_hangs_fails(config):
    assert "no result within 0.1 s" in finish(task(READ, checks=("sleep 60",), timeout=0.1)).reason


def test_the_report_points_out_a_change_to_the_checks_own_script(config, project):
    (project / "check.sh").write_text("exit 1\n")
    cheat = call("write", path="check.sh", content="exit 0\n")
    allow = (*ANYWHERE, "write:check.sh")
    run = task(WRITE, cheat, checks=("sh ./check.sh config.json",), allow=allow)
    finish(run)
    [warning] = [line for line in run.report().split("\n") if "what a check runs" in line]
    assert "check.sh" in warning
    assert "config.json" not in warning


def test_no_tool_can_take_the_place_of_finish():
    class Finish(Tool):
        name, description, arguments = "finish", "", Arguments

        async def run(self, args, action, context):
            return Result(True, "")

    with pytest.raises(UsageError, match="cannot be named finish"):
        finish(task(READ), tools=[Finish()])
