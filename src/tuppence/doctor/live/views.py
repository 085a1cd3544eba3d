"""The request for a live check, and its result."""

from pydantic import Field

from tuppence.core.calls import Usage
from tuppence.core.requests import Name, Strict, Usd
from tuppence.core.views import Dollars, View
from tuppence.doctor.findings import Diagnosis


class LiveRequest(Strict):
    model: Name = Field(description="One of those in the tiers and roles.")
    budget_usd: Usd = Field(description="The most that the check may cost.")


class LiveCall(View):
    """One request, with what its hold allowed and what its provider reported."""

    check: str
    ended: str
    seconds: float
    prompt_bound: int
    output_limit: int
    usage: Usage | None
    held_usd: Dollars
    cost_usd: Dollars


class LiveResult(View):
    """It holds no key, and no address of the operator's own."""

    model: str
    description: str
    checks: list[Diagnosis]
    calls: list[LiveCall]
    cost_usd: Dollars
