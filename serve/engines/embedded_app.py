"""The Serve app for the embedded engine. It has no replica, and so no model in memory, until it is needed."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from pathlib import Path

from ray import serve

from tuppence.actors.environment import restore_user_home
from tuppence.actors.remote import on_this_node
from tuppence.checks.custom import load_checks
from tuppence.config.home import Home
from tuppence.config.settings import Settings
from tuppence.core.calls import Failure, Progress, Prompt, Reply, Sampling
from tuppence.local.embedded.config import EMBEDDED, EmbeddedConfig
from tuppence.local.embedded.engine import EmbeddedEngine
from tuppence.local.job import Job, Refined
from tuppence.local.refine import refine
from tuppence.serve.engines.relay import relay


class EmbeddedModel:
    """Keeps no state that matters, so any call may be repeated. Each yields progress, and then its outcome."""

    def __init__(
        self,
        model: str,
        sentence_model: str | None,
        config: EmbeddedConfig,
        checks: Sequence[Path],
        worker: Path | None,
        home: Home,
    ) -> None:
        restore_user_home()
        self._custom = load_checks(checks, worker)
        self._engine = EmbeddedEngine(
            model,
            quantize=config.quantize,
            context_tokens=config.context_tokens,
            cache_dir=home.models,
            sentence_model=sentence_model,
        )

    async def complete(
        self, name: str, prompt: Prompt, max_output_tokens: int, sampling: Sampling
    ) -> AsyncIterator[Progress | Reply | Failure]:
        async for item in relay(partial(self._engine.complete, prompt, max_output_tokens, sampling=sampling)):
            yield item

    async def refine(self, name: str, job: Job) -> AsyncIterator[Progress | Refined | Failure]:
        async for item in relay(partial(refine, self._engine, job, self._custom)):
            yield item


def local_app(settings: Settings) -> serve.Application:
    config = settings.config.embedded
    deployment = serve.deployment(
        EmbeddedModel,
        ray_actor_options=on_this_node(),
        max_ongoing_requests=settings.config.server.max_running,
        autoscaling_config={
            "min_replicas": 0,
            "initial_replicas": 0,
            "max_replicas": 1,
            "upscale_delay_s": 0,
            "downscale_delay_s": config.idle_unload_s,
        },
        graceful_shutdown_timeout_s=1,
        graceful_shutdown_wait_loop_s=0.1,
    )
    return deployment.bind(
        settings.models[EMBEDDED].id,
        settings.config.search.model,
        config,
        settings.config.refine.python,
        settings.worker,
        settings.home,
    )
