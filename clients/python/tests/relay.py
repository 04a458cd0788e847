"""A loopback relay in front of the server, which spoils the requests that it is told to."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DROP = "carry the request out, and hang up"
STALL = "carry the request out, and say nothing"


@dataclass
class Refuse:
    """Answer as a gateway would, without asking the server."""

    status: int
    retry_after: str | None = None


@dataclass
class Seen:
    at: float
    idempotency_key: str | None
    body: bytes


class Relay(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults, self.seen = deque(), []

    def spoil(self, *faults):
        """The next requests meet these faults, one each."""
        self.faults, self.seen = deque(faults), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(time.monotonic(), self.headers["Idempotency-Key"], body))
        fault = self.server.faults.popleft() if self.server.faults else None
        if isinstance(fault, Refuse):
            self.answer(fault.status, b"<h1>Not now</h1>", fault.retry_after)
            return
        upstream = HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, dict(self.headers))
        response = upstream.getresponse()
        content = response.read()
        upstream.close()
        if fault is STALL:
            self.rfile.read()  # Until the client gives up.
        elif fault is not DROP:
            self.answer(response.status, content)

    do_GET = do_POST = relay

    def answer(self, status, content, retry_after=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
