"""The agent loop."""

from tuppence.core.events import Ended, Nudged
from tuppence.gateway.spending import Overridden
from tuppence.loop.answering import conclude
from tuppence.loop.closing import DIGEST_CHARS, closing_answer
from tuppence.loop.consulting import consult
from tuppence.loop.goals import set_goals
from tuppence.loop.run import Cancelled, Run
from tuppence.loop.stepping import take_step
from tuppence.loop.tool_runner import run_tools
from tuppence.loop.verifying import note_baseline
from tuppence.policies.places import AFTER_STEP, BEFORE_STEP
from tuppence.policies.verdicts import Halt, Nudge
from tuppence.prompt.digest import partial_answer


async def drive(run: Run) -> Ended:
    """Take a task from wherever its journal ends to its next rest."""
    while True:
        try:
            rest = (
                await run_tools(run)
                or await _review(run)
                or _before_step(run)
                or await set_goals(run)
                or await note_baseline(run)
                or await take_step(run)
            )
            if isinstance(rest, Halt) and rest.status in ("stopped", "out_of_budget"):
                return Ended(rest.status, rest.reason, await closing_answer(run, rest.reason))
        except Overridden:
            continue
        except Cancelled:
            rest = Halt("cancelled", "cancelled by a person")
        if rest:
            return rest if isinstance(rest, Ended) else ending(run, rest)


def ending(run: Run, halt: Halt) -> Ended:
    """An end that spends nothing more, with what the journal has to show."""
    if halt.asked:
        run.record(halt.asked)
    has_work = run.state.steps and halt.status not in ("waiting", "deferred")
    answer = partial_answer(run.state, DIGEST_CHARS[0]) if has_work else None
    return Ended(halt.status, halt.reason, answer, wake_at=halt.wake_at, deadline=halt.deadline)


def _before_step(run: Run) -> Halt | None:
    return next(consult(run, BEFORE_STEP), None)


async def _review(run: Run) -> Halt | Ended | None:
    """Judge the last step: stop, nudge once, or take a reply without calls as the answer."""
    if not run.state.steps or (step := run.state.steps[-1]).reviewed:
        return None
    nudges: list[Nudge] = []
    for verdict in consult(run, AFTER_STEP):
        if isinstance(verdict, Halt):
            return verdict
        nudges.append(verdict)
    if nudges:
        # Each lists what has been tried, so a second would only say it again.
        run.record(Nudged(nudges[0].text))
    return None if nudges or step.message.tool_calls else await conclude(run)
