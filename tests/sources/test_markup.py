"""HTML, Markdown and XML are read as a person sees them."""

import base64

import pytest

from harness.core.documents import Document
from harness.sources.formats import read
from tests.sources.files import paragraphs, pdf, place

FRACTION = "<mfrac><mi>V</mi><mrow><mi>π</mi><mi>h</mi></mrow></mfrac>"
INLINE = [
    ("10<sup>6</sup> and 10<sup>-3</sup> m", "10⁶ and 10⁻³ m"),
    ("2<sup>n+1</sup> on the 1<sup>st</sup>", "2^(n+1) on the 1st"),
    ("H<sub>2</sub>O at V<sub>max</sub>", "H₂O at V_(max)"),
    ('$500<sup><a href="#n">1</a></sup> a year', "$500[1] a year"),
    ("Add 2<sup>1</sup>/<sub>2</sub> cups", "Add 2 1/2 cups"),
    (f"r = <math><msqrt>{FRACTION}</msqrt></math>", "r = √(V/(πh))"),
    ("<math><mn>2</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "2 1/2"),
    ("In <del>30</del>60 days", "In 60 days"),
    ("In <s>30</s><strike>45</strike>60 days", "In 60 days"),
    ('At <span style="DISPLAY: none">9</span>6', "At 6"),
    ('At <span style="text-decoration:line-through">9</span>6', "At 6"),
    ("At <span hidden>9</span><!-- 8 -->6", "At 6"),
]


@pytest.mark.parametrize("kind", ["html", "markdown"])
@pytest.mark.parametrize(("source", "expected"), INLINE)
def test_inline_markup_keeps_its_meaning(kind, source, expected):
    assert read(kind, source.encode()).text == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('$500<a href="#n">1</a>', ["$500[1]"]),
        ("<style>.up{vertical-align:super}</style>10<span class=up>6</span>", ["10⁶"]),
        ("<style>p.old,#x{display:none}</style><p class='a old'>9<p id=x>8<p>6", ["6"]),
        ("<style>.t.on{display:block}.t{display:none}</style><p class=t>9<p class='t on'>6", ["6"]),
        ("<style>@media print{.a{display:none}} .b .a{display:none}</style><p class=a>6", ["6"]),
        ("<body style='display:none'><div style='font-size:0'><p>6", ["6"]),
        ("<ol start=7><li><p>Pay<li hidden>No<li>Go</ol>", ["7. Pay", "8. Go"]),
        ("<ol type=a><li>A<ol type=I><li value=14>B</ol></ol>", ["a. A", "XIV. B"]),
        (
            "<style>li:before{content:counters(n,'.')}</style><ol><li>A<ol><li>B<li>C</ol></ol>",
            ["1. A", "1.1 B", "1.2 C"],
        ),
        ("<input type=checkbox checked>Flood<p><input type=radio>Theft", ["☒ Flood", "☐ Theft"]),
        ("Name:<input value=Ada><input type=hidden value=x>", ["Name: Ada"]),
        ("<div role=checkbox aria-checked=true>Flood</div>", ["☒ Flood"]),
        ("$5<font style='vertical-align:super'>1</font><font hidden>0</font>", ["$5¹"]),
        ("10<span style='position:relative;top:-4px;font-size:70%'>6</span>", ["10⁶"]),
        ("Size:<select><option>S<option selected>M</select>", ["Size: M"]),
        ("<svg><path/><text>May</text><text>41</text></svg>", ["May; 41"]),
    ],
)
def test_a_page_reads_as_it_is_drawn(html, expected):
    assert paragraphs(read("html", html.encode())) == expected


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        (
            "<tr><th rowspan=2>Port<th colspan=2>May<tr><th>Adult<th>Child<tr><td>Oban<td>8<td>4",
            "Port: Oban; May Adult: 8; May Child: 4",
        ),
        ("<tr><th colspan=2>Fares<tr><th>Port<th>Fare<tr><td>Oban<td>8", "Port: Oban; Fare: 8"),
        ("<tr><th>A<th>B<th>C<tr><td>x<td colspan=2>shut", "A: x; B: shut; C: shut"),
        ("<tr><th>A<th>B<tr><td style='text-decoration:line-through'>1<td>2", "B: 2"),
        ("<tr><td>Tenant<td>Acme<tr><td>Term<td>Long<tr><td>Rent<td>950 euros", "Rent; 950 euros"),
        ("<tr><th>A<th>B<tr><td>x<td>1<tr><th>Van<th>km<tr><td>V<td>4", "Van: V; km: 4"),
        ("<tr><th>Rent<td>950<th>Term<td>2 years", "Rent: 950; Term: 2 years"),
    ],
)
def test_a_cell_has_its_own_name_or_none(rows, last):
    assert paragraphs(read("html", f"<table>{rows}</table>".encode()))[-1] == last


@pytest.mark.parametrize(
    ("name", "opening", "media_type"),
    [
        ("a.html", "<meta charset=iso-8859-2>", ""),
        ("a.html", '<meta http-equiv=content-type content="text/html; charset=latin2">', ""),
        ("a.html", "<meta charset=koi8-r>", "text/html; charset=iso-8859-2"),
        ("a.xml", '<?xml version="1.0" encoding="ISO-8859-2"?><a>', ""),
        *(
            (f"a.{suffix}", "", 'text/plain; charset="iso-8859-2"')
            for suffix in ("txt", "md", "csv")
        ),
    ],
)
async def test_a_declared_charset_is_used(convert, name, opening, media_type):
    data = f"{opening}każdą środę</a>".encode("iso-8859-2")
    assert "każdą środę" in (await convert(name, data, media_type)).text


@pytest.mark.parametrize(
    ("charset", "encoding"), [("latin1", "utf-8"), ("latin1", "cp1252"), ("nonsense", "utf-8")]
)
def test_a_loose_or_outdated_charset_does_no_harm(charset, encoding):
    assert read("html", f"<meta charset={charset}>It’s €5".encode(encoding)).text == "It’s €5"


async def test_what_a_page_embeds_is_read_or_counted(convert):
    paper = base64.b64encode(pdf(["Enclosed."])).decode()
    page = f"""<h1>Top</h1><iframe srcdoc="<p>Framed."></iframe><iframe src=other.html></iframe>
        <object data="data:application/pdf;base64,{paper}"></object>"""
    document = await convert("a.html", page.encode())
    assert place(document, "Framed") == 'heading "Top", frame, paragraph 1'
    assert place(document, "Enclosed") == 'heading "Top", embedded object, page 1'
    assert document.gaps == "1 frame not read"


def test_a_data_picture_is_a_part_unless_it_is_an_icon():
    picture = '<img src="data:image/png;base64,{}">'
    page = f"<table><tr><td>a<td>{picture.format('AAAA' * 200)}</table>{picture.format('AAAA')}"
    assert [part.data for part in read("html", page.encode()).parts] == [bytes(600)]


async def test_a_markdown_table_is_read_by_row_and_lines_keep_their_numbers(convert):
    text = (
        "---\ntitle: a | b\n---\n<!-- one\ntwo -->\nBoats:\n| Boat | Mass | Load |\n|---|:-:|---|\n"
        "| Teal | 21 kg | ~~90~~ 130 kg |\n| | | |\n| A\\|B | | 9 kg |\n\nAfter."
    )
    document = await convert("a.md", text.encode())
    assert document.text[document.body :].split()[0] == "Boats:"
    assert place(document, "\nBoat: Teal; Mass: 21 kg; Load: 130 kg\n\n") == "line 9"
    assert place(document, "Boat: A|B; Load: 9 kg") == "line 11"
    assert place(document, "After") == "line 13"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("| Tenant | Acme |\n|-|-|\n| Term | Long |\n| Rent | 950 |", "Rent; 950"),
        ("<table>\n<tr><th>A<th>B\n<tr><td>1<td>2</table>", "A: 1; B: 2"),
        ("- [x] Flood\n- [ ] Theft", "- ☒ Flood\n- ☐ Theft"),
    ],
)
def test_markdown_gives_pairs_html_tables_and_checkboxes(text, expected):
    assert expected in read("markdown", text.encode()).text


def test_a_picture_in_markdown_is_counted_and_not_searched():
    document = read("markdown", b"![Map](data:image/png;base64,AAAA)")
    assert document == Document("![Map]()", gaps="1 picture not read")


def test_markdown_code_and_lookalikes_are_left_alone():
    text = "`~~a~~` ~5 | ~~ 6, a < b <!-- open\n\n```\n<del>x</del>\na|b\n-|-\n```\nTitle\n---\n"
    assert read("markdown", text.encode()) == Document(text)


def test_data_xml_keeps_its_names_and_lines():
    xml = """<shops xmlns="urn:x"><town id="7"><name>Oban</name>
        <shop><sells>Tea &amp; jam</sells><rent unit="GBP">950</rent></shop>
        <shop><sells>10<sup>6</sup> <del>old</del>pins</sells><open on="Monday"/></shop>
        </town></shops>"""
    document = read("xml", xml.encode())
    assert paragraphs(document) == [
        "town (id: 7): name: Oban",
        "town (id: 7) (name: Oban) > shop: sells: Tea & jam; rent (unit: GBP): 950",
        "town (id: 7) (name: Oban) > shop: sells: 10⁶ pins; open (on: Monday)",
    ]
    assert place(document, "pins") == "line 3"


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        ('<a><r><f n="x">1</f><f n="y">2</f></r></a>', ["r: f (n: x): 1; f (n: y): 2"]),
        ('<a><b><r x="1"/><r x="2"/></b></a>', ["b > r (x: 1)", "b > r (x: 2)"]),
        ("<p>$500<note>1</note> a <b>y</b>ear</p>", ["p: $500 1 a year"]),
        (
            "<a><table><tr><th>x</th><th>y</th></tr><tr><td>1</td><td>2</td></tr></table></a>",
            ["x; y", "x: 1; y: 2"],
        ),
        ("<item><![CDATA[<p>In <s>30</s>60 days</p>]]></item>", ["item: In 60 days"]),
    ],
)
def test_an_xml_record_is_one_paragraph(xml, expected):
    assert paragraphs(read("xml", xml.encode())) == expected


def test_a_jats_paper_is_read_by_section():
    xml = f"""<article><front><article-meta>
        <title-group><article-title>On <italic>tanks</italic></article-title></title-group>
        <volume>12</volume><abstract><p>Short.</p></abstract></article-meta></front>
        <body><sec><label>2</label><title>Results</title>
        <p>Of 10<sup>6</sup>, 50<xref ref-type="bibr">3</xref> held <inline-formula><alternatives>
        <tex-math>x</tex-math><m:math xmlns:m="urn:m">{FRACTION}</m:math></alternatives>
        </inline-formula></p><fig><caption><p>A tank.</p></caption><graphic/></fig>
        <table-wrap><table><thead><tr><td>Tank</td><td>CO<sub>2</sub></td></tr></thead>
        <tbody><tr><td>A</td><td>4</td></tr></tbody></table></table-wrap></sec></body></article>"""
    document = read("xml", xml.encode())
    assert paragraphs(document) == [
        "On tanks",
        "volume: 12",
        "Abstract",
        "Short.",
        "2 Results",
        "Of 10⁶, 50[3] held (V/(πh))",
        "A tank.",
        "Tank; CO₂",
        "Tank: A; CO₂: 4",
    ]
    assert place(document, "held") == 'heading "2 Results"'
    assert document.gaps == "1 picture not read"


def test_xml_entities_are_not_expanded(tmp_path):
    (other := tmp_path / "other.txt").write_text("elsewhere")
    doctype = f'<!DOCTYPE a SYSTEM "a.dtd" [<!ENTITY x SYSTEM "{other.as_uri()}"><!ENTITY y "z">]>'
    document = read("xml", f"{doctype}<a>&x; &y; 9&deg;</a>".encode())
    assert (document.text, document.gaps) == ("a: &x; &y; 9°", "2 entity references not read")


def test_xml_that_does_not_parse_is_text():
    assert read("xml", b"<a>Tea & jam") == Document("<a>Tea & jam")


async def test_a_symbol_font_is_read_as_it_is_drawn(convert):
    page = '<p>40 <font face="Symbol, serif">m</font>m, <i style="font-family:Wingdings">þ</i> done'
    assert (await convert("a.html", page.encode())).text == "40 μm, ☑ done"
