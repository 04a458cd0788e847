"""The peers' copy of the model behind an OpenAI-compatible endpoint on loopback."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import peers


@contextmanager
def served() -> Iterator[list[str]]:
    """Give the options with which `oml dev` uses it."""
    embed = peers.OnnxEmbedder()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            body = json.dumps({"data": [{"index": n, "embedding": embed(text)} for n, text in enumerate(texts)]})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Keep quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield ["--embedder-url", f"http://127.0.0.1:{server.server_port}/v1", "--embedder-model", peers.MODEL]
        finally:
            server.shutdown()
