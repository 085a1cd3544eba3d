"""One tool call: its breaker, its hold, its stored intent, its retries and its result."""

import json
import time
from collections import ChainMap
from dataclasses import dataclass, field, replace

from tuppence.agent import hooks
from tuppence.agent.admission import ask_person
from tuppence.agent.retries import hand_retry_to_person, wait_to_retry
from tuppence.agent.running_task import RunningTask
from tuppence.core.controls import Breaker, Overrides, ToolCallRecord, owned
from tuppence.core.holds import Refused
from tuppence.core.journal.events import Asked, ToolFinished, ToolStarted, ToolStatus
from tuppence.core.messages import ToolCall
from tuppence.core.text import shorten
from tuppence.features.approvals.policy import unless_answered
from tuppence.features.calibration.hooks import note_if_held_back
from tuppence.features.calibration.prompts import CALL_CHARS, call_text, substitution_note
from tuppence.features.writes.hooks import (
    check_repeated_write,
    same_write_is_running,
    wait_for_same_write,
    write_id,
)
from tuppence.files.hooks import recording
from tuppence.gateway.attempts import failure_detail
from tuppence.gateway.permits import BreakerPermit, retry_lease
from tuppence.gateway.retry import may_retry_tool
from tuppence.gateway.spend import Overridden, call_priced_tool
from tuppence.providers.fields import arguments_object
from tuppence.task.context import Context, WithTools
from tuppence.task.limits import out_of_budget
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Ask, Halt
from tuppence.tools.base import ToolOutcome
from tuppence.tools.call import run_tool

_IN_DOUBT = "This call had begun, and nobody knows whether it took effect. Do not repeat it unchecked."
_WITHDRAWN = ToolOutcome("", "not_run")
_FILE = "file"
"""Names the question of whether a call may touch a guarded file."""


@dataclass(slots=True)
class _CallStats:
    """The time that a call's attempts took, and the files that they read or wrote."""

    seconds: float = 0
    """The tool's own time, without any wait for money."""
    files: dict[str, str] = field(default_factory=dict)


async def run_call(task: RunningTask, intent: Intent) -> Halt | None:
    """Run a call and record its result, or return a halt. A call and its retries count once against its breaker."""
    tool, target = intent.tool, f"tool:{intent.name}"
    if not task.health_cache.health.breakers.get(target, Breaker()).for_all:
        target = owned(target, task.key_name)
    call = next(call for call in task.state.pending if call.id == intent.call_id)
    if tool.run is None:
        if isinstance(answer := await hooks.AGENT_TOOLS[intent.name](task, intent), Halt):
            return answer
        await finish(task, call, answer)
        return None
    # A built-in tool has no service behind it that could be down: what fails is one workspace, or one command.
    targets = (target,) if intent.name in task.catalogue.registry.custom else ()
    async with BreakerPermit(task, targets, 2 * tool.timeout_s) as permit:
        if barred := await permit.barred():
            result = Result(f"{intent.name} was not run: {barred.detail}. Do without it.", "broken")
            await finish(task, call, result, ran=intent)
            return None
        stats = _CallStats()
        outcome = await _with_retries(task, intent, stats, may_retry=bool(targets) and not permit.is_probe)
        if isinstance(outcome, Halt):
            return outcome
        if outcome.status == "needs_approval":
            verdict = ask_person(task, intent, Ask(outcome.content, _FILE))
            if isinstance(verdict, Halt):
                return verdict
            await finish(task, call, verdict or Result(outcome.content, "refused"))
            return None
        if outcome.status in ("ok", "error"):
            await permit.succeeded()
        else:
            await permit.failed(target, failure_detail(task, outcome.content))
    if outcome.status == "unknown" and tool.effect != "read" and not (tool.idempotent or tool.contained):
        return ask_whether_it_happened(
            task, call, f"did not report back ({failure_detail(task, outcome.content)})"
        )
    status: ToolStatus = outcome.status if outcome.status in ("ok", "error") else "broken"
    note_if_held_back(task, intent.key)
    # If an earlier try began, this try's error does not show whether that one took effect.
    is_unsure = status == "error" and (outcome.raised or call.id in task.state.steps[-1].restarted)
    in_doubt = is_unsure and task.catalogue.registry.writes_outside(tool)
    seconds = round(stats.seconds, 3)
    result = Result(
        outcome.content, status, seconds=seconds, in_doubt=in_doubt, files=stats.files, images=outcome.images
    )
    await finish(task, call, result, store=tool.effect != "read", ran=intent)
    return None


async def finish(
    task: RunningTask, call: ToolCall, result: Result, store: bool = False, ran: Intent | None = None
) -> None:
    """Record a result. If `ran` is a cheaper call than the one asked for, the result is that tool's, and says so."""
    state, key = task.state, task.state.key_of(call)
    content = task.scrub(result.content) if result.content.strip() else "(no output)"
    in_doubt = call.id in state.steps[-1].started and (
        result.in_doubt or result.status in ("broken", "refused")
    )
    if in_doubt:
        content += f"\n{_IN_DOUBT}"
    if in_doubt and call.name in task.catalogue.registry.custom:
        task.notice(
            f"A call to {call.name} failed after it had begun, and nobody knows whether it took effect."
        )
        if not state.steps[-1].resumed:
            task.alert(
                "write_in_doubt",
                f"task {state.id}: a call to {call.name} failed, and may have had its effect",
                ("doubt", state.id),
            )
    shown = result.shown and task.scrub(result.shown)
    first = state.steps[-1].results.get(state.steps[-1].duplicates.get(call.id, ""))
    name = ran.name if ran else first.tool if first else call.name
    finished = ToolFinished(call.id, name, content, result.status, shown, result.shows, result.seconds)
    finished = replace(
        finished, bad_call=result.bad_call, in_doubt=in_doubt, files=result.files or {}, images=result.images
    )
    for hook in () if result.final else hooks.SHORTEN_RESULT:
        finished = hook(task, call, finished)
    if ran and name != call.name:
        note = substitution_note(call.name, shorten(task.scrub(call_text(name, ran.arguments)), CALL_CHARS))
        finished = replace(finished, shown=f"{note}\n{finished.shown or content}")
        call = ToolCall(call.id, name, json.dumps(ran.arguments))
    for hook in hooks.ADD_TO_RESULT:
        finished = hook(task, call, finished)
    task.record(finished)
    failed = result.status == "broken"
    counts = ran is not None and (not failed or state.tool_faults <= task.config.degradation.task_errors)
    if store:
        await task.flush()
    if counts and task.config.mode("degradation") != "off":
        await task.health_cache.note_call(task.scope, ToolCallRecord(key, call.name, time.time(), failed))


def ask_whether_it_happened(task: Context, call: ToolCall, how: str) -> Halt:
    # Each run of the call is a question of its own, so that an answer about one is not taken for the next.
    key, runs = task.state.key_of(call), task.state.steps[-1].starts[call.id]
    key += f"-run{runs}" * (runs > 1 or key in task.state.answers)
    task.record(Asked("unknown_outcome", key, call.id, call.name, arguments_object(call.arguments)))
    reason = f"the call to {call.name} {how}, and may or may not have had its effect"
    return Halt("needs_human", reason)


async def _with_retries(
    task: RunningTask, intent: Intent, stats: _CallStats, may_retry: bool
) -> ToolOutcome | Halt:
    config, retries, admitted_under = task.config.retries, 0, task.overrides
    outcome = await _attempt(task, intent, admitted_under, stats)
    while (
        may_retry
        and isinstance(outcome, ToolOutcome)
        and may_retry_tool(intent.tool, outcome, retries, config, task.config.budget.caps.daily_nanousd)
    ):
        failure = f"{intent.name}: {failure_detail(task, outcome.content)}"
        if task.overrides.retries_to_human:
            return hand_retry_to_person(failure)
        await wait_to_retry(task, failure, retries, None)
        retries += 1
        async with retry_lease(task, None, True, config.max_wait_s) as lease:
            if lease.barred:
                break
            outcome = await _attempt(task, intent, admitted_under, stats)
    if isinstance(outcome, Refused):
        return out_of_budget(outcome, task.state.request.wait_for_budget)
    return outcome


async def _attempt(
    task: RunningTask, intent: Intent, admitted_under: Overrides, stats: _CallStats
) -> ToolOutcome | Refused:
    tool, context, answers = intent.tool, await task.tool_context(intent.key), task.state.answers
    # Only an answer about the file itself counts, since another question did not say that the file is guarded.
    answer = answers.get(Ask("", _FILE).id_for(intent.key))
    context = replace(
        context,
        known_files=ChainMap(stats.files, task.state.known_files, context.known_files),
        approved=answer is not None and answer.approved,
    )

    def check() -> None:
        task.check()
        if task.overrides != admitted_under:
            raise Overridden

    async def invoke() -> ToolOutcome:
        began = time.monotonic()
        outcome = await run_tool(tool, intent.arguments, context, task.config.tools.max_stored_chars)
        stats.seconds += time.monotonic() - began
        return outcome

    async def call() -> ToolOutcome:
        if tool.effect == "read":
            async with task.interruptible():
                return await invoke()
        async with recording(task, tool, intent.arguments, context):
            return await write()

    async def write() -> ToolOutcome:
        task.record(ToolStarted(intent.call_id, intent.name, intent.key, write=write_id(task, intent)))
        await task.flush()
        # The commit may have brought a cancellation, new overrides or a conflicting write. Nothing has run yet.
        is_stale = task.cancelled or task.overrides != admitted_under or _is_overtaken(task, intent)
        outcome = _WITHDRAWN if is_stale else await invoke()
        if outcome.status in ("not_run", "needs_approval"):
            task.record(ToolStarted(intent.call_id, intent.name, intent.key, withdrawn=True))
        return outcome

    check()
    outcome = await (call_priced_tool(task, tool, call) if tool.cost_nanousd else call())
    if outcome is _WITHDRAWN:
        check()
        await wait_for_same_write(task, intent)
        raise Overridden
    return outcome


def _is_overtaken(task: WithTools, intent: Intent) -> bool:
    """Whether another task's write now conflicts. One that ends between the two checks is caught by the second."""
    if same_write_is_running(task, intent):
        return True
    verdict = check_repeated_write(task, intent)
    return bool(
        unless_answered(verdict, task.state, intent, task.config) if isinstance(verdict, Ask) else verdict
    )
