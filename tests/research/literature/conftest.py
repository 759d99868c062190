"""Loopback servers that answer as each search service's documents say it does."""

import json
import re
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness.sources.search import client
from harness.sources.search.arxiv import Arxiv
from harness.sources.search.searxng import Searxng
from harness.sources.search.service import Service

PAGE = 3  # Each service gives shorter pages than it is asked for.
ABSTRACT = "Melatonin shortened jet lag by {} days in the abstract."
BODY = "Melatonin shortened jet lag in the full text of {}."
FEED = (
    '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:o="http://a9.com/-/spec/opensearch/1.1/">'
    "<o:totalResults>{}</o:totalResults>{}</feed>"
)


class Library(ThreadingHTTPServer):
    """All four services over `size` papers a query, and their full texts.

    `script` holds what the next searches get instead: a status, bytes, both, an event to wait for,
    or None for the usual reply. `pages` has the same for full texts, by path.
    The full texts are at the `hosts`, in turn, or `moved_to` another.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.size, self.hosts, self.script = 5, [self.url], deque()
        self.searches, self.downloads, self.moved_to = [], [], ""
        self.pages, self.understood = {}, []

    def numbers(self, query, start, wanted):
        first = 100 if "later" in query else 0
        return [first + n for n in range(start, min(start + min(PAGE, int(wanted)), self.size))]

    def link(self, n):
        return f"{self.hosts[n % len(self.hosts)]}/paper/{n}.txt"

    def works(self, per_page, cursor, select, api_key="", **searched):
        [(field, search)] = searched.items()
        if "*" in search and not field.endswith(".exact"):
            return 400, {"error": "Invalid query", "message": "A wildcard needs an exact search."}
        if re.search(r'["*]| (AND|OR|NOT) ', search):
            search = re.sub("(?i)(and|not)$", "", search)
        self.understood.append(search)
        start = 0 if cursor == "*" else int(cursor)
        results = [
            {
                "doi": f"https://doi.org/10.1234/P{n}",
                "title": f"Trial <i>number</i> {n}",
                "publication_year": 2020,
                "authorships": [{"author": {"display_name": "Ada van Dijk"}}],
                "primary_location": None,
                "best_oa_location": {"pdf_url": self.link(n)},
                "abstract_inverted_index": {
                    word: [place] for place, word in enumerate(ABSTRACT.format(n).split())
                },
            }
            for n in self.numbers(search, start, per_page)
        ]
        following = str(start + len(results)) if results else None
        return {"meta": {"count": self.size, "next_cursor": following}, "results": results}

    def europepmc(self, query, **asked):
        assert (asked["format"], asked["resultType"]) == ("json", "core")
        start = 0 if asked["cursorMark"] == "*" else int(asked["cursorMark"])
        results = [
            {
                "doi": f"10.1234/p{n}",
                "title": f"Trial &lt;i&gt;number&lt;/i&gt; {n}.",
                "pubYear": "2020",
                "pmcid": f"PMC{n}",
                "isOpenAccess": "Y",
                "authorList": {"author": [{"firstName": "Ada", "lastName": "van Dijk"}]},
                "abstractText": f"<h4>Results</h4>{ABSTRACT.format(n)}",
            }
            for n in self.numbers(query, start, asked["pageSize"])
        ]
        following = str(start + len(results))
        return {
            "hitCount": self.size,
            "nextCursorMark": following,
            "resultList": {"result": results},
        }

    def arxiv(self, search_query, start, max_results, **_):
        entries = (
            f"<entry><id>{self.url}/abs/2001.{n}v2</id><title>Trial\n number {n}</title>"
            f"<published>2020-01-02T00:00:00Z</published><summary>{ABSTRACT.format(n)}</summary>"
            f'<author><name>Ada van Dijk</name></author><link title="pdf" href="{self.link(n)}"/>'
            "</entry>"
            for n in self.numbers(search_query, int(start), max_results)
        )
        return FEED.format(self.size, "".join(entries)).encode()

    def searxng(self, q, format, pageno):
        last = (self.size - 1) // PAGE  # Past it, the last page comes again.
        results = [
            {"url": self.link(n), "title": f"Trial number {n}", "content": ABSTRACT.format(n)}
            for n in self.numbers(q, min(int(pageno) - 1, last) * PAGE, PAGE)
        ]
        return {"number_of_results": 0, "results": results, "unresponsive_engines": []}

    def answer(self, path, asked):
        if self.pages.get(path):
            return self.pages[path].pop(0)
        if self.moved_to and path.endswith(".txt"):
            return self.moved_to + path
        if path.endswith(("fullTextXML", ".txt")):
            self.downloads.append(path)
            text = BODY.format(path.removesuffix(".txt"))
            is_jats = path.endswith("XML")
            return (f"<article><body><p>{text}</p></body></article>" if is_jats else text).encode()
        self.searches.append(asked)
        scripted = self.script.popleft() if self.script else None
        if isinstance(scripted, threading.Event):
            scripted.wait(60)
        elif scripted:
            return scripted
        search = self.searxng if "q" in asked else self.europepmc
        return {"/works": self.works, "/api/query": self.arxiv, "/search": search}[path](**asked)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        answer = self.server.answer(url.path, dict(parse_qsl(url.query)))
        status, body = (answer, b"") if isinstance(answer, int) else (200, answer)
        if isinstance(answer, tuple):
            status, body = answer
        if isinstance(answer, str):
            self.send_response(302)
            self.send_header("Location", answer)
            self.end_headers()
            return
        self.send_response(status)
        if url.path.endswith("XML"):
            self.send_header("Content-Type", "application/xml")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def library(monkeypatch):
    """Starts a `Library` at each call. In this process, nothing rests between requests."""
    monkeypatch.delenv("OPENALEX_API_KEY", raising=False)
    monkeypatch.setattr(client, "BACKOFF_S", 0)
    for service in (Service, Arxiv, Searxng):
        monkeypatch.setattr(service, "interval_s", 0)
    started = []

    def start():
        started.append(server := Library())
        server.handle_error = lambda *_: None  # A client that was stopped has hung up.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()
