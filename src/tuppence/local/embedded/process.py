"""Starts the embedded engine's worker process and exchanges requests with it."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from tuppence.core.calls import Loading, OnProgress, TextDelta
from tuppence.local.embedded.wire import EngineError, Frame, Generate, Generated, Load, decode, encode

_MAX_FRAME_BYTES = 64 * 2**20


class WorkerProcess:
    """Takes one request at a time. The process ends on `close`, or when its parent does."""

    def __init__(self, process: asyncio.subprocess.Process, lifeline_fd: int, log: Path) -> None:
        self._process = process
        self._lifeline = os.fdopen(lifeline_fd, "wb")
        self._log = log

    @classmethod
    async def start(cls, load: Load, on_progress: OnProgress) -> "WorkerProcess":
        """Return once the model is ready to answer."""
        log = Path(load.cache_dir) / "embedded.log"
        theirs, ours = os.pipe()
        try:
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("wb") as stderr:
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "tuppence.local.embedded.worker", str(theirs)),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_COLOR": "1"},
                    pass_fds=[theirs],
                    start_new_session=True,
                    limit=_MAX_FRAME_BYTES,
                )
        except BaseException as error:
            os.close(ours)
            if isinstance(error, OSError):
                raise EngineError("bad_request", f"Cannot start the embedded engine: {error}.") from error
            raise
        finally:
            os.close(theirs)
        worker = cls(process, ours, log)
        try:
            await worker._ask(load, on_progress)
        except EngineError:
            await worker.close()
            raise
        return worker

    @property
    def alive(self) -> bool:
        return not self._lifeline.closed and self._process.returncode is None

    async def generate(self, request: Generate, on_progress: OnProgress) -> Generated:
        reply = await self._ask(request, on_progress)
        assert isinstance(reply, Generated)
        return reply

    async def close(self) -> None:
        self._lifeline.close()
        await self._process.wait()

    async def _ask(self, request: Frame, on_progress: OnProgress) -> Frame:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(encode(request))
            while isinstance(frame := await self._read(self._process.stdout), Loading | TextDelta):
                on_progress(frame)
        except BaseException:
            # Ending the process is the only way to stop mistralrs in the middle of a long prompt.
            await self.close()
            raise
        if isinstance(frame, EngineError):
            raise frame
        return frame

    async def _read(self, frames: asyncio.StreamReader) -> Frame:
        line = await frames.readline()
        if not line.endswith(b"\n"):
            raise EngineError(
                "unreachable",
                f"The embedded engine stopped unexpectedly; see {self._log}. "
                "If memory ran out, set embedded.model to a smaller model.",
            )
        return decode(line)
