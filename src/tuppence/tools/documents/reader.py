"""Reads a document in a process of its own, since a parser can be made to take any time or memory, or to crash."""

import hashlib
import json
import os
import signal
import sys
import tempfile
import threading
from collections import OrderedDict
from dataclasses import asdict

from tuppence.core.errors import InvalidRequest, TooLarge
from tuppence.core.messages import Image
from tuppence.tools.documents.kinds import Document, Extent, kind_of
from tuppence.tools.process import CRASH_OUTPUT_BYTES, POLL_S, describe_exit, run_process

CPU_S = 30
WALL_S = 50
MEMORY_BYTES = 1_000_000_000
AT_ONCE = 2
KEPT = 4
"""The last documents that were read, so that paging through one parses it once."""

_SLOTS = threading.Semaphore(AT_ONCE)
_kept: OrderedDict[tuple[bytes, str, Extent], Document] = OrderedDict()
_keeping = threading.Lock()


def read_document(name: str, data: bytes, extent: Extent, stop: threading.Event) -> Document:
    """Blocks until it is read or `stop` is set. Raises InvalidRequest or TooLarge, with the cause."""
    key = (hashlib.sha256(data).digest(), name, extent)
    if document := _kept.get(key):
        return document
    job = {"kind": kind_of(name, data), "cpu_s": CPU_S, "memory_bytes": MEMORY_BYTES, **asdict(extent)}
    while not _SLOTS.acquire(timeout=10 * POLL_S):
        if stop.is_set():
            return Document("")
    try:
        document = _read_apart(name, data, json.dumps(job), stop)
    finally:
        _SLOTS.release()
    if not document.images and not stop.is_set():
        with _keeping:
            _kept[key] = document
            if len(_kept) > KEPT:
                _kept.popitem(last=False)
    return document


def _read_apart(name: str, data: bytes, job: str, stop: threading.Event) -> Document:
    # No key reaches the parser, and its libraries start no threads, whose stacks would count as memory.
    env = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    env |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
    argv = [sys.executable, "-P", "-m", "tuppence.tools.documents.parser", job]
    with tempfile.TemporaryFile() as channel:
        channel.write(data)
        channel.seek(0)
        ended = run_process(
            argv, stop, timeout_s=WALL_S, max_output_bytes=CRASH_OUTPUT_BYTES, env=env, stdin=channel
        )
        if stop.is_set():
            return Document("")
        if ended.code in (None, -signal.SIGXCPU):
            raise TooLarge(f"{name} takes over {CPU_S} s to read; split it, or save it again")
        if ended.code:
            cause = describe_exit(ended.code).lower()
            raise InvalidRequest(f"{name} is damaged, or needs too much memory: its reader ended ({cause})")
        # The child moved the file's position, which this side's buffer does not know.
        reply = json.loads(os.pread(channel.fileno(), os.fstat(channel.fileno()).st_size, 0))
    if "problem" in reply:
        raise (TooLarge if reply["past_limit"] else InvalidRequest)(f"{name} {reply['problem']}")
    images = tuple(Image(**image) for image in reply["images"])
    return Document(reply["text"], images, reply["has_words"], tuple(reply["notices"]))
