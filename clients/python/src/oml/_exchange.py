"""One request and its retries, with no I/O, so that the blocking and the async client share it."""

import random
from collections.abc import Generator
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, TypeVar

import httpx

from ._errors import NoAnswer, OmlError, Problem, RateLimited, Unavailable, problem

T = TypeVar("T")

Plan = Generator[httpx.Request | float, Any, T]
"""It yields a request, and is sent the response or the `httpx.RequestError`; or it yields seconds to sleep."""

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_LOST = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)


@dataclass(frozen=True, kw_only=True)
class Retry:
    """How hard a call tries. Pauses double, with jitter, and are never shorter than `Retry-After`."""

    tries: int = 5
    first_pause: float = 0.25
    longest_pause: float = 10.0
    """If the server asks for a longer one, the call fails at once."""

    def __post_init__(self) -> None:
        if self.tries < 1 or not 0 <= self.first_pause <= self.longest_pause:
            raise ValueError("`tries` must be at least 1, and `first_pause` from 0 to `longest_pause`.")


def exchange(request: httpx.Request, retry: Retry, *, repeatable: bool) -> Plan[httpx.Response]:
    """A request that is not `repeatable` is sent again only when it is certain that nothing was done."""
    tries, backoff = count(1), retry.first_pause
    while True:
        outcome: httpx.Response | httpx.RequestError = yield request
        error: OmlError
        if isinstance(outcome, httpx.RequestError):
            error = NoAnswer(f"No answer from {request.url.netloc.decode()}: {outcome!r}")
            error.__cause__ = outcome
            again = isinstance(outcome, _NEVER_SENT) or (repeatable and isinstance(outcome, _LOST))
            asked = 0.0
        elif outcome.is_success:
            return outcome
        else:
            error = _refusal(outcome)
            again = isinstance(error, RateLimited) or (repeatable and isinstance(error, Unavailable))
            asked = error.retry_after or 0.0
        if not again or next(tries) >= retry.tries or asked > retry.longest_pause:
            error.idempotency_key = request.headers.get("Idempotency-Key")
            raise error
        yield min(asked + backoff * random.uniform(0.5, 1), retry.longest_pause)
        backoff = min(2 * backoff, retry.longest_pause)


def _refusal(response: httpx.Response) -> Problem:
    try:
        error = problem(response.json())
    except (ValueError, KeyError, TypeError):
        detail = f"Something other than Open Memory Lab answered {response.status_code} {response.reason_phrase}."
        error = problem({"status": response.status_code, "code": "unknown", "detail": detail})
    error.retry_after = _seconds(response.headers.get("Retry-After", ""))
    return error


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(0.0, (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
