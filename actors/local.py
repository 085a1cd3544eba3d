"""A provider that calls the local tier's Serve apps."""

import asyncio
import logging
import time
from typing import Any, TypeVar

from ray.exceptions import RayError

from tuppence.actors.remote import SUPERVISOR, remote
from tuppence.actors.supervisor import Supervisor
from tuppence.core.calls import GREEDY, Failure, Loading, OnProgress, Reply, TextDelta
from tuppence.local.embedded.config import EMBEDDED
from tuppence.local.job import Job, Refined
from tuppence.providers.base import Attempt

T = TypeVar("T")

LOCAL_APP = "tuppence-local"
PIPELINE_APP = "tuppence-pipeline"
DEPLOY_S = 120
LOOKUP_PAUSE_S = 0.25


class LocalLink:
    """Each call is one Serve call. A replica or a node that is lost meanwhile gives a `Failure`."""

    def __init__(self) -> None:
        self._handles: dict[str, Any] = {}
        self._lookup_lock = asyncio.Lock()

    async def complete(self, attempt: Attempt, on_progress: OnProgress) -> Reply | Failure:
        arguments = (attempt.prompt, attempt.output_tokens, attempt.sampling or GREEDY)
        return await self._call(Reply, "complete", attempt.model.name, arguments, on_progress)

    async def refine(self, model_name: str, job: Job, on_progress: OnProgress) -> Refined | Failure:
        return await self._call(Refined, "refine", model_name, (job,), on_progress)

    async def count_tokens(self, attempt: Attempt) -> int | None:
        return None

    async def _call(
        self, outcome: type[T], method: str, name: str, arguments: tuple[object, ...], on_progress: OnProgress
    ) -> T | Failure:
        if name == EMBEDDED:
            on_progress(Loading("Waiting for the local model"))
        if (handle := await self._handle(LOCAL_APP if name == EMBEDDED else PIPELINE_APP)) is None:
            return Failure("unreachable", "its Serve app did not start; the service's log says why")
        from ray.serve.exceptions import RayServeException

        stream = getattr(handle, method).remote(name, *arguments)
        try:
            async for item in stream:
                if isinstance(item, Loading | TextDelta):
                    on_progress(item)
                elif isinstance(item, (outcome, Failure)):
                    return item
        except (RayError, RayServeException) as error:
            return Failure("unreachable", f"the local engine did not answer: {type(error).__name__}")
        except asyncio.CancelledError:
            stream.cancel()
            raise
        return Failure("malformed", "the local engine stopped without a reply")

    async def _handle(self, app: str) -> Any:
        """Serve and its apps are started when they are first needed."""
        deadline = time.monotonic() + DEPLOY_S
        while not self._handles.get(app) and time.monotonic() < deadline:
            async with self._lookup_lock:
                if not self._handles.get(app):
                    await remote(Supervisor, SUPERVISOR).request_app(app)
                    self._handles[app] = await asyncio.to_thread(_find_app, app)
                    await asyncio.sleep(0 if self._handles[app] else LOOKUP_PAUSE_S)
        return self._handles.get(app)


def _find_app(app: str) -> Any:
    # Serve takes a second or more to import, and a loop that uses only cloud models never needs it.
    from ray import serve
    from ray.serve.exceptions import RayServeException

    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    try:
        return serve.get_app_handle(app).options(stream=True)
    except (RayError, RayServeException):
        return None
