"""The stdio transport: runs an MCP server as a child process.

The SDK's own stdio transport keeps its process to itself. This one has to kill it even after a `kill -9` of ours,
say why it exited, bound the length of a line, and keep secrets out of its log.
"""

import asyncio
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from logging import makeLogRecord
from logging.handlers import RotatingFileHandler
from pathlib import Path
from subprocess import PIPE

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from tuppence.config.mcp_servers import McpServer
from tuppence.core.text import redact, shorten, well_formed
from tuppence.tools.builtin.shell.bash import INHERITED_ENV
from tuppence.tools.process import CHUNK_BYTES, POLL_S, describe_exit, kill_group_on_exit

Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]

GRACE_S = 1.0
"""How long a server has to exit once its input closes, and again after SIGTERM."""
EXIT_POLL_S = 0.2
MAX_STRAY_LINES = 1_000


class ServerLog:
    """A rotating log, with secrets redacted, of what a server prints that is not MCP."""

    def __init__(self, path: Path, secrets: Iterable[str], max_bytes: int) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = RotatingFileHandler(
            path, maxBytes=max_bytes, backupCount=1, encoding="utf-8", delay=True
        )
        self._secrets = tuple(secrets)
        self.last_line = ""

    def write(self, data: bytes) -> None:
        if text := redact(data.decode(errors="replace"), self._secrets).rstrip():
            self._file.emit(makeLogRecord({"msg": text}))
            self.last_line = shorten(text.rpartition("\n")[2], 200)

    def close(self) -> None:
        self._file.close()


@asynccontextmanager
async def stdio_streams(
    server: McpServer, log: ServerLog, max_message_bytes: int, on_lost: Callable[[str], None]
) -> AsyncIterator[Streams]:
    """`on_lost` is told why the server was lost before any request fails because of it."""
    child = await _start(server, max_message_bytes)
    assert child.stdin and child.stdout and child.stderr
    to_session, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
    reading = asyncio.create_task(_read(child.stdout, to_session, log))

    async def watch() -> None:
        # A process that it started may hold its pipes open, so EOF does not show that it has exited.
        while child.returncode is None and not reading.done():
            await asyncio.wait([reading], timeout=EXIT_POLL_S)
        await asyncio.wait([reading, logging], timeout=EXIT_POLL_S)
        if not (reason := reading.done() and reading.result()):
            await _exited(child, EXIT_POLL_S)
            code = child.returncode
            end = "it closed its output" if code is None else describe_exit(code).lower()
            reason = f"{end}, after printing: {log.last_line}" if log.last_line else end
        on_lost(reason)
        to_session.close()

    logging = asyncio.create_task(_log(child.stderr, log))
    tasks = [reading, logging, *map(asyncio.create_task, (_write(from_session, child.stdin), watch()))]
    try:
        with kill_group_on_exit(child.pid), to_session, incoming, outgoing, from_session:
            try:
                yield incoming, outgoing
            finally:
                tasks[-1].cancel()
                await _ask_to_exit(child)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        log.close()
        # Unread output would keep its pipes open.
        with suppress(TimeoutError):
            await asyncio.wait_for(child.communicate(), GRACE_S)


async def _start(server: McpServer, max_line_bytes: int) -> asyncio.subprocess.Process:
    try:
        return await asyncio.create_subprocess_exec(
            *server.argv,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=server.cwd,
            env=_environment(server),
            limit=max_line_bytes,
            start_new_session=True,
        )
    except OSError as error:
        cause = error.strerror if server.cwd.is_dir() else f"there is no folder {server.cwd}"
        raise ConnectionError(f"{server.argv[0]} cannot be started: {cause}") from None


def _environment(server: McpServer) -> dict[str, str]:
    env = get_default_environment() | {name: os.environ[name] for name in INHERITED_ENV if name in os.environ}
    # As in the service, so that `doctor` finds the same programs.
    env["PATH"] = os.pathsep.join((str(Path(sys.executable).parent), env.get("PATH", os.defpath)))
    return env | server.env


async def _read(
    output: asyncio.StreamReader, session: MemoryObjectSendStream[SessionMessage | Exception], log: ServerLog
) -> str | None:
    """Forwards messages until the output ends. Returns the reason if it gives up before that."""
    strays = 0
    while strays < MAX_STRAY_LINES:
        try:
            line = await output.readline()
        except ValueError:
            return "it sent a message that is over mcp.max_message_bytes"
        if not line:
            return None
        if message := _parse(line):
            strays = 0
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await session.send(message)
        else:
            strays += 1
            log.write(line)
    return f"it printed {MAX_STRAY_LINES:,} lines in a row that are not MCP"


def _parse(line: bytes) -> SessionMessage | None:
    try:
        data = json.loads(line.decode("utf-8-sig", "replace"))
        if b"\\ud" in line or b"\\uD" in line:
            # JavaScript cuts emoji in two, and half of one is not text.
            data = json.loads(well_formed(json.dumps(data, ensure_ascii=False)))
        return SessionMessage(jsonrpc_message_adapter.validate_python(data, by_name=False))
    except (ValueError, RecursionError):
        return None


async def _write(session: MemoryObjectReceiveStream[SessionMessage], pipe: asyncio.StreamWriter) -> None:
    with session:
        async for each in session:
            pipe.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await pipe.drain()


async def _log(output: asyncio.StreamReader, log: ServerLog) -> None:
    """Logs whole lines, so that no secret is cut in two, and slowly, so that a flood delays only its server."""
    rest = b""
    while chunk := await output.read(CHUNK_BYTES):
        lines, _, rest = (rest + chunk).rpartition(b"\n")
        log.write(lines)
        rest = rest[:CHUNK_BYTES]
        await asyncio.sleep(POLL_S)
    log.write(rest)


async def _ask_to_exit(child: asyncio.subprocess.Process) -> None:
    assert child.stdin
    child.stdin.close()
    if not await _exited(child, GRACE_S):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGTERM)
        await _exited(child, GRACE_S)


async def _exited(child: asyncio.subprocess.Process, within_s: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(child.wait(), within_s)
    return child.returncode is not None
