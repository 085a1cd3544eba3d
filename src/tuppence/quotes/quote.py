"""A quote: the plan and route that a task would get, and then its likely cost. Nothing is spent or stored."""

import asyncio
import sqlite3
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from tuppence.config.settings import Settings
from tuppence.core.errors import InvalidRequest
from tuppence.core.keys import Key
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.request import RouteRequest
from tuppence.features.routing.router import RouterService
from tuppence.features.verification.own_tests import find_test_command
from tuppence.gateway import bounds
from tuppence.quotes import estimate
from tuppence.quotes.obstacles import obstacle
from tuppence.quotes.store import past_tasks, request_bytes
from tuppence.quotes.views import Quote
from tuppence.quotes.waiting import with_waiting
from tuppence.store.reader import Reader
from tuppence.task.prompt import layout


async def quote_task(
    request: TaskRequest,
    router: RouterService,
    db: sqlite3.Connection,
    settings: Settings,
    key: Key | None = None,
) -> Quote:
    plan = await router.plan(request)
    reader = Reader(db)
    budget = reader.budget(settings.config.budget.caps)
    tokens = bounds.estimate_tokens([opening := layout.opening(request, request.checks)])
    day_used = float(budget.spent_usd / budget.cap_usd) if budget.cap_usd else 1.0
    overrides = reader.conditions().overrides
    route_request = RouteRequest(plan, request.tier, request.profile, tokens, day_used, overrides=overrides)
    route = await router.route(
        replace(route_request, allowed=key.models if key else None, images=len(request.images))
    )
    if not route.models:
        raise InvalidRequest(route.reason)
    task = estimate.QuotedTask(plan, route, request.profile, request_bytes(request), request.wait_for_budget)
    task = replace(task, image_tokens=bounds.estimate_image_tokens(opening))
    history = past_tasks(db, plan.kind, settings.config.quotes.history)
    budgets = [budget, *([reader.budget(settings.config.budget.caps, key)] if key else [])]
    quotes = (estimate.quote(task, history, each, settings, datetime.now(UTC)) for each in budgets)
    quote = min(quotes, key=lambda quote: quote.max_usd)
    quote = with_waiting(quote, request, plan, tokens, db, settings)
    if why := obstacle(request, plan, route.models, reader, settings, key, datetime.now(UTC)):
        quote = quote.model_copy(update={"obstacle": why, "note": f"{why} {quote.note or ''}".strip()})
    profile = settings.profile(request.profile)
    may_verify = profile is not None and (profile.tools is None or "Bash" in profile.tools)
    if request.workspace and may_verify and not request.verify:
        command = await asyncio.to_thread(find_test_command, Path(request.workspace))
        quote = quote.model_copy(update={"suggested_verify": command})
    return quote
