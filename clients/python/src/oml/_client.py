"""The two clients, which only carry out the plans of `_calls`."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from copy import copy
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import httpx

from ._calls import Calls
from ._exchange import Plan, Retry

P = ParamSpec("P")
T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class _Base(Generic[Http]):
    _new_http: type[Http]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        subject: str | None = None,
        retry: Retry | None = None,
        timeout: float = 30.0,
        http: Http | None = None,
    ) -> None:
        """`url` and `key` default to OML_URL and OML_KEY, and `timeout` is for each wait on the network.

        Give an httpx client as `http` to choose certificates, proxies or the pool's size. It stays yours to close.
        """
        self._calls = Calls(url, key, subject, retry or Retry(), timeout)
        self._http: Http = self._new_http() if http is None else http
        self._owns_http = http is None

    @property
    def subject(self) -> str | None:
        """The subject that every request is pinned to, if any."""
        return self._calls.subject

    def pinned(self, subject: str) -> Self:
        """A client for one end user: writes get this subject, and reads see no other's memories.

        It borrows this client's connections, so it is cheap to make and needs no closing.
        """
        other = copy(self)
        other._calls = self._calls.pinned(subject)
        other._owns_http = False
        return other


def _blocking(call: Callable[Concatenate[Calls, P], Plan[T]]) -> Callable[Concatenate["Client", P], T]:
    @wraps(call)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        plan, outcome = call(self._calls, *args, **kwargs), None
        while True:
            try:
                step = plan.send(outcome)
            except StopIteration as done:
                result: T = done.value
                return result
            outcome = self._perform(step)

    return method


def _awaitable(
    call: Callable[Concatenate[Calls, P], Plan[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(call)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        plan, outcome = call(self._calls, *args, **kwargs), None
        while True:
            try:
                step = plan.send(outcome)
            except StopIteration as done:
                result: T = done.value
                return result
            outcome = await self._perform(step)

    return method


class Client(_Base[httpx.Client]):
    """A blocking client, which threads may share."""

    _new_http = httpx.Client

    remember = _blocking(Calls.remember)
    remember_all = _blocking(Calls.remember_all)
    learn = _blocking(Calls.learn)
    recall = _blocking(Calls.recall)
    get = _blocking(Calls.get)
    get_by_key = _blocking(Calls.get_by_key)
    list = _blocking(Calls.list)
    my_work = _blocking(Calls.my_work)
    dispute = _blocking(Calls.dispute)
    relate = _blocking(Calls.relate)
    attach = _blocking(Calls.attach)
    download = _blocking(Calls.download)
    principal = _blocking(Calls.principal)
    next_reviews = _blocking(Calls.next_reviews)
    approve = _blocking(Calls.approve)
    reject = _blocking(Calls.reject)
    verdicts = _blocking(Calls.verdicts)
    release = _blocking(Calls.release)
    proposals = _blocking(Calls.proposals)
    ratify = _blocking(Calls.ratify)
    decline = _blocking(Calls.decline)

    def _perform(self, step: httpx.Request | float) -> httpx.Response | httpx.RequestError | None:
        if not isinstance(step, httpx.Request):
            time.sleep(step)
            return None
        try:
            return self._http.send(step)
        except httpx.RequestError as error:
            return error

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base[httpx.AsyncClient]):
    """A client for one asyncio event loop."""

    _new_http = httpx.AsyncClient

    remember = _awaitable(Calls.remember)
    remember_all = _awaitable(Calls.remember_all)
    learn = _awaitable(Calls.learn)
    recall = _awaitable(Calls.recall)
    get = _awaitable(Calls.get)
    get_by_key = _awaitable(Calls.get_by_key)
    list = _awaitable(Calls.list)
    my_work = _awaitable(Calls.my_work)
    dispute = _awaitable(Calls.dispute)
    relate = _awaitable(Calls.relate)
    attach = _awaitable(Calls.attach)
    download = _awaitable(Calls.download)
    principal = _awaitable(Calls.principal)
    next_reviews = _awaitable(Calls.next_reviews)
    approve = _awaitable(Calls.approve)
    reject = _awaitable(Calls.reject)
    verdicts = _awaitable(Calls.verdicts)
    release = _awaitable(Calls.release)
    proposals = _awaitable(Calls.proposals)
    ratify = _awaitable(Calls.ratify)
    decline = _awaitable(Calls.decline)

    async def _perform(self, step: httpx.Request | float) -> httpx.Response | httpx.RequestError | None:
        if not isinstance(step, httpx.Request):
            await asyncio.sleep(step)
            return None
        try:
            return await self._http.send(step)
        except httpx.RequestError as error:
            return error

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
