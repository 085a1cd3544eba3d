"""The state that all requests to the compatible endpoints share, and the entry points that the routes call."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from tuppence.agent.ports import LedgerPort, LocalPort
from tuppence.config.settings import Model, Settings
from tuppence.core.errors import TuppenceError
from tuppence.core.messages import Json
from tuppence.features.routing.request import RouterPort
from tuppence.gateway.health_cache import HealthCache
from tuppence.providers.base import Provider
from tuppence.providers.connections import Connections
from tuppence.proxy.allow_list import known_headers
from tuppence.proxy.bounds import size_of
from tuppence.proxy.embeddings import Embedding, EmbeddingRequest
from tuppence.proxy.errors import Refusal, bad_request
from tuppence.proxy.exchange import Exchange
from tuppence.proxy.models import ROUTED, ModelCatalogue, passes_through
from tuppence.proxy.payer import Output, ProxyPeers
from tuppence.proxy.request import SHAPE_ERRORS, ProxyRequest
from tuppence.store import named_values

log = logging.getLogger(__name__)


class Proxy:
    def __init__(
        self,
        settings: Settings,
        db: sqlite3.Connection,
        ledger: LedgerPort,
        router: RouterPort,
        health_cache: HealthCache,
        local: LocalPort,
    ) -> None:
        self.catalogue = ModelCatalogue(settings)
        self._connections = Connections()
        self._peers = ProxyPeers(db, ledger, router, health_cache, local, self._connections.to)
        self._jobs: set[asyncio.Task[None]] = set()

    def reload(self, settings: Settings) -> None:
        self.catalogue = ModelCatalogue(settings)

    async def answer(
        self, request: ProxyRequest | EmbeddingRequest, is_gone: Callable[[], Awaitable[bool]]
    ) -> AsyncIterator[Output]:
        """A whole reply, or a stream's events, or at any point a refusal.

        The exchange outlives a caller that goes away, and reads on for the usage, which is less than the hold.
        """
        outputs: asyncio.Queue[Output | None] = asyncio.Queue()
        given = (self.catalogue, self._peers, outputs.put_nowait, is_gone)
        exchange = (
            Exchange(request, *given) if isinstance(request, ProxyRequest) else Embedding(request, *given)
        )

        async def run() -> None:
            try:
                await exchange.run()
            except Refusal as refusal:
                outputs.put_nowait(refusal)
            except TuppenceError as error:
                outputs.put_nowait(
                    Refusal(error.status, error.type, str(error), retryable=error.status >= 500)
                )
            except Exception:
                log.exception("a request to %s failed", request.api)
                outputs.put_nowait(
                    Refusal(500, TuppenceError.type, "an internal error, which the service has logged")
                )
            finally:
                outputs.put_nowait(None)

        self._jobs.add(job := asyncio.create_task(run()))
        job.add_done_callback(self._jobs.discard)
        try:
            while (output := await outputs.get()) is not None:
                yield output
        finally:
            exchange.abandoned = True

    async def count_tokens(self, request: ProxyRequest) -> Json:
        """By the provider where it counts, which is free, and otherwise an estimate."""
        settings = self.catalogue.settings
        model = (
            next(iter(settings.models.values())) if request.model in ROUTED else self.catalogue.named(request)
        )
        tokens = None
        if (
            request.model not in ROUTED
            and model.endpoint
            and passes_through(model, request)
            and model.traits.count_tokens
            and (
                settings.is_local(model)
                or named_values.overrides(self._peers.db, time.time()).tier != "local"
            )
        ):
            headers, _ = known_headers(request.headers, settings.config.proxy.worst_case_usd)
            tokens = await (await self._connections.to(model.endpoint)).count(
                request.body | {"model": model.id}, headers
            )
        try:
            return {"input_tokens": tokens or size_of(request, model, None).estimate}
        except SHAPE_ERRORS:
            raise bad_request("the body does not follow the protocol") from None

    async def provider_for(self, model: Model) -> Provider:
        return await self._connections.to(model.endpoint) if model.endpoint else self._peers.local

    async def close(self) -> None:
        for job in (jobs := [*self._jobs]):
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
        await self._peers.health_cache.close()
        await self._connections.close()
