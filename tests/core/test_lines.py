import json

from hypothesis import given
from hypothesis import strategies as st

from harness.core import text
from harness.core.text import LineMatcher

texts = st.lists(st.sampled_from([f"{letter}\n" for letter in "abcdefghijkl"]), max_size=80)


@given(texts, texts)
def test_the_quick_match_pairs_equal_lines_in_order(old, new):
    pairs = list(text._equal_lines(old, new))
    assert bool(pairs) == bool(set(old) & set(new))
    assert all(old[i] == new[j] for i, j in pairs)
    for side in (0, 1):
        places = [pair[side] for pair in pairs]
        assert places == sorted(set(places))


@given(texts, texts, st.integers(0, 80))
def test_the_quick_match_keeps_every_old_line_around_an_insertion(old, added, place):
    new = old[:place] + [line.upper() for line in added] + old[place:]
    assert [i for i, _ in text._equal_lines(old, new)] == list(range(len(old)))


def test_one_line_in_each_of_many_records_is_all_that_differs():
    for ids in (range(3000), [0] * 3000):
        old = json.dumps([{"id": id, "timeout": 30, "on": True} for id in ids], indent=1)
        matcher = LineMatcher(old.split("\n"), old.replace('t": 30', 't": 5').split("\n"))
        changed = [code for code in matcher.get_opcodes() if code[0] != "equal"]
        assert [(end - start, last - first) for _, start, end, first, last in changed] == [
            (1, 1)
        ] * 3000
