"""The Serve app for the GPU engine: one replica a card, as many as the load needs."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol, TypeAlias

import ray
from ray import serve

from tuppence.actors.environment import restore_user_home
from tuppence.config.gpu.cards import local_cards
from tuppence.config.gpu.config import VllmConfig
from tuppence.config.gpu.memory_plan import Sizing, size, size_for_this_machine
from tuppence.config.loader import default_config, merge
from tuppence.core.messages import Json
from tuppence.serve.engines.vllm_server import VllmServer

DEPLOYMENT = "Vllm"
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # A replica's processes share one machine, so they need no outward address.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    # Ray numbers cards as nvidia-smi does. CUDA would put the fastest first.
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    # That sampler is compiled at the start, by whatever CUDA toolkit is found, however old.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
    # Ray's hour for a start includes the download.
    "RAYLLM_ENGINE_START_TIMEOUT_S": "86400",
    # As `ray.serve.llm` runs its own replicas.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
}
_GUARD = "exec 3<&0; (trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) &"

Events: TypeAlias = list[tuple[int, Json | None]]
"""Chat Completions chunks, each with its request's place in the batch. None ends that request."""


class ReplicaServer(Protocol):
    """What a replica runs. It is made from a `Sizing`."""

    async def start(self) -> None: ...

    async def check_health(self) -> None:
        """Raise if the replica should be replaced."""

    def chat(self, body: Json) -> AsyncIterator[Json]:
        """The chunks of one streamed Chat Completions request. An error is a chunk with `error`."""


class VllmReplica:
    """Keeps no state, so any call may be repeated. Its processes end with it, however it ends."""

    async def __init__(self, sizing: Sizing) -> None:  # type: ignore[misc]
        restore_user_home()
        # So that a child process which uses Ray finds this cluster, and does not start another.
        os.environ["RAY_ADDRESS"] = ray.get_runtime_context().gcs_address
        self._guard_pipe = _tie_processes_to_this_one()
        if sizing.memory and (cards := local_cards()):
            # The service may have sized it for another machine's card. Better to hear so before the download.
            fixed = {"model": sizing.model, "context_tokens": sizing.context_tokens}
            size(sizing.config.model_copy(update=fixed), max(card.memory_gib for card in cards))
        named = sizing.config.server_class
        self._server: ReplicaServer = resolve_name(named)(sizing) if named else VllmServer(sizing)
        await self._server.start()

    async def check_health(self) -> None:
        await self._server.check_health()

    async def generate(self, bodies: list[Json]) -> AsyncIterator[Events]:
        """One call for a whole batch, so that it reaches one engine and shares that engine's prefix cache."""
        queue: asyncio.Queue[tuple[int, Json | None]] = asyncio.Queue()
        tasks = [asyncio.create_task(self._relay(index, body, queue)) for index, body in enumerate(bodies)]
        running = len(tasks)
        try:
            while running:
                events = [await queue.get()]
                events += [queue.get_nowait() for _ in range(queue.qsize())]
                running -= sum(event is None for _, event in events)
                yield events
        finally:
            for task in tasks:
                task.cancel()

    async def _relay(self, index: int, body: Json, queue: asyncio.Queue[tuple[int, Json | None]]) -> None:
        try:
            async for event in self._server.chat(body):
                queue.put_nowait((index, event))
        except Exception as error:
            # As text: the caller may not have vLLM's exception classes.
            queue.put_nowait((index, {"error": {"code": 500, "message": f"{type(error).__name__}: {error}"}}))
        finally:
            queue.put_nowait((index, None))


def _tie_processes_to_this_one() -> object:
    """Kill this process group once the returned pipe closes.

    A busy vLLM worker outlives its parent, and keeps the card's memory. The guard is an orphan, because Ray
    kills an exiting worker's own children, and with them would kill the guard before the grandchildren.
    A forked child would keep the pipe open, but inside an actor vLLM always spawns.
    """
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE)
    guard.wait()
    return guard.stdin


def vllm_app(sizing: Sizing) -> serve.Application:
    """A replica for which there is no free GPU stays pending, and starts when one joins."""
    config = sizing.config
    deployment: Any = serve.deployment(
        VllmReplica,
        name=DEPLOYMENT,
        ray_actor_options={
            "num_cpus": 0,
            "num_gpus": int(config.device == "gpu"),
            "runtime_env": {"env_vars": ENVIRONMENT},
        },
        # Outside a placement group, `ray.serve.llm` would ask for one of its own.
        placement_group_bundles=[{config.device.upper(): 1}],
        placement_group_strategy="STRICT_PACK",
        max_ongoing_requests=sizing.max_sequences,
        autoscaling_config={
            "min_replicas": config.min_replicas,
            "initial_replicas": max(1, config.min_replicas),
            "max_replicas": config.max_replicas,
            "target_ongoing_requests": sizing.tasks_per_replica,
            "upscale_delay_s": config.upscale_s,
            "downscale_delay_s": config.downscale_s,
            "metrics_interval_s": min(config.upscale_s, 10) / 2,
            "look_back_period_s": min(config.upscale_s, 30),
        },
        max_constructor_retry_count=2,
        health_check_period_s=5,
        health_check_timeout_s=30,
        graceful_shutdown_timeout_s=10,
        graceful_shutdown_wait_loop_s=0.1,
    )
    application: serve.Application = deployment.bind(sizing)
    return application


def build(args: Json) -> serve.Application:
    """For `serve deploy`. The arguments are the keys of a config's `vllm` section."""
    config = VllmConfig.model_validate(merge(default_config()["vllm"], args))
    return vllm_app(size_for_this_machine(config, Path.cwd()))
