"""One step: getting a reply from the main model, or from the fallbacks on its route."""

import random
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tuppence.agent import hooks
from tuppence.agent.brief import brief
from tuppence.agent.next_request import next_request, what_changed
from tuppence.agent.retries import call_with_retries, explain
from tuppence.agent.running_task import RunningTask
from tuppence.agent.session import Session
from tuppence.config.modes import applies
from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply, Usage
from tuppence.core.holds import Refused
from tuppence.core.journal.events import Decided, Replied, Routed, SegmentOpened
from tuppence.core.messages import replayable
from tuppence.features.compaction.hooks import compact_after_error
from tuppence.features.compaction.image_hooks import lower_image_limit
from tuppence.features.deadline.hooks import collect, wait_if_cheaper
from tuppence.features.guards.hooks import BAD_CALL, REPETITION, discard
from tuppence.features.guards.stream import RepetitionWatch
from tuppence.features.routing.hooks import route_for
from tuppence.gateway import bounds
from tuppence.gateway.retry import HOPELESS
from tuppence.task.context import Context
from tuppence.task.limits import defer, out_of_budget
from tuppence.task.prompt.images import sees_attachments
from tuppence.task.verdicts import Halt


@dataclass(frozen=True, slots=True)
class _Answer:
    model: Model
    fingerprint: str
    reply: Reply
    sent_at: float
    reason: str
    """Why this model was asked."""


async def take_step(task: RunningTask) -> Halt | None:
    """Try the route's models in order: an equivalent one, then a cheaper one. If none answers, halt or defer."""
    route = await route_for(task)
    if any(name not in task.settings.models for name in route.models):
        return None  # The config is being reloaded, and the router will be asked again.
    models = [task.settings.models[name] for name in route.models]
    reason, draft = route.reason, None
    failures: list[tuple[Failure | Refused, str]] = []
    if models:
        await brief(task, models[0])
    while models:
        model, *models = models
        for hook in hooks.BEFORE_REQUEST:
            await hook(task, model)
        request, fingerprint = next_request(task, model)
        if isinstance(timely := await wait_if_cheaper(task, request, fingerprint), Halt):
            return timely
        request, sent_at = timely, time.time()
        outcome = await call_with_retries(
            task, request, has_backup=any(not other.is_floor for other in models)
        )
        if isinstance(outcome, Halt):
            return outcome
        if isinstance(outcome, Failure) and outcome.cause == REPETITION:
            return discard(task, REPETITION, outcome.detail)
        if isinstance(outcome, Failure) and outcome.cause == BAD_CALL:
            return discard(task, BAD_CALL, task.scrub(outcome.detail))
        if isinstance(outcome, Failure) and outcome.cause == "refusal":
            return Halt("needs_human", explain(task, model, outcome))
        if isinstance(outcome, Failure) and (
            (outcome.cause == "too_long" and await compact_after_error(task, model))
            or lower_image_limit(task, model, outcome)
        ):
            if not sees_attachments(task.state, model):
                return None  # The router will be asked for one that does.
            models.insert(0, model)
            continue
        if isinstance(outcome, Reply):
            for check in hooks.ON_REPLY:
                if isinstance(checked := await check(task, request, outcome), str):
                    return discard(task, checked, outcome.message.text)
                outcome = checked
            answer = _Answer(model, fingerprint, outcome, sent_at, reason)
            # On a ladder it is the check that hands over, so that the failure is learned from.
            if not outcome.shortcomings or route.ladder[1:]:
                _accept(task, route, answer)
                return None
            draft = draft or answer
            reason = f"the best that {model.name} could do falls short: {task.scrub(' '.join(outcome.shortcomings))}"
            models = [other for other in models if not other.price.is_free]
        else:
            reason = _describe(task, model, outcome)
            failures.append((outcome, reason))
            models = [other for other in models if _may_fall_back_to(other, model, outcome)]
        task.record(Decided("fallback", reason))
        if models and isinstance(outcome, Failure) and _is_cheaper(models[0], model):
            for hook in hooks.BEFORE_WEAKER_MODEL:
                await hook(task, models[0])
    if draft:
        _accept(task, route, draft)
        task.notice("No paid model could take over, so this is the local model's best try.")
        return None
    return _halt_without_reply(task, failures) if failures else Halt("failed", reason)


async def finish_parked_step(task: RunningTask) -> Halt | None:
    """Take the reply for which the task has waited, before anything can change the history that it answers."""
    if (parked := task.state.parked) is None:
        return None
    if not isinstance(reply := collect(task, parked), Reply):
        return reply
    model, route, text = task.settings.models[parked.model], task.state.routes[-1], reply.message.text
    repeats = RepetitionWatch(task.config.guards).feed(text)
    if repeats and applies(task, "repetition", "the reply repeated a sentence", has_own_event=True):
        return discard(task, REPETITION, text)
    request, _ = next_request(task, model)
    for check in hooks.ON_REPLY:
        if isinstance(checked := await check(task, request, reply), str):
            return discard(task, checked, text)
        reply = checked
    _accept(task, route, _Answer(model, parked.fingerprint, reply, parked.at, route.reason))
    return None


def _describe(task: Session, model: Model, outcome: Failure | Refused) -> str:
    if isinstance(outcome, Refused):
        return f"{model.name} is not affordable: {out_of_budget(outcome, may_wait=False).reason}"
    return explain(task, model, outcome)


def _is_cheaper(other: Model, model: Model) -> bool:
    now = datetime.now(UTC)
    return bounds.typical_cost(other, now) < bounds.typical_cost(model, now)


def _may_fall_back_to(other: Model, model: Model, outcome: Failure | Refused) -> bool:
    if isinstance(outcome, Refused):
        if outcome.limit == "hook" and other.is_floor:
            return False  # A delivery is better kept for tomorrow than used up on a guess.
        return _is_cheaper(other, model) or (model.traits.must_think and not other.traits.must_think)
    if outcome.cause == "too_long":
        return other.context_tokens > model.context_tokens
    if outcome.cause not in HOPELESS or model.endpoint is None:
        return True
    # A wrong key or request needs a person to fix it. An answer from the embedded model would hide that.
    return other.endpoint != model.endpoint and not other.is_floor


def _halt_without_reply(task: Context, failures: list[tuple[Failure | Refused, str]]) -> Halt:
    """No model answered. Defer if one may recover; otherwise report what a person can fix, the budget first."""
    transient = [(o, why) for o, why in failures if isinstance(o, Failure) and o.cause not in HOPELESS]
    refusals = [outcome for outcome, _ in failures if isinstance(outcome, Refused)]
    if refusals and (not transient or isinstance(failures[-1][0], Refused)):
        return out_of_budget(refusals[-1], task.state.request.wait_for_budget)
    if not transient:
        return Halt("failed", failures[0][1])
    soonest_s = min(failure.retry_after_s or 0 for failure, _ in transient)
    return defer(
        transient[0][1], task.state.outage, soonest_s, time.time(), task.config.deferral, random.random()
    )


def _accept(task: Context, route: Routed, answer: _Answer) -> None:
    state, model, reply = task.state, answer.model, answer.reply
    if model.name != route.models[0]:
        # Stay with the fallback, since going back would lose its cache too.
        others = (name for name in route.models if name != model.name)
        task.record(replace(route, models=(model.name, *others), reason=answer.reason))
    if state.segment is None or state.segment.fingerprint != answer.fingerprint:
        reason = what_changed(state, model) or answer.reason
        task.record(SegmentOpened(model.name, answer.fingerprint, reason))
        if model.is_floor:
            task.notice(
                f"Answered by {model.id}, a small model on the CPU that is often wrong, because {reason}."
            )
    message = replayable(reply.message, state.call_ids, len(state.all_steps) + 1)
    asked, kept = reply.message.tool_calls, message.tool_calls
    duplicates = {
        kept[index].id: kept[asked.index(call)].id
        for index, call in enumerate(asked)
        if call.id and call in asked[:index]
    }
    usage = reply.bill.usage if reply.bill else Usage()
    refined = reply.shortcomings is not None
    task.record(Replied(message, reply.stop, usage, refined, duplicates, answer.sent_at, model.name))
