"""Creating the actors, and replacing any that Ray will not restart."""

import asyncio
import gc
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tuppence.actors.breakers import Breakers
from tuppence.actors.compressor import Compressor
from tuppence.actors.evaluator import Evaluator
from tuppence.actors.ledger import Ledger
from tuppence.actors.loop import Loop
from tuppence.actors.remote import (
    API,
    BREAKERS,
    COMPRESSOR,
    EVALUATOR,
    LEDGER,
    NAMESPACE,
    RETRY_SEMAPHORE,
    ROUTER,
    SUPERVISOR,
    TOOLBOX,
    find_actor,
)
from tuppence.actors.retry_semaphore import RetrySemaphore
from tuppence.actors.router import Router
from tuppence.actors.settings_socket import SettingsSource, latest
from tuppence.actors.supervisor import Supervisor
from tuppence.actors.toolbox import Toolbox
from tuppence.service.config import loop_name
from tuppence.service.logs import log_to_stderr

MAX_CONCURRENT_CALLS = 20_000
"""Most calls are long waits: for a task to end, or for a hold's turn."""


class ActorGroup:
    """The actors are owned by the process that creates the group, and end with it."""

    def __init__(self, source: SettingsSource, api: type) -> None:
        self._source = source
        self._classes: dict[str, type] = {
            API: api,
            LEDGER: Ledger,
            ROUTER: Router,
            BREAKERS: Breakers,
            RETRY_SEMAPHORE: RetrySemaphore,
            TOOLBOX: Toolbox,
            COMPRESSOR: Compressor,
            EVALUATOR: Evaluator,
            SUPERVISOR: Supervisor,
            **dict.fromkeys(map(loop_name, range(source.settings.config.server.loops)), Loop),
        }
        self._handles: dict[str, Any] = {}
        self.spare_loops: list[str] = []

    @property
    def names(self) -> list[str]:
        return [*self._handles]

    def restart(self, name: str) -> None:
        if handle := self._handles.get(name):
            ray.kill(handle, no_restart=False)

    def ensure_running(self) -> None:
        """Create each actor that does not exist, and end the spare loops that are no longer wanted."""
        classes = self._classes | dict.fromkeys(self.spare_loops, Loop)
        for name in self._handles.keys() - classes.keys():
            ray.kill(self._handles.pop(name))
        # On this node, which has the database, the workspaces and the operator's tools.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        for name, cls in classes.items():
            if find_actor(name) is None:
                actor: Any = ray.remote(_with_latest_settings(cls))
                self._handles[name] = actor.options(
                    name=name,
                    namespace=NAMESPACE,
                    num_cpus=0,
                    max_restarts=-1,
                    enable_task_events=False,  # The dashboard's record of a call often costs more than the call.
                    max_concurrency=MAX_CONCURRENT_CALLS,
                    scheduling_strategy=here,
                ).remote(self._source.address)

    def wait_until_ready(self, timeout_s: float) -> None:
        ray.get([handle.ready.remote() for handle in self._handles.values()], timeout=timeout_s)

    def reload(self, timeout_s: float) -> None:
        """Have the actors fetch the new settings. One that dies meanwhile gets them when it restarts."""
        calls = [handle.reload.remote() for handle in self._handles.values() if hasattr(handle, "reload")]
        for call in calls:
            with suppress(RayActorError):
                ray.get(call, timeout=timeout_s)


def _with_latest_settings(cls: Any) -> type:
    """A subclass that takes the settings socket's address in place of the settings."""

    def start(self: Any, address: Path) -> None:
        log_to_stderr()
        self.settings_address = address
        cls.__init__(self, latest(address))
        gc.freeze()  # Garbage collection then skips the imported libraries.

    async def reload(self: Any) -> None:
        await cls.reload(self, await asyncio.to_thread(latest, self.settings_address))

    async def ready(self: Any) -> None:
        """Answered once the constructor has run."""

    methods = {"__init__": start, "__doc__": cls.__doc__, "ready": ready} | (
        {"reload": reload} if hasattr(cls, "reload") else {}
    )
    return type(cls.__name__, (cls,), methods)
