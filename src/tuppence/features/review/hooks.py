"""Sends an ended task for review if it is flagged or sampled, and may have a model score it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from tuppence.core.errors import Conflict, Overloaded, Unavailable
from tuppence.core.journal.events import Ended
from tuppence.core.money import to_nanousd
from tuppence.core.requests import TaskRequest
from tuppence.features.review.scores import Ending, flags_of, is_sampled, rating_prompt, read_rating
from tuppence.features.review.store import GrantReview, SettleReview
from tuppence.task.context import WithLedger, WithTools
from tuppence.task.evidence.case import SHORT, Case
from tuppence.task.evidence.task_case import case_of, with_earlier_turns
from tuppence.task.ports import SupervisorPort

REVIEWER = "review-"
"""Starts the id of a task that reviews another. No caller can choose an id."""


class Reviewer(Protocol):
    async def review(self, case: Case, ending: Ending, flags: Sequence[str], keep_bundle: bool) -> None: ...


class ReviewContext(WithTools, WithLedger, Protocol):
    supervisor: SupervisorPort

    @property
    def stays_local(self) -> bool: ...

    @property
    def evaluator(self) -> Reviewer: ...


async def review(task: ReviewContext, ended: Ended) -> None:
    state, config, mode = task.state, task.config.review, task.config.mode("review")
    if state.id.startswith(REVIEWER):
        scores = read_rating(ended.answer or "")
        await task.change(SettleReview(state.id.removeprefix(REVIEWER), state.id, scores))
        return
    if mode == "off" or state.plan.delegation or not (state.steps or ended.status == "failed"):
        return
    case = case_of(task, ended.answer or "")
    ending = Ending(
        state.id,
        ended.status,
        ended.reason and task.scrub(ended.reason),
        ended.verified,
        tuple(each.reason for each in state.evaluations if not each.passed or each.quality == SHORT),
        state.plan.kind,
        tuple(dict.fromkeys(step.model for step in state.steps if step.model)),
        len(state.steps),
    )
    flags = flags_of(case.deeds, ending, config)
    if flags or is_sampled(state.id, config):
        whole = with_earlier_turns(task, case) or case
        await task.evaluator.review(whole, ending, flags, bool(flags) and mode == "on")
        if mode == "on" and config.daily_usd and state.steps and not task.stays_local:
            await _ask_a_model(task, case)


async def _ask_a_model(task: ReviewContext, case: Case) -> None:
    """As a task of its own, so that it takes a hold like any other, and is not charged to the one reviewed."""
    config = task.config.review
    budget_usd = min(config.each_usd, config.daily_usd)
    grant = GrantReview(task.state.id, to_nanousd(budget_usd), to_nanousd(config.daily_usd))
    if await task.change(grant) == [True]:
        request = TaskRequest(
            prompt=rating_prompt(case), kind="internal", tier=config.tier, budget_usd=budget_usd, max_steps=1
        )
        # A conflict means that the task was resumed, and has had its one paid review.
        with suppress(Conflict, Overloaded, Unavailable):
            await task.supervisor.submit(REVIEWER + task.state.id, request, None)
