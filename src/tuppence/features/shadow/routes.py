"""The route of the report on shadow mode."""

import time
from typing import Annotated

from fastapi import APIRouter, Query

from tuppence.features.shadow.report import MAX_DECISIONS, shadow_report
from tuppence.features.shadow.views import MAX_REPORT_DAYS, ShadowReport
from tuppence.serve.api.backend import Service

v1 = APIRouter()


@v1.get("/shadow")
async def get_shadow_report(
    service: Service,
    days: Annotated[int, Query(ge=1, le=MAX_REPORT_DAYS)] = 7,
    policy: str | None = None,
    limit: Annotated[int, Query(ge=0, le=MAX_DECISIONS)] = 20,
) -> ShadowReport:
    """Where shadowed policies and the candidate router would have decided otherwise, and at what cost."""
    return await service.read(
        lambda db: shadow_report(db, service.settings, time.time(), days, policy, limit)
    )
