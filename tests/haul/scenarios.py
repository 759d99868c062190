"""The runs that get killed: their files, their servers, and what a finished step leaves behind."""

import itertools
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Run, Settings
from harness.models.messages import PING
from tests.haul import diffs, reviews, rounds, undoing
from tests.haul.evidence import PART, SPOILT, count
from tests.haul.research import scenarios as research
from tests.haul.scene import CHECK, LATENCY, QUESTION, TICKED, UNTICKED, Scene, write_sources
from tests.models.server import Fail, Server, researcher


def _research(scene, size, **settings):
    sources = write_sources(scene.project, size)
    settings = Settings(jobs=scene.jobs, order="given", **settings)
    place = {"folder": scene.folder, "root": scene.project}
    Run.research(QUESTION, sources, settings=settings, **place).close()


@contextmanager
def offline(place, rng, size=60):
    scene = Scene.at("offline", place, rng)
    _research(scene, size)
    yield scene


class Interrupted(Scene):
    moment = "events WHERE event = 'run_waiting'"


@contextmanager
def model(place, rng, size=20):
    scene = Interrupted.at("model", place, rng)
    requests, waited = itertools.count(), threading.Event()

    def respond(seen):
        # An outage, from when the server has surely answered until the run has had to wait.
        is_due = next(requests) >= size // 2 and not waited.is_set()
        if is_due and count(scene.witness.database, "answering_servers"):
            if PING.instructions in seen.text:
                waited.set()
            return Fail(503)
        if seen.source:
            scene.witness.note("spend", PART.search(seen.source)[0], ",".join(seen.questions))
        return researcher(seen)

    with Server(respond, latency=LATENCY) as server:
        _research(scene, size, model="openai:stand-in", base_url=server.url)
        yield scene


@contextmanager
def task(place, rng, size=8):
    scene = Scene.at("task", place, rng, sees="os.rename")
    scene.project.mkdir(parents=True)
    for part in (f"part{n:02}" for n in range(1, size + 1)):
        (scene.project / f"{part}.txt").write_text("spoilt\n" * (part == SPOILT) + UNTICKED)
    with _receiver(scene.witness) as host:
        script = [
            ("edit", {"path": "{file}", "old": UNTICKED, "new": TICKED}),
            ("http", {"method": "POST", "url": f"http://{host}/ship", "body": "{file}"}),
            ("write", {"path": "{file}.sent", "content": "sent\n"}),
        ]
        lines = (json.dumps({"tool": tool, "args": args}) for tool, args in script)
        (place / "script.jsonl").write_text("\n".join(lines))
        needed = ("write:*.txt", "write:*.sent", f"net-write:{host}")
        grants = tuple(grant for grant in needed if rng.random() < 0.6)
        settings = Settings(
            jobs=scene.jobs, approvals="wait", allow=grants, checks=(CHECK,), isolate=False
        )
        Run.task(
            "Tick each part and ship it",
            each=["*.txt"],
            script=place / "script.jsonl",
            settings=settings,
            folder=scene.folder,
            root=scene.project,
        ).close()
        yield scene


@contextmanager
def _receiver(witness):
    """A service that acts on every POST, and knows nothing of idempotency."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if found := PART.search(body):  # A kill can fall between the headers and the body.
                witness.note("call", found[0], self.headers["Idempotency-Key"])
                time.sleep(LATENCY)
                self.send_response(204)
                self.end_headers()

        def handle(self):
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


SCENARIOS = {
    "offline": offline,
    "model": model,
    "task": task,
    "isolated": diffs.isolated,
    "agent": diffs.agent,
    "errors": rounds.errors,
    "commit": reviews.commit,
    "branch": reviews.branch,
    "squash": reviews.squash,
    "undo": undoing.undo,
    **research.SCENARIOS,
}
