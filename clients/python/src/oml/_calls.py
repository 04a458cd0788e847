"""Each call of the API, as a plan that either client can run."""

import builtins
import os
import re
import uuid
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Literal, Self, TypeVar, Unpack

import httpx

from ._errors import NoAnswer, Problem, problem
from ._exchange import Plan, Retry, exchange
from ._json import decode, encode
from ._types import (
    ClaimFields,
    Memory,
    NewMemory,
    Page,
    Proposal,
    Recalled,
    RecallOptions,
    Relation,
    RuleFields,
    Serve,
    Standing,
    State,
    Uploaded,
    Verdict,
    Written,
)

T = TypeVar("T")


class Caller:
    """Who calls which server, and how a request is made of that."""

    def __init__(self, url: str | None, key: str | None, subject: str | None, retry: Retry, timeout: float) -> None:
        url = os.environ.get("OML_URL") if url is None else url
        key = os.environ.get("OML_KEY") if key is None else key
        if not url or not url.startswith(("http://", "https://")):
            raise ValueError("Give the server's `url`, with http:// or https://, or set OML_URL.")
        if not key:
            raise ValueError("Give an API `key`, or set OML_KEY.")
        self._url = url.rstrip("/")
        self._headers = {b"Authorization": b"Bearer " + _header("key", key.strip())}
        self._retry = retry
        self._timeout = httpx.Timeout(timeout)
        self.subject: str | None = None
        if subject is not None:
            self._pin(subject)

    def pinned(self, subject: str) -> Self:
        other = copy(self)
        other._pin(subject)
        return other

    def _pin(self, subject: str) -> None:
        if self.subject not in (None, subject):
            raise ValueError("This client is pinned to another subject.")
        self._headers = {**self._headers, b"Oml-Subject": _header("subject", subject)}
        self.subject = subject

    def _request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str | int | None] | None = None,
        content: bytes | None = None,
        headers: Mapping[bytes, bytes] | None = None,
    ) -> httpx.Request:
        return httpx.Request(
            method,
            f"{self._url}/v1/{path}",
            params={name: value for name, value in (query or {}).items() if value is not None},
            content=content,
            headers={**self._headers, **(headers or {})},
            extensions={"timeout": self._timeout.as_dict()},
        )

    def _json(self, request: httpx.Request, *, repeatable: bool = True) -> Plan[Any]:
        response = yield from exchange(request, self._retry, repeatable=repeatable)
        try:
            return response.json()
        except ValueError as cause:
            error = NoAnswer(f"The answer from {self._url} is not JSON. Is that an Open Memory Lab server?")
            error.idempotency_key = request.headers.get("Idempotency-Key")
            raise error from cause

    def _get(self, path: str, **query: str | int | None) -> Plan[Any]:
        return self._json(self._request("GET", path, query=query))

    def _page(self, kind: type[T], path: str, **query: str | int | None) -> Plan[Page[T]]:
        page = yield from self._get(path, **query)
        return Page([decode(kind, item) for item in page["items"]], page["next"])

    def _file(self, path: str, **query: str | None) -> Plan[bytes]:
        return (yield from exchange(self._request("GET", path, query=query), self._retry, repeatable=True)).content

    def _post(self, path: str, body: object, *, repeatable: bool) -> Plan[Any]:
        request = self._request("POST", path, content=encode(body), headers={b"Content-Type": b"application/json"})
        return self._json(request, repeatable=repeatable)

    def _write(self, path: str, content: bytes, key: str | None, media_type: str = "application/json") -> Plan[Any]:
        """The request is built once, so every try has the same idempotency key and the same bytes."""
        headers = {
            b"Content-Type": _header("media_type", media_type),
            b"Idempotency-Key": _header("idempotency_key", uuid.uuid4().hex if key is None else key),
        }
        return self._json(self._request("POST", path, content=content, headers=headers))

    def _act(self, kind: type[T], path: str, body: object, key: str | None) -> Plan[T]:
        return decode(kind, (yield from self._write(path, encode(body), key)))

    def _batch(self, kind: type[T], path: str, body: object, key: str | None) -> Plan[list[T | Problem]]:
        results = (yield from self._write(path, encode(body), key))["results"]
        return [problem(result["error"]) if "error" in result else decode(kind, result) for result in results]


class Calls(Caller):
    def remember(
        self, text: str, *, idempotency_key: str | None = None, **fields: Unpack[ClaimFields]
    ) -> Plan[Written]:
        """Holds a claim for review. Writing to a `key` again, or naming what it `supersedes`, corrects a memory."""
        return self._act(Written, "memories", {"text": text, **fields}, idempotency_key)

    def remember_all(
        self, claims: Iterable[NewMemory], *, idempotency_key: str | None = None
    ) -> Plan[builtins.list[Written | Problem]]:
        """Holds up to 500 claims. A refused one has its error in its place, and does not stop the others."""
        return self._batch(Written, "memories/batch", {"items": [*claims]}, idempotency_key)

    def learn(self, text: str, *, idempotency_key: str | None = None, **fields: Unpack[RuleFields]) -> Plan[Written]:
        """Holds a standing instruction, which leads every recall once it is reviewed."""
        return self.remember(text, kind="steering", idempotency_key=idempotency_key, **fields)

    def recall(self, query: str, **options: Unpack[RecallOptions]) -> Plan[Recalled]:
        """Searches the promoted memories. The nearest come back even if none is relevant."""
        return decode(Recalled, (yield from self._post("recall", {"query": query, **options}, repeatable=True)))

    def get(self, id: str, *, workarea: str | None = None) -> Plan[Memory]:
        """One memory, with its history. A self-signed one needs its `workarea`."""
        return decode(Memory, (yield from self._get(f"memories/{_id(id)}", workarea=workarea)))

    def get_by_key(self, key: str, *, workarea: str | None = None, subject: str | None = None) -> Plan[Memory | None]:
        """The current version under a key: the caller's own held one, or else the promoted one."""
        page = yield from self._page(Memory, "memories", key=key, workarea=workarea, subject=subject)
        return page.items[0] if page.items else None

    def list(
        self, *, workarea: str | None = None, cursor: str | None = None, limit: int | None = None
    ) -> Plan[Page[Memory]]:
        """A page of promoted memories, by workarea and then oldest first."""
        return self._page(Memory, "memories", workarea=workarea, cursor=cursor, limit=limit)

    def my_work(
        self,
        *,
        workarea: str | None = None,
        state: State | None = None,
        tier: Literal["working"] | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> Plan[Page[Memory]]:
        """A page of the caller's claims that are not served, newest first. `history` has the reviewers' reasons."""
        return self._page(Memory, "my-work", workarea=workarea, state=state, tier=tier, cursor=cursor, limit=limit)

    def dispute(self, id: str, reason: str, *, idempotency_key: str | None = None) -> Plan[Proposal]:
        """Asks that a promoted memory be demoted. It is served until someone else ratifies that."""
        return self._act(Proposal, f"memories/{_id(id)}/dispute", {"reason": reason}, idempotency_key)

    def relate(
        self, source: str, relation: Relation, target: str, *, idempotency_key: str | None = None
    ) -> Plan[Proposal]:
        """Proposes an edge between two memories."""
        edge = {"relation": relation, "target": target}
        return self._act(Proposal, f"memories/{_id(source)}/edges", edge, idempotency_key)

    def attach(self, content: bytes, media_type: str, *, idempotency_key: str | None = None) -> Plan[Uploaded]:
        """Uploads a file, for a claim to cite."""
        if not isinstance(content, bytes):
            raise TypeError("`content` must be bytes, since a stream could not be sent a second time.")
        return decode(Uploaded, (yield from self._write("attachments", content, idempotency_key, media_type)))

    def download(self, source: Memory | Serve, digest: str) -> Plan[bytes]:
        """A file of a memory or of a serve. A verdict counts only once each file was fetched under its serve."""
        if isinstance(source, Serve):
            return self._file(f"reviews/{_id(source.serve_id)}/attachments/{_id(digest)}")
        return self._file(f"memories/{_id(source.id)}/attachments/{_id(digest)}", workarea=source.workarea)

    def principal(self) -> Plan[str]:
        """The name under which this key writes, reviews and proposes."""
        return str((yield from self._get("me"))["key"]["principal"])

    def next_reviews(self, *, workarea: str | None = None, limit: int | None = None) -> Plan[builtins.list[Serve]]:
        """Leases the oldest held memories that the caller may judge, for 10 minutes."""
        # The server keeps no idempotency key for a lease, so a second try could lease more.
        answer = yield from self._post("reviews/next", {"workarea": workarea, "limit": limit}, repeatable=False)
        return decode(builtins.list[Serve], answer["items"])

    def approve(self, serve: Serve, reason: str | None = None, *, idempotency_key: str | None = None) -> Plan[Standing]:
        """Approves a served memory, which is promoted once it has all the approvals that it needs."""
        return self._judge(serve, "approve", reason, idempotency_key)

    def reject(self, serve: Serve, reason: str | None = None, *, idempotency_key: str | None = None) -> Plan[Standing]:
        """Rejects a served memory. Its author is shown the reason."""
        return self._judge(serve, "reject", reason, idempotency_key)

    def _judge(self, serve: Serve, decision: str, reason: str | None, key: str | None) -> Plan[Standing]:
        verdict = {"digest": serve.digest, "decision": decision, "reason": reason}
        return self._act(Standing, f"reviews/{_id(serve.serve_id)}/verdict", verdict, key)

    def verdicts(
        self, verdicts: Iterable[Verdict], *, idempotency_key: str | None = None
    ) -> Plan[builtins.list[Standing | Problem]]:
        """Gives up to 500 verdicts. A refused one has its error in its place, and does not stop the others."""
        return self._batch(Standing, "reviews/verdicts", {"verdicts": [*verdicts]}, idempotency_key)

    def release(self, serve: Serve) -> Plan[None]:
        """Gives a serve back without a verdict."""
        yield from self._post(f"reviews/{_id(serve.serve_id)}/release", {}, repeatable=False)

    def proposals(self, *, cursor: str | None = None, limit: int | None = None) -> Plan[Page[Proposal]]:
        """A page of the pending proposals that the caller made or may decide, oldest first."""
        return self._page(Proposal, "proposals", cursor=cursor, limit=limit)

    def ratify(self, id: str, *, idempotency_key: str | None = None) -> Plan[Proposal]:
        """Carries out someone else's proposal."""
        return self._act(Proposal, f"proposals/{_id(id)}/ratify", {}, idempotency_key)

    def decline(self, id: str, *, idempotency_key: str | None = None) -> Plan[Proposal]:
        """Turns a proposal down, or withdraws the caller's own."""
        return self._act(Proposal, f"proposals/{_id(id)}/decline", {}, idempotency_key)


def _id(value: str) -> str:
    """Ids often come from a model, and one with a `/` or a `..` would name another route."""
    if not re.fullmatch(r"[0-9A-Za-z:-]+", value):
        raise ValueError(f"{value!r} is not an id or a digest.")
    return value


def _header(name: str, value: str) -> bytes:
    """HTTP drops the spaces around a value, which would make one subject another. The error never quotes a key."""
    if not value or value != value.strip(" ") or re.search(r"[\x00-\x1f\x7f]", value):
        raise ValueError(f"`{name}` cannot be empty, start or end with a space, or hold a control character.")
    return value.encode()
