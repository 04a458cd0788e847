"""How an item is kept as a memory. `oml import` writes the same layout."""

import math
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from langgraph.store.base import SearchItem

from .._json import encode
from .._types import Hit, Memory, NewMemory

Namespace = tuple[str, ...]


def memory_key(namespace: Namespace, key: str) -> str:
    return encode([*namespace, key]).decode()


def prefix_fields(namespace: Namespace) -> dict[str, str]:
    """A field for each part, so that a prefix is an equality filter."""
    return {f"ns{depth}": part for depth, part in enumerate(namespace)}


def to_claim(namespace: Namespace, key: str, value: Mapping[str, Any] | None) -> NewMemory:
    """The claim for an item, or with no value, the tombstone that withdraws a held one."""
    name = memory_key(namespace, key)
    if not unicodedata.is_normalized("NFC", name):
        raise ValueError(
            f"{name!a} would share a memory with its composed spelling. "
            "Pass the namespace and the key through `unicodedata.normalize('NFC', ...)`."
        )
    if value is None:
        text = f"The item {name} is deleted."
    elif isinstance(value, Mapping):
        text = "\n".join(_strings(value))
        text = text if text.strip() else encode(value).decode()
    else:
        raise TypeError(f"An item's value must be a mapping, not a {type(value).__name__}.")
    metadata = {"namespace": namespace, "key": key, "value": value, **prefix_fields(namespace)}
    return {"key": name, "text": text, "metadata": metadata}


def to_item(memory: Memory) -> SearchItem | None:
    """None for a tombstone, and for a memory that is not laid out as an item."""
    match memory.metadata:
        case {"namespace": list(parts), "key": str(key), "value": dict(value)}:
            namespace = tuple(parts)
            # Only the memory's key is unique, so metadata alone must not place it in a namespace.
            if all(isinstance(part, str) for part in parts) and memory.key == memory_key(namespace, key):
                score = memory.score if isinstance(memory, Hit) else None
                return SearchItem(namespace, key, value, memory.created_at, memory.created_at, score)
    return None


def _strings(value: object) -> Iterator[str]:
    """The string leaves, in order. It refuses whatever would come back as another value."""
    match value:
        case str():
            yield value
        case Mapping():
            for name, inner in value.items():
                if not isinstance(name, str):
                    raise TypeError(f"The name {name!r} in an item's value is not a string.")
                yield from _strings(inner)
        case list() | tuple():
            for inner in value:
                yield from _strings(inner)
        case int() if not -(2**63) <= value < 2**64:
            raise ValueError("An integer of more than 64 bits would be rounded. Store it as a string.")
        case float() if not math.isfinite(value):
            raise ValueError(f"JSON has no {value}.")
        case int() | float() | None:
            pass
        case _:
            raise TypeError(f"An item's value must be JSON, which a {type(value).__name__} is not.")
