"""What a quoted task would save by waiting for a cheaper route."""

import sqlite3
import time

from tuppence.config.settings import Settings
from tuppence.core.durations import DAY_S
from tuppence.core.journal.events import Planned
from tuppence.core.money import to_nanousd, to_usd
from tuppence.core.requests import TaskRequest
from tuppence.features.deadline.history import usual_steps
from tuppence.features.deadline.policy import Prospect, Work, choose
from tuppence.quotes.views import Quote, QuotedWait


def with_waiting(
    quote: Quote, request: TaskRequest, plan: Planned, tokens: int, db: sqlite3.Connection, settings: Settings
) -> Quote:
    """By the task's own deadline, whose saving is taken off the expected cost, or else by one of a day."""
    if settings.config.mode("deadline") != "on":
        return quote
    guess, model, now = settings.config.quotes, settings.models[quote.model], time.time()
    steps = min(usual_steps(db, plan.kind, request.profile), plan.max_steps) if plan.needs_tools else 1
    work = Work(tokens + guess.overhead_tokens, guess.step_tokens, steps, 2 * guess.step_tokens, steps > 1)
    for within_s in filter(None, (request.deadline_s, DAY_S)):
        if (choice := choose(model, work, Prospect(now, now + within_s))).price_share < 1:
            cost = to_usd(round(to_nanousd(quote.expected_usd) * choice.price_share))
            is_taken = within_s == request.deadline_s
            waiting = QuotedWait(route=choice.route, saving_usd=quote.expected_usd - cost, is_taken=is_taken)
            return quote.model_copy(
                update={"waiting": waiting} | ({"expected_usd": cost} if is_taken else {})
            )
    return quote
