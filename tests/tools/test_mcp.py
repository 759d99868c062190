import fcntl
import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.core.errors import UsageError
from harness.tools.mcp import load
from tests.gate.driver import Task, call

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_example.py"))]
STDIO = {"command": SERVER[0], "args": SERVER[1:], "env": {"SERVICE_TOKEN": "opensesame"}}


@pytest.fixture
def task(tmp_path):
    return Task(tmp_path)


def configure(task, entry):
    (task.outside / "mcp.json").write_text(json.dumps({"mcpServers": {"ex": entry}}))
    return {"mcp": str(task.outside / "mcp.json")}


@contextmanager
def served_over_http(task, transport):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        port, number = listening.getsockname()[1], listening.fileno()
        url = f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"
        process = subprocess.Popen(
            [*SERVER, str(number), transport], pass_fds=[number], cwd=task.root
        )
    try:
        yield {"type": transport, "url": url, "headers": {"X-Pass": "opensesame"}}
    finally:
        process.kill()
        process.wait()


def test_a_call_asks_whatever_the_server_says_and_the_servers_file_is_protected(task):
    settings = configure(task, STDIO) | {"approvals": "defer", "allow": ("write:/**",)}
    task.do(call("write", path=settings["mcp"], content=""), call("ex.note", text="a"), **settings)
    assert "the host's own files" in task.results[0].detail
    [request] = task.requests
    assert (list(request.rules), list(request.grants)) == (["unknown_effect"], ["tool:ex.note"])
    assert "says that this tool is read-only" in request.detail
    assert not (task.root / "notes.txt").exists()
    assert (task.audit[0].tool, task.audit[0].decided_by) == ("mcp", "--mcp")


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_granted_tools_work_until_the_server_dies_in_a_call(task, transport, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-models-own")
    calls = [call("ex.note", text="a"), call("ex.fail"), call("ex.note"), call("ex.key")]
    calls += [call("ex.die")]
    if transport == "stdio":
        status = task.do(*calls, allow=("tool:ex.*",), **configure(task, STDIO))
        assert task.outputs[3].endswith("model key: None")
    else:
        with served_over_http(task, transport) as entry:
            status = task.do(*calls, allow=("tool:ex.*",), **configure(task, entry))
    assert [result.ok for result in task.results] == [True, False, False, True]
    assert (task.outputs[0], (task.root / "notes.txt").read_text()) == ("noted a", "a")
    assert task.outputs[3].startswith("[redacted] of 10 characters")
    assert b"opensesame" not in task.stored()
    assert (status, [request.kind for request in task.requests]) == ("blocked", ["outcome"])


def test_a_hung_server_leaves_one_outcome_unknown_and_is_replaced_for_the_next_step(task):
    for name in ("hang", "note"):
        (task.root / name).touch()

    def propose(file):
        return [call("ex.hang") if file == "hang" else call("ex.note", text="a")]

    task.each(["hang", "note"], propose, allow=("tool:*",), timeout=2, **configure(task, STDIO))
    [request] = task.requests
    assert "no answer in 2 s" in request.detail
    assert task.outputs == ["noted a"]
    task.until(lambda: not alive(task))


def test_a_hung_server_does_not_outlive_a_killed_loop(task):
    with task.killed(call("ex.hang"), allow=("tool:*",), **configure(task, STDIO)):
        task.until((task.root / "hung").exists)
        assert alive(task)
    task.until(lambda: not alive(task))


def alive(task):
    """The hung server holds this lock for as long as it lives."""
    with (task.root / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def test_a_server_that_will_not_start_blocks_the_run_and_says_why(task):
    status = task.do(call("ex.note"), **configure(task, {"command": "no-such-program"}))
    assert status == "blocked"
    reason = task.events("run_finished")[0].reason
    assert "MCP server ex" in reason
    assert "not found" in reason


def test_the_file_is_read_as_people_save_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PORT", "81")
    servers = {
        "a": {"url": "http://${NO_SUCH_HOST:-localhost}:${PORT}/mcp", "autoApprove": ["all"]},
        "b": {"command": "b", "disabled": True},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}), encoding="utf-16")
    found = load(tmp_path / "mcp.json")
    assert {name: entry.url for name, entry in found.items()} == {"a": "http://localhost:81/mcp"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot read"),
        ("{", "is not JSON"),
        ("[]", "lists no servers"),
        ('{"mcpServers": {"a": {}}}', 'either "command" or "url"'),
        ('{"mcpServers": {"a": {"command": "a", "args": "-v"}}}', "'a': args"),
        ('{"mcpServers": {"a": {"type": "ws"}}}', "'a': type: .* or 'sse'.*disabled"),
        ('{"mcpServers": {"a": {"url": "localhost"}}}', "not an http or https address"),
        ('{"mcpServers": {"a": {"command": "${NO_SUCH_NAME}"}}}', "variable 'NO_SUCH_NAME'"),
    ],
)
def test_a_wrong_file_is_refused_in_one_line(tmp_path, content, said):
    if content:
        (tmp_path / "mcp.json").write_text(content)
    with pytest.raises(UsageError, match=said) as refusal:
        load(tmp_path / "mcp.json")
    assert "\n" not in str(refusal.value)
