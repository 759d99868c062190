"""What a task does after it was killed, left waiting, or lost sight of an effect."""

import pytest

from harness import Propose
from harness.tools.base import Arguments, Result, Tool, ToolError, UnknownOutcome
from tests.task.kit import ANYWHERE, CONFIG, FIXED, call, events, finish, kill_at, task, tree

EDIT = call("edit", path="config.json", old="30", new="5")
KEY = "sk-" + "a1b2c3d4" * 4


class Send(Tool):
    name, description, arguments = "send", "Send it.", Arguments

    def __init__(self, *faults):
        self.faults, self.operations = list(faults), []

    async def run(self, args, action, context):
        self.operations.append(context.operation)
        if self.faults:
            raise self.faults.pop()
        return Result(True, "sent")


@pytest.mark.parametrize("moment", [1, 2])
def test_a_write_cut_off_by_a_kill_is_taken_back_and_made_again(moment, config):
    run = task(call("read", path="config.json"), EDIT, allow=ANYWHERE)
    kill_at(run, moment)
    assert run.status().status == "interrupted"
    assert run.report("patch") == ""
    assert "a change to config.json was cut off" in run.verify()[0]
    assert finish(run).status == "candidate_ready"
    assert config.read_text() == FIXED
    assert [event.tool for event in events(run, "proposal")] == ["read", "edit", "finish"]
    run.undo()
    assert config.read_text() == CONFIG


def test_half_a_move_is_completed(project, config):
    before = tree(project)
    run = task(call("move", path="config.json", to="etc/config.json"), allow=ANYWHERE)
    kill_at(run, 2)
    assert finish(run).status == "candidate_ready"
    assert set(tree(project)) == {"etc", "etc/config.json"}
    run.undo()
    assert tree(project) == before


def test_a_killed_run_can_be_undone_without_resuming_it(config):
    run = task(EDIT, allow=ANYWHERE)
    kill_at(run, 2)
    assert run.undo().restored == ["config.json"]
    assert config.read_text() == CONFIG
    assert finish(run).status == "candidate_ready"
    assert config.read_text() == FIXED


def test_what_a_person_writes_after_a_kill_is_not_taken_back(config):
    run = task(EDIT, allow=ANYWHERE)
    kill_at(run, 2)
    config.write_text("mine")
    assert "`old` is not in it" in finish(run).reason
    assert config.read_text() == "mine"


def test_a_deferred_proposal_is_carried_out_without_replaying_earlier_turns(config):
    run = task(call("read", path="config.json"), EDIT, approvals="defer")
    [request] = finish(run).approvals
    run.approve(request.id)
    assert finish(run).status == "candidate_ready"
    assert [event.tool for event in events(run, "proposal")] == ["read", "edit", "finish"]
    assert config.read_text() == FIXED


def test_an_approval_lapses_if_the_file_changes_after_its_diff_was_shown(config):
    run = task(EDIT, approvals="defer")
    [shown] = finish(run).approvals
    run.approve(shown.id)
    changed = CONFIG + "\n" * 9 + "// far from the diff\n"
    config.write_text(changed)
    [again] = finish(run).approvals
    assert (again.id, config.read_text()) == (shown.id + 1, changed)

    config.write_text("nothing to replace")
    ended = finish(run)
    assert (ended.status, ended.approvals) == ("blocked", [])


@pytest.mark.parametrize(
    ("answer", "sent", "status"),
    [
        ("happened", 1, "candidate_ready"),
        ("retry", 2, "candidate_ready"),
        ("abandon", 1, "blocked"),
    ],
)
@pytest.mark.parametrize("fault", [UnknownOutcome("no answer"), KeyError("a bug")], ids=repr)
def test_only_a_person_settles_an_unknown_outcome(fault, answer, sent, status):
    run, tool = task(call("send"), allow=("tool:send",)), Send(fault)
    finish(run, tools=[tool])
    [request] = finish(run, tools=[tool]).approvals
    assert (request.kind, len(tool.operations)) == ("outcome", 1)

    run.resolve(request.id, answer)
    assert finish(run, tools=[tool]).status == status
    assert (len(tool.operations), len(set(tool.operations))) == (sent, 1)
    [lasting] = run.undo().lasting
    assert ("may or may not" in lasting) == (answer == "abandon")


def test_a_tool_error_leaves_nothing_unknown_or_lasting():
    run = task(call("send"), allow=("tool:send",))
    ended = finish(run, tools=[Send(ToolError("no such address"))])
    assert (ended.approvals, run.undo().lasting) == ([], [])
    assert "no such address" in ended.reason


def test_a_programs_own_tool_is_an_unknown_effect_until_it_says_otherwise():
    run, tool = task(call("send")), Send()
    assert "the tool cannot say what it does" in finish(run, tools=[tool]).reason
    assert tool.operations == []


def test_a_key_is_written_and_undone_exactly_but_never_stored_in_the_database(project):
    old = f"key = {KEY.replace('a', 'z')}\n"
    (project / "app.ini").write_text(old)
    write = call("write", path="app.ini", content=f"key = {KEY}\n")
    run = task(call("read", path="app.ini"), write, approvals="defer", checks=("cat app.ini",))
    run.approve(finish(run).approvals[0].id)
    assert finish(run).status == "candidate_ready"
    assert (project / "app.ini").read_text() == f"key = {KEY}\n"

    kept = [path for path in run.folder.path.rglob("*") if path.is_file()]
    assert {path.parent.name == "private" for path in kept} == {True, False}
    for path in kept:
        if path.parent.name == "private":
            assert path.stat().st_mode & 0o077 == 0
        else:
            assert KEY.encode() not in path.read_bytes()
            assert old.split()[-1].encode() not in path.read_bytes()
    run.undo()
    assert (project / "app.ini").read_text() == old


@pytest.mark.parametrize("content", ["ghp_" + "a1B2" * 9, "[redacted]"])
def test_a_waiting_proposal_is_carried_out_later_unless_a_secret_was_taken_out(project, content):
    to_write = [content]

    class Once:
        async def propose(self, observation):
            if to_write:
                return Propose("write", {"path": "key.txt", "content": to_write.pop()})
            return Propose("finish")

    run = task(approvals="defer")
    run.approve(finish(run, proposer=Once()).approvals[0].id)
    finish(run, proposer=Once())
    assert (project / "key.txt").exists() == (content == "[redacted]")
