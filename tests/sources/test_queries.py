from dataclasses import replace

import pytest

from harness import UsageError
from harness.core.documents import Unreadable, Work
from harness.research.copies import require_work
from harness.research.literature.searcher import from_words
from harness.sources import formats
from harness.sources.fetch import Fetched
from harness.sources.search.arxiv import Arxiv
from harness.sources.search.europepmc import EuropePmc
from harness.sources.search.fields import error_text
from harness.sources.search.query import checked_query

REVIEW = '(melatonin OR ramelteon) AND "jet lag" NOT child*'


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        (REVIEW, REVIEW),
        ("(melatonin OR ramelteon) “jet lag” AND NOT child*", REVIEW),
        ("‘jet lag’ OR „shift work“ OR Crohn’s", '"jet lag" OR "shift work" OR "Crohn\'s"'),
        ("jet lag OR jetlag", "(jet AND lag) OR jetlag"),
        ("a NOT (b OR c) AND d", "a AND d NOT (b OR c)"),
        ('C++ OR C# OR .NET OR "OR"', '"C++" OR "C#" OR ".NET" OR "OR"'),
        ('"to be or not" "CD4:CD8"', '"to be or not" "CD4 CD8"'),
        ("Does tea (green or black) help?", "Does tea green black help"),
        ("COVID-19: a review of HIV/AIDS", '"COVID-19" a review of HIV AIDS'),
        ("褪黑素 AND（时差 OR 失眠）", "褪黑素 AND (时差 OR 失眠)"),
    ],
)
def test_a_query_keeps_its_meaning(typed, sent):
    assert EuropePmc().translate(typed) == sent


def test_arxiv_gets_a_field_for_each_term_and_its_own_not():
    assert Arxiv().translate(f"{REVIEW} AND quality of life") == (
        '(all:melatonin OR all:ramelteon) AND all:"jet lag" AND (all:quality AND all:life)'
        " ANDNOT all:child*"
    )


@pytest.mark.parametrize(
    ("reason", "queries"),
    [
        ("bracket", ["(a OR b", "a OR b)", "a OR b AND c", "a OR b NOT c", "(" * 399 + "a"]),
        ("quote", ['"jet lag']),
        ("lacks a word", ["NOT a", "a OR NOT b", "a AND", "a AND ()"]),
        ("field tag", ['"Sleep"[Mesh]', "ti:sleep", "sleep.ti,ab.", "exp Sleep/", "TS=(a)"]),
        ("field tag", ["TITLE-ABS-KEY(sleep)", "'jet lag'/exp", "(a OR b):ti,ab"]),
        ("proximity", ["a NEAR/3 b", "a adj2 b", "a W/5 b", '"a b"~3', "a NEXT b"]),
        ("wildcard", ["wom?n", "child$", "dog? OR cat"]),
        ("single word", ['"sleep disorder*"', "*phone", "ab*", "anti-inflamm*"]),
        ("small letters", ["(a or b) and c", "sleep not child*", "tea or coffee"]),
        ("another search", ["#1 AND #2"]),
        ("a sign", ["sleep -child", "a | b", "a AND/OR b"]),
    ],
)
def test_what_would_be_changed_is_refused(reason, queries):
    for query in queries:
        with pytest.raises(UsageError, match=reason):
            checked_query(query)


def test_no_part_of_a_question_is_taken_for_syntax():
    query = from_words('Is C++ (NOT Rust* [sic] faster for "wom?n, or US$ pricing?')
    assert EuropePmc().translate(query).startswith('"C++" Rust')


@pytest.mark.parametrize(
    "reply",
    [
        b'{"error": "Invalid", "message": "Too long"}',
        b"<feed><title>Query</title><entry><summary>Too long</summary></entry></feed>",
        b"<html><style>p {}</style><p>Too&#32;long</p></html>",
        b"Too\nlong",
    ],
)
def test_an_error_is_read_as_text(reply):
    assert error_text(reply) == "Too long"


TITLE = "Melatonin for jet lag in airline pilots"
ABSTRACT = "We randomised ninety aviators to capsules or placebo, and measured sleep latency."
PAPER = Work(title=TITLE, abstract=f"{ABSTRACT} Eastward recovery quickened; headaches were rare.")


@pytest.mark.parametrize(
    ("page", "work", "url", "is_work"),
    [
        ("Checking your browser. This may take a few seconds.", PAPER, "a", False),
        (f"Prove that you are human to read {TITLE}", PAPER, "a", False),
        ("请完成安全验证", Work(title="褪黑素治疗时差反应"), "a", False),
        ("One moment, please", None, "a.pdf", False),
        ("One moment, please", None, "a", True),
        (f"{TITLE}. {ABSTRACT}", PAPER, "a.pdf", True),
        ("Der Schlaf der Flieger wurde gemessen. " * 300, PAPER, "a", True),
    ],
    ids=range(7),
)
def test_a_page_is_the_work_only_if_it_bears_out_the_record(page, work, url, is_work):
    fetched = Fetched(f"<html><p>{page}</p></html>".encode(), "text/html")
    given = f"http://127.0.0.1/{url}", fetched, formats.read("html", fetched.data), work
    if is_work:
        require_work(*given)
    else:
        with pytest.raises(Unreadable, match="another page"):
            require_work(*given)


def test_a_landing_page_is_not_the_full_text_however_many_references_it_lists():
    def require(body):
        cited = "<p>Lee A, Kim B. Sleep at sea, and after it. J Sleep. 2019;4:1-9.</p>" * 200
        page = f"<h1>{TITLE}</h1><h2>Abstract</h2><p>{PAPER.abstract}</p>{body}"
        fetched = Fetched(f"<html>{page}<h2>References</h2>{cited}</html>".encode(), "text/html")
        document = formats.read("html", fetched.data)
        require_work("http://127.0.0.1/a", fetched, document, replace(PAPER, doi="10.1000/a"))

    require("<p>Each pilot kept a diary of the hours slept.</p>" * 60)
    with pytest.raises(Unreadable, match="only the abstract"):
        require("<p>Sign in to read the rest.</p>")
