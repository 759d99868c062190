"""The research job from start to report, offline."""

import shutil
from collections import Counter
from itertools import accumulate

import pytest

from harness.core.folder import write_whole
from harness.research.report import publish

QUESTION = "Why did the pump fail?"
DOCS = {
    "a.md": "Lunch is at noon.\n\nThe pump failed because its seal had worn through.\n",
    "b.md": "The garden party is in June.\n",
    "c.md": "A blocked valve made the second pump fail on Monday.\n",
}


@pytest.mark.parametrize(
    "words", ["优先 safety、跳过 marketing", "prioritize safety, skip marketing"]
)
def test_steering_midway_loses_no_key_fact(words, research, sample, sample_key, events):
    run = research(sample_key["question"], [sample])
    run.steer(words, at=10)
    ended = run.start().wait()

    assert ended.status == "candidate_ready"
    started = [event.step for event in events(run, "step_started")]
    assert started[10:14] == ["S13", "S16", "S22", "S27"]
    assert +Counter(ended.counts) == {"done": 26, "skipped_by_instruction": 4}
    reads = [row.step for row in run.audit() if row.tool == "read"]
    assert sorted(reads) == sorted(set(started))
    report = run.folder.report.read_text()
    assert [fact for fact in sample_key["facts"] if fact["text"] not in report] == []
    quoted = sum(len(line) for line in report.splitlines() if line.startswith(">") or "“" in line)
    assert quoted <= sum(len(path.read_text()) for path in sample.iterdir()) / 5
    assert "**Complete as instructed: 26 of 30 sources done**" in report
    assert report.count("| skipped by instruction #1 |") == 4
    assert f"| {words} |" in report and "after 10 steps" in report
    assert "without a language model" in report
    assert run.verify() == []


def test_a_stopped_run_reports_its_part_and_a_resume_rewrites_it(research, sample, sample_key):
    run = research(sample_key["question"], [sample])
    run.steer("stop", at=12)
    assert run.start().wait().status.exit_code == 4

    report = run.folder.report.read_text()
    assert report.split("\n\n")[1] == "**Partial: stopped at your request after 12 of 30 sources**"
    assert report.count("| not reached |") == 18
    for fact in sample_key["facts"]:
        assert (fact["text"] in report) == (fact["source"] < "S13")
    assert run.verify() == []

    assert run.start().wait().status == "candidate_ready"
    assert "**Complete: 30 of 30 sources done**" in run.folder.report.read_text()


@pytest.mark.parametrize(
    ("settings", "most"), [({}, 8), ({"jobs": 3}, 3), ({"jobs": 20, "pace": 0.001}, 20)]
)
def test_as_many_steps_are_in_flight_as_jobs_says(research, settings, most):
    run = research(QUESTION, {f"{n}.txt": f"Pump {n} failed." for n in range(30)}, **settings)
    assert run.start().wait().counts["done"] == 30
    change = {"step_started": 1, "step_finished": -1}
    assert max(accumulate(change.get(event.event, 0) for event in run.events())) == most


def test_an_unreadable_or_vanished_source_fails_alone(research, project, findings):
    run = research(QUESTION, DOCS | {"d.pdf": b"not a pdf"})
    (project / "docs/c.md").unlink()
    ended = run.start().wait()

    assert ended.status == "candidate_ready"
    reasons = {step.id: step.reason for step in ended.steps if step.state == "failed"}
    assert reasons == {"S03": "it no longer exists", "S04": "it is not a valid PDF file"}
    report = run.folder.report.read_text()
    assert "**Partial: 2 of 4 sources done, 2 failed**" in report
    assert "| c.md | failed: it no longer exists | *not read* |" in report
    assert "| b.md | done | *no matching passage* |" in report
    [found] = findings(run)
    assert (found["source"], found["locator"], found["question"]) == ("docs/a.md", "line 3", "Q1")


@pytest.mark.parametrize(
    ("sources", "strict", "reason"),
    [(DOCS, True, "1 source failed, and --strict is set"), ({}, False, "no source was read")],
)
def test_failures_block_only_when_strict_or_total(sources, strict, reason, research):
    run = research(QUESTION, sources | {"d.pdf": b"not a pdf"}, strict=strict)
    ended = run.start().wait()
    assert ended.status == "blocked" and ended.reason.startswith(reason)
    assert f"**Blocked: {reason}" in run.folder.report.read_text()


def test_with_no_evidence_it_says_so(research, findings):
    run = research("Which volcano erupted?", DOCS)
    assert run.start().wait().status == "candidate_ready"
    assert "**No matching passage**" in run.folder.report.read_text()
    assert findings(run) == []


def test_a_question_in_another_language_gets_a_warning(research):
    run = research("水泵为什么坏了？", DOCS)
    run.start().wait()
    assert "another language than the sources" in run.folder.report.read_text()


def test_copies_are_folded_into_one_quote(research, findings):
    run = research(QUESTION, {f"{n}.md": DOCS["a.md"] for n in range(15)})
    run.start().wait()
    report = run.folder.report.read_text()
    assert report.count("> The pump failed") == 1 and "Also in 14 other sources" in report
    assert len(findings(run)) == 15


def test_guidance_reaches_only_the_steps_after_it_until_they_are_redone(research, findings):
    text = "The pump failed in {0}.\n\nPump {0} failed under warranty.\n"
    run = research(QUESTION, {f"{n}.md": text.format(n) for n in range(1, 5)})
    run.steer("pay attention to the warranty", at=2)
    run.start().wait()

    def guided():
        best = {row["step"]: row["quote"] for row in reversed(findings(run))}
        return sorted(step for step, quote in best.items() if "warranty" in quote)

    assert guided() == ["S03", "S04"]
    assert "**2 steps** under no guidance: S01–S02" in run.report()
    assert "**2 steps** under “pay attention to the warranty” (#1): S03–S04" in run.report()
    run.steer("redo before #1")
    run.start().wait()
    assert guided() == ["S01", "S02", "S03", "S04"]
    assert "no guidance" not in run.report()


def test_a_later_question_is_answered_from_the_stored_text(research, project, findings):
    run = research(QUESTION, DOCS)
    run.start().wait()
    before, audited = [(row["quote"], row["score"]) for row in findings(run)], len(run.audit())
    shutil.rmtree(project / "docs")
    run.steer("ask When is the garden party?")
    ended = run.start().wait()
    assert ended.status == "candidate_ready" and "gone" in ended.reason

    rows = findings(run)
    assert [(row["quote"], row["score"]) for row in rows if row["question"] == "Q1"] == before
    assert [row["source"] for row in rows if row["question"] == "Q2"] == ["docs/b.md"]
    assert len(run.audit()) == audited
    assert "worn through" in run.folder.note("S01").read_text()


def test_an_ending_restores_the_files_that_were_removed(research):
    run = research(QUESTION, DOCS)
    run.start().wait()
    paths = [run.folder.report, run.folder.findings, run.folder.note("S01")]
    written = [path.read_text() for path in paths]
    assert written[0] == run.report()
    shutil.rmtree(run.folder.workspace)
    run.start().wait()
    assert [path.read_text() for path in paths] == written


def test_an_ending_replaces_a_note_that_a_kill_left_from_an_earlier_attempt(research, project):
    run = research(QUESTION, DOCS)
    run.start().wait()
    earlier = run.folder.note("S01").read_text()
    (project / "docs" / "a.md").write_text("The pump failed in the frost.")
    run.steer("redo S01")
    run.start().wait()
    run.folder.note("S01").write_text(earlier)
    run.start().wait()
    assert "in the frost" in run.folder.note("S01").read_text()
    run.folder.note("S01").write_text("My own words.")
    run.start().wait()
    assert run.folder.note("S01").read_text() == "My own words."


def test_a_report_that_fails_its_check_is_no_candidate(research, monkeypatch, events):
    def garble(path, text):
        write_whole(path, text.replace("worn", "melted") if path.name == "report.md" else text)

    monkeypatch.setattr(publish, "write_whole", garble)
    run = research(QUESTION, DOCS)
    ended = run.start().wait()
    assert ended.status == "blocked" and "has a quote that the run does not" in ended.reason
    assert [event.ok for event in events(run, "verification")] == [False]


def test_a_live_run_has_a_report_and_a_table(research, until):
    run = research(QUESTION, DOCS)
    run.steer("pause", at=1)
    run.start()
    until(lambda: run.status().status == "paused")

    assert "**Partial: paused after 1 of 3 sources**" in run.report()
    first, *rest = (row.cells[0] for row in run.table().rows)
    assert first.text == "The pump failed because its seal had worn through. (matched)"
    assert [cell.text for cell in rest] == ["not read", "not read"]
    assert run.context(first.findings[0]) == ("Lunch is at noon.\n\n", first.quote, "")
    run.stop()
    run.wait()


def test_relevance_orders_once_and_leaves_a_persons_choice_in_place(research, events):
    run = research(QUESTION, {"0.md": "Tea is served.\n", "1.md": "So is cake.\n"} | DOCS)
    run.configure(order="relevance", jobs=1)
    run.steer("prioritize b.md")
    run.steer("stop", at=3)
    run.start().wait()
    ended = run.start().wait()

    started = [event.source.removeprefix("docs/") for event in events(run, "step_started")]
    assert started[0] == "b.md" and set(started[1:3]) == {"a.md", "c.md"}
    assert [i.submitted_by for i in ended.instructions].count("the host") == 1
    assert [(e.done, e.total) for e in events(run, "progress")][-1] == (5, 5)


def test_a_stop_before_a_new_question_is_answered_is_partial(research):
    run = research(QUESTION, DOCS)
    run.start().wait()
    run.steer("ask When is the garden party?")
    run.steer("stop", at=0)
    assert run.start().wait().status == "stopped"
    report = run.folder.report.read_text()
    assert "after 3 of 3 sources, 3 of them due for a redo or a new question" in report
    assert "Sources: not read 3." in report
    assert "**No source was read** for this question." in report
