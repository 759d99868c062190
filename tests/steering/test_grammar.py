import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.steering.grammar import parse


def read(text):
    return [(op.verb, *op.targets) if op.targets else (op.verb, op.text) for op in parse(text)]


@pytest.mark.parametrize(
    "text",
    [
        "prioritize safety, skip marketing",
        "Prioritise safety and skip marketing.",
        "do safety first; ignore marketing",
        "prioritize safety\nskip marketing",
        "  prioritize\tsafety ,  skip marketing  ",
        "优先 safety、跳过 marketing",
        "请先看safety，然后跳过marketing吧。",
        "safety 优先，marketing 不用看",
    ],
)
def test_the_same_instruction_in_many_wordings(text):
    assert read(text) == [("prioritize", "safety"), ("skip", "marketing")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("skip S03, S04 and legal", [("skip", "S03", "S04", "legal")]),
        ("only safety", [("only", "safety")]),
        ("只看 safety", [("only", "safety")]),
        ("redo failed", [("redo", "failed")]),
        ("redo before #2", [("redo", "before #2")]),
        ("skip Q1=yes", [("skip", "Q1=yes")]),
        ('only text:"force majeure"', [("only", 'text:"force majeure"')]),
        ("add more/notes.md", [("add", "more/notes.md")]),
        ("add https://example.org/a,b?c=d", [("add", "https://example.org/a,b?c=d")]),
        ("ask Who paid, and when?", [("ask", "Who paid, and when?")]),
        ("redo Q2", [("reask", "Q2")]),
        ("redo S07, S08 Q2 and Q3", [("reask", "S07", "S08", "Q2", "Q3")]),
        ("redo Q1=yes Q2", [("reask", "Q1=yes", "Q2")]),
        ("redo Q1 = yes", [("redo", "Q1 = yes")]),
        ("drop Q2, Q3", [("drop", "Q2", "Q3")]),
        ("删除 Q2", [("drop", "Q2")]),
        ("skip Q2", [("skip", "Q2")]),
        ("reword q2: Who paid, and when?", [("reword", "Q2")]),
        ("把 Q2 改成：谁付款？", [("reword", "Q2")]),
        ("Please add a column for the term, in years.", [("ask", "the term, in years")]),
        ("加一列：签署日期", [("ask", "签署日期")]),
        ("添加一个签署日期列", [("ask", "签署日期")]),
        ("add column.md", [("add", "column.md")]),
        ("添加列表.md", [("add", "列表.md")]),
        ("leave legal for last", [("postpone", "legal")]),
        ("stop", [("stop", "stop")]),
        ("this isn't working, stop", [("guide", "this isn't working"), ("stop", "stop")]),
        ("暂停", [("pause", "暂停")]),
        ("stop using jargon", [("guide", "stop using jargon")]),
        ("Dates matter. So do names.", [("guide", "Dates matter. So do names.")]),
    ],
)
def test_each_operation_is_read(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "don't skip marketing",
        "Don’t skip marketing, please",
        "never drop marketing",
        "do not skip or drop marketing",
        "不要跳过 marketing",
        "别把 marketing 去掉",
        "if it is long, skip marketing",
        "don't stop",
        "do not pause, stop or skip marketing",
        "Find why customers cancel or stop",
        "do safety, then stop",
        "safety first, then stop",
        "看完 safety 再停",
    ],
)
def test_a_negated_or_conditional_instruction_skips_and_stops_nothing(text):
    assert not {op.verb for op in parse(text)} & {"skip", "only", "stop"}


def test_an_exception_is_kept_apart_from_what_is_skipped():
    [operation] = parse("skip everything except safety")
    assert (operation.targets, operation.but) == (("everything",), ("safety",))


WORDS = "skip only first don't and , . ; 优先 跳过 不要 、 safety S01 ask except \" text: #1 \n"


@settings(max_examples=300)
@given(st.text() | st.lists(st.sampled_from(WORDS.split(" ")), max_size=12).map(" ".join))
def test_whatever_is_typed_becomes_at_least_one_operation(text):
    operations = parse(text)
    assert operations
    assert all(op.targets or op.text or not text.strip() for op in operations)


@pytest.mark.parametrize(
    "text",
    [
        "Add hints like this:\n    def f(x: int):\n        continue",
        "Be brief.\n```sh\nstop\n\nskip all\n```\nAs  above.",
        "keep  two  spaces",
    ],
)
def test_guidance_stays_as_typed_and_an_example_holds_no_command(text):
    assert [(op.verb, op.text) for op in parse(text)] == [("guide", text)]
    around = parse(f"skip a\nguide: {text}\nredo b")
    assert [op.verb for op in around] == ["skip", "guide", "redo"]
    assert around[1].text == text


def test_guidance_beside_a_command_keeps_its_spaces():
    assert parse("skip a; write `x  = 1`")[-1].text == "write `x  = 1`"


def test_lines_that_are_only_worded_like_commands_stay_one_text():
    text = "Add a test for each branch.\nOnly use the  standard library.\n\nThanks."
    assert [(op.verb, op.text) for op in parse(text, lambda _: False)] == [("guide", text)]
    assert [op.verb for op in parse("add more/\nskip ads", lambda _: False)] == ["add", "skip"]
