"""Getting an outcome from one model: retries by cause, within its breakers and the shared back-off."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from functools import partial

from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply
from tuppence.core.events import Decided
from tuppence.core.holds import Refused
from tuppence.core.text import shorten
from tuppence.loop.orders import Order, send_order
from tuppence.loop.passage import Caller, Passage, turn
from tuppence.loop.run import Run
from tuppence.policies.retry import HOPELESS, TRANSIENT, back_off_s, may_retry_model, patience_s
from tuppence.policies.verdicts import Halt
from tuppence.providers.failures import GATEWAY_TIMEOUTS

DETAIL_CHARS = 300
NO_TOOLS = "does not support tools"
"""As Ollama says of many small models."""


async def call_with_retries(run: Run, order: Order, has_backup: bool) -> Reply | Failure | Refused | Halt:
    model, config = order.model, run.config.retries
    if order.size.estimate >= model.context_tokens:
        return Failure("too_long", f"about {order.size.estimate:,} tokens, of {model.context_tokens:,}")
    retries = 0
    async with passage_to(run, model) as passage:
        while isinstance(
            outcome := await _attempt(run, order, passage, retries > 0, patience_s(has_backup, config)),
            Failure,
        ):
            if outcome.cause in TRANSIENT and run.overrides.retries_to_human:
                return Halt(
                    "needs_human",
                    f"{explain(run, model, outcome)}; the operator wants no retry without a person",
                )
            if not may_retry_model(outcome, retries, has_backup, model.price.is_free, config):
                break
            wait_s = back_off_s(retries, outcome.retry_after_s, config, random.random())
            retries += 1
            run.record(Decided("retry", f"{explain(run, model, outcome)}; retry {retries} in {wait_s:.1f} s"))
            await sleep(run, wait_s)
    return outcome


async def call_once(run: Run, order: Order) -> Reply | Failure | Refused:
    """For a helper, which is not worth a retry or a wait."""
    async with passage_to(run, order.model) as passage:
        return await _attempt(run, order, passage, is_retry=False, wait_s=0)


async def sleep(run: Caller, wait_s: float) -> None:
    """With no hold and no lease held."""
    async with run.idling():
        await asyncio.sleep(wait_s)


def explain(run: Run, model: Model, failure: Failure) -> str:
    """A failure in one line. One that only the operator can mend raises an alert too."""
    detail = shorten(run.scrub(failure.detail), DETAIL_CHARS)
    if model.endpoint is None or (cause := HOPELESS.get(failure.cause)) is None:
        return f"{model.name}: {detail}"
    if failure.cause == "bad_key" and model.endpoint.api_key_env:
        cause = f"the key in {model.endpoint.api_key_env} was refused"
    if failure.cause != "too_long":
        run.alert(
            failure.cause,
            f"{model.endpoint.name}: {cause}" + (f" ({detail})" if failure.cause == "bad_request" else ""),
        )
    lacks_tools = failure.cause == "bad_request" and NO_TOOLS in detail
    fix = f"; set models.{model.name}.tools to false" if lacks_tools else ""
    return f"{model.name}: {cause} ({detail}){fix}"


def _targets(model: Model) -> tuple[str, ...]:
    """The provider, which only a failure to connect counts against, and the model.

    Providers limit rates, and lose capacity, one model at a time. A free model has neither: trying it costs nothing.
    """
    if model.endpoint is None or model.price.is_free:
        return ()
    return f"provider:{model.endpoint.name}", f"model:{model.name}"


def passage_to(run: Caller, model: Model) -> Passage:
    return Passage(run, _targets(model), 2 * model.endpoint.timeout_s if model.endpoint else 0)


async def _attempt(
    run: Run, order: Order, passage: Passage, is_retry: bool, wait_s: float
) -> Reply | Failure | Refused:
    return await in_turn(run, order.model, passage, is_retry, wait_s, partial(send_order, run, order))


async def in_turn(
    run: Caller,
    model: Model,
    passage: Passage,
    is_retry: bool,
    wait_s: float,
    call: Callable[[], Awaitable[Reply | Failure | Refused]],
) -> Reply | Failure | Refused:
    """Make a call when the back-off, the breakers and the probes allow, and tell them how it went."""
    provider, gate = _targets(model) or ("", "")
    deadline = time.monotonic() + wait_s
    while True:
        async with turn(run, gate or None, is_retry, max(0, deadline - time.monotonic())) as mine:
            if barred := mine.barred or await passage.barred():
                return barred
            outcome = await call()
            if isinstance(outcome, Failure) and outcome.cause in TRANSIENT:
                mine.refusal = outcome if outcome.cause in ("busy", "unreachable") else None
                # The ledger paces the calls after these, and finds their end sooner than a breaker.
                is_paced = outcome.status in GATEWAY_TIMEOUTS or (
                    outcome.cause == "busy" and outcome.maybe_billed
                )
                if not (outcome.rate_limited or is_paced):
                    cause = shorten(run.scrub(outcome.detail), DETAIL_CHARS)
                    await passage.failed(provider if outcome.cause == "unreachable" else gate, cause)
                return outcome
            if isinstance(outcome, Refused):
                return outcome
            if isinstance(outcome, Reply) or outcome.cause != "barred":
                mine.accepted = True
                await passage.succeeded()
                return outcome
        if time.monotonic() + (pause_s := outcome.retry_after_s or 0) >= deadline:
            return outcome
        await sleep(run, pause_s)
