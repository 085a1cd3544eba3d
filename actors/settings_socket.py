"""A Unix socket by which the service's process hands the settings to its actors.

The settings hold keys, and Ray stores the constructor arguments of every actor and deployment.
"""

import os
import pickle
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tuppence.config.settings import Settings

TIMEOUT_S = 30


class SettingsSource:
    """Only `address` may be given to Ray."""

    def __init__(self, settings: Settings, address: Path) -> None:
        self.settings = settings
        self.address = address


@contextmanager
def serving(settings: Settings) -> Iterator[SettingsSource]:
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.sendall(pickle.dumps(source.settings))

    # Only its owner can enter the folder, and /tmp keeps the socket's path short enough.
    with TemporaryDirectory(prefix="tuppence-", dir="/tmp") as folder:
        source = SettingsSource(settings, Path(folder, "settings"))
        with socketserver.ThreadingUnixStreamServer(str(source.address), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
            try:
                yield source
            finally:
                server.shutdown()


def latest(address: Path) -> Settings:
    """Fetch the current settings from the socket."""
    # Once the folder has gone, another user could create one of the same name.
    if address.parent.stat().st_uid != os.getuid():
        raise PermissionError(f"{address} is not this user's")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(address))
        with connection.makefile("rb") as stream:
            settings: Settings = pickle.load(stream)
    return settings
