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
