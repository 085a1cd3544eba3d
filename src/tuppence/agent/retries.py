"""Getting an outcome from one model: retries by cause, within its breakers and the shared back-off."""

import random
from functools import partial

from tuppence.agent.sender import send_request
from tuppence.agent.session import Session
from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply
from tuppence.core.holds import Refused
from tuppence.core.journal.events import Decided
from tuppence.core.text import shorten
from tuppence.gateway.attempts import DETAIL_CHARS, attempt_when_allowed, permit_for, sleep
from tuppence.gateway.permits import BreakerPermit
from tuppence.gateway.retry import HOPELESS, TRANSIENT, back_off_s, may_retry_model, patience_s
from tuppence.task.model_request import ModelRequest
from tuppence.task.verdicts import Halt

NO_TOOLS = "does not support tools"
"""As Ollama says of many small models."""


async def call_with_retries(
    task: Session, request: ModelRequest, has_backup: bool
) -> Reply | Failure | Refused | Halt:
    model, config = request.model, task.config.retries
    if request.size.estimate >= model.context_tokens:
        return Failure("too_long", f"about {request.size.estimate:,} tokens, of {model.context_tokens:,}")
    retries = 0
    async with permit_for(task, model) as permit:
        while isinstance(
            outcome := await _attempt(task, request, permit, retries > 0, patience_s(has_backup, config)),
            Failure,
        ):
            if outcome.cause in TRANSIENT and task.overrides.retries_to_human:
                return Halt(
                    "needs_human",
                    f"{explain(task, model, outcome)}; the operator wants no retry without a person",
                )
            if not may_retry_model(outcome, retries, has_backup, model.price.is_free, config):
                break
            wait_s = back_off_s(retries, outcome.retry_after_s, config, random.random())
            retries += 1
            task.record(
                Decided("retry", f"{explain(task, model, outcome)}; retry {retries} in {wait_s:.1f} s")
            )
            await sleep(task, wait_s)
    return outcome


async def call_once(task: Session, request: ModelRequest) -> Reply | Failure | Refused:
    """For a helper, which is not worth a retry or a wait."""
    async with permit_for(task, request.model) as permit:
        return await _attempt(task, request, permit, is_retry=False, wait_s=0)


def explain(task: Session, model: Model, failure: Failure) -> str:
    """A failure in one line. One that only the operator can mend raises an alert too."""
    detail = shorten(task.scrub(failure.detail), DETAIL_CHARS)
    if model.endpoint is None or (cause := HOPELESS.get(failure.cause)) is None:
        return f"{model.name}: {detail}"
    if failure.cause == "bad_key" and model.endpoint.api_key_env:
        cause = f"the key in {model.endpoint.api_key_env} was refused"
    if failure.cause != "too_long":
        task.alert(
            failure.cause,
            f"{model.endpoint.name}: {cause}" + (f" ({detail})" if failure.cause == "bad_request" else ""),
        )
    lacks_tools = failure.cause == "bad_request" and NO_TOOLS in detail
    fix = f"; set models.{model.name}.tools to false" if lacks_tools else ""
    return f"{model.name}: {cause} ({detail}){fix}"


async def _attempt(
    task: Session, request: ModelRequest, permit: BreakerPermit, is_retry: bool, wait_s: float
) -> Reply | Failure | Refused:
    return await attempt_when_allowed(
        task, request.model, permit, is_retry, wait_s, partial(send_request, task, request)
    )
