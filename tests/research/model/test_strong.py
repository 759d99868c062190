"""A cheap model for all, and a strong one for the cells that it left in doubt."""

import csv
import io
import json

import openpyxl
import pytest

from cockpit.tui.table.cells import standing
from harness import Status
from tests.models.server import researcher

CHEAP, STRONG = "openai:cheap", "openai:strong"
UNSURE = [(1, "Q2"), (2, "Q1"), (2, "Q3")]
UNSUPPORTED = (4, "Q1")


def row_of(seen):
    return int(seen.source.strip()[-2]) + 1


def doubting(seen):
    """The cheap model is unsure of some cells and all of S03, and cites nothing for one."""
    reply = researcher(seen)
    for entry in reply.get("answers", ()) if seen.body["model"] == "cheap" else ():
        cell, [item] = (row_of(seen), entry["question"]), entry["items"]
        item["near"] = cell in UNSURE or cell[0] == 3
        if cell == UNSUPPORTED:
            item["cites"] = []
    return reply


@pytest.fixture
def run(research, server):
    server.respond = doubting
    run = research(4, ask=["What broke?", "What leaked?"], model=CHEAP)
    run.finish()
    run.confirm("S03", "Q1")
    run.set("S03", "Q2", "the seal")
    run.confirm("S03", "Q3")
    return run


def with_the_strong_model(run, server, instruction):
    """Carry out the instruction, and return the row and the questions of each reading."""
    server.requests.clear()
    run.steer(instruction)
    run.configure(model=STRONG, base_url=server.url)
    assert run.finish().status == Status.CANDIDATE_READY
    assert run.verify() == []
    assert not run.plan().guidance
    return sorted((row_of(seen), *seen.questions) for seen in server.readings)


def test_only_the_unsure_cells_are_read_again_and_each_names_its_model(run, server):
    before = run.table().rows[2].cells
    assert with_the_strong_model(run, server, "redo unsure") == [(1, "Q2"), (2, "Q1", "Q3")]
    table = run.table()
    assert table.rows[2].cells == before
    models = [[CHEAP, STRONG, CHEAP], [STRONG, CHEAP, STRONG], [CHEAP, "", CHEAP], [CHEAP] * 3]
    each = [model for row in models for model in row]
    assert [[cell.model for cell in row.cells] for row in table.rows] == models
    assert [cell["model"] for cell in table.to_json()] == each
    assert f"by {STRONG}" in standing(table.rows[0], table.rows[0].cells[1]).plain

    _, *rows = csv.reader(io.StringIO(run.report("csv", table=True)))
    assert [name for row in rows for name in row[-3:]] == [m or "a person" for m in each]
    evidence = openpyxl.load_workbook(io.BytesIO(run.export("xlsx")))["Evidence"]
    assert sum(STRONG in row for row in evidence.values) == len(UNSURE)
    findings = map(json.loads, run.report("jsonl").splitlines())
    strong = [(int(f["step"][1:]), f["question"]) for f in findings if f["model"] == STRONG]
    assert sorted(strong) == UNSURE
    for format in ("md", "html"):
        assert f"Given by {STRONG}: S01 Q2, S02 Q1, S02 Q3." in run.report(format)

    assert with_the_strong_model(run, server, "redo unsure") == []
    with_the_strong_model(run, server, "redo S03")
    assert [cell.model for cell in run.table().rows[2].cells] == [CHEAP, "", CHEAP]


def test_a_state_can_be_narrowed_or_joined_with_other_selectors(run):
    q1, q2, q3 = (f"would redo 1 cell of {cell}" for cell in ("Q1: S02", "Q2: S01", "Q3: S02"))
    for instruction, note in {
        "redo unsure except S02": q2,
        "redo Q3=unsure": q3,
        "redo unsure Q1": q1,
        "redo unsure, S04": f"{q1}; {q2}; {q3}; would redo 1: S04",
        "redo unsure, unsupported": f"would redo 2 cells of Q1: S02, S04; {q2}; {q3}",
        "redo matched": "no cell to redo for “matched”",
    }.items():
        assert run.preview(instruction) == note


def test_after_an_offline_run_the_model_reads_only_the_unsure_cells(research, server):
    sources = [
        "The pump failed on 3 March 2020 at station 0.\n",
        "The pump failed on some day at station 1.\n",
    ]
    run = research(sources, ask=["When did the pump fail? [date]"], model=None, base_url=None)
    run.finish()
    assert [row.cells[1].state for row in run.table().rows] == ["found", "unsure"]
    assert with_the_strong_model(run, server, "redo unsure") == [(2, "Q2")]
    assert [cell["model"] for cell in run.table().to_json()] == ["", "", "", STRONG]
