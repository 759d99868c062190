"""`--batch`, from a run's start to its report, against the stand-in's batch services."""

import signal
import subprocess
import sys
from decimal import Decimal

import pytest

from harness import StepState
from harness.models.batches import batching, collector
from tests.models.server import CUT, HANG, Fail, researcher
from tests.models.stand_in.batches.jobs import NO_LINE

CLAUDE, GPT, GEMINI = "anthropic:claude-haiku-4-5", "openai:gpt-5.4", "gemini:gemini-3.8-flash"


@pytest.fixture(autouse=True)
def small_waves(monkeypatch):
    monkeypatch.setattr(batching, "FIRST_WAVE", 2)
    monkeypatch.setattr(collector, "SHORTEST_PAUSE", 0.01)
    monkeypatch.setattr(collector, "LONGEST_PAUSE", 0.01)
    monkeypatch.setenv("TEST_KEY", "plain0words0as0a0key")


@pytest.fixture
def batched(research):
    made = []

    def plan(sources, model=GPT, **settings):
        made.append(research(sources, model=model, api_key_env="TEST_KEY", batch=True, **settings))
        return made[-1]

    yield plan
    for run in made:
        if run.alive:
            run.stop()
            run.wait()


@pytest.fixture
def out(until):
    """Wait until a run has the receipt of a batch."""
    return lambda run: until(lambda: any(batch.handle for batch in run.status().batches))


@pytest.fixture
def killed(until):
    """Run the loop in a process of its own, and kill it once the condition holds."""

    def run_until(run, condition, by=signal.SIGKILL):
        command = [sys.executable, "-m", "cockpit", "resume", "--no-ui", "--run", run.folder.path]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                until(condition)
            finally:
                process.send_signal(by)

    return run_until


def sizes(server):
    return [len(batch.requests) for batch in server.batches]


def end_all(server):
    server.batches.auto = True
    for batch in server.batches:
        batch.end()


@pytest.mark.parametrize("model", [CLAUDE, GPT, GEMINI])
def test_sources_are_read_in_growing_waves_at_the_batch_price(batched, server, model):
    if model == GEMINI:
        pytest.importorskip("google.genai")
    server.batches.auto = True
    run = batched(13, model)
    ended = run.finish()

    assert (ended.status, ended.counts[StepState.DONE]) == ("candidate_ready", 13)
    assert sizes(server) == [2, 10, 1]
    assert [seen.batched for seen in server.readings] == [True] * 13
    assert ended.cost == pytest.approx(server.bill, abs=Decimal("1e-7"))
    assert sum(row.tool == "model" for row in run.audit()) == len(server.requests)
    assert [row.granted for row in run.audit() if row.tool == "batch"] == [True] * 3
    assert not (ended.batches or ended.maybe_billed or server.refusals or server.batches.files)


def test_steering_reaches_the_rest_and_loses_no_paid_reply(batched, server, out, until):
    run = batched(4).start()
    out(run)
    run.steer("Mind the seals.")
    run.steer("ask Where was it?")
    until(lambda: not run.status().instructions[-1].queued)
    end_all(server)
    ended = run.wait()

    assert "2 sources had already been sent" in ended.instructions[-1].merge_note
    asked = sorted((list(seen.questions), "seals" in seen.text) for seen in server.readings)
    assert asked == [(["Q1"], False)] * 2 + [(["Q1", "Q2"], True)] * 2 + [(["Q2"], True)] * 2
    assert (ended.status, ended.outstanding) == ("candidate_ready", {})


def test_a_correction_does_not_change_the_skim_that_is_out(batched, server, until, long_text):
    texts = [f"{long_text(300)}The pump failed at gate {n}. A zebra sat.\n" for n in range(3)]
    run = batched(texts, skim=True, order="relevance").start()
    until(lambda: len(server.batches) == 1)
    server.batches[0].end()
    until(lambda: len(server.batches) == 2)
    done = next(step for step in run.status().steps if step.state == StepState.DONE)
    run.set(done.id, "Q1", ["entry 150"], quotes=["wrote entry 150 about the valves"])
    end_all(server)

    assert run.wait().status == "candidate_ready"
    assert len(server.readings) == 3


def test_a_source_that_changes_while_it_is_out_is_not_paid_for_again(batched, server, out):
    run = batched(1).start()
    out(run)
    (run.root / run.status().steps[0].source).write_text("The page has a new date on it today.\n")
    end_all(server)

    assert run.wait().counts[StepState.DONE] == len(server.readings) == 1
    assert "changed" in " ".join(run.verify())


def test_screening_and_then_reading_each_take_a_batch(batched, server):
    def screen(seen):
        if "You screen" not in seen.text:
            return researcher(seen)
        verdict = "exclude" if "number 0" in seen.text else "include"
        return {"verdict": verdict, "criterion": "C1", "cites": [1]}

    server.batches.auto, server.respond = True, screen
    ended = batched(2, screen=["It is about pumps."]).finish()

    assert (ended.counts[StepState.DONE], ended.counts[StepState.SKIPPED]) == (1, 1)
    assert sizes(server) == [2, 1]


def test_stop_cancels_and_reports_what_was_finished(batched, server, out):
    run = batched(5).start()
    out(run)
    server.batches[0].run(1)
    run.stop()
    stopped = run.wait()

    assert server.batches[0].state == "cancelled"
    assert (stopped.status, stopped.counts[StepState.DONE]) == ("stopped", 1)
    assert not (stopped.batches or stopped.maybe_billed)
    end_all(server)
    run.steer("stop", at=1)  # The cancelled step is no longer under way, so this holds it back.
    assert run.finish().counts[StepState.DONE] == 1
    assert run.finish().counts[StepState.DONE] == len(server.readings) == 5


def test_a_stop_that_cannot_reach_the_service_says_what_is_still_out(batched, server, out):
    run = batched(2).start()
    out(run)
    server.batches.script.extend([Fail(503, "Down.")] * 100_000)
    run.stop()
    stopped = run.wait()

    assert (stopped.status, len(stopped.batches)) == ("stopped", 1)
    assert "Batches that are still out may cost up to" in run.folder.report.read_text()
    assert not run.verify()


def test_a_pause_collects_what_is_out_and_sends_no_more(batched, server, out, until):
    run = batched(5).start()
    out(run)
    run.steer("pause")
    until(lambda: run.status().status == "paused")
    end_all(server)
    until(lambda: run.status().counts[StepState.DONE] == 2)
    run.stop()

    assert (run.wait().status, sizes(server)) == ("stopped", [2])


def test_a_sample_is_read_whole_and_nothing_more_is_sent(batched, server):
    server.batches.auto = True
    run = batched(9)
    run.steer("stop", at=3)

    assert (run.finish().counts[StepState.DONE], sizes(server)) == (3, [2, 1])


def test_the_budget_bounds_each_wave_and_is_used_up(batched, server):
    server.batches.auto = True
    ended = batched(40, CLAUDE, budget="12000", effort="none").finish()

    assert ended.status == "budget_exhausted"
    assert ended.tokens <= 12_000 and not ended.batches
    assert ended.counts[StepState.DONE] == len(server.readings) == sum(sizes(server))
    assert len(server.batches) > 2


@pytest.mark.parametrize(
    ("answer", "tries"), [(NO_LINE, 3), (Fail(500, "Oops."), 3), (Fail(400, "No."), 1)]
)
def test_a_request_with_no_reply_is_sent_again_and_at_last_alone(batched, server, answer, tries):
    server.batches.auto = True
    server.respond = lambda s: answer if s.batched and "number 0" in s.text else researcher(s)
    ended = batched(2).finish()

    assert ended.counts[StepState.DONE] == 2
    assert [s.batched for s in server.readings if "number 0" in s.text] == [True] * tries + [False]


def test_batches_that_answer_nothing_do_not_become_a_run_at_the_full_price(batched, server):
    server.batches.auto = True
    server.respond = lambda seen: Fail(400, "No.") if seen.batched else researcher(seen)
    ended = batched(9).finish()

    assert ended.status == "blocked" and "--no-batch" in ended.reason
    assert ended.counts[StepState.DONE] == 2


def test_a_batch_outlasts_max_wait_and_an_expired_one_is_sent_again(batched, server, out, until):
    run = batched(2, CLAUDE, max_wait=0).start()
    out(run)
    until(lambda: len(server.batches.calls) > 5)
    server.batches[0].run(1)
    server.batches.auto = True
    server.batches[0].expire()

    assert (run.wait().status, sizes(server)) == ("candidate_ready", [2, 1])


def test_polling_rides_out_an_outage(batched, server, out, until):
    run = batched(2).start()
    out(run)
    server.batches.script.extend([CUT, Fail(503, "Down.")] * 4)
    until(lambda: not server.batches.script)
    end_all(server)

    assert (run.wait().status, sizes(server)) == ("candidate_ready", [2])


def test_waves_keep_within_the_size_of_a_batch_and_the_queue(batched, server, monkeypatch):
    server.batches.auto = True
    first = batched(1).finish()
    server.batches.max_queued_tokens = server.readings[0].tokens * 3.5
    assert batched(12).finish().counts[StepState.DONE] == len(server.readings) - 1 == 12

    monkeypatch.setattr(batching, "MAX_BYTES", 1)
    assert batched(3).finish().status == first.status == "candidate_ready"
    assert sizes(server)[-3:] == [1, 1, 1]


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_batch_whose_receipt_is_lost_is_found(batched, server, model):
    server.batches.auto = True
    server.batches.receipts.append(CUT)

    assert (batched(2, model).finish().status, sizes(server)) == ("candidate_ready", [2])


@pytest.mark.parametrize(
    ("answer", "done", "made"), [("happened", 2, 1), ("retry", 2, 2), ("abandon", 0, 1)]
)
def test_a_batch_that_cannot_be_looked_for_is_for_a_person(batched, server, answer, done, made):
    def refuse_the_search(seen):
        if len(server.readings) == 1:
            server.batches.script.append(Fail(403, "This key may not list batches."))
        return researcher(seen)

    server.batches.auto, server.respond = True, refuse_the_search
    server.batches.receipts.append(CUT)
    run = batched(2)
    [request] = run.finish().approvals
    assert (request.kind, run.finish().status, sizes(server)) == ("outcome", "blocked", [2])

    run.resolve(request.id, answer)
    ended = run.finish()
    assert (ended.counts[StepState.DONE], len(server.batches)) == (done, made)
    assert bool(ended.maybe_billed) == (answer != "happened")


@pytest.mark.parametrize("changes", [{}, {"batch": False, "model": CLAUDE}])
def test_a_kill_while_a_batch_is_made_pays_for_nothing_twice(batched, server, killed, changes):
    server.batches.receipts.append(HANG)
    run = batched([f"The pump failed in the {where}.\n" for where in ("north", "north", "south")])
    killed(run, lambda: server.batches)

    [shown] = run.status().to_json()["batches"]
    assert (shown["calls"], shown["handle"], run.status().tokens) == (2, None, 0)
    run.configure(base_url=server.url, api_key_env="TEST_KEY", **changes)
    run.start()
    end_all(server)
    ended = run.wait()
    assert (ended.counts[StepState.DONE], len(server.readings), sizes(server)) == (3, 2, [2])
    assert ended.cost == pytest.approx(server.bill, abs=Decimal("1e-7"))


def test_sigterm_leaves_a_batch_out_and_a_later_stop_cancels_it(batched, server, killed):
    run = batched(2)
    killed(run, lambda: any(batch.handle for batch in run.status().batches), signal.SIGTERM)
    assert (run.status().status, len(run.status().batches)) == ("stopped", 1)
    assert server.batches[0].state != "cancelled"

    server.batches[0].run(1)
    run.stop()
    stopped = run.wait()
    assert (server.batches[0].state, sizes(server)) == ("cancelled", [2])
    assert (stopped.status, stopped.counts[StepState.DONE]) == ("stopped", 1)
    assert not stopped.batches


@pytest.mark.parametrize("changes", [{"model": None, "batch": False}, {"skim": False}])
def test_replies_that_are_out_are_charged_whatever_the_run_resumes_with(
    batched, server, out, long_text, changes
):
    run = batched([f"{long_text(300)}The pump failed at gate {n}.\n" for n in range(2)], skim=True)
    out(run.start())
    run.stop(leave_batches=True)
    assert run.wait().batches
    run.configure(**changes)
    end_all(server)
    ended = run.finish()

    assert (ended.status, ended.counts[StepState.DONE]) == ("candidate_ready", 2)
    assert not (ended.batches or ended.maybe_billed or server.batches.files)
    assert 0 < ended.cost == pytest.approx(server.bill, abs=Decimal("1e-7"))
