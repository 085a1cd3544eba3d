"""A step's tool calls: which may run, reads side by side, and writes one at a time."""

import asyncio

from tuppence.core.messages import ToolCall
from tuppence.loop.admitting import objection
from tuppence.loop.calibrating import calibrate, reopen_if_stalled
from tuppence.loop.equipment import current_kit
from tuppence.loop.results import Result
from tuppence.loop.run import Run
from tuppence.loop.tool_calls import ask_whether_it_happened, finish, run_call
from tuppence.policies.situation import Intent
from tuppence.policies.verdicts import Halt
from tuppence.prompt.revealing import reveal_tools
from tuppence.tools.calling import check_call

MAX_PARALLEL_READS = 16
SETTLE_AFTER_S = 0.05
"""Quick reads share one ledger call with the next hold. Slower ones must not keep the last hold open."""

_NOT_RUN = {
    "length": "Not run: your reply was cut off at the output limit. Make fewer or shorter calls.",
    "refusal": "Not run: the reply was refused.",
    "bad_calls": "Not run: the calls did not match their tools' schemas.",
}


async def run_tools(run: Run) -> Halt | None:
    """Give every pending call a result, unless one needs a person or more money."""
    reads: list[Intent] = []
    for call in run.state.pending:
        tool = current_kit(run).tools.get(call.name)
        if tool and (tool.effect != "read" or tool.cost_nanousd or call.id in run.state.steps[-1].duplicates):
            if halt := await _read_all(run, reads):
                return halt
            reads = []
        admitted = _admit(run, call)
        if isinstance(admitted, Intent):
            admitted = await calibrate(run, admitted)
        if isinstance(admitted, Halt):
            return await _read_all(run, reads) or admitted
        if isinstance(admitted, Result):
            await finish(run, call, admitted)
        elif admitted.tool.effect == "read" and not admitted.tool.cost_nanousd:
            reads.append(admitted)
        elif halt := await run_call(run, admitted):
            return halt
    if halt := await _read_all(run, reads):
        return halt
    reopen_if_stalled(run)
    return None


def _admit(run: Run, call: ToolCall) -> Intent | Halt | Result:
    """The call if it may run, a halt if it must wait, or else its result."""
    state = run.state
    step = state.steps[-1]
    if step.stop != "end":
        return Result(_NOT_RUN[step.stop], "refused")
    if first := step.results.get(step.duplicates.get(call.id, "")):
        again = "The same as for the identical call above." if first.shown or first.shows else None
        return Result(first.content, first.status, again, final=True, bad_call=first.bad_call)
    kit = current_kit(run)
    tools = kit.tools
    if call.id in step.started and not (call.name in tools and tools[call.name].idempotent):
        if call.name in tools and tools[call.name].contained:
            return Result("Interrupted. Look at the workspace to see what it did.", "refused")
        return _settle_doubt(run, call)

    checked = check_call(call, tools)
    if isinstance(checked, str):
        # A deferred tool may have been called on a guess.
        schema = reveal_tools([call.name], kit, state.visible, 0)
        return Result(
            f"{checked}\n{schema.text}".rstrip(), "error", shows=schema.keys, final=True, bad_call=True
        )
    intent = Intent(call.id, state.key_of(call), *checked)
    return objection(run, intent) or intent


def _settle_doubt(run: Run, call: ToolCall) -> Halt | Result:
    """A write began and has no result. A person's word that it did not happen takes it out of `started`."""
    asked, resumed = run.state.asked, run.state.resumed
    if resumed is None or asked is None or asked.question != "unknown_outcome" or asked.call_id != call.id:
        return ask_whether_it_happened(run, call, "was interrupted")
    if resumed.happened:
        return Result("Interrupted, but a person confirms that it took effect.", "ok")
    return Result("Interrupted.", "refused")


async def _read_all(run: Run, intents: list[Intent]) -> Halt | None:
    if not intents:
        return None
    slots = asyncio.Semaphore(MAX_PARALLEL_READS)

    async def read(intent: Intent) -> Halt | None:
        async with slots:
            return await run_call(run, intent)

    # Each read ends by itself when the task is cancelled. None is cut short from here, as it may be mid-commit.
    reading = asyncio.gather(*map(read, intents), return_exceptions=True)
    try:
        if not (await asyncio.wait([reading], timeout=SETTLE_AFTER_S))[0]:
            await run.flush()
        outcomes = await reading
    finally:
        reading.cancel()
    if error := next((outcome for outcome in outcomes if isinstance(outcome, BaseException)), None):
        raise error
    return next((outcome for outcome in outcomes if isinstance(outcome, Halt)), None)
