"""The drill's test bed: simulated providers, and a scratch service that knows only those."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from tuppence.drill import tools
from tuppence.drill.config_copy import TOOLS_FILE, DrillConfig, SimulatedModel, drill_config, scratch_config
from tuppence.scratch import Scratch, scratch
from tuppence.testing import Price, Reply, Request, SimulatedProvider

Script: TypeAlias = Callable[[str, Request], Reply]
"""Takes the name of the real provider that the request would have gone to, and the request."""


class Stage:
    def __init__(self, service: Scratch, setup: DrillConfig) -> None:
        self.setup = setup
        self.script: Script = lambda _provider, _request: "Done."
        self.stall_file = service.folder / tools.STALL
        self.client, self.start, self.kill = service.client, service.start, service.kill
        self._folder = service.folder
        self._providers = [service.stack.enter_context(self._provider(each)) for each in setup.models]
        base_urls = {
            simulated.model.name: provider.base_url(simulated.endpoint.api)
            for simulated, provider in zip(setup.models, self._providers, strict=True)
        }
        service.configure(scratch_config(setup, base_urls))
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

    def _provider(self, simulated: SimulatedModel) -> SimulatedProvider:
        name, price = simulated.endpoint.name, Price(**simulated.usd_per_mtok)
        return SimulatedProvider(lambda request: self.script(name, request), price=price)


@contextmanager
def staged(config: Path | None) -> Iterator[Stage]:
    """A stage whose service has yet to be started."""
    with scratch("drill-") as service:
        yield Stage(service, drill_config(config, os.environ, service.folder))
