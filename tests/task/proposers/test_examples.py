"""Learning as it goes: accepted steps are shown to the rest, and a rejection's reason guides."""

from pathlib import Path

import pytest

from harness import Extensions, Propose, Status
from tests.task.kit import ANYWHERE, finish, task
from tests.task.proposers.test_conversation import breaks, replying, write


class Rewriter:
    """Writes a step's file anew, and remembers what it was shown."""

    def __init__(self, contents=None):
        self.contents, self.seen = contents or {}, []

    async def propose(self, observation):
        self.seen.append(observation)
        if observation.turns:
            return Propose("finish")
        content = self.contents.get(observation.file, "new\n")
        return Propose("write", {"path": observation.file, "content": content})

    def shown(self, step):
        return [[e.file for e in seen.examples] for seen in self.seen if seen.step == step]


def files(number, **settings):
    for index in range(number):
        Path(f"{index}.txt").write_text("old\n")
    return task(each=["*.txt"], **{"allow": ANYWHERE} | settings)


def test_a_paused_sample_teaches_the_rest(until):
    run, proposer = files(6), Rewriter()
    run.sample(3, "pause")
    run.start(Extensions(proposer=proposer), attended=True)
    until(lambda: run.status().status == Status.PAUSED)
    good, bad, _ = (change.step for change in run.changes("done"))
    run.accept(good.id)
    run.reject("end with a full stop", bad.id)
    assert Path(bad.source).read_text() == "old\n"
    assert {len(seen.examples) for seen in proposer.seen} == {0}
    proposer.seen.clear()
    run.unpause()
    assert run.wait().status == Status.CANDIDATE_READY
    assert len({seen.step for seen in proposer.seen}) == 4
    assert proposer.shown(bad.id) == [[good.source]] * 2
    for seen in proposer.seen:
        assert seen.guidance == ("end with a full stop",)
        assert [example.diff.splitlines()[-2:] for example in seen.examples] == [["-old", "+new"]]


def test_the_shortest_changes_that_fit_are_shown_without_their_secrets():
    secret = "sk-ant-api03-" + "a1B2" * 12
    contents = {"0.txt": "a long line\n" * 2000, "1.txt": f"key = {secret}\n", "2.txt": "x\n"}
    run, proposer = files(4), Rewriter(contents)
    run.steer("stop", at=3)
    finish(run, proposer=proposer)
    run.accept("done")
    finish(run, proposer=proposer)
    assert proposer.shown("S04")[0] == ["2.txt", "1.txt"]
    assert secret not in proposer.seen[-1].examples[1].diff


def test_a_step_keeps_its_examples_across_processes_until_it_is_redone():
    run = files(3, allow=("write:0.txt", "write:1.txt"), approvals="defer")
    proposer = Rewriter({"1.txt": "x\n"})
    run.steer("stop", at=2)
    finish(run, proposer=proposer)
    run.accept("S01")
    [request] = finish(run, proposer=proposer).approvals
    run.accept("S02")
    run.approve(request.id, grant=True)
    finish(run, proposer=proposer)
    assert proposer.shown("S03") == [["0.txt"]] * 2
    run.reject("again", "S03")
    finish(run, proposer=proposer)
    assert proposer.shown("S03")[2:] == [["1.txt", "0.txt"]] * 2


@pytest.mark.parametrize(("context", "is_shown"), [(16_000, True), (4_096, False)])
def test_a_model_is_shown_the_examples_first_if_its_window_has_room(context, is_shown):
    change = "a new line\n" * 250
    run = files(2)
    run.steer("stop", at=1)
    finish(run, proposer=Rewriter({"0.txt": change}))
    run.accept("S01")
    with replying([write("1.txt")]) as server:
        run.configure(model="openai:stand-in", base_url=server.url, context=context)
        assert finish(run).status == Status.CANDIDATE_READY
    second_step = server.requests
    before_its_file = second_step[0].body["messages"][1]["content"].partition("Work on this")[0]
    assert ("+a new line\n" * 250 in before_its_file) == is_shown
    assert (len(second_step), breaks(second_step)) == (2, [])
