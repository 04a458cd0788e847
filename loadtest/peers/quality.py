"""Load public retrieval sets through review, then print recall@10, nDCG@10 and latency."""

from __future__ import annotations

import argparse
import json
import math
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from deployment import Deployment, Json, Tenant
from embedder import served

K = 10


def rows(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def claim(row: Json) -> Json:
    optional = {"thread": row.get("thread"), "occurred_at": row.get("at")}
    return {"workarea": row["group"], "text": row["text"]} | {k: v for k, v in optional.items() if v}


def load(tenant: Tenant, memories: list[Json]) -> dict[str, set[str]]:
    """Write, approve and index; return the set's own ids under each memory id."""
    for group in dict.fromkeys(row["group"] for row in memories):
        tenant.admin.post("/v1/workareas", name=group)
    sources: dict[str, set[str]] = defaultdict(set)
    for row, memory_id in zip(memories, tenant.writer.remember_all([claim(row) for row in memories]), strict=True):
        sources[memory_id].add(row["id"])
    tenant.dreamer.approve_all()
    tenant.settle(seconds=1800)
    return sources


def measure(tenant: Tenant, folder: Path, every: int, rerank: bool) -> tuple[float, str]:
    started = time.monotonic()
    sources = load(tenant, rows(folder / "memories.jsonl"))
    loading = time.monotonic() - started
    recalls, gains, times = [], [], []
    for query in rows(folder / "queries.jsonl")[::every]:
        started = time.monotonic()
        hits = tenant.reader.recall(query["query"], workarea=query["group"], limit=K, rerank=rerank)[:K]
        times.append(time.monotonic() - started)
        relevant = set(query["relevant"])
        found = [sources[hit] & relevant for hit in hits]
        recalls.append(len(set().union(*found)) / len(relevant))
        ideal = sum(1 / math.log2(rank + 2) for rank in range(min(K, len(relevant))))
        gains.append(sum(1 / math.log2(rank + 2) for rank, ids in enumerate(found) if ids) / ideal)
    recall = statistics.mean(recalls)
    return recall, (
        f"{folder.name}: R@{K} {recall:.3f}, nDCG@{K} {statistics.mean(gains):.3f}, "
        f"p50 {statistics.median(times) * 1000:.1f} ms, searchable in {loading:.0f} s"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", metavar="SET_FOLDER[=LEAST_RECALL]")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="ask only every Nth query")
    parser.add_argument("--rerank", action="store_true", help="ask for the cross-encoder")
    parser.add_argument("--full-model", action="store_true", help="embed every query with the model, and sketch none")
    arguments, reports, short = parser.parse_args(), [], False
    with ExitStack() as stack:
        options = stack.enter_context(served()) if arguments.full_model else []
        deployment = stack.enter_context(Deployment(Path(stack.enter_context(tempfile.TemporaryDirectory())), *options))
        for argument in arguments.sets:
            folder, _, least = argument.partition("=")
            recall, report = measure(deployment.tenant(), Path(folder), arguments.every, arguments.rerank)
            short |= recall < float(least or 0)
            reports.append(report)
    print("; ".join(reports))
    return int(short)


if __name__ == "__main__":
    sys.exit(main())
