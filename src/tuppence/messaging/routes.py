"""The routes of the outbox, and of places."""

import secrets
import time
from contextlib import AsyncExitStack
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from tuppence.core.errors import NotFound
from tuppence.core.text import redact
from tuppence.core.views import PlaceList, PlaceTest
from tuppence.messaging.delivery import NotDelivered
from tuppence.messaging.outbox import BATCH, OutboxMessage, RetryOrDismiss, undelivered
from tuppence.messaging.places import channels_of, describe_places
from tuppence.messaging.senders import Senders
from tuppence.messaging.views import Outbox
from tuppence.serve.api.backend import Service

v1 = APIRouter()
Number = Annotated[int, Field(ge=0, lt=2**62)]

TEST = "This is a test from Tuppence. Messages for this place will arrive here."


@v1.get("/places")
async def list_places(service: Service) -> PlaceList:
    """The places that `notify` may name."""
    return PlaceList(places=describe_places(service.settings))


@v1.post("/places/{name}/test")
async def send_test_message(service: Service, name: str) -> PlaceTest:
    """Try once, and say how it went. The message does not go through the outbox."""
    settings, problems = service.settings, []
    try:
        settings.config.require_places("place", [name])
    except ValueError as error:
        raise NotFound(str(error)) from None
    channels = channels_of(settings.config, [name])
    async with AsyncExitStack() as stack:
        stack.push_async_callback((senders := Senders(settings)).close)
        for channel in channels:
            message_id = f"test-{secrets.token_hex(6)}"
            try:
                await senders.send(
                    OutboxMessage(channel, message_id, TEST, "test", at=time.time(), title="A test")
                )
            except NotDelivered as error:
                problems.append(f"{channel}: {redact(str(error), settings.secrets.values())}")
    problem = "; ".join(problems) if channels else "the config has no default place"
    return PlaceTest(delivered=not problem, problem=problem or None)


@v1.get("/outbox")
async def get_outbox(service: Service) -> Outbox:
    """Alerts and replies that have not got through."""
    return Outbox(undelivered=undelivered(service.db))


@v1.post("/outbox/retry")
async def retry_undelivered(service: Service) -> Outbox:
    """Try again now those that have failed or were given up."""
    await service.ledger.change(RetryOrDismiss(retry=True))
    return await get_outbox(service)


@v1.post("/outbox/dismiss")
async def dismiss_undelivered(
    service: Service, number: Annotated[list[Number] | None, Query(max_length=BATCH)] = None
) -> Outbox:
    """Drop those that were given up: all, or those with these numbers."""
    await service.ledger.change(RetryOrDismiss(retry=False, only=tuple(number) if number else None))
    return await get_outbox(service)
