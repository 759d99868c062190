"""A step is told its checks, its grants and its file, and keeps them through a compaction."""

import pytest

from tests.task.agent.kit import DUMP, agent_task, fake, seen
from tests.task.kit import CHECK, FIXED, events, finish
from tests.task.proposers.test_conversation import KEY, breaks, replying
from tests.task.proposers.test_model import EDIT, with_model
from tests.task.proposers.test_window import compactions, large_calls

LONG = "".join(f"line {number} of a long file\n" for number in range(1, 5001))


@pytest.fixture
def reads(project):
    """Replies that read far more than one call can hold."""
    for index in range(6):
        (project / f"{index}.txt").write_text(f"file{index} some words here\n" * 250)
    return [[("read", {"path": f"{index}.txt"})] for index in range(6)]


@pytest.mark.parametrize("isolate", [False, True])
def test_the_first_prompt_is_enough_to_edit_by(config, isolate):
    settings = {"checks": (CHECK,), "allow": ("write:{file}", "write:docs/**"), "isolate": isolate}
    with replying([EDIT]) as server:
        run = with_model(server, each=["config.json"], **settings)
        assert (finish(run).status, config.read_text()) == ("candidate_ready", FIXED)
    first = server.requests[0].text
    assert '1\t{\n2\t  "timeout": 30,\n3\t  "retries": 3\n4\t}' in first
    assert CHECK.replace("{file}", "config.json") in first
    assert "You may change config.json, docs/**." in first
    assert [row.verdict for row in run.audit() if row.tool == "read"] == ["allow"]
    assert breaks(server.requests) == []


def test_an_agent_is_briefed_too(config):
    assert finish(agent_task(fake([DUMP]), checks=("true",))).status == "candidate_ready"
    told = str(seen())
    assert all(part in told for part in ('"timeout": 30', "- true", "You may change **"))


def test_steps_share_all_that_comes_before_their_own_file(configs):
    configs(conf=2)
    with replying() as server:
        finish(with_model(server, each=["conf/*"], checks=("test -f {file}",)))
    first, second = server.requests
    assert first.body["tools"] == second.body["tools"]
    shared = first.text.partition("conf/000.json")[0]
    assert "Task: Fix it\n" in shared
    assert shared.endswith("\nWork on this file: ")
    assert second.text.startswith(shared)


def test_a_grant_given_midway_leaves_the_prompt_as_it_was(config):
    with replying([EDIT]) as server:
        run = with_model(server, each=["config.json"], allow=(), approvals="defer")
        run.approve(finish(run).approvals[0].id, grant=True)
        assert finish(run).status == "candidate_ready"
    assert (len(server.requests), breaks(server.requests)) == (2, [])


def test_no_secret_and_no_binary_file_is_shown(project):
    (project / "app.py").write_text(f"key = '{KEY}'\n")
    (project / "id_rsa").write_text("hush\n")
    (project / "logo.png").write_bytes(b"\x89PNG\0\0\0\1")
    with replying() as server:
        run = with_model(server, each=["app.py", "id_rsa", "logo.png"], approvals="defer")
        assert finish(run).status == "candidate_ready"
    sent = "".join(request.text for request in server.requests)
    assert "1\tkey = " in sent
    assert not any(part in sent for part in (KEY, "hush", "PNG"))
    assert events(run, "approval_requested") == []


@pytest.mark.parametrize("context", [4_096, 200_000])
def test_a_long_file_is_shown_in_part_and_nobody_is_asked_to_pay(project, context):
    (project / "long.txt").write_text(LONG)
    with replying() as server:
        run = with_model(server, each=["long.txt"], context=context, approvals="defer")
        assert (finish(run).status, large_calls(run)) == ("candidate_ready", [])
    assert "1\tline 1 of a long file\n" in server.requests[0].text
    assert "It has 5,000 lines" in server.requests[0].text


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("each", [["config.json"], []], ids=["its own", "another"])
def test_compaction_keeps_the_edited_file_as_it_is_now(config, reads, each, isolate):
    with replying([EDIT], *reads) as server:
        run = with_model(server, each=each, isolate=isolate)
        assert finish(run).status == "candidate_ready"
    assert len(breaks(server.requests)) == len(compactions(run)) > 0
    for request in server.requests[breaks(server.requests)[0] :]:
        assert '2\t  "timeout": 5,\n3\t  "retries": 3' in request.text
        assert request.text.count("config.json as it is now") == 1


def test_of_a_long_file_compaction_keeps_the_place_of_the_edit(project, reads):
    (project / "long.txt").write_text(LONG)
    edit = ("edit", {"path": "long.txt", "old": "line 3000 ", "new": "LINE 3000 "})
    with replying([edit], *reads) as server:
        assert finish(with_model(server, each=["long.txt"])).status == "candidate_ready"
    assert "3000\tLINE 3000 of" in server.requests[-1].text
    assert "3020\tline 3020 of" in server.requests[-1].text
