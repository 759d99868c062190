from dataclasses import replace

import pytest

from harness import UsageError
from harness.core.documents import Work
from harness.sources.references import exports
from harness.sources.references.exports import read_exports
from harness.sources.references.own import described

PAPER = Work(
    title="Tea & sleep in Köln: a 5% effect",
    authors=("Müller, Jörg", "van Dijk, Ana"),
    year=2021,
    doi="10.5555/tea_1",
    kind="article",
    venue="Journal of Rest",
    volume="7",
    issue="2",
    pages="10-19",
    abstract="Sleep fell by 5% (p < 0.05) in the evening group.",
)
ZOTERO = """TY  - JOUR
TI  - Tea &amp; sleep in <i>Köln</i>: a 5% effect
AU  - Müller, Jörg
AU  - van Dijk, Ana
T2  - Journal of Rest
AB  - Sleep fell by 5% (p < 0.05)
in the evening group.
DA  - 2021/03/01/
VL\xa0 – 7
IS  - 2
SP  - 10
EP  - 19
DO  - https://doi.org/10.5555/TEA_1
ER  -
"""
OLD_TAGS = """Provider: A publisher
Content: text/plain

1.
TY - JOUR
T1 - Tea & sleep in Köln:
     a 5% effect
A1 - Müller, Jörg
A1 - van Dijk, Ana
Y1 - 2021///
JO - Journal of Rest
VL - 7
IS - 2
SP - 10–19
M3 - doi: 10.5555/tea_1
N2 - Sleep fell by 5% (p < 0.05) in the evening group.
"""
BIBTEX = r"""Scopus
EXPORT DATE: 01 March 2024

@string{rest = "Journal of Rest"}
@preamble{"\newcommand{\x}{}"}
@ARTICLE{Müller 2021 10,
  Title = {{Tea} & \texttt{sleep} in {K}{\"o}ln: a 5\% \emph{effect}},
  author = "M{\"u}ller, J\"{o}rg and Ana van~Dijk and others",
  journal = rest, year = 2021, month = mar, volume = {7}, number = {2}, pages = {10 -- 19},
  % checked by hand
  doi = {10.5555/tea\_1}, note = {One}, note = {Two}
  abstract = {Sleep fell by 5% (p {\textless} 0.05)
     in the evening group.},
}
"""
PUBMED = """
PMID- 1234
VI  - 7
IP  - 2
DP  - 2021 Mar
TI  - Tea & sleep in Köln: a 5%
      effect.
PG  - 10-19
LID - S0000 [pii]
LID - 10.5555/tea_1 [doi]
AB  - Sleep fell by 5% (p < 0.05) in the
      evening group.
FAU - Müller, Jörg
AU  - Müller J
FAU - van Dijk, Ana
AU  - van Dijk A
JT  - Journal of Rest
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "export.txt").write_bytes(text.encode(encoding))
        [export] = read_exports("export.txt", tmp_path)
        return export

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [ZOTERO, OLD_TAGS, BIBTEX, PUBMED], ids=range(4))
def test_every_format_gives_the_same_work(read, text, encoding):
    export = read(text.replace("\n", "\r\n"), encoding)
    assert [replace(work, url="", origin="") for work in export.works] == [PAPER]
    assert not export.broken


def test_a_broken_entry_is_named_and_loses_no_other(read, capsys):
    bibtex = read(
        "@article{a, title={One}}\n@article{b, title={Two {open},\n year=2020\n\n"
        "@article{a, title={Three \\frac}, author={{Tea and Rest, Inc.}}}\n@misc{d, year=2020}\n"
    )
    assert [(work.title[:5], work.authors) for work in bibtex.works] == [
        ("One", ()),
        ("Three", ("Tea and Rest Inc.",)),
    ]
    assert bibtex.broken == (
        "line 2 (b): a brace, a quote or a comma is missing",
        "line 6: it has no title",
    )
    ris = read("TY  - JOUR\nTI  - No end\nTY  - JOUR\nPY  - 2020\nER  - \nTI  - No type\nER  - \n")
    assert [work.title for work in ris.works] == ["No end", "No type"]
    assert ris.broken == ("line 3: it has no title",)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "field",
    [
        "L1  - files/3/a b.pdf",
        "L1  - https://example.org/a.pdf\nL1  - file://{root}/files/3/a%20b.pdf",
        "L1  - internal-pdf://9/gone.pdf\ninternal-pdf://3/a b.pdf",
        "file = {{Snapshot:files/3/page.html:text/html;PDF:files/3/a b.pdf:application/pdf}}",
        r"file = {{Full Text:C\:\\Users\\ada\\files\\3\\a b.pdf:application/pdf}}",
        r"file = {{:C$\backslash$:/Users/ada/files/3/a b.pdf:pdf}}",
        "file = {{{root}/files/3/a b.pdf}}",
    ],
)
def test_an_attachment_is_found_as_each_manager_spells_it(read, tmp_path, field):
    for name in ("files/3/a b.pdf", "files/3/page.html", "My.Data/PDF/3/a b.pdf"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    entry = "TY  - JOUR\nTI  - T\n%s\nER  - \n" if field[0] == "L" else "@book{k, title={T}, %s}"
    [work] = read(entry % field.format(root=tmp_path)).works
    assert work.full_text[0] == f"{'My.Data/PDF' if 'internal' in field else 'files'}/3/a b.pdf"


def test_a_file_that_is_no_export_or_too_large_is_refused(read, monkeypatch):
    with pytest.raises(UsageError, match=r"export\.txt holds no RIS.* no column named Title"):
        read("Name,Year\nTea,2021\n")
    monkeypatch.setattr(exports, "MAX_RECORDS", 2)
    with pytest.raises(UsageError, match="has 3 records: the limit is 2"):
        read(ZOTERO * 3)


OWN = {
    "html": """<html><head><meta name="citation_title" content="Tea and sleep">
        <meta name="citation_author" content="Jörg Müller">
        <meta name="citation_doi" content="doi:10.5555/tea_1">
        <meta name="citation_publication_date" content="2021/03/01"></head></html>""",
    "xml": """<article><front><article-meta><article-id pub-id-type="pmid">1</article-id>
        <article-id pub-id-type="doi">10.5555/tea_1</article-id>
        <title-group><article-title>Tea and <italic>sleep</italic></article-title></title-group>
        <contrib contrib-type="author"><name><surname>Müller</surname>
        <given-names>Jörg</given-names></name></contrib>
        <contrib contrib-type="editor"><name><surname>Roe</surname></name></contrib>
        <pub-date><year>2021</year></pub-date></article-meta></front></article>""",
    "markdown": """---\ntitle: "Tea and sleep"\nauthor:\n  - name: Jörg Müller\n    orcid: 1
date: 2021-03-01\ndoi: 10.5555/tea_1\n---\nText.""",
}


@pytest.mark.parametrize("kind", OWN)
def test_a_file_says_what_work_it_is(kind):
    work = described(kind, OWN[kind].encode())
    assert (work.title, work.authors) == ("Tea and sleep", ("Müller, Jörg",))
    assert (work.year, work.doi) == (2021, "10.5555/tea_1")


def pdf(page, **stated):
    info = " ".join(f"/{name} ({value})" for name, value in stated.items())
    stream = f"BT /F 8 Tf 20 700 Td ({page}) Tj ET"
    font = "<</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>"
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        "<</Type /Pages /Kids [3 0 R] /Count 1>>",
        f"<</Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources {font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        f"<<{info}>>",
    ]
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R /Info 5 0 R>>\n%%EOF".encode()


def test_a_pdfs_metadata_counts_only_where_its_first_page_bears_it_out():
    page = "Tea and Sleep. Ada Obi, Li Wei. 2021. https://doi.org/10.5555/tea_1."
    true = pdf(page, Title="Tea and sleep", Author="Ada Obi, Li Wei", CreationDate="D:20210301")
    assert described("pdf", true) == Work(
        title="Tea and sleep", authors=("Obi, Ada", "Wei, Li"), year=2021, doi="10.5555/tea_1"
    )
    junk = {"Title": "Microsoft Word - x.doc", "Author": "Office User", "CreationDate": "D:2024"}
    assert described("pdf", pdf(page, **junk)) == Work(doi="10.5555/tea_1")
    assert described("pdf", pdf("See 10.5555/a and 10.5555/b.", **junk)) is None


T, A = f'"{PAPER.title}"', f'"{PAPER.abstract}"'
TABLES = {
    "scopus": "Authors,Author full names,Title,Year,Source title,Volume,Issue,Page start,Page end,"
    'DOI,Abstract,Document Type\nMüller J.; van Dijk A.,"Müller, Jörg (57); van Dijk, Ana (58)",'
    f"{T},2021,Journal of Rest,7,2,10,19,10.5555/tea_1,{A},Article\n",
    "wos": "PT\tAF\tTI\tSO\tDT\tAB\tPY\tVL\tIS\tBP\tEP\tDI\nJ\tMüller, Jörg; van Dijk, Ana\t"
    f"{PAPER.title}\tJournal of Rest\tArticle\t{PAPER.abstract}"
    "\t2021\t7\t2\t10\t19\t10.5555/tea_1\t",
    "zotero": "Item Type,Publication Year,Author,Title,Publication Title,DOI,Abstract Note,Pages,"
    f'Issue,Volume\njournalArticle,2021,"Müller, Jörg; van Dijk, Ana",{T},Journal of Rest,'
    f"10.5555/tea_1,{A},10-19,2,7\n",
    "rayyan": "My review\n\ntitle;year;journal;volume;issue;pages;authors;abstract;doi\n"
    f"{T};2021;Journal of Rest;7;2;10-19;Müller, Jörg and van Dijk, Ana;{A};10.5555/tea_1\n;;;\n",
}


@pytest.mark.parametrize("exporter", TABLES)
def test_a_table_of_records_gives_the_same_work(read, exporter):
    export = read(TABLES[exporter], "utf-8-sig")
    assert [replace(work, origin="") for work in export.works] == [PAPER]
    assert not export.broken


@pytest.mark.parametrize(
    "cell",
    [
        "A. B. van Dijk; L. Wei",
        "van Dijk A. B., Wei L.",
        "van Dijk, A. B., Wei, L.",
        "['van Dijk, A. B.', 'Wei, L.']",
    ],
)
def test_a_cell_of_authors_is_split_as_each_exporter_joins_it(read, cell):
    [work] = read(f'Document Title,Authors\nTea,"{cell}"\n').works
    assert work.authors == ("van Dijk, A. B.", "Wei, L.")


def test_a_broken_row_is_named(read):
    export = read('title,year\nTea, milk,2021\nRest,2020\n"Open,2019\n')
    assert [work.title for work in export.works] == ["Rest"]
    assert export.broken == (
        "line 2: it has more cells than the header",
        "line 4: a quotation mark is unmatched, up to line 4",
    )


@pytest.mark.parametrize(
    ("given", "cited"),
    {
        "Y. -C. Chen": "Chen, Y.-C.",
        "G. Ruiz Soto": "Ruiz Soto, G.",
        "X. LI": "LI, X.",
        "Ada Van Dijk": "Van Dijk, Ada",
        "J. Roe, Jr.": "Roe, J., Jr.",
        "Roe, Jr., John": "Roe, John, Jr.",
        "Roe JB 3rd": "Roe, JB, 3rd",
        "Roe JR": "Roe, JR",
        "de la Cruz ÉM": "de la Cruz, ÉM",
        "A. Board": "Board, A.",
        "Public Health England": "Public Health England",
        "Blue Orchard,": "Blue Orchard",
    }.items(),
)
def test_a_name_is_cited_by_its_family_name(read, given, cited):
    assert read(f"TY  - JOUR\nTI  - Tea\nAU  - {given}\nER  - \n").works[0].authors == (cited,)


def test_bibtex_values_are_joined(read):
    strings = '@string{P = "Pear " # {Let}}\n@string{pl = p # "ters"}\n'
    [work] = read(strings + '@article{a, title="C# " # {and {F#}}, journal=PL # " B"}').works
    assert (work.title, work.venue) == ("C# and F#", "Pear Letters B")
    with pytest.raises(UsageError, match="over 10,000 characters"):
        read('@string{a = "x"}\n' + "@string{a = a # a}\n" * 60)


@pytest.mark.parametrize(
    ("record", "retracted"),
    [
        ("PMID- 1\nTI  - Tea\nRIN - J Rest. 2022;8:1.", True),
        ("PMID- 1\nTI  - Retraction: Tea\nPT  - Retraction of Publication", False),
        ("TY  - JOUR\nTI  - RETRACTED ARTICLE: Tea", True),
        ("TY  - JOUR\nTI  - Tea (Retracted article. See vol. 8, 2022)", True),
        ("TY  - JOUR\nTI  - Tea\nM3  - Article; Retracted Publication", True),
        ("TY  - JOUR\nTI  - Retracted papers on tea\nKW  - retracted publication", False),
        ("Title,Document Type\nTea,Retracted", True),
    ],
)
def test_a_record_says_whether_its_work_is_retracted(read, record, retracted):
    assert read(f"{record}\n").works[0].retracted is retracted
