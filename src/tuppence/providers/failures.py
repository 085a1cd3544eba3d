"""Naming the cause of a failed attempt, and whether it may have been billed."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import get_args

import httpx2

from tuppence.config.loader import packaged
from tuppence.core.calls import Bill, Cause, Failure
from tuppence.core.messages import Json
from tuppence.core.text import shorten, well_formed
from tuppence.providers.config import Traits, WordedCause

DETAIL_CHARS = 2000
RATE_LIMITS = (402, 429)
"""A 402 that is not for want of credit is OpenRouter's limit on calls in flight."""
GATEWAY_TIMEOUTS = (408, 504, 524)
"""Something in between gave up, and the model may have gone on to finish."""

_QUOTED = ("flagged_input", "failed_generation", "input")
"""Fields of an error that repeat a user's or a model's text, which says nothing of the cause."""
_RETRY_DELAY = re.compile(r"'retrydelay': '(\d+(?:\.\d+)?)s'")
_OVER_THE_MINUTE = re.compile(r"limit (\d{1,9}), requested (\d{1,9})")
"""Groq counts the whole output limit against the tokens of a minute, which are few on its free plan."""
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "rate_limit_error": 429,
}


def status_failure(
    status: int, body: object, headers: Mapping[str, str], traits: Traits | None = None
) -> Failure:
    error = _error_in(body)
    words = _words(error)
    retry_after_s = _retry_after_s(headers, words)
    cause = _cause(status, words, retry_after_s, traits)
    return Failure(
        cause,
        f"HTTP {status}: {_detail(error)}",
        status in GATEWAY_TIMEOUTS or cause == "bad_call",
        None,
        retry_after_s,
        status in RATE_LIMITS,
        excess_tokens=_excess_tokens(words) if cause == "too_long" else 0,
    )


def stream_failure(body: object, bill: Bill | None, traits: Traits) -> Failure:
    """An error that arrived under status 200."""
    error = _error_in(body)
    code = error.get("status_code", error.get("code"))
    status = (
        code
        if isinstance(code, int)
        else _STATUS_OF_TYPE.get(str(error.get("type")), 429 if code == "rate_limit_exceeded" else None)
    )
    return Failure(
        _cause(status, _words(error), None, traits),
        _detail(error),
        maybe_billed=True,
        bill=bill,
        rate_limited=status in RATE_LIMITS,
    )


def transport_failure(error: BaseException) -> Failure:
    """The SDKs wrap the HTTP client's errors, and only those say whether the request was sent."""
    inner: BaseException | None = error
    while inner is not None and not isinstance(inner, httpx2.HTTPError):
        inner = inner.__cause__
    if isinstance(
        inner, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout | httpx2.ProxyError
    ):
        return Failure("unreachable", f"cannot connect: {str(inner) or type(inner).__name__}")
    if isinstance(inner, httpx2.TimeoutException):
        return Failure("timeout", "no reply in time", maybe_billed=True)
    return Failure("malformed", f"the connection broke: {inner or error}", maybe_billed=True)


def _error_in(body: object) -> Json:
    if isinstance(body, list) and body:  # Gemini's errors come in a list.
        return _error_in(body[0])
    if isinstance(body, dict):
        return _error_in(body["error"]) if body.get("error") else body
    return {"message": str(body or "no detail")}


def _detail(error: Json) -> str:
    return well_formed(shorten(str(error.get("message") or error), DETAIL_CHARS))


def _words(error: Json) -> str:
    return str(_unquoted(error)).lower().replace("\\'", "'")


def _unquoted(value: object, depth: int = 8) -> object:
    if isinstance(value, dict) and depth:
        return {name: "" if name in _QUOTED else _unquoted(item, depth - 1) for name, item in value.items()}
    return [_unquoted(item, depth - 1) for item in value] if isinstance(value, list) and depth else value


def _cause(status: int | None, words: str, retry_after_s: float | None, traits: Traits | None) -> Cause:
    if own := _worded(words, traits.errors if traits else {}):
        return own
    if status == 402:
        return "busy" if "in_flight_budget" in words and retry_after_s is not None else "no_credit"
    worded = _worded(words, packaged("traits")["errors"])
    if worded in ("refusal", "no_credit"):
        return worded
    if status is None:
        return worded or "busy"
    if status in (401, 403):
        return "bad_key"
    if status in GATEWAY_TIMEOUTS:
        return "timeout"
    if status in (409, 429) or status >= 500:
        return "busy"
    return "too_long" if status == 413 else worded or "bad_request"


def _worded(words: str, phrases: Mapping[WordedCause, Sequence[str]]) -> Cause | None:
    causes: tuple[WordedCause, ...] = get_args(WordedCause)
    return next((cause for cause in causes if any(p.lower() in words for p in phrases.get(cause, ()))), None)


def _excess_tokens(words: str) -> int:
    found = _OVER_THE_MINUTE.search(words)
    return max(0, int(found[2]) - int(found[1])) if found else 0


def _retry_after_s(headers: Mapping[str, str], words: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return float(found[1]) if (found := _RETRY_DELAY.search(words)) else None
