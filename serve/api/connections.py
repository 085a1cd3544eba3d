"""The API's connections. Little is buffered for a client that stops reading, and in the end it is dropped."""

import asyncio
import socket
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_S = 120.0
UNSENT_BYTES = 128 * 1024
"""In the kernel, which would otherwise keep megabytes for each connection."""


class Connection(HttpToolsProtocol):
    """For uvicorn's `http`. An app cannot do this itself: a connection that it ends stays until all has been read."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)
        with suppress(AttributeError, OSError):
            transport.get_extra_info("socket").setsockopt(
                socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES
            )

    def pause_writing(self) -> None:
        super().pause_writing()
        self._check(None)

    def resume_writing(self) -> None:
        self._stop_checking()
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_checking()
        super().connection_lost(exc)

    def _check(self, unsent_before: int | None) -> None:
        if (unsent := self.transport.get_write_buffer_size()) == unsent_before:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(STALL_S, self._check, unsent)

    def _stop_checking(self) -> None:
        if self._timer:
            self._timer.cancel()
