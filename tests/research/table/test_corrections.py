import json
import time
from contextlib import closing
from email.message import EmailMessage

import pytest

from harness import Run, UsageError
from harness.api.screen import defer_report
from harness.events import ColumnTaught
from harness.journal.database import connect
from harness.journal.research import corrections, rankings
from harness.research.offline import examples
from harness.research.table import findings as findings_module
from tests.models.server import Server

SIGNED = "When was the lease signed? [date]"
LEASES = {
    f"{name}.txt": f"Lease of {name}.\n\nThe lease was signed on {day} May 2014.\n\n"
    f"The keys were handed over on {day} June 2014.\n\nCats are welcome.\n"
    for day, name in enumerate(["ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew"], 13)
}


@pytest.fixture
def run(research):
    run = research(SIGNED, LEASES, ask=["Are cats welcome?"])
    assert run.start().wait().status == "candidate_ready"
    return run


def cell(run, step="S01", column=0):
    return run.row(step).cells[column]


def test_a_typed_question_gets_a_normal_value_that_rests_on_a_quote(run):
    found = cell(run)
    assert (found.state, found.values, found.by) == ("found", ("2014-05-13",), "offline")
    assert "signed on 13 May 2014" in found.findings[0].quote
    assert "2014-06-13" in [candidate.value for candidate in found.candidates]


def test_a_value_is_normalised_and_keeps_the_quote_that_was_shown(run):
    shown = cell(run).quote
    run.set("ash.txt", "Q1", "13 June 2014", note="the keys count")
    given = cell(run)
    assert (given.values, given.by, given.reviewed) == (("2014-06-13",), "person", True)
    assert (given.quote, given.quote_by, given.findings[0].value) == (shown, "offline", "")
    assert "2014-06-13 (the keys count)" in run.folder.report.read_text()
    assert "Chosen by a person" not in run.folder.report.read_text()
    assert run.verify() == []


@pytest.mark.parametrize(("column", "value"), [(0, "2016-01-01"), (1, "yes")])
def test_a_value_that_no_passage_states_keeps_the_quote_too(run, column, value):
    shown = cell(run, column=column).quote
    run.set("S01", f"Q{column + 1}", value)
    assert shown
    assert cell(run, column=column).quote == shown


def test_a_cell_that_showed_no_quote_is_given_none(run):
    run.set("S01", "Q1", none=True)
    run.set("S01", "Q1", "13 June 2014")
    assert (cell(run).values, cell(run).quote) == (("2014-06-13",), "")


def test_a_new_name_gets_only_a_shown_quote_that_names_it(research):
    text = "The parties are Acme Inc. and its bank.\n\nLunch is from Globex LLC, in the yard.\n"
    run = research("Who are the parties? [names]", {"a.txt": text})
    run.start().wait()
    run.set("S01", "Q1", "Acme Inc.", quotes="The parties are Acme Inc. and its bank.")
    run.set("S01", "Q1", ["Acme", "Globex LLC"])
    assert [len(item.findings) for item in cell(run).items] == [1, 0]


def test_the_report_says_who_chose_the_quote_under_a_typed_value(run):
    run.set("S01", "Q1", "1 April 2031")
    assert ": 2031-04-01; quote chosen by the offline search\n" in run.report()


def test_only_a_passage_that_a_person_chose_or_confirmed_is_an_example(run):
    run.set("S01", "Q1", "13 June 2014")
    run.set("S02", "Q1", "14 June 2014", quotes="The keys were handed over")
    run.set("S02", "Q1", "15 June 2014")
    run.confirm("S03", "Q1")
    run.set("S04", "Q1", caveat="never")
    with closing(connect(run.folder.database)) as db:
        taught = examples.load(db, run.plan().questions[0], corrections.LATEST)
    passages = [[each.document.text[a:b] for a, b in each.spans] for each in taught]
    assert passages == [[], ["The keys were handed over"], [cell(run, "S03").quote]]


def test_a_quote_alone_is_evidence_and_comes_first_in_the_findings(run, findings):
    run.set("S02", "Q2", quotes="lease of  BIRCH")
    first = findings(run)[0]
    assert (first["quote"], first["by"], first["step"]) == ("Lease of birch", "person", "S02")
    assert run.verify() == []


def test_none_takes_the_cells_findings_out_of_the_report(run, findings):
    run.set("S01", "Q2", none=True)
    assert cell(run, column=1).label == "not mentioned"
    assert ("S01", "Q2") not in [(row["step"], row["question"]) for row in findings(run)]
    run.unset("S01", "Q2")
    assert (cell(run, column=1).state, cell(run, column=1).reviewed) == ("matched", False)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda run: run.set("S01", "Q1", "03/04/2020"), "write it like 2014-05-20"),
        (lambda run: run.set("S01", "Q9", "x"), "there is no question “Q9”"),
        (lambda run: run.set("*.txt", "Q2", "x"), "matches 8 sources"),
        (lambda run: run.set("nowhere", "Q2", "x"), "no step matches"),
        (lambda run: run.set("S01", "Q2", quotes="Dogs are welcome"), "is not in docs/ash.txt"),
        (lambda run: run.set("S01", "Q2"), "give a value or a quote"),
        (lambda run: run.set("S01", "Q2", "x", none=True), "give a value or a quote"),
        (lambda run: run.set("S01", "Q2", "x" * 20_001), "longer than"),
        (lambda run: run.unset("S01", "Q1"), "has not been set"),
        (lambda run: run.exclude("S01", " "), "reason is empty"),
    ],
)
def test_a_wrong_correction_names_its_cause_and_changes_nothing(run, call, cause):
    before = run.table(), run.status().seq
    with pytest.raises(UsageError, match=cause):
        call(run)
    assert (run.table(), run.status().seq) == before


def test_a_confirmation_keeps_who_gave_the_value_and_the_findings_keys(run, findings):
    keys = {row["key"] for row in findings(run)}
    assert run.confirm("S01-S03", "Q1").count == 3
    assert run.confirm("S01").count == 1
    assert (cell(run).by, cell(run).reviewed, cell(run, "S04").reviewed) == ("offline", True, False)
    assert {row["key"] for row in findings(run)} == keys


def test_a_correction_outlives_a_redo_and_is_flagged_when_its_source_changes(run, project):
    run.set("S01", "Q1", "2014-06-13")
    run.steer("redo all")
    run.start().wait()
    assert (cell(run).values, cell(run).source_changed) == (("2014-06-13",), False)
    (project / "docs/ash.txt").write_text("The lease was signed on 1 April 2015.")
    run.refresh()
    assert run.start().wait().status == "candidate_ready"
    assert (cell(run).values, cell(run).source_changed) == (("2014-06-13",), True)
    assert "the source has changed since" in run.report()
    assert run.verify() == []
    run.confirm("S01", "Q1")
    assert (cell(run).by, cell(run).source_changed) == ("person", False)


def teach_the_keys(run):
    for day, step in enumerate(["S01", "S02", "S03", "S04", "S05", "S06"], 13):
        receipt = run.set(step, "Q1", f"2014-06-{day}")
    return receipt


def test_examples_teach_an_ended_run_at_its_next_resume(run):
    receipt = teach_the_keys(run)
    assert cell(run, "S08").values == ("2014-05-20",)
    run.accept()
    assert run.start().wait().status == "candidate_ready"
    assert cell(run, "S08").values == ("2014-06-20",)
    assert [(e.question, e.examples, e.changed) for e in run.taught(receipt)] == [("Q1", 6, 2)]


def test_examples_teach_a_live_run_at_once(research, until):
    run = research(SIGNED, LEASES | {"zelkova.txt": "Unread."})
    run.steer("pause", at=8)
    run.start()
    until(lambda: run.status().status == "paused")
    lessons = run.taught(teach_the_keys(run), timeout=60)
    assert isinstance(lessons[-1], ColumnTaught)
    assert cell(run, "S08").values == ("2014-06-20",)
    run.stop()
    run.wait()
    assert run.verify() == []


def test_an_excluded_source_leaves_the_counts_and_comes_back(run, findings):
    assert run.exclude("S01, S02", "never signed").count == 2
    assert run.table().tally(run.plan().questions[1]).endswith("in 6, not read 0, excluded 2")
    assert "S01" not in {row["step"] for row in findings(run)}
    assert "never signed" in run.report() and "ash.txt" not in run.report("csv", table=True)
    assert run.verify() == []
    assert run.include("S01-S08").count == 2
    assert "S01" in {row["step"] for row in findings(run)}


def test_an_unread_source_that_is_excluded_is_not_read_until_it_is_included(research):
    run = research(SIGNED, LEASES)
    run.exclude("yew", "a draft")
    assert run.start().wait().counts["skipped_by_instruction"] == 1
    run.include("yew")
    assert run.start().wait().counts["done"] == 8


def test_a_report_that_lags_behind_a_correction_is_told_and_mended(run):
    defer_report(run)
    run.set("S01", "Q2", "yes")
    assert "from before the latest corrections" in run.verify()[0]
    run.rewrite_report()
    assert run.verify() == []


def test_the_commands_correct_and_say_what_they_did(run, cockpit):
    done = cockpit("set", "ash.txt", "q1", "June 13, 2014")
    assert "S01 Q1 set by" in done.stdout and "2014-06-13" in done.stdout
    assert "cockpit resume" in done.stdout
    assert json.loads(cockpit("confirm", "S02", "--json").stdout)["cells"] == 2
    assert cockpit("exclude", "S03", "--reason", "a draft").stdout == "excluded 1 source\n"
    assert cockpit("set", "S01", "Q1", "soon").returncode == 2
    assert ": not mentioned\n" in cockpit("set", "S01", "Q1", "--none").stdout


def test_a_task_has_no_table_to_correct(project):
    with Run.task("Tidy up") as task, pytest.raises(UsageError, match="a task has no table"):
        task.confirm("all")


def test_a_correction_outlives_a_kill_and_a_change_of_model(research, until):
    run = research(SIGNED, LEASES)
    run.steer("pause", at=2)
    run.detach()
    until(lambda: run.status().status == "paused")
    run.set("S01", "Q1", "2014-06-13")
    run.kill()
    with Server() as server:
        run.configure(model="openai:stand-in", base_url=server.url, order="given")
        run.steer("redo all")
        assert run.start().wait().counts["done"] == 8
    assert (cell(run).values, cell(run).by) == (("2014-06-13",), "person")
    assert cell(run, "S02").by == "model"
    assert run.verify() == []


def test_a_persons_spelling_is_not_changed_to_another_rows(run):
    run.set("S01", "Q2", "MCDONALD")
    run.set("S02", "Q2", "McDonald")
    table = run.table()
    assert [row.cells[1].answer for row in table.rows[:2]] == ["MCDONALD", "McDonald"]


def test_a_confirmed_cell_has_no_finding_for_another_value(run):
    run.confirm("S01", "Q1")
    run.steer("reword Q1: When were the keys handed over? [date]")
    run.start().wait()
    assert cell(run, "S02").values == ("2014-06-14",)
    assert [found.value for found in run.findings("S01") if found.value] == ["2014-05-13"]
    assert run.verify() == []


def test_a_confirmed_finding_is_no_longer_unsure(research, findings):
    run = research("When did the volcano erupt? [date]", LEASES)
    run.start().wait()
    run.confirm("S01")
    assert [row["step"] for row in findings(run) if row["sure"]] == ["S01"]


def test_a_cell_that_is_set_before_its_question_is_read_is_not_flagged(run):
    run.steer("add a column for the rent")
    run.steer("stop", at=0)
    run.start().wait()
    assert cell(run, column=2).state == "not read"
    run.set("S01", "Q3", "500")
    assert not cell(run, column=2).source_changed


def test_the_report_still_lists_a_value_that_was_set_and_then_confirmed(run, project):
    run.set("S01", "Q1", "2014-06-13", note="the keys count")
    (project / "docs/ash.txt").write_text("The lease was signed on 1 April 2015.")
    run.refresh()
    run.start().wait()
    run.confirm("S01", "Q1")
    assert "2014-06-13 (the keys count)" in run.report()


def test_a_correction_that_comes_as_the_run_ends_still_teaches(run, monkeypatch):
    collect, late = findings_module.collect, [teach_the_keys]

    def collect_after_corrections(db):
        if late:
            late.pop()(run)
        collected = collect(db)
        with closing(connect(run.folder.database)) as other:
            while rankings.untaught(other):  # The teacher stores first.
                time.sleep(0.01)
        return collected

    monkeypatch.setattr(findings_module, "collect", collect_after_corrections)
    run.steer("redo S08")
    assert run.start().wait().status == "candidate_ready"
    assert cell(run, "S08").values == ("2014-06-20",)
    assert run.verify() == []


def test_a_negative_number_is_a_value_and_a_mistyped_option_is_not(run, cockpit):
    assert cockpit("set", "S01", "Q2", "-5", "-1.5 months", "--note", "-2").returncode == 0
    given = cell(run, column=1)
    assert (given.values, given.correction.note) == (("-5", "-1.5 months"), "-2")
    assert cockpit("set", "S01", "Q2", "--nnoe").returncode == 2


def test_a_matching_passage_is_matched_unless_the_question_names_its_type(research):
    run = research("Who signed the lease?", LEASES, ask=["Who signed the lease? [name]"])
    run.start().wait()
    assert [found.state for found in run.row("S01").cells] == ["matched", "unsure"]
    assert len(run.select("Q1=mentioned")) == len(run.select("Q2=mentioned")) == 8


def test_a_review_of_the_old_wording_is_flagged_and_teaches_nothing(run):
    teach_the_keys(run)
    run.steer("reword Q1: On what day was the lease signed? [date]")
    assert run.start().wait().status == "candidate_ready"
    assert (cell(run).values, cell(run).needs_review) == (("2014-06-13",), True)
    assert "the question has been reworded since" in run.report()
    assert cell(run, "S08").values == ("2014-05-20",)


def test_nothing_is_said_to_be_absent_from_a_source_that_was_read_in_part(research):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "ada@example.com", "The plan"
    mail.set_content("Please see the attachment.")
    mail.add_attachment(bytes(range(256)), "application", "octet-stream", filename="plan.dwg")
    run = research("Are cats welcome?", {"plan.eml": mail.as_bytes()})
    run.start().wait()
    assert cell(run).label == "no matching passage in the part read"
    assert "no matching passage in the part read" in run.report("csv", table=True)
    report = run.report()
    assert "**Partial: 1 of 1 source done, 1 with gaps**" in report and "plan.dwg" in report


@pytest.mark.parametrize("value", ["Kenya", "Peru", "Japan"])
def test_a_guess_keeps_its_quote_though_another_clause_has_the_new_value(research, value):
    text = (
        "Write to us in Delaware.\n\nNo export is allowed under the laws of Peru.\n\n"
        "The export permit names Chile.\n\nThe export of Delaware apples is free.\n"
        "\nHe was born in Kenya.\n"
    )
    run = research("Where is the export warehouse of the firm? [place]", {"a.txt": text})
    run.start().wait()
    guess = cell(run)
    assert guess.state == "unsure" and value not in guess.quote
    run.set("S01", "Q1", value)
    assert cell(run).quote == guess.quote
    assert cell(run).quote_origin == "quote chosen by the offline search"


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("The day of signing?", "The day of signing? [date]"),
        ("The day of signing? [text]", "The day of signing? [text]"),
        ("How long is the lease?", "How long is the lease?"),
    ],
)
def test_a_rewording_keeps_the_type_and_the_goal_follows_it(research, said, asked):
    run = research(SIGNED, {"a.txt": LEASES["ash.txt"]}, ask=["Are cats welcome?"])
    run.steer(f"reword Q1: {said}")
    run.start().wait()
    assert run.plan().questions[0].text == asked
    assert run.status().goal == f"{said.removesuffix(' [text]')} · Are cats welcome?"


def test_a_type_that_is_deleted_from_the_plan_goes(run):
    run.folder.plan.write_text(run.folder.plan.read_text().replace(" [date]", ""))
    run.start().wait()
    assert run.plan().questions[0].named_type is None
