"""The settings, handed from the service's process to its actors by a socket.

They hold keys, and Ray keeps in its own store whatever an actor or a deployment is made with.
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

    # For its owner alone, and short, as the path of a socket must be.
    with TemporaryDirectory(prefix="tuppence-", dir="/tmp") as folder:
        source = SettingsSource(settings, Path(folder, "settings"))
        with socketserver.ThreadingUnixStreamServer(str(source.address), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
            try:
                yield source
            finally:
                server.shutdown()


def latest(address: Path) -> Settings:
    """As last reloaded."""
    if address.parent.stat().st_uid != os.getuid():
        raise PermissionError(
            f"{address} is not this user's"
        )  # Another could make it again once it has gone.
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(address))
        with connection.makefile("rb") as stream:
            settings: Settings = pickle.load(stream)
    return settings
