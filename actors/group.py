"""Creating the actors, and replacing any that Ray will not restart."""

from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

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
from tuppence.actors.settings_socket import SettingsSource
from tuppence.actors.shell import Shell
from tuppence.service.config import loop_name

MAX_CONCURRENT_CALLS = 20_000
"""Most calls are long waits: for a task to end, or for a hold's turn."""

CLASSES = {
    API: "tuppence.serve.api.actor:Api",
    LEDGER: "tuppence.actors.ledger:Ledger",
    ROUTER: "tuppence.actors.router:Router",
    BREAKERS: "tuppence.actors.breakers:Breakers",
    RETRY_SEMAPHORE: "tuppence.actors.retry_semaphore:RetrySemaphore",
    TOOLBOX: "tuppence.actors.toolbox:Toolbox",
    COMPRESSOR: "tuppence.actors.compressor:Compressor",
    EVALUATOR: "tuppence.actors.evaluator:Evaluator",
    SUPERVISOR: "tuppence.actors.supervisor:Supervisor",
}
LOOP = "tuppence.actors.loop:Loop"


def actor_classes(loops: int) -> dict[str, str]:
    """By the name of each actor that the service always has."""
    return CLASSES | dict.fromkeys(map(loop_name, range(loops)), LOOP)


class ActorGroup:
    """The actors are owned by the process that creates the group, and end with it."""

    def __init__(self, source: SettingsSource) -> None:
        self._source = source
        self._classes = actor_classes(source.settings.config.server.loops)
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
        classes = self._classes | dict.fromkeys(self.spare_loops, LOOP)
        for name in self._handles.keys() - classes.keys():
            ray.kill(self._handles.pop(name))
        # On this node, which has the database, the workspaces and the operator's tools.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        for name, path in classes.items():
            if find_actor(name) is None:
                # A subclass, so that Ray's dashboard shows the real class's name.
                actor: Any = ray.remote(type(path.rpartition(":")[2], (Shell,), {}))
                self._handles[name] = actor.options(
                    name=name,
                    namespace=NAMESPACE,
                    num_cpus=0,
                    max_restarts=-1,
                    enable_task_events=False,  # The dashboard's record of a call often costs more than the call.
                    max_concurrency=MAX_CONCURRENT_CALLS,
                    scheduling_strategy=here,
                ).remote(path, self._source.address)

    def wait_until_ready(self, timeout_s: float) -> None:
        ray.get([handle.ready.remote() for handle in self._handles.values()], timeout=timeout_s)

    def reload(self, timeout_s: float) -> None:
        """Have the actors fetch the new settings. One that dies meanwhile gets them when it restarts."""
        calls = [handle.reload.remote() for handle in self._handles.values()]
        for call in calls:
            with suppress(RayActorError):
                ray.get(call, timeout=timeout_s)
