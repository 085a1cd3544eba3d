"""A task's side of a slow route: choosing it, parking the call, and taking the reply when the task wakes."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Protocol

from tuppence.config.loader import merge
from tuppence.config.modes import applies
from tuppence.core.calls import Prompt, Reply
from tuppence.core.holds import OFF_PEAK, ORDINARY, HoldRequest
from tuppence.core.journal.events import Decided, Parked, Unparked
from tuppence.core.parking import CallEnd, ParkedCall
from tuppence.core.prices import PICO_PER_NANO
from tuppence.features.deadline.history import usual_first_call, usual_steps
from tuppence.features.deadline.policy import Choice, Prospect, Work, choose
from tuppence.gateway import bounds
from tuppence.gateway.model_calls import Bound
from tuppence.ledger.exposure import RISK_SHARE
from tuppence.ledger.waves import POLICY
from tuppence.providers.base import Attempt
from tuppence.providers.client import unstreamed_body
from tuppence.store import parking
from tuppence.store.accounts import balance
from tuppence.store.reader import task_row
from tuppence.task.context import Context, WithLedger
from tuppence.task.model_request import ModelRequest
from tuppence.task.verdicts import Halt

REFUSED_S = 120
"""How long a route is left alone after its provider has refused it."""
RECORD_S = 6 * 3600
"""How long a wave that was too slow counts against its route."""
CALL_S = 5
"""An ordinary call's usual length."""
OVERDUE_S = 3600
"""How often a task wakes for nothing once its deadline has passed. The end of its call wakes it at once."""


class ParkingContext(WithLedger, Protocol):
    async def bound_of(self, request: ModelRequest) -> Bound:
        """With the provider's own count of the prompt, where that is worth asking for."""

    def make_room_for(self, request: HoldRequest) -> None: ...

    def new_attempt_id(self) -> str: ...

    def park(self, call: ParkedCall) -> None:
        """It is stored with the next commit."""


async def wait_if_cheaper(
    task: ParkingContext, request: ModelRequest, fingerprint: str
) -> ModelRequest | Halt:
    """The request to send now, or the halt with which the task waits."""
    state, model = task.state, request.model
    if state.request.deadline_s is None or state.hurried or model.price.is_free:
        return request
    if task.config.mode(POLICY) == "off":
        return request
    choice = choose(model, _work(task, request), _prospect(task, request))
    if choice.route in (ORDINARY, OFF_PEAK) and not choice.send_at:
        if (model.name, choice.route) not in (said := task.memo(POLICY, set[tuple[str, str]])):
            said.add((model.name, choice.route))
            task.record(Decided(POLICY, choice.reason))
        return replace(request, route=choice.route)
    if not applies(task, POLICY, choice.reason):
        return request
    if choice.send_at:
        return Halt("deferred", choice.reason, choice.send_at)
    task.park(call := await _parked_call(task, request, choice))
    task.record(Parked(call.id, model.name, choice.route, fingerprint, len(state.history), call.at))
    return Halt("deferred", choice.reason, _deadline_at(task))


def collect(task: Context, parked: Parked) -> Reply | Halt | None:
    """The parked call's reply, the halt with which the task waits on, or None if the step must be taken again."""
    end = parking.end_of(task.db, parked.call_id)
    if len(task.state.history) != parked.messages:
        end = CallEnd("it was told more while it waited", hurry=False)
    elif parked.model not in task.settings.models and not (end and end.reply is None):
        end = CallEnd(f"{parked.model} may no longer be used", hurry=False)
    if end is None:
        task.record(parked)
        now, deadline_at = time.time(), _deadline_at(task)
        overdue = ", since its provider has yet to confirm a cancellation" * (now >= deadline_at)
        reason = f"it still waits for the {parked.route} route{overdue}"
        return Halt("deferred", reason, deadline_at if now < deadline_at else now + OVERDUE_S)
    hurry = end.reply is None and end.hurry
    reason = task.scrub(end.reason) + ", so it goes by the ordinary route" * hurry
    task.record(Unparked(parked.call_id, reason, hurry))
    return end.reply


def _work(task: Context, request: ModelRequest) -> Work:
    """Its own steps so far are the best guide. One that has gone on long is expected to go on as long again."""
    state, guess, prompt = task.state, task.config.quotes, request.prompt
    steps = [step for step in state.steps if step.usage.prompt]
    output = sum(step.usage.output for step in steps) // len(steps) if steps else guess.step_tokens
    growth = (request.size.estimate - steps[0].usage.prompt) // len(steps) if steps else 2 * guess.step_tokens
    to_come = 1
    if prompt.tools and (any(step.message.tool_calls for step in steps) if steps else state.plan.needs_tools):
        to_come = max(usual_steps(task.db, state.plan.kind, state.request.profile) - len(steps), len(steps))
    to_come = max(1, min(to_come, state.steps_left))
    work = Work(request.size.estimate, output, to_come, max(0, growth), prompt.cache, _cached(task, request))
    first = not steps and usual_first_call(
        task.db, state.plan.kind, state.request.profile, request.model.name
    )
    if not first:
        return work
    # A batch's other rows would keep the part that they share in the cache, as far as similar tasks have shown.
    cached = first.cached if _shares_a_prefix(task, request) else work.cached
    return replace(work, cached=cached, output=first.output)


def _shares_a_prefix(task: Context, request: ModelRequest) -> bool:
    """Whether most of the prompt is what the other rows of its batch begin with too."""
    prompt = request.prompt
    if not (task.state.request.batch and prompt.cache) or task.state.all_steps:
        return False
    shared = bounds.measure(Prompt(prompt.system, (), prompt.tools), request.model).estimate
    return shared >= max(request.model.traits.cache_min_tokens, request.size.estimate / 2)


def _cached(task: Context, request: ModelRequest) -> int:
    state, model, expected = task.state, request.model, request.expected_cache
    if expected.cold or time.time() - expected.sent_at > model.traits.cache_ttl_s:
        return 0
    if parking.has_just_waited(task.db, state.id):
        return 0
    last = state.all_steps[-1].usage
    # Where the cache needs no marks, its writes are not reported.
    return last.cache_read + last.cache_write if model.traits.cache_mark else last.prompt


def _prospect(task: Context, request: ModelRequest) -> Prospect:
    model, now, chances = request.model, time.time(), {}
    for route, traits in model.traits.slow_routes.items():
        waves = parking.outcomes(task.db, model.name, route, now - RECORD_S)
        late = sum(outcome == "late" and took_s > 2 * traits.usual_s for outcome, _, took_s in waves)
        in_time = 2 + sum(outcome == "collected" for outcome, _, _ in waves)
        is_refused = any(outcome == "refused" and now - at < REFUSED_S for outcome, at, _ in waves)
        chances[route] = 0 if is_refused else in_time / (in_time + late)
    # The ledger lets only so much be in flight at a provider.
    hold = request.hold("", datetime.now(UTC))
    share = hold.worst_nanousd(hold.max_output_tokens) / max(1, task.config.budget.caps.daily_nanousd)
    queue_s = parking.backlog(task.db, hold.provider) * CALL_S * min(1, share / RISK_SHARE)
    return Prospect(now, _deadline_at(task), queue_s, chances)


async def _parked_call(task: ParkingContext, request: ModelRequest, choice: Choice) -> ParkedCall:
    model, traits = request.model, request.model.traits
    route = traits.slow_routes[choice.route]
    bound = replace(
        await task.bound_of(request), route=choice.route, price_factor=Decimal(route.price_factor)
    )
    task.make_room_for(hold := bound.hold("", datetime.now(UTC)))
    own = task.state.budget_nanousd - balance(task.db, f"task:{task.state.id}").spent - hold.keep_back_nanousd
    affordable = (own * PICO_PER_NANO - hold.fixed_picousd) // max(1, hold.output_rate)
    limit = max(hold.min_output_tokens, min(hold.max_output_tokens, affordable))
    thinking = bounds.thinking_within(limit, request.output, model)
    # The ledger may lower the limit, but not so far that the thinking which is asked for leaves no answer.
    least = min(limit, max(hold.min_output_tokens, thinking + request.output.min_tokens))
    hold = replace(
        hold, max_output_tokens=limit, min_output_tokens=limit if traits.thinking_outside_limit else least
    )
    # What is written to the cache would have expired before the next step, but other rows may read it.
    prompt = replace(request.prompt, cache=_shares_a_prefix(task, request))
    attempt = Attempt(model, prompt, bound.size.bound, limit, thinking, {}, request.sampling)
    body = json.dumps(merge(unstreamed_body(attempt), route.body))
    return ParkedCall(task.new_attempt_id(), hold, body, time.time(), choice.send_by, choice.give_up_at)


def _deadline_at(task: Context) -> float:
    return float(task_row(task.db, task.state.id)["deadline_at"])
