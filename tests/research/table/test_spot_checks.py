import io
import math
import random
import zipfile

import openpyxl
import pytest

from harness import UsageError
from harness.journal.database import connect
from harness.research.model.examples import Examples
from harness.research.table.accuracy import lower_bound

SIGNED = "When was the lease signed? [date]"
SENTENCE = (
    "29 of 30 cells drawn at random were right:"
    " at least 85% of this column is, with 95% confidence."
)


def lease(year):
    return f"The lease was signed on 13 May {year}.\n\nThe keys came on 13 June {year}.\n"


@pytest.fixture
def run(research):
    """Thirty-six leases and four sources that say nothing."""
    sources = {f"{year}.txt": lease(year) for year in range(1980, 2016)}
    sources |= {f"z{number}.txt": f"Tomatoes want sun {number}." for number in range(4)}
    run = research(SIGNED, sources, ask=["Did the keys come?"])
    assert run.start().wait().status == "candidate_ready"
    return run


def accuracy(run):
    [column] = run.status().accuracy
    return column


def outside(run):
    return sorted(set(run.select("all")) - set(run.select("sampled")))


def test_a_complete_sample_gives_its_bound_in_status_the_report_and_the_workbook(run):
    drawn = run.spot_check("Q1")
    assert sorted(drawn.steps) == sorted(run.select("sampled"))
    run.set(drawn.steps[0], "Q1", "1 April 1950")
    assert run.confirm("sampled").count == 29
    [entry] = run.status().to_json()["accuracy"]
    assert [entry[key] for key in ("question", "sampled", "reviewed", "right")] == [
        "Q1",
        30,
        30,
        29,
    ]
    assert entry["lower"] == pytest.approx(0.8514, abs=1e-4)
    assert SENTENCE in run.folder.report.read_text()
    with zipfile.ZipFile(io.BytesIO(run.export("xlsx"))) as book:
        assert any(SENTENCE.encode() in book.read(name) for name in book.namelist())
    assert run.verify() == []


def test_blanks_are_drawn_and_reviewed_or_excluded_cells_are_not(run):
    run.confirm("S01", "Q1")
    run.exclude("S02", "a draft")
    assert sorted(run.spot_check("Q1", 100).steps) == run.select("S03-S40")


def test_an_unfinished_sample_gives_no_bound(run):
    drawn = run.spot_check("Q1", 5)
    assert "0 of 5 cells drawn at random reviewed" in run.folder.report.read_text()
    assert run.verify() == []
    for step in drawn.steps[:4]:
        run.confirm(step, "Q1")
    assert (accuracy(run).reviewed, accuracy(run).lower) == (4, None)
    assert "confidence" not in run.folder.report.read_text()


def test_a_cell_is_judged_against_what_it_said_at_the_draw(run):
    run.spot_check("Q1", 40)
    run.set("S01", "Q1", "13 May 1980")
    run.set("S40", "Q1", none=True)
    assert (accuracy(run).reviewed, accuracy(run).right) == (2, 2)
    run.set("S02", "Q1", "13 June 1981")
    run.confirm("S02", "Q1")
    run.set("S03", "Q1", "13 May 1982", caveat="if the bank agrees")
    run.set("S04", "Q1", none=True)
    run.set("S39", "Q1", "1 May 1999")
    run.exclude("S05", "it would spoil the score")
    assert (accuracy(run).reviewed, accuracy(run).right) == (7, 2)
    run.unset("S02", "Q1")
    assert (accuracy(run).reviewed, accuracy(run).lapsed) == (6, False)


def test_an_unfinished_sample_cannot_be_swapped_for_another(run):
    drawn = run.spot_check("Q1", 10)
    assert run.spot_check("Q1") == run.spot_check("Q1", 10) == drawn
    with pytest.raises(UsageError, match="unfinished sample of 10 cells"):
        run.spot_check("Q1", 11)


def test_a_later_sample_names_the_earlier_scores_which_nothing_can_mend(run):
    first = run.spot_check("Q1", 5)
    run.set(first.steps[0], "Q1", "1 April 1950")
    run.confirm("sampled")
    assert not set(first.steps) & set(run.spot_check("Q1", 5).steps)
    run.confirm("sampled")
    run.unset(first.steps[0], "Q1")
    run.confirm(first.steps[0], "Q1")
    assert "sample 2 of the column. Earlier: 4 of 5 right." in run.folder.report.read_text()


def test_a_sample_does_not_end_its_own_bound_by_teaching(run, events):
    def shown_to_a_model():
        db = connect(run.folder.database)
        try:
            return Examples().latest(db, run.plan().questions, "")["Q1"]
        finally:
            db.close()

    run.confirm("z*", "Q1")
    run.start().wait()
    before, taught = shown_to_a_model(), len(events(run, "column_taught"))
    *most, last = run.spot_check("Q1", 12).steps
    for step in most:
        run.set(step, "Q1", f"13 June {1979 + int(step[1:])}")
    run.start().wait()
    assert (len(events(run, "column_taught")), shown_to_a_model()) == (taught, before)
    assert accuracy(run).is_open
    run.confirm(last, "Q1")
    assert accuracy(run).lower is not None and shown_to_a_model() != before
    run.start().wait()
    assert len(events(run, "column_taught")) == taught
    assert accuracy(run).sentence in run.folder.report.read_text() and not accuracy(run).lapsed
    other = outside(run)[0]
    run.set(other, "Q1", f"13 June {1979 + int(other[1:])}")
    run.start().wait()
    assert events(run, "column_taught")[-1].changed
    assert (accuracy(run).lapsed, accuracy(run).lower) == (True, None)


@pytest.mark.parametrize("instruction", ["redo Q1", "redo S01"])
def test_a_bound_lapses_when_its_column_is_worked_out_again(run, instruction):
    run.spot_check("Q1")
    run.confirm("sampled")
    run.steer(instruction)
    run.start().wait()
    assert (accuracy(run).lapsed, accuracy(run).lower) == (True, None)
    report = run.folder.report.read_text()
    assert "has lapsed" in report and "confidence" not in report
    assert run.verify() == []


def test_a_bound_lapses_when_its_question_is_reworded(run):
    run.spot_check("Q1")
    run.confirm("sampled")
    run.folder.plan.write_text(run.folder.plan.read_text().replace("signed? [", "ended? ["))
    run.start().wait()
    assert accuracy(run).lapsed


def test_a_bound_lapses_when_a_source_is_seen_to_have_changed(run, project):
    run.spot_check("Q1")
    run.confirm("sampled")
    (project / "docs" / "1990.txt").write_text(lease(1890))
    run.start().wait()
    assert accuracy(run).lapsed
    with pytest.raises(UsageError, match="--refresh"):
        run.spot_check("Q1")


def test_work_on_another_column_leaves_the_bound(run):
    run.spot_check("Q1")
    run.confirm("sampled")
    run.steer("redo Q2")
    run.start().wait()
    assert accuracy(run).lower == pytest.approx(0.05 ** (1 / 30))


def test_a_row_that_could_not_be_drawn_ends_the_bound_by_joining_the_column(run):
    run.exclude("S01", "a draft")
    run.spot_check("Q1")
    run.confirm("sampled")
    run.include("S01")
    assert accuracy(run).lapsed


def test_rows_excluded_after_the_draw_may_have_been_the_right_ones(run):
    run.spot_check("Q1")
    run.confirm("sampled")
    for step in outside(run)[:5]:
        run.exclude(step, "a draft")
    assert accuracy(run).lower == pytest.approx((0.05 ** (1 / 30) * 40 - 5) / 35)


def test_the_sentence_says_that_it_leaves_out_unread_cells(research):
    run = research(SIGNED, {"a.txt": lease(2001), "b.txt": lease(2002), "c.txt": b"\0\1\2" * 99})
    run.start().wait()
    run.spot_check("Q1", 1)
    run.confirm("sampled")
    assert accuracy(run).sentence.endswith("confidence, leaving out 1 cell not read.")
    run.spot_check("Q1")
    run.confirm("sampled")
    assert "whole column, leaving out 1 cell not read." in accuracy(run).sentence
    with pytest.raises(UsageError, match="no cell that is read and unreviewed"):
        run.spot_check("Q1")


@pytest.mark.parametrize("size", [0, -1, 1001])
def test_a_size_past_the_limits_is_refused(run, size):
    with pytest.raises(UsageError, match="from 1 to 1,000"):
        run.spot_check("Q1", size)


def test_the_bound_agrees_with_its_closed_forms():
    assert lower_bound(0, 30) == 0
    assert lower_bound(1, 30) == pytest.approx(1 - 0.95 ** (1 / 30), abs=1e-8)
    assert lower_bound(1000, 1000) == pytest.approx(0.05 ** (1 / 1000), abs=1e-8)
    assert lower_bound(500, 1000) == pytest.approx(0.4735, abs=1e-4)


def test_by_simulation_the_bound_holds_95_times_in_100():
    """docs/figures.md has what this prints."""
    chance, draws, held = random.Random(0), 2000, {}
    for cells in (60, 5000):
        for percent in (50, 70, 80, 85, 90, 95):
            right = cells * percent // 100
            samples = (chance.sample(range(cells), 30) for _ in range(draws))
            bounds = (lower_bound(sum(cell < right for cell in each), 30) for each in samples)
            held[cells, percent] = sum(bound <= right / cells for bound in bounds) / draws
    print(held, sum(held.values()) / len(held))
    assert min(held.values()) >= 0.95


@pytest.mark.parametrize(("cells", "size"), [(31, 30), (60, 30), (200, 5), (500, 100), (5000, 30)])
def test_the_exact_chance_of_a_false_bound_is_at_most_5_in_100(cells, size):
    for right in range(cells + 1):
        too_high = [k for k in range(size + 1) if lower_bound(k, size) > right / cells]
        samples = sum(math.comb(right, k) * math.comb(cells - right, size - k) for k in too_high)
        assert samples / math.comb(cells, size) <= 0.05


def test_a_draw_of_every_cell_is_a_review_of_the_column_and_no_estimate(run):
    run.spot_check("Q1", 40)
    run.set("S01", "Q1", "1 April 1950")
    run.confirm("sampled")
    run.confirm("S02", "Q2")
    assert accuracy(run).sentence == (
        "39 of 40 cells drawn at random were right. The rest were corrected or excluded."
        " A person has now reviewed the whole column."
    )
    unchecked = "No spot check. A person has reviewed 1 of 40 cells."
    assert unchecked in run.report()
    summary = openpyxl.load_workbook(io.BytesIO(run.export("xlsx")))["Summary"]
    assert [cell.value for cell in summary["D"][-2:]] == [accuracy(run).sentence, unchecked]
