import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.research.offline.passages import find_quote, quote

thorough = settings(max_examples=150)

WORDS = [
    "pump",
    "Seal",
    "didn’t",
    "“safe”",
    "café",
    "ﬁlter",
    "3.50",
    "well-made",
    "水泵故障",
    "Straße",
]
words = st.lists(st.sampled_from(WORDS), min_size=4, max_size=12)
gaps = st.sampled_from([" ", "  ", "\n", "\t", "\u00a0", " \n  ", "\n> "])
TYPED = str.maketrans({"’": "'", "“": '"', "”": '"', "ﬁ": "fi", "é": "e\u0301", "-": "–"})


@thorough
@given(words, st.data())
def test_a_quote_is_found_whatever_its_spacing_case_and_typography(chosen, data):
    written = chosen[0] + "".join(data.draw(gaps) + word for word in chosen[1:])
    case = data.draw(st.sampled_from([str, str.upper, str.lower]))
    claimed = case(" ".join(chosen).translate(TYPED))
    assert find_quote(f"Before: {written} (after)", claimed) == (8, 8 + len(written))


@thorough
@given(words, st.data())
def test_a_quote_with_a_word_added_or_changed_is_not_found(chosen, data):
    at = data.draw(st.integers(0, len(chosen) - 1))
    changed = [*chosen[:at], "never", *chosen[at + data.draw(st.integers(0, 1)) :]]
    assert find_quote(" ".join(chosen), " ".join(changed)) is None


@thorough
@given(
    st.lists(st.sampled_from([*WORDS, "in-\nspect", "re\u00adpair", "x-\nRay"]), min_size=4), gaps
)
def test_what_is_shown_as_a_quote_is_found_again(chosen, gap):
    text = gap.join(chosen)
    assert find_quote(text, quote(text, 0, len(text))) == (0, len(text))


@thorough
@given(st.text(), st.text(), st.text())
def test_any_span_that_is_found_holds_the_claim(before, middle, after):
    claimed = f"the pump {middle} failed twice"
    text = f"{before} {claimed} {after}"
    start, end = find_quote(text, claimed)
    assert find_quote(text[start:end], claimed) == (0, end - start)


@pytest.mark.parametrize(
    ("text", "claimed"),
    [
        ("It is unsafe to use indoors.", "safe to use indoors"),
        ("The repair cost 1500 pounds.", "The repair cost 150"),
        ("The repair cost 15.5 pounds.", "The repair cost 15"),
        ("It takes 2.5 hours to repair.", "5 hours to repair"),
        ("The dose was 10² units.", "The dose was 102 units"),
        ("It fell to -5 degrees today.", "fell to 5 degrees"),
        ("The pump did not fail today.", "The pump did … fail today"),
        ("It is a pump.", "it is a"),
        ("Extraordinary circumstances arose.", "Extraordinary circumstances"),
        ("Anything at all.", ""),
    ],
)
def test_a_quote_that_changes_the_sense_or_shows_nothing_is_not_found(text, claimed):
    assert find_quote(text, claimed) is None


def test_a_match_inside_a_word_does_not_hide_a_later_one():
    assert find_quote("unsafe to use indoors; safe to use indoors", "safe to use indoors") == (
        23,
        42,
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("the  pump\n  failed", "the pump failed"),
        ("an in-\nspection", "an inspection"),
        ("well-\nmade and well-made", "well-made and well-made"),
        ("COVID-\n19", "COVID-19"),
        ("re\u00adpair", "repair"),
        ("水泵\n坏了", "水泵坏了"),
        ("it\n> broke", "it broke"),
    ],
)
def test_a_quote_is_shown_with_its_hard_wraps_undone(text, shown):
    assert quote(text, 0, len(text)) == shown
