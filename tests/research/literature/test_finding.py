import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from harness import Run, Settings, Untrusted, UsageError
from harness.journal import audit
from harness.journal.research import literature
from harness.sources.fetch import Pace
from harness.sources.search import client
from harness.steering.grammar import parse
from tests.models.server import Server, researcher

QUESTION = "Does melatonin shorten jet lag?"
IN_ABSTRACTS = "search.title_and_abstract"
EMPTY_FEED = (
    b'<feed xmlns="http://www.w3.org/2005/Atom"><totalResults'
    b' xmlns="http://a9.com/-/spec/opensearch/1.1/">5</totalResults></feed>'
)


def stored(run, read):
    with closing(sqlite3.connect(run.folder.database)) as db:
        return read(db)


def report(run):
    return run.folder.report.read_text()


@pytest.mark.parametrize(
    ("service", "parameter", "sent"),
    [
        ("openalex", IN_ABSTRACTS, '"jet lag" "COVID-19" "C++"'),
        ("europepmc", "query", '"jet lag" "COVID-19" "C++"'),
        ("arxiv", "search_query", 'all:"jet lag" AND all:"COVID-19" AND all:"C++"'),
        ("searxng", "q", '"jet lag" COVID-19 C++'),
    ],
)
def test_each_service_is_paged_to_the_limit_and_later_on_from_there(
    research, library, findings, service, parameter, sent
):
    server = library()
    query = "“jet lag” AND COVID-19 !!C++"
    run = research(QUESTION, [], find=f"{service}={server.url}", query=query, limit=4)
    ended = run.start().wait()
    assert (ended.status, len(ended.steps)) == ("candidate_ready", 4)
    assert [asked[parameter] for asked in server.searches] == [sent, sent]
    assert any("full text" in finding["quote"] for finding in findings(run))
    work = stored(run, literature.works_by_step)["S01"]
    assert work.title == "Trial number 0"
    if service != "searxng":
        assert (work.authors, work.year) == (("van Dijk, Ada",), 2020)
    assert "| cut at the limit" in report(run)
    assert "**Partial: 4 of 4 sources done, 1 search cut at the limit" in report(run)
    assert f"| {sent} |" in report(run)

    run.start().wait()
    assert len(server.searches) == 2
    run.configure(limit=50)
    assert [step.title[-1] for step in run.start().wait().steps] == list("01234")
    assert "| complete" in report(run)
    assert "cut at the limit" not in report(run)


def test_a_service_that_is_down_fails_alone_and_resume_tries_it_again(
    research, library, monkeypatch
):
    down, up = library(), library()
    monkeypatch.setenv("OPENALEX_API_KEY", "k3y")
    down.script += [403, 503, 429, 429]
    run = research(QUESTION, [], find=[f"openalex={down.url}/works", f"europepmc={up.url}"])
    ended = run.start().wait()
    assert (ended.status, len(ended.steps)) == ("candidate_ready", 5)
    assert "allowance may be spent" in report(run)
    assert "**Partial: 5 of 5 sources done, searching incomplete" in report(run)
    assert down.searches[0][IN_ABSTRACTS] == "melatonin shorten jet lag"

    asked = len(up.searches)
    assert len(run.start().wait().steps) == 5
    assert len(up.searches) == asked
    assert len(stored(run, literature.duplicates)) == 5
    assert not stored(run, literature.searches)[0].failure
    assert {asked["api_key"] for asked in down.searches} == {"k3y"}
    assert "k3y" not in stored(run, lambda db: "".join(db.iterdump())) + report(run)


@pytest.mark.parametrize(
    ("service", "reply", "reason"),
    [
        ("searxng", 403, "must list json"),
        ("openalex", b"<html>Sign in</html>", "not one that openalex gives"),
        ("europepmc", b'{"errCode": 404, "errMsg": "No search criteria"}', "No search criteria"),
        ("arxiv", b" " * 3000, "larger than"),
    ],
)
def test_a_bad_reply_is_explained(research, library, monkeypatch, service, reply, reason):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 2000)
    server = library()
    server.script.append(reply)
    ended = research(QUESTION, [], find=f"{service}={server.url}").start().wait()
    assert ended.status == "blocked"
    assert reason in ended.reason


@pytest.mark.parametrize(
    ("service", "script"),
    [
        ("arxiv", [406, 429, None, EMPTY_FEED]),
        ("europepmc", [{"version": "6.9"}] * 5 + [None, b" ", {"hitCount": 5}]),
    ],
)
def test_a_throttled_or_empty_reply_is_asked_for_again(research, library, service, script):
    server = library()
    server.script += script
    run = research(QUESTION, [], find=f"{service}={server.url}")
    assert len(run.start().wait().steps) == 5
    assert "| complete" in report(run)


def test_openalex_gets_a_wildcard_and_a_last_word_whole(research, library):
    server = library()
    run = research(QUESTION, [], find=f"openalex={server.url}", query="child* NOT England", limit=1)
    assert len(run.start().wait().steps) == 1
    assert server.understood == ["(child* NOT England)"]


def test_a_search_that_ends_short_of_its_count_goes_on_at_resume(research, library):
    server = library()
    server.script.append({"meta": {"count": 5}, "results": [{"title": "Only this"}]})
    run = research(QUESTION, [], find=f"openalex={server.url}")
    run.start().wait()
    assert "failed: it sent only 1 of 5 results" in report(run)
    assert len(run.start().wait().steps) == 6


@pytest.mark.parametrize("has_results", [True, False])
def test_a_search_that_met_a_captcha_is_not_complete(research, library, has_results):
    server = library()
    page = server.searxng("", "json", 2) if has_results else {"results": []}
    server.script += [None, *[page | {"unresponsive_engines": [["bing", "CAPTCHA"]]}] * 4]
    run = research(QUESTION, [], find=f"searxng={server.url}")
    run.start().wait()
    assert "bing: CAPTCHA" in report(run)
    assert "| complete" not in report(run)


def test_a_service_s_error_is_shown_without_the_key(research, library, monkeypatch):
    monkeypatch.setenv("OPENALEX_API_KEY", "k3y")
    server = library()
    server.script.append((400, {"error": "Invalid", "message": "No key k3y\x1b[2J here"}))
    run = research(QUESTION, [], find=f"openalex={server.url}")
    assert "400 Bad Request (“No key [key]\\x1b[2J here”)" in run.start().wait().reason
    assert "k3y" not in stored(run, lambda db: "".join(db.iterdump()))


def test_a_bot_check_gives_way_to_the_next_copy_or_the_abstract(research, library, findings):
    server = library()
    page = server.works(2, "*", "", search="")
    page["results"][0]["locations"] = [{"is_oa": True, "pdf_url": server.link(7)}]
    server.script.append(page)
    check = b"<html><p>Einen Moment bitte. Wir pruefen Ihren Browser.</p></html>"
    server.pages = {f"/paper/{n}.pdf": [check] * 9 for n in (0, 1)}
    for n, work in enumerate(page["results"]):
        work["best_oa_location"]["pdf_url"] = f"{server.url}/paper/{n}.pdf"
    run = research(QUESTION, [], find=f"openalex={server.url}", limit=2)
    run.start().wait()
    quotes = " ".join(finding["quote"] for finding in findings(run))
    assert "full text of /paper/7" in quotes
    assert "by 1 days in the abstract" in quotes
    assert "check for robots" in report(run)
    assert any(f"read {server.link(7)}, not" in str(event) for event in run.events())


def test_arxiv_s_pdfs_take_turns_with_its_searches(research, library, monkeypatch):
    turns, turn = [], Pace.turn
    monkeypatch.setattr(Pace, "turn", lambda pace: turns.append(pace.service) or turn(pace))
    server = library()
    server.pages = {"/paper/0.txt": [406]}
    run = research(QUESTION, [], find=f"arxiv={server.url}", limit=2)
    run.start().wait()
    assert "abstract only" not in report(run)
    assert turns == ["arxiv"] * (len(server.searches) + len(server.downloads) + 1)


@pytest.mark.parametrize("answer", ["approve", "deny", None])
def test_the_hosts_of_full_texts_are_one_request(research, library, findings, until, answer):
    server, first, second = library(), library(), library()
    server.hosts = [first.url, second.url]
    run = research(QUESTION, [], find=f"openalex={server.url}").start(attended=bool(answer))
    if answer:
        [request] = until(lambda: stored(run, audit.open_requests))
        assert first.url in request.detail
        assert second.url in request.detail
        assert not first.downloads
        getattr(run, answer)(request.id)
    assert run.wait().status == "candidate_ready"
    assert [event.event for event in run.events()].count("approval_requested") == 1
    assert len(first.downloads + second.downloads) == (5 if answer == "approve" else 0)
    assert ("abstract only" in report(run)) == (answer != "approve")
    assert ("**Partial: " in report(run)) == (answer != "approve")
    assert findings(run)


@pytest.mark.parametrize("person", ["netops", "net:example.test", "--approvals deny"])
def test_a_person_s_approval_of_hosts_holds_whatever_their_name(research, library, person):
    server, host = library(), library()
    server.hosts = [host.url]
    run = research(QUESTION, [], find=f"openalex={server.url}", approvals="defer")
    [request] = run.start().wait().approvals
    run.by = person
    run.approve(request.id)
    assert run.start().wait().status == "candidate_ready"
    assert len(host.downloads) == 5


def test_a_redirect_is_asked_about_once_and_a_later_grant_closes_the_request(research, library):
    server, mirror = library(), library()
    server.moved_to = mirror.url
    run = research(QUESTION, [], find=f"openalex={server.url}", approvals="defer")
    assert run.start().wait().reason == "1 request left open for a person: 1"
    assert not mirror.downloads
    run.configure(allow=f"net:{mirror.url}")
    assert run.start().wait().status == "candidate_ready"
    assert len(mirror.downloads) == 5
    assert not stored(run, audit.open_requests)


def test_a_page_that_two_queries_find_is_read_once(research, library):
    run = research(QUESTION, [], find=f"searxng={library().url}", query=["jet lag", "melatonin"])
    assert len(run.start().wait().steps) == 5


def test_a_slow_search_holds_up_neither_instructions_nor_a_stop(research, library, until):
    server, release = library(), threading.Event()
    server.script += [None, release]
    run = research(QUESTION, [], find=f"openalex={server.url}").start()
    until(lambda: len(server.searches) == 2)
    assert run.receipt(run.steer("find later trials"), 30).merge_note == (
        "will search for “later trials”"
    )
    run.stop()
    assert run.wait().status == "stopped"
    assert "not finished" in report(run)
    release.set()
    assert len(run.start().wait().steps) == 10
    first_query = [s["cursor"] for s in server.searches if "later" not in s[IN_ABSTRACTS]]
    assert first_query.count("*") == 1


def test_find_adds_to_an_ended_run_and_a_copy_must_be_trusted(research, library, project):
    server = library()
    run = research(QUESTION, [], find=f"europepmc={server.url}", limit=2)
    run.start().wait()
    run.steer("find later trials")
    shutil.copytree(run.folder.path, project / "copy")
    with Run.open("copy") as copy, pytest.raises(Untrusted) as refusal:
        copy.start()
    assert f"search service: europepmc={server.url}" in refusal.value.concerns
    assert [step.state for step in run.start().wait().steps] == ["done"] * 4


def test_a_sample_stops_though_the_steps_were_yet_to_be_found(research, library):
    run = research(QUESTION, [], find=f"europepmc={library().url}")
    run.sample(2)
    assert [step.state for step in run.start().wait().steps].count("done") == 2


def test_the_model_writes_the_queries_once(project, library):
    def respond(seen):
        if "literature search" in seen.text:
            return {"queries": ["melatonin", "???", "later trials"]}
        return researcher(seen)

    server = library()
    with Server(respond) as model:
        settings = Settings(model="openai-chat:stand-in", base_url=model.url)
        find = f"europepmc={server.url}"
        with Run.research(QUESTION, settings=settings, find=find, limit=1) as run:
            assert run.start().wait().status == "candidate_ready"
            run.start().wait()
    assert [asked["query"] for asked in server.searches] == ["melatonin", "later trials"]
    assert sum("literature search" in seen.text for seen in model.requests) == 1


@pytest.mark.parametrize(
    ("text", "verbs"),
    [
        ("find the root cause", ["find"]),
        ("skip ads, then find cats, dogs and mice", ["skip", "find"]),
        ("find out who signed", ["guide"]),
        ("check the methods and find the dose", ["guide"]),
    ],
)
def test_find_is_a_search_only_where_there_is_a_service(text, verbs):
    def names_steps(phrase):
        return phrase == "ads"

    assert [op.verb for op in parse(text, names_steps, can_search=True)] == verbs
    assert "find" not in [op.verb for op in parse(text, names_steps)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"find": "scholar"}, "one of openalex"),
        ({"find": "searxng"}, "searxng=URL"),
        ({"find": "arxiv=http://me:secret@127.0.0.1:1"}, "no password"),
        ({"find": "arxiv=http://127.0.0.1:1", "limit": 0}, "from 1 to"),
        ({"find": "arxiv=http://127.0.0.1:1", "query": "AND ?"}, "no word"),
        ({"find": "arxiv=http://127.0.0.1:1", "query": "x" * 2001}, "longer than 2,000"),
        ({"find": "openalex=http://127.0.0.1:1", "query": "茶" * 400}, "too long for openalex"),
        ({"find": "arxiv=http://127.0.0.1:1", "query": "sleep[tiab]"}, "field tag"),
        ({"find": "searxng=http://127.0.0.1:1", "query": "a OR b"}, "searxng cannot"),
        ({"query": "melatonin"}, "need a service"),
    ],
)
def test_bad_flags_are_refused_before_a_run_is_made(project, given, message):
    (project / "a.txt").write_text("Text.")
    with pytest.raises(UsageError, match=message):
        Run.research(QUESTION, ["a.txt"], **given)
    assert not Run.folders()
