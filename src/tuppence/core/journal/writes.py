"""Identifying a write by its arguments, so that a repeat is recognised."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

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
    """Argument order, nulls, explicit defaults and other spellings of a number, time or UUID give the same id."""
    known = {name: each for name, each in schema.get("properties", {}).items() if isinstance(each, dict)}
    defaults = {name: _as_read(each.get("default"), each) for name, each in known.items()}
    read = {name: _as_read(value, known.get(name, {})) for name, value in arguments.items()}
    given = {name: _plain(value) for name, value in read.items() if value not in (None, defaults.get(name))}
    # A model that rewords a call may also write an id as a string, or in another case.
    once = [str(_plain(given.get(name, defaults.get(name)))).strip().casefold() for name in sorted(once_per)]
    return WriteId(
        _digest(given), _digest(once) if once else None, tuple(map(_digest, sorted(given.items())))
    )


def _as_read(value: Any, schema: Json) -> Any:
    """Only where the schema says what a text means: as versions, "1.10" and "1.1" differ."""
    if not isinstance(value, str):
        return value
    forms = [schema, *(each for each in schema.get("anyOf", ()) if isinstance(each, dict))]
    kinds = {str(each.get(key)) for each in forms for key in ("type", "format")}
    with suppress(ValueError, ArithmeticError):
        if "uuid" in kinds:
            return str(UUID(value))
        if "date-time" in kinds:
            moment = datetime.fromisoformat(value)
            return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()
        if kinds & {"number", "integer"} and Decimal(repr(number := float(value))) == Decimal(value):
            return number
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(value[name]) for name in sorted(value) if value[name] is not None}
    if isinstance(value, list):
        return [*map(_plain, value)]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
