"""Paying for one request at a compatible endpoint, and what such a request gives back."""

import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from tuppence.agent.ports import LedgerPort, LocalPort
from tuppence.config.settings import Endpoint, Model
from tuppence.core.calls import Failure, Meter, Reply
from tuppence.core.holds import Doubted, Granted, HoldRequest, Refused
from tuppence.core.journal import events as ev
from tuppence.core.messages import Json
from tuppence.core.money import to_usd
from tuppence.core.text import shorten
from tuppence.core.views import Status
from tuppence.features.routing.request import RouterPort
from tuppence.gateway import bounds
from tuppence.gateway.attempts import attempt_when_allowed, permit_for
from tuppence.gateway.conversation import ConversationPayer
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.model_calls import Bound, Sender, call_model
from tuppence.gateway.retry import HOPELESS, patience_s
from tuppence.providers.base import Provider
from tuppence.providers.client import HttpProvider
from tuppence.proxy.errors import Refusal
from tuppence.proxy.refusals import at_the_cap, for_failure

TITLE_CHARS = 200
_STATUSES: dict[str, Status] = {"out_of_budget": "out_of_budget", "runaway_loop": "stopped"}
_GONE = Failure("bad_request", "the caller went away before its turn came")


@dataclass(frozen=True, slots=True)
class WholeReply:
    body: Json


Output: TypeAlias = Json | WholeReply | Refusal
"""A plain mapping is one event of a stream."""


@dataclass(frozen=True, slots=True)
class ProxyPeers:
    db: sqlite3.Connection
    ledger: LedgerPort
    router: RouterPort
    health_cache: HealthCache
    local: LocalPort
    provider: Callable[[Endpoint], Awaitable[HttpProvider]]


class ProxyPayer(ConversationPayer):
    health_cache: HealthCache
    is_short_of_money = False
    """Whether the last hold's output limit was lowered to fit under a cap."""

    async def hold(self, request: HoldRequest) -> Granted | Refused | Doubted:
        verdict = await super().hold(request)
        if isinstance(verdict, Granted):
            self.is_short_of_money = (
                verdict.output_tokens < request.max_output_tokens and not verdict.is_reduced
            )
        return verdict

    def account(self, model: Model, left_nanousd: int) -> Json:
        """The `tuppence` field of a reply."""
        amounts = {"cost_usd": f"{to_usd(self.cost_nanousd):f}", "left_usd": f"{to_usd(left_nanousd):f}"}
        return amounts | {"task_id": self.task_id, "model": model.name}

    async def call(
        self, bound: Bound, sender: Sender, provider: Provider, has_backup: bool = False
    ) -> Reply | Failure | Refused:
        """One attempt, within the model's breakers and the shared back-off."""
        call = partial(call_model, self, bound, sender, provider)
        async with permit_for(self, bound.model) as permit:
            wait_s = patience_s(has_backup, self.config.retries)
            return await attempt_when_allowed(self, bound.model, permit, False, wait_s, call)

    def refusal(self, outcome: Failure | Refused, model: Model, error: Json | None) -> Refusal:
        if isinstance(outcome, Refused):
            return at_the_cap(outcome)
        if outcome.cause in ("no_credit", "bad_key") and model.endpoint:
            message = f"{model.endpoint.name}: {HOPELESS[outcome.cause]}"
            self.alert(outcome.cause, message, ("models", *self._settings.models_at(model)))
        return for_failure(outcome, model, error, self.scrub)

    async def end_with(self, error: BaseException, is_known: bool) -> None:
        """A request that took no hold leaves no trace, unless it stops a conversation that `is_known`."""
        status = _STATUSES.get(error.type, "failed") if isinstance(error, Refusal) else "failed"
        if self.has_held or (is_known and status != "failed"):
            reason = shorten(str(error), TITLE_CHARS) if isinstance(error, Refusal) else None
            self.record(ev.Ended(status, reason or "its call was interrupted"))
            await self.commit()


@dataclass(frozen=True, slots=True)
class UnlessCallerLeft:
    """Sends nothing for a caller that left while its hold was waiting."""

    sender: Sender
    is_gone: Callable[[], Awaitable[bool]]

    async def count(self) -> int | None:
        return await self.sender.count()

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        return _GONE if await self.is_gone() else await self.sender.send(size, hold, meter)
