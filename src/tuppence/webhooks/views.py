"""Hooks as the API gives them."""

from datetime import datetime

from tuppence.core.views import Dollars, Status, View


class Accepted(View):
    """All that the sender is told."""

    id: str
    """Of the task."""
    duplicate: bool


class Delivery(View):
    task_id: str
    at: datetime
    status: Status
    cost_usd: Dollars


class Refusal(View):
    at: datetime
    reason: str


class Hook(View):
    name: str
    path: str
    signature: str
    profile: str
    prompt: str
    daily_usd: Dollars
    spent_today_usd: Dollars
    spent_this_month_usd: Dollars
    deliveries: int
    deferred: int
    """Its tasks that will go on by themselves, as when its budget resets."""
    history: list[Delivery]
    """The latest deliveries, newest first."""
    last_refusal: Refusal | None
    """Since the service started."""


class Hooks(View):
    hooks: list[Hook]
