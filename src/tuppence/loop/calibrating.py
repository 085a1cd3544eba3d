"""Weighing a costly call before it is made."""

import hashlib
import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from tuppence.core.calibrations import Calibrated, Rating, ToolRecord
from tuppence.core.calls import Usage
from tuppence.core.events import Decided, Nudged
from tuppence.core.messages import ToolCall
from tuppence.core.money import to_nanousd
from tuppence.core.text import shorten
from tuppence.gateway.spending import Overridden
from tuppence.loop.admitting import objection, wait_for_approval
from tuppence.loop.equipment import current_kit
from tuppence.loop.helping import ask_aside, side_order
from tuppence.loop.orders import Order
from tuppence.loop.results import Result
from tuppence.loop.run import Run
from tuppence.policies.calibration import (
    Case,
    Ruling,
    cost_nanousd,
    last_rated,
    rule,
    success_rate,
    without_rating,
)
from tuppence.policies.roles import helper_model
from tuppence.policies.situation import Intent
from tuppence.policies.timidity import to_reopen, why_admitted
from tuppence.policies.verdicts import Ask, Halt
from tuppence.prompt import calibration as wording
from tuppence.store.accounts import balance
from tuppence.store.changes import Change
from tuppence.store.tool_records import AddSamples, Sample, tool_record
from tuppence.tools.base import Tool
from tuppence.tools.calling import check_call


async def calibrate(run: Run, intent: Intent) -> Intent | Halt | Result:
    """For a call that has passed every other check: itself or a cheaper one, a halt to ask, or its result."""
    if not _may_be_worth_a_check(run, intent) or (model := helper_model(run.settings)) is None:
        return intent
    state, config, admitted_under = run.state, run.config.calibration, run.overrides
    text = run.scrub(wording.call_text(intent.name, intent.arguments))
    call, cheaper = shorten(text, wording.CALL_CHARS), _cheaper_tools(run, intent.tool)

    def order_with(left_nanousd: int) -> Order:
        known = [wording.Known(tool, _record(run, tool)) for tool in (intent.tool, *cheaper)]
        question = wording.question(state, call, known[0], known[1:], left_nanousd, config)
        return side_order("helper", model, wording.RATING_RULES, run.scrub(question), wording.RATING_TOKENS)

    check_nanousd = _usual_cost_nanousd(order_with(state.most_nanousd))
    if _cost_nanousd(run, intent.tool) < config.check_multiple * check_nanousd:
        return intent

    await run.flush()  # So that the books show what this step has cost.
    case = _case(run, intent, hashlib.sha256(text.encode()).hexdigest()[:16])
    rating, rated_step, substitute = None, None, None
    if (ruling := without_rating(case, state, run.config)) is None:
        if earlier := last_rated(state, case.signature, config):
            rating, rated_step = earlier.rating, earlier.rated_step
        elif run.config.mode("calibration") == "shadow":
            run.record(Decided("calibration", f"{model.name} would be paid to rate {call}", applied=False))
            return intent
        else:
            reply = await ask_aside(run, order_with(case.left_nanousd))
            rating, rated_step = wording.read_rating(reply or ""), len(state.steps)
            case = replace(case, left_nanousd=max(0, case.left_nanousd - check_nanousd))
        ruling, substitute = _rule(run, intent, case, rating, cheaper)
    entry = Calibrated(
        *(intent.key, intent.name, ruling.action, ruling.reason, len(state.steps), call, case.signature),
        *(case.price_nanousd, rating, rated_step, run.config.mode("calibration") == "on"),
    )
    _journal(run, entry)
    await run.flush()
    if run.overrides != admitted_under:
        raise Overridden
    return _carry_out(run, intent, entry, substitute) if entry.applied else intent


def reopen_if_stalled(run: Run) -> None:
    """Once a step has all its results. It takes the place of that step's other nudges."""
    if run.config.mode("calibration") == "on" and (held_back := to_reopen(run.state, run.config)):
        for entry in held_back:
            _journal(
                run, replace(entry, action="reopen", reason="the task stalled", step=len(run.state.steps))
            )
        run.record(Nudged(wording.reopened(held_back)))


def tool_records(run: Run) -> list[Change[object]]:
    """An error is the call's own fault, and counts against a tool only if it was paid for."""
    tools = run.stock.registry.tools
    samples = tuple(
        Sample(
            f"{run.state.id}-{number}-{result.call_id}",
            result.tool,
            result.status == "broken" or (result.status == "error" and tools[result.tool].cost_nanousd > 0),
            result.seconds,
        )
        for number, step in enumerate(run.state.steps)
        for result in step.results.values()
        if result.seconds is not None and result.tool in tools
    )
    kept = run.config.calibration.kept_calls
    return [AddSamples(samples, kept)] if samples and run.config.mode("calibration") != "off" else []


def _may_be_worth_a_check(run: Run, intent: Intent) -> bool:
    """Never for a call that a person approved, that has begun, or that its breaker will turn away."""
    tool, state = intent.tool, run.state
    # A write is never dropped or altered, so there is nothing to gain on one that is free.
    if (
        run.config.mode("calibration") == "off"
        or not tool.run
        or not (tool.cost_nanousd or tool.effect == "read")
    ):
        return False
    if not (cost := _cost_nanousd(run, tool)) or cost < to_nanousd(run.config.calibration.min_cost_usd):
        return False
    breaker = run.services.lookout.health.breakers.get(f"tool:{intent.name}")
    barred = breaker is not None and time.time() < (breaker.open_until or 0)
    return not barred and intent.key not in state.answers and intent.call_id not in state.steps[-1].started


def _record(run: Run, tool: Tool) -> ToolRecord:
    if (name := tool.spec.name) not in run.tool_records:
        since = time.time() - run.config.calibration.record_s
        run.tool_records[name] = tool_record(run.services.db, name, since)
    return run.tool_records[name]


def _cost_nanousd(run: Run, tool: Tool) -> int:
    return cost_nanousd(tool, _record(run, tool), run.config.calibration)


def _usual_cost_nanousd(order: Order) -> int:
    model, tokens = order.model, order.size.estimate
    thinking = model.traits.min_thinking_tokens if model.traits.must_think else 0
    usage = Usage(input=tokens, output=wording.USUAL_RATING_TOKENS + thinking)
    return model.price.rates(tokens, datetime.now(UTC)).cost_nanousd(usage)


def _cheaper_tools(run: Run, dear: Tool) -> list[Tool]:
    """The reads that could stand in for a read."""
    tools = current_kit(run).tools.values() if dear.effect == "read" else ()
    reads = [
        tool
        for tool in tools
        if tool.run and tool.effect == "read" and tool.cost_nanousd <= dear.cost_nanousd
    ]
    cheaper = (
        tool for tool in wording.likest(reads, dear) if _cost_nanousd(run, tool) < _cost_nanousd(run, dear)
    )
    return [*islice(cheaper, run.config.calibration.alternatives)]


def _case(run: Run, intent: Intent, signature: str) -> Case:
    state, tool = run.state, intent.tool
    spent = balance(run.services.db, f"task:{state.id}").spent
    left = state.most_nanousd - spent
    if not state.request.wait_for_budget:
        left = min(left, round(run.config.budget.caps.daily_nanousd * (1 - run.receipt.day_used)))
    cost = _cost_nanousd(run, tool)
    cheap = {name for name, each in current_kit(run).tools.items() if each.cost_nanousd < cost} - {
        intent.name
    }
    return Case(
        tool=intent.name,
        signature=signature,
        writes=tool.effect != "read",
        price_nanousd=tool.cost_nanousd,
        success_rate=success_rate(_record(run, tool), run.config.calibration),
        spent_nanousd=spent,
        left_nanousd=max(0, left),
        admitted=why_admitted(state, intent.name, signature, cheap, run.config),
    )


def _rule(
    run: Run, intent: Intent, case: Case, rating: Rating | None, cheaper: list[Tool]
) -> tuple[Ruling, Intent | None]:
    """The helper's cheaper call is a model's words like any other, and passes every check afresh."""
    ruling = rule(case, rating, run.state, run.config)
    if ruling.action != "downgrade" or rating is None or rating.cheaper is None:
        return ruling, None
    # One that takes most of what is left would need a person, who was never asked about it.
    most_nanousd = run.config.calibration.ask_share * case.left_nanousd
    allowed = {tool.spec.name: tool for tool in cheaper if tool.cost_nanousd <= most_nanousd}
    call = ToolCall(intent.call_id, rating.cheaper.tool, json.dumps(rating.cheaper.arguments))
    if not isinstance(checked := check_call(call, allowed), str):
        substitute = Intent(intent.call_id, intent.key, *checked)
        if objection(run, substitute) is None:
            return ruling, substitute
    return rule(case, replace(rating, cheaper=None), run.state, run.config), None


def _journal(run: Run, entry: Calibrated) -> None:
    """A call that is weighed again, after a crash or a pause, is journalled again only if the ruling differs."""
    before = [each.action for each in run.state.calibrations if each.key == entry.key]
    if before[-1:] != [entry.action]:
        run.record(entry)
        if entry.applied or entry.action != "run":
            run.record(Decided("calibration", f"{entry.action} {entry.call}: {entry.reason}", entry.applied))


def _carry_out(
    run: Run, intent: Intent, entry: Calibrated, substitute: Intent | None
) -> Intent | Halt | Result:
    if entry.action == "ask":
        return wait_for_approval(run, intent, Ask(f"{intent.name} is costly: {entry.reason}"))
    if entry.action in ("run", "downgrade"):
        return substitute or intent
    if notice := wording.for_user(entry):
        run.notice(notice)
    return Result(wording.for_agent(entry), "refused", final=True)


def note_if_held_back(run: Run, key: str) -> None:
    """After a call has run. The user may have been told that it would not."""
    entries = run.state.calibrations
    if last := next((each for each in reversed(entries) if each.key == key), None):
        told = (wording.for_user(each) for each in entries if each.signature == last.signature)
        if last.action != "downgrade" and not run.state.notices.isdisjoint(told):
            run.notice(f"{last.call} was run after all.")
