import json

import pytest

from harness import UsageError
from harness.api.screen import defer_report

QUESTIONS = ["How long is the term? [duration]", "What is the rent? [money]", "Who signs? [names]"]
ROWS = {
    "S01": ("1 March 2021", "2 years", "950 EUR", ["Nike, Inc.", "Ada Brook"]),
    "S02": ("2019-12-31", "18 months", "$1,200", ["Ada Brook"]),
    "S03": ("2020-01-01", "24 months", "10000 EUR", ["Cy Dunn"]),
}


@pytest.fixture
def run(research):
    """Three rows that a person has filled, and a fourth that is blank."""
    sources = {f"{name}.txt": "Zebras graze." for name in "abcd"}
    run = research("When does it start? [date]", sources, ask=QUESTIONS)
    run.start().wait()
    defer_report(run)
    for step, values in ROWS.items():
        for number, value in enumerate(values, 1):
            run.set(step, f"Q{number}", value)
    return run


def ids(table):
    return " ".join(row.step.id for row in table.rows)


def test_rows_are_filtered_by_the_type_of_their_values(run):
    expected = {
        "Q1>=2020-01-01": "S01 S03",
        "q1 < January 1, 2020": "S02",
        "Q2>18 months": "S01 S03",
        "Q2=2 years": "S01 S03",
        "Q2!=2 years": "S02 S04",
        "Q3>1,000": "S02 S03",
        "Q3>1,000 EUR": "S03",
        "Q4=Nike, Inc.": "S01",
        "Q4=ada brook": "S01 S02",
        "Q1=not mentioned": "S04",
        "unreviewed": "S04",
        "unsure": "",
        "S02-S04": "S02 S03 S04",
    }
    assert {selector: ids(run.table(selector)) for selector in expected} == expected
    assert ids(run.table(["Q2>18 months", "Q1>2020-06-01"])) == "S01"


def test_a_filter_that_cannot_be_meant_names_its_cause(run):
    causes = {
        "Q1>soon": "write it like 2014-05-20",
        "Q9=x": "no question “Q9”",
        "Q4>Ada": "no date, duration, number or money",
        "nowhere": "no step matches",
    }
    for selector, cause in causes.items():
        with pytest.raises(UsageError, match=cause):
            run.table(selector)


def test_rows_sort_by_type_with_blanks_last(run):
    assert ids(run.table(sort="Q1")) == "S02 S03 S01 S04"
    assert ids(run.table(sort="-Q1")) == "S01 S03 S02 S04"
    assert ids(run.table(sort="Q3")) == "S01 S03 S02 S04"


def test_equal_values_are_counted_together_and_excluded_rows_are_not(run):
    assert [(c.value, c.count) for c in run.count("Q2")] == [("2 years", 2), ("18 months", 1)]
    run.exclude("S01", "a draft")
    assert [(c.value, c.count) for c in run.count("Q4")] == [("Ada Brook", 1), ("Cy Dunn", 1)]
    assert ids(run.table("excluded")) == "S01"


def test_an_instruction_takes_the_same_selectors(run):
    assert run.preview("redo Q2>18 months") == "would redo 2: S01, S03"
    assert "no step matches" in run.preview("redo Q1>soon")


def test_the_command_prints_cells_counts_and_a_table(run, cockpit):
    def lines(*args):
        return [json.loads(line) for line in cockpit("table", "--json", *args).stdout.splitlines()]

    run.exclude("S03", "a draft")
    cells = lines("--sort", "-Q1")
    assert [cell["step"] for cell in cells[::4]] == ["S01", "S02", "S04"]
    wanted = {"question": "Q1", "values": ["2021-03-01"], "state": "found", "by": "person"}
    assert cells[0].items() >= wanted.items()
    assert (cells[-1]["state"], cells[-1]["values"]) == ("not_mentioned", [])
    assert lines("--count", "Q4")[0] == {"value": "Ada Brook", "count": 2, "unsure": 0}
    assert "✓ Nike, Inc.; Ada Brook" in cockpit("table").stdout
