import re
from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Step, StepState
from harness.core.plan import Operation, PlanChange, Revision, fold
from harness.steering import planfile
from harness.steering.grammar import parse
from harness.steering.merge import merge
from harness.steering.selectors import Names, Selector
from harness.steering.situation import Situation

thorough = settings(max_examples=150)
STEPS = [
    Step("S01", "docs/ops/pump.md", "Pump log", ("ops",), StepState.DONE),
    Step("S02", "docs/ops/valve.pdf", "Valve check", ("safety",)),
    Step("S03", "docs/ads/spring.md", "Spring campaign", ("marketing",)),
    Step("S04", "docs/ads/a [1].md", "安全演练", ("safety",)),
    Step("S05", "docs/law.txt", "Terms"),
]
IDS = tuple(step.id for step in STEPS)
FIRST = Revision(
    1, 0, (PlanChange("goal", text="Why?"), PlanChange("ask", text="Why?"), PlanChange("add", IDS))
)


def names_steps(phrase):
    return bool(Selector.over(STEPS, {}).match(phrase))


def steer(*instructions, revisions=(FIRST,)):
    revisions, note = list(revisions), ""
    for said in instructions:
        skipped, number = fold(revisions).skipped, len(revisions)
        steps = [s._replace(state=StepState.SKIPPED) if s.id in skipped else s for s in STEPS]
        operations = parse(said, names_steps) if isinstance(said, str) else said
        merged = merge(
            operations, Situation(revisions, Names(steps), {s.id: s for s in steps}), number
        )
        revisions.append(Revision(number + 1, number, merged.changes))
        note = merged.note
    return revisions, fold(revisions), note


@pytest.mark.parametrize(
    ("selector", "ids"),
    [
        ("s3", ["S03"]),
        ("S02-S04", ["S02", "S03", "S04"]),
        ("the safety ones", ["S02", "S04"]),
        ("ads", ["S03", "S04"]),
        ("docs/ads/", ["S03", "S04"]),
        ("*.pdf", ["S02"]),
        ("law.txt", ["S05"]),
        ('"a [1].md"', ["S04"]),
        ("campaigns", ["S03"]),
        ("演练", ["S04"]),
    ],
)
def test_a_selector_matches_ids_tags_folders_names_and_titles(selector, ids):
    assert list(steer(f"skip {selector}")[1].skipped) == ids


def test_a_selector_that_matches_nothing_becomes_guidance_and_the_receipt_says_so():
    _, plan, note = steer("only saftey")
    assert not plan.skipped
    assert list(plan.guidance) == ["only saftey"]
    assert "no step matches “saftey”" in note


def test_a_finished_step_is_not_skipped():
    _, plan, note = steer("skip ops")
    assert list(plan.skipped) == ["S02"]
    assert "already started: S01" in note


def test_the_later_instruction_wins():
    _, plan, _ = steer("skip safety", "prioritize S04")
    assert list(plan.skipped) == ["S02"]
    assert plan.order[0] == "S04"


@pytest.mark.parametrize(
    ("said", "skipped"),
    [
        ("safety first, skip the rest", ["S03", "S05"]),
        ("prioritize safety and drop everything else", ["S03", "S05"]),
        ("don't skip safety, skip everything else", ["S03", "S05"]),
        ("keep safety, skip the rest", ["S03", "S05"]),
        ("Focus on safety. Ignore the rest.", ["S03", "S05"]),
        ("先看 safety，其余跳过", ["S03", "S05"]),
        ("除了 safety，其余都跳过", ["S03", "S05"]),
        ("skip everything but safety", ["S03", "S05"]),
        ("skip the rest", ["S02", "S03", "S04", "S05"]),
        ("what broke matters most, skip the rest", []),
        ("safety and marketing only", ["S05"]),
        ("only safety and marketting", []),
        ("marketing 和 terms 跳过", ["S03", "S05"]),
        ("skip marketing, then safety", ["S03"]),
        ("drop marketing, safety please", ["S03"]),
        ("skip marketing and do safety", ["S03"]),
        ("don't read everything", []),
        ("不用看所有文件", []),
        ("ignore all that", []),
        ("do not pause, stop or skip marketing", []),
        ("skip ads/, and keep safety", ["S03"]),
        ("only marketing, and keep safety", ["S05"]),
        ("skip ads/ but keep ads/sprng.md", []),
        ("skip everything but keep saftey", []),
        ("safety first, don't miss terms, skip the rest", []),
        ("keep saftey, skip the rest", []),
        ("skip ads/ - not safety", []),
        ("skip ads/ and terms if they are long", []),
        ("skip ads/, but only if they are long", []),
        ("if it is long, use less, and skip ads/", []),
        ("skip ads/ because they are old", ["S03", "S04"]),
        ("skip ads/ (they are old)", ["S03", "S04"]),
        ("skip ads/ - keep the docstrings", ["S03", "S04"]),
        ("skip ads/ while keeping the docstrings", ["S03", "S04"]),
        ("skip ads/, and if a name is public, keep it", ["S03", "S04"]),
        ("skip ads/ and keep the comments where they help", ["S03", "S04"]),
        ("keep the comments where they help, and skip ads/", ["S03", "S04"]),
        ("跳过 ads/，保留注释", ["S03", "S04"]),
    ],
)
def test_only_what_was_meant_is_skipped(said, skipped):
    assert sorted(steer(said)[1].skipped) == skipped


@pytest.mark.parametrize(
    "guidance",
    ["keep the docstrings", "use type hints", "be brief", "alphabetise the imports", "don't shout"],
)
@pytest.mark.parametrize(
    "command",
    [
        "skip ads/",
        "skip ads/ and terms",
        "only safety",
        "terms first",
        "postpone safety",
        "skip all except safety",
        "safety first, skip the rest",
    ],
)
def test_a_command_and_guidance_in_one_sentence_both_hold(command, guidance):
    alone = steer(command)[1]
    joints = (", and ", " and ", ", ", " but ", "; ")
    for said in (j.join(pair) for j in joints for pair in permutations((command, guidance))):
        plan = steer(said)[1]
        assert (plan.order, plan.skipped) == (alone.order, alone.skipped), said
        assert list(plan.guidance) == [guidance], said


instructions = st.lists(
    st.builds(
        "{} {}".format,
        st.sampled_from(["skip", "unskip", "only", "prioritize", "postpone", "ask", "mind the"]),
        st.sampled_from([*IDS, "safety", "ads", "everything", "nothing"])
        | st.text(min_size=1, max_size=12),
    ),
    max_size=6,
)


@thorough
@given(instructions)
def test_merging_loses_no_step_and_no_finished_work(said):
    _, plan, _ = steer(*said)
    assert sorted(plan.order) == list(IDS)
    assert "S01" not in plan.skipped
    assert plan.questions[0].text == "Why?"


@thorough
@given(instructions.filter(len))
def test_reversing_the_last_instruction_gives_the_plan_before_it(said):
    before = steer(*said[:-1])[1]
    after = steer(*said, [Operation("reverse", text=str(len(said)))])[1]
    assert replace(after, revision=before.revision) == before


@thorough
@given(instructions, st.sampled_from(["\n", "  \n", "\n\n"]))
def test_an_unedited_plan_file_reads_back_as_no_change(said, line_end):
    revisions, plan, _ = steer(*said)
    text = planfile.render(plan, STEPS, [], {})
    # A blank line within a code block would be an edit of its text.
    in_block = line_end.replace("\n\n", "\n")
    parts = re.split(r"(?ms)(^```\n.*?^```$)", text)
    text = "".join(p.replace("\n", in_block if n % 2 else line_end) for n, p in enumerate(parts))
    assert planfile.edits(text, revisions) == []


@thorough
@given(instructions, st.permutations(IDS[1:]), st.integers(0, 4))
def test_the_steps_in_an_edited_file_become_the_plan(said, shuffled, kept):
    revisions, plan, _ = steer(*said)
    wanted = ("S01", *shuffled[:kept])
    text = planfile.render(replace(plan, order=wanted, skipped={}), STEPS, [], {})
    _, plan, _ = steer(planfile.edits(text, revisions), revisions=revisions)
    assert tuple(id for id in plan.order if id not in plan.skipped) == wanted


@pytest.mark.parametrize("swaps, moves", [(3, 3), (5_000, 1)])
def test_a_long_plan_is_reordered_in_few_moves(swaps, moves):
    known = [Step(f"S{number:02}", f"{number}.txt", "") for number in range(1, 10_001)]
    order = [step.id for step in known]
    revisions = [Revision(1, 0, (PlanChange("goal", text="Why?"), PlanChange("add", tuple(order))))]
    gap = len(order) // swaps
    for at in range(0, swaps * gap, gap):
        order[at], order[at + 1] = order[at + 1], order[at]
    text = planfile.render(replace(fold(revisions), order=tuple(order)), known, [], {})
    operations = planfile.edits(text, revisions)
    changes = tuple(PlanChange("move", move.targets, move.text) for move in operations)
    assert len(operations) == moves
    assert list(fold([*revisions, Revision(2, 1, changes)]).order) == order
