"""The class that Ray is given for every actor.

Ray loads an actor's class in each process that has a handle to it. A shell only names the real class, so just the
actor's own process imports that. It takes the settings socket's address in place of the settings.
"""

import asyncio
import gc
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tuppence.actors.settings_socket import latest
from tuppence.service.logs import log_to_stderr


class Shell:
    def __init__(self, class_path: str, address: Path) -> None:
        log_to_stderr()
        cls = resolve_name(class_path)
        self._address = cls.settings_address = address
        self._actor = cls(latest(address))
        gc.freeze()  # Garbage collection then skips the imported libraries.

    async def call(self, method: str, *arguments: object) -> Any:
        return await getattr(self if method == "ready" else self._actor, method)(*arguments)

    async def ready(self) -> None:
        """Answered once the constructor has run."""

    async def reload(self) -> None:
        if hasattr(self._actor, "reload"):
            await self._actor.reload(await asyncio.to_thread(latest, self._address))
