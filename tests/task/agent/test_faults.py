import pytest

from harness import Status
from harness.models import waiting
from harness.task.agent import pool, proposer, session
from tests.task.agent.kit import FIX, agent_task, fake, processes, words
from tests.task.kit import CONFIG, FIXED, events, finish

READ = {"kind": "read", "locations": [{"path": "{file}"}]}
FAULTS = {
    "ended with exit code 7": [["crash", 7]],
    "ended with exit code 8": [["leave_child"], ["crash", 8]],
    "a line that is too long": [["print", "x", 33 << 20]],
    "over 200 messages": [["repeat", ["say", "more"]]],
    "over 3 requests": [["repeat", ["ask", READ]]],
    "not a message of the protocol (hello)": [["print", "hello"], ["freeze"]],
    "not a message of the protocol ([1])": [["print", "[1]"], ["freeze"]],
    "stopReason is 'bored'": [["end", {"stopReason": "bored"}]],
    "stopReason is missing": [["end", {}]],
    "an error (It broke)": [["error", {"code": -32603, "message": "It broke"}]],
    "broke off the connection": [["error", "nonsense"]],
}


def reasons(run):
    return [step.reason for step in run.status().steps]


def test_each_fault_fails_only_its_step_with_the_end_of_the_errors(project, configs, monkeypatch):
    monkeypatch.setattr(session, "MAX_MESSAGES", 200)
    monkeypatch.setattr(proposer, "MAX_REQUESTS", 3)
    monkeypatch.setattr(pool, "MAX_FAULTS_IN_A_ROW", 100)
    configs(a=len(FAULTS) + 1)
    before = [FIX, ["complain", "noise ", 100_000], ["complain", "the last words"]]
    files = {f"a/{n:03}.json": [before + actions] for n, actions in enumerate(FAULTS.values())}
    run = agent_task(fake([FIX], files=files), "a/*", jobs=4)
    finish(run)

    for expected, reason in zip(FAULTS, reasons(run)[: len(FAULTS)], strict=True):
        assert expected in reason and reason.endswith("the last words")
    changed = ["30" not in path.read_text() for path in sorted((project / "a").iterdir())]
    assert changed == [False] * len(FAULTS) + [True]
    assert not processes(project)


@pytest.mark.parametrize(
    ("limit", "expected"), [("SILENCE_TIMEOUTS", "was silent for"), ("TURN_TIMEOUTS", "took over")]
)
def test_an_agent_that_hangs_is_cancelled(config, monkeypatch, limit, expected):
    monkeypatch.setattr(session, limit, 0.002)
    monkeypatch.setattr(session, "GRACE_S", 30)
    run = agent_task(fake([FIX, ["hang"]]))
    finish(run)

    assert expected in reasons(run)[0]
    assert words(run) == ["I was cancelled."]
    assert config.read_text() == CONFIG


def test_an_agent_that_opens_no_session_is_ended(project, config):
    run = agent_task(fake(start=[["freeze"]]), timeout=0.2)
    finish(run)

    assert "opened no session within 0.2 s" in reasons(run)[0]
    assert not processes(project)


def test_a_turn_cut_short_goes_on_up_to_max_turns_and_a_refusal_fails(configs):
    configs(a=3)
    cut_short = [["end", {"stopReason": "max_tokens"}]]
    refusal = [["say", "I will not."], ["end", {"stopReason": "refusal"}]]
    files = {"a/001.json": [cut_short, cut_short], "a/002.json": [refusal]}
    run = agent_task(fake(cut_short, [FIX], files=files), "a/*", max_turns=2)
    finish(run)

    done, endless, refused = reasons(run)
    assert not done
    assert "out of turns after 2" in endless
    assert "the agent refused. I will not." in refused


def test_ten_faults_in_a_row_block_the_run(configs):
    configs(a=14)
    run = agent_task(fake([["crash", 1]], files={"a/001.json": [[FIX]]}), "a/*")
    ended = finish(run)

    assert ended.status == Status.BLOCKED
    assert "10 steps in a row" in ended.reason and "exit code 1" in ended.reason
    assert len(events(run, "step_started")) == 12


def test_a_login_or_a_usage_limit_blocks_the_run_until_it_is_resumed(config):
    def internal(**data):
        return {"code": -32603, "message": "Internal error", "data": data}

    run = agent_task(fake(start=[["error", {"code": -32000, "message": "Log in"}]]), max_wait=0)
    assert "needs a login (Log in)" in finish(run).reason
    for error, expected in [
        (internal(errorKind="authentication_failed"), "needs a login"),
        (internal(errorKind="rate_limit"), "usage limit"),
        (internal(codexErrorInfo="usageLimitExceeded", message="Try at 5 PM"), "Try at 5 PM"),
        ({"code": 429, "message": "Later"}, "usage limit"),
        (internal(errorKind="billing_error", message="Credit balance is too low"), "out of credit"),
    ]:
        fake([["error", error]])
        ended = finish(run)
        assert ended.status == Status.BLOCKED
        assert expected in ended.reason and "resume" in ended.reason

    fake([FIX])
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED


def test_a_usage_limit_is_waited_out_and_costs_no_turn_and_no_work(config, monkeypatch):
    monkeypatch.setattr(waiting, "SHORTEST_PAUSE", 0.01)
    limit = ["error", {"code": -32603, "message": "You've hit your limit · resets in 20ms"}]
    run = agent_task(fake([FIX, limit], [limit], [limit], []), max_turns=1)
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED
    assert [len(events(run, name)) for name in ("run_waiting", "run_wait_ended")] == [1, 1]
    assert run.status().agent.sessions == 1


def test_a_usage_limit_is_waited_out_while_a_session_opens(config, monkeypatch):
    monkeypatch.setattr(waiting, "SHORTEST_PAUSE", 0.01)
    run = agent_task(fake([FIX], refusals=[["error", {"code": 429, "message": "Later"}]] * 2))
    assert finish(run).status == Status.CANDIDATE_READY
    assert config.read_text() == FIXED
    assert [len(events(run, name)) for name in ("run_waiting", "run_wait_ended")] == [1, 1]


def test_a_prompt_that_is_always_refused_is_not_waited_for_for_ever(config, monkeypatch):
    monkeypatch.setattr(waiting, "SHORTEST_PAUSE", 0.01)
    monkeypatch.setattr(proposer, "MAX_REFUSALS", 2)
    limit = ["error", {"code": 429, "message": "Later"}]
    assert "refused one prompt 2 times" in finish(agent_task(fake([limit], [limit]))).reason
