"""What a model is sent over a step: its own replies whole, and each request extending the last."""

import json
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from tests.models.server import Fail, Say, Server
from tests.task.kit import ANYWHERE, CONFIG, FIXED, events, finish, kill_at, task
from tests.task.proposers.test_model import EDIT, FINISH, READ, with_model
from tests.tools.test_mcp import STDIO

KEY = "sk-" + "a1" * 15


def write(path, content="x"):
    return "write", {"path": path, "content": content}


def replying(*replies, **options):
    """A server that gives these replies, each a `Say` or a list of calls, and then finishes."""
    server = Server(lambda seen: Say(calls=[FINISH]), **options)
    server.script.extend(r if isinstance(r, Say) else Say(calls=r) for r in replies)
    return server


def results(seen):
    """The tool results in a request, without the host's remarks."""
    found = (m["content"] for m in seen.body["messages"] if m["role"] == "tool")
    return [content.partition("\n\n[")[0] for content in found]


def breaks(requests):
    """The places of the requests that do not begin with the one before."""

    def whole(seen):
        return [seen.body.get("tools"), *seen.body["messages"]]

    pairs = enumerate(pairwise(map(whole, requests)), 1)
    return [place for place, (before, after) in pairs if after[: len(before)] != before]


def proposed(run):
    return [event.tool for event in events(run, "proposal")]


def test_each_parallel_call_is_a_turn_and_goes_back_with_the_models_own_text(config, project):
    missing = ("read", {"path": "missing.txt"})
    with replying(Say("First a look.", [missing, READ, write("a"), FINISH])) as server:
        run = with_model(server)
        assert finish(run).status == "candidate_ready"
    assert proposed(run) == ["read", "read", "write", "finish"]
    assert [row.tool for row in run.audit() if row.tool != "model"] == ["read", "read", "write"]
    [_, last] = server.requests
    [said] = [m for m in last.body["messages"] if m["role"] == "assistant"]
    assert (said["content"], len(said["tool_calls"])) == ("First a look.", 4)
    failed, read, _, ending = results(last)
    assert failed.startswith("FAILED")
    assert '"timeout": 30' in read
    assert ending.startswith("SKIPPED: it must come alone")


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (write("forbidden"), "an earlier call was denied"),
        (("edit", {"path": "a", "old": "no such text", "new": ""}), "an earlier call failed"),
        (("write", "{not json"), "an earlier call did not go through"),
    ],
)
def test_the_calls_after_one_that_went_wrong_are_skipped(call, reason, project):
    with replying([write("a"), call, write("b")]) as server:
        finish(with_model(server, allow=("write:a", "write:b")))
    assert results(server.requests[1])[2] == f"SKIPPED: {reason}"
    assert ((project / "a").exists(), (project / "b").exists()) == (True, False)


def test_new_guidance_skips_the_waiting_calls_and_stays_where_it_was_said(config, project):
    with replying([EDIT, write("b")], [READ], strict_template=True) as server:
        run = with_model(server, allow=(), approvals="defer")
        run.approve(finish(run).approvals[0].id)
        run.steer("leave b alone")
        assert finish(run).status == "candidate_ready"
    assert (config.read_text(), (project / "b").exists()) == (FIXED, False)
    last = server.requests[-1]
    assert results(last)[1] == "SKIPPED: the user has given new guidance"
    assert [m["role"] for m in last.body["messages"] if "leave b" in str(m)] == ["user"]
    assert (breaks(server.requests), server.refusals) == ([], [])


@pytest.mark.parametrize("model", ["anthropic:claude-opus-5-5", "openai:gpt-5.5"])
def test_a_kill_amid_a_replys_calls_loses_neither_them_nor_the_thinking(model, project):
    reply = Say(calls=[write("a"), write("b"), write("c")], reasoning="Three files, then.")
    with replying(reply) as server:
        run = task(model=model, base_url=server.url, allow=ANYWHERE)
        kill_at(run, 3)
        assert not (project / "b").exists()
        assert finish(run).status == "candidate_ready"
    assert [(project / name).read_text() for name in "abc"] == ["x"] * 3
    [_, last] = server.requests
    sent = json.dumps(last.body)
    assert '"signature":' in sent or '"encrypted_content":' in sent
    assert server.refusals == []


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_secret_in_a_later_call_is_asked_for_again_only_if_its_file_is_gone(project, is_kept):
    first = Say(f"I use {KEY}.", [write("a"), write("b", KEY)], reasoning=f"It is {KEY}.")
    with replying(first, *([] if is_kept else [[write("b", KEY)]])) as server:
        run = with_model(server, allow=("write:a",), approvals="defer")
        run.approve(finish(run).approvals[0].id)
        private = run.folder.private_file("reply-1")
        assert private.stat().st_mode & 0o777 == 0o600
        if not is_kept:
            private.unlink()
        assert finish(run).status == "candidate_ready"
    assert (project / "b").read_text() == KEY
    assert len(server.requests) == (2 if is_kept else 3)
    assert proposed(run) == ["write", "write", "finish"]
    assert breaks(server.requests) == []
    assert not any(KEY.encode() in file.read_bytes() for file in run.folder.path.glob("*.db*"))


def test_an_unusable_answer_and_the_remark_on_it_stay_in_the_history(config):
    unusable = [Say("I did it."), Say(calls=[EDIT], cut_off=True)]
    with replying([READ], *unusable, [EDIT], strict_template=True) as server:
        assert finish(with_model(server)).status == "candidate_ready"
    for kept in ("I did it.", "no usable tool call", "was cut off", "(30 left)", "(28 left)"):
        assert kept in server.requests[-1].text
    assert (breaks(server.requests), server.refusals) == ([], [])


def test_rereading_several_files_at_once_is_only_one_repeat(project):
    for name in "abc":
        (project / name).write_text(name)
    reads = [("read", {"path": name}) for name in "abc"]
    with replying(reads, reads) as server:
        assert finish(with_model(server)).status == "candidate_ready"


def test_json_calls_alternate_and_extend_and_tools_are_not_tried_again_on_resume(config):
    left = [READ, EDIT, FINISH]

    def respond(seen):
        if seen.tools:
            return Fail(400, "no tools")
        if "response_format" not in seen.body:
            return "OK"
        return {"call": dict(zip(("tool", "args"), left.pop(0), strict=True))}

    with Server(respond, strict_template=True) as server:
        run = with_model(server, allow=(), approvals="defer")
        run.approve(finish(run).approvals[0].id)
        run.steer("mind the retries")
        assert finish(run).status == "candidate_ready"
    asked = [seen for seen in server.requests if "response_format" in seen.body]
    assert [m["role"] for m in asked[-1].body["messages"]].count("assistant") == 2
    assert (breaks(asked), server.refusals) == ([], [])
    assert sum(bool(seen.tools) for seen in server.requests) == 1


def many_reads(project, number=28):
    for index in range(number):
        (project / f"{index}.txt").write_text(f"file{index} " + "word " * 300)
    return [[("read", {"path": f"{index}.txt"})] for index in range(number)]


def test_compaction_is_rare_and_falls_at_the_same_turns_after_resumes(project):
    def requests(*stops):
        with replying(*many_reads(project)) as server:
            run = with_model(server)
            for max_turns in stops:
                run.configure(max_turns=max_turns)
                finish(run)
        return server.requests

    straight = breaks(requests(30))
    assert 1 <= len(straight) <= 2
    assert breaks(requests(5, straight[0], straight[0] + 2, 30)) == straight


@pytest.mark.parametrize(
    "model", ["anthropic:claude-opus-5-5", "anthropic:claude-sonnet-4-5", "openai:gpt-5.5"]
)
def test_a_compacted_history_with_thinking_is_accepted(model, project):
    with replying(*many_reads(project, 16)) as server:
        run = task(model=model, base_url=server.url)
        assert finish(run).status == "candidate_ready"
    assert any("compacted" in notice.detail for notice in events(run, "notice"))
    assert server.refusals == []


@pytest.mark.parametrize("stored", [True, False], ids=["replies stored", "turns alone"])
def test_a_step_goes_on_under_another_model(stored, config):
    with replying(Say("A look.", [READ], reasoning="Private."), [EDIT]) as server:
        run = task(model="openai:gpt-5.5", base_url=server.url, allow=ANYWHERE, max_turns=1)
        finish(run)
        assert config.read_text() == CONFIG
        if not stored:  # As format 1 has it.
            with closing(sqlite3.connect(run.folder.path / "cockpit.db")) as db, db:
                db.execute("DELETE FROM replies")
        run.configure(model="anthropic:claude-opus-5-5", base_url=server.url, max_turns=9)
        assert finish(run).status == "candidate_ready"
    assert (config.read_text(), server.refusals) == (FIXED, [])
    assert "A look." in server.requests[1].text
    assert '"timeout": 30' in server.requests[1].text
    assert "Private." not in json.dumps(server.requests[1].body)


def test_a_server_with_hundreds_of_tools_is_searched_and_called_by_real_names(project):
    servers = {"big": STDIO | {"env": {"MORE_TOOLS": "300"}}, "small": STDIO}
    (project.parent / "mcp.json").write_text(json.dumps({"mcpServers": servers}))

    def use(book):
        return "use_tool", {"name": f"big.note_in_book_{book}", "args": {"text": str(book)}}

    with replying([("find_tools", {"query": "book 217"})], [use(217), use(5)]) as server:
        allow = ("tool:big.note_in_book_217",)
        run = with_model(server, mcp=str(project.parent / "mcp.json"), allow=allow)
        finish(run)
    assert {"small__note", "find_tools", "use_tool"} < set(server.requests[0].tools)
    found, noted, denied = results(server.requests[-1])
    assert found.startswith("big.note_in_book_217: Write in book 217.")
    assert '"text"' in found
    assert (noted, (project / "notes.txt").read_text()) == ("noted 217", "217")
    assert "--allow 'tool:big.note_in_book_5'" in denied
    assert breaks(server.requests) == []


def test_earlier_thinking_is_compacted_before_it_fills_the_window(project):
    replies = [Say(calls=[write(str(n))], reasoning_tokens=3000) for n in range(10)]
    with replying(*replies) as server:
        model = "anthropic:claude-sonnet-4-6"
        run = task(model=model, base_url=server.url, allow=ANYWHERE, context=20_000, budget="1m")
        assert finish(run).status == "candidate_ready"
    assert 10_000 < max(usage.input for usage in server.usage) < 16_000
