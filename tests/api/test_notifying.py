import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from cockpit.defaults import new_settings
from harness import CockpitError, Run, Settings, Untrusted
from harness.api import notifying
from harness.core.folder import settings_folder
from tests.conftest import REPO
from tests.task import kit
from tests.task.kit import call, events, task

RECORD = "cat >> ../calls"
WRITE = call("write", path="{file}", content="new\n")


@pytest.fixture(autouse=True)
def _files(project, monkeypatch):
    monkeypatch.setattr(notifying, "GATHER_SECONDS", 0.02)
    for name in "abc":
        (project / f"{name}.txt").write_text("The pump failed because its seal had worn out.\n")
    yield
    kit.close_all()


@pytest.fixture
def calls(tmp_path):
    def read():
        file = tmp_path / "calls"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [json.loads(line) for line in lines]

    return read


def research(question="Why did the pump fail?", folder=None, **settings):
    return Run.research(question, ["*.txt"], settings=Settings(**settings), folder=folder)


def test_an_ending_makes_one_audited_call(calls):
    with research(notify=RECORD) as run:
        run.start().wait()
        [told] = calls()
        assert re.fullmatch(r"candidate ready.* \(3 of 3 steps done\) · Why.*", told.pop("summary"))
        assert told == {
            "event": "run_finished",
            "status": "candidate_ready",
            "requests": [],
            "run": str(run.folder.path),
        }
        [row] = [row for row in run.audit() if row.tool == "notify"]
        assert (row.effects[0]["text"], row.decided_by) == (RECORD, "--notify")
        assert run.verify() == []


def test_requests_that_nobody_is_asked_make_no_call_and_the_ending_is_true(calls):
    run = task(WRITE, each=["*.txt"], notify=RECORD)
    run.start().wait()
    [told] = calls()
    assert told["status"] == "blocked"
    assert "0 of 3 steps done, 3 failed" in told["summary"]
    assert run.verify() == []


def test_requests_that_are_open_together_make_one_call(calls, until):
    run = task(WRITE, each=["*.txt"], notify=RECORD, approvals="wait").start()
    until(lambda: calls() and len(run.status().approvals) == 3)
    run.stop()
    run.wait()
    asked, ended = calls()
    assert (asked["event"], asked["status"]) == ("approval_requested", "waiting")
    assert re.match(r"needs you, \d requests?: approve: .*a\.txt", asked["summary"])
    assert (ended["status"], len(ended["requests"])) == ("stopped", 3)


def test_a_request_after_an_answer_makes_another_call(calls, until):
    lines = [call("ask_user", question="Which?"), call("write", path="a.txt", content="")]
    run = task(*lines, notify=RECORD, approvals="wait").start()
    run.answer(until(calls)[0]["requests"][0], "That one")
    until(lambda: len(calls()) == 2)
    assert [told["event"] for told in calls()] == ["user_asked", "approval_requested"]


def test_a_pause_is_news_unless_it_was_just_asked_for(calls, until):
    with research(notify=RECORD, pace=3600, jobs=1) as run:
        run.sample(1, "pause")
        run.start(attended=True)
        assert until(calls)[0]["event"] == "run_paused"
        run.receipt(run.unpause(), 60)
        run.receipt(run.pause(), 60)
        until(lambda: run.status().status == "paused")
        assert not notifying.needs_somebody(run.status())
        run.stop()
        run.wait()
    assert [told["status"] for told in calls()] == ["paused", "stopped"]


@pytest.mark.parametrize(
    ("command", "limit", "said"),
    [("echo no bus >&2; exit 7", 60, "exit code 7 no bus"), ("sleep 600", 0.05, "ended after")],
)
def test_a_failing_command_is_a_notice(command, limit, said, monkeypatch):
    monkeypatch.setattr(notifying, "TIMEOUT_SECONDS", limit)
    with research(notify=command) as run:
        assert run.start().wait().status == "candidate_ready"
        assert said in events(run, "notice")[-1].detail


def test_a_hanging_command_holds_neither_the_steps_nor_the_ended_run(calls, until, monkeypatch):
    monkeypatch.setattr(notifying, "TIMEOUT_SECONDS", 600)
    hang = f"{RECORD}; until [ -e ../go ]; do sleep 0.05; done"
    run = task(WRITE, each=["a.txt"], notify=hang, approvals="wait").start()
    run.approve(until(calls)[0]["requests"][0])
    until(lambda: len(calls()) == 2)
    assert not run.alive
    run.accept()
    Path("../go").touch()
    assert run.wait().status == "accepted"


def test_the_command_gets_no_key_and_foreign_text_stays_text(calls, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-provider-key")
    monkeypatch.setenv("COCKPIT_SECRET_PHONE", "for-the-phone")
    with research("$(touch x) a-provider-key \x9c\x07?", notify=f"{RECORD}; env > ../env") as run:
        run.start().wait()
    assert calls()[0]["summary"].endswith(r"$(touch x) [redacted] \x9c\x07?")
    assert not Path("x").exists()
    assert "a-provider-key" not in Path("../env").read_text()
    assert "for-the-phone" in Path("../env").read_text()


def test_a_copied_run_calls_nobody_until_it_is_trusted(calls):
    research(folder="run", notify=RECORD).close()
    subprocess.run(["cp", "-r", "run", "copy"], check=True)
    with Run.open("copy") as run, pytest.raises(Untrusted) as refused:
        run.start()
    assert refused.value.concerns == [f"command that notifies: {RECORD}"]
    assert calls() == []


@pytest.mark.parametrize(("moved", "named"), [("run", "run's folder"), ("project", "project")])
def test_a_move_ends_the_run_with_its_cause_and_fails_no_step(moved, named, tmp_path, calls, until):
    with research(folder=tmp_path / "run", notify=f"cat >> {tmp_path}/calls") as run:
        run.steer("pause", at=1)
        run.start(attended=True)
        until(calls)
        (tmp_path / moved).rename(tmp_path / "new")
        with pytest.raises(CockpitError, match=f"the {named} was moved"):
            run.wait()
    assert [told["status"] for told in calls()] == ["paused", "interrupted"]
    assert f"the {named} was moved" in calls()[1]["summary"]
    with Run.open(tmp_path / ("new" if moved == "run" else "run")) as run:
        assert run.status().cause == "moved"
        assert run.start().wait().counts["done"] == 3


def test_a_run_whose_project_has_gone_says_so_and_fails_no_step(tmp_path, project, monkeypatch):
    research(folder=tmp_path / "run").close()
    project.rename(tmp_path / "new")
    monkeypatch.chdir(tmp_path)
    with Run.open("run") as run, pytest.raises(CockpitError, match="the project was moved"):
        run.start()
    monkeypatch.chdir("new")
    with Run.open("../run") as run:
        assert run.start().wait().counts["done"] == 3


def test_a_run_of_records_goes_on_in_a_project_that_has_moved(tmp_path, project, monkeypatch):
    (project / "works.ris").write_text("TY  - JOUR\nTI  - Worn seals\nAB  - It failed.\nER  - \n")
    Run.research("Why did it fail?", records=["works.ris"], folder="run").close()
    monkeypatch.chdir(project.rename(tmp_path / "new"))
    with Run.open("run") as run:
        assert run.start().wait().counts["done"] == 1


def test_an_open_run_whose_folder_has_gone_says_so():
    with research(folder="run") as run:
        Path("run").rename("new")
        with pytest.raises(CockpitError, match="the run's folder was moved"):
            run.start()


def recipe(word):
    """The command that the manual's line gives, once it is pasted into the settings file."""
    lines = (REPO / "docs/headless.md").read_text().splitlines()
    [line] = [line for line in lines if line.startswith("notify = ") and word in line]
    settings_folder().mkdir(parents=True)
    (settings_folder() / "config.toml").write_text(line)
    return new_settings({}).notify


@pytest.mark.skipif(not shutil.which("jq"), reason="the recipes use jq")
def test_the_desktop_recipe_shows_the_summary_as_text(tmp_path, monkeypatch):
    fake = tmp_path / "notify-send"
    fake.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > ../shown\n')
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with research("Is <b> $HOME?", notify=recipe("notify-send")) as run:
        run.start().wait()
    title, body = (tmp_path / "shown").read_text().splitlines()
    assert title == "cockpit"
    assert body.endswith("· Is &lt;b&gt; $HOME?")


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("curl")), reason="it uses both")
def test_the_phone_recipe_posts_the_summary(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    posted = []

    class Topic(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Topic) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        here = f"http://127.0.0.1:{server.server_port}"
        command, replaced = re.subn(r"https://[\w.]+", here, recipe("curl"))
        assert replaced == 1
        with research(notify=command) as run:
            run.start().wait()
    [body] = posted
    assert body.endswith("(3 of 3 steps done) · Why did the pump fail?")
