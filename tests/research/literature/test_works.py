import json

import pytest

from harness import Run, Settings
from harness.core.documents import Work
from harness.core.works import KnownWorks, merged
from harness.journal.research import literature
from harness.sources.search.catalog import services

TITLE = "Evening tea and the sleep of nurses"
PAPER = {"title": TITLE, "authors": ("Obi, Ada",), "year": 2021, "venue": "Journal of Rest"}
DOI = {"doi": "10.5555/a"}
CHAPTER = DOI | {"kind": "chapter"}
PREPRINT = {"venue": "medRxiv", "year": 2020, "doi": "10.1101/2020.01.02.3"}


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        (DOI, DOI | {"title": f"RETRACTED: {TITLE.upper()}.", "year": 2022}, "one"),
        (DOI, DOI | {"title": f"{TITLE}: a trial"}, "one"),
        (DOI, DOI | {"title": TITLE.replace("Evening", "Evning")}, "one"),
        (DOI, {"venue": "J Rest", "authors": ("Obi, A", "Wei, L")}, "one"),
        (DOI, {"venue": "", "authors": ()}, "one"),
        (DOI, PREPRINT, "one"),
        (CHAPTER, CHAPTER, "one"),
        (CHAPTER, CHAPTER | {"title": f"{TITLE}: methods"}, "alike"),
        (CHAPTER, CHAPTER | {"authors": ("Wei, Li",)}, "alike"),
        (DOI, DOI | {"title": "Frost fans in river valleys"}, "alike"),
        (DOI | {"title": f"{TITLE} I"}, DOI | {"title": f"{TITLE} II"}, "alike"),
        (DOI, {"doi": "10.5555/b"}, "alike"),
        ({}, {"authors": ("Wei, Li",)}, "alike"),
        ({}, {"authors": ("Obi, Tom",)}, "alike"),
        ({}, {"venue": "Journal of Rest Medicine"}, "alike"),
        ({}, {"year": 2022}, "alike"),
        ({"pages": "1-4"}, {"pages": "90-93"}, "alike"),
        ({"abstract": "Tea delays sleep."}, {"authors": (), "abstract": "Nobody came."}, "alike"),
        ({}, PREPRINT | {"authors": ("Wei, Li",)}, "alike"),
        ({}, PREPRINT | {"title": "Does evening tea harm the sleep of nurses?"}, "alike"),
        ({"title": "Editorial"}, {"title": "Editorial"}, "alike"),
        ({"title": "Editorial"}, {"title": "Editorial", "authors": ("Wei, Li",)}, "two"),
        ({}, {"title": "Frost fans in river valleys"}, "two"),
    ],
)
def test_records_are_one_work_only_if_nothing_in_them_disagrees(first, second, outcome):
    works = Work(**PAPER | first), Work(**PAPER | second)
    for old, new in (works, works[::-1]):
        known = KnownWorks()
        known.add("S01", old)
        assert outcome == (
            "one" if known.match(new) else "alike" if known.lookalike(new) else "two"
        )


def test_a_paper_is_cited_in_place_of_its_preprint():
    paper, preprint = Work(**PAPER | DOI), Work(**PAPER | PREPRINT, abstract="Tea.")
    assert (
        merged(preprint, paper) == merged(paper, preprint) == Work(**PAPER | DOI, abstract="Tea.")
    )


def test_chapters_keep_their_rows_through_a_shared_file_and_a_new_export(project):
    (project / "book.txt").write_text("Tea delays sleep.")
    chapters = [
        f"TY  - CHAP\nTI  - {title}\nDO  - 10.5555/book\nL1  - book.txt\nER  - \n"
        for title in ("Tea", "Coffee")
    ]
    (project / "a.ris").write_text("".join(chapters))
    with Run.research("What does tea do?", records=["a.ris"]) as run:
        assert run.lookalikes("S01") == [literature.Lookalike("S02", "S01", "DOI")]
        run.start().wait()
        (project / "a.ris").write_text("".join(reversed(chapters)))
        run.refresh()
        assert [step.title for step in run.start().wait().steps] == ["Tea", "Coffee"]
        assert "S02 looks like S01: same DOI (Coffee; Tea)" in run.report()


@pytest.mark.parametrize(
    ("find", "place"),
    [
        (("europepmc=http://127.0.0.1:1",), "http://127.0.0.1:1/PMC7/fullTextXML"),
        ((), "https://pubmed.ncbi.nlm.nih.gov/1/"),
    ],
)
def test_a_pmc_number_leads_to_the_full_text_only_if_europe_pmc_is_named(project, find, place):
    (project / "a.nbib").write_text("PMID- 1\nTI  - Tea.\nPMC - PMC7\n")
    with Run.research("What does tea do?", records=["a.nbib"], settings=Settings(find=find)) as run:
        assert run.original(run.status().steps[0]) == place


def test_a_retraction_survives_a_merge_and_is_marked_wherever_the_work_is_cited(project):
    (project / "a.csv").write_text(
        f"title,authors,year,doi,abstract\n{TITLE},A. Obi,2021,10.5555/a,Tea delays sleep.\n"
    )
    (project / "b.nbib").write_text(
        f"PMID- 1\nTI  - {TITLE}.\nAID - 10.5555/a [doi]\nPT  - Retracted Publication\n"
    )
    with Run.research("What delays sleep?", records=["a.csv", "b.nbib"]) as run:
        run.start().wait()
        [row] = run.table().rows
        assert "(retracted)" in row.cells[0].text
        assert {finding.retracted for finding in run.findings()} == {True}
        assert run.followup("Does tea delay sleep?").passages[0].place.startswith("Obi 2021 (retr")
        for format, mark in {
            "md": "Obi 2021 (retracted), abstract",
            "html": "Retracted, and cited here: Obi 2021",
            "csv": '"S01",True',
            "bib": "note = {Retracted}",
            "ris": "N1  - Retracted",
        }.items():
            assert mark in run.report(format)
        assert json.loads(run.folder.findings.read_text().splitlines()[0])["retracted"]
        assert not run.verify()


@pytest.mark.parametrize(
    ("service", "result", "retracted"),
    [
        ("openalex", {"is_retracted": True}, True),
        ("openalex", {"is_retracted": None}, False),
        ("europepmc", {"pubTypeList": {"pubType": ["Retracted Publication"]}}, True),
        ("europepmc", {"pubTypeList": {"pubType": ["Retraction of Publication"]}}, False),
    ],
)
def test_a_service_says_whether_a_work_is_retracted(service, result, retracted):
    reply = {"results": [result], "hitCount": 1, "resultList": {"result": [result]}}
    [work] = services([service])[0].page(json.dumps(reply).encode(), "").works
    assert work.retracted is retracted
