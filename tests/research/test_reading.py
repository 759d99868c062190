"""Reading through the gate, and reading again what has changed."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

QUESTION = "Why did the pump fail?"
TEXT = "The pump failed because its seal had worn through.\n"


@pytest.fixture
def site():
    """A loopback server. `pages` maps a path to its text, or to a tuple with a redirect's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            page = server.pages.get(self.path)
            self.send_response({str: 200, tuple: 302}.get(type(page), 404))
            if isinstance(page, tuple):
                self.send_header("Location", page[0])
            self.end_headers()
            self.wfile.write(page.encode() if isinstance(page, str) else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.asked = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_each_redirect_is_judged_and_an_unnamed_host_is_never_called(research, site):
    site.pages = {
        "/old": ("/new",),
        "/new": TEXT,
        "/away": (f"http://localhost:{site.server_port}/elsewhere",),
        "/loop": ("/loop",),
    }
    run = research(QUESTION, [f"{site.url}/{page}" for page in ("old", "away", "loop")])
    moved, away, loop = run.start().wait().steps

    assert (moved.state, moved.findings) == ("done", 1)
    assert [row.verdict for row in run.audit() if row.step == "S01"] == ["allow", "allow"]
    assert away.state == "failed" and "you did not name this host" in away.reason
    assert "/elsewhere" not in site.asked
    assert loop.reason == "it redirects more than 10 times"


def test_verified_says_which_urls_were_not_checked_for_change(research, site, events, cockpit):
    site.pages = {"/page": TEXT}
    run = research(QUESTION, [f"{site.url}/page"])
    run.start().wait()
    site.pages = {"/page": "The pump never failed."}
    run.start().wait()
    assert events(run, "verification")[-1].detail.endswith("; 1 URL not checked for change")
    assert "; 1 URL not checked for change" in cockpit("verify").stdout
    assert (run.unchecked_urls(), site.asked) == (["S01"], ["/page"])


def test_a_converter_is_audited_as_the_users_own(research, findings):
    run = research(QUESTION, {"a.odd": TEXT.upper()}, convert=("odd=tr A-Z a-z <",))
    run.start().wait()
    assert findings(run)[0]["quote"] == TEXT.strip().lower()
    assert [row.decided_by for row in run.audit() if row.tool == "convert"] == ["--convert"]


def test_a_source_swapped_for_a_link_out_of_scope_is_not_read(research, project, tmp_path):
    run = research(QUESTION, {"a.md": TEXT, "b.md": TEXT}, order="relevance")
    (tmp_path / ".env").write_text("The pump failed, and the password is swordfish.\n")
    (project / "docs/b.md").unlink()
    (project / "docs/b.md").symlink_to(tmp_path / ".env")
    assert "outside the project or looks secret" in run.start().wait().steps[1].reason
    assert not any(b"swordfish" in f.read_bytes() for f in run.folder.path.glob("cockpit.db*"))


def test_a_word_of_the_content_selects_sources(research):
    run = research(QUESTION, {"a.md": TEXT, "b.md": "The garden party is in June.\n"})
    run.steer("skip text:garden")
    assert [step.state for step in run.start().wait().steps] == ["done", "skipped_by_instruction"]


def test_refresh_reads_only_what_is_changed_or_new(research, project, events, findings):
    run = research(QUESTION, {f"{n:03}.md": f"Shelf {n} holds spare bolts.\n" for n in range(100)})
    seq = run.start().wait().seq
    (project / "docs/042.md").write_text(TEXT)
    (project / "docs/new.md").write_text("A blocked valve made the pump fail.\n")
    run.refresh()
    ended = run.start().wait()

    read = sorted(event.source for event in events(run, "step_started", seq))
    assert read == ["docs/042.md", "docs/new.md"]
    assert sorted(row["source"] for row in findings(run)) == read
    assert ended.counts["done"] == 101 and run.verify() == []


def test_refresh_drops_what_is_gone_and_takes_up_what_is_mended(research, project, site, findings):
    site.pages = {"/page": TEXT}
    (project / "gone.md").write_text(TEXT)
    (project / "mended.md").write_text(TEXT)
    (project / "broken.pdf").write_text("no")
    run = research(QUESTION, ["gone.md", f"{site.url}/page", "mended.md", "broken.pdf"])
    (project / "mended.md").unlink()
    run.start().wait()
    (project / "gone.md").rename(project / "mended.md")
    site.pages.clear()
    run.refresh()
    steps = run.start().wait().steps

    assert [(step.state, step.attempts) for step in steps] == [
        *[("failed", 2)] * 2,
        *[("done", 2), ("failed", 1)],
    ]
    assert [row["source"] for row in findings(run)] == ["mended.md"]
    assert run.verify() == []


def test_a_failed_redo_keeps_the_earlier_findings_and_says_so(research, project, findings):
    run = research(QUESTION, {"a.md": TEXT})
    run.start().wait()
    (project / "docs/a.md").unlink()
    run.steer("redo S01")
    run.start().wait()
    assert len(findings(run)) == 1
    report = run.folder.report.read_text()
    assert "**Partial: 1 of 1 source done, 1 with gaps**" in report
    assert "(it no longer exists); the earlier one still counts" in report
