"""Reports and invoices, as the API gives and takes them."""

from datetime import date
from typing import Literal, TypeAlias

from pydantic import Field

from tuppence.core.requests import Name, Strict, Usd
from tuppence.core.views import Dollars, EstimatedSaving, View

Grouping: TypeAlias = Literal["day", "model", "profile", "role", "key"]


class Line(View):
    name: str
    cost_usd: Dollars
    presumed_usd: Dollars
    calls: int
    input: int
    cache_write: int
    cache_read: int
    output: int
    cache_hit_rate: float | None
    """Of the prompt tokens whose provider reports it. Null if none does."""


class Report(View):
    by: Grouping
    since: date
    until: date
    lines: list[Line]
    total: Line
    estimated_saving: EstimatedSaving | None = None


class Invoice(Strict):
    provider: Name
    since: date
    until: date
    billed_usd: Usd = Field(description="All that the provider billed for Tuppence's calls on those days.")
    note: str = Field(default="", max_length=200, pattern=r"^[^\x00]*$")


class Reconciled(View):
    calls: int
    presumed_usd: Dollars
    cost_usd: Dollars
