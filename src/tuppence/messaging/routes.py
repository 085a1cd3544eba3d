"""The routes of the outbox."""

from fastapi import APIRouter

from tuppence.messaging.outbox import RetryOrDismiss, undelivered
from tuppence.messaging.views import Outbox
from tuppence.serve.api.backend import Service

v1 = APIRouter()


@v1.get("/outbox")
async def get_outbox(service: Service) -> Outbox:
    """Alerts and replies that have not got through."""
    return Outbox(undelivered=undelivered(service.db))


@v1.post("/outbox/retry")
async def retry_undelivered(service: Service) -> Outbox:
    """Try again those that were given up."""
    await service.ledger.change(RetryOrDismiss(retry=True))
    return await get_outbox(service)


@v1.post("/outbox/dismiss")
async def dismiss_undelivered(service: Service) -> Outbox:
    """Drop those that were given up."""
    await service.ledger.change(RetryOrDismiss(retry=False))
    return await get_outbox(service)
