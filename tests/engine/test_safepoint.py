import errno
import os
import random

import pytest

from harness import CockpitError, UsageError
from harness.journal import steps


def started(run):
    return [event.step for event in run.events() if event.event == "step_started"]


def finish(run):
    run.unpause()
    return run.wait()


def note(run, id):
    return run.receipt(id, timeout=60).merge_note


def skipped(run):
    return [step.id for step in run.status().steps if step.state == "skipped_by_instruction"]


def test_an_instruction_is_traced_in_the_queue_and_in_the_plan(paused):
    receipt = paused.receipt(paused.steer("Do the safety ones first and drop marketing, please."))
    assert receipt.merge_note == "moved 2 up: S03, S06; skipped 1: S05; 1 already started: S02"
    assert finish(paused).status == "candidate_ready"
    assert started(paused) == ["S01", "S02", "S03", "S06", "S04", "S07", "S08"]
    assert receipt.merge_note in paused.folder.plan.read_text()


def test_a_preview_changes_nothing(paused):
    assert paused.preview("skip safety") == "would skip 2: S03, S06"
    assert paused.preview("skip text:zebra") == "would skip 1: S07"
    assert finish(paused).counts["done"] == 8


def test_content_selects_sources_that_have_not_been_read(paused):
    assert note(paused, paused.steer("only text:zebra")) == "skipped 5: S03, S04, S05, S06, S08"


def test_a_queued_instruction_is_withdrawn_and_an_applied_one_reversed(paused):
    later = paused.steer("skip legal", at=5)
    assert paused.instruction(paused.unsteer(later)).withdrawn_at
    applied = paused.receipt(paused.steer("skip safety")).id
    assert note(paused, paused.unsteer(applied)) == f"reversed #{applied}; unskipped 2: S03, S06"
    with pytest.raises(CockpitError, match="already been taken back"):
        paused.unsteer(applied)
    assert finish(paused).counts["done"] == 8


def test_added_sources_join_the_plan_with_their_tags(paused, project):
    (project / "late.md").write_text("---\ntags: urgent\n---\nThe pump had no oil.\n")
    paused.steer("add late.md, prioritize urgent")
    assert finish(paused).counts["done"] == 9
    assert started(paused)[2] == "S09"


def test_at_applies_once_across_resumes(planned):
    planned.steer("stop", at=3)
    assert planned.start().wait().counts["done"] == 3
    planned.steer("stop", at=3)
    assert planned.start().wait().status == "candidate_ready"
    assert len(started(planned)) == 8


def test_at_starts_exactly_that_many_steps_however_many_jobs_there_are(planned):
    planned.configure(jobs=6)
    planned.steer("stop", at=4)
    ended = planned.start().wait()
    assert (ended.status, len(started(planned)), ended.counts["done"]) == ("stopped", 4, 4)


def test_a_stop_with_nothing_left_is_no_partial_ending(planned):
    planned.steer("stop", at=8)
    assert planned.start().wait().status == "candidate_ready"


def test_an_instruction_to_an_ended_run_waits_for_resume(planned):
    planned.start().wait()
    id = planned.steer("redo safety")
    assert planned.receipt(id).queued
    planned.start().wait()
    assert started(planned)[8:] == ["S03", "S06"]


def test_redo_before_takes_the_steps_that_lacked_the_guidance(paused):
    guidance = paused.receipt(paused.steer("mind the valves"))
    assert f"2 steps finished before it; `redo before #{guidance.id}`" in guidance.merge_note
    finish(paused)
    paused.steer(f"redo before #{guidance.id}")
    paused.start().wait()
    assert started(paused)[8:] == ["S01", "S02"]


def test_a_sample_is_spread_over_the_plan(planned):
    planned.sample(2)
    assert planned.start().wait().status == "stopped"
    assert started(planned) == ["S03", "S07"]


def test_a_sample_counts_redos_and_a_later_resume_does_the_rest(planned):
    planned.start().wait()
    planned.steer("redo S01-S06")
    planned.sample(3)
    assert planned.start().wait().status == "stopped"
    assert started(planned)[8:] == ["S02", "S04", "S06"]
    planned.sample(3)  # That is all the rest, so nothing stops the run.
    assert planned.start().wait().status == "candidate_ready"
    assert started(planned)[11:] == ["S01", "S03", "S05"]


@pytest.mark.parametrize("text", ["", " \n", "x" * 20_001, "bad \udcff"])
def test_an_unusable_instruction_is_refused(planned, text):
    with pytest.raises(UsageError, match="the instruction is"):
        planned.steer(text)
    assert not planned.status().instructions


def without(text, step):
    return "".join(line for line in text.splitlines(True) if not line.startswith(f"- {step} "))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_stale_editor_loses_no_instruction(paused, until, encoding, newline):
    in_editor = paused.folder.plan.read_text()
    paused.receipt(paused.steer("skip legal"))
    until(lambda: "skip legal" in paused.folder.plan.read_text())
    paused.folder.plan.write_text(without(in_editor, "S04"), encoding, newline=newline)
    until(lambda: "S04" in skipped(paused))
    finish(paused)
    assert skipped(paused) == ["S04", "S08"]
    assert "edited plan.md” → skipped 1: S04" in paused.folder.plan.read_text()


def test_an_edit_made_while_no_loop_ran_is_taken_up(planned):
    planned.folder.plan.write_text(without(planned.folder.plan.read_text(), "S01"))
    planned.start().wait()
    assert skipped(planned) == ["S01"]


def test_an_edit_that_is_not_understood_is_named_by_line_and_kept(paused, until):
    good = paused.folder.plan.read_text()
    bad = good.replace("- S04 ", "- S44 ")
    paused.folder.plan.write_text(bad)
    [notice] = until(lambda: [e for e in paused.events() if e.event == "notice"])
    line = bad[: bad.index("- S44")].count("\n") + 1
    assert f"line {line}: there is no step S44" in notice.detail
    assert finish(paused).counts["done"] == 8
    assert [p.read_text() for p in paused.folder.workspace.glob("plan.md.rejected-*")] == [bad]
    assert paused.folder.plan.read_text() == good


def test_a_later_question_does_not_put_earlier_answers_under_the_guidance(paused):
    guidance = paused.receipt(paused.steer("mind the valves")).id
    paused.steer("ask Who was there?")
    finish(paused)
    assert paused.preview(f"redo before #{guidance}") == "would redo 2: S01, S02"
    assert "**2 steps** under no guidance: S01–S02" in paused.report()


def test_a_withdrawn_unsteer_can_be_given_again(planned):
    id = planned.steer("skip legal")
    planned.start().wait()
    planned.unsteer(planned.unsteer(id))
    planned.unsteer(id)
    assert planned.start().wait().counts["done"] == 8


def test_a_failed_redo_leaves_no_new_question_unanswered(planned, project):
    planned.start().wait()
    (project / "docs/1.md").unlink()
    planned.steer("redo S01")
    planned.steer("ask On which day?")
    planned.start().wait()
    assert "not read" not in [cell.state for row in planned.table().rows for cell in row.cells]


def test_the_steps_stay_in_the_order_of_the_plan(paused, project):
    (project / "more.md").write_text("The pump failed again.")
    chance = random.Random(0)
    said = ["prioritize safety", "postpone ops", "prioritize S08, S05", "do legal last"] * 3
    said += ["add more.md, prioritize more", "postpone S05, prioritize S04"]
    chance.shuffle(said)
    for text in said:
        id = paused.steer(text)
        assert "guidance" not in note(paused, id)
        if chance.random() < 0.3:
            note(paused, paused.unsteer(id))
        order, skipped = paused.plan().order, paused.plan().skipped
        waiting = [step.id for step in paused.status().steps if step.state == "pending"]
        assert waiting == [id for id in order if id not in ("S01", "S02", *skipped)]


def test_plan_md_is_kept_current_on_a_file_system_without_hard_links(planned, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    planned.steer("skip marketing", at=1)
    assert planned.start().wait().status == "candidate_ready"
    assert "Revision: 2" in planned.folder.plan.read_text()
    assert not list(planned.folder.workspace.glob(".plan.md.*"))


def test_an_instruction_may_name_more_steps_than_are_read_singly(paused, monkeypatch):
    monkeypatch.setattr(steps, "_MOST_READ_SINGLY", 2)
    merged = note(paused, paused.steer("skip S02-S07"))
    assert merged == "skipped 5: S03, S04, S05, S06, S07; 1 already started: S02"
