"""The route for a live check."""

import time

from fastapi import APIRouter

from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.money import to_nanousd
from tuppence.doctor.live.runner import check_model
from tuppence.doctor.live.views import LiveRequest, LiveResult
from tuppence.serve.api.backend import Service
from tuppence.store import named_values

v1 = APIRouter()


@v1.post("/doctor/live")
async def check_live(service: Service, request: LiveRequest) -> LiveResult:
    """Take one model through a few real calls, under the cap, and say what went wrong."""
    settings = service.settings
    if (model := settings.models.get(request.model)) is None:
        raise InvalidRequest(f"model: {suggest(request.model, settings.models)}")
    provider = await service.proxy.provider_for(model)
    overrides = named_values.overrides(service.db, time.time())
    return await check_model(
        model, to_nanousd(request.budget_usd), settings, overrides, service.ledger, provider
    )
