"""The route for quotes."""

from fastapi import APIRouter

from tuppence.core.requests import TaskRequest
from tuppence.quotes.quote import quote_task
from tuppence.quotes.views import Quote
from tuppence.serve.api.admission import admitted_and_read
from tuppence.serve.api.backend import Caller, Service

v1 = APIRouter()


@v1.post("/quotes")
async def make_quote(service: Service, key: Caller, request: TaskRequest) -> Quote:
    """The route that this task would take, and its likely cost. Nothing is spent or stored."""
    return await quote_task(
        await admitted_and_read(request, key, service), service.router, service.db, service.settings, key
    )
