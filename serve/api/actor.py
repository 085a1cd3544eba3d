"""The Api actor: the HTTP server, and its links to the other actors."""

import asyncio
import os
import socket
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import uvicorn
from pydantic.warnings import UnsupportedFieldAttributeWarning

from tuppence.actors.engines import local_replicas
from tuppence.actors.group import actor_classes
from tuppence.actors.ledger import LedgerLink
from tuppence.actors.local import LocalLink
from tuppence.actors.remote import (
    API,
    BREAKERS,
    LEDGER,
    RETRY_SEMAPHORE,
    ROUTER,
    SUPERVISOR,
    TOOLBOX,
    RollCall,
    remote,
)
from tuppence.actors.settings_socket import LISTENER, shared_file
from tuppence.actors.supervisor import Supervisor
from tuppence.agent.ports import LoopPort
from tuppence.config.settings import Settings
from tuppence.console.views import Replicas
from tuppence.features.routing.router import RouterService
from tuppence.gateway.breakers import BreakersService
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.retry_semaphore import RetrySemaphoreService
from tuppence.ledger.service import LedgerService
from tuppence.proxy.host import Proxy
from tuppence.serve.api.app import build_app
from tuppence.serve.api.backend import Backend
from tuppence.serve.api.connections import Connection
from tuppence.serve.api.events import EventStreams
from tuppence.service.config import loop_name
from tuppence.store.database import open_for_reading
from tuppence.store.reader import Reader
from tuppence.toolbox.service import ToolboxService
from tuppence.webhooks.routes import apply_limits

MAX_OPEN_REQUESTS = 10_000
KEEP_ALIVE_S = 90


class Api:
    """Serves HTTP on the actor's own event loop, so an actor that answers calls also answers requests.

    It keeps no state. After a crash, the calls that it had passed on are presumed spent.
    """

    settings_address: Path

    def __init__(self, settings: Settings) -> None:
        # FastAPI hides this warning about its own use of pydantic, except for models that are built late, as ours are.
        warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
        self._app = build_app(_backend(settings))
        config = uvicorn.Config(
            self._app,
            http=Connection,
            ws="none",
            lifespan="on",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_OPEN_REQUESTS,
            timeout_keep_alive=KEEP_ALIVE_S,
        )
        # The service's process keeps it open, so a request that comes while this actor restarts only waits.
        listener = socket.socket(fileno=shared_file(self.settings_address, LISTENER))
        self._serving = asyncio.create_task(uvicorn.Server(config).serve([listener]))
        self._serving.add_done_callback(lambda _: os._exit(1))  # Ray then restarts the actor.

    async def reload(self, settings: Settings) -> None:
        self._app.state.backend = replace(self._app.state.backend, settings=settings)
        self._app.state.backend.proxy.reload(settings)
        await apply_limits(self._app.state.backend)


def _backend(settings: Settings) -> Backend:
    db = open_for_reading(settings.home.database)
    reader, ledger = Reader(db), remote(LedgerService, LEDGER)
    breakers = remote(BreakersService, BREAKERS)
    semaphore = remote(RetrySemaphoreService, RETRY_SEMAPHORE)
    router = remote(RouterService, ROUTER)
    return Backend(
        settings,
        db,
        reader,
        ledger,
        remote(Supervisor, SUPERVISOR),
        EventStreams(reader, ledger, cache(lambda name: remote(LoopPort, name))),
        breakers,
        semaphore,
        router,
        remote(ToolboxService, TOOLBOX),
        remote(LoopPort, loop_name(0)),
        Proxy(settings, db, LedgerLink(), router, HealthCache(breakers, semaphore), LocalLink()),
        lambda: [Replicas(**each) for each in local_replicas()],
        partial(
            RollCall().silent, [name for name in actor_classes(settings.config.server.loops) if name != API]
        ),
    )
