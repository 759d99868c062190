"""Steps that changed nothing, or that need a decision, do not pass for work done."""

import json
from pathlib import Path

import pytest

from harness import Propose
from tests.task.kit import ANYWHERE, finish, results, task


class Choosy:
    """Changes `a`, leaves `b` alone, and asks about `c` until it has guidance."""

    async def propose(self, observation):
        if observation.turns:
            return Propose("finish")
        if observation.file == "b":
            return Propose("finish", {"summary": "It is fine as it is."})
        if observation.file == "c" and not observation.guidance:
            return Propose("stop", {"reason": "Tabs or spaces?", "needs_decision": True})
        return Propose("write", {"path": observation.file, "content": "new"})


@pytest.fixture(params=[False, True], ids=["in place", "isolated"])
def ended_run(request, project):
    def run_on(names):
        for name in names:
            Path(name).write_text("old")
        run = task(each=list(names), allow=ANYWHERE, isolate=request.param)
        finish(run, proposer=Choosy())
        return run

    return run_on


def test_an_unchanged_step_is_counted_apart_with_its_last_words(ended_run, cockpit):
    run = ended_run("ab")
    status = cockpit("status").stdout
    assert "1 done, 1 unchanged" in status
    assert "b changed nothing, and said: It is fine as it is." in status
    assert json.loads(cockpit("status", "--json").stdout)["unchanged"] == 1
    assert "2 of 2 files done; 1 unchanged" in run.report()
    assert run.select("unchanged") == ["S02"]

    Path("b").write_text("by hand")
    run.recheck("unchanged")
    assert run.status().unchanged == 0


def test_a_step_that_needs_a_decision_asks_and_goes_on_with_the_answer(ended_run, cockpit):
    run = ended_run("ac")
    status = cockpit("status").stdout
    assert "c: needs a decision: Tabs or spaces?" in status
    assert "1 done, 1 waiting for a decision" in status
    assert results(run) == {"a": "changed", "c": "needs a decision"}

    run.steer("guide: spaces")
    run.steer("redo failed")
    assert finish(run, proposer=Choosy()).status == "candidate_ready"
