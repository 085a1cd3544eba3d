"""The errors that a caller gets when the budget refuses its call, or the provider fails."""

import json
from collections.abc import Callable
from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Failure
from tuppence.core.holds import Refused
from tuppence.core.messages import Json
from tuppence.gateway.retry import HOPELESS
from tuppence.proxy.errors import Refusal
from tuppence.task.limits import out_of_budget

_STATUSES = {"barred": 503, "timeout": 504, "bad_request": 400, "too_long": 400}


def paused() -> Refusal:
    return Refusal(503, "paused", "the operator has paused all work")


def at_the_cap(refused: Refused) -> Refusal:
    """402, which no SDK retries."""
    message = f"Tuppence refused this call: {out_of_budget(refused, may_wait=False).reason}"
    if refused.for_waves:
        return Refusal(402, "out_of_budget", message)
    if refused.resets_at is None:
        return Refusal(402, "out_of_budget", f"{message}. That limit does not reset")
    resets_at = datetime.fromtimestamp(refused.resets_at, UTC).isoformat()
    refusal = Refusal(402, "out_of_budget", f"{message}. It resets at {resets_at}")
    refusal.headers["x-tuppence-resets-at"] = resets_at
    return refusal


def for_failure(failure: Failure, model: Model, error: Json | None, scrub: Callable[[str], str]) -> Refusal:
    """The provider's own status and error, unless they would blame the caller for the operator's key or credit."""
    if failure.cause in ("bad_key", "no_credit"):
        return Refusal(502, failure.cause, f"{model.name}: at its provider, {HOPELESS[failure.cause]}")
    inner = (error or {}).get("error", error)
    return Refusal(
        failure.status if failure.status and failure.status >= 400 else _STATUSES.get(failure.cause, 502),
        failure.cause,
        f"{model.name}: {scrub(failure.detail)}",
        retryable=failure.cause not in HOPELESS,
        retry_after_s=failure.retry_after_s,
        original=json.loads(scrub(json.dumps(inner))) if isinstance(inner, dict) else None,
    )
