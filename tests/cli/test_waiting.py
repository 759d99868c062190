import re
from datetime import UTC, datetime, timedelta

import pytest

from cockpit import words
from harness import Run, Settings
from harness.gate.rules import Rule, plain_rules


@pytest.mark.parametrize(
    ("seconds", "said"), [(-5, "0s"), (750, "12m"), (11_110, "3h 05m"), (190_000, "2d 4h")]
)
def test_a_wait_is_said_in_its_largest_units(seconds, said):
    assert words.waited((datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()) == said


def test_a_grant_ends_the_wait_of_steps_whose_turn_has_not_come(rewrite, project, until, cockpit):
    held = "until test -e go; do sleep 0.05; done"
    settings = Settings(jobs=1, checks=(held,), isolate=False)
    with Run.task("Rewrite", each=["*.txt"], script="script.jsonl", settings=settings) as run:
        run.start(attended=True)
        until(lambda: len(run.status().approvals) == 2)
        said = cockpit("status").stdout
        assert re.search(r"waiting for \d+s: 2 requests open", said)
        assert re.search(r"\[it changes your files\]\n  asked \d+s ago", said)
        assert run.status().to_json()["waiting_since"] == run.status().approvals[0].requested_at

        run.configure(allow=("write:b.txt", "read:a.txt"))
        assert [request.step for request in run.status().approvals] == ["S01"]
        run.configure(allow=("write:{file}",))
        now = run.status()
        (project / "go").touch()
        assert (now.status, now.approvals, now.waiting_since) == ("running", [], None)
        assert run.wait().status == "candidate_ready"


def test_an_ended_run_stops_naming_requests_that_were_answered(rewrite, cockpit):
    assert "steps   2 waiting\n" in cockpit(*rewrite, "--approvals", "defer").stdout
    cockpit("approve", 1)
    said = cockpit("status").stdout
    assert "left open" in said
    assert "steps   1 waiting, 1 not finished\n" in said
    cockpit("deny", 2)

    said = cockpit("status").stdout
    assert "blocked: its requests have been answered since" in said
    assert "next    cockpit resume\n" in said


def test_a_report_leaves_out_a_request_that_a_later_grant_covers(rewrite, cockpit):
    cockpit(*rewrite, "--approvals", "defer")
    with Run.open() as run:
        run.configure(allow=("write:a.txt",))
        assert re.findall(r"Request \d+, (S\d+)", run.report()) == ["S02"]


def test_people_read_a_rule_in_plain_words_and_programs_its_name(rewrite, cockpit):
    printed = [cockpit(*rewrite).stdout]
    printed += [cockpit(name).stdout for name in ("status", "log", "audit", "report")]
    printed += [cockpit("report", "--format", format).stdout for format in ("html", "csv")]
    with Run.open() as run:
        printed.append(run.folder.note("S01").read_text())

    for text in printed:
        assert "it changes your files" in text
        assert "outside" not in text
    for name in ("log", "audit"):
        assert '"rules": ["write_outside_workspace"]' in cockpit(name, "--json").stdout
    assert "it changes your files" in cockpit("status", "--json").stdout


def test_every_rule_has_plain_words():
    assert not [rule for rule in Rule if "_" in plain_rules([rule])]


def test_a_task_s_summary_names_the_commands_that_review_it(rewrite, cockpit):
    partly = cockpit(*rewrite, "--allow", "write:a.txt").stdout
    assert "review  cockpit diff, then cockpit accept done" in partly
    assert cockpit("accept", "done").returncode == 0

    whole = cockpit(*rewrite, "--allow", "write:{file}").stdout
    assert "next    cockpit diff, then cockpit accept" in whole
