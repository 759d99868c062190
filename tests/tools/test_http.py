import socket

import pytest

from tests.gate.driver import Task, call
from tests.gate.service import Service


@pytest.fixture
def task(tmp_path):
    return Task(tmp_path)


@pytest.fixture
def service():
    with Service() as service:
        yield service


@pytest.fixture
def other():
    with Service() as service:
        yield service


def get(url, **args):
    return call("http", method="GET", url=url, **args)


def post(url, **args):
    return call("http", method="POST", url=url, **args)


def test_a_named_host_can_be_read_but_any_other_method_or_host_asks(task, service, other):
    methods = ["get", "HEAD", "post", "Delete", "PURGE"]
    calls = [call("http", method=method, url=service.url) for method in methods]
    task.do(*calls, get(other.url), goal=f"Look at {service.url}/docs.")
    assert [row.rules for row in task.audit] == [[], [], *[["network_write"]] * 3, ["unnamed_host"]]
    assert [request.method for request in service.received + other.received] == ["GET", "HEAD"]


def test_a_write_is_shown_as_it_is_then_sent(task, service):
    task.script(post(f"{service.url}/jobs", body={"name": "夜"}), approvals="defer")
    [request] = task.requests
    task.run.approve(request.id)
    assert task.resume() == "candidate_ready"
    [sent] = service.received
    assert sent.body == '{"name": "夜"}'
    assert request.detail == (
        f"POST {service.url}/jobs\nidempotency-key: {sent.headers['Idempotency-Key']}\n"
        f"content-type: application/json\n\n{sent.body}"
    )


def test_each_redirect_is_judged_again(task, service, other):
    task.do(
        get(f"{service.url}/302?/near"),
        get(f"{service.url}/302?{other.url}"),
        post(f"{service.url}/307?{other.url}", body="once"),
        get(f"{service.url}/302?ftp://{other.host}/"),
        allow=(f"net-write:{service.host}",),
    )
    assert [result.ok for result in task.results] == [True, False, False, False]
    assert other.received == []
    assert "HTTP 307" in task.results[2].detail
    assert [row.effects[0]["url"] for row in task.audit if not row.granted] == [other.url] * 2


def test_a_redirect_can_be_approved_and_takes_no_credential_along(task, service, other):
    headers = {"X-Api-Key": "opensesame", "Accept": "text/plain"}
    first = get(f"{service.url}/302?{other.url}", headers=headers)
    task.script(first, allow=(f"net:{service.host}",), approvals="defer")
    task.run.approve(task.requests[0].id)
    assert task.resume() == "candidate_ready"
    assert service.received[-1].headers["X-Api-Key"] == "opensesame"
    [sent] = other.received
    assert (sent.headers["X-Api-Key"], sent.headers["Accept"]) == (None, "text/plain")


def test_a_kill_after_a_post_was_sent_leaves_exactly_one_received(task, service):
    with task.killed(post(f"{service.url}/silent"), allow=(f"net-write:{service.host}", "tool:*")):
        task.until(service.arrived.is_set)
    assert task.resume() == task.resume() == "blocked"
    [request] = task.requests
    assert (request.kind, len(service.received)) == ("outcome", 1)
    task.run.resolve(request.id, "happened")
    assert task.resume() == "candidate_ready"
    assert len(service.received) == 1


def test_a_retry_on_a_persons_word_uses_the_same_key(task, service):
    allow = (f"net-write:{service.host}",)
    assert task.script(post(f"{service.url}/silent"), allow=allow, timeout=1) == "blocked"
    service.speak.set()
    task.run.resolve(task.requests[0].id, "retry")
    assert task.resume(timeout=60) == "candidate_ready"
    first, second = (request.headers["Idempotency-Key"] for request in service.received)
    assert first == second is not None


@pytest.mark.parametrize("route", ["drop", "504"])
def test_a_lost_answer_fails_a_read_and_leaves_a_write_unknown(task, service, route):
    url = f"{service.url}/{route}"
    task.do(get(url), post(url), allow=(f"net-write:{service.host}",))
    assert [result.ok for result in task.results] == [False]
    assert [request.kind for request in task.requests] == ["outcome"]


def test_what_is_known_of_a_failure_is_said_and_nobody_is_asked(task, service):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cases = {
            "cannot connect": post(f"http://127.0.0.1:{closed.getsockname()[1]}"),
            "HTTP 500": post(f"{service.url}/500"),
            "HTTP 302": get(f"{service.url}/302"),
            "not an http or https address": get("config.json"),
            "cannot be made": get("http://127.0.0.1:port"),
            "takes no body": get(service.url, body="x"),
            "cannot be set": get(service.url, headers={"X-HTTP-Method-Override": "DELETE"}),
            "not one line": get(service.url, headers={"A": "b\r\nC: d"}),
            "is not set": get(service.url, headers={"A": "${COCKPIT_SECRET_NONE}"}),
        }
        task.do(*cases.values(), allow=("net-write:127.0.0.1",))
    for said, result in zip(cases, task.results, strict=True):
        assert not result.ok
        assert said in result.detail
    assert task.requests == []


def test_a_long_or_broken_answer_says_what_is_missing(task, service):
    task.do(
        get(f"{service.url}/long"), post(f"{service.url}/short"), allow=("net-write:127.0.0.1",)
    )
    long, short = task.outputs
    assert len(long) < 13_000
    assert "characters cut" in long
    assert "reading stopped" in long
    assert "broke off" in short


def test_credentials_reach_the_server_and_nothing_that_is_stored(task, service, monkeypatch):
    monkeypatch.setenv("COCKPIT_SECRET_API", "sesame-named")
    monkeypatch.setenv("OPENAI_API_KEY", "sesame-model")
    status = task.script(
        post(service.url, headers={"Authorization": "Bearer ${COCKPIT_SECRET_API}"}),
        post(service.url, headers={"Authorization": "sesame-literal"}),
        get(f"{service.url}/?api_key=sesame-query", headers={"A": "${OPENAI_API_KEY}"}),
        call("shell", command="echo $OPENAI_API_KEY Authorization: Basic sesame", unconfined=True),
        allow=(f"net-write:{service.host}",),
        approvals="defer",
        checks=("echo $OPENAI_API_KEY",),
    )
    assert status == "blocked"
    task.run.approve(task.requests[0].id)
    assert task.resume() == "candidate_ready"
    named, literal, query = service.received
    assert named.headers["Authorization"] == "Bearer sesame-named"
    assert literal.headers["Authorization"] == "sesame-literal"
    assert (query.path, query.headers["A"]) == ("/?api_key=sesame-query", "${OPENAI_API_KEY}")
    assert b"[redacted]" in task.stored()
    assert b"sesame" not in task.stored()
