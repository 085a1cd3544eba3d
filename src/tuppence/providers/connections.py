"""One client for each endpoint, made when it is first needed."""

import asyncio

from tuppence.config.settings import Endpoint
from tuppence.providers.client import HttpProvider


class Connections:
    def __init__(self) -> None:
        self._providers: dict[Endpoint, HttpProvider] = {}
        self._connecting = asyncio.Lock()

    async def to(self, endpoint: Endpoint) -> HttpProvider:
        if endpoint not in self._providers:
            async with self._connecting:
                if endpoint not in self._providers:
                    # In a thread, since an SDK takes seconds to import.
                    self._providers[endpoint] = await asyncio.to_thread(HttpProvider, endpoint)
        return self._providers[endpoint]

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._providers.values()), return_exceptions=True)
