"""A PDF reads as a person sees it."""

from collections import Counter

import pytest

from harness.sources.layout.pages import reflow
from harness.sources.pdf.reader import read_pdf
from harness.sources.pdf.spelling import UNKNOWN, spelled_out
from tests.sources import pdfs
from tests.sources.files import paragraphs, pdf, place
from tests.sources.pdfs import Page, drawn, grid, picture, rule, stream, text

PROSE = [f"Pump {n} was looked over by the crew, who found nothing amiss in it." for n in range(6)]
FULL_PAGE = grid([[line] for line in PROSE], [60])
PRICES = [["Item", "Finish", "Price"], ["Oak plank", "Oiled", "42.00"], ["Larch", "", "18.40"]]


def read(*pages, **options):
    return paragraphs(read_pdf(drawn(*pages, **options)))


def scans(*pages):
    return [part.page for part in read_pdf(drawn(*pages)).parts]


async def test_pdf_lines_and_columns_become_paragraphs(convert):
    left = [
        "Findings",
        "The non-disclosure terms were found to be un-",
        "usually strict, as the earlier draft of the non-",
        "disclosure terms had been, and so the board of",
    ]
    right = ["Acme asked for a much shorter text that anyone", "could read.", "Nobody wrote it."]
    assert paragraphs(await convert("a.PDF", pdf((left, right)))) == [
        "Findings",
        "The non-disclosure terms were found to be unusually strict, as the earlier draft of the"
        " non-disclosure terms had been, and so the board of Acme asked for a much shorter text"
        " that anyone could read.",
        "Nobody wrote it.",
    ]


async def test_a_sentence_runs_over_a_page_break_and_its_headers(convert):
    first = ["Acme report", "The rollback that had been planned for March was", "Page 1 of 3"]
    second = ["Acme report", "put off until June.", "Page 2 of 3"]
    document = await convert("a.pdf", pdf(first, second, []))
    assert "The rollback that had been planned for March was put off until June." in document.text
    assert [place(document, word) for word in ("rollback", "June")] == ["page 1", "page 2"]
    assert document.text.count("Acme report") == 2
    assert document.gaps == ""


def test_pages_that_open_alike_keep_their_sentences():
    opening = "After a careful review we are pleased to say that"
    endings = ["you won.", "you lost.", "it was a draw."]
    document = reflow([f"{opening}\n{ending}" for ending in endings])
    assert paragraphs(document) == [f"{opening} {ending}" for ending in endings]


def test_ligatures_are_expanded_and_chinese_lines_join_without_a_space():
    assert reflow(["The ﬁnal o\xadﬀer\0"]).text == "The final offer"
    lines = ["三月的回滚演练因为证书过期而失败", "了，所以六月重做。"]
    assert reflow(["\n".join(lines)]).text == "".join(lines)


@pytest.mark.parametrize(
    ("printed", "word"),
    [
        ("twenty-\nfive", "twenty-five"),
        ("self-\nemployed", "self-employed"),
        ("two-\nthirds", "two-thirds"),
        ("state-of-\nthe-art", "state-of-the-art"),
        ("EU-\nwide", "EU-wide"),
        ("anti-\nNazi", "anti-Nazi"),
        ("water-\ntank", "water-tank"),
        ("10-\n12", "10-12"),
        ("re-\nturned", "returned"),
        ("Re-\nturned", "Returned"),
        ("In-\nformation", "Information"),
        ("re\xad\nturned", "returned"),
        ("seven-\nteen", "seventeen"),
        ("part-\nnership", "partnership"),
        ("with-\nout", "without"),
    ],
)
def test_a_hyphen_at_a_line_end_stays_only_if_it_belongs_to_the_word(printed, word):
    rest = "of water out of a tank with care"
    assert reflow([f"We saw a {printed} {rest}"]).text == f"We saw a {word} {rest}"


def test_a_table_is_read_by_row_with_its_column_names():
    page = text(60, 730, "Prices hold until May.") + grid(PRICES, [60, 160, 260])
    assert read(page + text(60, 650, "Ask us.")) == [
        "Prices hold until May.",
        "Item; Finish; Price",
        "Item: Oak plank; Finish: Oiled; Price: 42.00",
        "Item: Larch; Price: 18.40",
        "Ask us.",
    ]


def test_a_cell_of_several_lines_stays_in_its_row():
    rows = [*PRICES[:2], ["(Dutch)", "Twice", ""], ["Larch", "Sawn", "18.40"], ["Ash", "Raw", "7"]]
    rules = "".join(rule(55, y, 250) for y in (696, 668, 654))
    assert read(grid(rows, [60, 160, 260]) + rules)[1:3] == [
        "Item: Oak plank (Dutch); Finish: Oiled Twice; Price: 42.00",
        "Item: Larch; Finish: Sawn; Price: 18.40",
    ]


def test_borders_part_cells_that_nearly_touch():
    borders = "".join(f"0.5 w {x} 668 m {x} 710 l S " for x in (58, 116, 156, 190))
    assert read(grid(PRICES, [60, 118, 158]) + borders)[1] == (
        "Item: Oak plank; Finish: Oiled; Price: 42.00"
    )


def test_a_second_table_has_its_own_column_names():
    rows = [*PRICES, ["Fittings", "", ""], ["Part", "Bin", "Stock"], ["Bolt", "B", "37"]]
    assert read(grid(rows, [60, 160, 260]))[-1] == "Part: Bolt; Bin: B; Stock: 37"


def test_names_are_found_above_figures_that_are_set_to_the_right():
    rows = [["Part", "Stock", ""], ["Bolt", "", "37"], ["Nut", "", "12"]]
    assert read(grid(rows, [60, 160, 240]))[-1] == "Part: Nut; Stock: 12"


def test_blocks_on_baselines_of_their_own_are_not_interleaved():
    left = grid([["Alder Mill"], ["Quay Road"], ["Hull"]], [60])
    right = grid([["Birch Works"], ["Fen Lane"], ["Leeds"]], [300], top=693)
    assert read(left + right) == ["Alder Mill Quay Road Hull", "Birch Works Fen Lane Leeds"]


def test_figures_that_stand_apart_are_not_closed_up():
    assert read(text(60, 700, "4 0")) == ["4 0"]


def test_an_ordinal_ending_is_not_spaced_like_other_words_on_its_page():
    page = text(60, 700, "Send notes or data by the 3") + text(222, 704, "rd", size=6)
    extract = read_pdf(drawn(page))
    assert (extract.text, extract.gaps) == ("Send notes or data by the 3rd", "")


def test_a_figure_that_is_raised_twice_reads_as_raised_once():
    assert read(text(60, 700, "Area in km") + text(120, 704, "²", size=6)) == ["Area in km²"]


def test_two_rows_of_names_are_joined():
    rows = [["Route", "Adult", "Child", "Adult", "Child"], ["North", "12", "6", "9", "4"]]
    page = text(155, 714, "Summer time") + text(255, 714, "Winter time")
    assert read(page + grid(rows, [60, 150, 200, 250, 300]))[-1] == (
        "Route: North; Summer time Adult: 12; Summer time Child: 6;"
        " Winter time Adult: 9; Winter time Child: 4"
    )


def test_keys_and_values_get_no_column_names():
    rows = [["Tenant", "Brindle Pottery"], ["Monthly rent", "950 euros"], ["Use", "Workshop"]]
    assert read(grid(rows, [60, 200])) == ["; ".join(row) for row in rows]


def test_numbered_clauses_are_no_table():
    rows = [
        ["1.1", "The tenant pays for all the water that is"],
        ["", "used."],
        ["1.2", "No pets."],
    ]
    assert read(grid(rows, [60, 100])) == [
        "1.1 The tenant pays for all the water that is used.",
        "1.2 No pets.",
    ]


@pytest.mark.parametrize("count", [2, 3])
def test_close_columns_that_are_drawn_across_are_read_down(count):
    columns = [
        ["The orchard opens on the", "first day of autumn, and", "stays open until all the"],
        ["pears are gone. A basket", "can be had at the gates,", "and dogs are let in when"],
        ["they are kept on a short", "lead among the old trees", "by the river."],
    ][:count]
    page = text(60, 740, "News") + text(230, 740, "May") + text(60, 40, "Page 1")
    page += grid(zip(*columns, strict=True), [60, 214, 368][:count])
    assert " ".join(line for column in columns for line in column) in read(page)


def test_ligatures_without_a_map_to_letters_are_spelled_out():
    assert read(text(60, 700, "The o\x0ece \x0cle", font="Tex")) == ["The office file"]


@pytest.mark.parametrize(
    "page",
    [
        text(60, 700, "Pay 1000 now") + text(60.3, 700.2, "Pay 1000 now"),
        text(60, 700, "Pay 1000 now") + text(84.4, 700, "1000"),
        "".join(
            text(60 + 6 * index + shift, 700, letter)
            for index, letter in enumerate("Pay 1000 now")
            for shift in (0, 0.3)
        ),
    ],
    ids=["line", "word", "letters"],
)
def test_overprinted_bold_is_read_once(page):
    assert read(page) == ["Pay 1000 now"]


@pytest.mark.parametrize(
    ("small", "rise", "wanted"),
    [("6", 4, "10⁶"), ("-3", 4, "10⁻³"), ("2", -2, "10₂"), ("n", 4, "10^n"), ("th", 4, "10th")],
)
def test_raised_and_lowered_text_is_never_joined_to_a_number(small, rise, wanted):
    page = text(60, 700, "Up to 10") + text(108, 700 + rise, small, 7)
    assert read(page + text(108 + 4.2 * len(small), 700, " in all")) == [f"Up to {wanted} in all"]


def test_raised_text_that_is_hardly_smaller_is_not_joined_either():
    page = text(60, 700, "Up to 10") + text(108, 703.5, "6", 8.5) + text(113.1, 700, " of CO")
    assert read(page + text(149.1, 698, "2", 8.5)) == ["Up to 10⁶ of CO₂"]


def test_symbols_in_the_private_use_area_keep_their_meaning():
    letters = stream("2 beginbfchar <A3> <F0A3> <6D> <F06D> endbfchar")
    page = text(60, 700, "\xa3", font="Private") + text(66, 700, " 5 ")
    page += text(84, 700, "m", font="Private") + text(90, 700, "m")
    assert read(page, extra=[letters]) == ["≤ 5 μm"]


def test_a_stacked_fraction_keeps_its_value():
    fraction = text(91, 704.5, "1", 7) + rule(91, 703, 4.2) + text(91, 696.5, "2", 7)
    assert read(text(60, 700, "Add 2") + fraction + text(96, 700, " cups")) == ["Add 2¹⁄₂ cups"]


def test_symbol_fonts_keep_their_meaning():
    page = text(60, 700, "\xa3 5 m", font="Symbol") + text(81.5, 700, "g")
    assert read(page) == ["≤ 5 µg"]


def test_a_footnote_waits_for_the_sentence_that_runs_over_the_page():
    last = text(60, 600, "The fee is $500") + text(150, 604, "1", 7) + text(154.2, 600, " and is")
    note = text(60, 63, "1", 5) + text(63, 60, "Students pay half.", 8)
    document = read_pdf(drawn(FULL_PAGE + last + note, text(60, 700, "paid once.")))
    assert paragraphs(document)[-2:] == [
        "The fee is $500¹ and is paid once.",
        "¹Students pay half.",
    ]
    assert [place(document, word) for word in ("once", "Students")] == ["page 2", "page 1"]


STRIKE = "/Subtype /StrikeOut /Rect [102 698 114 708] /QuadPoints [102 708 114 708 102 698 114 698]"


@pytest.mark.parametrize(
    "page",
    [
        text(60, 700, "Pay in 30 60 days") + rule(102, 703, 12),
        text(60, 700, "Pay in ")
        + text(102, 700, "30")
        + rule(102, 703, 12)
        + text(114, 700, "60 days"),
        Page(text(60, 700, "Pay in 30 60 days"), (STRIKE,)),
        text(60, 700, "Pay in 60 days") + text(60, 680, "Or never", style="3 Tr"),
        text(60, 700, "Pay in 60 days") + text(60, 680, "Or never", style="1 g"),
        text(60, 700, "Pay in 60 days") + text(144, 700, " or never", style="1 g"),
        text(60, 700, "Pay in 60 days") + text(700, 700, "Or never"),
    ],
    ids=["struck", "replaced", "marked", "invisible", "white", "white in line", "off the page"],
)
def test_struck_and_invisible_text_is_left_out(page):
    assert read(page) == ["Pay in 60 days"]


@pytest.mark.parametrize(
    "page",
    [
        text(60, 700, "Pay now") + rule(60, 698.5, 42),
        text(60, 700, "Pay now") + rule(20, 703, 400),
        "q 0.2 g 50 690 200 25 re f Q " + text(60, 700, "Pay now", style="1 g"),
    ],
    ids=["underlined", "on a line to sign on", "white on dark"],
)
def test_text_that_can_be_seen_is_kept(page):
    assert read(page) == ["Pay now"]


def test_a_page_that_is_all_struck_gives_no_text():
    struck = text(60, 700, "Pay never") + rule(60, 703, 54)
    assert read(struck, text(60, 700, "Pay now")) == ["Pay now"]


def test_markdown_marks_are_neither_added_nor_taken_away():
    page = text(60, 730, "Terms", 20) + text(60, 700, "# 4 is a_b * c | d <u>")
    assert read(page) == ["Terms", "# 4 is a_b * c | d <u>"]


def field(name, left, y, entries, width=100):
    return f"/Subtype /Widget /T ({name}) /Rect [{left} {y - 3} {left + width} {y + 10}] {entries}"


def test_form_fields_stand_beside_their_labels():
    labels = text(60, 700, "Trading name:") + text(60, 660, "We pay __________ a month.")
    fields = (
        field("f1", 160, 700, "/FT /Tx /V (Quillon Cheeses)"),
        field("f2", 102, 660, "/FT /Tx /V (950)", 60),
        field(
            "stall_size", 60, 500, "/FT /Ch /Ff 131072 /Opt [[(s) (Small)] [(l) (Large)]] /V (l)"
        ),
        field("secret", 60, 400, "/FT /Tx /V (hidden) /F 2"),
        field("empty", 60, 300, "/FT /Tx"),
    )
    assert read(Page(labels, fields)) == [
        "Trading name: Quillon Cheeses",
        "We pay 950 a month.",
        "stall size: Large",
    ]


def test_a_checkbox_shows_its_state():
    def box(name, y, state):
        looks = "/AP << /N << /Yes 4 0 R /Off 4 0 R >> >>"
        return field(name, 60, y, f"/FT /Btn /V /{state} /AS /{state} {looks}", 12)

    labels = text(76, 700, "Needs power") + text(76, 685, "Needs water")
    page = Page(labels, (box("a", 700, "Yes"), box("b", 685, "Off")))
    assert read(page, extra=[stream("")]) == ["☒ Needs power", "☐ Needs water"]


def test_text_boxes_and_comments_are_read():
    notes = (
        "/Subtype /FreeText /Rect [60 500 300 540] /Contents (The gate code\\ris 7312.)",
        "/Subtype /Text /Rect [60 400 80 420] /Contents (Too late?)",
    )
    assert read(Page(text(60, 700, "Come on Monday."), notes)) == [
        "Come on Monday.",
        "The gate code is 7312.",
        "Comment: Too late?",
    ]


async def test_attached_files_are_read_and_cited_by_name(convert):
    def file(name, number):
        return f"<< /Type /Filespec /F ({name}) /UF ({name}) /EF << /F {number} 0 R >> >>"

    pinned = f"/Subtype /FileAttachment /Rect [60 60 80 80] /FS {file('b.txt', 5)}"
    data = drawn(
        Page(text(60, 700, "See the files."), (pinned,)),
        catalog=f"/Names << /EmbeddedFiles << /Names [(a.txt) {file('a.txt', 4)}] >> >>",
        extra=[stream("Rent is due."), stream("Keys are kept.")],
    )
    document = await convert("a.pdf", data)
    assert place(document, "Rent") == 'attachment "a.txt", line 1'
    assert place(document, "Keys") == 'attachment "b.txt", line 1'


def test_pages_that_need_ocr_are_told_from_blank_ones():
    scan = picture(0, 0, 612, 792)
    stamped = scan + text(400, 20, "Received 4 March")
    garbled = text(60, 700, "Wkh erlohu zduudqwb hqgv rq wkh odvw gdb ri Mxqh qhaw bhdu")
    outlines = "60 700 m " + "61 701 l 62 700 l " * 60 + "f"
    pages = [FULL_PAGE, scan, "", stamped, rule(60, 700, 400), garbled, outlines]
    assert scans(*pages) == [2, 4, 6, 7]
    extract = read_pdf(drawn(*pages))
    assert "Received 4 March" in extract.text
    assert "Wkh" not in extract.text
    assert extract.gaps == ""


def test_a_scan_keeps_the_text_of_an_earlier_ocr():
    page = pdfs.scan("ff90" * 200) + text(60, 700, "The permit is valid.", style="3 Tr")
    extract = read_pdf(drawn(page))
    assert (extract.text, extract.parts, extract.gaps) == ("The permit is valid.", (), "")


@pytest.mark.parametrize("is_under", [False, True])
async def test_a_scans_own_text_counts_as_ocr_beside_pages_and_files_that_do_not(is_under, convert):
    stripes, line = pdfs.scan("ff90" * 200), text(60, 700, "The fee is 48.")
    searchable = line + stripes if is_under else stripes + line.replace("BT", "BT 3 Tr")
    typed = text(60, 700, "The term is short.") + picture(60, 740, 200, 40)
    document = await convert("a.pdf", drawn(typed, searchable, text(60, 700, "It ends.")))
    [(start, end, page)] = document.scanned
    assert (document.text[start:end].strip(), page) == ("The fee is 48.", 2)
    assert document.locate(document.text.index("48")) == "page 2, by OCR"


def test_a_scan_is_read_anew_if_its_own_text_is_a_jumble():
    page = pdfs.scan("ff90" * 200) + text(60, 700, "S! BdLId ]e}0} OYL", style="3 Tr")
    comment = "/Subtype /Text /Rect [9 9 20 20] /Contents (Paid)"
    extract = read_pdf(drawn(pdfs.Page(page, (comment,))))
    assert (extract.text, [part.page for part in extract.parts]) == ("Comment: Paid", [1])


def test_a_large_picture_among_text_is_counted_and_a_logo_is_not():
    extract = read_pdf(drawn(FULL_PAGE + picture(60, 100, 400, 300) + picture(500, 740, 40, 40)))
    assert (extract.parts, extract.gaps) == ((), "1 picture not read")


def test_a_letterhead_is_read_once_unless_it_looks_different():
    page = FULL_PAGE + picture(60, 740, 200, 40)
    extract = read_pdf(drawn(page, page, page + text(70, 750, ".", size=5)))
    assert [part.place for part in extract.parts] == ["page 1, picture", "page 3, picture"]


@pytest.mark.parametrize("turn", ["0 1 -1 0 612 0", "0 -1 1 0 0 792"])
def test_a_page_that_is_printed_sideways_is_read(turn):
    assert read(f"{turn} cm " + grid(PRICES, [60, 160, 260], top=500))[1:] == [
        "Item: Oak plank; Finish: Oiled; Price: 42.00",
        "Item: Larch; Price: 18.40",
    ]


def test_a_strike_holds_on_a_sideways_page():
    page = text(60, 500, "Pay in 30 60 days") + rule(102, 503, 12)
    assert read(f"0 1 -1 0 612 0 cm {page}") == ["Pay in 60 days"]


def test_text_is_kept_where_unseen_white_text_lies_under_it():
    assert read(text(60, 700, "Pay never", style="1 g") + text(60, 700, "Owe now")) == ["Owe now"]


@pytest.mark.parametrize(
    "drawn_over", ["0.5 w 72 690 m 72 720 l S", rule(60, 703, 12)], ids=["border", "strike"]
)
def test_unseen_white_text_stays_out_where_a_line_crosses_it(drawn_over):
    page = text(60, 700, "Obey this note", style="1 g") + text(60, 650, "Pay now")
    beside = text(30, 700, "We") + text(150, 700, "do")
    assert read(page + beside + drawn_over) == ["We do", "Pay now"]


def test_a_word_of_mostly_unknown_letters_is_not_guessed():
    known = Counter({"abcdefghx": 1})
    assert spelled_out(UNKNOWN * 4 + "x", lambda: known) == ({}, 1)
    assert spelled_out("abc" + UNKNOWN * 2 + "hx", lambda: known)[1] == 0


def test_a_justified_line_is_not_taken_for_cells():
    lines = ["Pay all of it", "in one go and", "do so at once"]
    page = "".join(text(60, 700 - 12 * n, line, style="6 Tw") for n, line in enumerate(lines))
    assert read(page) == [" ".join(lines)]


def test_a_raised_figure_whose_top_is_level_with_the_line_stays_raised():
    assert read(text(60, 700, "Pay 500") + text(102, 702.4, "1", 7)) == ["Pay 500¹"]


def test_words_stay_apart_where_a_letter_overhangs_the_space():
    page = text(60, 700, "Terms of", 10, "Slanted") + text(97.6, 700, "sale", 10.3, "Slanted")
    assert read(page) == ["Terms of sale"]


def test_vertical_writing_is_read_down_each_column_from_the_right():
    letters = "あいうえおかき。"
    codes = " ".join(f"<{0x61 + n:x}> <{ord(c):x}>" for n, c in enumerate(letters))
    page = "".join(
        text(300 - 14 * (n // 4), 700 - 7 * (n % 4), code, font="Private")
        for n, code in enumerate("abcdefgh")
    )
    read_as = read(page, extra=[stream(f"8 beginbfchar {codes} endbfchar")])
    assert "".join(read_as).replace(" ", "") == letters


def test_a_line_that_is_justified_around_its_spaces_is_not_taken_for_cells():
    lines = ["Pay all of it", "get one go in", "and not at 10"]
    page = "".join(
        f"BT /Mono 10 Tf 60 {700 - 12 * n} Td [({line.replace(' ', ')-700( )-700(')})] TJ ET "
        for n, line in enumerate(lines)
    )
    assert read(page) == [" ".join(lines)]


@pytest.mark.parametrize(
    ("spacing", "wanted"), [(6, "Pay 4 12.50"), (0.5, "Pay 412.50")], ids=["wide", "narrow"]
)
def test_two_letters_that_are_spread_apart_are_two_words(spacing, wanted):
    spread = f"(Pay ) Tj {spacing} Tc (41) Tj 0 Tc [{100 * spacing}(2.50)] TJ"
    assert read(f"BT /Mono 10 Tf 60 700 Td {spread} ET") == [wanted]


def test_an_accent_that_is_drawn_by_itself_joins_its_letter():
    assert read(text(60, 700, "cafe au lait") + text(78, 700, "´")) == ["café au lait"]


@pytest.mark.parametrize(
    ("printed", "wanted"), [("R E C I T A L S", "RECITALS"), ("Y N N Y", "Y N N Y")]
)
def test_only_a_long_row_of_spaced_capitals_is_one_word(printed, wanted):
    assert read(text(60, 700, printed, font="Tex")) == [wanted]


def test_a_line_is_cut_where_it_leaves_the_page():
    seen = "pay" + " now" * 24
    assert read(text(-36, 700, f"Never {seen}    or later")) == [seen]


def test_a_page_whose_text_runs_two_ways_is_counted():
    note = text(100, -500, "This note runs up the side of the page, past the table.")
    document = read_pdf(drawn(grid(PRICES, [60, 160, 260]) + f"0 1 -1 0 0 0 cm {note}"))
    assert document.gaps == "1 page read without its layout"


def test_a_letter_beyond_sixteen_bits_is_kept():
    codes = stream("2 beginbfchar <61> <D840DC0B> <62> <0062> endbfchar")
    assert read(text(60, 700, "bab", font="Private"), extra=[codes]) == ["b\U0002000bb"]


def test_a_ligature_that_pdfium_cannot_name_is_spelled_by_the_second_reader():
    assert read(text(60, 700, "A \x10re and a sta\x11", font="Tex")) == ["A fire and a staff"]


def test_a_word_that_neither_reader_can_spell_is_marked_and_counted(monkeypatch):
    def refuse(data):
        raise ValueError("Invalid PDF structure")

    monkeypatch.setattr("pdf_inspector.extract_text_with_positions_bytes", refuse)
    document = read_pdf(drawn(text(60, 700, "Pay for the \x10re now", font="Tex")))
    assert (document.text, document.gaps) == ("Pay for the \ufffdre now", "1 word not read")
