"""Faults of the machine: each gets one clear line or simply works, and nothing is lost."""

import json
import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import pytest

from harness import Run
from tests.haul.scene import QUESTION, write_sources

SOURCES = 12


@pytest.fixture
def folder(project):
    """A run that has stopped a third of the way, with an acknowledged instruction still queued."""
    with Run.research(QUESTION, write_sources(project, SOURCES)) as run:
        run.steer("stop", at=SOURCES // 3)
        run.start().wait()
        run.steer("skip part12")
        return run.folder


def the_line(done, code=1):
    assert done.returncode == code, done.stderr
    [line] = done.stderr.splitlines()
    assert line.startswith("cockpit: ")
    return line


def assert_nothing_was_lost(folder):
    with Run.open(folder.path) as run:
        ended = run.start().wait()
        finished = [event.step for event in run.events() if event.event == "step_finished"]
        assert (ended.status, ended.counts["skipped_by_instruction"]) == ("candidate_ready", 1)
        assert len(finished) == len(set(finished)) == SOURCES - 1
        assert not run.verify()


def no_file_past(size):
    """As on a full disk, a write fails; but only one that would take a file past this size."""
    return {"preexec_fn": partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize("size", [0, 33_000, 60_000, 120_000])
def test_a_full_disk_ends_the_loop_with_a_line_that_says_so(cockpit, folder, size):
    assert "disk" in the_line(cockpit("resume", "--no-ui", "--jobs", 1, **no_file_past(size)))
    assert_nothing_was_lost(folder)


def test_on_a_full_disk_an_instruction_is_refused_and_not_acknowledged(cockpit, folder):
    refused = cockpit("steer", "skip part11", **no_file_past(0))
    assert "disk" in the_line(refused) and not refused.stdout
    assert_nothing_was_lost(folder)


def test_a_run_that_a_full_disk_kept_from_being_made_is_not_listed(cockpit, project):
    write_sources(project, 2)
    assert "disk" in the_line(cockpit("run", QUESTION, ".", "--no-ui", **no_file_past(40_000)))
    assert not Run.folders()
    assert cockpit("run", QUESTION, ".", "--no-ui").returncode == 0


@pytest.fixture
def unprivileged(cockpit):
    """The command, bound by permissions even where the tests run as root."""
    if os.geteuid() == 0:
        plain = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")
        if not shutil.which("setpriv") or subprocess.run([*plain, "true"]).returncode:
            pytest.skip("root cannot give up its right to write anywhere")
        cockpit.argv = (*plain, *cockpit.argv)
    return cockpit


def chmod(mode, path):
    subprocess.run(["chmod", "-R", mode, path], check=True)


def test_a_read_only_run_can_be_read_and_refuses_to_be_changed(unprivileged, folder):
    chmod("a-w", folder.path)
    assert json.loads(unprivileged("status", "--json").stdout)["counts"]["done"] == 4
    assert "after 4 of 12" in unprivileged("report").stdout
    for command in (("steer", "skip part11"), ("resume", "--no-ui", "--trust")):
        line = the_line(unprivileged(*command))
        assert "read-only" in line or "Permission denied" in line
    chmod("u+w", folder.path)
    with Run.open(folder.path) as run:
        run.trust()
    assert_nothing_was_lost(folder)


def test_in_a_read_only_project_a_run_needs_a_folder_elsewhere(unprivileged, project, tmp_path):
    write_sources(project, 2)
    chmod("a-w", project)
    refused = unprivileged("run", QUESTION, ".", "--no-ui")
    assert refused.returncode and "--run" in the_line(refused, refused.returncode)
    assert unprivileged("run", QUESTION, ".", "--no-ui", "--run", tmp_path / "run").returncode == 0


def test_a_workspace_that_cannot_be_written_costs_no_finished_work(unprivileged, folder):
    chmod("a-w", folder.workspace)
    assert "Permission denied" in the_line(unprivileged("resume", "--no-ui"))
    chmod("u+w", folder.workspace)
    assert_nothing_was_lost(folder)


@pytest.mark.parametrize("gone", ["plan", "workspace"])
def test_what_is_deleted_from_the_workspace_is_written_again(folder, gone):
    (os.remove if gone == "plan" else shutil.rmtree)(getattr(folder, gone))
    assert_nothing_was_lost(folder)
    assert "skip part12" in folder.plan.read_text()
    assert len(list(folder.notes.iterdir())) == SOURCES - 1


def test_a_live_run_outlasts_the_deletion_of_its_workspace(folder, until):
    with Run.open(folder.path) as run:
        run.steer("pause", at=6)
        run.start()
        until(lambda: run.status().status == "paused")
        folder.workspace.rename(folder.path.parent / "trash")
        until(folder.plan.exists)
        run.unpause()
        assert run.wait().status == "candidate_ready"
    assert_nothing_was_lost(folder)


@pytest.mark.parametrize("cut_before", ["# Plan", "## Steps", "- S08", "8 Insp", "## Steering"])
def test_a_half_saved_plan_is_kept_aside_and_skips_nothing(folder, cut_before):
    text = folder.plan.read_text()
    folder.plan.write_text(half := text[: text.index(cut_before)])
    assert_nothing_was_lost(folder)
    assert [path.read_text() for path in folder.workspace.glob("plan.md.rejected-*")] == [half]


DAMAGES = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "not a database": lambda data: b"hello\n" * 1000,
    "overwritten past its first page": lambda data: data[:4096].ljust(len(data), b"\xa5"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_database_is_named_and_left_as_it_is(cockpit, folder, damage):
    folder.database.write_bytes(damaged := DAMAGES[damage](folder.database.read_bytes()))
    report = folder.report.read_bytes()
    for command in (("status",), ("resume", "--no-ui")):
        assert "damaged" in the_line(cockpit(*command))
    assert (folder.database.read_bytes(), folder.report.read_bytes()) == (damaged, report)


def test_a_damaged_run_does_not_hide_the_others(cockpit, folder):
    Run.research("Which valve stuck?", ["part01.md"]).close()
    folder.database.write_bytes(b"hello\n" * 1000)
    listed = cockpit("list")
    assert "Which valve stuck?" in listed.stdout and "damaged" in listed.stdout + listed.stderr


def test_a_run_from_a_newer_version_asks_for_an_upgrade_and_is_left_as_it_is(cockpit, folder):
    with closing(sqlite3.connect(folder.database)) as db:
        db.execute("PRAGMA user_version = 999")
    before = folder.database.read_bytes()
    for command in (("status",), ("steer", "skip part11"), ("resume", "--no-ui")):
        assert "upgrade" in the_line(cockpit(*command))
    assert folder.database.read_bytes() == before


@pytest.fixture
def closed_pipe():
    """Standard output as `| head` leaves it."""
    reader, writer = os.pipe()
    os.close(reader)
    yield {"capture_output": False, "stdout": writer, "stderr": subprocess.PIPE}
    os.close(writer)


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_a_run_whose_reader_has_gone_goes_on_to_its_end(cockpit, folder, closed_pipe, flags):
    done = cockpit("resume", "--no-ui", *flags, **closed_pipe)
    assert done.returncode == 0 and "Error" not in done.stderr
    assert "11 of 12" in folder.report.read_text()


@pytest.mark.parametrize("command", ["log", "report", "status"])
def test_a_command_whose_reader_has_gone_ends_quietly(cockpit, folder, closed_pipe, command):
    assert not cockpit(command, **closed_pipe).stderr


def test_twenty_processes_steer_a_live_run_at_once(cockpit, project, until):
    write_sources(project, 24)
    loop = cockpit.spawn("run", QUESTION, ".", "--no-ui", "--at", 2, "pause")
    with Run.open(until(Run.folders)[0]) as run:
        until(lambda: run.status().status == "paused")
        texts = [f"skip part{n:02}" for n in range(3, 23)]
        steering = [cockpit.spawn("steer", text) for text in texts]
        assert [process.wait() for process in steering] == [0] * 20
        run.unpause()
        assert loop.wait() == 0
        merged = [event.text for event in run.events() if event.event == "steering_applied"]
        assert sorted(text for text in merged if text in texts) == texts
        assert run.status().counts["done"] == 4
        assert all(run.folder.plan.read_text().count(f"“{text}”") == 1 for text in texts)
