"""The Serve app that runs generate-score-repair for the GPU engine and for the user's own servers.

It stays on the service's node, which has the operator's Python checks and can reach those servers.
"""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from ray import serve

from tuppence.actors.engines import EngineMonitor
from tuppence.actors.environment import restore_user_home
from tuppence.actors.remote import on_this_node
from tuppence.actors.settings_socket import latest
from tuppence.checks.custom import load_checks
from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Failure, OnProgress, Progress, Prompt, Reply, Sampling
from tuppence.local.engine import Engine
from tuppence.local.job import Job, Refined
from tuppence.local.refine import refine
from tuppence.providers.client import HttpProvider
from tuppence.serve.engines.queues import EngineQueue, ReplicaSender, ServerQueue, VllmQueue
from tuppence.serve.engines.relay import relay
from tuppence.serve.engines.server_engine import ServerEngine


class Pipeline:
    """Keeps no state that matters, so any call may be repeated. Each yields progress, and then its outcome."""

    def __init__(self, address: Path) -> None:
        restore_user_home()
        settings = latest(address)
        self._custom = load_checks(settings.config.refine.python, settings.worker)
        self._queues = {model.name: _queue_for(model, settings) for model in piped_models(settings)}

    async def complete(
        self, name: str, prompt: Prompt, max_output_tokens: int, sampling: Sampling
    ) -> AsyncIterator[Progress | Reply | Failure]:
        async def work(engine: Engine, on_progress: OnProgress) -> Reply | Failure:
            return await engine.complete(prompt, max_output_tokens, on_progress, sampling)

        async for item in relay(partial(self._queues[name].run, work)):
            yield item

    async def refine(self, name: str, job: Job) -> AsyncIterator[Progress | Refined | Failure]:
        async def work(engine: Engine, on_progress: OnProgress) -> Refined | Failure:
            return await refine(engine, job, self._custom, on_progress)

        async for item in relay(partial(self._queues[name].run, work)):
            yield item


def piped_models(settings: Settings) -> list[Model]:
    """The models that this app serves: vLLM, and the free servers in the local tier."""
    return [
        model
        for model in settings.models.values()
        if (
            model.price.is_free and model.name in settings.tiers["local"]
            if model.endpoint
            else not model.is_floor
        )
    ]


def _queue_for(model: Model, settings: Settings) -> EngineQueue:
    config = settings.config
    # With no other model to fall back on, tasks queue up to the Supervisor's limit on running tasks.
    alone = all(other.is_floor or other is model for other in settings.models.values())
    max_queued = config.server.max_running if alone else config.vllm.max_queued
    limit_s = config.loop.attempt_limit_s
    if model.endpoint:
        return ServerQueue(ServerEngine(model, HttpProvider(model.endpoint), limit_s), max_queued)
    assert settings.vllm is not None
    return VllmQueue(
        model, settings.vllm, EngineMonitor(config.vllm).state, ReplicaSender().send, max_queued, limit_s
    )


def pipeline_app(settings: Settings, address: Path) -> serve.Application:
    deployment: Any = serve.deployment(
        Pipeline,
        ray_actor_options=on_this_node(),
        # More than can ever arrive, so that the queues refuse a task, and Serve never holds one back.
        max_ongoing_requests=2 * settings.config.server.max_running,
        graceful_shutdown_timeout_s=1,
        graceful_shutdown_wait_loop_s=0.1,
        health_check_period_s=2,
    )
    application: serve.Application = deployment.bind(address)
    return application
