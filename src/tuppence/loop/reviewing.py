"""Review of a task that has ended."""

from contextlib import suppress

from tuppence.core.cases import Case
from tuppence.core.errors import Conflict, Overloaded, Unavailable
from tuppence.core.events import Ended
from tuppence.core.money import to_nanousd
from tuppence.core.requests import TaskRequest
from tuppence.loop.answering import SHORT
from tuppence.loop.run import Run
from tuppence.loop.summing_up import case_of
from tuppence.policies.reviewing import Ending, flags_of, is_sampled, rating_prompt, read_rating
from tuppence.store.reviews import GrantReview, SettleReview

REVIEWER = "review-"
"""Starts the id of a task that reviews another. No caller can choose an id."""


async def review(run: Run, ended: Ended) -> None:
    state, config, mode = run.state, run.config.review, run.config.mode("review")
    if state.id.startswith(REVIEWER):
        scores = read_rating(ended.answer or "")
        await run.services.desk.change(SettleReview(state.id.removeprefix(REVIEWER), state.id, scores))
        return
    if mode == "off" or state.plan.delegation or not (state.steps or ended.status == "failed"):
        return
    case = case_of(run, ended.answer or "")
    ending = Ending(
        state.id,
        ended.status,
        ended.reason and run.scrub(ended.reason),
        ended.verified,
        tuple(each.reason for each in state.evaluations if not each.passed or each.quality == SHORT),
        state.plan.kind,
        tuple(dict.fromkeys(step.model for step in state.steps if step.model)),
        len(state.steps),
    )
    flags = flags_of(case.deeds, ending, config)
    if flags or is_sampled(state.id, config):
        await run.services.evaluator.review(case, ending, flags, bool(flags) and mode == "on")
        if mode == "on" and config.daily_usd and state.steps and not run.stays_local:
            await _ask_a_model(run, case)


async def _ask_a_model(run: Run, case: Case) -> None:
    """As a task of its own, so that it takes a hold like any other, and is not charged to the one reviewed."""
    config = run.config.review
    budget_usd = min(config.each_usd, config.daily_usd)
    grant = GrantReview(run.state.id, to_nanousd(budget_usd), to_nanousd(config.daily_usd))
    if await run.services.desk.change(grant) == [True]:
        request = TaskRequest(
            prompt=rating_prompt(case), kind="internal", tier=config.tier, budget_usd=budget_usd, max_steps=1
        )
        # A conflict means that the task was resumed, and has had its one paid review.
        with suppress(Conflict, Overloaded, Unavailable):
            await run.services.supervisor.submit(REVIEWER + run.state.id, request, None)
