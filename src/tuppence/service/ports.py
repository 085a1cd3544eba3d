"""Listening on a port, and choosing ports for Ray that no other service is about to take."""

import os
import socket
from contextlib import ExitStack, suppress
from itertools import chain, count

from filelock import FileLock

from tuppence.config.runtime_folder import runtime_folder

SPARE_PORTS = range(20_000, 32_768)
"""Above Ray's workers' ports, and below those that the system hands out, one of which Ray may take as it starts."""
BACKLOG = 2048
_tries = count(os.getpid() * 101)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=BACKLOG)


def cause_of(error: OSError) -> str:
    return os.strerror(error.errno).lower() if error.errno and error.errno > 0 else str(error)


def port_problem(host: str, port: int) -> str | None:
    try:
        listen(host, port).close()
    except OSError as error:
        return cause_of(error)
    return None


def free_port() -> int:
    """A different port on each call."""
    ports = (SPARE_PORTS[next(_tries) % len(SPARE_PORTS)] for _ in SPARE_PORTS)
    return next(port for port in ports if port_problem("127.0.0.1", port) is None)


def claim_port(claims: ExitStack, *preferred: int) -> int:
    """A free port, which no other service will choose until `claims` closes. Ray binds it only seconds later."""
    folder = runtime_folder() / "ports"
    folder.mkdir(mode=0o700, exist_ok=True)
    for port in chain(preferred, iter(free_port, None)):
        with suppress(TimeoutError):
            claims.enter_context(FileLock(folder / str(port), timeout=0))
            if port_problem("127.0.0.1", port) is None:
                break
    return port
