"""Feedback on tasks, and the report on routing."""

import time

from fastapi import APIRouter

from tuppence.core.journal.events import Rated
from tuppence.core.text import redact
from tuppence.core.views import Task
from tuppence.features.routing.history.outcomes import Rate
from tuppence.features.routing.stats import router_stats
from tuppence.features.routing.views import FeedbackRequest, RouterStats
from tuppence.serve.api.backend import Service

v1 = APIRouter()


@v1.post("/tasks/{task_id}/feedback")
async def rate_task(service: Service, task_id: str, request: FeedbackRequest) -> Task:
    """Say whether an ended task was done well. The latest rating outweighs every check when the router learns."""
    comment = request.comment and redact(request.comment, service.settings.secrets.values())
    await service.ledger.change(Rate(task_id, Rated(request.good, comment)))
    return service.reader.task(task_id)


@v1.get("/router")
async def get_router_stats(service: Service) -> RouterStats:
    """Outcomes by kind and model, and the rules that they suggest."""
    return router_stats(service.db, service.settings, time.time())
