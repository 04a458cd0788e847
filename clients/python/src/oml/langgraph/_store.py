"""LangGraph's operations, as claims, recalls and disputes."""

import asyncio
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp

from .._client import Client
from .._errors import Conflict, Forbidden, NotFound
from .._types import Filter, Memory, NewMemory, Page
from ._layout import Namespace, memory_key, prefix_fields, to_claim, to_item
from ._matching import fields_test, meets

T = TypeVar("T")

_MOST_HITS = 100
_FIRST_PAGE = 50
_PAGE = 1000


class OmlStore(BaseStore):
    """The items of one workarea, and of the subject that the client is pinned to, or of none.

    `put` holds a claim, which its author can `get` and overwrite at once. `search` finds only what is promoted.
    `delete` disputes a promoted item, which is served until a reviewer agrees.
    """

    def __init__(self, client: Client, workarea: str) -> None:
        if not isinstance(client, Client):
            raise TypeError("Give the store an `oml.Client`. It serves async graphs too.")
        self._client = client
        self._workarea = workarea
        self._subject = client.subject and unicodedata.normalize("NFC", client.subject)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see none of the batch's writes, and an item's last write wins."""
        ops = list(ops)
        puts = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values()
        if any(op.ttl is not None for op in puts):
            raise NotImplementedError("OmlStore has no TTL. A workarea's retention policy sets lifetimes.")
        claims = [to_claim(op.namespace, op.key, op.value) for op in puts if op.value is not None]
        results = [self._read(op) for op in ops]
        for claim in claims:
            self._put(claim)
        for op in puts:
            if op.value is None:
                self._delete(op.namespace, op.key)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # A store outlives event loops and is called from several, which an async connection pool cannot be.
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                return self._get(op.namespace, op.key)
            case SearchOp() | ListNamespacesOp() if min(op.limit, op.offset) < 0:
                raise ValueError("`limit` and `offset` cannot be negative.")
            case SearchOp():
                return list(islice(self._search(op), op.offset, op.offset + op.limit))
            case ListNamespacesOp():
                return self._namespaces(op)[op.offset : op.offset + op.limit]
            case PutOp():
                return None
        raise ValueError(f"Unknown operation type: {type(op)}")

    def _current(self, namespace: Namespace, key: str) -> Memory | None:
        name = memory_key(namespace, key)
        memory = self._client.get_by_key(name, workarea=self._workarea)
        # The server would answer a decomposed spelling with the composed one's memory.
        return memory if memory and memory.key == name else None

    def _get(self, namespace: Namespace, key: str) -> Item | None:
        memory = self._current(namespace, key)
        if memory is None or (item := to_item(memory)) is None:
            return None
        return Item(
            namespace=item.namespace, key=key, value=item.value, created_at=item.created_at, updated_at=item.updated_at
        )

    def _put(self, claim: NewMemory) -> None:
        written = self._client.remember(
            claim["text"], key=claim["key"], metadata=claim["metadata"], workarea=self._workarea
        )
        if written.duplicate and written.state == "promoted":
            self._undelete(written.id)

    def _undelete(self, id: str) -> None:
        """To put a deleted value back writes nothing new, so the dispute would take it away after all."""
        if not self._client.get(id, workarea=self._workarea).disputed:
            return
        own = ("dispute", id, self._client.principal())
        for proposal in list(_every(self._client.proposals)):
            if (proposal.kind, proposal.memory, proposal.proposer) == own:
                self._client.decline(proposal.id)

    def _delete(self, namespace: Namespace, key: str) -> None:
        memory = self._current(namespace, key)
        if memory is None or to_item(memory) is None:
            return
        if memory.state != "held":
            self._dispute(memory.id)
            return
        if memory.supersedes:
            self._dispute(memory.supersedes)
        # A held claim cannot be disputed, and only another claim withdraws it.
        self._put(to_claim(namespace, key, None))

    def _dispute(self, id: str) -> None:
        try:
            self._client.dispute(id, "Deleted through the LangGraph store.")
        except (Conflict, NotFound) as error:
            # It was demoted or erased meanwhile, which is what was wanted.
            if error.code not in ("wrong_state", "not_found"):
                raise

    def _search(self, op: SearchOp) -> Iterator[SearchItem]:
        prefix, passes = tuple(op.namespace_prefix), fields_test(op.filter or {})
        memories = self._ranked(op.query, op) if op.query and op.query.strip() else self._promoted()
        items = self._items(memories)
        return (item for item in items if item.namespace[: len(prefix)] == prefix and passes(item.value))

    def _ranked(self, query: str, op: SearchOp) -> Iterator[Memory]:
        """Recall's hits and then, if there are more than it can rank and they are asked for, all else unscored."""
        # The server matches more loosely than LangGraph, so this only narrows the field.
        strings = {name: wanted for name, wanted in (op.filter or {}).items() if isinstance(wanted, str)}
        metadata = {**prefix_fields(op.namespace_prefix), **({"value": strings} if strings else {})}
        narrowed: Filter = {"subject": self._subject, "metadata": metadata}
        # Always as many, so that each page is cut from the same ranking.
        hits = self._client.recall(query, workarea=self._workarea, filter=narrowed, limit=_MOST_HITS).hits
        yield from hits
        if len(hits) == _MOST_HITS:
            ranked = {hit.id for hit in hits}
            yield from (memory for memory in self._promoted() if memory.id not in ranked)

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        found = {item.namespace for item in self._items(self._promoted())}
        with suppress(Forbidden):  # A reader has no work of its own.
            held = _every(partial(self._client.my_work, workarea=self._workarea, state="held"))
            found.update(item.namespace for item in self._items(held))
        conditions = op.match_conditions or ()
        return sorted({each[: op.max_depth] for each in found if all(meets(each, one) for one in conditions)})

    def _promoted(self) -> Iterator[Memory]:
        return _every(partial(self._client.list, workarea=self._workarea))

    def _items(self, memories: Iterable[Memory]) -> Iterator[SearchItem]:
        """Lists and recalls also reach lower workareas and other subjects, whose items `get` would not find."""
        for memory in memories:
            if (memory.workarea, memory.subject) == (self._workarea, self._subject) and (item := to_item(memory)):
                yield item


def _every(fetch: Callable[..., Page[T]]) -> Iterator[T]:
    # Every memory that is fetched is logged as read, so a search that stops early should fetch few.
    cursor, size = None, _FIRST_PAGE
    while True:
        page, size = fetch(cursor=cursor, limit=size), min(4 * size, _PAGE)
        yield from page.items
        if (cursor := page.next) is None:
            return
