"""Calling an actor by name, with retries while it restarts."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from tuppence.actors.shortcut import NoShortcut, Shortcut
from tuppence.core.errors import TuppenceError, Unavailable
from tuppence.service.config import loop_name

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


async def answers(actor: Any, timeout_s: float) -> bool:
    """Whether the actor's event loop is turning."""
    try:
        async with asyncio.timeout(timeout_s):
            await actor.ready()
    except (TimeoutError, Unavailable, RayError):
        return False
    return True


def silent_actors(loops: int) -> Callable[[float], Awaitable[list[str]]]:
    """A function that names the actors, among those that tasks need, which do not answer in time."""
    names = (LEDGER, SUPERVISOR, ROUTER, BREAKERS, RETRY_SEMAPHORE, TOOLBOX, COMPRESSOR, EVALUATOR)
    actors = {name: _Remote(name, 0) for name in (*names, *map(loop_name, range(loops)))}

    async def ask(timeout_s: float) -> list[str]:
        answered = await asyncio.gather(*(answers(actor, timeout_s) for actor in actors.values()))
        return [name for name, has_answered in zip(actors, answered, strict=True) if not has_answered]

    return ask


def on_this_node() -> dict[str, Any]:
    """Actor options that keep a Serve replica on the service's node, with the database and the operator's files."""
    return {"num_cpus": 0, "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}
