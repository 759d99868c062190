import pytest

from harness.gate.secrets import json_holds_secret, redact, redact_field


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


def test_a_credential_of_any_form_is_known_by_its_fields_name():
    assert redact_field("authorization", "x") == redact_field("X-Auth-Token", "y") == "[redacted]"
    assert redact_field("X-Token", "${COCKPIT_SECRET_A}") == "${COCKPIT_SECRET_A}"
    assert redact_field("Accept", "text/html") == "text/html"


def test_a_secret_in_json_is_known_by_its_fields_name_at_any_depth():
    assert json_holds_secret('{"args":{"db_password":"hunter"}}')
    assert json_holds_secret(r'{"text":"{\"token\": \"abc\"}"}')
    assert not json_holds_secret('{"text":"the password is long","reasoning_tokens":3}')
