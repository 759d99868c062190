"""No word of a PDF is lost, and each stays with those that it belongs to."""

from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.sources.layout.words import is_faithful
from harness.sources.pdf import reader
from harness.sources.pdf.reader import read_pdf
from tests.sources.files import paragraphs
from tests.sources.pdfs import Page, drawn, grid, rule, text

WORDS = ["oak", "Larch", "BOLT", "a", "paid", "40", "0", "8.", "$185.00", "Total:", "(net)", "Yes"]
phrases = st.lists(st.sampled_from(WORDS), max_size=3).map(" ".join)


@st.composite
def tables(draw):
    """Rows of cells that may be empty, out of line, or ruled off, but that never overlap."""
    width = draw(st.integers(2, 4))
    rows = draw(st.lists(st.lists(phrases, min_size=width, max_size=width), min_size=2, max_size=7))
    cells, rules, y = [], "", 700
    for row in rows:
        end = 0
        for column, cell in enumerate(row):
            x = max(20 + 110 * column + draw(st.sampled_from([0, 0, 0, 30, 70])), end + 12)
            end = x + 4.8 * len(cell)
            cells.append((x, y, cell))
        rules += rule(15, y - 3, 580) if draw(st.booleans()) else ""
        y -= draw(st.sampled_from([10, 12, 20]))
    return cells, rules


@st.composite
def columns(draw):
    """Columns of lines, each with its own top and spacing."""
    cells = []
    for x in (20, 210, 400)[: draw(st.integers(1, 3))]:
        top, spacing = draw(st.integers(680, 700)), draw(st.integers(10, 14))
        lines = draw(st.lists(phrases, max_size=10))
        cells += [(x, top - spacing * number, line) for number, line in enumerate(lines)]
    return cells, ""


def counted(text):
    return Counter("".join(c if c.isalnum() else " " for c in text).split())


def read(content):
    document = read_pdf(drawn(content))
    assert document.gaps == ""
    return paragraphs(document)


@settings(max_examples=120, deadline=None)
@given(tables() | columns())
@example(([(400, 680, "4"), (400, 670, "0")], ""))  # PDFium reads this as 40.
@example(([(20, 680, "oak"), (20, 670, "4 0")], ""))
def test_a_page_keeps_every_word_and_its_layout(page):
    cells, rules = page
    cells = [(20, 760, "Ledger"), *(cell for cell in cells if cell[2])]
    content = "".join(text(*cell, size=8) for cell in cells) + rules
    printed, stored = counted(" ".join(cell[2] for cell in cells)), counted(" ".join(read(content)))
    assert printed <= stored
    assert stored.keys() == printed.keys()


@pytest.mark.parametrize(
    ("ours", "plain", "is_kept"),
    [
        ("Item: Oak; Item: Ash", "Item Oak Ash", True),
        ("the 17th, in km² of T_(max)", "the 17 th, in km2 of Tmax", True),
        ("RECITALS in the office", "R E C I T A L S in the o\x0ece", True),
        ("Agência", "Ageˆncia", True),
        ("$185.00", "8. PROGRAMMING $185.00", False),
        ("Bolts; 40; 0", "Bolts 40 40 0", False),
        ("Name: Oak; Name: Ash", "Name Oak Ash a", False),
        ("the mo del", "the model", False),
        ("Pay now or never", "Pay now", False),
    ],
)
def test_a_reading_may_repeat_and_join_words_but_not_lose_split_or_invent(ours, plain, is_kept):
    assert is_faithful(ours, plain, added="") == is_kept


@pytest.mark.parametrize("wrong", ["", "mo del", "model car"], ids=["lost", "split", "invented"])
def test_a_page_whose_layout_changes_a_word_is_read_plainly_and_counted(monkeypatch, wrong):
    def misread(*arguments):
        printed, notes = lay_out(*arguments)
        return printed.replace("model", wrong), notes

    lay_out = reader.lay_out
    monkeypatch.setattr(reader, "lay_out", misread)
    field = "/Subtype /Widget /T (Buyer) /Rect [60 300 160 313] /FT /Tx /V (Ines)"
    struck = text(60, 700, "The model costs 30 60 euros.") + rule(156, 703, 12)
    document = read_pdf(drawn(Page(struck, (field,)), text(60, 700, "Ask us.")))
    assert paragraphs(document) == ["The model costs 60 euros.", "Buyer: Ines", "Ask us."]
    assert document.gaps == "1 page read without its layout"


def test_kerning_does_not_split_a_word():
    kerned = "[(The)-333(mo)-28(del)-333(p)-28(erformed)-333(b)-28(est.)] TJ"
    document = read_pdf(drawn(f"BT /Tex 10 Tf 60 700 Td {kerned} ET"))
    assert document.text == "The model performed best."


def test_runs_that_share_a_column_are_all_kept():
    rows = [["7. CABLING", "$90.00", "", ""], ["8. PROGRAMMING", "$185.00", "", ""]]
    page = (
        grid(rows, [60, 200, 0, 0]) + text(100, 672, "Both include a visit") + text(400, 672, "2")
    )
    assert read(page)[:2] == ["7. CABLING; $90.00", "8. PROGRAMMING; $185.00"]


@pytest.mark.parametrize("y", [658, 652, 646], ids=["top", "middle", "bottom"])
def test_a_wrapped_cell_stays_whole_wherever_its_neighbours_stand(y):
    rows = [["Fault", "Doors", "Sills"], ["Damp", "Rare", "Often"], ["Outside", "", ""]]
    page = grid(rows, [60, 220, 300]) + text(60, 658, "Rot (with loss of")
    page += text(60, 646, "the paint)") + text(220, y, "Never") + text(300, y, "Seldom")
    page += grid([["Rust", "Often", "Rare"]], [60, 220, 300], top=632)
    (row,) = [row for row in read(page) if "Never" in row]
    assert "Rot (with loss of the paint)" in row
    assert "Seldom" in row
    assert "Rust" not in row


def typed(*lines):
    return grid([[line] for line in lines], [60])


def test_a_fixed_width_report_is_a_table():
    page = typed("PART      BIN   STOCK", "--------- ----- -----", "HEX BOLT  B        37")
    assert read(page + text(60, 658, "NUT              1200"))[1:] == [
        "PART: HEX BOLT; BIN: B; STOCK: 37",
        "PART: NUT; STOCK: 1200",
    ]


def test_a_record_of_two_lines_is_one_row():
    page = typed(
        *("VESSEL          FLAG", "BERTH   CARGO        TONS", "=" * 25),
        *("MARIT           NORWAY", "4       SALT          900"),
        *("OSPREY          MALTA", "11      TIMBER       1250"),
    )
    assert read(page)[1:] == [
        "VESSEL: MARIT; FLAG: NORWAY; BERTH: 4; CARGO: SALT; TONS: 900",
        "VESSEL: OSPREY; FLAG: MALTA; BERTH: 11; CARGO: TIMBER; TONS: 1250",
    ]


MILL = ["Tarn Mill", "4 Weir Lane", "Kendal"]
YARD = ["Holt Yard", "19 Quay Road", "Whitby"]


def in_turn(left, right, drop=0):
    first = grid([[line] for line in left], [60])
    return first + grid([[line] for line in right], [300], top=700 - drop)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (["Bill to", *MILL], ["Ship to", *YARD]),
        (["Seller:", *MILL], ["Buyer:", *YARD]),
        (["TARN MILL", "By: Ada Roe", "Its: Owner"], ["HOLT YARD", "By: Ben Orr", "Its: Clerk"]),
    ],
)
def test_blocks_side_by_side_are_read_one_after_the_other(left, right):
    assert read(grid(zip(left, right, strict=True), [60, 300])) == [" ".join(left), " ".join(right)]


@pytest.mark.parametrize("drop", [0, 7], ids=["level", "out of step"])
def test_blocks_without_headings_are_told_by_how_they_are_drawn(drop):
    assert read(in_turn(MILL, YARD, drop)) == [" ".join(MILL), " ".join(YARD)]


def test_keys_and_values_that_are_drawn_by_column_stay_in_their_rows():
    assert read(in_turn(["Tenant", "Street", "Town"], MILL))[1] == "Street; 4 Weir Lane"


def test_a_dash_that_is_drawn_as_a_rule_does_not_strike_itself_out():
    dash = text(96, 700, "-", 13, font="Tex") + rule(96, 703, 4)
    assert read(text(60, 700, "Net = ") + dash + text(100.4, 700, "40")) == ["Net = -40"]


@pytest.mark.parametrize(
    ("width", "seen"), [(6, "Net = -40 in May"), (18, "Net = in May")], ids=["dash", "strike"]
)
def test_a_rule_inside_a_run_strikes_only_if_it_covers_more_than_a_dash(width, seen):
    assert read(text(60, 700, "Net = -40 in May") + rule(96, 703, width)) == [seen]
