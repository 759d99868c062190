import pytest

from harness.changes.change import Conflict, merge_bytes


def merged(*versions):
    try:
        return merge_bytes(*versions)
    except Conflict:
        return None


@pytest.mark.parametrize(
    ("ours", "theirs", "result"),
    [
        ("A b c d", "a b c D", "A b c D"),
        ("A b c d", "A b c D", "A b c D"),
        ("a c d", "a b c d e", "a c d e"),
        ("A b c d", "a B c d", None),
        ("a b c d e", "a b c d f", None),
        ("A b c d", "a b c \0", None),
    ],
)
def test_changes_are_merged_unless_they_touch(ours, theirs, result):
    def lines(text):
        return text and text.replace(" ", "\r\n").encode() + b"\r\n"

    assert merged(lines("a b c d"), lines(ours), lines(theirs)) == lines(result)
    assert merged(lines("a b c d"), lines(theirs), lines(ours)) == lines(result)
