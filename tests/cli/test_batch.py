"""`--batch` from the command line, with each provider's real client."""

import os

import pytest

from harness import Run, Settings, UsageError
from tests.models.server import Server

QUESTION = "Why did the pump fail?"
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
