"""Folders for a running service's sockets and Ray's logs. They are in /tmp, which keeps sockets' paths short enough."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tuppence.core.errors import ConfigError

NEW_S = 60
"""A folder as new as this may be about to be locked."""


def runtime_folder() -> Path:
    """The parent of them all, which tools may not reach."""
    folder = Path(f"/tmp/tuppence-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if (info := folder.lstat()).st_uid != os.getuid() or info.st_mode & 0o077:
        raise ConfigError(
            f"{folder} must be a folder that only you can enter; remove it, or have its owner do so"
        )
    return folder


@contextmanager
def private_folder() -> Iterator[Path]:
    """A new folder, locked while it is in use. Those that a killed service left are removed."""
    for old in runtime_folder().glob("run-*"):
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - NEW_S:
                with _locked(old):
                    shutil.rmtree(old)
    with TemporaryDirectory(prefix="run-", dir=runtime_folder()) as name, _locked(Path(name)):
        yield Path(name)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    held = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(held)
