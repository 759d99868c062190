"""Text that looks like markup is inert in plan.md, and reads back as it was."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.core.plan import Operation, PlanChange, Revision, fold
from harness.steering import planfile
from harness.steering.planfile import escape

PIECES = [*"\\<>[]()!`#-*+_&;:@. a1", "<b>", "<!--", "-->", "](", "[x] ", "```", "&lt;", "1. "]
markup = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
texts = markup.map(lambda text: " ".join(text.split())).filter(bool)


def planned(text):
    changes = tuple(PlanChange(verb, text=text) for verb in ("goal", "ask", "guide"))
    revisions = [Revision(1, 0, changes)]
    return revisions, planfile.render(fold(revisions), [], [], {})


def shape(file):
    """The blocks that a viewer finds, and whatever is live in them."""
    blocks = MarkdownIt().parse(file)
    spans = [span.type for block in blocks for span in block.children or ()]
    live = [type for type in spans if type in ("html_inline", "link_open", "image")]
    return [block.type for block in blocks] + live


@settings(max_examples=300)
@given(texts)
def test_markup_is_inert_and_an_edit_beside_it_changes_nothing_else(text):
    revisions, file = planned(text)
    assert shape(file) == shape(planned("plain")[1])
    assert planfile.edits(file, revisions) == []
    edited = file.replace(f"- Q1 {escape(text)}\n", f"- Q1 {escape(text)} now\n")
    assert planfile.edits(edited, revisions) == [Operation("rewrite", ("Q1",), f"{text} now")]


@pytest.mark.parametrize(
    "text",
    ["Is it <5 or >9? [yes|no]", r"keep `a_b` in *.py, C:\dir & R&D (see [1])", "#1 is -5 %"],
)
def test_ordinary_text_is_written_as_it_is(text):
    assert f"- {text}\n" in planned(text)[1]


def test_a_file_that_the_first_release_wrote_means_no_change():
    text = r"keep \<b> and <i>, [a](b) and <!-- this -->"
    revisions, file = planned(text)
    as_released = text.replace("<!--", "<!-\u200b-").replace("-->", "-\u200b->")
    assert planfile.edits(file.replace(escape(text), as_released), revisions) == []


BLOCK = [*PIECES, "\n", "\n\n", "\n    ", "\t", "  ", "\n## Steps\n", "\n```\n", "~~~"]
blocks = st.lists(st.sampled_from(BLOCK), max_size=8).map(lambda p: f"MARK{''.join(p)}\n  end")


def task_planned(goal, *guidance):
    changes = (PlanChange("goal", text=goal), *(PlanChange("guide", text=t) for t in guidance))
    revisions = [Revision(1, 0, changes)]
    return revisions, planfile.render(fold(revisions), [], [], {})


@settings(max_examples=200)
@given(blocks)
def test_several_lines_are_inert_and_keep_their_spacing_through_an_edit(text):
    revisions, file = task_planned(text, "before", text, "after")
    assert shape(file) == shape(task_planned("a\nb", "before", "a\nb", "after")[1])
    assert planfile.edits(file, revisions) == []
    trimmed = "\n".join(line.rstrip() for line in file.split("\n"))
    assert planfile.edits(trimmed, revisions) == []
    new = text.replace("MARK", "NEW")
    assert planfile.edits(file.replace("MARK", "NEW"), revisions) == [
        Operation("goal", text=new),
        Operation("unguide", text=text),
        Operation("guide", text=new),
    ]


@pytest.mark.parametrize(
    ("written", "guidance"),
    [
        ("- two  spaces\n- more", ["two  spaces", "more"]),
        ("- so:\n\n      # first\n      f(x)\n- more", ["so:\n\n    # first\n    f(x)", "more"]),
        ("- so:\n```py\n# first\n  f(x)\n```", ["so:\n```py\n# first\n  f(x)\n```"]),
        ("```\n  a\nb\n```", ["  a\nb"]),
    ],
)
def test_guidance_that_a_person_writes_keeps_its_spacing(written, guidance):
    revisions, file = task_planned("Fix it")
    edited = file.replace("## Guidance\n", f"## Guidance\n{written}\n")
    assert planfile.edits(edited, revisions) == [Operation("guide", text=t) for t in guidance]


def test_a_goal_may_gain_lines_but_wrapping_it_is_no_edit():
    revisions, file = task_planned("Fix it")
    assert planfile.edits(file.replace("> Fix it", "> Fix\n> it"), revisions) == []
    edited = file.replace("> Fix it", "> Fix it:\n>\n>     f(x)")
    assert planfile.edits(edited, revisions) == [Operation("goal", text="Fix it:\n\n    f(x)")]
