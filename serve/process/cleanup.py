"""Removing the service's apps from a cluster that it joined, even after `kill -9`.

Serve's apps outlive the process that deployed them, and the GPU engine would go on holding its cards.
"""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tuppence.actors.remote import NAMESPACE, find_actor
from tuppence.service.record import Record, ServedElsewhere

CLEANER_NAME = "AppCleaner"
POLL_S = 0.5
SWEEP_TIMEOUT_S = 50


class AppCleaner:
    """A detached actor that removes the apps when the service ends, and then exits. Any call may be repeated."""

    def __init__(self, service: Record, home: Path, owns_serve: bool) -> None:
        self._service = service
        self._home = home
        self._owns_serve = owns_serve
        self._apps: set[str] = set()
        self._sweeping = asyncio.Lock()

    async def note(self, apps: list[str]) -> None:
        """Register apps for removal. Call this before deploying them."""
        self._apps.update(apps)

    async def watch(self) -> None:
        while self._service.process():  # noqa: ASYNC110, as it is another process
            await asyncio.sleep(POLL_S)
        await self.sweep(self._home)

    async def sweep(self, home: Path) -> Path:
        """Remove the apps and exit. If the service is alive and has another home, return that home instead."""
        if home == self._home or not self._service.process():
            async with self._sweeping:
                try:
                    await asyncio.to_thread(_remove, self._apps, self._owns_serve)
                finally:
                    ray.kill(ray.get_runtime_context().current_actor)
            await asyncio.Event().wait()
        return self._home


def _remove(apps: set[str], owns_serve: bool) -> None:
    from ray import serve

    present = serve.status().applications.keys()
    if owns_serve and present <= apps:
        serve.shutdown()  # type: ignore[no-untyped-call]
    else:
        for name in apps & present:
            serve.delete(name)


def start_cleaner(home: Path, owns_serve: bool) -> Any:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor: Any = ray.remote(AppCleaner)
    cleaner = actor.options(
        name=CLEANER_NAME, namespace=NAMESPACE, lifetime="detached", num_cpus=0, scheduling_strategy=here
    ).remote(Record.of_this_process(), home, owns_serve)
    cleaner.watch.remote()
    return cleaner


def sweep(home: Path) -> None:
    """Have the cluster's AppCleaner, if there is one, remove the apps now, and wait until it has exited."""
    if (cleaner := find_actor(CLEANER_NAME)) is None:
        return
    with suppress(RayActorError, TimeoutError):
        raise ServedElsewhere(ray.get(cleaner.sweep.remote(home), timeout=SWEEP_TIMEOUT_S))
    ray.kill(cleaner)
