"""The one-process rig on a real port, for commands, clients and browsers that need nothing of Ray."""

import asyncio
import threading
from contextlib import contextmanager
from dataclasses import replace

import uvicorn

from api_rig import app_for
from harness import Service, eventually
from rig import Rig
from tuppence.config.resolver import load_settings
from tuppence.serve.api.connections import Connection
from tuppence.service.differences import fingerprint
from tuppence.service.record import Record
from tuppence.service.variables import stand_ins


class ServedRig(Service):
    """Its record names the test's own process, so it must never be given `down`."""

    def __enter__(self):
        self.status = {"url": f"http://127.0.0.1:{self.port}", "dashboard_url": "http://dashboard.example"}
        self._server = None
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()
        eventually(lambda: not self._thread.is_alive() or (self._server and self._server.started))
        assert self._thread.is_alive()
        return self

    def __exit__(self, *_):
        self.http.close()
        self._stop()

    @contextmanager
    def stopped(self):
        """Nothing listens meanwhile, and it then starts again from its database."""
        self._stop()
        try:
            yield
        finally:
            self.__enter__()

    def _stop(self):
        self._server.should_exit = True
        self._thread.join()

    def up(self):
        return self

    async def _serve(self):
        rig = Rig(self.folder, None)
        settings = load_settings(self.home, self.folder / "config.yaml", self.env)
        rig.start_with(settings)
        known = self.status | {"fingerprint": fingerprint(settings), "config": str(settings.path)}
        known["variables"] = stand_ins(self.env)
        replace(Record.of_this_process(), ready=True, **known).write(self.home)
        options = {"lifespan": "off", "log_level": "warning", "timeout_graceful_shutdown": 1}
        self._server = uvicorn.Server(
            uvicorn.Config(app_for(rig), port=self.port, http=Connection, **options)
        )
        try:
            await self._server.serve()
        finally:
            self.home.record.unlink()
            await rig.stop()
