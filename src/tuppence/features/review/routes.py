"""The routes that show reviews."""

from typing import Annotated

from fastapi import APIRouter, Query

from tuppence.features.review.store import read_review, read_reviews
from tuppence.features.review.views import Review, Reviews
from tuppence.serve.api.backend import Service

v1 = APIRouter()


@v1.get("/reviews")
async def list_reviews(
    service: Service, limit: Annotated[int, Query(ge=1, le=1000)] = 50, bad: bool = False
) -> Reviews:
    """The latest reviews. With `bad`, only those of runs that were flagged."""
    return read_reviews(service.db, limit, bad)


@v1.get("/reviews/{task_id}")
async def get_review(service: Service, task_id: str) -> Review:
    """One task's review, with its diagnostic bundle if it has one."""
    return read_review(service.db, task_id)
