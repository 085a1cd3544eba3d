"""Where a drill is played: simulated providers, and a scratch service that knows only those."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

from tuppence.drill import tools
from tuppence.drill.config_copy import TOOLS_FILE, DrillConfig, SimulatedModel, cast_of, copy_of
from tuppence.scratch import Scratch, scratch
from tuppence.testing import Price, Reply, Request, SimulatedProvider


class Script(Protocol):
    def __call__(self, provider: str, request: Request, /) -> Reply:
        """`provider` is the real one that the request would have gone to."""


class Stage:
    def __init__(self, service: Scratch, cast: DrillConfig) -> None:
        self.cast = cast
        self.script: Script = lambda _provider, _request: "Done."
        self.hold = service.folder / tools.HOLD
        self.client, self.start, self.kill = service.client, service.start, service.kill
        self._folder = service.folder
        self._providers = [service.stack.enter_context(self._provider(each)) for each in cast.stand_ins]
        base_urls = {
            stand_in.model.name: provider.base_url(stand_in.endpoint.api)
            for stand_in, provider in zip(cast.stand_ins, self._providers, strict=True)
        }
        service.configure(copy_of(cast, base_urls))
        shutil.copyfile(tools.__file__, self._folder / TOOLS_FILE)

    @property
    def requests(self) -> list[Request]:
        return [request for provider in self._providers for request in provider.requests]

    @property
    def effects(self) -> list[str]:
        log = self._folder / tools.EFFECTS
        return log.read_text().splitlines() if log.exists() else []

    def clear(self) -> None:
        """Between scenes only the money spent carries over: no open breaker, degraded profile or warm cache."""
        self.client.override(reset=True)
        (self._folder / tools.EFFECTS).unlink(missing_ok=True)
        for provider in self._providers:
            provider.reset()

    def _provider(self, stand_in: SimulatedModel) -> SimulatedProvider:
        respond = partial(self._respond, stand_in.endpoint.name)
        return SimulatedProvider(respond, price=Price(**stand_in.usd_per_mtok))

    def _respond(self, provider: str, request: Request) -> Reply:
        return self.script(provider, request)


@contextmanager
def staged(config: Path | None) -> Iterator[Stage]:
    """A stage whose service has yet to be started."""
    with scratch("drill-") as service:
        yield Stage(service, cast_of(config, os.environ, service.folder))
