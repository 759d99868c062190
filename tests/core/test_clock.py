"""A suspended process finds that its clock has jumped. No time limit may count that."""

import asyncio
import signal
import time

import pytest

from harness import Run, Settings
from harness.core import system
from harness.sources.workers import Workers


def test_a_check_that_passes_while_the_run_is_suspended_has_passed(cockpit, project, until):
    (project / "script.jsonl").write_text('{"tool": "finish"}\n')
    check = "touch begun; until test -e suspended; do sleep 0.01; done; sleep 1.2; touch over"
    settings = Settings(checks=(f"test -e over || {{ {check}; }}",), timeout=1, isolate=False)
    with Run.task("Wait", script="script.jsonl", settings=settings) as run:
        loop = cockpit.spawn("resume", "--no-ui")
        until((project / "begun").exists)
        loop.send_signal(signal.SIGSTOP)
        (project / "suspended").touch()
        until((project / "over").exists)
        loop.send_signal(signal.SIGCONT)
        assert loop.wait() == 0
        assert not any("no result within" in repr(event) for event in run.events())


@pytest.fixture
def oversleeping(monkeypatch):
    """An hour passes before each of the first few looks at the system's clock."""
    real, looks = time.monotonic, iter(range(6))
    monkeypatch.setattr(time, "monotonic", lambda: real() + 3600 * next(looks, 6))


def test_a_timeout_skips_time_asleep_and_still_ends_a_wait(oversleeping):
    async def wait():
        await asyncio.wait_for(asyncio.to_thread(time.sleep, 0.05), 60)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.Event().wait(), 0.01)

    system.run(wait())


def test_a_reader_is_not_charged_for_time_asleep(oversleeping):
    with Workers(1, seconds=60) as workers:
        assert workers.submit(time.sleep, 0.2).result() is None
