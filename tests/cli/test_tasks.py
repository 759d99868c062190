import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Run

MANUAL = Path(__file__).parents[2] / "docs" / "headless.md"


def test_deferred_requests_are_printed_answered_and_carried_out(cockpit, data, project, rewrite):
    deferred = cockpit(*rewrite, "--approvals", "defer")

    assert deferred.returncode == 3
    assert "cockpit approve 1" in deferred.stdout
    assert "  | +new" in deferred.stdout
    assert [request["id"] for request in data("requests")] == [1, 2]
    assert "write b.txt" in cockpit("requests", 2).stdout

    granted = data("approve", 1, "--grant")
    assert granted["grants"] == list(Run.open().status().settings.allow) != []
    assert "already answered" in cockpit("deny", 1).stderr
    assert data("approve", 2) == {"id": 2, "ids": [2], "granted": True, "grants": []}
    assert cockpit("resume").returncode == 0
    assert (project / "b.txt").read_text() == "new\n"
    writes = [row for row in data("audit") if row["tool"] == "write"]
    assert [(row["verdict"], row["granted"]) for row in writes] == [("needs_approval", True)] * 2


def test_a_candidate_is_rejected_accepted_and_undone(cockpit, data, project, rewrite):
    (project / "a.txt").write_bytes(b"old\r\n")
    assert cockpit(*rewrite, "--allow", "write:{file}").returncode == 0
    assert b"-old\r\n+new\r\n" in cockpit("report", "--format", "patch", text=False).stdout

    assert data("reject", "--reason", "look again")["status"] == "rejected"
    assert cockpit("resume").returncode == 0
    assert data("accept") == {"status": "accepted"}

    (project / "b.txt").write_text("mine\n")
    assert data("verify", code=3)["problems"]
    undone = data("undo", code=3)
    assert (undone["restored"], list(undone["refused"])) == (["a.txt"], ["b.txt"])
    assert (project / "a.txt").read_bytes() == b"old\r\n"


def test_the_advice_after_a_failed_check_leads_to_a_candidate(cockpit, project, rewrite):
    blocked = cockpit(*rewrite, "--allow", "write:{file}", "--check", "test -e mended")
    (project / "mended").touch()

    for advised in re.findall(r"cockpit ([^;\n]+)", blocked.stdout.partition("\nnext ")[2]):
        done = cockpit(*shlex.split(advised))

    assert (blocked.returncode, done.returncode) == (3, 0)


def test_resume_says_which_grants_a_flag_dropped(cockpit, rewrite):
    assert cockpit(*rewrite, "--allow", "write:a.txt").returncode == 3

    done = cockpit("resume", "--allow", "write:b.txt")

    assert (done.returncode, done.stderr) == (0, "no longer allowed: write:a.txt\n")


def test_an_unknown_outcome_is_answered_with_resolve(cockpit, data, project):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        args = {
            "method": "POST",
            "url": f"http://127.0.0.1:{silent.getsockname()[1]}/",
            "body": "x",
        }
        (project / "post.jsonl").write_text(json.dumps({"tool": "http", "args": args}))
        grants = ("--allow", "net-write:127.0.0.1", "--timeout", 0.5)
        done = cockpit("do", "Post it", "--script", "post.jsonl", *grants)

    assert done.returncode == 3
    id = re.search(r"cockpit resolve (\d+) happened", done.stdout)[1]
    assert data("resolve", id, "happened")["answer"] == "happened"
    assert cockpit("resume").returncode == 0


def test_a_run_from_elsewhere_acts_only_once_it_is_trusted(cockpit, on_terminal, project, rewrite):
    cockpit(*rewrite, "--allow", "write:{file}", "--check", "true", "--run", "made")
    shutil.copytree(project / "made", project / "copy")
    before = Run.open("copy").status()

    for verb in (["resume", "--jobs", 3], ["undo"]):
        refused = cockpit(*verb, "--run", "copy")
        assert refused.returncode == 1
        assert all(said in refused.stderr for said in ("check: true", "write:{file}", "--trust"))
    assert on_terminal("undo", "--run", "copy", keys="\n")[0] == 1
    assert Run.open("copy").status() == before

    assert on_terminal("undo", "--run", "copy", keys="y\n")[0] == 0
    assert (project / "a.txt").read_text() == "old\n"


def test_the_manuals_pipeline_works_across_three_machines(cockpit, tmp_path):
    first, review, last = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.S)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    files = ("conf/staging/a.json", "conf/live/b.json")

    def checkout(name):
        for file in files:
            (tmp_path / name / file).parent.mkdir(parents=True)
            (tmp_path / name / file).write_text('{"timeout": 30}\n')
        edit = {"tool": "edit", "args": {"path": "{file}", "old": "30", "new": "5"}}
        (tmp_path / name / "migrate.jsonl").write_text(json.dumps(edit))
        return tmp_path / name

    def job(script, place):
        return subprocess.run(["sh", "-ec", script], cwd=place, env=env).returncode

    def hand_on(source, target):
        shutil.copytree(source / "artifacts", target / "artifacts")
        shutil.rmtree(source)
        return target

    runner = checkout("first")
    assert job(first, runner) == 3
    laptop = hand_on(runner, tmp_path / "laptop")
    assert job(review, laptop) == 0
    fresh = hand_on(laptop, checkout("fresh"))
    refused = cockpit("resume", "--run", "artifacts/run", "--trust", cwd=fresh)
    assert refused.returncode == 1
    assert files[0] in refused.stderr
    assert job(last, fresh) == 0

    assert [(fresh / file).read_text() for file in files] == ['{"timeout": 5}\n'] * 2
    assert (fresh / "artifacts/change.patch").read_text().count('+{"timeout": 5}') == 2


def test_a_question_is_printed_and_answered(cockpit, data, project):
    script = project.parent / "ask.jsonl"
    script.write_text('{"tool": "ask_user", "args": {"question": "Which port?"}}')
    deferred = cockpit("do", "Serve it", "--script", script, "--approvals", "defer")

    assert deferred.returncode == 3
    assert "Request 1 (S01): Which port? [a question]" in cockpit("status").stdout
    assert "cockpit answer 1 TEXT" in deferred.stdout
    assert data("answer", 1, "port", "8080") == {"id": 1, "answer": "port 8080"}
    assert "The user answers: port 8080" in cockpit("resume").stdout


@pytest.mark.parametrize(
    ("flags", "left"), [((), "old"), (("--isolate",), "old"), (("--in-place",), "new")]
)
def test_failed_work_reaches_the_project_only_in_place(cockpit, project, flags, left):
    (project / "a.txt").write_text("old")
    (project / "script").write_text(
        '{"tool": "write", "args": {"path": "a.txt", "content": "new"}}'
    )
    failing = ("--script", "script", "--check", "false", "--allow", "write:a.txt")
    assert cockpit("do", "Renew it", *failing, *flags).returncode == 3
    assert (project / "a.txt").read_text() == left
