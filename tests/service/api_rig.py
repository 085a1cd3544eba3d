"""The HTTP API over the in-process rig."""

from functools import lru_cache

import httpx2

from tuppence.serve.api.app import build_app
from tuppence.serve.api.backend import Backend
from tuppence.serve.api.events import EventStreams
from tuppence.store.database import open_for_reading


def app_for(rig):
    return _app(rig, rig.dispatcher)


@lru_cache(maxsize=1)
def _app(rig, _boot):
    """Building it takes far longer than a request."""
    backend = Backend(
        settings=rig.settings,
        db=open_for_reading(rig.home.database),
        reader=rig.reader,
        ledger=rig.ledger_service,
        supervisor=rig.dispatcher,
        events=EventStreams(rig.reader, rig.ledger_service, lambda name: rig.hosts[name]),
        breakers=rig.breakers,
        semaphore=rig.semaphore,
        router=rig.router,
        toolbox=rig.toolbox,
        loop=rig.host,
        proxy=rig.proxy,
    )
    return build_app(backend)


def http_for(rig):
    """A client with the operator's token."""
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(app_for(rig)),
        base_url="http://127.0.0.1",
        headers={"Authorization": f"Bearer {rig.home.token()}"},
    )
