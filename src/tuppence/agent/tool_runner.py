"""Running a step's tool calls: admission, then reads in parallel and writes one at a time."""

import asyncio

from tuppence.agent import hooks
from tuppence.agent.admission import check_admission
from tuppence.agent.running_task import RunningTask
from tuppence.agent.tool_call import ask_whether_it_happened, finish, run_call
from tuppence.core.messages import ToolCall
from tuppence.features.approvals.policy import wait_for_approval
from tuppence.features.calibration.hooks import calibrate
from tuppence.task.context import Context
from tuppence.task.prompt.reveal import reveal_tools
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Ask, Halt
from tuppence.tools.call import check_call

MAX_PARALLEL_READS = 16
SETTLE_AFTER_S = 0.05
"""Quick reads share one ledger call with the next hold. Slower ones must not keep the last hold open."""

_NOT_RUN = {
    "length": "Not run: your reply was cut off at the output limit. Make fewer or shorter calls.",
    "refusal": "Not run: the reply was refused.",
    "bad_calls": "Not run: the calls did not match their tools' schemas.",
}


async def run_tools(task: RunningTask) -> Halt | None:
    """Give every pending call a result, unless one needs a person or more money."""
    reads: list[Intent] = []
    for call in task.state.pending:
        tool = task.current_toolset.tools.get(call.name)
        if tool and (
            tool.effect != "read" or tool.cost_nanousd or call.id in task.state.steps[-1].duplicates
        ):
            if halt := await _run_reads(task, reads):
                return halt
            reads = []
        admitted = _admit(task, call)
        if isinstance(admitted, Intent):
            admitted = await _calibrated(task, admitted)
        if isinstance(admitted, Halt):
            return await _run_reads(task, reads) or admitted
        if isinstance(admitted, Result):
            await finish(task, call, admitted)
        elif admitted.tool.effect == "read" and not admitted.tool.cost_nanousd:
            reads.append(admitted)
        elif halt := await run_call(task, admitted):
            return halt
    if halt := await _run_reads(task, reads):
        return halt
    for hook in hooks.AFTER_TOOLS:
        hook(task)
    return None


async def _calibrated(task: RunningTask, intent: Intent) -> Intent | Halt | Result:
    verdict = await calibrate(task, intent, lambda substitute: check_admission(task, substitute) is None)
    return wait_for_approval(task, intent, verdict) if isinstance(verdict, Ask) else verdict


def _admit(task: RunningTask, call: ToolCall) -> Intent | Halt | Result:
    """The call if it may run, a halt if it must wait, or else its result."""
    state = task.state
    step = state.steps[-1]
    if step.stop != "end":
        return Result(_NOT_RUN[step.stop], "refused")
    if first := step.results.get(step.duplicates.get(call.id, "")):
        again = "The same as for the identical call above." if first.shown or first.shows else None
        return Result(first.content, first.status, again, final=True, bad_call=first.bad_call)
    toolset = task.current_toolset
    tools = toolset.tools
    if call.id in step.started and not (call.name in tools and tools[call.name].idempotent):
        if call.name in tools and tools[call.name].contained:
            return Result("Interrupted. Look at the workspace to see what it did.", "refused")
        return _settle_doubt(task, call)

    checked = check_call(call, tools)
    if isinstance(checked, str):
        # A deferred tool may have been called on a guess.
        schema = reveal_tools([call.name], toolset, state.visible, 0)
        return Result(
            f"{checked}\n{schema.text}".rstrip(), "error", shows=schema.keys, final=True, bad_call=True
        )
    intent = Intent(call.id, state.key_of(call), *checked)
    return check_admission(task, intent) or intent


def _settle_doubt(task: Context, call: ToolCall) -> Halt | Result:
    """Resolve a write that began and has no result. If a person says that it did not happen, it leaves `started`."""
    asked, resumed = task.state.asked, task.state.resumed
    if resumed is None or asked is None or asked.question != "unknown_outcome" or asked.call_id != call.id:
        return ask_whether_it_happened(task, call, "was interrupted")
    if resumed.happened:
        return Result("Interrupted, but a person confirms that it took effect.", "ok")
    return Result("Interrupted.", "refused")


async def _run_reads(task: RunningTask, intents: list[Intent]) -> Halt | None:
    if not intents:
        return None
    slots = asyncio.Semaphore(MAX_PARALLEL_READS)

    async def read(intent: Intent) -> Halt | None:
        async with slots:
            return await run_call(task, intent)

    # Each read ends by itself when the task is cancelled. None is cut short from here, as it may be mid-commit.
    reading = asyncio.gather(*map(read, intents), return_exceptions=True)
    try:
        if not (await asyncio.wait([reading], timeout=SETTLE_AFTER_S))[0]:
            await task.flush()
        outcomes = await reading
    finally:
        reading.cancel()
    if error := next((outcome for outcome in outcomes if isinstance(outcome, BaseException)), None):
        raise error
    return next((outcome for outcome in outcomes if isinstance(outcome, Halt)), None)
