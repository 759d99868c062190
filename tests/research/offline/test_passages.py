import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.core.documents import Document
from harness.research.offline.passages import LONGEST, PassageKind, passages


def cut(text):
    return [text[start:end] for start, end, _ in passages(Document(text))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It broke. Why? Nobody knows!", ["It broke.", "Why?", "Nobody knows!"]),
        ("Dr. Lee paid 3.5 to Acme Inc. In May.", ["Dr. Lee paid 3.5 to Acme Inc. In May."]),
        ("It broke.[2][note 3] We left.", ["It broke.[2][note 3]", "We left."]),
        ('She said "stop." He did.', ['She said "stop."', "He did."]),
        ("水泵坏了。他说：“换掉。”好。", ["水泵坏了。", "他说：“换掉。”", "好。"]),
        ("The pump in the hall\nfailed twice.", ["The pump in the hall\nfailed twice."]),
        ("The pump in the hall\n\nfailed twice.", ["The pump in the hall", "failed twice."]),
        ("- one pump\n- two seals\n1. a belt", ["one pump", "two seals", "1. a belt"]),
        ("| a | b. C |\n|---|---|\n| 1 | 2 |", ["| a | b. C |", "| 1 | 2 |"]),
        ("```\nstop. Go\nwait\n```", ["stop. Go", "wait"]),
        ("10:00:01 up. Fine,\n10:00:02 down", ["10:00:01 up. Fine,", "10:00:02 down"]),
    ],
)
def test_text_is_cut_where_a_reader_would(text, expected):
    assert cut(text) == expected


@pytest.mark.parametrize("heading", ["## Spare parts", "Spare parts\n---", "SPARE PARTS"])
def test_headings_are_told_from_sentences(heading):
    kinds = [kind for *_, kind in passages(Document(f"It broke.\n\n{heading}\n\nWe have none."))]
    assert kinds == [PassageKind.SENTENCE, PassageKind.HEADING, PassageKind.SENTENCE]


@pytest.mark.parametrize("unit", ["a long clause; ", "word ", "x", "字", "字，"])
def test_an_endless_sentence_is_cut_and_none_of_it_is_lost(unit):
    pieces = cut(unit * 2000)
    assert max(map(len, pieces)) <= LONGEST
    assert "".join(pieces).replace(" ", "") == unit.replace(" ", "") * 2000


PIECES = [
    "Word",
    "word",
    " ",
    "\n",
    "\n\n",
    ". ",
    "。",
    "字",
    "# ",
    "- ",
    "> ",
    "|",
    "```",
    "1. ",
    "\u00a0",
    "x" * 400,
    " " * 400,
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_passages_are_in_order_bounded_and_never_blank(text):
    found, position = list(passages(Document(text))), 0
    assert found or not text.lower().startswith("word")
    for start, end, _ in found:
        assert position <= start < end <= min(len(text), start + LONGEST)
        assert text[start:end].strip()
        assert "\n\n" not in text[start:end]
        position = end


@pytest.mark.parametrize(
    "sentences",
    [
        ["Sie kam am 3. Oktober nach Bonn.", "Es regnete."],
        ["It was set at 12.", "The pump then failed."],
        ["В 1990 г. его принял А. Петров.", "Шёл дождь."],
        ["राम कल आया।", "बारिश हुई।"],
    ],
)
def test_sentences_end_where_their_language_ends_them(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end, _ in passages(Document(text))] == sentences
