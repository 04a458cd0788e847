"""Why a call failed."""

from collections.abc import Mapping
from typing import Any


class OmlError(Exception):
    """A call was refused, or got no answer."""

    idempotency_key: str | None = None
    """The key that a write was sent with. The same call with this key is safe to make for 24 hours."""


class NoAnswer(OmlError):
    """The server was not reached, or its answer was lost or unreadable. A write may have happened."""


class Problem(OmlError):
    """A refusal. `code` is stable, and `detail` says what to do."""

    retry_after: float | None = None
    """How many seconds the server asked to be left alone."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status = status
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class Invalid(Problem):
    """400 or 422: bad input, or a credential in it (`scan_veto`)."""


class BadKey(Problem):
    """401: the key is unknown, revoked or expired."""


class Forbidden(Problem):
    """403: the key's role or grants do not allow it, or it needs someone independent."""


class NotFound(Problem):
    """404: absent, or hidden from this key."""


class Conflict(Problem):
    """409: the thing is not in a state that allows it."""


class TooLarge(Problem):
    """413: a limit was passed."""


class RateLimited(Problem):
    """429: nothing was done."""


class Unavailable(Problem):
    """502, 503 or 504: a write may have happened."""


_BY_STATUS: Mapping[int, type[Problem]] = {
    400: Invalid,
    401: BadKey,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    422: Invalid,
    429: RateLimited,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}


def problem(document: Mapping[str, Any]) -> Problem:
    """The error for an RFC 9457 document."""
    status = document["status"]
    return _BY_STATUS.get(status, Problem)(status, document["code"], document["detail"])
