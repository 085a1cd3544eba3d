"""Local sockets between the actors, which are all on one node.

A call through Ray takes longer than most of the work that it asks for. The socket is only a shortcut: whenever it
fails, the caller repeats its call through Ray, which knows where the actor is and whether it will be back.
"""

import asyncio
import pickle
import traceback
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, ClassVar

SIZE_BYTES = 4
MAX_CONNECTIONS = 32
"""For one caller. Most calls beyond these are long waits, which cost less in Ray."""


class NoShortcut(Exception):
    """The call may or may not have taken effect."""


async def listen(path: Path, call: Callable[..., Awaitable[Any]]) -> asyncio.Server:
    """`path` must be in a folder that only this user can enter."""

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(Exception):
            while True:
                arguments = await _read(reader)
                try:
                    outcome: tuple[Any, Exception | None] = await call(*arguments), None
                except Exception as error:
                    error.add_note(f"In {path.name}: {traceback.format_exc()}")
                    outcome = None, error
                writer.write(_framed(outcome))
                del arguments, outcome

    return await asyncio.start_unix_server(converse, path)


class Shortcut:
    folder: ClassVar[Path | None] = None
    """Where the actors listen. It is set only in an actor's process."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._busy = 0

    async def call(self, *arguments: object) -> Any:
        """Raises NoShortcut, or whatever the actor raised."""
        if self.folder is None or self._busy >= MAX_CONNECTIONS:
            raise NoShortcut
        streams = self._idle.pop() if self._idle else None
        self._busy += 1
        try:
            reader, writer = streams = streams or await asyncio.open_unix_connection(self.folder / self._name)
            writer.write(_framed(arguments))
            result, error = await _read(reader)
            self._idle.append(streams)
            streams = None
        except Exception:
            raise NoShortcut from None
        finally:
            self._busy -= 1
            if streams:
                streams[1].close()
        if error:
            raise error
        return result


def _framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(SIZE_BYTES) + data


async def _read(reader: asyncio.StreamReader) -> Any:
    return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(SIZE_BYTES))))
