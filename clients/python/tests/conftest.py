"""One real `oml dev` for the run, and a workarea with keys of its own for each test."""

import asyncio
import inspect
import json
import os
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

import oml
from relay import Relay

# Before LangGraph is imported: nothing here may report to anyone.
for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
    os.environ[name] = "false"
os.environ["LANGSMITH_OTEL_ENABLED"] = "false"
os.environ["no_proxy"] = "127.0.0.1," + os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)


@pytest.fixture(scope="session")
def dev():
    """What `oml dev` writes to dev.json."""
    binary = os.environ.get("OML") or pytest.fail("Set OML to the path of the `oml` binary.")
    with tempfile.TemporaryDirectory(prefix="oml-python-") as name:
        folder = Path(name)
        folder.chmod(0o755)  # Under root, PostgreSQL runs as another user.
        ready, log = folder / "dev" / "dev.json", folder / "log"
        with log.open("w") as output:
            command = [binary, "dev", "--dir", ready.parent, "--listen", "127.0.0.1:0"]
            # Or it would become the one that the developer's own `oml` commands call.
            own = {**os.environ, "XDG_DATA_HOME": str(folder)}
            server = subprocess.Popen(command, env=own, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        try:
            # A first start downloads PostgreSQL and the model.
            wait_until(lambda: server.poll() is not None or "is serving" in log.read_text(), "`oml dev`", 600)
            assert server.poll() is None, log.read_text()
            yield json.loads(ready.read_text())
        finally:
            server.terminate()
            try:
                server.wait(60)
            finally:
                server.kill()


@pytest.fixture(scope="session")
def admin(dev):
    headers = {"Authorization": f"Bearer {dev['keys']['admin']}"}
    with httpx.Client(base_url=f"{dev['url']}/v1", headers=headers, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def http():
    """Shared, since each new pool loads the certificate authorities again."""
    with httpx.Client() as client:
        yield client


class Lab:
    """A workarea, and those who work in it."""

    def __init__(self, url, admin, http):
        self.url, self.admin, self.http = url, admin, http
        self.workarea = f"w{uuid.uuid4().hex}"
        admin.post("/workareas", json={"name": self.workarea}).raise_for_status()
        self.writer, self.dreamer = self.client("writer"), self.client("dreamer")

    def key(self, role):
        request = {"principal": f"{role}-{uuid.uuid4().hex}", "role": role, "grants": [{"workarea": self.workarea}]}
        return self.admin.post("/keys", json=request).raise_for_status().json()["secret"]

    def client(self, role):
        return oml.Client(self.url, self.key(role), http=self.http)

    def review(self):
        """Approves all that is held, and waits until it can be recalled."""
        while serves := self.dreamer.next_reviews(limit=200):
            for outcome in self.dreamer.verdicts(serve.verdict("approve") for serve in serves):
                assert isinstance(outcome, oml.Standing), outcome
        wait_until(lambda: self.admin.get("/status").json()["index_pending"] == 0, "the index")

    def ratify(self):
        for proposal in self.dreamer.proposals().items:
            self.dreamer.ratify(proposal.id)


@pytest.fixture
def lab(dev, admin, http):
    return Lab(dev["url"], admin, http)


@pytest.fixture
def relay(dev):
    with Relay(dev["url"]) as relay:
        yield relay


class Awaited:
    """An `AsyncClient` that is called like a `Client`, so that one test tries both."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def pinned(self, subject):
        return Awaited(self.client.pinned(subject), self.runner)

    def __getattr__(self, name):
        call = getattr(self.client, name)
        assert inspect.iscoroutinefunction(call)
        return lambda *args, **kwargs: self.runner.run(call(*args, **kwargs))


@pytest.fixture(params=["sync", "async"])
def connect(request, lab):
    """Makes a client of each sort, with a new key of a role."""
    with asyncio.Runner() as runner, ExitStack() as stack:

        def connect(role, url=lab.url, key=None, **options):
            key = key or lab.key(role)
            if request.param == "sync":
                return stack.enter_context(oml.Client(url, key, **options))
            client = Awaited(oml.AsyncClient(url, key, **options), runner)
            stack.callback(client.aclose)
            return client

        yield connect
