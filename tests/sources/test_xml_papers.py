"""A paper's references and floats in XML, and the tables of each vocabulary."""

import pytest

from harness.research.offline.apparatus import references
from harness.sources.formats import read

AUTHORS = """<person-group person-group-type="author">
    <name name-style="western"><surname>Okafor</surname><given-names>N</given-names></name>
    <name><surname>Diaz</surname><given-names>P</given-names></name></person-group>"""
CITED = f"""<element-citation publication-type="journal">{AUTHORS}
    <article-title>On <italic>E. coli</italic></article-title><source>Sleep</source>
    <year>2019</year><volume>12</volume><issue>3</issue><fpage>45</fpage><lpage>51</lpage>
    <pub-id pub-id-type="doi">10.1000/x1</pub-id></element-citation>"""
PRINTED = "1. Okafor N, Diaz P. On E. coli. Sleep. 2019;12(3):45–51. 10.1000/x1"
ROWS = "<thead><tr><th>Site</th><th>Year</th></tr></thead><tr><td>Oban</td><td>2019</td></tr>"


def paper(citation=CITED, back="", after=""):
    xml = f"""<article><body><sec><title>Results</title><p>It held.</p></sec></body><back>
        <ref-list><ref id="r1"><label>1</label>{citation}</ref></ref-list>{back}</back>{after}
        </article>"""
    return read("xml", xml.encode())


@pytest.mark.parametrize(
    ("citation", "printed"),
    [
        (CITED, PRINTED),
        (f"<citation-alternatives>{CITED}{CITED}</citation-alternatives>", PRINTED),
        (f"<mixed-citation>{AUTHORS}. 2019.</mixed-citation>", "1. Okafor N, Diaz P. 2019."),
        (CITED.replace("element-citation", "mixed-citation"), PRINTED),
        (CITED.replace("element-citation", "citation"), PRINTED),
        (
            """<mixed-citation><string-name><surname>Okafor</surname><given-names>N</given-names>
            </string-name>(<year>2019</year>). <source>Sleep</source>.</mixed-citation>""",
            "1. Okafor N (2019). Sleep.",
        ),
    ],
)
def test_a_reference_is_one_line_as_printed(citation, printed):
    assert paper(citation).text == f"Results\n\nIt held.\n\nReferences\n\n{printed}"


@pytest.mark.parametrize(
    ("back", "after", "heading"),
    [
        (
            "",
            "<floats-group><table-wrap><label>Table 2</label>{}</table-wrap></floats-group>",
            "Table 2",
        ),
        ("<sec><table-wrap>{}</table-wrap></sec>", "", "Table"),
        ("<app-group><app><table-wrap>{}</table-wrap></app></app-group>", "", "Appendix"),
        ("<fn-group><fn><p>Site: Oban; Year: 2019</p></fn></fn-group>", "", "Notes"),
    ],
)
def test_what_follows_the_references_is_not_among_them(back, after, heading):
    table = f"<table>{ROWS}</table>"
    document = paper(back=back.format(table), after=after.format(table))
    assert document.locate(document.text.index("Site: Oban; Year: 2019")) == f'heading "{heading}"'
    [(start, end)] = references(document)
    assert document.text[start:end].strip() == f"References\n\n{PRINTED}"


@pytest.mark.parametrize("around", ["<article><p>Fees</p>{}</article>", "<list>{}</list>", "{}"])
@pytest.mark.parametrize(
    "table",
    [
        f'<table><colgroup><col width="9"/><col align="left"/></colgroup>{ROWS}</table>',
        f"<table><caption><p>Sites</p></caption>{ROWS}<note>Rounded</note></table>",
        """<table><title>Sites</title><tgroup cols="2"><colspec colname="a"/><thead><row>
        <entry>Site</entry><entry>Year</entry></row></thead><tbody><row><entry><para>Oban</para>
        </entry><entry>2019</entry></row></tbody></tgroup></table>""",
        """<table><head>Sites</head><row role="label"><cell>Site</cell><cell>Year</cell></row>
        <row><cell>Oban</cell><cell>2019</cell></row></table>""",
        """<GPOTABLE><TTITLE>Sites</TTITLE><BOXHD><CHED>Site</CHED><CHED>Year</CHED></BOXHD>
        <ROW><ENT I="01">Oban</ENT><ENT>2019</ENT></ROW></GPOTABLE>""",
        """<simpletable><sthead><stentry>Site</stentry><stentry>Year</stentry></sthead>
        <strow><stentry>Oban</stentry><stentry>2019</stentry></strow></simpletable>""",
    ],
)
def test_a_table_comes_a_row_to_a_line(around, table):
    lines = read("xml", around.format(table).encode()).text.split("\n\n")
    assert "Site: Oban; Year: 2019" in lines
    assert all((word in lines) == (word in table) for word in ("Sites", "Rounded"))


def test_a_tei_reference_keeps_what_its_attributes_say():
    xml = b"""<TEI><p>It held.</p><listBibl><biblStruct><title>Sleep</title><imprint>
        <biblScope>12</biblScope><biblScope unit="page" from="45" to="51"/><date when="2019"/>
        </imprint></biblStruct></listBibl></TEI>"""
    document = read("xml", xml)
    [(start, end)] = references(document)
    assert document.text[start:end] == "\nReferences\n\nSleep. 12:45–51. 2019"


def test_a_tables_footnotes_start_no_section():
    xml = f"""<article><sec><title>Results</title><table-wrap><table>{ROWS}</table><table-wrap-foot>
        <fn-group><fn><p>Rounded.</p></fn></fn-group></table-wrap-foot></table-wrap>
        <p>It held.</p></sec></article>"""
    assert read("xml", xml.encode()).marks == ((0, 'heading "Results"'),)


def test_a_cell_that_names_its_column_stays_under_it():
    xml = """<table><tgroup><colspec colname="a"/><colspec colname="b"/><colspec colname="c"/>
        <thead><row><entry>Plan</entry><entry>Car</entry><entry>Tow</entry></row></thead><tbody>
        <row><entry morerows="1">Basic</entry><entry colname="c">Yes</entry></row>
        <row><entry colname="c">No</entry></row>
        <row><entry>Gold</entry><entry namest="b" nameend="c">Free</entry></row>
        </tbody></tgroup></table>"""
    _, first, second, third = read("xml", xml.encode()).text.split("\n\n")
    assert (first, second) == ("Plan: Basic; Tow: Yes", "Plan: Basic; Tow: No")
    assert third == "Plan: Gold; Car: Free; Tow: Free"


def test_cells_that_have_names_are_a_record():
    xml = b'<table><row><cell name="site">Oban</cell><cell name="year">2019</cell></row></table>'
    assert read("xml", xml).text == "row: cell (name: site): Oban; cell (name: year): 2019"
