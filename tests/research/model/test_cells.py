"""Work by the cell: what `redo`, `drop` and `reword` pay for, and what the table shows."""

import threading
from asyncio import to_thread

import pytest

from harness import Status
from tests.models.server import HANG, Fail, researcher

OLD, NEW = "What broke?", "What was mended?"


def by_wording(seen):
    """Answer each question with the last word of its wording."""
    reply = researcher(seen)
    for entry in reply.get("answers", ()):
        wording = seen.text.partition(f"\n{entry['question']}: ")[2].partition("?")[0]
        entry["items"][0]["value"] = wording.split()[-1]
    return reply


@pytest.fixture
def run(research, server):
    """Three sources, read for three questions."""
    server.respond = by_wording
    run = research(3, ask=[OLD, "What leaked?"], jobs=1)
    run.finish()
    server.requests.clear()
    return run


def paid(server):
    """The cells that were asked for since the last look, as (source's number, question)."""
    cells = [
        (int(seen.source.strip()[-2]) + 1, q) for seen in server.readings for q in seen.questions
    ]
    server.requests.clear()
    return sorted(cells)


def column(run, id="Q2"):
    table = run.table()
    return [cell.text for cell in table.column({q.id: q for q in table.questions}[id])]


def carry_out(run, text):
    id = run.steer(text)
    assert run.finish().status == Status.CANDIDATE_READY
    assert run.verify() == []
    return id


@pytest.mark.parametrize(
    ("said", "cells"),
    [
        ("redo Q2", [(1, "Q2"), (2, "Q2"), (3, "Q2")]),
        ("redo S02 Q2", [(2, "Q2")]),
        ("重做 S02 的 Q2", [(2, "Q2")]),
        ('redo q3 for text:"number 0"', [(1, "Q3")]),
        ("redo S01 Q2 and S03 Q3", [(1, "Q2"), (3, "Q3")]),
        ("redo Q2 except S01", [(2, "Q2"), (3, "Q2")]),
        ("add a column for the station", [(1, "Q4"), (2, "Q4"), (3, "Q4")]),
        (f"reword Q2: {NEW}", [(1, "Q2"), (2, "Q2"), (3, "Q2")]),
        ("drop Q2", []),
        ("redo S01 Q9", []),
    ],
)
def test_each_instruction_pays_only_for_its_own_cells(run, server, said, cells):
    server.respond = researcher
    carry_out(run, said)
    assert paid(server) == cells


def test_progress_counts_outstanding_cells_and_old_answers_are_not_shown(run, server):
    run.steer(f"reword Q2: {NEW}")
    run.steer("ask What rusted?")
    run.steer("stop", at=0)
    stopped = run.finish()
    assert (stopped.finished, stopped.to_json()["outstanding"]) == (0, {"steps": 3, "cells": 6})
    assert column(run) == ["not read"] * 3
    assert "3 of them due for a redo or a new question (6 cells)" in run.report()
    assert run.verify() == []
    assert run.finish().finished == 3
    assert column(run) == ["mended"] * 3


def test_a_reworded_question_keeps_its_corrections(run):
    run.set("S01", "Q2", "the seal")
    carry_out(run, f"reword Q2: {NEW}")
    assert column(run) == ["the seal", "mended", "mended"]


@pytest.mark.parametrize("said", [f"reword Q2: {NEW}", "drop Q2"])
def test_unsteer_brings_the_earlier_answers_back_unpaid(run, server, said):
    id = carry_out(run, said)
    paid(server)
    run.unsteer(id)
    run.finish()
    assert (paid(server), column(run), run.verify()) == ([], ["broke"] * 3, [])


def test_unsteer_calls_off_a_redo_of_cells(run, server):
    id = run.steer("redo Q2")
    run.steer("stop", at=0)
    assert run.finish().cells_outstanding == 3
    run.unsteer(id)
    assert (run.finish().finished, paid(server)) == (3, [])


def test_a_question_that_comes_back_is_put_to_the_sources_read_without_it(run, server):
    id = run.steer("drop Q2")
    carry_out(run, "redo S02")
    assert paid(server) == [(2, "Q1"), (2, "Q3")]
    run.unsteer(id)
    run.finish()
    assert paid(server) == [(2, "Q2")]


def test_the_last_question_stays(research):
    run = research(1)
    asked = carry_out(run, f"ask {OLD}")
    dropped = carry_out(run, "drop Q1 and Q2")
    assert "Q2 is the last question" in run.instruction(dropped).merge_note
    run.unsteer(asked)
    run.finish()
    assert [question.id for question in run.plan().questions] == ["Q2"]


def test_a_failed_cell_is_tried_once_and_can_be_redone(run, server):
    server.respond = lambda seen: Fail(400) if seen.source else researcher(seen)
    carry_out(run, "redo S01 Q2")
    assert (column(run), len(run.attempts("S01"))) == (["broke"] * 3, 2)
    assert "1 with gaps" in run.report()
    server.respond = by_wording
    carry_out(run, "redo S01 Q2")
    assert "Complete: 3 of 3" in run.report()


def test_a_step_in_flight_is_asked_again_under_the_new_wording(research, server, until):
    merged = threading.Event()

    async def slowly(seen):
        await to_thread(merged.wait, 60)
        return by_wording(seen)

    server.respond = slowly
    run = research(1, ask=[OLD]).start()
    until(lambda: server.readings)
    id = run.steer(f"reword Q2: {NEW}")
    until(lambda: not run.instruction(id).queued)
    merged.set()
    run.wait()
    assert (paid(server), column(run)) == ([(1, "Q1"), (1, "Q2"), (1, "Q2")], ["mended"])


def test_a_kill_loses_only_the_cell_in_flight(run, server, until):
    server.respond = lambda seen: HANG if len(server.readings) == 2 else by_wording(seen)
    run.steer("redo Q2")
    run.detach()
    until(lambda: len(server.readings) == 2)
    run.kill()
    assert run.status().outstanding == {"S02": ("Q2",), "S03": ("Q2",)}
    paid(server)
    server.respond = by_wording
    run.finish()
    assert paid(server) == [(2, "Q2"), (3, "Q2")]


def test_a_question_changed_in_the_plan_file_is_reworded(run, server):
    run.folder.plan.write_text(run.folder.plan.read_text().replace(OLD, NEW))
    run.finish()
    assert [question.id for question in run.plan().questions] == ["Q1", "Q2", "Q3"]
    assert column(run) == ["mended"] * 3
