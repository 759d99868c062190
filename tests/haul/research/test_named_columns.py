"""Columns with names and instructions, the types that need a model, and a run's title."""

import io
import zipfile

import pytest

from harness import Run, Settings, UsageError
from harness.core.questions import Field, Question

COLUMNS = '''\
[[column]]
name = "Expiry"
question = "When does the term end?"
type = "date"
instructions = """Count from the <effective> date,
not the day of the café’s signing."""

[[column]]
name = "Late fee"
question = "What is the late fee?"
type = "money"
'''
INSTRUCTIONS = "Count from the <effective> date, not the day of the café’s signing."
ASKED = (
    Question(1, "When does the term end? [date]", "Expiry", INSTRUCTIONS),
    Question(2, "What is the late fee? [money]", "Late fee"),
)


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "a.txt").write_text("The term ends on 1 March 2021. The late fee is $50.")
    (tmp_path / "b.txt").write_text("The term ends on 2 May 2019. The late fee is $70.")
    made = []

    def plan(columns=COLUMNS, **given):
        data = columns if isinstance(columns, bytes) else columns.encode()
        (tmp_path / "c.toml").write_bytes(data)
        made.append(Run.research(sources="*.txt", columns="c.toml", root=tmp_path, **given))
        return made[-1]

    yield plan
    for run in made:
        run.close()


def edit(run, old, new):
    text = run.folder.plan.read_text()
    assert old in text
    run.folder.plan.write_text(text.replace(old, new))
    run.start().wait()


def test_rows_have_fields_that_are_text_unless_typed():
    question = Question(1, "Which lines? [rows: goods/service, net amount money, due date, date]")
    assert (question.type, question.wording, question.choices) == ("rows", "Which lines?", ())
    assert question.fields == (
        Field("goods/service"),
        Field("net amount", "money"),
        Field("due", "date"),
        Field("date", "date"),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_gives_the_same_columns_however_it_was_saved(plan, encoding, line_end):
    assert plan(COLUMNS.replace("\n", line_end).encode(encoding)).plan().questions == ASKED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (COLUMNS, "", r"has no \[\[column"),
        (COLUMNS, '[column]\nquestion = "Who?"', "double brackets"),
        ("[[column]]", "[[columns]]", "`columns` is unknown"),
        ('"Expiry"', "“Expiry”", "line 2.*straight quotes"),
        ('"Expiry"', "7", "column 1: `name` takes text"),
        ('"Expiry"', '"late FEE"', "Q1 is named “late FEE” already"),
        ('"Expiry"', '"Q2"', "cannot be a number or an id"),
        ("Expiry", "x" * 41, "at most 40"),
        ("instructions", "instruction", "column 1: `instruction` is unknown"),
        ('"What is the late fee?"', '""', "column 2: it has no `question`"),
        ("late fee?", "late fee? [date]", "`type` gives another"),
        ('"money"', '"cash"', "no type “cash”"),
        ('"money"', '"rows"', "rows need their fields"),
        ('"money"', '"rows: a, A money"', "same name"),
        ('"money"', '"list"', r"Q2 .* \[list\] needs a model"),
        ('"money"', '"rows: a, b"', r"\[rows\] needs a model"),
        pytest.param("\n\n", "\n" * 2**20, "larger than 1 MB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_makes_no_run(plan, tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        plan(COLUMNS.replace(old, new))
    assert Run.folders(tmp_path) == []


def test_no_question_is_the_goal_of_the_others(plan):
    untitled, titled = plan().plan(), plan(title="Leases").plan()
    assert (untitled.goal, untitled.title) == ("Expiry · Late fee", "")
    assert untitled.purpose == "Answer each question from the sources."
    assert titled.goal == titled.title == titled.purpose == "Leases"


def test_an_edited_goal_becomes_the_title_and_changes_no_question(plan):
    edit(run := plan(), "> Expiry · Late fee", "> Leases")
    assert (run.plan().title, run.plan().questions) == ("Leases", ASKED)


def test_names_and_instructions_survive_rewording_and_resuming(plan):
    edit(run := plan(), "What is the late fee?", "What is the fee?")
    run.steer("reword Expiry: When is the end? [date]")
    with Run.open(run.folder.path) as again:
        again.start().wait()
        assert again.plan().questions == (
            Question(1, "When is the end? [date]", "Expiry", INSTRUCTIONS),
            Question(2, "What is the fee? [money]", "Late fee"),
        )


def test_new_instructions_reopen_a_column_and_a_new_name_does_not(plan):
    (run := plan()).start().wait()
    edit(run, "Q2: Late fee", "Q2: Fee\n- Instructions for Q2: Gross.")
    edit(run, "Q1: Expiry", "Q1: End")
    now = run.plan()
    assert [(q.name, q.instructions) for q in now.questions] == [
        ("End", INSTRUCTIONS),
        ("Fee", "Gross."),
    ]
    assert now.outstanding("S01", [1]) == ("Q2",)


def test_a_deleted_question_leaves_its_details_to_no_other(plan):
    edit(run := plan(), "- Q2 What is the late fee? [money]\n", "")
    assert run.plan().questions == ASKED[:1]


def test_a_name_stands_for_the_id_in_selectors_and_commands(plan):
    (run := plan()).start().wait()
    assert [row.step.id for row in run.table(["late fee > 60"]).rows] == ["S02"]
    assert [row.step.id for row in run.table(sort="Expiry").rows] == ["S02", "S01"]
    for command in ("redo {}", "redo S01 {}", "redo {} for S02", "drop {}", "redo {}>60"):
        assert run.preview(command.format("Late fee")) == run.preview(command.format("Q2"))
    run.steer(guidance := "Treat a late fee = 0 as none")
    run.start().wait()
    assert list(run.plan().guidance) == [guidance]


@pytest.mark.parametrize("text", ["ask Which fees? [list]", "reword Q2: Fees? [rows: a, b]"])
def test_offline_a_later_list_is_refused_and_the_receipt_says_why(plan, text):
    (run := plan()).steer(text)
    run.start().wait()
    assert run.plan().questions == ASKED
    assert "needs a model" in run.folder.plan.read_text()


@pytest.mark.parametrize("format", ["md", "html", "csv", "xlsx", "docx"])
def test_every_export_heads_a_column_with_its_name(plan, format):
    (run := plan(COLUMNS.replace("Expiry", "Sunset"), title="Leases")).start().wait()
    file = io.BytesIO(data := run.export(format, table=format == "csv"))
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as parts:
            data = b"".join(map(parts.read, parts.namelist()))
    assert (b"Q1: Sunset" if format == "csv" else b"Q1. Sunset") in data
    assert run.verify() == []


def test_a_run_with_a_list_cannot_go_offline(plan):
    run = plan(ask="Which fees? [list]", settings=Settings(model="ollama:any"))
    assert "would ask" in run.preview("ask Which duties? [list]")
    with pytest.raises(UsageError, match=r"Q3 .* needs a model"):
        run.configure(model=None)
