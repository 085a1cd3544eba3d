"""The routes of reports and invoices."""

import secrets
from datetime import date

from fastapi import APIRouter

from tuppence.core.errors import InvalidRequest, suggest
from tuppence.ledger.reports import report
from tuppence.ledger.views import Grouping, Invoice, Reconciled, Report
from tuppence.serve.api.backend import Service

v1 = APIRouter()


@v1.get("/report")
async def get_report(
    service: Service, by: Grouping = "day", since: date = date.min, until: date = date.max
) -> Report:
    """Spending between two of the budget's days, both included."""
    return await service.read(lambda db: report(db, by, since, until))


@v1.post("/invoices")
async def reconcile(service: Service, invoice: Invoice) -> Reconciled:
    """Correct a provider's presumed charges to what its invoice leaves for them."""
    config = service.settings.config
    if invoice.provider not in config.providers:
        raise InvalidRequest(
            f"provider: there is no {invoice.provider!r}; {suggest(invoice.provider, config.providers)}"
        )
    models = [name for name, model in config.models.items() if model.provider == invoice.provider]
    return await service.ledger.reconcile(invoice, models, secrets.token_hex(6))
