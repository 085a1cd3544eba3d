"""The checks that every tool call passes, whoever proposed it."""

from tuppence.agent import hooks
from tuppence.agent.policies import consult
from tuppence.agent.running_task import RunningTask
from tuppence.core.journal.events import Decided
from tuppence.features.approvals.policy import unless_answered, wait_for_approval
from tuppence.task.context import Context
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Ask, Halt, Refuse


def objection(task: RunningTask, intent: Intent) -> Result | Halt | None:
    """A refusal comes before a question, so that nobody is asked to approve a call that would not run."""
    refusal = next(filter(None, (hook(task, intent) for hook in hooks.REFUSE_CALL)), None)
    verdict = refusal or next(consult(task, hooks.BEFORE_TOOL, intent), None)
    if isinstance(verdict, Result | Halt):
        return verdict
    if isinstance(verdict, Refuse):
        return Result(verdict.reason, "refused")
    for hook in hooks.QUESTION_CALL:
        if objected := put_to_a_person(task, intent, hook(task, intent)):
            return objected
    return wait_for_approval(task, intent, verdict) if verdict else None


def put_to_a_person(task: Context, intent: Intent, ask: Ask | Result | None) -> Result | Halt | None:
    """None if there is nothing to ask, or a person has approved."""
    if not isinstance(ask, Ask):
        return ask
    if (verdict := unless_answered(ask, task.state, intent, task.config)) is None:
        return None
    task.record(Decided("approval", verdict.reason))
    return (
        Result(verdict.reason, "refused")
        if isinstance(verdict, Refuse)
        else wait_for_approval(task, intent, ask)
    )
