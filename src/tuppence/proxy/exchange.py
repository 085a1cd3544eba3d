"""Handling one caller's request: choosing its model, sending it through the gateway, and recording its end.

Nothing is retried here. The caller's SDK does that, and each of its tries takes a hold of its own.
"""

import secrets
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from tuppence.agent.ports import LedgerPort, LocalPort
from tuppence.config.modes import applies
from tuppence.config.settings import Endpoint, Model
from tuppence.core.calls import Failure, Meter, Reply
from tuppence.core.controls import Overrides
from tuppence.core.conversations import Counted, Proxied, ReplyLink
from tuppence.core.holds import Granted, Refused
from tuppence.core.journal import events as ev
from tuppence.core.messages import AssistantMessage, Json
from tuppence.core.money import to_nanousd, to_usd
from tuppence.core.text import redact, shorten, well_formed
from tuppence.core.views import Status
from tuppence.features.routing.request import RouterPort
from tuppence.gateway import bounds
from tuppence.gateway.attempts import attempt_when_allowed, permit_for
from tuppence.gateway.conversation import ConversationPayer
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.model_calls import Bound, call_model
from tuppence.gateway.retry import HOPELESS, patience_s
from tuppence.gateway.spend import Overridden
from tuppence.ledger.conversations import find_link
from tuppence.providers.client import HttpProvider
from tuppence.proxy.allow_list import known_headers, surcharges_of
from tuppence.proxy.bounds import output_of, prefix_digest, size_of
from tuppence.proxy.errors import Refusal, bad_request
from tuppence.proxy.models import ROUTED, ModelCatalogue, can_take, is_above, passes_through, routed
from tuppence.proxy.passthrough import Passthrough
from tuppence.proxy.refusals import at_the_cap, for_failure
from tuppence.proxy.repeats import runaway
from tuppence.proxy.request import SHAPE_ERRORS, ProxyRequest
from tuppence.proxy.translation import Translation
from tuppence.store import named_values
from tuppence.store.reader import Reader
from tuppence.task.overrides import forced_tier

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


class _Caller(ConversationPayer):
    health_cache: HealthCache


@dataclass(frozen=True, slots=True)
class _UnlessCallerLeft:
    """Sends nothing for a caller that left while its hold was waiting."""

    sender: Passthrough | Translation
    is_gone: Callable[[], Awaitable[bool]]

    async def count(self) -> int | None:
        return await self.sender.count()

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        return _GONE if await self.is_gone() else await self.sender.send(size, hold, meter)


class Exchange:
    def __init__(
        self,
        request: ProxyRequest,
        catalogue: ModelCatalogue,
        peers: ProxyPeers,
        emit: Callable[[Output], None],
        is_gone: Callable[[], Awaitable[bool]],
    ) -> None:
        settings = catalogue.settings
        self.abandoned = False
        self._config, self._catalogue, self._peers = settings.config, catalogue, peers
        self._emit, self._has_left = emit, is_gone
        headers, self._dropped = known_headers(request.headers, self._config.proxy.worst_case_usd)
        self._request = replace(request, headers=headers)
        last = next((each for each in reversed(request.messages) if isinstance(each, AssistantMessage)), None)
        self._link = find_link(peers.db, request.digest_of(last)) if last else None
        opening = redact(well_formed(request.opening[: 8 * TITLE_CHARS]), settings.secrets.values())
        limit = self._config.proxy.conversation_usd
        proxied = Proxied(
            shorten(opening.replace("\0", ""), TITLE_CHARS) or "A conversation",
            request.key.id if request.key else None,
            None if limit is None else to_nanousd(limit),
        )
        task_id = self._link.task_id if self._link else secrets.token_hex(6)
        self._payer = _Caller(task_id, proxied, settings, peers.ledger)
        self._payer.health_cache = peers.health_cache
        self._has_begun = False

    async def run(self) -> None:
        payer = self._payer
        await payer.health_cache.start()
        try:
            self._guard()
            model, sender, reply = await self._answer()
        except BaseException as error:
            status = _STATUSES.get(error.type, "failed") if isinstance(error, Refusal) else "failed"
            if payer.has_held or (self._link and status != "failed"):
                reason = shorten(str(error), TITLE_CHARS) if isinstance(error, Refusal) else None
                payer.record(ev.Ended(status, reason or "its call was interrupted"))
                await payer.commit()
            raise
        payer.record(ev.Ended("done"))
        left_nanousd = (await payer.commit(self._link_to(reply, model))).left_nanousd
        account: Json = {
            "cost_usd": f"{to_usd(payer.cost_nanousd):f}",
            "left_usd": f"{to_usd(left_nanousd):f}",
        }
        account |= {"task_id": payer.task_id, "model": model.name}
        account |= {"dropped_betas": self._dropped} if self._dropped else {}
        if whole := sender.finish(reply, {"tuppence": account}):
            self._emit(WholeReply(whole))

    def _guard(self) -> None:
        payer, mode = self._payer, self._config.mode("repeated_calls")
        if self._dropped:
            betas = shorten(", ".join(self._dropped), TITLE_CHARS)
            fix = "to pass one on, give it a price, which may be 0, under proxy.worst_case_usd"
            payer.alert("dropped_beta", f"a client's betas are not known, and were dropped: {betas}; {fix}")
        if mode == "off" or (reason := runaway(self._request.messages, self._config)) is None:
            return
        reason = payer.scrub(shorten(reason, TITLE_CHARS))
        if not applies(payer, "repeated_calls", reason, has_own_event=True, stops=True):
            return
        payer.alert("stopped", f"task {payer.task_id}: {reason}")
        raise bad_request(f"Tuppence stopped this loop, because {reason}", "runaway_loop")

    async def _answer(self) -> tuple[Model, Passthrough | Translation, Reply]:
        while True:
            self._payer.overrides = overrides = named_values.overrides(self._peers.db, time.time())
            if overrides.paused:
                raise Refusal(503, "paused", "the operator has paused all work")
            with suppress(Overridden):
                return await self._first_reply(await self._models(overrides))

    async def _first_reply(self, models: list[Model]) -> tuple[Model, Passthrough | Translation, Reply]:
        """Only a routed request may go on to another model, and only before its reply has begun."""
        payer = self._payer
        for model in models:
            provider = await self._peers.provider(model.endpoint) if model.endpoint else None
            (bound, sender), has_backup = self._prepare(model, provider), model is not models[-1]
            wanted = _UnlessCallerLeft(sender, self._is_gone)
            call = partial(call_model, payer, bound, wanted, provider or self._peers.local)
            async with permit_for(payer, model) as permit:
                wait_s = patience_s(has_backup, self._config.retries)
                outcome = await attempt_when_allowed(payer, model, permit, False, wait_s, call)
            if isinstance(outcome, Reply):
                return model, sender, outcome
            if self._has_begun or (isinstance(outcome, Failure) and outcome.cause in HOPELESS):
                break
        if isinstance(outcome, Refused):
            raise at_the_cap(outcome)
        assert isinstance(outcome, Failure)
        if outcome.cause in ("no_credit", "bad_key") and model.endpoint:
            payer.alert(outcome.cause, f"{model.endpoint.name}: {HOPELESS[outcome.cause]}")
        raise for_failure(outcome, model, sender.error, payer.scrub)

    async def _models(self, overrides: Overrides) -> list[Model]:
        request, settings, link = self._request, self._catalogue.settings, self._link
        tier = forced_tier(overrides)
        if request.model not in ROUTED or request.model in settings.config.models:
            named = self._catalogue.named(request)
            if not is_above(named, tier, settings):
                return [named]
            try:
                return await self._routed(overrides)
            except Refusal:
                if tier == "local":
                    raise
                return [named]
        kept = settings.models.get(link.model or "") if link and link.asked == request.model else None
        if kept and not overrides.tier and not is_above(kept, tier, settings) and can_take(kept, request):
            fits = bounds.estimate_tokens(request.messages) < kept.context_tokens
            if fits and (kept.tools or not request.body.get("tools")) and not kept.is_floor:
                return [kept]
        return await self._routed(overrides)

    async def _routed(self, overrides: Overrides) -> list[Model]:
        budget = Reader(self._peers.db).budget(self._config.budget.caps)
        day_used = float(budget.spent_usd / budget.cap_usd) if budget.cap_usd else 1.0
        settings = self._catalogue.settings
        models, reason = await routed(self._request, settings, self._peers.router, day_used, overrides)
        self._payer.record(ev.Decided("routing", f"{models[0].name}, because {reason}"))
        return models

    def _prepare(
        self, model: Model, provider: HttpProvider | None
    ) -> tuple[Bound, Passthrough | Translation]:
        request, link, local, config = self._request, self._link, self._peers.local, self._config
        sender: Passthrough | Translation
        try:
            surcharges = surcharges_of(
                request, model, config.proxy.worst_case_usd, not passes_through(model, request)
            )
            if provider and passes_through(model, request):
                size = size_of(request, model, link.counted if link and link.model == model.name else None)
                sender = Passthrough(request, model, provider, config, self._pass_on)
            else:
                sender = Translation(request, model, provider or local, local, config, self._pass_on)
                size = sender.size
        except SHAPE_ERRORS as error:
            raise bad_request(f"the body does not follow the protocol: {shorten(repr(error), 200)}") from None
        output = output_of(request, model, sender.least_tokens, config)
        return Bound("main", model, size, output, surcharges), sender

    def _link_to(self, reply: Reply, model: Model) -> ReplyLink:
        request, usage, items = self._request, reply.bill and reply.bill.usage, len(self._request.items)
        counted = (
            Counted(prefix_digest(request, items), items, usage.prompt + usage.output) if usage else None
        )
        return ReplyLink(
            request.digest_of(reply.message), self._payer.task_id, request.model, model.name, counted
        )

    async def _is_gone(self) -> bool:
        return self.abandoned or await self._has_left()

    def _pass_on(self, event: Json) -> None:
        self._has_begun = True
        if not self.abandoned:
            self._emit(event)
