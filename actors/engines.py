"""Reads the GPU engine's state from Ray and Serve, and caches it briefly."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import ray

from tuppence.config.gpu.config import VllmConfig

APP_PREFIX = "tuppence-"
VLLM_APP = "tuppence-vllm"
FRESH_S = 1.0

Phase: TypeAlias = Literal["no_gpu", "absent", "loading", "asleep", "ready", "failed"]
"""`absent`: there is a GPU, and the service is about to deploy on it. `asleep`: scaled to no replicas."""


@dataclass(frozen=True, slots=True)
class EngineState:
    phase: Phase
    replicas: int = 0
    """Running replicas."""
    nodes: frozenset[str] = frozenset()
    """The nodes that could hold a replica."""
    detail: str = ""

    @property
    def is_down(self) -> bool:
        return self.phase in ("no_gpu", "failed")

    @property
    def is_loading(self) -> bool:
        return self.phase in ("absent", "loading")


def read_engine_state(config: VllmConfig) -> EngineState:
    resource = config.device.upper()
    cluster = ray.nodes()  # type: ignore[no-untyped-call]
    nodes = frozenset(n["NodeID"] for n in cluster if n["Alive"] and n["Resources"].get(resource, 0) >= 1)
    if not nodes:
        return EngineState("no_gpu", detail="the cluster has no GPU")
    # Serve takes a second or more to import, and a cluster without a GPU never needs it here.
    from ray import serve

    app = serve.status().applications.get(VLLM_APP)
    if app is None or app.status == "DELETING":
        return EngineState("absent", nodes=nodes)
    deployments = app.deployments.values()
    if running := sum(
        count for each in deployments for state, count in each.replica_states.items() if state == "RUNNING"
    ):
        return EngineState("ready", running, nodes)
    messages = [each.message for each in deployments if each.message] or [app.message]
    # Serve goes on retrying a replica that has stopped loading, and says so only in its message.
    if app.status == "DEPLOY_FAILED" or "failed to start" in messages[0]:
        return EngineState("failed", nodes=nodes, detail=f"vLLM did not start: {_last_line(messages[0])}")
    idle = app.status == "RUNNING" and not any(each.replica_states for each in deployments)
    return EngineState("asleep" if idle else "loading", nodes=nodes)


def local_replicas() -> list[dict[str, Any]]:
    from ray import serve

    return [
        {
            "name": f"{app_name}: {name}",
            "status": deployment.status.value.lower(),
            "running": sum(count for state, count in deployment.replica_states.items() if state == "RUNNING"),
            "message": deployment.message,
        }
        for app_name, app in sorted(serve.status().applications.items())
        if app_name.startswith(APP_PREFIX)
        for name, deployment in app.deployments.items()
    ]


def _last_line(message: str) -> str:
    """A traceback's last line names the cause."""
    return message.strip().rpartition("\n")[2][:400]


class EngineMonitor:
    """Caches the engine's state for `FRESH_S`, so that many callers share one query."""

    def __init__(self, config: VllmConfig) -> None:
        self._config = config
        self._lock = asyncio.Lock()
        self._state = EngineState("absent")
        self._stale_at = 0.0

    async def state(self) -> EngineState:
        async with self._lock:
            if time.monotonic() >= self._stale_at:
                # Replicas go on serving while Serve's controller restarts, so keep the last state.
                with suppress(ray.exceptions.RayError):
                    self._state = await asyncio.to_thread(read_engine_state, self._config)
                self._stale_at = time.monotonic() + FRESH_S
            return self._state
