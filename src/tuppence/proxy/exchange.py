"""Handling one caller's request: choosing its model, sending it through the gateway, and recording its end.

Nothing is retried here. The caller's SDK does that, and each of its tries takes a hold of its own.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from tuppence.config.modes import applies
from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Reply
from tuppence.core.controls import Overrides
from tuppence.core.conversations import Counted, Proxied, ReplyLink
from tuppence.core.journal import events as ev
from tuppence.core.messages import AssistantMessage, Json
from tuppence.core.money import to_nanousd
from tuppence.core.text import redact, shorten, well_formed
from tuppence.gateway import bounds
from tuppence.gateway.model_calls import Bound
from tuppence.gateway.retry import HOPELESS
from tuppence.gateway.spend import Overridden
from tuppence.ledger.conversations import find_link, has_notice
from tuppence.providers.client import HttpProvider
from tuppence.proxy.allow_list import countable, known_headers, surcharges_of, unbounded
from tuppence.proxy.bounds import extends, new_files, output_of, prefix_digest, size_of
from tuppence.proxy.errors import Refusal, bad_request
from tuppence.proxy.models import ROUTED, ModelCatalogue, can_take, is_above, passes_through, routed
from tuppence.proxy.passthrough import Passthrough
from tuppence.proxy.payer import TITLE_CHARS, Output, ProxyPayer, ProxyPeers, UnlessCallerLeft, WholeReply
from tuppence.proxy.refusals import for_failure, paused
from tuppence.proxy.repeats import runaway
from tuppence.proxy.request import SHAPE_ERRORS, ProxyRequest
from tuppence.proxy.search import bound_search
from tuppence.proxy.translation import Translation
from tuppence.store import named_values
from tuppence.store.reader import Reader
from tuppence.task.overrides import forced_tier

FILE_COUNT_TIMEOUT_S = 60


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
        opening = redact(well_formed(request.title[: 8 * TITLE_CHARS]), settings.secrets.values())
        limit = self._config.proxy.conversation_usd
        proxied = Proxied(
            shorten(opening.replace("\0", ""), TITLE_CHARS) or "A conversation",
            request.key.id if request.key else None,
            None if limit is None else to_nanousd(limit),
        )
        task_id = self._link.task_id if self._link else secrets.token_hex(6)
        self._payer = ProxyPayer(task_id, proxied, settings, peers.ledger)
        self._payer.health_cache = peers.health_cache
        self._has_begun = False
        self._dropped_tools: list[str] = []

    async def run(self) -> None:
        payer = self._payer
        await payer.health_cache.start()
        try:
            self._guard()
            model, sender, reply = await self._answer()
        except BaseException as error:
            await payer.end_with(error, self._link is not None)
            raise
        payer.record(ev.Ended("done"))
        receipt = await payer.commit(self._link_to(reply, sender.as_history(reply), model))
        account = payer.account(model, receipt.left_nanousd)
        account |= {"dropped_betas": self._dropped} if self._dropped else {}
        account |= {"dropped_tools": self._dropped_tools} if self._dropped_tools else {}
        if whole := sender.finish(reply, {"tuppence": account}):
            self._emit(WholeReply(whole))

    def _guard(self) -> None:
        payer, mode = self._payer, self._config.mode("repeated_calls")
        if self._dropped:
            betas = shorten(", ".join(self._dropped), TITLE_CHARS)
            fix = "to pass one on, give it a price, which may be 0, under proxy.worst_case_usd"
            self._notice("dropped_beta", f"a client's betas are not known, and were dropped: {betas}; {fix}")
        if mode == "off" or (reason := runaway(self._request.messages, self._config)) is None:
            return
        reason = payer.scrub(shorten(reason, TITLE_CHARS))
        if not applies(payer, "repeated_calls", reason, has_own_event=True, stops=True):
            return
        payer.alert("stopped", f"task {payer.task_id}: {reason}", ("stop", payer.task_id))
        raise bad_request(f"Tuppence stopped this loop, because {reason}", "runaway_loop")

    def _notice(self, kind: str, text: str) -> None:
        """Once in a conversation. Each says what to change under `proxy`."""
        if not has_notice(self._peers.db, self._payer.task_id, text):
            self._payer.record(ev.Noticed(text))
            self._payer.alert(kind, text, ("config", "proxy", self._catalogue.settings.bases["proxy"]))

    def _explain_cut(self, reply: Reply, bound: Bound) -> None:
        """A client that ends on such a reply cannot say why, since the limit was not its own."""
        limit, asked = bound.output.answer_tokens, self._request.output_tokens
        if reply.stop != "length":
            return
        if self._payer.is_short_of_money:
            self._payer.record(ev.Noticed("a reply was cut short, because its cap could pay for no more"))
        elif limit < min(asked or math.inf, bound.model.max_output_tokens):
            self._notice(
                "cut_reply", f"a reply was cut at {limit:,} tokens; raise proxy.output_tokens for longer ones"
            )

    async def _answer(self) -> tuple[Model, Passthrough | Translation, Reply]:
        while True:
            self._payer.overrides = overrides = named_values.overrides(self._peers.db, time.time())
            if overrides.paused:
                raise paused()
            with suppress(Overridden):
                return await self._first_reply(await self._models(overrides))

    async def _first_reply(self, models: list[Model]) -> tuple[Model, Passthrough | Translation, Reply]:
        """Only a routed request may go on to another model, and only before its reply has begun."""
        payer = self._payer
        for model in models:
            provider = await self._peers.provider(model.endpoint) if model.endpoint else None
            (bound, sender), has_backup = await self._prepare(model, provider), model is not models[-1]
            wanted = UnlessCallerLeft(sender, self._is_gone)
            outcome = await payer.call(bound, wanted, provider or self._peers.local, has_backup)
            if isinstance(outcome, Reply):
                self._explain_cut(outcome, bound)
                return model, sender, outcome
            if self._has_begun or (isinstance(outcome, Failure) and outcome.cause in HOPELESS):
                break
        assert not isinstance(outcome, Reply)
        raise payer.refusal(outcome, model, sender.error)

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
            if fits and (kept.tools or not request.has_tools) and not kept.is_floor:
                return [kept]
        return await self._routed(overrides)

    async def _routed(self, overrides: Overrides) -> list[Model]:
        budget = Reader(self._peers.db).budget(self._config.budget.caps)
        day_used = float(budget.spent_usd / budget.cap_usd) if budget.cap_usd else 1.0
        settings = self._catalogue.settings
        models, reason = await routed(self._request, settings, self._peers.router, day_used, overrides)
        self._payer.record(ev.Decided("routing", f"{models[0].name}, because {reason}"))
        return models

    async def _prepare(
        self, model: Model, provider: HttpProvider | None
    ) -> tuple[Bound, Passthrough | Translation]:
        request, link, local, config = self._request, self._link, self._peers.local, self._config
        sender: Passthrough | Translation
        prices, files = config.proxy.worst_case_usd, []
        try:
            if provider and passes_through(model, request):
                sent, searches, self._dropped_tools = bound_search(request, model, config)
                surcharges = surcharges_of(sent, model, prices, False, searches)
                counted = link.counted if link and link.model == model.name else None
                counted = counted if counted and extends(request, counted) else None
                size, kinds = size_of(request, model, counted), countable(request.api, model, prices)
                files = [kind for kind in new_files(request, counted) if kind in kinds]
                sender = Passthrough(sent, model, provider, config, self._pass_on)
            else:
                surcharges = surcharges_of(request, model, prices, True, None)
                sender = Translation(request, model, provider or local, local, config, self._pass_on)
                size = sender.size
        except SHAPE_ERRORS as error:
            raise bad_request(f"the body does not follow the protocol: {shorten(repr(error), 200)}") from None
        if files and isinstance(sender, Passthrough):
            size = await self._counted_size(sender, model, files[0])
        for kind in self._dropped_tools:
            fix = f"to allow it, state the most that it can add under proxy.worst_case_usd, as `{kind}: 0.25`"
            self._notice("dropped_tool", f"a client's {kind} has no bounded cost, and was left out; {fix}")
        output = output_of(request, model, sender.least_tokens, config)
        return Bound("main", model, size, output, surcharges), sender

    async def _counted_size(self, sender: Passthrough, model: Model, kind: str) -> bounds.Size:
        """A request with a file is sent only once its provider has counted it."""
        try:
            async with asyncio.timeout(FILE_COUNT_TIMEOUT_S):
                tokens = await sender.count_or_fail()
        except TimeoutError:
            tokens = Failure("timeout", "it did not count the request's files in time")
        if isinstance(tokens, Failure):
            raise for_failure(tokens, model, sender.count_error, self._payer.scrub)
        if tokens is None:
            raise unbounded(kind, "Its provider does not count it. Leave it out")
        return bounds.from_count(tokens)

    def _link_to(self, reply: Reply, said: AssistantMessage, model: Model) -> ReplyLink:
        request, usage, items = self._request, reply.bill and reply.bill.usage, len(self._request.items)
        counted = (
            Counted(prefix_digest(request, items), items, usage.prompt + usage.output) if usage else None
        )
        return ReplyLink(request.digest_of(said), self._payer.task_id, request.model, model.name, counted)

    async def _is_gone(self) -> bool:
        return self.abandoned or await self._has_left()

    def _pass_on(self, event: Json) -> None:
        self._has_begun = True
        if not self.abandoned:
            self._emit(event)
