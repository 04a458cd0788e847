"""Between JSON and the types of `_types`."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

T = TypeVar("T")


def encode(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> object:
    if isinstance(value, datetime) and value.utcoffset() is None:
        raise ValueError(f"{value} has no time zone. Give it one, such as `datetime.UTC`.")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def decode(kind: type[T], value: Any) -> T:
    """Fields that `kind` lacks are passed over, so that a newer server does not break this client."""
    return cast(T, _decode(kind, value))


def _decode(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(kind) is UnionType:
        return _decode(get_args(kind)[0], value)  # The only unions are `X | None`.
    if get_origin(kind) is list:
        return [_decode(get_args(kind)[0], item) for item in value]
    if kind is datetime:
        return datetime.fromisoformat(value)
    if isinstance(kind, type) and is_dataclass(kind):
        named = ((field, field.name.removesuffix("_")) for field in fields(kind))
        return kind(**{field.name: _decode(field.type, value[name]) for field, name in named if name in value})
    return value
