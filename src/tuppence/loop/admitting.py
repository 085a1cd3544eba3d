"""The checks that every tool call passes, whoever proposed it."""

import time

from tuppence.core.events import Asked, Decided
from tuppence.loop.addresses import against_the_address
from tuppence.loop.advising import blocked_by_lesson
from tuppence.loop.consulting import consult
from tuppence.loop.results import Result
from tuppence.loop.run import Run
from tuppence.loop.write_record import against_the_record
from tuppence.policies.approval import unless_answered
from tuppence.policies.places import BEFORE_TOOL
from tuppence.policies.situation import Intent
from tuppence.policies.verdicts import Ask, Halt, Refuse


def objection(run: Run, intent: Intent) -> Result | Halt | None:
    """A refusal comes before a question, so that nobody is asked to approve a call that would not run."""
    verdict = blocked_by_lesson(run, intent) or next(consult(run, BEFORE_TOOL, intent), None)
    if isinstance(verdict, Result | Halt):
        return verdict
    if isinstance(verdict, Refuse):
        return Result(verdict.reason, "refused")
    return (
        put_to_a_person(run, intent, against_the_record(run, intent))
        or put_to_a_person(run, intent, against_the_address(run, intent))
        or (wait_for_approval(run, intent, verdict) if verdict else None)
    )


def put_to_a_person(run: Run, intent: Intent, ask: Ask | Result | None) -> Result | Halt | None:
    """None if there is nothing to ask, or a person has approved."""
    if not isinstance(ask, Ask):
        return ask
    if (verdict := unless_answered(ask, run.state, intent, run.config)) is None:
        return None
    run.record(Decided("approval", verdict.reason))
    return (
        Result(verdict.reason, "refused")
        if isinstance(verdict, Refuse)
        else wait_for_approval(run, intent, ask)
    )


def wait_for_approval(run: Run, intent: Intent, ask: Ask) -> Halt:
    asked = Asked("approval", ask.id_for(intent.key), intent.call_id, intent.name, intent.arguments)
    return Halt("waiting", ask.reason, time.time() + run.config.approvals.timeout_s, asked=asked)
