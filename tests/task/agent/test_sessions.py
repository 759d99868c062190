import subprocess
import sys

import pytest

from harness import Status
from harness.task.agent import pool
from harness.tools import sandbox
from tests.task.agent.kit import DUMP, FIX, agent_task, command, fake, processes, seen, words
from tests.task.kit import CHECK, CONFIG, FIXED, events, finish

METHOD_NOT_FOUND = -32601
HALF_DONE = [["write", "half.txt", "half"], ["say", "Working.\n\n"]]


@pytest.fixture
def asked(until):
    """Wait until a run has made so many requests, and return the id of the last."""

    def wait(run, number=1):
        until(lambda: len(events(run, "approval_requested")) >= number)
        return events(run, "approval_requested")[number - 1].id

    return wait


def test_a_failed_check_goes_back_in_the_same_session(config):
    wrong = ["replace", "{file}", "30", "6"]
    right = ["replace", "{file}", "6", "5"]
    turns = [wrong, ["ask", command("make test")]], [], [right, DUMP, ["say", "It is 5 now."]]
    run = agent_task(fake(*turns), checks=[CHECK])
    run.steer("Keep the layout")

    assert finish(run).status == Status.CANDIDATE_READY, run.status().reason
    assert config.read_text() == FIXED
    first, _, second = seen()["prompts"]
    for part in ("Task: Fix it", "Keep the layout", "- grep -q 'timeout.: 5,' config.json"):
        assert part in first
    assert "the timeout is not 5" in second
    assert "Keep the layout" not in second
    assert "It is 5 now." in run.report()


def test_requests_are_judged_by_their_effects_and_never_answered_always(project, config):
    (project.parent / "private.txt").write_text("private")
    edit = {"sessionUpdate": "tool_call", "toolCallId": "e", "title": "Edit", "kind": "edit"}
    calls = [
        {"toolCallId": "e"},
        command("make test", toolCallId="1"),
        command("make deploy", toolCallId="2"),
        {"toolCallId": "3", "kind": "edit", "locations": [{"path": "../private.txt"}]},
        {"toolCallId": "4", "kind": "read", "title": "Read config.json"},
        {"toolCallId": "5", "kind": "fetch", "rawInput": {"url": "https://example.org/"}},
    ]
    turn = [["update", edit | {"rawInput": {"file_path": "{cwd}/{file}"}}], ["ask_at_once", *calls]]
    agent = fake([*turn, FIX], [DUMP])
    run = agent_task(agent, allow=["write:*", "shell:make test"], checks=[CHECK], max_turns=2)

    assert finish(run).status == Status.CANDIDATE_READY
    assert seen()["answers"] == ["allow_once"] * 2 + ["reject_once"] * 4
    assert [event.rules for event in events(run, "approval_requested")] == [
        ["unconfined_command"],
        ["write_outside_workspace"],
        ["unknown_effect"],
        ["unnamed_host"],
    ]
    assert "make deploy: denied before execution: nobody is there" in seen()["prompts"][1]


def test_files_and_terminals_are_not_served_and_the_step_goes_on(project, config):
    turn = [
        ["request", "fs/read_text_file", {"path": "{cwd}/{file}"}],
        ["request", "fs/write_text_file", {"path": "{cwd}/new.txt", "content": ""}],
        ["request", "terminal/create", {"command": "touch", "args": ["new.txt"]}],
    ]
    run = agent_task(fake([*turn, FIX, DUMP]), checks=[CHECK])

    assert finish(run).status == Status.CANDIDATE_READY
    read, written, terminal = seen()["answers"]
    assert (read["code"], written["code"], terminal) == (METHOD_NOT_FOUND, METHOD_NOT_FOUND, None)
    assert config.read_text() == FIXED
    assert not (project / "new.txt").exists()


def test_without_a_sandbox_no_grant_lets_it_change_the_real_project(config, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: "there is no bubblewrap")
    real = {"kind": "edit", "locations": [{"path": str(config)}]}
    copy = {"kind": "edit", "locations": [{"path": "{cwd}/{file}"}]}
    finish(agent_task(fake([["ask", real], ["ask", copy, FIX]], [DUMP])))

    assert seen()["answers"] == ["reject_once", "allow_once"]
    assert "outside the private copy" in seen()["prompts"][1]
    assert config.read_text() == FIXED


def test_a_step_waits_for_a_person_while_others_go_on(project, configs, asked, until):
    configs(a=2)
    asking = [[FIX, ["ask", command("rm -r build")]], [], [DUMP]]
    agent = fake([FIX], files={"a/000.json": asking})
    run = agent_task(agent, "a/*", ["write:a/001.json"], approvals="wait", checks=[CHECK]).start()
    request = asked(run)
    until(lambda: "30" not in (project / "a/001.json").read_text())

    run.receipt(run.steer("Use tabs"))
    run.deny(request, "the build takes an hour")
    run.deny(asked(run, 2), "say what you saw")
    run.approve(asked(run, 3))
    run.wait()

    _, second, third = seen("a/000.json")["prompts"]
    assert "the build takes an hour" in second and "Use tabs" in second
    assert "say what you saw" in third
    assert not processes(project)


def test_a_conflict_goes_back_in_the_same_session(config, asked):
    again = ["replace", "{file}", "60", "5"]
    agent = fake([FIX, ["ask", command("make")]], [again, DUMP])
    run = agent_task(agent, approvals="wait", retries=0).start()
    request = asked(run)
    config.write_text(CONFIG.replace("30", "60"))
    run.approve(request)

    assert run.wait().status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED
    assert "the project has changed meanwhile" in seen()["prompts"][1]


def test_only_so_many_agents_wait_and_none_loses_its_work(project, configs, asked, monkeypatch):
    monkeypatch.setattr(pool, "MAX_KEPT", 1)
    configs(a=3)
    run = agent_task(fake([["ask", command("make {file}"), FIX]]), "a/*", approvals="wait").start()
    asked(run, 2)
    run.receipt(run.steer("Go on"))
    assert len(events(run, "step_started")) == 2

    for number in (1, 2, 3):
        run.approve(asked(run, number))
    assert run.wait().status == Status.CANDIDATE_READY
    assert len(events(run, "approval_requested")) == 3


def test_an_answer_given_after_the_run_ended_goes_to_the_next_session(project, config, asked):
    run = agent_task(fake([["ask", command("make"), FIX]]), approvals="defer")
    assert finish(run).status == Status.BLOCKED
    assert not processes(project)
    run.approve(asked(run))

    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED


def test_stop_cancels_the_agent_and_resume_starts_afresh(project, config, until):
    run = agent_task(fake([*HALF_DONE, ["hang"]])).start()
    until(lambda: words(run))
    run.stop()

    assert run.wait().status == Status.STOPPED
    assert words(run) == ["Working.", "I was cancelled."]
    assert not processes(project)
    fake([FIX])
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED
    assert not (project / "half.txt").exists()


def test_skip_ends_an_agent_that_works_and_one_that_waits(project, configs, asked, until):
    configs(a=2)
    agent = fake([*HALF_DONE, ["hang"]], files={"a/000.json": [[["ask", command("make")]]]})
    run = agent_task(agent, "a/*", approvals="wait").start()
    until(lambda: words(run))
    run.pause()
    run.steer("skip S01-S02")

    until(lambda: not processes(project))
    until(lambda: "I was cancelled." in words(run))


def test_a_kill_keeps_a_finished_diff_and_redoes_unfinished_work(project, configs, asked, until):
    configs(a=2)
    unfinished = [*HALF_DONE, ["ask", {"kind": "read", "locations": [{"path": "a"}]}], ["freeze"]]
    agent = fake([FIX], files={"a/001.json": [unfinished]})
    run = agent_task(agent, "a/*", allow=["write:a/001.json"], approvals="wait")
    code = "import sys, harness; harness.Run.open(sys.argv[1]).start().wait()"
    with subprocess.Popen([sys.executable, "-c", code, run.folder.path]) as loop:
        try:
            until(lambda: events(run, "tool_result"))
        finally:
            loop.kill()
    until(lambda: not processes(project))

    fake([["crash", 1]], files={"a/001.json": [[FIX]]})
    run.approve(asked(run))
    assert finish(run).status == Status.CANDIDATE_READY
    assert {"30" in path.read_text() for path in (project / "a").iterdir()} == {False}
    assert not (project / "half.txt").exists()


@pytest.mark.parametrize("mark", ["DECISION NEEDED:", "**DECISION NEEDED:**"])
def test_an_agent_that_needs_a_decision_is_shown_as_that(config, mark):
    ended = finish(agent_task(fake([FIX, ["say", f"I looked.\n\n{mark} Seconds or minutes?"]])))
    assert (ended.status, ended.undecided, config.read_text()) == ("blocked", 1, CONFIG)
    assert ended.steps[0].reason == "needs a decision: Seconds or minutes?"
