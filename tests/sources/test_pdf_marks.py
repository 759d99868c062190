"""What is drawn over a PDF's text, or beside it, changes how it reads."""

from itertools import pairwise

import pytest

from harness.sources.pdf.reader import read_pdf
from harness.sources.references.own import _from_pdf
from harness.sources.scanned.scans import render_page
from tests.sources.files import paragraphs
from tests.sources.pdfs import Page, drawn, grid, picture, rule, scan, stream, text

LINE = text(60, 700, "We pay Ann Oakes 950 a month.")
BAR = "q 0 g 101 697 56 12 re f Q "
AREA = "/Rect [101 697 157 709]"
QUAD = f"{AREA} /QuadPoints [101 709 157 709 101 697 157 697]"
BLACK_PICTURE = "q 56 0 0 12 101 697 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 00> EI Q "
SCAN, FOUND = scan("ff90" * 200), LINE.replace("BT", "BT 3 Tr")
BARRED = "We pay [blacked out] 950 a month."


def read(*pages, **options):
    return paragraphs(read_pdf(drawn(*pages, **options)))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(LINE + BAR, id="rectangle"),
        pytest.param(BAR + LINE, id="black on black"),
        pytest.param(LINE + BAR.replace("0 g", "0.6 g"), id="grey"),
        pytest.param(LINE + "q 0 g 101 700 56 5 re f Q", id="narrow"),
        pytest.param(LINE + "q 12 w 101 703 m 157 703 l S Q", id="thick line"),
        pytest.param(LINE + BLACK_PICTURE, id="picture"),
        pytest.param(Page(LINE, (f"/Subtype /Square {AREA} /IC [0 0 0] /C [0 0 0]",)), id="square"),
        pytest.param(Page(LINE, (f"/Subtype /Redact {QUAD}",)), id="marked for redaction"),
        pytest.param(
            Page(LINE, (f"/Subtype /Highlight {QUAD} /C [0 0 0] /Contents (Ann Oakes)",)),
            id="black highlight",
        ),
        pytest.param("0 1 -1 0 792 0 cm " + LINE + BAR, id="sideways"),
        pytest.param(SCAN + FOUND + BAR, id="over a scan"),
    ],
)
def test_text_under_a_bar_reads_as_blacked_out(page):
    assert read(page) == [BARRED]


GREY, WHITE = BAR.replace("0 g", "0.7 g"), BAR.replace("0 g", "1 g")
WHITED, WHOLE = "We pay 950 a month.", "We pay Ann Oakes 950 a month."


@pytest.mark.parametrize(
    ("page", "seen"),
    [
        pytest.param(SCAN + FOUND + GREY, BARRED, id="grey"),
        pytest.param(SCAN + FOUND + WHITE, WHITED, id="white"),
        pytest.param(SCAN + WHITE + FOUND, WHITED, id="text drawn last"),
        pytest.param(LINE + SCAN + WHITE, WHITED, id="text under the scan"),
        pytest.param(SCAN + FOUND + WHITE.replace(" f ", " B "), WHITED, id="outlined"),
        pytest.param(SCAN + FOUND + BLACK_PICTURE.replace("00>", "b0>"), BARRED, id="picture"),
        pytest.param(
            SCAN + FOUND + WHITE + text(110, 700, "(b)(6)"),
            f"{WHITED} (b)(6)",
            id="labelled",
        ),
        pytest.param(
            Page(SCAN + FOUND, (f"/Subtype /Square {AREA} /IC [1 1 1] /C [1 1 1]",)),
            WHITED,
            id="annotation",
        ),
        pytest.param(
            Page(SCAN + FOUND, (f"/Subtype /Highlight {QUAD} /C [1 1 0]",)), WHOLE, id="highlight"
        ),
        pytest.param(WHITE + SCAN + FOUND, WHOLE, id="box under the scan"),
    ],
)
def test_a_scans_text_is_hidden_where_its_picture_is(page, seen):
    assert read(page) == [seen]


@pytest.mark.parametrize("shade", ["ff", "d0"])
def test_a_scan_is_read_anew_if_its_text_has_words_that_were_painted_out_of_the_picture(shade):
    extract = read_pdf(drawn(scan("ff90" * 33 + shade * 37 + "ff90" * 148) + FOUND))
    assert (extract.text, [part.page for part in extract.parts]) == ("", [1])


@pytest.mark.parametrize(
    ("page", "seen"),
    [
        (text(60, 700, "Net") + rule(84, 703, 5) + text(90, 700, "40"), "Net -40"),
        (text(60, 700, "Net  40 in May") + rule(84, 703, 5), "Net -40 in May"),
        (text(90, 700, "40") + "84 702.6 5 0.6 re f", "-40"),
        (text(90, 700, "40") + rule(82, 703, 3.5), "40"),
        (text(90, 700, "40") + rule(84, 699, 5), "40"),
        (text(90, 700, "40") + rule(84, 702, 5) + rule(84, 704, 5), "40"),
        (text(90, 700, "40") + rule(84, 703, 5) + "86.5 700.5 m 86.5 705.5 l S", "40"),
    ],
    ids=["between runs", "in a run", "filled", "tick", "underline", "equals", "plus"],
)
def test_a_minus_may_be_a_rule_with_no_letter(page, seen):
    assert read(page) == [seen]


def test_a_drawn_minus_holds_in_the_plain_reading(monkeypatch):
    monkeypatch.setattr("harness.sources.pdf.reader.is_faithful", lambda *_, **__: False)
    assert read(text(60, 700, "Net  40") + rule(84, 703, 5)) == ["Net -40"]


@pytest.mark.parametrize("entry", ["/Rotate 90", "/Rotate 180", "/CropBox [50 600 400 750]"])
def test_a_bar_holds_on_a_turned_or_cropped_page(entry):
    data = drawn(LINE + BAR).replace(b"/Annots []", entry.encode())
    assert paragraphs(read_pdf(data)) == [BARRED]


def test_ocr_is_not_shown_what_is_marked_for_redaction():
    page = render_page(drawn(Page(picture(0, 0, 612, 792), (f"/Subtype /Redact {QUAD}",))), 1)
    scale = page.width / 612
    assert page.getpixel((130 * scale, (792 - 703) * scale)) == 0


def test_a_doi_under_a_bar_is_not_taken_for_the_papers_own():
    page = text(60, 700, "doi:10.1234/secret")
    assert _from_pdf(drawn(page)).doi == "10.1234/secret"
    assert _from_pdf(drawn(page + "0 g 58 697 120 12 re f")).doi == ""


def test_a_bar_holds_in_the_plain_reading(monkeypatch):
    monkeypatch.setattr("harness.sources.pdf.reader.lay_out", lambda *_: ("", []))
    document = read_pdf(drawn(LINE + BAR))
    assert (document.text, document.gaps) == (BARRED, "1 page read without its layout")


def test_a_blacked_out_cell_stays_under_its_column():
    rows = [["Name", "Pay", "Town"], ["Ann", "950", "Leek"], ["Bob", "720", "Wem"]]
    rows.append(["Cy", "810", "Diss"])
    page = grid(rows, [60, 160, 260]) + "0 g 158 683 40 12 re f"
    assert read(page)[1] == "Name: Ann; Pay: [blacked out]; Town: Leek"


def test_a_field_under_a_bar_is_blacked_out():
    field = f"/Subtype /Widget /T (n) {AREA} /FT /Tx /V (Ann Oakes)"
    page = Page(text(60, 700, "Name:"), (field, f"/Subtype /Square {AREA} /IC [0 0 0]"))
    assert read(page) == ["Name: [blacked out]"]


def test_text_that_is_painted_white_gives_way_to_what_is_typed_over_it():
    page = LINE + BAR.replace("0 g", "1 g") + text(102, 700, "Bob Usher")
    assert read(page) == ["We pay Bob Usher 950 a month."]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(BAR.replace("0 g", "0.8 g") + LINE, id="shaded"),
        pytest.param(LINE + "q 55 690 300 30 re S Q", id="framed"),
        pytest.param(LINE + "q 50 680 300 50 re 55 690 290 30 re f* Q", id="hollow"),
        pytest.param(LINE + f"q 0 0 9 9 re W n {BAR} Q", id="clipped"),
        pytest.param(Page(LINE, (f"/Subtype /Highlight {QUAD} /C [1 1 0]",)), id="highlighted"),
        pytest.param(picture(50, 690, 300, 30) + LINE, id="on a picture"),
    ],
)
def test_text_that_a_shape_leaves_to_be_seen_is_kept(page):
    assert read(page) == ["We pay Ann Oakes 950 a month."]


def test_a_bar_holds_on_a_sideways_page():
    assert read(f"0 1 -1 0 760 0 cm {LINE}{BAR}") == [BARRED]


def test_a_sticky_note_hides_nothing():
    icon = stream("1 1 0 rg 0 0 56 12 re f", "/Subtype /Form /BBox [0 0 56 12]")
    page = Page(LINE, (f"/Subtype /Text {AREA} /Contents (Ask Ann) /AP << /N 4 0 R >>",))
    assert read(page, extra=[icon]) == ["We pay Ann Oakes 950 a month.", "Comment: Ask Ann"]


def arabic(letters, drawing=""):
    """A line in which the codes a to e stand for sin, lam-alef, mim, ba and lam-mim."""
    codes = "<61> <0633> <62> <06440627> <63> <0645> <64> <0628> <65> <06440645> <20> <0020>"
    page = text(60, 700, letters[::-1], font="Private") + drawing
    return read(page, extra=[stream(f"6 beginbfchar {codes} endbfchar")])


def test_arabic_ligatures_keep_their_letters_in_order():
    assert arabic("abc ae") == ["سلام سلم"]


def test_a_phrase_keeps_its_own_direction_within_a_line_that_runs_the_other_way():
    page = text(60, 700, "The buyer") + text(120, 700, "dd ca", font="Private")
    codes = stream("4 beginbfchar <61> <05D0> <63> <05D1> <64> <05D2> <20> <0020> endbfchar")
    assert read(page + text(155, 700, "has paid"), extra=[codes]) == ["The buyer אב גג has paid"]


def test_columns_on_a_right_to_left_page_are_counted_as_read_without_their_layout():
    rows = [text(x, y, "ab", font="Private") for x in (60, 200) for y in (700, 686)]
    codes = stream("2 beginbfchar <61> <05D0> <62> <05D1> endbfchar")
    assert read_pdf(drawn("".join(rows[:2]), extra=[codes])).gaps == ""
    assert read_pdf(drawn("".join(rows), extra=[codes])).gaps == "1 page read without its layout"


def test_struck_and_barred_text_is_left_out_of_a_right_to_left_page():
    assert arabic("abc dd", rule(60, 703, 10)) == ["سلام"]
    assert set(arabic("abc dd", "0 g 59 696 12 13 re f")[0].split()) == {"سلام", "[blacked", "out]"}


PROSE = [
    "The ferry left the north quay at seven and",
    "was held at the bar by the ebb for about",
    "ninety minutes, so that the mail came in",
    "late for the third time since the autumn.",
]


@pytest.mark.parametrize("left", [30, 400])
def test_line_numbers_are_left_out(left):
    page = grid([[str(n), line] for n, line in enumerate(PROSE, 41)], [left, 60])
    assert read(page) == [" ".join(PROSE)]


def test_every_fifth_line_may_be_numbered():
    lines = (PROSE[:3] * 5)[:15]
    rows = [["" if n % 5 else str(n), line] for n, line in enumerate(lines, 1)]
    assert read(grid(rows, [30, 60])) == [" ".join(lines)]


def test_the_numbers_of_a_courts_paper_are_left_out_beside_blank_lines_too():
    orders = [f"Valve {name} shall be shut before the crew leaves." for name in "ABCDEFGHIJKL"]
    rows = [[f"{n + 1:02}", "" if n % 2 else orders[n // 2]] for n in range(24)]
    assert " ".join(read(grid(rows, [30, 60]))) == " ".join(orders)


def test_the_numbers_of_a_list_are_kept():
    rows = [
        [str(n), f"Check that valve {name} is shut before you go"]
        for n, name in enumerate("ABCD", 1)
    ]
    assert all(f"{n}" in " ".join(read(grid(rows, [30, 60]))) for n in range(1, 5))


@pytest.mark.parametrize(
    "tick",
    [
        "200 698 m 210 708 l S 200 708 m 210 698 l S",
        "202 703 m 204 700 l 211 710 l S",
        "202 700 6 6 re f",
        text(202, 700, "X"),
    ],
    ids=["cross", "tick", "filled", "typed"],
)
def test_a_drawn_checkbox_shows_its_state(tick):
    labels = text(60, 700, "Insured:") + text(144, 700, "Yes") + text(214, 700, "No")
    boxes = "0.5 w 130 698 10 10 re S 200 698 10 10 re S "
    assert read(labels + boxes + tick) == ["Insured: ☐ Yes ☒ No"]


def test_a_checkbox_may_be_drawn_side_by_side():
    def box(x):
        corners = [f"{x} 698", f"{x + 10} 698", f"{x + 10} 708", f"{x} 708", f"{x} 698"]
        return "".join(f"0.5 w {start} m {end} l S " for start, end in pairwise(corners))

    page = text(144, 700, "Yes") + text(214, 700, "No") + box(130) + box(200)
    assert read(page + "132 703 m 134 700 l 139 707 l S") == ["☒ Yes ☐ No"]


def test_a_checkbox_that_is_drawn_twice_is_one():
    frames = "200 698 10 10 re S 200.3 698.3 9.4 9.4 re S"
    assert read(text(220, 700, "Agreed") + frames) == ["☐ Agreed"]


def test_a_header_and_its_page_number_join_no_sentence():
    header = text(60, 740, "Notes on the Ferries of the Estuary") + text(330, 740, "12")
    assert read(header + grid([[line] for line in PROSE[1:]], [60])) == [
        "Notes on the Ferries of the Estuary 12",
        " ".join(PROSE[1:]),
    ]


def test_a_label_that_an_annotation_draws_does_not_let_a_scans_text_through():
    label = stream("1 g 0 0 56 12 re f 0 g 2 4 m 54 8 l 2 8 m 54 4 l S", "/BBox [0 0 56 12]")
    page = Page(SCAN + FOUND, (f"/Subtype /Stamp {AREA} /AP << /N 4 0 R >>",))
    [seen] = read(page, extra=[label])
    assert seen.replace("[blacked out] ", "") == WHITED


def test_drawn_checkboxes_that_a_plain_reading_loses_are_counted_as_not_read(monkeypatch):
    form = drawn("60 699 10 10 re S " + text(76, 700, "Needs power"))
    assert read_pdf(form).gaps == ""
    monkeypatch.setattr("harness.sources.pdf.reader.is_faithful", lambda *_, **__: False)
    assert "1 checkbox mark" in read_pdf(form).gaps
