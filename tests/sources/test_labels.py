"""Titles and tags."""

import pytest

from harness.sources.listing.labels import HEAD_BYTES, has_label, label


@pytest.mark.parametrize(
    "tags",
    [
        "tags: [safety, on call]",
        "Tags: safety, on call # both",
        "tags:\n  - safety\n  - 'on call'",
        'tags:\n- "#safety"\n- on call',
        "tags: [safety,\n  on call\n]",
        "tags: [safety, on call",
        "tags：safety、on call",
    ],
)
def test_tags_are_read_however_they_are_listed(tags):
    head = f"---\n{tags}\ndate: 2024\n---\n# Drill\n".encode()
    assert label("a.md", head) == ("Drill", ("safety", "on call"))


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("---\ntitle: Q3: the plan\n---\n# Other", "Q3: the plan"),
        ('---\ntitle: "A \\"B\\"" # note\n---', 'A "B"'),
        ("---\ntitle: >-\n  Two\n  lines\n---\n", "Two lines"),
        ("+++\ntitle = 'Hugo'\n+++\n", "Hugo"),
        ("---\n# a comment\ntitle:\n---\n## In C# ##\n", "In C#"),
        ("```\n# code\n```\n\nUnderlined\n====\n", "Underlined"),
        ("No heading.\n#tag", "notes.v2"),
        ("", "notes.v2"),
    ],
)
def test_the_title_is_the_front_matters_else_a_heading_else_the_stem(text, title):
    assert label("d/notes.v2.md", text.encode()) == (title, ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_head_cut_inside_a_character_or_the_front_matter_still_reads(encoding, shift):
    text = (
        f"---\r\ntitle: 回滚演练\r\ntags: [安全]\r\nnote: {'x' * shift}{'演练失败。' * 900}\r\n---"
    )
    assert label("a.md", text.encode(encoding)[:HEAD_BYTES]) == ("回滚演练", ("安全",))


def test_other_sources_are_labelled_by_name():
    assert has_label("A.MD")
    assert not has_label("a.pdf")
    assert label("https://example.org/a%20b.pdf?x=1.2", b"") == ("a b", ())
    assert label("https://example.org/", b"") == ("example.org", ())
