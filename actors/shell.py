"""The class that Ray is given for every actor.

Ray loads an actor's class in each process that has a handle to it. A shell only names the real class, so just the
actor's own process imports that. It takes the settings socket's address in place of the settings.
"""

import asyncio
import gc
import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import ray

from tuppence.actors.settings_socket import LOG, latest, shared_file
from tuppence.actors.shortcut import Shortcut, listen
from tuppence.service.logs import log_to_stderr


class Shell:
    def __init__(self, class_path: str, address: Path) -> None:
        _start_logging(address)
        cls = resolve_name(class_path)
        self._address = cls.settings_address = address
        self._actor = cls(latest(address))
        Shortcut.folder = address.parent
        name = ray.get_runtime_context().get_actor_name() or ""
        self._listening = asyncio.create_task(listen(address.parent / name, self.call))
        gc.freeze()  # Garbage collection then skips the imported libraries.

    async def call(self, method: str, *arguments: object) -> Any:
        return await getattr(self if method == "ready" else self._actor, method)(*arguments)

    async def ready(self) -> None:
        """Answered once the constructor has run."""

    async def reload(self) -> None:
        if hasattr(self._actor, "reload"):
            await self._actor.reload(await asyncio.to_thread(latest, self._address))


def _start_logging(address: Path) -> None:
    """Write to the service's log where Ray does not forward to it. Ray's own file, for the dashboard, gets a copy."""
    if (log := shared_file(address, LOG)) is None:
        log_to_stderr()
    else:
        log_to_stderr(os.fdopen(os.dup(2), "w"))
        os.dup2(log, 2)
        os.close(log)
