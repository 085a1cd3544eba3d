"""Deploying the local tier's Serve apps. Serve is imported and started only when one is needed."""

import logging
from collections.abc import Collection
from typing import Any

import ray

from tuppence.actors.engines import VLLM_APP
from tuppence.actors.local import LOCAL_APP, PIPELINE_APP
from tuppence.actors.settings_socket import SettingsSource
from tuppence.serve.engines.vllm_deployer import VllmDeployer
from tuppence.serve.process import cleanup


class Apps:
    """For one thread at a time."""

    def __init__(self, source: SettingsSource, is_joined: bool) -> None:
        self._source = source
        self._is_joined = is_joined
        self._deployer = VllmDeployer(source.settings.vllm) if source.settings.vllm else None
        self._deployed: set[str] = set()
        self._cleaner: Any = None

    def deploy(self, wanted: Collection[str]) -> None:
        """Deploy those that are wanted, and the GPU engine once the cluster has a GPU."""
        if self._deployer and self._deployer.due():
            self._prepare([VLLM_APP])
            self._deployer.deploy()
            wanted = {*wanted, PIPELINE_APP}
        if names := {*wanted} - self._deployed:
            from ray import serve

            self._prepare(names)
            serve.run_many([serve.RunTarget(self._app(name), name, None) for name in names])
            self._deployed |= names

    def _app(self, name: str) -> Any:
        from tuppence.serve.engines.embedded_app import local_app
        from tuppence.serve.engines.pipeline import pipeline_app

        settings = self._source.settings
        return local_app(settings) if name == LOCAL_APP else pipeline_app(settings, self._source.address)

    def _prepare(self, names: Collection[str]) -> None:
        from ray import serve

        logging.getLogger("ray.serve").setLevel(logging.WARNING)
        status = serve.status()
        is_unused = not (status.proxies or status.applications)
        if self._is_joined:  # On a cluster of our own, everything ends with Ray.
            self._cleaner = self._cleaner or cleanup.start_cleaner(self._source.settings.home.path, is_unused)
            ray.get(self._cleaner.note.remote([*names]))
        if is_unused:
            serve.start(proxy_location="Disabled", logging_config={"enable_access_log": False})
