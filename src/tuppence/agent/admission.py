"""Admitting a tool call: the refusals and approvals that every call passes, whoever proposed it."""

from tuppence.agent import hooks
from tuppence.agent.policies import consult
from tuppence.agent.running_task import RunningTask
from tuppence.core.journal.events import Decided
from tuppence.features.approvals.policy import unless_answered, wait_for_approval
from tuppence.task.context import Context
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Ask, Halt, Refuse


def check_admission(task: RunningTask, intent: Intent) -> Result | Halt | None:
    """None if the call may run. Refusals come first, so that nobody approves a call that would not run."""
    refusal = next(filter(None, (hook(task, intent) for hook in hooks.REFUSE_CALL)), None)
    verdict = refusal or next(consult(task, hooks.BEFORE_TOOL, intent), None)
    if isinstance(verdict, Result | Halt):
        return verdict
    if isinstance(verdict, Refuse):
        return Result(verdict.reason, "refused")
    for hook in hooks.ASK_ABOUT_CALL:
        if blocked := ask_person(task, intent, hook(task, intent)):
            return blocked
    return wait_for_approval(task, intent, verdict) if verdict else None


def ask_person(task: Context, intent: Intent, ask: Ask | Result | None) -> Result | Halt | None:
    """None if there is nothing to ask, or a person has approved."""
    if not isinstance(ask, Ask):
        return ask
    if (verdict := unless_answered(ask, task.state, intent, task.config)) is None:
        return None
    task.record(Decided("approval", verdict.reason))
    if isinstance(verdict, Refuse):
        return Result(verdict.reason, "refused")
    return wait_for_approval(task, intent, ask)
