"""Start `oml dev` and use it from outside, as its users do. $OML names the binary."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import httpx2

Json = dict[str, Any]
BATCH = 200


def until(holds: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)


class Caller:
    """The holder of one key."""

    def __init__(self, url: str, secret: str, key_id: str = "") -> None:
        self.url, self.secret, self.key_id = url, secret, key_id
        self.auth = {"Authorization": f"Bearer {secret}"}
        self.http = httpx2.Client(base_url=url, headers=self.auth, timeout=60, trust_env=False)

    def get(self, path: str, **params: Any) -> Json:
        return self._body(self.http.get(path, params=params))

    def post(self, path: str, **body: Any) -> Json:
        return self._body(self.http.post(path, json=body))

    def remember_all(self, items: list[Json]) -> list[str]:
        results: list[Json] = []
        for at in range(0, len(items), BATCH):
            results += self.post("/v1/memories/batch", items=items[at : at + BATCH])["results"]
        assert len(results) == len(items) and not any("error" in r for r in results), results[:3]
        return [r["id"] for r in results]

    def recall(self, query: str, **options: Any) -> list[str]:
        return [hit["id"] for hit in self.post("/v1/recall", query=query, **options)["hits"]]

    def serves(self) -> list[Json]:
        return list(self.post("/v1/reviews/next", limit=BATCH)["items"])

    def approve_all(self) -> int:
        approved = 0
        while serves := self.serves():
            verdicts = [{"serve_id": s["serve_id"], "digest": s["digest"], "decision": "approve"} for s in serves]
            results = self.post("/v1/reviews/verdicts", verdicts=verdicts)["results"]
            assert all(r.get("state") == "promoted" for r in results), results[:3]
            approved += len(results)
        return approved

    @staticmethod
    def _body(response: httpx2.Response) -> Json:
        assert response.is_success, f"{response.request.url.path}: {response.status_code} {response.text[:300]}"
        return dict(response.json()) if response.content else {}


class Tenant:
    """A new tenant with workarea `main` and one key of each role over the whole tree."""

    def __init__(self, operator: Caller, **placement: Any) -> None:
        self.name = f"t{uuid.uuid4().hex[:12]}"
        created = operator.post("/v1/tenants", name=self.name, **placement)
        self.id = created["id"]
        self.admin = Caller(operator.url, created["admin_key"])
        self.admin.post("/v1/workareas", name="main")
        self.writer = self.key("writer", "agent")
        self.dreamer = self.key("dreamer", "reviewer")
        self.reader = self.key("reader", "reader")

    def key(self, role: str, principal: str, workarea: str = "root") -> Caller:
        issued = self.admin.post("/v1/keys", role=role, principal=principal, grants=[{"workarea": workarea}])
        return Caller(self.admin.url, issued["secret"], issued["id"])

    def settle(self, backlog: str = "index_pending", seconds: float = 60) -> None:
        until(lambda: self.admin.get("/v1/status")[backlog] == 0, f"{backlog} to reach 0", seconds)


class Deployment:
    """One `oml dev` process on a free loopback port."""

    def __init__(self, folder: Path, *options: str) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.listen = f"127.0.0.1:{probe.getsockname()[1]}"
        self.folder, self.options = folder, options
        self.binary = os.environ.get("OML", "target/release/oml")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self.folder.chmod(0o755)  # Postgres runs as another user when we are root
        manifest = self.folder / "oml" / "dev.json"
        command = [self.binary, "dev", "--dir", str(manifest.parent), "--listen", self.listen]
        with (self.folder / "dev.log").open("a") as log:
            self.process = subprocess.Popen([*command, *self.options], stdout=log, stderr=log)

        def serving() -> bool:
            assert self.process.poll() is None, (self.folder / "dev.log").read_text()[-2000:]
            try:
                self.info = json.loads(manifest.read_text())
                return Caller(self.info["url"], self.info["keys"]["admin"]).http.get("/v1/status").is_success
            except (OSError, ValueError, httpx2.TransportError):
                return False

        try:
            until(serving, "oml dev to serve", 300)
        except BaseException:
            self.stop()
            raise
        self.operator = Caller(self.info["url"], self.info["keys"]["operator"])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait(30)

    def tenant(self, **placement: Any) -> Tenant:
        return Tenant(self.operator, **placement)
