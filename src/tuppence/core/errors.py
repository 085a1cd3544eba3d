"""Errors that carry one line for a person, and reach them without a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class TuppenceError(Exception):
    """`type` and `status` are as in the HTTP API."""

    type = "service_error"
    status = 500


class ConfigError(TuppenceError):
    type = "bad_config"
    status = 400


class InvalidRequest(TuppenceError):
    type = "invalid_request"
    status = 422


class Unauthorized(TuppenceError):
    type = "unauthorized"
    status = 401


class Forbidden(TuppenceError):
    type = "forbidden"
    status = 403


class NotFound(TuppenceError):
    type = "not_found"
    status = 404


class Conflict(TuppenceError):
    type = "conflict"
    status = 409


class TooLarge(TuppenceError):
    type = "too_large"
    status = 413


class Overloaded(TuppenceError):
    type = "overloaded"
    status = 429


class DamagedJournal(TuppenceError):
    type = "damaged_journal"


class Unavailable(TuppenceError):
    """The service, or a part of it, cannot answer now. Trying again later is safe."""

    type = "unavailable"
    status = 503


class LedgerUnusable(Unavailable):
    """The database cannot be written, as on a full disk. That will not pass without a person."""

    type = "ledger_unusable"


def error_of_type(type_: str, message: str) -> TuppenceError:
    classes: list[type[TuppenceError]] = [*TuppenceError.__subclasses__(), LedgerUnusable]
    return next((cls for cls in classes if cls.type == type_), TuppenceError)(message)


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The fix for a name that is not known: the near match, or else the choices."""
    names = sorted(known)
    if near := get_close_matches(wrong.lower()[:200], names, n=1):
        return f"did you mean {near[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "none is configured"


def describe_invalid(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors as `key: cause`."""
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    cause = {"extra_forbidden": "unknown field", "missing": "is required"}.get(
        error["type"], error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    )
    return f"{key[:200]}: {cause}" if key else cause
