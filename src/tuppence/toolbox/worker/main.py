"""The worker's process. It takes its orders from the keeper on its input, and calls on an inherited socket."""

import asyncio
import faulthandler
import gc
import json
import os
import pickle
import socket
import threading
import time
from pathlib import Path
from typing import cast

import uvloop

from tuppence.toolbox.worker.calls import Call, Calls
from tuppence.toolbox.worker.loading import LOAD_ERRORS, load
from tuppence.toolbox.worker.shared_loop import SharedLoop
from tuppence.tools.python.connection import GO, READY, encoded
from tuppence.tools.python.pulse import SERVING, open_pulse


class _Caller(asyncio.Protocol):
    """One connection. Closing it cancels its call."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._received = bytearray()
        self._call: Call | None = None
        self._go = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if data.endswith(b"\n"):
            message, self._received = json.loads(self._received), bytearray()
            if message == GO:
                self._go.set()
            else:
                self._call = Call(message)
                self._call.task = asyncio.create_task(self._answer(self._call))

    def eof_received(self) -> bool:
        """Stays open until the call has cleaned up, which its caller waits for."""
        if not (self._call and self._call.task):
            return False
        self._call.task.add_done_callback(lambda _: self._transport.close())
        self.connection_lost(None)
        return True

    def connection_lost(self, error: Exception | None) -> None:
        if self._call and self._call.is_wanted:
            self._calls.abandon(self._call)

    async def _answer(self, call: Call) -> None:
        outcome = call.shown(await self._calls.run(call, self._ask))
        self._call = None
        self._transport.write(encoded([outcome.content, outcome.status, outcome.raised]))

    async def _ask(self) -> None:
        self._go.clear()
        self._transport.write(encoded(READY))
        await self._go.wait()


async def _serve(listener: socket.socket, calls: Calls) -> None:
    calls.tick()
    loop = asyncio.get_running_loop()
    server = await loop.create_unix_server(lambda: _Caller(calls), sock=listener, backlog=socket.SOMAXCONN)
    await server.serve_forever()


def main() -> None:
    faulthandler.enable()  # So that the log shows where a tool crashed.
    with socket.socket(fileno=os.dup(0)) as keeper, keeper.makefile("rb") as orders:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        folder, number, tools, checks, sources = pickle.load(orders)
        listener = socket.socket(fileno=number)
        listener.set_inheritable(False)
        pulse = open_pulse(Path(folder))
        shared = SharedLoop(pulse)
        try:
            contents, entries = load(tools, checks, sources)
        except LOAD_ERRORS as error:
            keeper.sendall(pickle.dumps(error))
            return
        gc.freeze()
        pulse.beat_at = pulse.loop_beat_at = time.monotonic()
        pulse.state = SERVING
        keeper.sendall(pickle.dumps(contents))
    serving = _serve(listener, Calls(entries, shared, pulse, Path(folder)))
    # uvloop takes about a third off the time that the worker adds to a call.
    threading.Thread(target=uvloop.run, args=(serving,), name="control", daemon=True).start()
    shared.run_forever()


if __name__ == "__main__":
    main()
