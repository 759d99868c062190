from dataclasses import replace
from pathlib import Path

import pytest

from harness.gate import hosts
from harness.gate.effects import Call, Command, Read, Spend, Unknown, Write
from harness.gate.rules import Scope, matched

SCOPE = Scope(
    root=Path("/project"),
    workspace=Path("/runs/one/workspace"),
    cost_threshold=10_000,
    sources=(Path("/papers"),),
    hosts={"example.test", "127.0.0.1:8000"},
    runs=(Path("/project/other"),),
    settings=(Path("/home/me/.config/cockpit"),),
)


@pytest.mark.parametrize(
    "effect",
    [
        Read(Path("/project/src/main.py")),
        Read(Path("/project/.env.example")),
        Read(Path("/project/id_rsa.pub")),
        Read(Path("/project/secrets-policy.md")),
        Read(Path("/papers/a/b.pdf")),
        Read(Path("/runs/one/workspace/plan.md")),
        Write(Path("/runs/one/workspace/scratch/plan.md")),
        Write(Path("/runs/one/workspace/draft.md")),
        Call("GET", "https://example.test/a"),
        Call("head", "http://EXAMPLE.test./a"),
        Call("GET", "http://127.0.0.1:8000"),
        Spend(10_000),
        Command("rm -rf .", confined=True),
    ],
    ids=str,
)
def test_what_is_within_scope_matches_no_rule(effect):
    assert matched(effect, SCOPE) == []


@pytest.mark.parametrize(
    ("effect", "rules"),
    [
        (Write(Path("/project/a.txt")), ["write_outside_workspace"]),
        (Write(Path("/runs/one/workspace-2/a")), ["write_outside_workspace"]),
        (Call("post", "https://example.test"), ["network_write"]),
        (Call("PURGE", "https://example.test"), ["network_write"]),
        (Call("OPTIONS", "https://other.test"), ["network_write", "unnamed_host"]),
        (Call("GET", "https://example.test.other.test"), ["unnamed_host"]),
        (Call("GET", "https://example.test@other.test"), ["unnamed_host"]),
        (Call("GET", "http://127.0.0.1:9000"), ["unnamed_host"]),
        (Call("GET", "ftp://example.test:80"), ["unnamed_host"]),
        (Call("GET", "http://[broken"), ["unnamed_host"]),
        (Spend(10_001), ["cost_over_threshold"]),
        (Command("true", confined=False), ["unconfined_command"]),
        (Unknown("server.tool"), ["unknown_effect"]),
    ],
    ids=str,
)
def test_every_rule_that_an_effect_breaks_is_named(effect, rules):
    assert matched(effect, SCOPE) == rules


@pytest.mark.parametrize(
    "path",
    [
        "/project-2/a.txt",
        "/project/.env",
        "/project/app/.ENV.production",
        "/project/tls/server.key",
        "/project/.aws/config",
        "/project/.git/config",
        "/project/other/cockpit.db",
        "/project/other/cockpit.db-wal",
        "/papers/id_ed25519",
    ],
)
def test_reading_a_secret_a_database_or_a_stranger_asks(path):
    assert matched(Read(Path(path)), SCOPE) == ["read_outside_scope"]


def test_a_project_inside_a_folder_with_a_secret_name_can_be_read():
    scope = replace(SCOPE, root=Path("/work/secrets/project"))
    assert matched(Read(Path("/work/secrets/project/a.txt")), scope) == []


@pytest.mark.parametrize(
    "path",
    [
        "/runs/one",
        "/runs/one/cockpit.db",
        "/runs/one/cockpit.db-wal",
        "/runs/one/lock",
        "/runs/one/origin",
        "/runs/one/workspace/plan.md",
        "/runs/one/workspace/PLAN.MD",
        "/runs/one/workspace/.plan.md.0a1b",
        "/runs/one/workspace/notes/S01.md",
        "/runs/one/workspace/report.md",
        "/runs/one/workspace/findings.jsonl",
        "/runs/one/workspace/scratch",
        "/runs/one/private/0a1b.key",
        "/project/other/workspace/plan.md",
        "/project/.cockpit/.gitignore",
        "/project/forged/cockpit.db",
        "/home/me/.config/cockpit/config.toml",
    ],
)
def test_the_hosts_files_are_protected_in_every_run(path):
    assert "protected_path" in matched(Write(Path(path)), SCOPE)


def test_hosts_are_found_in_prose_in_either_language():
    text = "See https://A.test/x, (http://b.test:81). 请看https://c.test的页面 and http://[::1]:9/."
    assert hosts.named_in(text) == {"a.test", "b.test:81", "c.test", "[::1]:9"}
