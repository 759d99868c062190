"""A loopback web service that records what it is sent."""

import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: str


class Service(ThreadingHTTPServer):
    """`/NNN` answers with that status and `/NNN?URL` redirects; `/silent` and `/drop` give none."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.received = []
        self.arrived, self.speak = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.speak.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that was killed leaves a broken pipe."""


class _Handler(BaseHTTPRequestHandler):
    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.received.append(Received(self.command, self.path, self.headers, body))
        self.server.arrived.set()
        route, _, query = self.path[1:].partition("?")
        if route == "drop":
            return
        if route == "silent":
            self.server.speak.wait()
        token = self.headers.get("Authorization", "").rpartition(" ")[2]
        answer = ("x" * 3_000_000 if route == "long" else f"hello {token}").encode()
        self.send_response(int(route) if route.isdigit() else 200)
        self.send_header("Location", unquote(query) or self.path)
        self.send_header("Content-Length", str(len(answer) + (route == "short")))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass
