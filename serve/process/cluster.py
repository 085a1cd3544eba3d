"""Starting a Ray cluster or joining one, creating the actors, and leaving nothing behind."""

import logging
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayActorError

from tuppence.actors.remote import NAMESPACE, SUPERVISOR, find_actor
from tuppence.actors.settings_socket import SettingsSource
from tuppence.serve.process import cleanup
from tuppence.serve.process.head import Head
from tuppence.serve.process.join import join
from tuppence.service.record import ServedElsewhere


class Cluster:
    def __init__(self, source: SettingsSource, head: Head | None, address: str | None) -> None:
        self.source, self.head = source, head
        context: Any = (
            ray.init(address=self.head.address, namespace=NAMESPACE, logging_level=logging.WARNING)
            if self.head
            else join(str(address))
        )
        self.ray_address: str = context.address_info["gcs_address"]
        self.dashboard_url = f"http://{context.dashboard_url}" if context.dashboard_url else None
        here = _this_node()
        port = here["MetricsExportPort"]
        self.metrics_url = f"http://{here['NodeManagerAddress']}:{port}/metrics" if port else None
        if self.head is None:
            self._clear_remains()

    def has_this_node(self) -> bool:
        return bool(_this_node()["Alive"])

    def leave(self) -> None:
        try:
            if self.head is None:
                cleanup.sweep(self.source.settings.home.path)
        finally:
            ray.shutdown()

    def _clear_remains(self) -> None:
        """This process has the home's lock, so any apps or Supervisor of this home were left by a killed service."""
        home = self.source.settings.home.path
        cleanup.sweep(home)
        if supervisor := find_actor(SUPERVISOR):
            with suppress(RayActorError, TimeoutError):
                if (
                    theirs := ray.get(supervisor.call.remote("home"), timeout=cleanup.SWEEP_TIMEOUT_S)
                ) != home:
                    raise ServedElsewhere(theirs)
            ray.kill(supervisor)


def _this_node() -> dict[str, Any]:
    nodes: list[dict[str, Any]] = ray.nodes()  # type: ignore[no-untyped-call]
    return next(node for node in nodes if node["NodeID"] == ray.get_runtime_context().get_node_id())
