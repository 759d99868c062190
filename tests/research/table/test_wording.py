"""A cell reads the same wherever it is shown."""

import csv
import io

import pytest


def test_the_command_the_report_and_the_csv_agree(research, cockpit):
    docs = {"a.md": "The lease starts on 20 May 2014.\n", "b.md": "Lunch is served.\n"}
    run = research("When does the lease start?", docs)
    run.start().wait()
    run.confirm("S01")
    _, *rows = csv.reader(io.StringIO(run.report("csv", table=True)))
    assert [row[3] for row in rows] == ["2014-05-20", "no matching passage"]
    printed, report = cockpit("table").stdout, run.report()
    assert "✓ 2014-05-20" in printed and "no matching passage" in printed
    assert "**2014-05-20** [F" in report and "*(confirmed)*" in report
    assert "| S02 | b.md | done | *no matching passage* |" in report


@pytest.mark.parametrize("question", ["Why did the pump fail?", "When did the pump fail?"])
def test_an_offline_passage_is_matched_until_a_person_confirms_it(research, cockpit, question):
    said = "The pump failed because its seal had worn through."
    run = research(question, {"a.md": said, "b.md": "Lunch is served.\n"})
    run.start().wait()

    def rows(selector):
        return [row.step.id for row in run.table([selector]).rows]

    assert next(run.table().to_json())["state"] == "matched"
    assert rows("matched") == rows("Q1=matched") == rows("Q1=mentioned") == ["S01"]
    assert rows("Q1=found") == rows("unsure") == []
    assert f"~ {said}" in cockpit("table").stdout
    assert f"{said} (matched)" in run.report("csv", table=True)
    assert "*(matched)*" in run.report() and "a matching passage in 1" in run.report()

    run.confirm("S01")
    assert (rows("Q1=found"), rows("Q1=matched")) == (["S01"], [])
