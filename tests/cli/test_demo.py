import json
from pathlib import Path

import pytest

from cockpit import demo
from harness import Run


def test_the_demo_asks_the_question_of_the_answer_key(sample_key):
    assert sample_key["question"] == demo.QUESTION


@pytest.mark.parametrize(
    "text", ["优先 safety、跳过 marketing", "prioritize safety, skip marketing"]
)
def test_steering_at_ten_puts_safety_next_and_keeps_every_key_fact(data, sample_key, text):
    events = data("demo", "--at", 10, text)

    started = [event["step"] for event in events if event["event"] == "step_started"]
    assert started[10:14] == ["S13", "S16", "S22", "S27"]
    assert len(started) == len(set(started)) == 26
    counts = {"pending": 0, "running": 0, "done": 26, "skipped_by_instruction": 4, "failed": 0}
    assert data("status")["counts"] == counts
    report = Run.open().folder.report.read_text().replace("\\", "")
    assert [fact for fact in sample_key["facts"] if fact["text"] not in report] == []


def test_a_demo_stopped_at_twelve_is_found_and_resumed_from_the_same_folder(cockpit, data):
    stopped = cockpit("demo", "--at", 12, "stop")

    assert stopped.returncode == 4
    assert "12 done, 18 not reached" in stopped.stdout
    report = cockpit("report").stdout
    assert "12 of 30" in report
    assert "Checkout failed for 154 minutes" in report

    before = Run.open().status().seq
    events = data("resume")
    assert events[0]["seq"] == before + 1
    assert sum(event["event"] == "step_started" for event in events) == 18
    assert events[-1]["status"] == "candidate_ready"


def test_the_demo_spends_nothing_on_a_configured_model(cockpit, monkeypatch):
    monkeypatch.setenv("COCKPIT_MODEL", "anthropic:anything")

    assert cockpit("demo", "--at", 1, "stop").returncode == 4
    assert Run.open().status().settings.model is None


def edit(cockpit, mode, *flags):
    done = cockpit("demo", "edit", "--mode", mode, "--json", *flags)
    root = Path(done.stderr.splitlines()[0].removeprefix("The demo's project is in "))
    events = [json.loads(line) for line in done.stdout.splitlines()]
    return done.returncode, json.loads((root / "config.json").read_text()), events


def in_order(events, *wanted):
    remaining = iter(events)
    return all(any(fields.items() <= event.items() for event in remaining) for fields in wanted)


def test_the_normal_edit_is_proposed_approved_done_and_verified_apart(cockpit):
    code, config, events = edit(cockpit, "normal")

    assert (code, config) == (0, {"timeout": 5, "retries": 3})
    assert in_order(
        events,
        {"event": "proposal", "tool": "read"},
        {"event": "tool_result", "tool": "read", "ok": True},
        {"event": "proposal", "tool": "write", "seen_results": 1},
        {"event": "approval", "granted": True},
        {"event": "tool_result", "tool": "write", "ok": True},
        {"event": "tool_result", "tool": "check", "detail": "check passed: sh check.sh"},
        {"event": "verification", "ok": True},
        {"event": "run_finished", "status": "candidate_ready"},
    )


def test_the_denied_edit_is_blocked_with_the_file_untouched(cockpit):
    code, config, events = edit(cockpit, "denied")

    assert (code, config) == (3, {"timeout": 30, "retries": 3})
    assert in_order(
        events,
        {"event": "proposal", "tool": "write"},
        {"event": "approval", "granted": False},
        {"event": "tool_result", "tool": "write", "ok": False},
    )
    assert "denied before execution" in events[-1]["reason"]


def test_the_regression_is_approved_and_then_blocked_by_the_check(cockpit):
    code, config, events = edit(cockpit, "regression")

    assert (code, config) == (3, {"timeout": 5, "retries": 0})
    assert in_order(
        events,
        {"event": "approval", "granted": True},
        {"event": "tool_result", "tool": "write", "ok": True},
        {"event": "verification", "ok": False},
    )
    assert "the retry rule changed" in events[-1]["reason"]
    assert "denied" not in events[-1]["reason"]


@pytest.mark.parametrize(
    ("mode", "code", "timeout", "asked"), [("normal", 0, 5, ["apply"]), ("regression", 3, 30, [])]
)
def test_the_isolated_edit_asks_only_for_a_diff_that_passed(cockpit, mode, code, timeout, asked):
    exit_code, config, events = edit(cockpit, mode, "--isolate")

    assert (exit_code, config) == (code, {"timeout": timeout, "retries": 3})
    assert [event["tool"] for event in events if event["event"] == "approval_requested"] == asked
