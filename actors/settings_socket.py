"""A Unix socket by which the service's process hands its actors the settings and its log, and the API its port.

The settings hold keys, and Ray stores the constructor arguments of every actor and deployment.
"""

import os
import pickle
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tuppence.config.runtime_folder import private_folder
from tuppence.config.settings import Settings

TIMEOUT_S = 30
SETTINGS, LISTENER, LOG = b"s", b"p", b"l"


@dataclass(slots=True)
class SettingsSource:
    """Only `address` may be given to Ray."""

    settings: Settings
    address: Path
    files: dict[bytes, int] = field(default_factory=dict)
    """The descriptors on offer, as LISTENER and LOG."""


@contextmanager
def serving(settings: Settings) -> Iterator[SettingsSource]:
    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            if (wanted := self.request.recv(1)) == SETTINGS:
                self.request.sendall(pickle.dumps(source.settings))
            elif wanted in source.files:
                socket.send_fds(self.request, [wanted], [source.files[wanted]])

    with private_folder() as folder:
        source = SettingsSource(settings, folder / "settings")
        with socketserver.ThreadingUnixStreamServer(str(source.address), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(1,), daemon=True).start()
            try:
                yield source
            finally:
                server.shutdown()


def latest(address: Path) -> Settings:
    with _ask(address, SETTINGS) as connection, connection.makefile("rb") as stream:
        settings: Settings = pickle.load(stream)
    return settings


def shared_file(address: Path, wanted: bytes) -> int | None:
    with _ask(address, wanted) as connection:
        descriptors = socket.recv_fds(connection, 1, 1)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors[0] if descriptors else None


@contextmanager
def _ask(address: Path, wanted: bytes) -> Iterator[socket.socket]:
    # Once the folder has gone, another user could create one of the same name.
    if address.parent.stat().st_uid != os.getuid():
        raise PermissionError(f"{address} is not this user's")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(address))
        connection.sendall(wanted)
        yield connection
