"""Labels by author and year, and the files for a reference manager."""

from dataclasses import replace

import bibtexparser
import pytest
import rispy
from bibtexparser import middlewares

from harness.core.documents import Work
from harness.reporting import bibliography, references

HOSTILE = [
    r"} , note = {x}} @article{evil, title = {y \input{/etc/passwd} \ ",
    "100% of $5 & #1_a ~b ^^5c {unclosed",
    "a\nER  - \r\nTY  - JOUR\u2028TI  - b",
    "``mRNA'' -- \"COVID-19\" !` <b>Ünï 研究</b> trailing\\",
]


def cited(*works):
    by_step = {f"S{number}": work for number, work in enumerate(works, 1)}
    return list(references.in_order(by_step, {step: f"{step}.pdf" for step in by_step}).values())


def read_bibtex(works):
    steps = [middlewares.SeparateCoAuthors(), middlewares.SplitNameParts()]
    steps.append(middlewares.LatexDecodingMiddleware(keep_math_mode=False))
    library = bibtexparser.parse_string(bibliography.as_bibtex(works), append_middleware=steps)
    assert len(library.blocks) == len(library.entries) == len(works)
    return library.entries


def test_works_are_labelled_and_ordered_as_in_a_bibliography():
    three = ("Smith, A", "Lee, B", "Wu, C")
    listed = cited(
        Work(title="A file with no author", year=2001),
        Work(authors=three, year=2020, title="Zinc"),
        Work(authors=("World Health Organization",)),
        Work(authors=three[:2], year=2020),
        Work(authors=(*three, "Ng, D"), year=2020, title="Iron"),
        Work(authors=("Åberg, E",), year=1999),
        Work(title="Editorial", year=2018, origin="refs.ris"),
    )
    assert [(reference.step, reference.label) for reference in listed] == [
        ("S6", "Åberg 1999"),
        ("S7", "“Editorial” 2018"),
        ("S4", "Smith and Lee 2020"),
        ("S5", "Smith et al. 2020a"),
        ("S2", "Smith et al. 2020b"),
        ("S3", "World Health Organization n.d."),
        ("S1", ""),
    ]


def test_labels_and_keys_are_unique_however_alike_the_works():
    listed = cited(*[Work(authors=("王, 伟",), title="研究")] * 30)
    assert [listed[n].label for n in (0, 25, 26)] == ["王 n.d.-a", "王 n.d.-z", "王 n.d.-aa"]
    assert len({entry.key for entry in read_bibtex(listed)}) == 30


def test_a_record_reads_back_field_by_field():
    authors = ("van der Berg, Jo", "Food and Drug Administration", "King, Martin, Jr.")
    work = Work(title="On mRNA", authors=authors, year=2020, kind="article", venue="Q & A")
    work = replace(work, volume="3", issue="2", pages="5-9", doi="10.1000/a_b")
    [entry] = read_bibtex(cited(work))
    assert (entry.entry_type, entry.key) == ("article", "vanderberg2020mrna")
    assert [" ".join(name.von + name.last) for name in entry["author"]] == [
        "van der Berg",
        "{Food and Drug Administration}",
        "King",
    ]
    fields = ("title", "journal", "year", "volume", "number", "pages", "doi")
    assert [entry[f] for f in fields] == ["On mRNA", "Q & A", "2020", "3", "2", "5–9", work.doi]
    [record] = rispy.loads(bibliography.as_ris(cited(work)))
    assert record["authors"] == list(authors)
    fields = ("type_of_reference", "secondary_title", "year", "start_page", "end_page", "doi")
    assert [record[f] for f in fields] == ["JOUR", "Q & A", "2020", "5", "9", work.doi]


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_stays_in_its_field(text):
    same = dict.fromkeys(("title", "abstract", "venue", "pages", "doi", "url"), text)
    listed = cited(Work(authors=(text,), **same))
    [entry] = read_bibtex(listed)
    [record] = rispy.loads(bibliography.as_ris(listed))
    expected = " ".join(text.split())
    assert entry["title"] == entry["abstract"] == record["title"] == record["abstract"] == expected
    assert len(entry["author"]) == len(record["authors"]) == 1
