"""Where a run's settings come from, and which of them a change of model keeps."""

from collections import defaultdict

import pytest

from cockpit.defaults import from_config_file, new_settings
from cockpit.tui import home
from harness import Run, Settings, UsageError
from harness.models.config import config_file
from tests.models.server import Fail, Server

ADDRESS = "http://127.0.0.1:1"


def save_config(text, encoding="utf-8"):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_bytes(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_defaults_come_from_the_users_file_however_it_was_saved(encoding):
    assert from_config_file() == {}
    save_config('model = "ollama:x"\r\n\r\ncost-threshold = 5000\r\nbudget = 9000\r\n', encoding)
    assert from_config_file() == {"model": "ollama:x", "cost_threshold": 5000, "budget": "9000"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("model = ", "cannot be read"), ("modle = 'x'", "sets 'modle'"), ("jobs = true", "jobs")],
)
def test_a_mistake_in_the_users_file_is_named(text, cause):
    save_config(text)
    with pytest.raises(UsageError, match=f"config.toml.*{cause}"):
        from_config_file()


def test_a_configured_key_goes_only_to_the_configured_address(monkeypatch):
    save_config('base_url = "http://ours"\napi_key_env = "OURS"')
    model = {"model": "openai:x"}
    assert new_settings(model).api_key_env == "OURS"
    assert new_settings(model | {"base_url": "http://theirs"}).api_key_env is None
    monkeypatch.setenv("COCKPIT_API_KEY_ENV", "MINE")
    assert new_settings(model).api_key_env == "MINE"


def test_a_flag_beats_a_variable_which_beats_the_file_but_not_on_resume(
    cockpit, notes, monkeypatch
):
    save_config("jobs = 2\nmax_turns = 2\ncost_threshold = 2000\n")
    monkeypatch.setenv("COCKPIT_JOBS", "3")
    monkeypatch.setenv("COCKPIT_MAX_TURNS", "3")

    cockpit("run", "Why?", notes, "--jobs", 4)
    monkeypatch.setenv("COCKPIT_MAX_TURNS", "9")
    cockpit("resume", "--cost-threshold", "12k")

    settings = Run.open().status().settings
    assert (settings.jobs, settings.max_turns, settings.cost_threshold) == (4, 3, 12_000)
    assert new_settings({}).cost_threshold == 2000


def test_another_model_does_not_inherit_the_default_models_address():
    save_config('model = "vllm:ours"\nbase_url = "http://127.0.0.1:1"\ncontext = 8000\n')

    assert new_settings({"model": "vllm:ours"}).base_url == "http://127.0.0.1:1"
    assert new_settings({"model": "openai:theirs"}).base_url is None
    assert new_settings({"model": "offline"}).model is None


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("COCKPIT_JOBS", "many")

    with pytest.raises(UsageError, match="COCKPIT_JOBS: 'many'"):
        new_settings({})


def test_an_address_without_a_model_is_for_the_first_model_named(monkeypatch):
    save_config(f'base_url = "{ADDRESS}"')
    assert new_settings({"model": "vllm:ours"}).base_url == ADDRESS

    monkeypatch.setenv("COCKPIT_MODEL", "vllm:ours")
    assert new_settings({"model": "ollama:theirs"}).base_url is None


@pytest.mark.parametrize(
    ("models", "base_url", "context"),
    [
        (["VLLM: ours"], ADDRESS, 8000),
        (["vllm:larger"], ADDRESS, None),
        (["ollama:ours"], None, None),
        ([None, "ollama:ours"], None, None),
    ],
)
def test_an_address_stays_with_its_provider_and_a_window_with_its_model(
    planned, models, base_url, context
):
    planned.configure(model="vllm:ours", base_url=ADDRESS, context=8000)
    for model in models:
        settings = planned.configure(model=model)

    assert (settings.base_url, settings.context) == (base_url, context)


def test_an_address_stored_with_an_offline_run_goes_to_no_provider():
    assert Settings(base_url=ADDRESS).updated(model="ollama:x").base_url is None


@pytest.mark.parametrize("command", ["resume", "doctor"])
def test_a_key_never_goes_to_another_providers_server(cockpit, planned, monkeypatch, command):
    with Server(lambda seen: Fail(401)) as old, Server(lambda seen: Fail(401)) as new:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "secret")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", new.url)
        planned.configure(model="openai:x", base_url=old.url, context=8000)

        done = cockpit(command, "--run", planned.folder.path, "--model", "anthropic:y")

    assert new.requests and not old.requests
    if command == "resume":
        assert f"dropped --base-url {old.url}" in done.stderr
        assert "dropped --context 8000" in done.stderr


@pytest.mark.parametrize(
    ("typed", "model", "base_url"),
    [("", "vllm:ours", ADDRESS), ("ollama:x", "ollama:x", None), ("offline", None, None)],
)
def test_the_form_chooses_a_model_as_the_flag_does(notes, monkeypatch, typed, model, base_url):
    save_config(f'model = "vllm:ours"\nbase_url = "{ADDRESS}"')
    monkeypatch.setattr(Run, "detach", lambda run: run)

    values = defaultdict(str, goal="Why?", names=notes, model=typed)
    with home.start("research", values, isolate=False, split=False, skim=False, batch=False) as run:
        settings = run.status().settings

    assert (settings.model, settings.base_url) == (model, base_url)


def test_effort_comes_from_the_file_a_variable_or_the_flag(cockpit, notes, monkeypatch):
    save_config('effort = "none"\n')
    assert new_settings({}).effort == "none"
    monkeypatch.setenv("COCKPIT_EFFORT", "medium")
    assert new_settings({}).effort == "medium"
    cockpit("run", "Why?", notes, "--effort", "high")
    assert Run.open().status().settings.effort == "high"
