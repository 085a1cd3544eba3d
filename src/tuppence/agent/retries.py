"""Calling one model, with retries by cause, within its breakers and the shared back-off."""

import random
from dataclasses import replace
from functools import partial

from tuppence.agent.sender import send_request
from tuppence.agent.session import Session
from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply
from tuppence.core.holds import Refused
from tuppence.core.journal.events import Decided
from tuppence.gateway.attempts import attempt_when_allowed, failure_detail, permit_for, sleep
from tuppence.gateway.retry import HOPELESS, TRANSIENT, back_off_s, may_retry_model, patience_s
from tuppence.providers.window import too_long
from tuppence.task.model_request import ModelRequest
from tuppence.task.verdicts import Halt

NO_TOOLS = "does not support tools"
"""Ollama's error for a model that cannot call tools."""


async def call_with_retries(
    task: Session, request: ModelRequest, has_backup: bool
) -> Reply | Failure | Refused | Halt:
    model, config = request.model, task.config.retries
    if request.size.estimate >= model.context_tokens:
        return too_long(request.size.estimate, model)
    async with permit_for(task, model) as permit:
        wait_s, retries = patience_s(has_backup, config), 0
        while True:
            send = partial(send_request, task, request)
            outcome = await attempt_when_allowed(task, model, permit, retries > 0, wait_s, send)
            if not isinstance(outcome, Failure):
                return outcome
            if shorter := _with_less_output(request, outcome.excess_tokens):
                request = shorter
                continue
            if outcome.cause in TRANSIENT and task.overrides.retries_to_human:
                return hand_retry_to_person(explain(task, model, outcome))
            if not may_retry_model(outcome, retries, has_backup, model.price.is_free, config):
                return outcome
            await wait_to_retry(task, explain(task, model, outcome), retries, outcome.retry_after_s)
            retries += 1


def _with_less_output(request: ModelRequest, excess_tokens: int) -> ModelRequest | None:
    """Once only, and only if enough is left for a reply."""
    output, model = request.output, request.model
    if not excess_tokens or output.max_tokens is not None:
        return None
    room = min(output.answer_tokens + output.thinking_tokens, model.max_output_tokens) - excess_tokens
    if room < output.min_tokens + model.traits.min_thinking_tokens * model.traits.must_think:
        return None
    return replace(request, output=replace(output, max_tokens=room))


async def call_once(task: Session, request: ModelRequest) -> Reply | Failure | Refused:
    """One attempt, for a helper call, which is not worth a retry or a wait."""
    async with permit_for(task, request.model) as permit:
        send = partial(send_request, task, request)
        return await attempt_when_allowed(task, request.model, permit, is_retry=False, wait_s=0, call=send)


def hand_retry_to_person(failure: str) -> Halt:
    return Halt("needs_human", f"{failure}; the operator wants no retry without a person")


async def wait_to_retry(task: Session, failure: str, retries: int, retry_after_s: float | None) -> None:
    wait_s = back_off_s(retries, retry_after_s, task.config.retries, random.random())
    task.record(Decided("retry", f"{failure}; retry {retries + 1} in {wait_s:.1f} s"))
    await sleep(task, wait_s)


def explain(task: Session, model: Model, failure: Failure) -> str:
    """Describe a failure in one line. One that only the operator can fix also raises an alert."""
    detail = failure_detail(task, failure.detail)
    if model.endpoint is None or (cause := HOPELESS.get(failure.cause)) is None:
        return f"{model.name}: {detail}"
    if failure.cause == "bad_key" and model.endpoint.api_key_env:
        cause = f"the key in {model.endpoint.api_key_env} was refused"
    if failure.cause not in ("too_long", "refusal"):
        task.alert(
            failure.cause,
            f"{model.endpoint.name}: {cause}" + (f" ({detail})" if failure.cause == "bad_request" else ""),
            ("models", *([model.name] if failure.cause == "bad_request" else task.settings.models_at(model))),
        )
    lacks_tools = failure.cause == "bad_request" and NO_TOOLS in detail
    fix = f"; set models.{model.name}.tools to false" if lacks_tools else ""
    return f"{model.name}: {cause} ({detail}){fix}"
