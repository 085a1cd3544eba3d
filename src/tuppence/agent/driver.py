"""The agent loop."""

from tuppence.agent import hooks
from tuppence.agent.policies import consult
from tuppence.agent.running_task import RunningTask
from tuppence.agent.session import Cancelled
from tuppence.agent.step import finish_parked_step, take_step
from tuppence.agent.tool_runner import run_tools
from tuppence.core.journal.events import Ended, Nudged
from tuppence.features.closing.hooks import closing_answer
from tuppence.gateway.spend import Overridden
from tuppence.task.context import Context
from tuppence.task.prompt.digest import DIGEST_CHARS, partial_answer
from tuppence.task.verdicts import Halt, Nudge


async def drive(task: RunningTask) -> Ended:
    """Run a task from where its journal ends until it finishes, stops or has to wait."""
    for hook in hooks.ON_START:
        await hook(task)
    while True:
        try:
            outcome = (
                await finish_parked_step(task)
                or await run_tools(task)
                or await _review(task)
                or await _prepare(task)
                or await take_step(task)
            )
            if outcome and hooks.INSTEAD_OF_ENDING(task, outcome):
                continue
            if isinstance(outcome, Halt) and outcome.status in ("stopped", "out_of_budget"):
                return Ended(outcome.status, outcome.reason, await closing_answer(task, outcome.reason))
        except Overridden:
            continue
        except Cancelled:
            outcome = Halt("cancelled", "cancelled by a person")
        if outcome:
            return outcome if isinstance(outcome, Ended) else ending(task, outcome)


def ending(task: Context, halt: Halt) -> Ended:
    """End the task without another call. Any partial answer is made from the journal."""
    if halt.asked:
        task.record(halt.asked)
    has_work = task.state.steps and halt.status not in ("waiting", "deferred")
    answer = partial_answer(task.state, DIGEST_CHARS[0]) if has_work else None
    return Ended(halt.status, halt.reason, answer, wake_at=halt.wake_at, deadline=halt.deadline)


async def _prepare(task: RunningTask) -> Halt | None:
    halt = next(consult(task, hooks.BEFORE_STEP), None)
    for hook in hooks.PREPARE_STEP:
        halt = halt or await hook(task)
    return halt


async def _review(task: RunningTask) -> Halt | Ended | None:
    """Judge the last step: stop, nudge once, or take a reply without calls as the answer."""
    if not task.state.steps or (step := task.state.steps[-1]).reviewed:
        return None
    nudges: list[Nudge] = []
    for verdict in consult(task, hooks.AFTER_STEP):
        if isinstance(verdict, Halt):
            return verdict
        nudges.append(verdict)
    if nudges:
        # Each lists what has been tried, so a second would only say it again.
        task.record(Nudged(nudges[0].text))
    return None if nudges or step.message.tool_calls else await hooks.ON_DONE(task)
