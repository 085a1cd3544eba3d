"""The Api actor."""

import os
from pathlib import Path

from tuppence.config.settings import Settings


class Api:
    """Serves HTTP. It keeps no state; after a crash, the calls that it had passed on are presumed spent."""

    settings_address: Path

    def __init__(self, settings: Settings) -> None:
        # Imported here, so that only this actor's process loads the routes.
        from tuppence.serve.api.server import Server

        self._server = Server(settings, self.settings_address)
        self._server.serving.add_done_callback(lambda _: os._exit(1))  # Ray then restarts the actor.

    async def reload(self, settings: Settings) -> None:
        self._server.reload(settings)
