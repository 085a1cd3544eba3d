"""What tells one write from another."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tuppence.core.messages import Json


@dataclass(frozen=True, slots=True)
class WriteId:
    """Digests, so that the record can outlast the transcript that holds the arguments."""

    arguments: str
    once: str | None = None
    """Of the arguments that `once_per` names."""
    parts: tuple[str, ...] = ()
    """Of each argument."""


def identify(arguments: Json, schema: Json, once_per: Sequence[str] = ()) -> WriteId:
    """Order, a null, a default that is spelt out and `5.0` for `5` make no other write."""
    defaults = {
        name: each.get("default")
        for name, each in schema.get("properties", {}).items()
        if isinstance(each, dict)
    }
    given = {
        name: _plain(value) for name, value in arguments.items() if value not in (None, defaults.get(name))
    }
    # A model that rewords a call may also write an id as a string, or in another case.
    once = [str(_plain(given.get(name, defaults.get(name)))).strip().casefold() for name in sorted(once_per)]
    return WriteId(
        _digest(given), _digest(once) if once else None, tuple(map(_digest, sorted(given.items())))
    )


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(value[name]) for name in sorted(value) if value[name] is not None}
    if isinstance(value, list):
        return [*map(_plain, value)]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
