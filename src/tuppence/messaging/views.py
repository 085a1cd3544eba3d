"""Undelivered messages, as the API lists them."""

from datetime import datetime

from tuppence.core.views import View


class Undelivered(View):
    number: int
    channel: str
    at: datetime
    text: str
    tries: int
    given_up: bool
    problem: str | None


class Outbox(View):
    undelivered: list[Undelivered]
