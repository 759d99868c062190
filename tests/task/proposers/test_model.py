"""A model as the proposer: the real client against a stand-in, and on request a real model."""

import os
import re
import subprocess

import pytest

from harness import Arguments, Result, Run, Settings, Tool
from tests.models.server import Fail, Say, Server
from tests.task.kit import ANYWHERE, CHECK_CONFIG, CONFIG, FIXED, events, finish, task

MODEL, URL = os.environ.get("COCKPIT_TEST_MODEL"), os.environ.get("COCKPIT_TEST_URL")
READ = ("read", {"path": "config.json"})
EDIT = ("edit", {"path": "config.json", "old": "30", "new": "5"})
FINISH = ("finish", {"summary": "done"})


def with_model(server, provider="openai", **settings):
    settings = {"allow": ANYWHERE, "context": 16_000} | settings
    return task(model=f"{provider}:stand-in", base_url=server.url, **settings)


def natively(*calls):
    """Answers with these calls in turn, and from then on with the last."""
    left = list(calls)
    return lambda seen: Say(calls=[left.pop(0) if left[1:] else left[0]])


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_model_does_the_task_through_native_calls(provider, config):
    with Server(natively(READ, EDIT, ("check", {}), FINISH)) as server:
        ended = finish(with_model(server, provider, checks=(CHECK_CONFIG,)))
    assert (ended.status, config.read_text()) == ("candidate_ready", FIXED)
    assert {"read", "edit", "check", "finish", "stop"} < set(server.requests[0].tools)
    assert '"timeout": 30' in server.requests[1].text
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "to_tools",
    [Say("Sure!"), Fail(400, "no tools"), Fail(404, "No endpoints found that support tool use.")],
    ids=["ignores", "refuses", "has no route"],
)
def test_a_server_without_tool_calls_is_asked_for_json(to_tools, config):
    left = [READ, EDIT, FINISH]

    def respond(seen):
        if seen.tools:
            return to_tools
        if "response_format" not in seen.body:
            return "OK"
        return {"call": dict(zip(("tool", "args"), left.pop(0), strict=True))}

    with Server(respond) as server:
        ended = finish(with_model(server))
    assert (ended.status, config.read_text()) == ("candidate_ready", FIXED)
    assert sum(bool(seen.tools) for seen in server.requests) == 1


def test_the_model_sees_a_denials_reason_and_new_guidance_and_no_turn_is_paid_twice(config):
    with Server(natively(READ, EDIT, ("stop", {"reason": "I was told no"}))) as server:
        run = with_model(server, allow=(), approvals="defer")
        run.deny(finish(run).approvals[0].id, "not on Fridays")
        run.steer("mind the retries")
        assert finish(run).status == "blocked"
    [_, _, last] = server.requests
    assert "not on Fridays" in last.text
    assert "mind the retries" in last.text


@pytest.mark.parametrize("before", ["", "[keys]\n"])
def test_a_key_in_a_models_proposal_is_paid_for_once_and_not_in_the_database(project, before):
    key = "sk-" + "a1" * 15
    write = ("write", {"path": "app.ini", "content": before + key})
    with Server(natively(write, FINISH)) as server:
        run = with_model(server, allow=(), approvals="defer")
        run.approve(finish(run).approvals[0].id)
        assert finish(run).status == "candidate_ready"
    assert (project / "app.ini").read_text() == before + key and len(server.requests) == 2
    assert not any(key.encode() in file.read_bytes() for file in run.folder.path.glob("*.db*"))


def test_a_model_that_repeats_itself_is_warned_and_then_stopped(config):
    with Server(natively(READ)) as server:
        assert "repeats itself" in finish(with_model(server)).reason
    assert ["made that call before" in seen.text for seen in server.requests] == [0, 0, 1, 1]


def test_a_denied_call_is_a_repeat_however_it_is_reworded(config):
    writes = [("write", {"path": "config.json", "content": str(number)}) for number in range(9)]
    with Server(natively(*writes)) as server:
        assert finish(with_model(server, allow=())).status == "blocked"
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "answer",
    [
        Say(""),
        Say("I did it."),
        Say(calls=[("write", "{not json")]),
        Say(calls=[EDIT], cut_off=True),
    ],
    ids=["empty", "prose", "malformed", "cut off"],
)
def test_unusable_answers_fail_the_step_and_change_nothing(answer, config):
    with Server(lambda seen: answer) as server:
        assert "no usable call" in finish(with_model(server)).reason
    assert config.read_text() == CONFIG


def test_a_long_history_is_compacted_on_the_record_keeping_goal_guidance_and_denials(project):
    for number in range(12):
        (project / f"{number}.txt").write_text(f"file{number} " + "word " * 2000)
    reads = [("read", {"path": f"{number}.txt"}) for number in range(12)]
    with Server(natively(("delete", {"path": "0.txt"}), *reads, FINISH)) as server:
        run = with_model(server, allow=(), context=4096)
        run.steer("mind the retries")
        finish(run)
    last = server.requests[-1]
    for kept in ("Fix it", "mind the retries", "denied before execution", "file11", "cut to fit"):
        assert kept in last.text
    assert max(seen.tokens for seen in server.requests) < 3072
    sizes = re.search(r"from about ([\d,]+) tokens to ([\d,]+)", events(run, "notice")[-1].detail)
    assert int(sizes[1].replace(",", "")) > 4096 > int(sizes[2].replace(",", ""))


def test_a_spent_budget_leaves_the_step_to_be_resumed(config):
    with Server(natively(READ, EDIT, FINISH)) as server:
        run = with_model(server, budget="100")
        assert finish(run).status == "budget_exhausted"
        run.configure(budget="200k")
        assert finish(run).status == "candidate_ready"


def test_a_tool_with_a_dot_in_its_name_is_offered_under_one_that_providers_take():
    class Greet(Tool):
        name, description, arguments = "mail.greet", "Say hello.", Arguments

        async def run(self, args, action, context):
            return Result(True, "hello")

    with Server(natively(("mail__greet", {}), FINISH)) as server:
        run = with_model(server, allow=("tool:mail.greet",))
        finish(run, tools=[Greet()])
    assert "mail__greet" in server.requests[0].tools
    assert [(e.tool, e.detail) for e in events(run, "tool_result")] == [("mail.greet", "hello")]


@pytest.mark.skipif(not (MODEL and URL), reason="no real server is named")
@pytest.mark.timeout(1800)
def test_with_a_real_model_the_status_is_true_of_the_file(config):
    """A weak model may fail the task. The run must then say so."""
    settings = Settings(
        isolate=False,
        model=MODEL,
        base_url=URL,
        allow=("write:config.json",),
        checks=(CHECK_CONFIG,),
        max_turns=6,
        timeout=600,
    )
    goal = "In config.json, change timeout from 30 to 5. Keep retries at 3."
    with Run.task(goal, settings=settings) as run:
        ended = finish(run)
        assert events(run, "proposal")
        if ended.status == "candidate_ready":
            subprocess.run(CHECK_CONFIG, shell=True, check=True)
        else:
            assert ended.reason in run.report().replace("\\", "")
        assert run.verify() == []
        run.undo()
    assert config.read_text() == CONFIG


def test_a_model_gets_the_projects_notes_first_and_the_forms_by_lines_and_lists(config, project):
    (project / "CLAUDE.md").write_text("Never touch retries.\n" + "More words. " * 900)
    read = ("read", {"path": "config.json", "line": 2, "lines": 1})
    edit = ("edit", {"path": "config.json", "edits": [{"old": "30", "new": "5"}]})
    with Server(natively(read, edit, FINISH)) as server:
        assert finish(with_model(server, context=6_000)).status == "candidate_ready"
    [instructions] = {seen.body["messages"][0]["content"] for seen in server.requests}
    assert "From CLAUDE.md:\nNever touch retries." in instructions
    assert "cut to fit the window" in instructions
    assert "read on with line 3" in server.requests[1].text
    assert config.read_text() == FIXED


def test_calls_made_beside_a_question_are_skipped_once_it_is_answered(config):
    replies = [[("ask_user", {"question": "Which timeout?"}), EDIT], [FINISH]]
    with Server(lambda seen: Say(calls=replies.pop(0))) as server:
        run = with_model(server, approvals="defer")
        run.answer(finish(run).approvals[0].id, "leave it")
        assert finish(run).status == "candidate_ready"
    assert "The user answers: leave it" in server.requests[1].text
    assert config.read_text() == CONFIG
