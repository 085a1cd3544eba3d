"""Calling an actor by name, with retries while it restarts."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar, cast

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from tuppence.actors.shortcut import NoShortcut, Shortcut
from tuppence.core.errors import TuppenceError, Unavailable

T = TypeVar("T")

NAMESPACE = "tuppence"
LEDGER, SUPERVISOR, ROUTER = "Ledger", "Supervisor", "Router"
BREAKERS, RETRY_SEMAPHORE = "Breakers", "RetrySemaphore"
TOOLBOX, COMPRESSOR, EVALUATOR, API = "Toolbox", "Compressor", "Evaluator", "Api"
PATIENCE_S = 60.0
PAUSE_S = 0.2
LONG_CALL_S = 15.0


class _Remote:
    """A call can fail after it has taken effect, so only methods that are safe to repeat may be called this way."""

    def __init__(self, name: str, patience_s: float) -> None:
        self._name = name
        self._patience_s = patience_s
        self._handle: Any = None
        self._shortcut = Shortcut(name)

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return partial(self._call, method)

    async def _call(self, method: str, *arguments: object) -> Any:
        deadline = None
        while True:
            sent_at = time.monotonic()
            if self._patience_s:  # Otherwise the call is to be sent only once.
                with suppress(NoShortcut):
                    return await self._shortcut.call(method, *arguments)
            try:
                if handle := self._handle or await self._look_up():
                    return await handle.call.remote(method, *arguments)
            except RayTaskError as error:
                if isinstance(error.cause, TuppenceError):
                    raise error.cause from None
                raise
            except RayActorError:
                self._handle = None
            # A long call must have found the actor alive, so this is a new outage, with a new deadline.
            if deadline is None or time.monotonic() - sent_at > LONG_CALL_S:
                deadline = time.monotonic() + self._patience_s
            if time.monotonic() >= deadline:
                raise Unavailable(f"the {self._name} actor is not running")
            await asyncio.sleep(PAUSE_S)

    async def _look_up(self) -> Any:
        self._handle = await asyncio.to_thread(find_actor, self._name)
        return self._handle


def find_actor(name: str) -> Any:
    try:
        return ray.get_actor(name, NAMESPACE)
    except ValueError:
        return None


def remote(interface: Callable[..., T], name: str, patience_s: float = PATIENCE_S) -> T:
    """A proxy for the named actor, typed as `interface`. A call is retried for up to `patience_s`."""
    return cast(T, _Remote(name, patience_s))


class RollCall:
    """Finds the actors whose event loops have stopped turning."""

    def __init__(self) -> None:
        self._actor = cache(partial(_Remote, patience_s=0))

    async def silent(self, names: Sequence[str], timeout_s: float) -> list[str]:
        answered = await asyncio.gather(*(self._answers(name, timeout_s) for name in names))
        return [name for name, has_answered in zip(names, answered, strict=True) if not has_answered]

    async def _answers(self, name: str, timeout_s: float) -> bool:
        try:
            async with asyncio.timeout(timeout_s):
                await self._actor(name).ready()
        except (TimeoutError, Unavailable, RayError):
            return False
        return True


def on_this_node() -> dict[str, Any]:
    """Actor options that keep a Serve replica on the service's node, with the database and the operator's files."""
    return {"num_cpus": 0, "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}
