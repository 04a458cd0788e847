"""Time oml beside mem0 and LangGraph in one run: same memories, queries, model and Postgres server.

usage: compare.py SET_FOLDER      ($OML names the binary)

The peers are called in-process, in one process per core, and get a VACUUM ANALYZE after loading.
oml is called over HTTP through its router, and its load includes review.
"""

from __future__ import annotations

import http.client
import json
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import peers
import psycopg
from deployment import Deployment
from quality import load, rows

CLIENTS = 16
PROCESSES = min(os.cpu_count() or 1, 4)
GROUP = "all"
LEAST = {"searchable/s": 1.5, "serial recalls/s": 3.0, "recalls/s": 3.0, "writes/s": 15.0}
Figures = dict[str, float]
_store: Any = None


class Oml:
    """A bare HTTP client, so that the caller takes little of the machine."""

    def __init__(self, address: str, key: str) -> None:
        self._address, self._local = address, threading.local()
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def _post(self, path: str, **body: Any) -> Any:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(self._address)
        self._local.connection.request("POST", path, json.dumps(body).encode(), self._headers)
        response = self._local.connection.getresponse()
        answer = json.load(response)
        assert response.status < 300 and not answer.get("degraded") and not answer.get("duplicate"), answer
        return answer

    def add(self, group: str, id: str, text: str) -> None:
        self._post("/v1/memories", workarea=group, text=text, metadata={"source_id": id})

    def search(self, group: str, query: str, k: int) -> list[str]:
        return [hit["id"] for hit in self._post("/v1/recall", workarea=group, query=query, limit=k)["hits"]]


def open_peer(kind: Any, url: str) -> Any:
    return kind(url, peers.OnnxEmbedder(), connections=CLIENTS // PROCESSES)


def _start(opener: Callable[[], Any], ready: Any) -> None:
    global _store
    _store = opener()
    _store.search(GROUP, "warm up", 10)
    ready.wait(300)


def _call(verb: str, threads: int, calls: list[tuple[Any, ...]]) -> list[float]:
    def timed(arguments: tuple[Any, ...]) -> float:
        started = time.perf_counter()
        getattr(_store, verb)(GROUP, *arguments)
        return time.perf_counter() - started

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(timed, calls))


def drive(opener: Callable[[], Any], texts: list[str], queries: list[str], fill: Callable[[Any], float]) -> Figures:
    context = multiprocessing.get_context("spawn")
    ready = context.Barrier(PROCESSES + 1)
    with context.Pool(PROCESSES, _start, (opener, ready)) as pool:
        ready.wait(300)

        def rate(verb: str, calls: list[tuple[Any, ...]]) -> float:
            started = time.perf_counter()
            shares = [calls[n::PROCESSES] for n in range(PROCESSES)]
            pool.map(partial(_call, verb, CLIENTS // PROCESSES), shares, 1)
            return len(calls) / (time.perf_counter() - started)

        searches = [(query, 10) for query in queries]
        return {
            "searchable/s": fill(rate),
            "serial recalls/s": 1 / statistics.median(pool.apply(_call, ("search", 1, searches[:150]))),
            "recalls/s": rate("search", searches[150:750]),
            "writes/s": rate("add", [(f"new-{n}", f"{text} ({n})") for n, text in enumerate(texts[:1000])]),
        }


def time_peer(kind: Any, server: str, texts: list[str], queries: list[str]) -> Figures:
    name = kind.__name__.lower()
    with psycopg.connect(server, autocommit=True) as db:
        db.execute(f"create database {name}")
    url = psycopg.conninfo.make_conninfo(server, dbname=name)
    opener = partial(open_peer, kind, url)
    opener().close()  # makes the tables once, before the workers race to

    def fill(rate: Any) -> float:
        loaded: float = rate("add", [(str(n), text) for n, text in enumerate(texts)])
        with psycopg.connect(url, autocommit=True) as db:
            db.execute("vacuum analyze")
        return loaded

    return drive(opener, texts, queries, fill)


def time_oml(deployment: Deployment, memories: list[dict[str, Any]], queries: list[str]) -> Figures:
    tenant = deployment.tenant()
    started = time.perf_counter()
    load(tenant, [row | {"group": GROUP} for row in memories])
    loaded = len(memories) / (time.perf_counter() - started)
    opener = partial(Oml, deployment.listen, tenant.writer.secret)
    return drive(opener, [row["text"] for row in memories], queries, lambda _: loaded)


def main(folder: Path) -> int:
    memories = rows(folder / "memories.jsonl")
    queries = list(dict.fromkeys(row["query"] for row in rows(folder / "queries.jsonl")))
    random.Random(1).shuffle(queries)
    with tempfile.TemporaryDirectory() as name, Deployment(Path(name)) as deployment:
        server, texts = deployment.info["cells"][0]["database_url"], [row["text"] for row in memories]
        results = {kind.__name__: time_peer(kind, server, texts, queries) for kind in (peers.Mem0, peers.LangGraph)}
        ours = time_oml(deployment, memories, queries)
    for system, figures in (results | {"oml": ours}).items():
        print(f"{system:10}", "  ".join(f"{value:7.0f} {figure}" for figure, value in figures.items()))
    ratios = {figure: ours[figure] / max(peer[figure] for peer in results.values()) for figure in LEAST}
    print("over the best peer:", ", ".join(f"{f} {ratios[f]:.1f}x (wanted {LEAST[f]:g})" for f in LEAST))
    return int(any(ratios[figure] < LEAST[figure] for figure in LEAST))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
