import pytest

from harness.gate.secrets import redact, withheld


@pytest.mark.parametrize(
    "form",
    [
        "Authorization: Bearer {}",
        "curl -H 'authorization: basic {}' x",
        '{{"Authorization": "Bearer {}"}}',
        r'"{{\"x-api-key\": \"{}\"}}"',
        "https://me:{}@a.test/x",
        "https://a.test/x?q=1&api_key={}&r=2",
    ],
)
def test_a_credential_is_known_by_its_place(form):
    assert redact(form.format("opensesame42")) == form.format("[redacted]")


def test_a_key_is_known_by_its_form():
    assert redact(f"use sk-ant-api03-{'a' * 30}.") == "use [redacted]."


def test_a_key_that_the_process_holds_is_hidden_anywhere(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "plainwords\n")
    monkeypatch.setenv("LOCAL_API_KEY", "none")
    monkeypatch.setenv("DEPLOY_KEY_FILE", "/keys/deploy")
    assert redact("xplainwordsx none /keys/deploy") == "x[redacted]x none /keys/deploy"


@pytest.mark.parametrize(
    "text",
    [
        "authorization = request.headers",
        "Authorization: Bearer ${COCKPIT_SECRET_API}",
        "Authorization: Bearer $(touch x)",
        "a task-with-a-long-hyphenated-name-2",
        "http://127.0.0.1:8000/a@b",
    ],
)
def test_ordinary_text_and_commands_are_left_alone(text):
    assert redact(text) == text


def test_a_requests_credentials_are_blanked_but_a_files_content_is_not():
    headers = {"authorization": "x", "X-Token": "${COCKPIT_SECRET_A}", "Accept": "text/html"}
    stored = withheld("http", {"headers": headers})["headers"]
    assert stored == headers | {"authorization": "[redacted]"}
    content = {"content": "Authorization: Bearer example"}
    assert withheld("write", content) == content
