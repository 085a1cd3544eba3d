"""Stops calibration from skipping every paid tool: when a call that was held back is allowed after all."""

from collections.abc import Container
from itertools import islice

from tuppence.config.schema import Config
from tuppence.core.journal.calibration import Calibrated
from tuppence.core.journal.state import TaskState
from tuppence.features.calibration.config import CalibrationConfig
from tuppence.task.progress import appraise, is_fruitless, why_it_gave_up

USUAL_STEPS = 15
"""The length that a task with no limit on steps is taken to have."""


def phase_share(state: TaskState, config: CalibrationConfig) -> float:
    """How much of the task's budget may be gone after a call that is not necessary."""
    shares = config.phase_shares
    steps = state.max_steps if state.steps_stated else USUAL_STEPS
    return shares[min(len(shares) - 1, (len(state.steps) - 1) * len(shares) // steps)]


def to_reopen(state: TaskState, config: Config) -> list[Calibrated]:
    """After a step: the calls that were held back, if the task has stalled or is about to give up."""
    latest = {each.signature: each for each in state.calibrations if each.applied}
    held_back = [each for each in latest.values() if each.action in ("skip", "defer")]
    if not held_back or (step := state.steps[-1]).reviewed or state.steps_left <= 0:
        return []
    if not step.message.tool_calls:
        return held_back if step.stop == "end" and why_it_gave_up(step) else []
    needed = config.calibration.stall_steps
    last = appraise(state.steps, config.guards)[-needed:]
    return held_back if len(last) == needed and not any(seen.progress for seen in last) else []


def why_admitted(
    state: TaskState, tool: str, signature: str, cheaper_tools: Container[str], config: Config
) -> str | None:
    step = len(state.steps)
    for each in state.calibrations:
        if not each.applied or each.step == step:
            continue
        # An agent that takes a call up again straight away often rewords it.
        reworded = (each.tool, each.step) == (tool, step - 1)
        if each.action == "reopen" and (each.signature == signature or reworded):
            return "it was reopened when the task stalled"
        if each.action == "downgrade" and each.signature == signature:
            return "the agent has seen the cheaper call's result, and asks again"
    needed = config.calibration.fruitless_calls
    ran = (
        result.tool in cheaper_tools and is_fruitless(each, call, config.guards)
        for each in reversed(state.steps)
        for call in reversed(each.message.tool_calls)
        if (result := each.results.get(call.id)) and result.status != "refused"
    )
    return f"{needed} cheaper calls in a row found nothing" if sum(islice(ran, needed)) == needed else None
