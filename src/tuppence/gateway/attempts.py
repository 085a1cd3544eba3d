"""One attempt at a model, within its breakers and the shared back-off."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply
from tuppence.core.holds import Refused
from tuppence.core.text import shorten
from tuppence.gateway.permits import BreakerPermit, Requester, retry_lease
from tuppence.gateway.retry import TRANSIENT
from tuppence.providers.failures import GATEWAY_TIMEOUTS

DETAIL_CHARS = 300
"""How much of a failure's message is kept."""


def failure_detail(task: Requester, text: str) -> str:
    return shorten(task.scrub(text), DETAIL_CHARS)


async def sleep(task: Requester, wait_s: float) -> None:
    """Sleep with no hold open and no lease held."""
    async with task.idling():
        await asyncio.sleep(wait_s)


def breakers_of(model: Model) -> tuple[str, ...]:
    """The breakers of a call: its provider's, which counts only failures to connect, and its model's.

    Providers limit rates, and lose capacity, one model at a time. A free model has neither: trying it costs nothing.
    """
    if model.endpoint is None or model.price.is_free:
        return ()
    return f"provider:{model.endpoint.name}", f"model:{model.name}"


def permit_for(task: Requester, model: Model) -> BreakerPermit:
    return BreakerPermit(task, breakers_of(model), 2 * model.endpoint.timeout_s if model.endpoint else 0)


async def attempt_when_allowed(
    task: Requester,
    model: Model,
    permit: BreakerPermit,
    is_retry: bool,
    wait_s: float,
    call: Callable[[], Awaitable[Reply | Failure | Refused]],
) -> Reply | Failure | Refused:
    """Make a call when the back-off, the breakers and the probes allow, and tell them how it went."""
    provider, gate = breakers_of(model) or ("", "")
    deadline = time.monotonic() + wait_s
    while True:
        async with retry_lease(task, gate or None, is_retry, max(0, deadline - time.monotonic())) as lease:
            if barred := lease.barred or await permit.barred():
                return barred
            outcome = await call()
            if isinstance(outcome, Failure) and outcome.cause in TRANSIENT:
                lease.refusal = outcome if outcome.cause in ("busy", "unreachable") else None
                # The ledger paces calls after these failures, and notices recovery sooner than a breaker would.
                is_paced = outcome.status in GATEWAY_TIMEOUTS or (
                    outcome.cause == "busy" and outcome.maybe_billed
                )
                if not (outcome.rate_limited or is_paced):
                    cause = failure_detail(task, outcome.detail)
                    await permit.failed(provider if outcome.cause == "unreachable" else gate, cause)
                return outcome
            if isinstance(outcome, Refused):
                return outcome
            if isinstance(outcome, Reply) or outcome.cause != "barred":
                lease.accepted = True
                await permit.succeeded()
                return outcome
        if time.monotonic() + (pause_s := outcome.retry_after_s or 0) >= deadline:
            return outcome
        await sleep(task, pause_s)
