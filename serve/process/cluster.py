"""Ray and Serve: starting a cluster or joining one, deploying the apps, and leaving nothing behind."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayActorError

from tuppence.actors.engines import VLLM_APP
from tuppence.actors.group import ActorGroup
from tuppence.actors.local import LOCAL_APP, PIPELINE_APP
from tuppence.actors.remote import NAMESPACE, SUPERVISOR, find_actor
from tuppence.actors.settings_socket import SettingsSource
from tuppence.config.loader import config_error
from tuppence.config.settings import Settings
from tuppence.local.embedded.config import EMBEDDED
from tuppence.serve.api.app import API_APP, api_app
from tuppence.serve.engines.embedded_app import local_app
from tuppence.serve.engines.pipeline import piped_models, pipeline_app
from tuppence.serve.engines.vllm_deployer import VllmDeployer
from tuppence.serve.process import cleanup
from tuppence.serve.process.join import join
from tuppence.service.ports import port_problem

OBJECT_STORE_BYTES = 200 * 2**20
"""Only small messages pass between the actors."""
READY_TIMEOUT_S = 180


class Cluster:
    def __init__(self, source: SettingsSource, address: str | None) -> None:
        self._source = source
        self._settings = settings = source.settings
        self._address = address
        self._cleaner: Any = None
        self._deployer = VllmDeployer(settings.vllm) if settings.vllm else None
        self._session: Path | None = None
        self.actors = ActorGroup(source)
        self.ray_address = ""
        self.dashboard_url: str | None = None
        self.metrics_url: str | None = None

    def connect(self) -> None:
        logging.getLogger("ray.serve").setLevel(logging.WARNING)
        context = self._start() if self._address is None else join(self._address)
        self.ray_address = context.address_info["gcs_address"]
        self.dashboard_url = f"http://{context.dashboard_url}" if context.dashboard_url else None
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        here = next(node for node in nodes if node["NodeID"] == ray.get_runtime_context().get_node_id())
        if port := here["MetricsExportPort"]:
            self.metrics_url = f"http://{here['NodeManagerAddress']}:{port}/metrics"
        if self._address is None:
            self._session = Path(context.address_info["session_dir"])
            return
        # This process has the home's lock, so any apps or Supervisor of this home were left by a killed service.
        cleanup.sweep(self._settings.home.path)
        if supervisor := find_actor(SUPERVISOR):
            ray.kill(supervisor)

    def deploy(self) -> None:
        settings, server = self._settings, self._settings.config.server
        owns_serve = self._address is None or not serve.status().proxies
        if owns_serve:
            self._check_port()
        elif port_problem(server.host, server.port) is None:
            problem = "Serve was already running on this cluster, on another port; set it to that one"
            raise config_error(settings.path, f"server.port: {problem}")
        if self._address is not None:
            # On a cluster of our own, everything ends with Ray.
            self._cleaner = cleanup.start_cleaner(settings.home.path, owns_serve)
        self.actors.ensure_running()
        if owns_serve:
            serve.start(
                proxy_location="HeadOnly",
                http_options={"host": server.host, "port": server.port},
                logging_config={"enable_access_log": False},
            )
        targets = [serve.RunTarget(api_app(settings, self._source.address), API_APP, "/")]
        if EMBEDDED in settings.models:
            targets.append(serve.RunTarget(local_app(settings), LOCAL_APP, None))
        if piped_models(settings):
            targets.append(serve.RunTarget(pipeline_app(settings, self._source.address), PIPELINE_APP, None))
        self._register_for_cleanup([target.name for target in targets])
        serve.run_many(targets)
        self.actors.wait_until_ready(READY_TIMEOUT_S)

    def reload(self, settings: Settings) -> None:
        self._source.settings = settings
        self.actors.reload(READY_TIMEOUT_S)
        with suppress(RayActorError):
            serve.get_app_handle(API_APP).reload.remote().result(timeout_s=READY_TIMEOUT_S)

    def deploy_engine_if_due(self) -> None:
        if self._deployer and self._deployer.due():
            self._register_for_cleanup([VLLM_APP])
            self._deployer.deploy()

    def leave(self) -> None:
        try:
            if self._cleaner is not None and ray.is_initialized():
                cleanup.sweep(self._settings.home.path)
        finally:
            ray.shutdown()

    def remove_logs(self) -> None:
        if self._session:
            shutil.rmtree(self._session, ignore_errors=True)

    def _start(self) -> Any:
        self._check_port()
        server = self._settings.config.server
        dashboard, metrics = (
            port if port_problem("127.0.0.1", port) is None else None
            for port in (server.dashboard_port, server.metrics_port)
        )
        return ray.init(
            address="local",
            namespace=NAMESPACE,
            logging_level=logging.WARNING,
            include_dashboard=True,
            dashboard_port=dashboard or 0,
            _metrics_export_port=metrics,
            object_store_memory=OBJECT_STORE_BYTES,
        )

    def _register_for_cleanup(self, apps: list[str]) -> None:
        if self._cleaner is not None:
            ray.get(self._cleaner.note.remote(apps))

    def _check_port(self) -> None:
        server = self._settings.config.server
        if problem := port_problem(server.host, server.port):
            fix = "free it, or set another in the config"
            raise config_error(
                self._settings.path, f"server.port: {server.host}:{server.port}: {problem}; {fix}"
            )
