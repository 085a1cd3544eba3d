"""One tool call: its breaker, its hold, its stored intent, its retries and its result."""

import json
import random
import time
from dataclasses import replace

from tuppence.core.controls import Breaker, Overrides, ToolCallRecord, owned
from tuppence.core.events import Asked, Decided, ToolFinished, ToolStarted, ToolStatus
from tuppence.core.holds import Refused
from tuppence.core.messages import ToolCall
from tuppence.core.text import shorten
from tuppence.gateway.spending import call_priced_tool
from tuppence.loop.advising import with_advice
from tuppence.loop.attempts import DETAIL_CHARS, sleep
from tuppence.loop.calibrating import note_if_held_back
from tuppence.loop.equipment import context_for
from tuppence.loop.own_tools import OWN_TOOLS
from tuppence.loop.passage import Passage, turn
from tuppence.loop.presenting import present
from tuppence.loop.results import Result
from tuppence.loop.run import Overridden, Run
from tuppence.policies.limits import out_of_budget
from tuppence.policies.retry import back_off_s, may_retry_tool
from tuppence.policies.situation import Intent
from tuppence.policies.verdicts import Halt
from tuppence.prompt.calibration import CALL_CHARS, call_text, in_its_place
from tuppence.providers.fields import arguments_object
from tuppence.tools.base import ToolOutcome
from tuppence.tools.calling import run_tool

_IN_DOUBT = "This call had begun, and nobody knows whether it took effect. Do not repeat it unchecked."


async def run_call(run: Run, intent: Intent) -> Halt | None:
    """Unless it halts, the call has its result afterwards. With all its retries, it counts once against its breaker."""
    tool, target = intent.tool, f"tool:{intent.name}"
    if not run.lookout.health.breakers.get(target, Breaker()).for_all:
        target = owned(target, run.key_name)
    call = next(call for call in run.state.pending if call.id == intent.call_id)
    if tool.run is None:
        if isinstance(answer := await OWN_TOOLS[intent.name](run, intent), Halt):
            return answer
        await finish(run, call, answer)
        return None
    # A built-in tool has no service behind it that could be down: what fails is one workspace, or one command.
    targets = (target,) if intent.name in run.stock.registry.custom else ()
    async with Passage(run, targets, 2 * tool.timeout_s) as passage:
        if barred := await passage.barred():
            result = Result(f"{intent.name} was not run: {barred.detail}. Do without it.", "broken")
            await finish(run, call, result, ran=intent)
            return None
        timings: list[float] = []
        outcome = await _with_retries(run, intent, timings, may_retry=bool(targets) and not passage.is_probe)
        if isinstance(outcome, Halt):
            return outcome
        if outcome.status in ("ok", "error"):
            await passage.succeeded()
        else:
            await passage.failed(target, shorten(run.scrub(outcome.content), DETAIL_CHARS))
    if outcome.status == "unknown" and tool.effect != "read" and not tool.idempotent:
        return ask_whether_it_happened(
            run, call, f"did not report back ({shorten(run.scrub(outcome.content), DETAIL_CHARS)})"
        )
    status: ToolStatus = outcome.status if outcome.status in ("ok", "error") else "broken"
    note_if_held_back(run, intent.key)
    result = Result(outcome.content, status, seconds=round(sum(timings), 3))
    await finish(run, call, result, store=tool.effect != "read", ran=intent)
    return None


async def finish(
    run: Run, call: ToolCall, result: Result, store: bool = False, ran: Intent | None = None
) -> None:
    """`ran` may be a cheaper call than the one that was asked for. The result is then that tool's, and says so."""
    state, key = run.state, run.state.key_of(call)
    content = run.scrub(result.content) if result.content.strip() else "(no output)"
    if call.id in state.steps[-1].started and result.status in ("broken", "refused"):
        content += f"\n{_IN_DOUBT}"
    shown = result.shown and run.scrub(result.shown)
    first = state.steps[-1].results.get(state.steps[-1].duplicates.get(call.id, ""))
    name = ran.name if ran else first.tool if first else call.name
    finished = ToolFinished(
        call.id, name, content, result.status, shown, result.shows, result.seconds, result.bad_call
    )
    if not result.final:
        finished = present(run, call, finished)
    if ran and name != call.name:
        note = in_its_place(call.name, shorten(run.scrub(call_text(name, ran.arguments)), CALL_CHARS))
        finished = replace(finished, shown=f"{note}\n{finished.shown or content}")
        call = ToolCall(call.id, name, json.dumps(ran.arguments))
    run.record(with_advice(run, call, finished))
    failed = result.status == "broken"
    counts = ran is not None and (not failed or state.tool_faults <= run.config.degradation.task_errors)
    if store:
        await run.flush()
    if counts and run.config.mode("degradation") != "off":
        await run.lookout.note_call(run.scope, ToolCallRecord(key, call.name, time.time(), failed))


def ask_whether_it_happened(run: Run, call: ToolCall, how: str) -> Halt:
    key = run.state.key_of(call)
    run.record(Asked("unknown_outcome", key, call.id, call.name, arguments_object(call.arguments)))
    reason = f"the call to {call.name} {how}, and may or may not have had its effect"
    return Halt("needs_human", reason)


async def _with_retries(
    run: Run, intent: Intent, timings: list[float], may_retry: bool
) -> ToolOutcome | Halt:
    config, retries, admitted_under = run.config.retries, 0, run.overrides
    outcome = await _attempt(run, intent, admitted_under, timings)
    while (
        may_retry
        and isinstance(outcome, ToolOutcome)
        and may_retry_tool(intent.tool, outcome, retries, config)
    ):
        failure = f"{intent.name}: {shorten(run.scrub(outcome.content), DETAIL_CHARS)}"
        if run.overrides.retries_to_human:
            return Halt("needs_human", f"{failure}; the operator wants no retry without a person")
        wait_s = back_off_s(retries, None, config, random.random())
        retries += 1
        run.record(Decided("retry", f"{failure}; retry {retries} in {wait_s:.1f} s"))
        await sleep(run, wait_s)
        async with turn(run, None, True, config.max_wait_s) as mine:
            if mine.barred:
                break
            outcome = await _attempt(run, intent, admitted_under, timings)
    return (
        out_of_budget(outcome, run.state.request.wait_for_budget) if isinstance(outcome, Refused) else outcome
    )


async def _attempt(
    run: Run, intent: Intent, admitted_under: Overrides, timings: list[float]
) -> ToolOutcome | Refused:
    """`timings` gets the tool's own time, without any wait for money."""
    tool, context = intent.tool, await context_for(run, intent.key)

    def check() -> None:
        run.check()
        if run.overrides != admitted_under:
            raise Overridden

    async def invoke() -> ToolOutcome:
        began = time.monotonic()
        outcome = await run_tool(tool, intent.arguments, context, run.config.tools.max_stored_chars)
        timings.append(time.monotonic() - began)
        return outcome

    async def call() -> ToolOutcome:
        if tool.effect == "read":
            async with run.interruptible():
                return await invoke()
        run.record(ToolStarted(intent.call_id, intent.name, intent.key))
        await run.flush()
        # The receipt may bring news that forbids this write, and nothing has been done yet.
        outcome = _WITHDRAWN if run.cancelled or run.overrides != admitted_under else await invoke()
        if outcome.status == "not_run":
            run.record(ToolStarted(intent.call_id, intent.name, intent.key, withdrawn=True))
        return outcome

    check()
    outcome = await (call_priced_tool(run, tool, call) if tool.cost_nanousd else call())
    if outcome is _WITHDRAWN:
        check()
    return outcome


_WITHDRAWN = ToolOutcome("", "not_run")
