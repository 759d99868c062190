"""Text documents and slides read as a person sees them."""

import io
import struct

import docx
import pptx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.ns import nsdecls
from PIL import Image
from pptx.chart.data import CategoryChartData

from harness.sources.office.reader import read_office
from tests.sources.files import paragraphs, place, saved
from tests.sources.office_files import compound_file, old_word, opendocument

RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(data):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
        '<w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def word_with(xml):
    word = docx.Document()
    word.styles.add_style("Old", 2).font.strike = True
    namespaces = nsdecls("w", "m", "r") + ' xmlns:v="urn:schemas-microsoft-com:vml"'
    word.element.body[:0] = list(docx.oxml.parse_xml(f"<w:body {namespaces}>{xml}</w:body>"))
    return word


def attach(word, name, media_type, content, kind):
    part = Part(PackURI(f"/word/{name}"), media_type, content.encode(), word.part.package)
    return word.part.relate_to(part, RELATION + kind)


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (run("10") + run("6 ", '<w:vertAlign w:val="superscript"/>') + run("m"), "10⁶ m"),
        (run("10") + run("4", '<w:position w:val="8"/>'), "10⁴"),
        (run("10") + "<w:r><w:noBreakHyphen/></w:r>" + run("20"), "10-20"),
        (
            f"<w:r><w:ruby><w:rt>{run('かわ')}</w:rt><w:rubyBase>{run('川')}</w:rubyBase></w:ruby></w:r>",
            "川",
        ),
        (run("CO") + run("2", '<w:vertAlign w:val="subscript"/>'), "CO₂"),
        (run("30", "<w:strike/>") + run("60", '<w:strike w:val="0"/>'), "60"),
        (run("30", "<w:vanish/>") + run("45", '<w:rStyle w:val="Old"/>') + run("60"), "60"),
        (f"<w:moveFrom>{run('30')}</w:moveFrom><w:moveTo>{run('60')}</w:moveTo>", "60"),
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("m"), "μm"),
        (run("W", '<w:rFonts w:ascii="Symbol"/>'), "Ω"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>', "☑"),
        (field("<w:checkBox><w:checked/></w:checkBox>") + run(" Flood"), "☒ Flood"),
        (field('<w:checkBox><w:default w:val="0"/></w:checkBox>') + run(" Theft"), "☐ Theft"),
        (
            field(
                '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Red"/>'
                '<w:listEntry w:val="Blue"/></w:ddList>'
            ),
            "Blue",
        ),
        (f"<w:sdt><w:sdtContent>{run('Typed')}</w:sdtContent></w:sdt>", "Typed"),
        (
            "<w:r><w:pict><v:shape><v:textbox><w:txbxContent>"
            f"<w:p>{run('Boxed')}</w:p></w:txbxContent></v:textbox></v:shape></w:pict></w:r>",
            "Boxed",
        ),
        (
            "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num>"
            "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
            r"\frac{1}{2}",
        ),
        ('<w:pPr><w:pStyle w:val="ListNumber"/></w:pPr>' + run("Pay."), "1. Pay."),
    ],
)
def test_a_word_paragraph_reads_as_it_is_shown(xml, expected):
    assert read_office(saved(word_with(f"<w:p>{xml}</w:p>"))).text == expected


def test_a_clauses_level_may_be_set_in_its_style_alone():
    word = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="decimal"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for level, label in enumerate(["%1.", "%1.%2"])
    )
    numbering = word.part.numbering_part.element
    scheme = f'<w:abstractNum {nsdecls("w")} w:abstractNumId="50">{levels}</w:abstractNum>'
    numbering.insert(0, docx.oxml.parse_xml(scheme))
    clause, sub = word.styles.add_style("Clause", 1), word.styles.add_style("Sub", 1)
    sub.base_style = clause
    of_clause, of_sub = (s.element.get_or_add_pPr().get_or_add_numPr() for s in (clause, sub))
    of_clause.get_or_add_numId().val = numbering.add_num(50).numId
    of_sub.get_or_add_ilvl().val = 1
    for text, style in [("Use", clause), ("Shop.", sub), ("Rent", clause), ("Monthly.", sub)]:
        word.add_paragraph(text, style)
    assert paragraphs(read_office(saved(word))) == [
        "1. Use",
        "1.1 Shop.",
        "2. Rent",
        "2.1 Monthly.",
    ]


@pytest.mark.parametrize(
    "comment",
    ["<text>Too dear.</text>", "<txBody><p><r><t>Too </t></r><r><t>dear.</t></r></p></txBody>"],
)
def test_a_slides_comments_are_read(comment):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    xml = f"<cmLst><cm>{comment}</cm></cmLst>".encode()
    part = pptx.opc.package.Part(pptx.opc.packuri.PackURI("/ppt/c.xml"), "text/xml", None, xml)
    slide.part.relate_to(part, RELATION + "comments")
    assert place(read_office(saved(deck)), "Too dear.") == "slide 1, comments"


def test_a_footnotes_mark_stands_apart_from_a_number():
    word = word_with(f'<w:p>{run("$500")}<w:r><w:footnoteReference w:id="2"/></w:r></w:p>')
    note = f'<w:footnote w:id="2"><w:p>{run("Once.")}</w:p></w:footnote>'
    attach(
        word,
        "footnotes.xml",
        "text/xml",
        f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>",
        "footnotes",
    )
    document = read_office(saved(word))
    assert paragraphs(document) == ["$500 [1]", "[1] Once."]
    assert place(document, "Once") == "footnotes"


async def test_an_embedded_page_is_read_in_its_place(convert):
    word = word_with(f"<w:p>{run('Before.')}</w:p><w:altChunk/><w:p>{run('After.')}</w:p>")
    key = attach(word, "a.html", "text/html", "<p>Cracked.</p>", "aFChunk")
    word.element.body[1].set(docx.oxml.ns.qn("r:id"), key)
    assert (await convert("a.docx", saved(word))).text.split() == ["Before.", "Cracked.", "After."]


@pytest.mark.parametrize(
    ("rows", "bold", "expected"),
    [
        ([("Tenant", "Ash"), ("Rent", "950")], {"Tenant", "Rent"}, "Rent; 950"),
        ([("Name", "Town"), ("Ada", "Ely")], {"Name", "Town"}, "Name: Ada; Town: Ely"),
    ],
)
def test_bold_type_tells_keys_from_a_header(rows, bold, expected):
    word = docx.Document()
    table = word.add_table(0, 2)
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.paragraphs[0].add_run(text).bold = text in bold
    assert paragraphs(read_office(saved(word)))[-1] == expected


def test_a_picture_is_handed_on_unless_it_is_small():
    word = docx.Document()
    word.add_heading("Plan")
    for width in (40, 900):
        picture = io.BytesIO()
        Image.new("L", (width, 40)).save(picture, "PNG")
        word.add_picture(picture)
    (part,) = read_office(saved(word)).parts
    assert (part.place, part.data) == ('heading "Plan", picture', picture.getvalue())


def test_slides_keep_their_numbers_past_empty_and_hidden_ones():
    deck = pptx.Presentation()
    _, hidden, last = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(3))
    hidden.shapes.title.text = "Secret"
    hidden.element.set("show", "0")
    for text, settings in (
        ("10", {}),
        ("6", {"baseline": "30000"}),
        ("x", {"strike": "sngStrike"}),
    ):
        added = last.shapes.title.text_frame.paragraphs[0].add_run()
        added.text = text
        added.font._element.attrib.update(settings)
    data = CategoryChartData()
    data.categories = ["March"]
    data.add_series("Crates", [412])
    last.shapes.add_chart(pptx.enum.chart.XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    document = read_office(saved(deck))
    assert paragraphs(document) == ["10⁶", "Crates", "March; Crates: 412"]
    assert document.marks == ((0, "slide 3"),)
    assert document.gaps == "1 hidden slide not read"


@pytest.mark.parametrize(
    ("rtf", "expected"),
    [
        (r"{\b Caf\'e9} {\i open}", "Café open"),
        (r"10{\super 6} H\sub 2\nosupersub O", "10⁶ H₂O"),
        (r"{\deleted 30}{\v 40}{\strike 50}60", "60"),
        (r"40 {\f1 m}m", "40 μm"),
        (r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield\ffres1}}{\fldrslt}} Flood", "☒ Flood"),
        (r'{\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 10}{\fldrslt\f1\fs20}}m', "μm"),
        (r"{\footer Draft\par}Text", "Text\n\nDraft"),
        (r"{\shp{\*\shpinst{\shptxt Boxed\par}}}", "Boxed"),
    ],
)
def test_rtf_reads_as_it_is_shown(rtf, expected):
    start = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}"
    assert read_office(f"{start}{rtf}}}".encode()).text == expected


def test_an_old_word_file_reads_as_it_is_shown():
    bold, raised, deleted, hidden = b"\x35\x08\x01", b"\x48\x2a\x01", b"\0\x08\x01", b"\x3c\x08\x01"
    data = old_word(("30", deleted), ("20", hidden), ("10", bold), ("6", raised))
    assert read_office(data).text == "10⁶"


@pytest.mark.parametrize(
    ("style", "seen"), [(b"\x3c\x08\x01", "Fee 40"), (b"\x35\x08\x01", "Fee 90 40")]
)
def test_a_style_of_an_old_word_file_can_hide_text(style, seen):
    data = old_word(("Fee ", b""), ("90 ", b"\x30\x4a\x01\0"), ("40", b""), style=style)
    document = read_office(data)
    assert (document.text, document.gaps) == (seen, "")


@pytest.mark.parametrize(("state", "expected"), [(1, "[x] Flood"), (0, "[ ] Flood")])
def test_an_old_word_checkbox_shows_its_state(state, expected):
    fields = struct.pack("<72xH", 1 | state << 2)
    data = old_word(("\x13 FORMCHECKBOX \x01\x15Flood", b""), fields=fields)
    assert read_office(data).text == expected


def test_old_slides_keep_their_superscripts():
    def record(kind, content, version=0):
        return struct.pack("<HHI", version, kind, len(content)) + content

    style = struct.pack("<IHIIIIIh", 4, 0, 0, 2, 0, 2, 0x80000, 30)
    text = record(3999, bytes([1, 0, 0, 0])) + record(4008, b"106") + record(4001, style)
    data = compound_file({"Current User": b"", "PowerPoint Document": record(1006, text, 0xF)})
    assert read_office(data).text == "10⁶"


def test_opendocument_text_reads_as_it_is_shown():
    document = read_office(
        opendocument(
            "text",
            '<text:p>10<text:span text:style-name="up">6</text:span> or '
            '<text:span text:style-name="struck">30</text:span>60'
            "<office:annotation><text:p>Why?</text:p></office:annotation> days</text:p>"
            '<text:section text:display="none"><text:p>Secret</text:p></text:section>'
            '<office:forms><form:form><form:checkbox form:id="c" form:label="Flood"'
            ' form:current-state="checked"/></form:form></office:forms>'
            '<text:p><draw:control draw:control="c"/></text:p>',
        )
    )
    assert paragraphs(document) == ["10⁶ or 60 days", "☒ Flood", "Why?"]
    assert place(document, "Why") == "comments"


def test_opendocument_slides_keep_their_numbers():
    def box(text):
        return f"<draw:frame><draw:text-box><text:p>{text}</text:p></draw:text-box></draw:frame>"

    title = box("Plan").replace("<draw:frame", '<draw:frame presentation:class="title"')
    document = read_office(
        opendocument(
            "presentation",
            f'<draw:page draw:style-name="hidden">{box("Secret")}</draw:page><draw:page>{title}'
            f"{box('Oven')}<presentation:notes>{box('Say')}</presentation:notes></draw:page>",
        )
    )
    assert paragraphs(document) == ["Plan", "Oven", "Say"]
    assert [name for _, name in document.marks] == ["slide 2", "slide 2, notes"]
    assert document.gaps == "1 hidden slide not read"
