"""A program that follows the manual of a release keeps working."""

import inspect
import json
import shutil
import tomllib
from pathlib import Path

import click
import pytest

import harness
from cockpit.cli import root
from harness import events

HERE = Path(__file__).parent
MANUAL = tomllib.loads((HERE / "0.1.0.toml").read_text())


def missing(listed, present):
    return set(listed.split()) - set(present)


def test_the_names_can_be_imported():
    assert not missing(MANUAL["names"], [n for n in harness.__all__ if hasattr(harness, n)])


def test_the_classes_keep_their_attributes():
    for name, listed in MANUAL["attributes"].items():
        cls = getattr(harness, name)
        assert not missing(listed, [*dir(cls), *inspect.get_annotations(cls)]), name


@pytest.mark.parametrize("name", MANUAL["calls"])
def test_a_call_takes_its_arguments_and_needs_no_others(name):
    signature = inspect.signature(getattr(object.__new__(harness.Run), name))
    listed = MANUAL["calls"][name]
    positional = listed.replace("=", "").partition("*")[0].split()
    parameters = listed.replace("*", "").split()

    assert list(signature.bind_partial(*positional).arguments) == positional
    signature.bind(**{each.rstrip("="): None for each in parameters})
    signature.bind(**{each: None for each in parameters if not each.endswith("=")})


def test_the_events_keep_their_names_and_fields():
    for name, listed in MANUAL["events"].items():
        cls = getattr(events, name)
        event = cls(**dict.fromkeys(inspect.signature(cls).parameters, "x"))
        assert not missing(f"{listed} seq time step", [event.event, *event.to_json()]), name


def test_the_commands_keep_their_flags():
    for name, listed in MANUAL["flags"].items():
        command = root.cockpit.get_command(click.Context(root.cockpit), name)
        flags = [flag for each in command.params for flag in (*each.opts, *each.secondary_opts)]
        assert not missing(listed, flags), name


def test_each_ending_keeps_its_exit_code():
    for status, code in MANUAL["exit_codes"].items():
        assert harness.Status(status).exit_code == code


@pytest.fixture
def check_json(cockpit):
    """Run a command with --json, check its exit code and keys, and return what it printed."""

    def check(command, *args, code=0):
        done = cockpit(*command.split(), *args, "--json")
        assert done.returncode == code, done.stderr
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        objects = lines[0] if isinstance(lines[0], list) else lines
        assert objects
        for each in objects:
            assert not missing(MANUAL["json"][command], each), command
        return objects

    return check


def test_research_keeps_its_json_and_exit_codes(check_json, cockpit, project):
    shutil.copytree(HERE.parent / "format_1/model/sources", project / "sources")
    question = ("Why did the pump fail?", "sources")
    assert cockpit("status", "--no-such-flag").returncode == 2
    check_json("doctor")
    check_json("run --dry-run", *question)
    check_json("run", *question, "--at", 1, "stop", code=4)
    check_json("steer --dry-run", "skip memo")
    [receipt] = check_json("steer", "skip memo")
    check_json("unsteer", receipt["id"])
    for command in ("resume", "status", "list", "log", "report", "table", "verify"):
        check_json(command)
    check_json("followup", "What failed?")
    assert cockpit("pause").returncode == 1
    check_json("reject", "--reason", "too short")


def test_a_task_keeps_its_json_and_exit_codes(check_json, project):
    shutil.copy(HERE.parent / "format_1/task/script.jsonl", project)
    (project / "config").mkdir()
    for name in "ab":
        (project / f"config/{name}.ini").write_text("timeout = 30\n")
    task = ("Set timeout to 5", "--each", "config/*.ini", "--script", "script.jsonl")
    check_json("do", *task, "--approvals", "defer", code=3)
    first, second = check_json("requests")
    check_json("approve", first["id"])
    check_json("deny", second["id"])
    check_json("resume", code=3)
    check_json("audit")
    for command in ("diff", "recheck", "accept"):
        check_json(command, "S01")
    (project / "config/a.ini").write_text("changed since\n")
    check_json("undo", code=3)
    check_json("verify", code=3)
