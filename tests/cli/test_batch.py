"""`--batch` from the command line, with each provider's real client."""

import os

import pytest

from harness import Run, Settings, UsageError
from tests.models.server import HANG, Server

QUESTION = "Why did the pump fail?"
KEY = "plain0words0as0a0key"
CLAUDE = ("--model", "anthropic:claude-haiku-4-5")


@pytest.mark.parametrize(
    ("model", "reason"),
    [(("--model", "ollama:qwen3"), "and none of ollama"), ((), "this run has no --model")],
)
def test_a_model_with_no_batch_service_is_refused(cockpit, notes, project, model, reason):
    done = cockpit("run", QUESTION, notes, "--batch", *model)
    assert done.returncode == 2 and reason in done.stderr
    assert os.listdir(project) == [notes]


def test_a_task_is_refused(project):
    with pytest.raises(UsageError, match="--batch is for research"):
        Run.task("Tidy up", settings=Settings(model="openai:stand-in", batch=True))
    assert not Run.folders()


def test_a_dry_run_gives_both_prices_where_there_are_batches(cockpit, data, notes):
    with Server() as server:
        dry = ("run", QUESTION, notes, "--dry-run", "--base-url", server.url)
        plain, batched = data(*dry, *CLAUDE), data(*dry, *CLAUDE, "--batch")
        said = cockpit(*dry, *CLAUDE).stdout
        other = cockpit(*dry, "--model", "deepseek:deepseek-v4-pro").stdout

    assert plain["cost"] == batched["cost_without_batch"]
    assert plain["cost"] / 2 < plain["cost_with_batch"] == batched["cost"] < plain["cost"]
    assert said.endswith(f"; ${batched['cost']:.2f} with --batch\n")
    assert "$" in other and "--batch" not in other


@pytest.mark.parametrize(
    "model", ["anthropic:claude-haiku-4-5", "openai-chat:gpt-4.1", "gemini:gemini-3.8-flash"]
)
def test_a_killed_run_collects_its_batch_and_pays_once(
    cockpit, until, data, notes, project, monkeypatch, model
):
    if model.startswith("gemini"):
        pytest.importorskip("google.genai")
    monkeypatch.setenv("TEST_KEY", KEY)
    with Server() as server:
        server.batches.receipts.append(HANG)
        to = ("--model", model, "--base-url", server.url, "--api-key-env", "TEST_KEY")
        process = cockpit.spawn("run", QUESTION, notes, "--batch", *to)
        until(lambda: server.batches)
        process.kill()
        process.wait()
        server.batches[0].run(4)
        server.batches[0].expire()
        server.batches.auto = True

        done = cockpit("resume")

    assert done.returncode == 0, done.stdout + done.stderr
    assert [len(batch.requests) for batch in server.batches] == [6, 2]
    assert [seen.batched for seen in server.readings] == [True] * 6
    status = data("status")
    assert status["counts"]["done"] == 6
    assert status["cost"] == pytest.approx(float(server.bill))
    assert not server.batches.files and not server.refusals
    stored = (path for path in (project / ".cockpit").rglob("*") if path.is_file())
    assert not any(KEY.encode() in path.read_bytes() for path in stored)
