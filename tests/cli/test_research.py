import json
import os

import pytest

from harness import Run
from tests.models.server import Server

HOSTILE = "\x1b]0;owned\x07\x9b2J\u202e[/tmp/x]"
QUESTION = "Why did the pump fail?"


def test_a_source_that_vanished_or_cannot_be_read_fails_alone(cockpit, data, notes, project):
    (project / "notes/scan.pdf").write_bytes(b"%PDF-1.4 broken")
    assert cockpit("run", QUESTION, notes, "--at", 1, "stop").returncode == 4
    (project / "notes/n4.txt").unlink()

    done = cockpit("resume")

    assert done.returncode == 0
    assert "5 done, 2 failed" in done.stdout
    assert "S04 failed  notes/n4.txt: it no longer exists" in done.stdout
    assert cockpit("resume", "--strict").returncode == 3

    (project / "notes/n9.txt").write_text("A new pump failed too.\n")
    started = [e["source"] for e in data("resume", "--refresh", "--no-strict") if "attempt" in e]
    assert started == ["notes/n9.txt"]


def test_the_report_comes_in_each_format_and_is_verified(cockpit, data, notes, project):
    cockpit("run", QUESTION, notes, "--ask", "What wore out?")
    written = Run.open().folder.report

    assert cockpit("report").stdout == data("report")["report"] == written.read_text()
    cockpit("report", "--output", "out.html")
    assert (project / "out.html").read_text().lower().startswith("<!doctype html>")
    table = cockpit("report", "--table", text=False).stdout
    assert table.startswith(b"\xef\xbb\xbf")
    assert table.count(b"\r\n") == 7
    assert cockpit("report", "--format", "html", "--output", written).returncode == 2
    assert {event["step"] for event in data("log", "--step", "s02")} == {"S02"}

    assert data("verify") == {"ok": True, "problems": [], "unchecked_urls": []}
    written.write_text(written.read_text().replace("seal had", "motor had"))
    assert cockpit("verify").returncode == 3


def test_an_instruction_whose_step_never_came_is_named(cockpit, notes):
    assert "queued  #1 skip n6" in cockpit("run", QUESTION, notes, "--at", 50, "skip n6").stdout


def test_a_dry_run_makes_no_run_and_no_call(data, notes, project):
    with Server() as server:
        model = ("--model", "openai:stand-in", "--base-url", server.url)
        expected = data("run", QUESTION, notes, "--dry-run", *model)

    assert server.requests == []
    assert len(expected["sources"]) == 6
    assert expected["tokens"] > 0
    assert expected["cost"] is None
    assert os.listdir(project) == [notes]


def test_a_sample_shows_its_answers_and_projects_the_rest(cockpit, notes):
    with Server() as server:
        model = ("--model", "openai:stand-in", "--base-url", server.url)
        done = cockpit("run", QUESTION, notes, "--sample", 2, *model)

    assert done.returncode == 4
    assert len(server.readings) == 2
    assert done.stdout.count("Q1 yes") == 2
    assert "The other 4 steps would take about" in done.stdout


def test_a_sample_that_failed_does_not_make_the_rest_free(cockpit, project):
    for name in ("a.pdf", "b.pdf"):
        (project / name).write_bytes(b"%PDF-1.4 cut off")
    with Server() as server:
        model = ("--model", "openai:stand-in", "--base-url", server.url)
        done = cockpit("run", QUESTION, "a.pdf", "b.pdf", "--sample", 1, *model)
    assert "The cost of the other 1 step cannot be told" in done.stdout


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_foreign_text_cannot_steer_the_terminal(cockpit, project, form):
    name = f"pump{HOSTILE.replace('/', '')}\nforged.txt"
    (project / name).write_text(f"The pump failed {HOSTILE} because of its seal.\n")
    calls = [
        ("run", f"{QUESTION} {HOSTILE}", ".", "--at", 0, f"mind {HOSTILE}", "--sample", 1),
        ("steer", f"skip {HOSTILE}"),
        ("status", "--steps"),
        *[(verb,) for verb in ("log", "audit", "list", "report")],
    ]

    for call in calls:
        done = cockpit(*call, *form)
        assert done.returncode == 0, done.stderr
        assert not set("\x1b\x07\x9b\u202e") & set(done.stdout + done.stderr), call
        assert "\nforged" not in done.stdout, call
        if form and call[0] == "status":
            assert json.loads(done.stdout)["steps"][0]["source"] == name


def test_foreign_text_stays_text_above_the_bar_and_in_the_drawn_report(on_terminal, project):
    live = f"{HOSTILE} &#x202e; [link](http://x.invalid)"
    (project / "pump.txt").write_text(f"The pump failed {live} because of its seal.\n")

    for call in (("run", f"{QUESTION} {live}", ".", "--no-ui"), ("report",)):
        code, drawn = on_terminal(*call)
        assert code == 0
        assert "[/tmp/x]" in drawn
        assert not any(control in drawn for control in ("\x1b]", "\x07", "\x9b", "\u202e")), call


def test_a_terminal_that_cannot_show_chinese_gets_no_traceback(cockpit, planned):
    planned.steer("跳过 n1")
    env = os.environ | {"PYTHONIOENCODING": "latin-1"}

    assert "\\u8df3\\u8fc7 n1" in cockpit("status", env=env).stdout
    assert "跳过 n1" in cockpit("status", "--json", env=env).stdout


def test_columns_from_a_file_are_named_corrected_and_added_up(cockpit, data, project):
    (project / "c.toml").write_text(
        '[[column]]\nname = "Law"\nquestion = "Which law governs? [place]"\n'
        '[[column]]\nname = "Net fee"\nquestion = "What is the fee?"\ntype = "money"\n'
    )
    for name, (law, fee) in {"a": ("Texas", 10), "b": ("Texas", 20), "c": ("Ohio", 5)}.items():
        (project / f"{name}.deal.txt").write_text(f"The law of {law} governs. The fee is ${fee}.")
    assert cockpit("run", "--columns", "c.toml", "--title", "Deals", "*.deal.txt").returncode == 0
    assert data("status")["goal"] == "Deals"
    assert cockpit("set", "S03", "net fee", "5 USD", "--caveat", "a day").returncode == 0

    assert cockpit("table", "--sum", "Net fee", "--by", "Law").stdout.splitlines() == [
        "Texas: 30 USD (2 values)",
        "Left out, caveat (1): S03 5 USD (a day)",
    ]
    assert data("table", "--sum", "Q2", "--where", "Net fee>15") == {
        "sums": [{"group": "", "amount": "20", "unit": "USD", "count": 1}],
        "left_out": [],
    }
    assert "give --sum too" in cockpit("table", "--by", "Law").stderr
    assert "Net fee" in cockpit("report", "--table").stdout.splitlines()[0]
