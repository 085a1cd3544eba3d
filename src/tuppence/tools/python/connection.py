"""A connection to the worker, for one call at a time. Each message is a line of JSON."""

import asyncio
import json
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

READY, GO = "ready", "go"
"""The worker asks before it begins a write, so a caller that has not answered knows that nothing has run."""
CHUNK_BYTES = 1 << 16


def encoded(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Connection:
    """Its methods raise OSError once the worker has gone. Unlike a stream, it belongs to no event loop."""

    def __init__(self, address: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.setblocking(False)
        self._unsent = b""
        self._received = bytearray()
        try:
            self._socket.connect(str(address))
        except OSError:
            self.close()
            raise

    def send(self, data: bytes) -> None:
        """What does not fit is sent by `receive`."""
        self._unsent += data
        with suppress(BlockingIOError):
            self._unsent = self._unsent[self._socket.send(self._unsent) :]

    async def receive(self, timeout_s: float) -> Any:
        """The next message, or None if it is not whole yet."""
        await self._wait(timeout_s)
        if self._unsent:
            self.send(b"")
        with suppress(BlockingIOError):
            while not self._received.endswith(b"\n"):
                if not (chunk := self._socket.recv(CHUNK_BYTES)):
                    raise ConnectionResetError
                self._received += chunk
            line, self._received = self._received, bytearray()
            return json.loads(line)
        return None

    async def hang_up(self, timeout_s: float) -> None:
        """Cancel the call, and wait until it has cleaned up."""
        self._unsent = b""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            await self._wait(timeout_s)

    def close(self) -> None:
        self._socket.close()

    async def _wait(self, timeout_s: float) -> None:
        loop, number = asyncio.get_running_loop(), self._socket.fileno()
        woken = loop.create_future()

        def wake() -> None:
            if not woken.done():
                woken.set_result(None)

        timer = loop.call_later(timeout_s, wake)
        loop.add_reader(number, wake)
        if is_sending := bool(self._unsent):
            loop.add_writer(number, wake)
        try:
            await woken
        finally:
            timer.cancel()
            loop.remove_reader(number)
            if is_sending:
                loop.remove_writer(number)
