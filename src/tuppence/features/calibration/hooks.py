"""Has a costly tool call rated before it runs, then journals and carries out the ruling."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Protocol

from tuppence.config.modes import applies
from tuppence.core.calls import Usage
from tuppence.core.journal.calibration import Calibrated, Rating, ToolRecord
from tuppence.core.journal.events import Decided, Ended, Nudged
from tuppence.core.messages import ToolCall
from tuppence.core.money import to_nanousd
from tuppence.core.text import shorten
from tuppence.features.calibration import prompts
from tuppence.features.calibration.exemptions import to_reopen, why_admitted
from tuppence.features.calibration.policy import (
    CostlyCall,
    Ruling,
    cost_nanousd,
    last_rated,
    rule,
    success_rate,
    without_rating,
)
from tuppence.features.calibration.store import AddSamples, Sample, tool_record
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.spend import Overridden
from tuppence.store.accounts import balance
from tuppence.store.changes import Change
from tuppence.task.context import Context, WithLedger, WithModels, WithTools
from tuppence.task.model_request import ModelRequest, helper_request
from tuppence.task.result import Result
from tuppence.task.roles import helper_model
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Ask
from tuppence.tools.base import Tool
from tuppence.tools.call import check_call


class CalibrationContext(WithTools, WithModels, WithLedger, Protocol):
    @property
    def health_cache(self) -> HealthCache: ...


async def calibrate(
    task: CalibrationContext, intent: Intent, admits: Callable[[Intent], bool]
) -> Intent | Ask | Result:
    """For a call that has passed every other check: itself or a cheaper one, a question, or its result."""
    if not _may_be_worth_rating(task, intent) or (model := helper_model(task.settings)) is None:
        return intent
    state, config, admitted_under = task.state, task.config.calibration, task.overrides
    text = task.scrub(prompts.call_text(intent.name, intent.arguments))
    call, cheaper = shorten(text, prompts.CALL_CHARS), _cheaper_tools(task, intent.tool)

    def request_with(left_nanousd: int) -> ModelRequest:
        tools = [(tool, _record(task, tool)) for tool in (intent.tool, *cheaper)]
        question = prompts.question(state, call, tools, left_nanousd, config)
        return helper_request(
            "helper", model, prompts.RATING_RULES, task.scrub(question), prompts.RATING_TOKENS
        )

    rating_nanousd = _usual_cost_nanousd(request_with(state.most_nanousd))
    if _cost_nanousd(task, intent.tool) < config.check_multiple * rating_nanousd:
        return intent

    await task.flush()  # So that the ledger shows what this step has cost.
    costly = _costly_call(task, intent, hashlib.sha256(text.encode()).hexdigest()[:16])
    rating, rated_step, substitute = None, None, None
    if (ruling := without_rating(costly, state, task.config)) is None:
        if earlier := last_rated(state, costly.signature, config):
            rating, rated_step = earlier.rating, earlier.rated_step
        elif not applies(
            task, "calibration", f"{model.name} would be paid to rate {call}", has_own_event=True
        ):
            return intent
        else:
            reply = await task.ask_model(request_with(costly.left_nanousd))
            rating, rated_step = prompts.read_rating(reply or ""), len(state.steps)
            costly = replace(costly, left_nanousd=max(0, costly.left_nanousd - rating_nanousd))
        ruling, substitute = _rule(task, intent, costly, rating, cheaper, admits)
    entry = Calibrated(
        *(intent.key, intent.name, ruling.action, ruling.reason, len(state.steps), call, costly.signature),
        *(costly.price_nanousd, rating, rated_step, task.config.mode("calibration") == "on"),
    )
    _journal(task, entry)
    await task.flush()
    if task.overrides != admitted_under:
        raise Overridden
    return _carry_out(task, intent, entry, substitute) if entry.applied else intent


def reopen_if_stalled(task: Context) -> None:
    """Once a step has all its results. It takes the place of that step's other nudges."""
    if task.config.mode("calibration") == "on" and (held_back := to_reopen(task.state, task.config)):
        for entry in held_back:
            _journal(
                task, replace(entry, action="reopen", reason="the task stalled", step=len(task.state.steps))
            )
        task.record(Nudged(prompts.reopened(held_back)))


def tool_records(task: WithTools, _: Ended) -> list[Change[object]]:
    """An error is the call's own fault, and counts against a tool only if it was paid for."""
    tools = task.catalogue.registry.tools
    samples = tuple(
        Sample(
            f"{task.state.id}-{number}-{result.call_id}",
            result.tool,
            result.status == "broken" or (result.status == "error" and tools[result.tool].cost_nanousd > 0),
            result.seconds,
        )
        for number, step in enumerate(task.state.steps)
        for result in step.results.values()
        if result.seconds is not None and result.tool in tools
    )
    kept = task.config.calibration.kept_calls
    return [AddSamples(samples, kept)] if samples and task.config.mode("calibration") != "off" else []


def _may_be_worth_rating(task: CalibrationContext, intent: Intent) -> bool:
    """Never for a call that a person approved, that has begun, or that its breaker will turn away."""
    tool, state = intent.tool, task.state
    # A write is never dropped or altered, so there is nothing to gain on one that is free.
    is_free_write = tool.effect != "read" and not tool.cost_nanousd
    if task.config.mode("calibration") == "off" or not tool.run or is_free_write:
        return False
    if not (cost := _cost_nanousd(task, tool)) or cost < to_nanousd(task.config.calibration.min_cost_usd):
        return False
    breaker = task.health_cache.health.breakers.get(f"tool:{intent.name}")
    barred = breaker is not None and time.time() < (breaker.open_until or 0)
    return not barred and intent.key not in state.answers and intent.call_id not in state.steps[-1].started


def _record(task: Context, tool: Tool) -> ToolRecord:
    name, since = tool.spec.name, time.time() - task.config.calibration.record_s
    return task.memo(("tool record", name), lambda: tool_record(task.db, name, since))


def _cost_nanousd(task: Context, tool: Tool) -> int:
    return cost_nanousd(tool, _record(task, tool), task.config.calibration)


def _usual_cost_nanousd(request: ModelRequest) -> int:
    model, tokens = request.model, request.size.estimate
    thinking = model.traits.min_thinking_tokens if model.traits.must_think else 0
    usage = Usage(input=tokens, output=prompts.USUAL_RATING_TOKENS + thinking)
    return model.price.rates(tokens, datetime.now(UTC)).cost_nanousd(usage)


def _cheaper_tools(task: WithTools, costly_tool: Tool) -> list[Tool]:
    """The cheaper read tools that could replace this one. A write has none."""
    tools = task.current_toolset.tools.values() if costly_tool.effect == "read" else ()
    reads = [
        tool
        for tool in tools
        if tool.run and tool.effect == "read" and tool.cost_nanousd <= costly_tool.cost_nanousd
    ]
    similar = prompts.most_similar_first(reads, costly_tool)
    cheaper = (tool for tool in similar if _cost_nanousd(task, tool) < _cost_nanousd(task, costly_tool))
    return [*islice(cheaper, task.config.calibration.alternatives)]


def _costly_call(task: CalibrationContext, intent: Intent, signature: str) -> CostlyCall:
    state, tool = task.state, intent.tool
    spent = balance(task.db, f"task:{state.id}").spent
    left = state.most_nanousd - spent
    if not state.request.wait_for_budget:
        left = min(left, round(task.config.budget.caps.daily_nanousd * (1 - task.day_used)))
    cost = _cost_nanousd(task, tool)
    cheap = {name for name, each in task.current_toolset.tools.items() if each.cost_nanousd < cost}
    return CostlyCall(
        tool=intent.name,
        signature=signature,
        writes=tool.effect != "read",
        price_nanousd=tool.cost_nanousd,
        success_rate=success_rate(_record(task, tool), task.config.calibration),
        spent_nanousd=spent,
        left_nanousd=max(0, left),
        admitted=why_admitted(state, intent.name, signature, cheap - {intent.name}, task.config),
    )


def _rule(
    task: Context,
    intent: Intent,
    costly: CostlyCall,
    rating: Rating | None,
    cheaper: list[Tool],
    admits: Callable[[Intent], bool],
) -> tuple[Ruling, Intent | None]:
    """The helper's cheaper call is untrusted model output, so it goes through every check again."""
    ruling = rule(costly, rating, task.state, task.config)
    if ruling.action != "downgrade" or rating is None or rating.cheaper is None:
        return ruling, None
    # One that takes most of what is left would need a person, who was never asked about it.
    most_nanousd = task.config.calibration.ask_share * costly.left_nanousd
    allowed = {tool.spec.name: tool for tool in cheaper if tool.cost_nanousd <= most_nanousd}
    call = ToolCall(intent.call_id, rating.cheaper.tool, json.dumps(rating.cheaper.arguments))
    if not isinstance(checked := check_call(call, allowed), str):
        substitute = Intent(intent.call_id, intent.key, *checked)
        if admits(substitute):
            return ruling, substitute
    return rule(costly, replace(rating, cheaper=None), task.state, task.config), None


def _journal(task: Context, entry: Calibrated) -> None:
    """A call that is weighed again, after a crash or a pause, is journalled again only if the ruling differs."""
    before = [each.action for each in task.state.calibrations if each.key == entry.key]
    if before[-1:] != [entry.action]:
        task.record(entry)
        if entry.applied or entry.action != "run":
            task.record(Decided("calibration", f"{entry.action} {entry.call}: {entry.reason}", entry.applied))


def _carry_out(
    task: Context, intent: Intent, entry: Calibrated, substitute: Intent | None
) -> Intent | Ask | Result:
    if entry.action == "ask":
        return Ask(f"{intent.name} is costly: {entry.reason}")
    if entry.action in ("run", "downgrade"):
        return substitute or intent
    if notice := prompts.for_user(entry):
        task.notice(notice)
    return Result(prompts.for_agent(entry), "refused", final=True)


def note_if_held_back(task: Context, key: str) -> None:
    """After a call has run. The user may have been told that it would not."""
    entries = task.state.calibrations
    if last := next((each for each in reversed(entries) if each.key == key), None):
        told = (prompts.for_user(each) for each in entries if each.signature == last.signature)
        if last.action != "downgrade" and not task.state.notices.isdisjoint(told):
            task.notice(f"{last.call} was run after all.")
