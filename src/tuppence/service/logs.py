"""Logging, and keeping logs within bounds. Logs name tasks, and never hold prompts or answers."""

import logging
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import psutil

MAX_LOG_BYTES = 10_000_000
MAX_FOLDER_BYTES = 100_000_000
MAX_FILES = 500


def log_to_stderr(*copies: TextIO) -> None:
    log = logging.getLogger("tuppence")
    log.handlers = [logging.StreamHandler(stream) for stream in (sys.stderr, *copies)]
    for handler in log.handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.setLevel(logging.INFO)
    log.propagate = False


def rotate(log: Path) -> None:
    """Keep a long log's end beside it, and empty it in place, since other processes have it open."""
    with suppress(OSError):  # It may have gone, or the disk may be full.
        if (size := log.stat().st_size) > MAX_LOG_BYTES:
            try:
                with log.open("rb") as new, log.with_name(f"{log.name}.old").open("wb") as old:
                    new.seek(size - MAX_LOG_BYTES)
                    shutil.copyfileobj(new, old)
            finally:
                os.truncate(log, 0)


def trim_folder(folder: Path) -> None:
    """Bound a folder of logs, where each process and job leaves files. Those written longest ago go first."""
    sizes: list[tuple[float, int, Path]] = []
    for file in folder.rglob("*"):
        with suppress(OSError):
            if file.is_file():
                info = file.stat()
                sizes.append((info.st_mtime, info.st_blocks * 512, file))
    excess = sum(size for _, size, _ in sizes) - MAX_FOLDER_BYTES
    if excess <= 0 and len(sizes) <= MAX_FILES:
        return
    # A file that is removed while it is open keeps its space, and can never be emptied.
    in_use, surplus = _open_files(), len(sizes) - MAX_FILES
    for _, size, file in sorted(sizes):
        with suppress(OSError):
            if str(file.resolve()) not in in_use and (excess > 0 or surplus > 0):
                file.unlink()
                surplus -= 1
            elif excess > 0 and size > MAX_FOLDER_BYTES / MAX_FILES:
                os.truncate(file, 0)
            else:
                continue
            excess -= size


def _open_files() -> set[str]:
    paths: set[str] = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            paths |= {file.path for file in process.open_files()}
    return paths
