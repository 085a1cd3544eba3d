"""The HTTP API over the in-process rig."""

import httpx2

from tuppence.serve.api.app import build_app
from tuppence.serve.api.backend import Backend
from tuppence.serve.api.events import EventStreams
from tuppence.store.database import open_for_reading


def http_for(rig):
    """A client with the operator's token."""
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
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(build_app(backend)),
        base_url="http://127.0.0.1",
        headers={"Authorization": f"Bearer {rig.home.token()}"},
    )
